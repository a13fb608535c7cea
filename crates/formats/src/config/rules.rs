//! Checks what a config file may say, beyond its shape. A project's own file may say less.

use toml::{Table, Value};
use vouchsafe_core::{
    contract::MAX_CYCLES,
    notify::{Notifier, NotifierKind},
    plugin::is_plugin_id,
    settings::{AgentKind, AgentSettings, Settings},
};

use crate::error::ReadError;

/// The newest version of the format.
pub const VERSION: u32 = 1;

/// Tables that only the user's own files may hold: cloning a repository must not redirect a key.
const USER_ONLY: &[&str] = &["agents", "notify"];

pub struct Problem {
    pub key: Vec<String>,
    pub error: ReadError,
}

fn refuse(key: &[&str], problem: &str, hint: &str) -> Result<(), Problem> {
    let error = ReadError::new(format!("`{}` {problem}", key.join("."))).with_hint(hint);
    Err(Problem { key: key.iter().map(|part| part.to_string()).collect(), error })
}

pub fn check_version(table: &Table) -> Result<(), Problem> {
    match table.get("version").and_then(Value::as_integer) {
        Some(version) if !(1..=VERSION.into()).contains(&version) => refuse(
            &["version"],
            &format!("is {version}, and this vouchsafe reads {VERSION}"),
            "upgrade vouchsafe",
        ),
        _ => Ok(()),
    }
}

const MOVE_IT: &str = "move it to your own config file, or to a file that you pass with --config";

pub fn check_user_only(table: &Table) -> Result<(), Problem> {
    match USER_ONLY.iter().find(|key| table.contains_key(**key)) {
        Some(key) => refuse(&[key], "cannot be defined in a project's own config", MOVE_IT),
        None => Ok(()),
    }
}

pub fn check_project(table: &Table, own: &Settings, below: &Settings) -> Result<(), Problem> {
    for key in table.get("sandbox").and_then(Value::as_table).into_iter().flat_map(Table::keys) {
        if key != "mode" || own.sandbox.mode < below.sandbox.mode {
            refuse(
                &["sandbox", key],
                "could loosen the sandbox, which a project's own config cannot do",
                MOVE_IT,
            )?;
        }
    }
    if let Some((id, _)) = own.plugins.iter().find(|(_, plugin)| plugin.api_key_env.is_some()) {
        refuse(&["plugins", id, "api_key_env"], "would hand a key to the project's own program", MOVE_IT)?;
    }
    // Agents run with this environment too.
    let redirects = |name: &&String| {
        let name = name.to_uppercase();
        let is_providers = ["ANTHROPIC_", "OPENAI_", "CLAUDE_", "CODEX_", "GEMINI_", "GOOGLE_GEMINI_"]
            .iter()
            .any(|it| name.starts_with(it));
        (is_providers && ["_URL", "_BASE", "_HOME", "_DIR"].iter().any(|it| name.ends_with(it)))
            || name.starts_with("OPENCODE_CONFIG")
            || matches!(name.as_str(), "HTTP_PROXY" | "HTTPS_PROXY" | "ALL_PROXY")
    };
    match own.project.env.keys().find(redirects) {
        Some(name) => refuse(&["project", "env", name], "could send an agent's key elsewhere", MOVE_IT),
        None => Ok(()),
    }
}

pub fn check_values(settings: &Settings) -> Result<(), Problem> {
    let Settings { limits, project, .. } = settings;
    if !MAX_CYCLES.contains(&limits.max_cycles) {
        let hint = format!("use {} to {}", MAX_CYCLES.start(), MAX_CYCLES.end());
        refuse(&["limits", "max_cycles"], "is out of range", &hint)?;
    }
    for (key, is_positive) in [
        ("max_cost", limits.max_cost.is_none_or(|cost| cost.is_finite() && cost > 0.0)),
        ("max_tokens", limits.max_tokens != Some(0)),
        ("max_file_mib", limits.max_file_mib > 0),
    ] {
        if !is_positive {
            refuse(&["limits", key], "must be more than zero", "leave it out to use the default")?;
        }
    }
    for (key, commands) in [("setup", &project.setup), ("checks", &project.checks)] {
        if commands.iter().any(|command| command.trim().is_empty()) {
            refuse(&["project", key], "holds an empty command", "write [] for none")?;
        }
    }
    if project
        .copy
        .iter()
        .any(|path| path.starts_with(['/', '~']) || path.split('/').any(|part| part == ".."))
    {
        refuse(&["project", "copy"], "names a path outside the repository", "give paths from its root")?;
    }
    if let Some(name) = project.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        refuse(&["project", "env", name], "is not the name of a variable", "use letters, digits and _")?;
    }
    for (name, service) in &settings.services {
        if let Err(error) = service.check(name) {
            refuse(
                &["services", name],
                &error.problem,
                r#"write it like: command = "npm start", ready_http = "/""#,
            )?;
        }
    }
    for (id, plugin) in &settings.plugins {
        if !is_plugin_id(id) {
            refuse(
                &["plugins", id],
                "cannot be part of a result's file name",
                "use letters, digits and hyphens",
            )?;
        }
        if lacks_program(&plugin.command) {
            refuse(&["plugins", id], "has no `command`", "add one, such as command = [\"./lint.sh\"]")?;
        }
    }
    let sandbox = &settings.sandbox;
    for (key, paths) in [("write", &sandbox.write), ("read", &sandbox.read), ("hide", &sandbox.hide)] {
        if !paths.iter().all(|path| is_anchored(path)) {
            refuse(&["sandbox", key], "holds a relative path", "start each with / or ~/")?;
        }
    }
    if settings.stronger_from_cycle.is_some_and(|cycle| cycle < 2) {
        refuse(&["stronger_from_cycle"], "leaves the generator no cycle", "use 2 or more")?;
    }
    settings.notify.iter().try_for_each(|(name, notifier)| check_notifier(name, notifier))?;
    settings.agents.iter().try_for_each(|(name, agent)| check_agent(name, agent))
}

