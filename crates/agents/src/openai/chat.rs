//! The chat completions API, in all the shapes that "compatible" servers give it.

use async_openai::types::chat::{
    ChatCompletionStreamOptions, ChatCompletionTool, ChatCompletionTools, CreateChatCompletionRequest,
    ResponseFormat, ResponseFormatJsonSchema,
};
use serde_json::{Value, json};

use super::{
    body::{self, Failure},
    history::is_reasoning_field,
    reply::{Reply, ToolCall, usage_in},
    request::Request,
};
use crate::json::Lenient;

/// We can do without these options when a server's error names them.
pub(super) const OPTIONAL: &[&str] = &["cache_control", "stream_options", "response_format", "stream"];

pub(super) fn body(request: &Request) -> Value {
    let Request { address, settings, .. } = request;
    let streams = request.may_send("stream");
    let tools = request.tools.iter().cloned();
    let tools: Vec<_> =
        tools.map(|function| ChatCompletionTools::Function(ChatCompletionTool { function })).collect();
    let options = CreateChatCompletionRequest {
        model: request.model.to_owned(),
        stream: streams.then_some(true),
        stream_options: (streams && request.may_send("stream_options"))
            .then_some(ChatCompletionStreamOptions { include_usage: Some(true), include_obfuscation: None }),
        tools: (!tools.is_empty()).then_some(tools),
        response_format: request.schema.map(|schema| ResponseFormat::JsonSchema {
            json_schema: ResponseFormatJsonSchema {
                name: "reply".into(),
                schema: schema.clone(),
                ..Default::default()
            },
        }),
        ..CreateChatCompletionRequest::default()
    };
    // The rest does not fit the library's types, since providers add fields to messages, and levels of effort.
    let mut body = json!(options);
    let mut messages = request.history.messages();
    if request.asks_for_caching() {
        // A mark caches all that comes before it. The first two messages stay the same when old steps are left out.
        for position in [0, 1, messages.len() - 1] {
            messages.get_mut(position).into_iter().for_each(mark_for_caching);
        }
    }
    body["messages"] = messages.into();
    if let Some(effort) = &settings.effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    if let Some(max) = settings.max_output_tokens {
        // OpenAI refuses the old name for its newer models, and many other servers do not know the new one.
        let is_new = address.is_openai() || address.is_azure();
        body[if is_new { "max_completion_tokens" } else { "max_tokens" }] = max.into();
    }
    body
}

fn mark_for_caching(message: &mut Value) {
    let content = &mut message["content"];
    if !content.text().is_empty() {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = json!({"type": "ephemeral"});
    }
}

/// Reads a completion, streamed or whole.
pub(super) fn read(text: &str) -> Result<Reply, Failure> {
    let mut reply = Reply::empty();
    let mut is_complete = false;
    if let Ok(whole) = serde_json::from_str::<Value>(text) {
        add_chunk(&mut reply, &whole)?;
        is_complete = whole["choices"][0]["message"].is_object();
    }
    for data in body::events(text) {
        is_complete |= match serde_json::from_str(data) {
            Ok(chunk) => add_chunk(&mut reply, &chunk)?,
            Err(_) => data == "[DONE]",
        };
    }
    if is_complete { Ok(reply.with_usable_calls()) } else { Err(body::incomplete(text)) }
}

/// Returns true when the chunk says that the reply is over.
fn add_chunk(reply: &mut Reply, chunk: &Value) -> Result<bool, Failure> {
    body::check_for_error(chunk)?;
    if !chunk["model"].text().is_empty() {
        reply.model = chunk["model"].text().to_owned();
    }
    reply.usage = usage_in(&chunk["usage"], "prompt_tokens", "completion_tokens").unwrap_or(reply.usage);
    let choice = &chunk["choices"][0];
    let part = if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] };
    for text in [&part["content"], &part["refusal"]].into_iter().filter(|text| !text.is_null()) {
        reply.content.get_or_insert_default().push_str(&text.prose());
    }
    for (name, piece) in part.as_object().into_iter().flatten() {
        if is_reasoning_field(name) && !piece.is_null() {
            add_reasoning(reply.reasoning.entry(name).or_insert(Value::Null), piece);
        }
    }
    let earlier = reply.calls.len();
    for piece in part["tool_calls"].items() {
        add_call(&mut reply.calls, earlier, piece);
    }
    reply.cut_short |= choice["finish_reason"] == "length";
    reply.filtered |= choice["finish_reason"] == "content_filter";
    Ok(!choice["finish_reason"].text().is_empty())
}

