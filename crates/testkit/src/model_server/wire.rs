//! Encodes a scripted step as each provider would send it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{
    provider::Provider,
    request::Request,
    step::{INPUT_TOKENS, OUTPUT_TOKENS, Step},
};

pub(super) struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub cut: bool,
}

impl Response {
    fn new(status: u16, content_type: &str, body: String) -> Self {
        Self { status, headers: vec![("content-type".into(), content_type.into())], body, cut: false }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    fn events(events: &[Value], last: &str) -> Self {
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        Self::new(200, "text/event-stream", events.iter().map(frame).collect::<String>() + last)
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

/// Holds a request, and what its reply depends on.
pub(super) struct Exchange<'a> {
    pub request: &'a Request,
    pub serial: usize,
    pub provider: Provider,
    pub input_tokens: u64,
}

enum Content {
    Text(String),
    Call { id: String, tool: String, input: Value },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

/// OpenCode asks for a title for each new session.
pub(super) fn is_housekeeping(request: &Request) -> bool {
    request.tools().is_empty() && request.text().contains("You are a title generator")
}

pub(super) fn outside_the_script(request: &Request) -> Response {
    match request.path.as_str() {
        "/v1/models" => Response::json(200, json!({"data": [{"id": "the-only-model"}]})),
        _ => Response::json(404, json!({"error": {"message": "no such path"}})),
    }
}

impl Wire {
    pub fn of(request: &Request) -> Option<Self> {
        let path = request.path.split('?').next()?;
        [
            ("/messages", Self::Anthropic),
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            (":streamGenerateContent", Self::Gemini),
        ]
        .into_iter()
        .find_map(|(end, wire)| path.ends_with(end).then_some(wire))
    }

    /// Returns `None` when no response is to be sent.
    pub fn respond(self, step: Step, exchange: &Exchange) -> Option<Response> {
        let Exchange { request, serial, .. } = exchange;
        let call =
            |tool: &str, input| Content::Call { id: format!("call_{serial}"), tool: tool.into(), input };
        let content = match step {
            Step::Say(text) => Content::Text(text),
            Step::Call(tool, input) => call(&tool, input),
            Step::Shell(command) => {
                let shells = ["Bash", "bash", "exec_command", "run_shell_command"];
                match shells.into_iter().find(|shell| request.tools().contains(shell)).unwrap_or("shell") {
                    tool @ "exec_command" => call(tool, json!({"cmd": command, "yield_time_ms": 30_000})),
                    tool @ "shell" => call(tool, json!({"command": command})),
                    tool => call(tool, json!({"command": command, "description": "Run a command"})),
                }
            }
            Step::Answer(value) if request.tools().contains(&"StructuredOutput") => {
                call("StructuredOutput", value)
            }
            Step::Answer(value) => Content::Text(value.to_string()),
            Step::Refuse(status) => return Some(self.refusal(status)),
            Step::UsageLimit(wait) => return Some(self.usage_limit(wait)),
            Step::Cut => {
                return Some(Response { cut: true, ..self.reply(Content::Text("Cut".into()), exchange) });
            }
            Step::Raw { status, headers, body } => {
                return Some(Response { status, headers, body, cut: false });
            }
            Step::Hang | Step::Then(_) => return None,
        };
        Some(self.reply(content, exchange))
    }

    fn reply(self, content: Content, exchange: &Exchange) -> Response {
        let Exchange { request, serial, .. } = exchange;
        let model = request.body["model"].as_str().unwrap_or("mock");
        let (id, streams) = (format!("reply_{serial}"), request.body["stream"] == true);
        match self {
            Self::Anthropic => anthropic(content, &id, model, streams),
            Self::Chat => chat(content, &id, model, exchange),
            Self::Responses => responses(content, &id, exchange),
            Self::Gemini => gemini(content),
        }
    }

    fn refusal(self, status: u16) -> Response {
        let (kind, message) = match status {
            401 => ("authentication_error", "Incorrect API key provided"),
            404 => ("not_found_error", "The model does not exist"),
            429 => ("rate_limit_error", "Rate limit reached"),
            500.. => ("api_error", "Internal server error"),
            _ => ("invalid_request_error", "Bad request"),
        };
        let mut error = json!({"type": kind, "message": message});
        if self == Self::Gemini {
            error["code"] = status.into();
        }
        // Clients that retry by themselves need not keep a test waiting.
        Response::json(status, json!({"type": "error", "error": error})).with("retry-after-ms", 10)
    }

    fn usage_limit(self, wait: Duration) -> Response {
        let reset = (SystemTime::now() + wait).duration_since(UNIX_EPOCH).unwrap().as_secs() + 1;
        let error = json!({"type": "usage_limit_reached", "message": "The usage limit has been reached",
                           "plan_type": "plus", "resets_at": reset});
        match self {
            Self::Anthropic => {
                Response::json(429, json!({"error": {"type": "rate_limit_error", "message": "Limit"}}))
                    .with("anthropic-ratelimit-unified-status", "rejected")
                    .with("anthropic-ratelimit-unified-reset", reset)
                    .with("anthropic-ratelimit-unified-representative-claim", "five_hour")
            }
            _ => Response::json(429, json!({"error": error})).with("retry-after", wait.as_secs()),
        }
    }
}

fn anthropic(content: Content, id: &str, model: &str, streams: bool) -> Response {
    let (whole, start, delta, stop) = match content {
        Content::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Content::Call { id, tool, input } => (
            json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
            json!({"type": "tool_use", "id": id, "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let message = |content: Value, stop: Option<&str>, output: u64| {
        json!({"id": id, "type": "message", "role": "assistant", "model": model, "content": content,
               "stop_reason": stop, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": output}})
    };
    if !streams {
        return Response::json(200, message(json!([whole]), Some(stop), OUTPUT_TOKENS));
    }
    let events = [
        json!({"type": "message_start", "message": message(json!([]), None, 1)}),
        json!({"type": "content_block_start", "index": 0, "content_block": start}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ];
    Response::events(&events, "")
}

fn halves(text: &str) -> (&str, &str) {
    text.split_at(text.floor_char_boundary(text.len() / 2))
}

fn chat(content: Content, id: &str, model: &str, exchange: &Exchange) -> Response {
    let (message, pieces, finish) = match content {
        Content::Text(text) => {
            let (start, rest) = halves(&text);
            let pieces = [json!({"role": "assistant", "content": start}), json!({"content": rest})];
            (json!({"role": "assistant", "content": text}), pieces, "stop")
        }
        Content::Call { id, tool, input } => {
            let message = |arguments: &str| {
                let function = json!({"name": tool, "arguments": arguments});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                json!({"role": "assistant", "content": null, "tool_calls": [call]})
            };
            let arguments = input.to_string();
            let (start, rest) = halves(&arguments);
            let rest = json!({"tool_calls": [{"index": 0, "function": {"arguments": rest}}]});
            (message(&arguments), [message(start), rest], "tool_calls")
        }
    };
    let usage = json!({"prompt_tokens": exchange.input_tokens, "completion_tokens": OUTPUT_TOKENS,
                       "total_tokens": exchange.input_tokens + OUTPUT_TOKENS});
    let chunk =
        |choices: Value, usage: &Value| json!({"id": id, "model": model, "choices": choices, "usage": usage});
    let body = &exchange.request.body;
    if body["stream"] != true {
        return Response::json(
            200,
            chunk(json!([{"index": 0, "message": message, "finish_reason": finish}]), &usage),
        );
    }
    let deltas = exchange.provider.reasoning_deltas().into_iter().chain(pieces);
    let mut events: Vec<_> =
        deltas.map(|delta| chunk(json!([{"index": 0, "delta": delta}]), &Value::Null)).collect();
    events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish}]), &Value::Null));
    // A stream has its counts only when they are asked for, in a last chunk with no choices.
    if body["stream_options"]["include_usage"] == true {
        events.push(chunk(json!([]), &usage));
    }
    Response::events(&events, "data: [DONE]\n\n")
}

fn responses(content: Content, id: &str, exchange: &Exchange) -> Response {
    let mut items = vec![match content {
        Content::Text(text) => json!({"type": "message", "role": "assistant", "id": format!("msg_{id}"),
                                      "content": [{"type": "output_text", "text": text}]}),
        Content::Call { id, tool, input } => json!({"type": "function_call", "id": format!("fc_{id}"),
                                                    "call_id": id, "name": tool, "arguments": input.to_string()}),
    }];
    if exchange.provider.encrypts_reasoning() {
        let is_included = exchange.request.body["include"][0] == "reasoning.encrypted_content";
        let sealed = is_included.then(|| format!("sealed-{id}"));
        items.insert(0, json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [], "encrypted_content": sealed}));
    }
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS,
                       "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    events.extend(items.iter().map(|item| json!({"type": "response.output_item.done", "item": item})));
    events
        .push(json!({"type": "response.completed", "response": {"id": id, "output": items, "usage": usage}}));
    Response::events(&events, "")
}

fn gemini(content: Content) -> Response {
    let part = match content {
        Content::Text(text) => json!({"text": text}),
        Content::Call { tool, input, .. } => json!({"functionCall": {"name": tool, "args": input}}),
    };
    let event = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS,
                          "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS},
    });
    Response::events(&[event], "")
}
