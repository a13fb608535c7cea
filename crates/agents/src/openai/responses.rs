//! The Responses API. The provider stores nothing, so each request carries the whole session.

use serde_json::{Value, json};

use super::{
    body::{self, Failure},
    history::Exchange,
    reply::{Reply, ToolCall, usage_in},
    request::Request,
};
use crate::json::Lenient;

/// We can do without these options when a server's error names them.
pub(super) const OPTIONAL: &[&str] = &["prompt_cache_key", "include", "stream"];

pub(super) fn body(request: &Request) -> Value {
    let Request { history, settings, .. } = request;
    let input: Vec<_> = history.exchanges().iter().flat_map(items_of).collect();
    let mut body =
        json!({"model": request.model, "instructions": history.system(), "input": input, "store": false});
    let optional = [
        ("stream", json!(true)),
        // Reasoning that is not stored can be sent back only in this form.
        ("include", json!(["reasoning.encrypted_content"])),
        // Requests with the same key are routed to the same cache.
        ("prompt_cache_key", json!(request.session)),
    ];
    for (option, value) in optional.into_iter().filter(|(option, _)| request.may_send(option)) {
        body[option] = value;
    }
    if !request.tools.is_empty() {
        // Tools are strict by default here, which would make their optional arguments required.
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description,
                   "parameters": tool.parameters, "strict": false})
        });
        body["tools"] = tools.collect();
    }
    if let Some(schema) = request.schema {
        body["text"] =
            json!({"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": false}});
    }
    if let Some(effort) = &settings.effort {
        body["reasoning"] = json!({"effort": effort});
    }
    if let Some(max) = settings.max_output_tokens {
        body["max_output_tokens"] = max.into();
    }
    body
}

/// A reply goes back as the items that it came in. All else is kept as chat messages, and is translated.
fn items_of(exchange: &Exchange) -> Vec<Value> {
    let translated = exchange.messages.iter().skip(usize::from(!exchange.items.is_empty()));
    exchange.items.iter().cloned().chain(translated.flat_map(translate)).collect()
}

