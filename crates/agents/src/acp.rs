//! Any agent that speaks the Agent Client Protocol: JSON-RPC on stdio, one message a line.

use std::collections::HashMap;

use serde_json::{Value, json};
use vouchsafe_core::{
    settings::AgentSettings,
    turn::{Role, TurnEnd},
    usage::Usage,
};

use crate::{
    adapter::{Adapter, Call, Stop},
    ends::Ends,
    fault::{self, ProviderError},
    json::Lenient,
    presets::Preset,
    program::{Program, Running},
    sessions::RunningTotal,
    watch::{ToolOutcome, Watch},
};

const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
const MESSAGE_BYTES: usize = 4 << 20;

pub(crate) struct Acp {
    pub program: Program,
    pub settings: AgentSettings,
    pub preset: Option<&'static Preset>,
}

impl Adapter for Acp {
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let mut spec = self.program.spec(watch.request);
        if let Some(preset) = self.preset {
            (preset.adjust)(&mut spec, watch.request.role);
        }
        let mut peer = Peer {
            running: Running::start(&spec)?,
            call,
            last_id: 0,
            prompting: false,
            tools: HashMap::new(),
            text: None,
            total: RunningTotal::of(watch.request, call.session),
            usage: Usage::unknown(),
            must_tell_cost: watch.request.allowance.cost_usd.is_some() && self.settings.prices.is_none(),
        };
        let session = self.open_session(&mut peer, watch)?;
        let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": call.message}]});
        peer.prompting = true;
        let response = peer.ask("session/prompt", prompt, watch)?;
        let message = peer.take_text(watch);
        peer.running.let_finish(watch);
        let response = response.map_err(|error| self.refusal(&error))?;
        watch.used(self.with_tokens(peer.usage, &response, !peer.tools.is_empty()));
        match response["stopReason"].text() {
            "end_turn" => Ok(message),
            "cancelled" => Err(TurnEnd::Cancelled.into()),
            "max_turn_requests" => Err(TurnEnd::TurnLimit.into()),
            reason => Err(Stop::errored(format!("it stopped with the reason `{reason}`"))),
        }
    }
}

