//! Claude Code, through its stream of JSON events.

mod permissions;

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use vouchsafe_core::{
    settings::AgentSettings,
    turn::{Role, TurnEnd},
    usage::Usage,
    verdict::StopReason,
};
use vouchsafe_host::process::Spec;

use crate::{
    adapter::{Adapter, Call, Stop},
    fault::ProviderError,
    json::Lenient,
    program::{Program, Running},
    sessions::RunningTotal,
    watch::{ToolOutcome, Watch},
};

const LOGIN: &str = "run `claude` and log in, or set ANTHROPIC_API_KEY";

pub(crate) struct Claude {
    pub program: Program,
    pub settings: AgentSettings,
}

impl Adapter for Claude {
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let total = RunningTotal::of(watch.request, call.session);
        let mut running = Running::with_input(&self.spec(call, watch), call.message)?;
        let mut stream = Stream::default();
        let result = loop {
            let event = running.next_event(call, watch)?;
            if event["type"] == "result" {
                break event;
            }
            stream.follow(&event, watch);
        };
        running.let_finish(watch);
        if result["num_turns"] == 0
            && result["subtype"] == "error_during_execution"
            && watch.session().is_none()
        {
            return Err(running.failed_to_begin(call, &result["errors"].prose()));
        }
        let session = total.share(watch.request, watch.session(), session_total(&result))?;
        let share = result.get("model_usage_since_last_result").filter(|models| models.is_object());
        let usage = share.map_or(session, sum_of_models);
        let usage = if usage.tokens() == 0 {
            Usage { cost_usd: usage.cost_usd, ..tokens(&result["usage"]) }
        } else {
            usage
        };
        watch.used(usage);
        stream.conclude(&result, watch)
    }

    fn ignores_project_config(&self, role: Role) -> bool {
        role != Role::Generator
    }
}

impl Claude {
    fn spec(&self, call: Call, watch: &Watch) -> Spec {
        let request = watch.request;
        let mut spec = self.program.spec(request);
        let args = ["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"];
        spec.args.extend(args.map(Into::into));
        permissions::restrict(&mut spec, request.role, &self.settings.mcp_servers);
        let cost_left = request.allowance.cost_usd.filter(|_| self.settings.prices.is_none());
        let options = [
            ("--resume", call.session.map(str::to_owned)),
            ("--model", self.settings.model.clone()),
            ("--effort", self.settings.effort.clone()),
            ("--max-turns", self.settings.max_steps.map(|steps| steps.to_string())),
            ("--max-budget-usd", cost_left.map(|max| (max - watch.usage().cost_usd).max(1e-6).to_string())),
            ("--json-schema", request.reply_schema.map(|schema| loosened(schema).to_string())),
        ];
        for (flag, value) in options {
            spec.args.extend(value.into_iter().flat_map(|value| [flag.into(), value.into()]));
        }
        if let Some(url) = &self.settings.base_url {
            spec = spec.with_var("ANTHROPIC_BASE_URL", url);
        }
        if let Some(key) = self.settings.api_key_env.as_ref().and_then(std::env::var_os) {
            spec = spec.with_var("ANTHROPIC_API_KEY", key);
        }
        // Left to itself it retries a bad key for three minutes, and stays alive for commands that timed out.
        for (name, value) in [("CLAUDE_CODE_MAX_RETRIES", "2"), ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")]
        {
            spec.env.entry(name.into()).or_insert(value.into());
        }
        spec.with_var("DISABLE_AUTOUPDATER", "1").with_var("CLAUDE_CODE_TMPDIR", &request.scratch)
    }
}

#[derive(Default)]
struct Stream {
    /// The tokens of each reply so far, by its id. The cost is reported only at the end.
    replies: HashMap<String, Usage>,
    streaming_reply: String,
    /// The last text that held a JSON object, for when the tool for structured output is never called.
    last_object: Option<String>,
    error_code: String,
    limit_resets_at: Option<Timestamp>,
}

impl Stream {
    fn follow(&mut self, event: &Value, watch: &mut Watch) {
        match (event["type"].text(), event["subtype"].text()) {
            ("system", "init") => watch.opened_session(event["session_id"].text()),
            ("system", "api_retry") => {
                watch.notice(&format!("Claude Code retries after {}", event["error"].text()))
            }
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let reset = event["rate_limit_info"]["resetsAt"].as_i64();
                self.limit_resets_at = reset.and_then(|second| Timestamp::from_second(second).ok());
            }
            ("stream_event", _) => match event["event"]["type"].text() {
                "message_start" => self.streaming_reply = event["event"]["message"]["id"].text().to_owned(),
                "message_delta" => self.count(&self.streaming_reply.clone(), &event["event"]["usage"], watch),
                _ => {}
            },
            ("assistant", _) if event["message"]["model"] == "<synthetic>" || event["error"].is_string() => {
                self.error_code = event["error"].text().to_owned();
            }
            ("assistant", _) => self.assistant(event, watch),
            ("user", _) => tool_results(event, watch),
            _ => {}
        }
    }