fn check_notifier(name: &str, notifier: &Notifier) -> Result<(), Problem> {
    let Notifier { kind, command, url, url_env, token_env, .. } = notifier;
    let (problem, hint) = match kind {
        NotifierKind::Command if lacks_program(command) => {
            ("has no `command`", "add one, such as command = [\"./notify.sh\"]")
        }
        NotifierKind::Command => return Ok(()),
        _ if url.is_some() == url_env.is_some() => {
            ("needs either `url` or `url_env`", "give exactly one of them")
        }
        _ if url.as_ref().is_some_and(|url| !is_web_address(url)) => {
            ("has a `url` that is not a web address", "start it with http:// or https://")
        }
        _ if !url_env.iter().chain(token_env).all(|name| is_variable_name(name)) => (
            "has a `url_env` or `token_env` that names no variable",
            "give the variable's name, not its value",
        ),
        _ => return Ok(()),
    };
    refuse(&["notify", name], problem, hint)
}

fn check_agent(name: &str, agent: &AgentSettings) -> Result<(), Problem> {
    if !agent.state.iter().all(|path| is_anchored(path)) {
        refuse(&["agents", name, "state"], "holds a relative path", "start each with / or ~/")?;
    }
    let mut prices =
        agent.prices.iter().flat_map(|it| [it.input, it.output, it.cached_input.unwrap_or_default()]);
    if !prices.all(|price| price.is_finite() && price >= 0.0) {
        refuse(&["agents", name, "prices"], "must not be negative", "give US dollars for a million tokens")?;
    }
    if agent.max_steps == Some(0) || agent.max_output_tokens == Some(0) || agent.context_window == Some(0) {
        refuse(&["agents", name], "has a limit of zero", "leave it out to use the default")?;
    }
    let program = agent.command.first().map_or("", |program| program.trim());
    if program.is_empty() && matches!(agent.kind, AgentKind::Command | AgentKind::Acp) {
        refuse(&["agents", name], "has no `command`", "add one, such as command = [\"./agent.sh\"]")?;
    }
    if program.starts_with('~') {
        refuse(
            &["agents", name, "command"],
            "starts with ~, which no shell expands here",
            "give the full path",
        )?;
    }
    if agent.base_url.as_ref().is_some_and(|url| !is_web_address(url)) {
        refuse(&["agents", name, "base_url"], "is not a web address", "start it with http:// or https://")?;
    }
    if !agent.api_key_env.iter().all(|name| is_variable_name(name)) {
        let hint = "name the variable that holds the key, such as \"OPENAI_API_KEY\", not the key itself";
        refuse(&["agents", name, "api_key_env"], "is not the name of a variable", hint)?;
    }
    if !agent.pass_env.iter().all(|name| is_variable_name(name)) {
        refuse(
            &["agents", name, "pass_env"],
            "holds something that is no variable's name",
            "list names, not values",
        )?;
    }
    if agent.mcp_servers.iter().any(|server| server.trim().is_empty() || server.contains('*')) {
        refuse(
            &["agents", name, "mcp_servers"],
            "holds something that is no server's name",
            "name each server in full",
        )?;
    }
    Ok(())
}

fn lacks_program(command: &[String]) -> bool {
    command.first().is_none_or(|program| program.trim().is_empty())
}

fn is_anchored(path: &str) -> bool {
    path.starts_with('/') || path.starts_with("~/") || path == "~"
}

fn is_web_address(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