impl Acp {
    fn open_session(&self, peer: &mut Peer, watch: &mut Watch) -> Result<String, Stop> {
        let client = json!({"name": "vouchsafe", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        let agent = peer.ask("initialize", hello, watch)?.map_err(|error| self.refusal(&error))?;
        let abilities = &agent["agentCapabilities"];
        let mut place = json!({"cwd": watch.request.surroundings.folder.to_string_lossy(), "mcpServers": []});
        let opened = match peer.call.session {
            None => peer.ask("session/new", place, watch)?.map_err(|error| self.refusal(&error))?,
            Some(id) => {
                let method = match abilities["sessionCapabilities"].get("resume") {
                    Some(_) => "session/resume",
                    None if abilities["loadSession"] == true => "session/load",
                    None => return Err(Stop::SessionUnusable("the agent cannot resume a session".into())),
                };
                place["sessionId"] = id.into();
                peer.ask(method, place, watch)?
                    .map_err(|error| Stop::SessionUnusable(error["message"].text().into()))?
            }
        };
        let session = peer.call.session.unwrap_or(opened["sessionId"].text()).to_owned();
        watch.opened_session(&session);

        for (what, category, value) in
            [("model", "model", &self.settings.model), ("effort", "thought_level", &self.settings.effort)]
        {
            let Some(value) = value else { continue };
            let option = opened["configOptions"]
                .items()
                .iter()
                .find(|option| option["category"] == category || option["id"] == what);
            let (method, params) = match option {
                Some(option) => (
                    "session/set_config_option",
                    json!({"sessionId": session, "configId": option["id"], "value": value}),
                ),
                None if what == "model" => {
                    ("session/set_model", json!({"sessionId": session, "modelId": value}))
                }
                None => {
                    return Err(fault::lasting(
                        "the agent has no setting for effort",
                        "remove `effort` from its config",
                    )
                    .into());
                }
            };
            peer.ask(method, params, watch)?.map_err(|error| {
                let detail = format!("the agent refuses the {what} `{value}`: {}", error["message"].text());
                fault::lasting(detail, format!("check the agent's `{what}`"))
            })?;
        }
        Ok(session)
    }

    fn refusal(&self, error: &Value) -> Stop {
        let mut refusal = ProviderError::from_message(&format!(
            "{} {}",
            error["message"].text(),
            error["data"]["details"].text()
        ));
        refusal.code = error["data"].to_string();
        refusal.status = match error["code"].as_i64() {
            Some(AUTH_REQUIRED) => Some(401),
            Some(status @ 400..600) => Some(status as u16),
            _ => refusal.status,
        };
        refusal.into_stop(&format!("log in with {}, or set its provider's key", self.program.path.display()))
    }

    fn with_tokens(&self, cost: Usage, response: &Value, used_tools: bool) -> Usage {
        let (usage, quota) = (&response["usage"], &response["_meta"]["quota"]["token_count"]);
        let sum = |keys: &[&str]| keys.iter().fold(0, |sum: u64, key| sum.saturating_add(usage[key].count()));
        let input_tokens =
            sum(&["inputTokens", "cachedReadTokens", "cachedWriteTokens"]).max(quota["input_tokens"].count());
        let output_tokens = sum(&["outputTokens", "thoughtTokens"]).max(quota["output_tokens"].count());
        let is_partial = used_tools && !self.preset.is_some_and(|preset| preset.counts_whole_turn);
        let tokens_unknown = is_partial || input_tokens == 0;
        Usage {
            input_tokens,
            cached_tokens: usage["cachedReadTokens"].count(),
            output_tokens,
            tokens_unknown,
            ..cost
        }
    }
}

struct Peer<'a> {
    running: Running,
    call: Call<'a>,
    last_id: u64,
    /// Updates that come before the prompt are a replay of history.
    prompting: bool,
    /// Each tool call, merged from its updates. A finished one is null.
    tools: HashMap<String, Value>,
    /// What the agent has said since its last tool call.
    text: Option<Ends>,
    total: RunningTotal,
    usage: Usage,
    /// There is a cost limit, and only the agent's word to hold it to.
    must_tell_cost: bool,
}

impl Peer<'_> {
    /// Serves the agent until it answers, with a result or an error.
    fn ask(&mut self, method: &str, params: Value, watch: &mut Watch) -> Result<Result<Value, Value>, Stop> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        loop {
            let message = self.running.next_event(self.call, watch)?;
            match (message["method"].as_str(), message.get("id")) {
                (None, Some(id)) if *id == self.last_id => {
                    return Ok(message
                        .get("error")
                        .filter(|error| !error.is_null())
                        .cloned()
                        .map_or_else(|| Ok(message["result"].clone()), Err));
                }
                (Some("session/update"), _) if self.prompting => {
                    self.update(&message["params"]["update"], watch)?
                }
                (Some("session/request_permission"), Some(id)) => {
                    self.merge_tool(&message["params"]["toolCall"], watch);
                    let outcome = permission(&message["params"], watch.request.role);
                    self.send(json!({"id": id, "result": {"outcome": outcome}}));
                }
                (Some(_), Some(id)) => {
                    self.send(
                        json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not supported"}}),
                    );
                }
                _ => {}
            }
        }
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.running.child.send(format!("{message}\n"));
    }

    fn update(&mut self, update: &Value, watch: &mut Watch) -> Result<(), Stop> {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                self.text.get_or_insert_with(|| Ends::new(MESSAGE_BYTES)).push(&update["content"].prose())
            }
            "tool_call" | "tool_call_update" => self.merge_tool(update, watch),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                // An agent that knows no price for its model says zero.
                if let Some(cost_usd) = update["cost"]["amount"].dollars().filter(|cost| *cost > 0.0) {
                    let total = Usage { cost_usd, cost_unknown: false, ..Usage::unknown() };
                    self.usage = self.total.share(watch.request, watch.session(), total)?;
                    watch.used(self.usage);
                } else if self.must_tell_cost && update["used"].count() > 0 {
                    let cure = "add prices = { input = …, output = … } to its config, or use --max-tokens";
                    return Err(fault::lasting(
                        "the cost limit cannot be enforced: the agent knows no price for its model",
                        cure,
                    )
                    .into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn merge_tool(&mut self, update: &Value, watch: &mut Watch) {
        let id = update["toolCallId"].text();
        if !self.tools.contains_key(id) {
            self.take_text(watch);
        }
        let tool = self.tools.entry(id.to_owned()).or_insert_with(|| json!({}));
        let (Some(known), Some(fields)) = (tool.as_object_mut(), update.as_object()) else { return };
        known.extend(
            fields
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        let status = tool["status"].text();
        if matches!(status, "in_progress" | "completed" | "failed") && !watch.is_open(id) {
            let command = tool["rawInput"]["command"].as_str().or(tool["title"].as_str());
            let described = json!({"description": tool["title"], "content": tool["content"]});
            let input = tool.get("rawInput").unwrap_or(&described);
            watch.called(
                id,
                tool["kind"].as_str().unwrap_or("tool"),
                input,
                command.filter(|_| tool["kind"] == "execute"),
            );
        }
        if matches!(status, "completed" | "failed") {
            let exit_code = tool["rawOutput"]["metadata"]["exit"].code();
            // "Completed" says nothing of a command's exit status.
            let is_told = status == "failed" || tool["kind"] != "execute";
            let failed = exit_code.map(|code| code != 0).or(is_told.then_some(status == "failed"));
            watch.returned(id, ToolOutcome { failed, exit_code, output: &tool["content"].prose() });
            *tool = Value::Null;
        }
    }

    fn take_text(&mut self, watch: &mut Watch) -> String {
        let text = self.text.take().map(Ends::into_text).unwrap_or_default();
        watch.said(&text);
        text
    }
}

fn permission(request: &Value, role: Role) -> Value {
    let allowed = match request["toolCall"]["kind"].text() {
        "edit" | "delete" | "move" | "switch_mode" => role == Role::Generator,
        "read" | "search" | "think" | "fetch" => true,
        _ => role != Role::Planner,
    };
    // "Always" would be written into the user's own settings.
    let kind = if allowed { "allow_once" } else { "reject_once" };
    match request["options"].items().iter().find(|option| option["kind"] == kind) {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    }
}
