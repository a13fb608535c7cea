//! Imitates what real providers refuse, and what they add to a reply and expect back.

use serde_json::{Value, json};

use super::request::Request;

/// The server imitates this provider, beyond the rules that all providers share.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Provider {
    #[default]
    Generic,
    /// It takes tools only through Responses, stores nothing, and encrypts its reasoning.
    OpenAi,
    /// It behaves like OpenAI, with Azure's paths. Its one deployment is `prod`.
    Azure,
    /// Some Azure regions, and gateways in front of them, have only chat completions.
    AzureWithoutResponses,
    /// It wants `reasoning_content` on every assistant message.
    DeepSeek,
    /// It wants signed `reasoning_details` back whole, and hides the cause of an error in `metadata.raw`.
    OpenRouter,
    /// It drops the oldest messages beyond this many tokens, without an error.
    Ollama(u64),
}

pub(super) const THOUGHT: [&str; 2] = ["Let me ", "think."];

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn invalid(status: u16, code: &str, message: &str) -> Option<(u16, Value)> {
    Some((status, json!({"error": {"type": "invalid_request_error", "code": code, "message": message}})))
}

impl Provider {
    pub(super) fn encrypts_reasoning(self) -> bool {
        matches!(self, Self::OpenAi | Self::Azure)
    }

    /// Returns the pieces of reasoning that a chat reply streams before its content.
    pub(super) fn reasoning_deltas(self) -> Vec<Value> {
        let detail = |field: &str, value: &str| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, field: value}]});
        match self {
            Self::DeepSeek => THOUGHT.map(|piece| json!({"reasoning_content": piece})).to_vec(),
            Self::OpenRouter => {
                vec![detail("text", THOUGHT[0]), detail("text", THOUGHT[1]), detail("signature", "signed")]
            }
            _ => Vec::new(),
        }
    }

    /// Drops what this provider would not read, and returns its count of the rest if it has one of its own.
    pub(super) fn read_prompt(self, request: &mut Request) -> Option<u64> {
        let Self::Ollama(context) = self else { return None };
        let tokens = |request: &Request| request.body.to_string().len() as u64 / 4;
        while tokens(request) > context && list(&request.body["messages"]).len() > 2 {
            request.body["messages"].as_array_mut()?.remove(1);
        }
        Some(tokens(request).min(context))
    }

    /// Returns the status and body with which a request is refused, whatever the script says.
    pub(super) fn objection(self, request: &Request) -> Option<(u16, Value)> {
        let path = request.path.split('?').next()?;
        let is_azure = matches!(self, Self::Azure | Self::AzureWithoutResponses);
        let is_served = path == "/openai/deployments/prod/chat/completions"
            || (self == Self::Azure
                && request.path == "/openai/v1/responses"
                && request.body["model"] == "prod");
        if is_azure && !is_served {
            invalid(404, "404", "Resource not found")
        } else if path.ends_with("/chat/completions") {
            self.objection_to_chat(&request.body)
        } else if path.ends_with("/responses") && self.encrypts_reasoning() {
            objection_to_items(&request.body)
        } else {
            None
        }
    }

    fn objection_to_chat(self, body: &Value) -> Option<(u16, Value)> {
        if self.encrypts_reasoning() && body.get("tools").is_some() {
            return invalid(
                400,
                "",
                "Function tools are not supported for this model in /v1/chat/completions. Use /v1/responses.",
            );
        }
        let mut unanswered = Vec::new();
        for message in list(&body["messages"]) {
            if message["role"] == "tool" {
                let Some(position) = unanswered.iter().position(|id| *id == &message["tool_call_id"]) else {
                    return invalid(400, "", "A tool message must answer a tool call");
                };
                unanswered.remove(position);
                continue;
            }
            if !unanswered.is_empty() {
                break;
            }
            for call in list(&message["tool_calls"]) {
                if unanswered.contains(&&call["id"]) || !is_json(&call["function"]["arguments"]) {
                    return invalid(400, "", "Tool calls need ids of their own, and JSON as arguments");
                }
                unanswered.push(&call["id"]);
            }
            if message["role"] == "assistant"
                && let Some(objection) = self.objection_to_reasoning(message)
            {
                return Some(objection);
            }
        }
        if unanswered.is_empty() { None } else { invalid(400, "", "Each tool call must be answered") }
    }

    fn objection_to_reasoning(self, message: &Value) -> Option<(u16, Value)> {
        let signed =
            json!([{"type": "reasoning.text", "index": 0, "text": THOUGHT.concat(), "signature": "signed"}]);
        match self {
            Self::DeepSeek if !message["reasoning_content"].is_string() => invalid(
                400,
                "",
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            ),
            Self::OpenRouter if message["reasoning_details"] != signed => {
                let metadata = json!({"raw": "Invalid `signature` in `thinking` block"});
                Some((
                    400,
                    json!({"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}}),
                ))
            }
            _ => None,
        }
    }
}

fn is_json(text: &Value) -> bool {
    text.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok())
}

fn objection_to_items(body: &Value) -> Option<(u16, Value)> {
    let chat_only = ["messages", "max_tokens", "reasoning_effort", "response_format", "stream_options"];
    if let Some(option) = chat_only.into_iter().find(|option| body.get(option).is_some()) {
        return invalid(400, "unsupported_parameter", &format!("Unsupported parameter: '{option}'"));
    }
    if list(&body["tools"]).iter().any(|tool| !tool["name"].is_string()) {
        return invalid(400, "missing_required_parameter", "Missing required parameter: 'tools[0].name'");
    }
    let items = list(&body["input"]);
    let ids = |kind: &str| {
        Vec::from_iter(items.iter().filter(|item| item["type"] == kind).map(|item| &item["call_id"]))
    };
    if ids("function_call") != ids("function_call_output") {
        return invalid(400, "", "No tool output found for function call");
    }
    for (position, item) in items.iter().enumerate() {
        let follows_reasoning = position > 0 && items[position - 1]["type"] == "reasoning";
        if item["type"] == "reasoning" && item["encrypted_content"].is_null() {
            return invalid(404, "", "Item with id 'rs' not found. Items are not persisted.");
        } else if item["type"] != "reasoning" && item["id"].is_string() != follows_reasoning {
            return invalid(400, "", "An item was provided without its required 'reasoning' item");
        } else if item["role"] == "tool"
            || item.get("tool_calls").is_some()
            || item["content"][0]["type"] == "image_url"
        {
            return invalid(400, "invalid_value", "That is a chat message, not an input item");
        }
    }
    None
}
