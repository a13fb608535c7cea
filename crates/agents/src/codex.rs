//! Codex, through `codex exec --json`.

mod permissions;

use std::{ffi::OsStr, sync::LazyLock};

use jiff::{Timestamp, ZonedDateTime, civil, tz::TimeZone};
use regex::Regex;
use serde_json::Value;
use vouchsafe_core::{settings::AgentSettings, turn::Role, usage::Usage};
use vouchsafe_host::process::Spec;

use self::permissions::quoted;
use crate::{
    TurnRequest,
    adapter::{Adapter, Call, Stop},
    fault::ProviderError,
    json::Lenient,
    program::{Program, Running},
    sessions::RunningTotal,
    watch::{ToolOutcome, Watch},
};

const LOGIN: &str = "run `codex login`, or set the key that its config names";

pub(crate) struct Codex {
    pub program: Program,
    pub settings: AgentSettings,
}

impl Adapter for Codex {
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let spec = self.spec(call, watch.request)?;
        let mut running = Running::with_input(&spec, call.message)?;
        let mut message = String::new();
        loop {
            let event = running.next_event(call, watch)?;
            match event["type"].text() {
                "thread.started" => watch.opened_session(event["thread_id"].text()),
                "item.started" => begin(&event["item"], watch),
                "item.completed" if event["item"]["type"] == "agent_message" => {
                    message = event["item"]["text"].text().to_owned();
                    watch.said(&message);
                }
                "item.completed" => complete(&event["item"], watch),
                "error" => watch.notice(event["message"].text()),
                "turn.completed" => {
                    let total = RunningTotal::of(watch.request, watch.session());
                    watch.used(total.share(watch.request, watch.session(), tokens(&event["usage"]))?);
                    running.let_finish(watch);
                    return Ok(message);
                }
                "turn.failed" => {
                    running.let_finish(watch);
                    let mut error = ProviderError::from_message(event["error"]["message"].text());
                    let zone = spec.var("TZ").and_then(|name| TimeZone::get(name.to_str()?).ok());
                    let now = Timestamp::now().to_zoned_datetime(zone.unwrap_or_else(TimeZone::system));
                    error.retry_at = reset_time(&error.message, &now);
                    return Err(error.into_stop(LOGIN));
                }
                _ => {}
            }
        }
    }

    fn ignores_project_config(&self, role: Role) -> bool {
        role != Role::Generator
    }
}

impl Codex {
    fn spec(&self, call: Call, request: &TurnRequest) -> Result<Spec, Stop> {
        let mut spec = self.program.spec(request);
        let permissions = permissions::options(&spec, request, &self.settings.mcp_servers)?;
        // Its sandbox makes and removes mount points in the caches that all sessions share, and keeps track of them in
        // TMPDIR. With a folder each, one session would pull them from under another's command.
        if cfg!(target_os = "linux") && spec.own_sandbox.is_some() {
            spec.env.remove(OsStr::new("TMPDIR"));
        }
        let mut config = Vec::new();
        config.extend(
            self.settings.effort.iter().map(|effort| format!("model_reasoning_effort={}", quoted(effort))),
        );
        if let Some(url) = &self.settings.base_url {
            let key: String =
                self.settings.api_key_env.iter().map(|name| format!(",env_key={}", quoted(name))).collect();
            config.push(format!(
                "model_providers.vouchsafe={{name=\"vouchsafe\",base_url={}{key}}}",
                quoted(url)
            ));
            config.push("model_provider=\"vouchsafe\"".to_owned());
        }
        let mut args = vec!["exec", "--json", "--skip-git-repo-check"];
        if call.session.is_none() {
            // The option takes any number of values, so another option has to follow it.
            let images = request.images.iter().filter_map(|path| path.to_str());
            args.extend(images.filter(|path| !path.contains(',')).flat_map(|path| ["--image", path]));
        }
        args.extend(permissions.iter().map(String::as_str));
        args.extend(config.iter().flat_map(|setting| ["-c", setting]));
        args.extend(self.settings.model.iter().flat_map(|model| ["--model", model]));
        args.extend(call.session.iter().flat_map(|id| ["resume", id]));
        args.push("-");
        spec.args.extend(args.into_iter().map(Into::into));
        let key = self.settings.api_key_env.as_ref().and_then(std::env::var_os);
        spec.env.extend(key.map(|key| ("CODEX_API_KEY".into(), key)));
        Ok(spec)
    }
}

fn begin(item: &Value, watch: &mut Watch) {
    let id = item["id"].text();
    match item["type"].text() {
        "command_execution" => watch.called(id, "shell", item, Some(&unwrapped(item["command"].text()))),
        "file_change" => watch.called(id, "edit", &item["changes"][0], None),
        "mcp_tool_call" => watch.called(id, item["tool"].text(), &item["arguments"], None),
        "web_search" => watch.called(id, "web_search", item, None),
        "error" => watch.note(item["message"].text()),
        _ => {}
    }
}

fn complete(item: &Value, watch: &mut Watch) {
    let id = item["id"].text();
    if !watch.is_open(id) {
        begin(item, watch);
    }
    let exit_code = item["exit_code"].code();
    let failed = exit_code.map_or(matches!(item["status"].text(), "failed" | "declined"), |code| code != 0);
    watch.returned(
        id,
        ToolOutcome { failed: Some(failed), exit_code, output: item["aggregated_output"].text() },
    );
}

/// The command inside `/bin/bash -lc '…'`.
fn unwrapped(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, inner]) if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") => {
            inner.clone()
        }
        _ => command.to_owned(),
    }
}

fn tokens(usage: &Value) -> Usage {
    Usage {
        input_tokens: usage["input_tokens"].count(),
        cached_tokens: usage["cached_input_tokens"].count(),
        output_tokens: usage["output_tokens"].count(),
        tokens_unknown: !usage.is_object(),
        ..Usage::unknown()
    }
}

/// Codex gives a limit's reset only in its error's message, in local time and to the minute, as in
/// "try again at 12:01 PM" or "Try again at Jan 3rd, 2027 9:21 PM".
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static WHEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[Tt]ry again at (?:([A-Za-z]+ [0-9]+)[a-z]*, ([0-9]{4}) )?([0-9]+:[0-9]+ [AP]M)")
            .expect("a valid pattern")
    });
    let found = WHEN.captures(message)?;
    let date = match found.get(1).zip(found.get(2)) {
        Some((day, year)) => {
            civil::Date::strptime("%b %d %Y", format!("{} {}", day.as_str(), year.as_str())).ok()?
        }
        None => now.date(),
    };
    let time = civil::Time::strptime("%I:%M %p", &found[3]).ok()?;
    Some(date.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_local() {
        let now = "2026-12-25T09:00:00Z"
            .parse::<Timestamp>()
            .unwrap()
            .to_zoned_datetime(TimeZone::fixed(jiff::tz::offset(2)));
        let reset = |message| reset_time(message, &now).map(|at| at.to_string());
        assert_eq!(reset("… or try again at 12:01 PM.").as_deref(), Some("2026-12-25T10:01:00Z"));
        assert_eq!(reset("Try again at Jan 3rd, 2027 9:21 PM.").as_deref(), Some("2027-01-03T19:21:00Z"));
        assert_eq!(reset("try again later"), None);
    }

    #[test]
    fn the_shell_around_a_command_is_dropped() {
        assert_eq!(unwrapped(r#"/bin/bash -lc "pytest -k 'a b'""#), "pytest -k 'a b'");
        assert_eq!(unwrapped("python -c 'print(1)'"), "python -c 'print(1)'");
    }
}