fn translate(message: &Value) -> Vec<Value> {
    let (role, content) = (message["role"].text(), &message["content"]);
    if role == "tool" {
        return vec![
            json!({"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}),
        ];
    }
    let mut items = Vec::new();
    if let Value::Array(images) = content {
        let image = |part: &Value| json!({"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"});
        items.push(json!({"role": role, "content": images.iter().map(image).collect::<Value>()}));
    } else if !content.text().is_empty() {
        items.push(json!({"role": role, "content": content}));
    }
    items.extend(message["tool_calls"].items().iter().map(|call| {
        let function = &call["function"];
        json!({"type": "function_call", "call_id": call["id"], "name": function["name"], "arguments": function["arguments"]})
    }));
    items
}

/// Reads a response, streamed or whole.
pub(super) fn read(text: &str) -> Result<Reply, Failure> {
    let (mut response, mut streamed) = (Value::Null, Vec::new());
    if let Ok(whole) = serde_json::from_str::<Value>(text) {
        body::check_for_error(&whole)?;
        if whole["output"].is_array() {
            response = whole;
        }
    }
    for event in body::events(text).filter_map(|data| serde_json::from_str::<Value>(data).ok()) {
        body::check_for_error(&event)?;
        match event["type"].text() {
            "response.output_item.done" => streamed.push(event["item"].clone()),
            "response.completed" | "response.incomplete" => response = event["response"].clone(),
            _ => {}
        }
    }
    if !response.is_object() {
        return Err(body::incomplete(text));
    }
    // Some servers do not repeat the items in their last event.
    let mut items =
        if response["output"].items().is_empty() { streamed } else { response["output"].items().to_vec() };
    items.retain(Value::is_object);
    let mut reply = Reply::empty();
    for item in &items {
        match item["type"].text() {
            "message" => {
                let refusals = item["content"].items().iter().map(|part| part["refusal"].text());
                let said = item["content"].prose() + &refusals.collect::<String>();
                reply.content =
                    Some(reply.content.map_or(said.clone(), |before| format!("{before}\n\n{said}")));
            }
            "function_call" => reply.calls.push(ToolCall {
                id: item["call_id"].text().to_owned(),
                name: item["name"].text().to_owned(),
                arguments: item["arguments"].text().to_owned(),
                ..ToolCall::default()
            }),
            _ => {}
        }
    }
    reply.filtered = response["incomplete_details"]["reason"] == "content_filter";
    reply.cut_short = response["status"] == "incomplete";
    reply.model = response["model"].text().to_owned();
    reply.usage = usage_in(&response["usage"], "input_tokens", "output_tokens").unwrap_or(reply.usage);
    let mut reply = reply.with_usable_calls();
    for (item, call) in items.iter_mut().filter(|item| item["type"] == "function_call").zip(&reply.calls) {
        item["call_id"] = call.id.as_str().into();
        item["arguments"] = call.valid_arguments().into();
    }
    if can_be_sent_back(&items) {
        reply.items = items;
    }
    Ok(reply)
}

/// The server refuses reasoning that no other item follows, and looks in vain for one that is only an id.
fn can_be_sent_back(items: &[Value]) -> bool {
    let is_only_an_id = |item: &Value| {
        item["type"] == "reasoning"
            && item["encrypted_content"].text().is_empty()
            && item["content"].items().is_empty()
    };
    items.last().is_some_and(|last| last["type"] != "reasoning") && !items.iter().any(is_only_an_id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutation::{ALARMING, damaged, padded, rounds, written};

    fn stream(items: &[Value], status: &str) -> Vec<Value> {
        let done = items.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
        let response = json!({"status": status, "usage": {"input_tokens": 9, "cost": 0.5}});
        done.chain([json!({"type": format!("response.{status}"), "response": response})]).collect()
    }

    fn read_events(events: &[Value]) -> Result<Reply, Failure> {
        read(&String::from_utf8(written(events, "data: ")).unwrap())
    }

    fn items() -> [Value; 3] {
        [
            json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
            json!({"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": ALARMING}]}),
            json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{\"path\": \"a\"}"}),
        ]
    }

    #[test]
    fn items_are_kept_as_they_came_unless_the_server_would_refuse_them() {
        let kept = |items: &[Value]| read_events(&stream(items, "completed")).unwrap().items;
        let [reasoning, _, call] = items();
        assert_eq!(kept(&items()), items());
        assert!(kept(&[reasoning]).is_empty());
        assert!(kept(&[json!({"type": "reasoning", "id": "rs_1"}), call.clone()]).is_empty());
        let twice = kept(&[call.clone(), call]);
        assert_ne!(twice[0]["call_id"], twice[1]["call_id"]);
        assert!(read_events(&stream(&items(), "incomplete")).unwrap().cut_short);
    }

    #[test]
    fn errors_are_found_in_a_stream() {
        let error = json!({"code": "server_is_overloaded", "message": "slow"});
        for event in [
            json!({"type": "response.failed", "response": {"error": error}}),
            json!({"type": "error", "error": error}),
            json!({"type": "error", "code": "server_is_overloaded", "message": "slow"}),
        ] {
            let Err(Failure::Provider(error)) = read_events(&[event]) else { panic!() };
            assert!(error.message == "slow" && error.mentions(&["overloaded"]), "{error:?}");
        }
    }

    #[test]
    fn additions_change_nothing_and_damage_is_an_error_or_a_usable_reply() {
        let (events, mut random) = (stream(&items(), "completed"), fastrand::Rng::with_seed(5));
        assert!((0..events.len()).all(|end| read_events(&events[..end]).is_err()));
        for _ in 0..rounds(500) {
            let body = String::from_utf8(padded(&events, "data: ", &mut random)).unwrap();
            let reply = read(&body).unwrap();
            assert_eq!((reply.text(), reply.calls[0].input()), (ALARMING, Some(json!({"path": "a"}))));

            let body = String::from_utf8_lossy(&damaged(&events, "data: ", &mut random)).into_owned();
            if let Ok(reply) = read(&body) {
                assert!(reply.usage.cost_usd >= 0.0 && reply.calls.iter().all(|call| !call.id.is_empty()));
            }
        }
    }
}
