//! The JSON-RPC connection to an ACP agent, and what the agent reports over it.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    CLIENT_METHOD_NAMES, ContentBlock, Cost, Error, PermissionOptionId, PermissionOptionKind,
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome, ToolCall,
    ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde::Serialize;
use serde_json::{Value, json};
use vouchsafe_core::usage::Usage;

use super::permissions::Permissions;
use crate::{
    adapter::{Call, Stop},
    ends::Ends,
    fault,
    json::Lenient,
    program::Running,
    sessions::RunningTotal,
    watch::{ToolOutcome, Watch},
};

const MESSAGE_BYTES: usize = 4 << 20;

/// Messages are read part by part, so that a missing or odd field loses only its own part.
pub(super) struct Peer<'a> {
    pub running: Running,
    pub call: Call<'a>,
    /// Updates that come before the prompt are a replay of history.
    pub prompting: bool,
    pub usage: Usage,
    /// There is a cost limit, and only the agent's own reports can enforce it.
    pub must_report_cost: bool,
    permissions: Permissions<'a>,
    last_id: u64,
    /// Each tool call, merged from its updates. A finished one is `None`.
    tools: HashMap<ToolCallId, Option<ToolCall>>,
    /// What the agent has said since its last tool call.
    text: Option<Ends>,
    total: RunningTotal,
}

impl<'a> Peer<'a> {
    pub fn new(running: Running, call: Call<'a>, permissions: Permissions<'a>, watch: &Watch) -> Self {
        Self {
            running,
            call,
            prompting: false,
            usage: Usage::unknown(),
            must_report_cost: false,
            permissions,
            last_id: 0,
            tools: HashMap::new(),
            text: None,
            total: RunningTotal::of(watch.request, call.session),
        }
    }

    /// Serves the agent until it answers, with a result or an error.
    pub fn ask(
        &mut self,
        method: &str,
        params: impl Serialize,
        watch: &mut Watch,
    ) -> Result<Result<Value, Error>, Stop> {
        let params = serde_json::to_value(params).map_err(fault::of_machine)?;
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        loop {
            let mut message = self.running.next_event(self.call, watch)?;
            match (message["method"].as_str(), message.get("id")) {
                (None, Some(id)) if *id == self.last_id => {
                    let error = &message["error"];
                    if error.is_null() {
                        return Ok(Ok(message["result"].take()));
                    }
                    let code = error["code"].code().unwrap_or_default();
                    return Ok(Err(Error::new(code, error["message"].text()).data(error["data"].clone())));
                }
                (Some(method), _) if method == CLIENT_METHOD_NAMES.session_update && self.prompting => {
                    self.update(&message["params"]["update"], watch)?
                }
                (Some(method), Some(id)) if method == CLIENT_METHOD_NAMES.session_request_permission => {
                    let outcome = self.answer(&message["params"], watch);
                    self.send(json!({"id": id, "result": RequestPermissionResponse::new(outcome)}));
                }
                (Some(method), Some(id)) => {
                    tracing::debug!(method, "the agent called a method that we do not offer");
                    self.send(json!({"id": id, "error": Error::method_not_found()}));
                }
                _ => {}
            }
        }
    }

    pub fn used_tools(&self) -> bool {
        !self.tools.is_empty()
    }

    pub fn take_text(&mut self, watch: &mut Watch) -> String {
        let text = self.text.take().map(Ends::into_text).unwrap_or_default();
        watch.said(&text);
        text
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.running.child.send(format!("{message}\n"));
    }

    fn answer(&mut self, request: &Value, watch: &mut Watch) -> RequestPermissionOutcome {
        let call = self.merge_tool(&request["toolCall"], watch);
        let is_allowed = call.as_ref().is_some_and(|call| self.permissions.allow(call));
        if !is_allowed {
            watch.notice(&format!(
                "refused permission for {}",
                call.map(|call| call.title).unwrap_or_default()
            ));
        }
        // "Always" would be written into the user's own settings.
        let kind =
            if is_allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
        let option = request["options"].items().iter().find(|option| option["kind"].read() == Some(kind));
        match option.and_then(|option| option["optionId"].read::<PermissionOptionId>()) {
            Some(id) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id)),
            None => RequestPermissionOutcome::Cancelled,
        }
    }

    fn update(&mut self, update: &Value, watch: &mut Watch) -> Result<(), Stop> {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                self.text.get_or_insert_with(|| Ends::new(MESSAGE_BYTES)).push(&update["content"].prose())
            }
            "tool_call" | "tool_call_update" => drop(self.merge_tool(update, watch)),
            "usage_update" if update["cost"].read::<Cost>().is_some_and(|cost| cost.currency == "USD") => {
                // An agent that knows no price for its model says zero.
                if let Some(cost_usd) = update["cost"]["amount"].dollars().filter(|cost| *cost > 0.0) {
                    let total = Usage { cost_usd, cost_unknown: false, ..Usage::unknown() };
                    self.usage = self.total.share(watch.request, watch.session(), total)?;
                    watch.used(self.usage);
                } else if self.must_report_cost && update["used"].count() > 0 {
                    return Err(fault::lasting(
                        "the cost limit cannot be enforced: the agent knows no price for its model",
                        "add prices = { input = …, output = … } to its config, or use --max-tokens",
                    )
                    .into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the call as it now stands, unless the update names none.
    fn merge_tool(&mut self, update: &Value, watch: &mut Watch) -> Option<ToolCall> {
        let ToolCallUpdate { tool_call_id: id, fields, meta, .. } = update.read()?;
        if !self.tools.contains_key(&id) {
            self.take_text(watch);
        }
        let new = || ToolCall::new(id.clone(), "");
        let slot = self.tools.entry(id.clone()).or_insert_with(|| Some(new()));
        let was_finished = slot.is_none();
        let mut call = slot.take().unwrap_or_else(new);
        call.update(fields);
        call.meta = meta.or(call.meta);
        if !was_finished && !report(&call, watch) {
            *slot = Some(call.clone());
        }
        Some(call)
    }
}

/// Tells `watch` of a call's start and end, and returns whether it has ended.
fn report(call: &ToolCall, watch: &mut Watch) -> bool {
    let (id, is_command) = (&*call.tool_call_id.0, call.kind == ToolKind::Execute);
    if call.status != ToolCallStatus::Pending && !watch.is_open(id) {
        let input = call
            .raw_input
            .clone()
            .unwrap_or_else(|| json!({"description": call.title, "content": call.content}));
        let command = input["command"].as_str().unwrap_or(&call.title);
        watch.called(id, json!(call.kind).text(), &input, is_command.then_some(command));
    }
    let has_failed = call.status == ToolCallStatus::Failed;
    if !has_failed && call.status != ToolCallStatus::Completed {
        return false;
    }
    let exit_code = call.raw_output.as_ref().and_then(|output| output["metadata"]["exit"].code());
    let failed = match exit_code {
        Some(code) => Some(code != 0),
        // "Completed" says nothing of a command's exit status.
        None if is_command && !has_failed => None,
        None => Some(has_failed),
    };
    let output: String = call.content.iter().filter_map(text_of).collect();
    watch.returned(id, ToolOutcome { failed, exit_code, output: &output });
    true
}

fn text_of(content: &ToolCallContent) -> Option<&str> {
    let ToolCallContent::Content(block) = content else { return None };
    let ContentBlock::Text(text) = &block.content else { return None };
    Some(&text.text)
}