fn add_reasoning(known: &mut Value, piece: &Value) {
    match (known, piece) {
        (Value::String(known), Value::String(piece)) => known.push_str(piece),
        (Value::Array(blocks), Value::Array(pieces)) => {
            pieces.iter().for_each(|piece| add_block(blocks, piece))
        }
        (known, piece) => *known = piece.clone(),
    }
}

/// A stream brings a block's text in pieces and its signature last. The signature holds only for the whole text.
fn add_block(blocks: &mut Vec<Value>, piece: &Value) {
    let goes_on = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last[key] == piece[key])
            && ["signature", "data"].iter().all(|key| last[key].text().is_empty())
    };
    let (Some(Value::Object(last)), Value::Object(fields)) = (blocks.last_mut().filter(goes_on), piece)
    else {
        return blocks.push(piece.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let known = last.entry(name).or_insert(Value::Null);
        match name.as_str() {
            "text" | "summary" | "thinking" => add_reasoning(known, value),
            _ => *known = value.clone(),
        }
    }
}

/// `earlier` is how many of the calls began in earlier chunks.
fn add_call(calls: &mut Vec<ToolCall>, earlier: usize, piece: &Value) {
    let (id, index, name) = (piece["id"].text(), piece["index"].as_u64(), piece["function"]["name"].text());
    let arguments = &piece["function"]["arguments"];
    // Some servers repeat the id and the name in every piece. Others give every call the same id and index.
    let is_continued = |(position, call): (usize, &ToolCall)| {
        let is_whole = || call.arguments.trim_end().ends_with('}') && call.input().is_some();
        let brings_arguments = arguments.is_object() || !arguments.text().trim().is_empty();
        let is_repeated = position < earlier && !id.is_empty() && call.id == id && call.name == name;
        call.index == index
            && (name.is_empty() || call.name.is_empty() || (is_repeated && !(brings_arguments && is_whole())))
    };
    let position = calls.iter().enumerate().rposition(is_continued).unwrap_or_else(|| {
        calls.push(ToolCall { id: id.to_owned(), index, ..ToolCall::default() });
        calls.len() - 1
    });
    let call = &mut calls[position];
    if !name.is_empty() {
        call.name = name.to_owned();
    }
    match arguments {
        Value::Object(_) => call.arguments = arguments.to_string(),
        text => call.arguments += text.text(),
    }
    call.extra.extend(piece.get("extra_content").map(|extra| ("extra_content".to_owned(), extra.clone())));
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::usage::Usage;

    use super::*;
    use crate::mutation::{ALARMING, damaged, padded, rounds};

    fn calls(body: &str) -> Vec<(String, Option<Value>)> {
        read(body).unwrap().calls.iter().map(|call| (call.name.clone(), call.input())).collect()
    }

    fn stream(deltas: &[Value]) -> String {
        let event = |delta| format!("data: {}\r\n\r\n", json!({"choices": [{"delta": delta}]}));
        format!(": keep-alive\n\n{}data: [DONE]\n", deltas.iter().map(event).collect::<String>())
    }

    #[test]
    fn unknown_values_and_missing_ids_do_no_harm() {
        let body = json!({"service_tier": "on_demand", "error": null, "choices": [{"finish_reason": "eos",
                          "message": {"content": [{"type": "text", "text": "<think>hm</think> Done"}]}}]});
        let reply = read(&body.to_string()).unwrap();
        assert_eq!((reply.text(), reply.usage), ("Done", Usage::unknown()));
    }

    #[test]
    fn calls_are_put_together_however_they_come() {
        let expected = [
            ("read".to_owned(), Some(json!({"path": "a"}))),
            ("read".to_owned(), Some(json!({"path": "b"}))),
        ];
        let piece = |index: Value, name: Value, arguments: Value| json!({"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]});
        let interleaved = [
            piece(json!(0), json!("read"), json!("{\"path\"")),
            piece(json!(1), json!("read"), json!("{\"path\":\"b\"}")),
            piece(json!(0), Value::Null, json!(":\"a\"}")),
        ];
        let unnumbered = [
            piece(Value::Null, json!("read"), json!({"path": "a"})),
            piece(Value::Null, json!("read"), json!("```json\n{\"path\":\"b\"}\n```")),
        ];
        let written = |path| json!({"content": format!("<tool_call>{}</tool_call>", json!({"name": "read", "arguments": {"path": path}}))});
        for deltas in [&interleaved[..], &unnumbered, &[written("a"), written("b")]] {
            assert_eq!(calls(&stream(deltas)), expected);
        }
        assert_eq!(calls(&stream(&[written("a"), json!({"content": " is the syntax."})])), []);
    }

    #[test]
    fn calls_that_share_an_id_stay_apart_and_pieces_that_repeat_one_are_joined() {
        let piece = |arguments| json!({"id": "call_0", "function": {"name": "read", "arguments": arguments}});
        let [a, b] = [r#"{"path":"a"}"#, r#"{"path":"b"}"#].map(piece);
        let deltas = |pieces: &[Value]| Vec::from_iter(pieces.iter().map(|it| json!({"tool_calls": [it]})));
        for body in [
            json!({"choices": [{"message": {"tool_calls": [a, b]}}]}).to_string(),
            stream(&deltas(&[a.clone(), b.clone()])),
            stream(&deltas(&[piece(r#"{"path":"#), piece(r#""a"}"#), piece(""), b.clone()])),
        ] {
            let calls = read(&body).unwrap().calls;
            let paths: Vec<_> = calls.iter().map(|call| call.input().unwrap()["path"].clone()).collect();
            assert!(paths == ["a", "b"] && calls[0].id != calls[1].id, "{body}");
        }
    }

    #[test]
    fn streamed_reasoning_is_put_together_as_a_whole_reply_would_have_it() {
        let details = |block: Value| json!({"reasoning": "x", "reasoning_details": [block]});
        let sealed = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
        let body = stream(&[
            details(json!({"type": "reasoning.text", "index": 0, "text": "Let ", "signature": ""})),
            details(json!({"type": "reasoning.text", "index": 0, "text": "me"})),
            details(json!({"type": "reasoning.text", "index": 0, "text": null, "signature": "s"})),
            details(sealed("a")),
            details(sealed("b")),
        ]);
        let thought = json!({"type": "reasoning.text", "index": 0, "text": "Let me", "signature": "s"});
        assert_eq!(
            Value::from(read(&body).unwrap().reasoning),
            json!({"reasoning": "xxxxx", "reasoning_details": [thought, sealed("a"), sealed("b")]})
        );
    }

    #[test]
    fn errors_are_found_in_a_200() {
        for body in [
            json!({"error": {"code": 429, "message": "slow"}}).to_string(),
            json!([{"error": {"code": "429", "message": "slow"}}]).to_string(),
            json!({"object": "error", "code": 429, "message": "slow"}).to_string(),
            format!("data: {}\n\n", json!({"choices": [{"error": {"code": 429, "message": "slow"}}]})),
        ] {
            let Err(Failure::Provider(error)) = read(&body) else { panic!("{body}") };
            assert_eq!((error.status, error.message.as_str()), (Some(429), "slow"), "{body}");
        }
    }

    #[test]
    fn additions_change_nothing_and_damage_is_an_error_or_a_usable_reply() {
        let call =
            |piece: Value| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": piece}]}}]});
        let chunks = [
            json!({"model": "m", "choices": [{"delta": {"content": ALARMING}}]}),
            call(json!({"name": "read", "arguments": "{\"path\":"})),
            call(json!({"arguments": "\"a\"}"})),
            json!({"choices": [{"finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 9, "cost": 0.5}}),
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..rounds(1000) {
            let body = String::from_utf8(padded(&chunks, "data: ", &mut random)).unwrap();
            assert_eq!(calls(&body), [("read".to_owned(), Some(json!({"path": "a"})))], "{body}");

            let body = String::from_utf8_lossy(&damaged(&chunks, "data: ", &mut random)).into_owned();
            if let Ok(reply) = read(&body) {
                assert!(body.contains("finish_reason") && reply.usage.cost_usd >= 0.0, "{body}");
                let is_usable = |call: &ToolCall| {
                    !call.id.is_empty() && call.input().is_none_or(|input| input.is_object())
                };
                assert!(reply.calls.iter().all(is_usable), "{body}");
            }
        }
    }

    #[test]
    fn no_part_of_a_stream_passes_for_the_whole() {
        let body = stream(&[json!({"content": "Dö"}), json!({"content": "ne"})]);
        for (end, _) in body.trim_end().char_indices() {
            assert!(read(&body[..end]).is_err(), "{}", &body[..end]);
        }
        assert_eq!(read(&body).unwrap().text(), "Döne");
    }
}