    fn assistant(&mut self, event: &Value, watch: &mut Watch) {
        let (message, is_main) = (&event["message"], event["parent_tool_use_id"].is_null());
        if is_main {
            watch.served_by(message["model"].text());
        }
        for block in message["content"].items() {
            match block["type"].text() {
                "text" => {
                    let text = block["text"].text();
                    if is_main && text.contains('{') {
                        self.last_object = Some(text.to_owned());
                    }
                    watch.said(text);
                }
                "tool_use" => {
                    let command = block["input"]["command"].as_str().filter(|_| block["name"] == "Bash");
                    watch.called(block["id"].text(), block["name"].text(), &block["input"], command);
                }
                _ => {}
            }
        }
        self.count(message["id"].text(), &message["usage"], watch);
    }

    fn count(&mut self, reply: &str, usage: &Value, watch: &mut Watch) {
        let (known, reported) = (self.replies.entry(reply.to_owned()).or_default(), tokens(usage));
        *known = Usage {
            input_tokens: known.input_tokens.max(reported.input_tokens),
            cached_tokens: known.cached_tokens.max(reported.cached_tokens),
            output_tokens: known.output_tokens.max(reported.output_tokens),
            cost_unknown: true,
            ..reported
        };
        watch.used(self.replies.values().copied().sum());
    }

    fn conclude(self, result: &Value, watch: &mut Watch) -> Result<String, Stop> {
        for denial in result["permission_denials"].items() {
            watch.notice(&format!("Claude Code's permissions refused {}", denial["tool_name"].text()));
        }
        let text = result["result"].as_str().map_or_else(|| result["errors"].prose(), str::to_owned);
        let reason = result["terminal_reason"].text();
        match result["subtype"].text() {
            "error_max_turns" => Err(TurnEnd::TurnLimit.into()),
            "error_max_budget_usd" => Err(TurnEnd::OverBudget { reason: StopReason::Cost }.into()),
            "success" if result["is_error"] != true => Ok(match &result["structured_output"] {
                Value::Null => {
                    self.last_object.filter(|_| watch.request.reply_schema.is_some()).unwrap_or(text)
                }
                reply => reply.to_string(),
            }),
            _ if reason.starts_with("aborted") => Err(TurnEnd::Cancelled.into()),
            _ if matches!(reason, "api_error" | "prompt_too_long") || !self.error_code.is_empty() => {
                let status = result["api_error_status"].as_u64().and_then(|status| status.try_into().ok());
                // With extra usage on, the limit's event says "rejected" for requests that are served all the same.
                let retry_at = if status == Some(429) { self.limit_resets_at } else { None };
                let limit = if retry_at.is_some() { "usage_limit" } else { "" };
                let code = format!("{} {reason} {limit}", self.error_code);
                Err(ProviderError { status, code, message: text, retry_at }.into_stop(LOGIN))
            }
            subtype => Err(Stop::errored(format!("{subtype}: {text}"))),
        }
    }
}

/// Claude Code throws away a reply that misses its schema by one optional field. Our own reader would take it.
fn loosened(schema: &Value) -> Value {
    let is_strict = |key: &str, value: &Value| {
        matches!((key, value), ("required", Value::Array(_)) | ("additionalProperties", Value::Bool(_)))
    };
    match schema {
        Value::Array(items) => items.iter().map(loosened).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, value)| !is_strict(key, value))
            .map(|(key, value)| (key.clone(), loosened(value)))
            .collect(),
        other => other.clone(),
    }
}

fn tool_results(event: &Value, watch: &mut Watch) {
    for block in event["message"]["content"].items().iter().filter(|block| block["type"] == "tool_result") {
        let output = block["content"].prose();
        let is_error = block["is_error"] == true;
        let stated =
            output.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.trim().parse().ok());
        // A command that is still running, or whose exit status was explained away, did not simply succeed.
        let unclear =
            ["backgroundTaskId", "exitMeaning"].iter().any(|key| event["tool_use_result"].get(key).is_some());
        let failed = (is_error || !unclear).then_some(is_error);
        let outcome = ToolOutcome { failed, exit_code: stated.filter(|_| is_error), output: &output };
        watch.returned(block["tool_use_id"].text(), outcome);
    }
}

fn tokens(usage: &Value) -> Usage {
    let cached_tokens = usage["cache_read_input_tokens"].count();
    let fresh = usage["input_tokens"].count().saturating_add(usage["cache_creation_input_tokens"].count());
    let output_tokens = usage["output_tokens"].count();
    Usage {
        input_tokens: fresh.saturating_add(cached_tokens),
        cached_tokens,
        output_tokens,
        ..Usage::default()
    }
}

fn sum_of_models(models: &Value) -> Usage {
    let of_model = |model: &Value| Usage {
        input_tokens: ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]
            .iter()
            .fold(0, |sum, key| model[key].count().saturating_add(sum)),
        cached_tokens: model["cacheReadInputTokens"].count(),
        output_tokens: model["outputTokens"].count(),
        cost_usd: model["costUSD"].dollars().unwrap_or_default(),
        cost_unknown: model["costUSD"].dollars().is_none(),
        tokens_unknown: false,
    };
    models.as_object().into_iter().flat_map(|models| models.values()).map(of_model).sum()
}

fn session_total(result: &Value) -> Usage {
    let cost = result["total_cost_usd"].dollars();
    Usage {
        cost_usd: cost.unwrap_or_default(),
        cost_unknown: cost.is_none(),
        ..sum_of_models(&result["modelUsage"])
    }
}
