//! Reads a completion, streamed or whole, in all the shapes that "compatible" servers give it.

use jiff::Timestamp;
use serde_json::{Map, Value};
use vouchsafe_core::{text::one_line, usage::Usage};

use crate::{fault::ProviderError, json::Lenient};

#[derive(Debug, Default)]
pub(super) struct Reply {
    pub text: String,
    /// Some providers want it back with the tool calls.
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub cut_short: bool,
    pub model: String,
    pub usage: Usage,
}

#[derive(Debug, Default)]
pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Written in the text, as models do when the server drops `tools`.
    pub in_text: bool,
    /// Fields that the provider wants back, such as Gemini's thought signature.
    pub extra: Map<String, Value>,
    index: Option<u64>,
}

impl ToolCall {
    pub fn input(&self) -> Option<Value> {
        let text = if self.arguments.trim().is_empty() { "{}" } else { &self.arguments };
        outermost_object(text)
    }
}

/// Also finds an object in a Markdown fence.
fn outermost_object(text: &str) -> Option<Value> {
    serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()
}

pub(super) fn read(body: &str) -> Result<Reply, ProviderError> {
    let mut reply = Reply { usage: Usage::unknown(), ..Reply::default() };
    let mut is_complete = false;
    let body = body.trim_start_matches('\u{feff}');
    if let Ok(whole) = serde_json::from_str::<Value>(body) {
        reply.absorb(&whole)?;
        is_complete = whole["choices"][0]["message"].is_object();
    }
    let mut events = body.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim).peekable();
    let is_stream = events.peek().is_some();
    for data in events {
        is_complete |= match serde_json::from_str(data) {
            Ok(chunk) => reply.absorb(&chunk)?,
            Err(_) => data == "[DONE]",
        };
    }
    if !is_complete {
        let message = match is_stream {
            true => "the stream disconnected before the reply was whole".to_owned(),
            false => format!("the server's reply is not a chat completion: {}", one_line(body, 120)),
        };
        return Err(ProviderError { message, ..ProviderError::default() });
    }
    Ok(reply.tidied())
}

/// The error in a body, wherever this server puts it.
pub(super) fn error_in(body: &Value) -> Option<ProviderError> {
    let body = body.get(0).unwrap_or(body);
    let stated = [&body["error"], &body["choices"][0]["error"]]
        .into_iter()
        .find(|error| error.is_object() || !error.text().is_empty());
    let error = stated.or((body["object"] == "error").then_some(body))?;
    let status = error["code"].as_u64().or_else(|| error["code"].text().parse().ok());
    Some(ProviderError {
        status: status.filter(|status| (400..600).contains(status)).map(|status| status as u16),
        code: ["code", "type", "status", "param"].map(|key| error[key].text()).join(" "),
        message: error
            .as_str()
            .or(error["message"].as_str())
            .map_or_else(|| error.to_string(), str::to_owned),
        retry_at: error["resets_at"].as_i64().and_then(|second| Timestamp::from_second(second).ok()),
    })
}

impl Reply {
    /// A server that counts no tokens must not make a budget endless, so a low estimate stands in.
    pub fn usage_or_at_least(&self, prompt_bytes: usize) -> Usage {
        const MOST_BYTES_PER_TOKEN: usize = 6;
        if !self.usage.tokens_unknown {
            return self.usage;
        }
        let written = self.text.len() + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let [input_tokens, output_tokens] =
            [prompt_bytes, written].map(|bytes| (bytes / MOST_BYTES_PER_TOKEN) as u64);
        Usage { input_tokens, output_tokens, ..self.usage }
    }

    pub fn holds_an_object(&self) -> bool {
        let mut starts = self.text.match_indices("{").take(100).map(|(start, _)| &self.text[start..]);
        starts.any(|rest| {
            serde_json::Deserializer::from_str(rest).into_iter::<Value>().next().is_some_and(|value| {
                value.is_ok_and(|value| value.as_object().is_some_and(|fields| !fields.is_empty()))
            })
        })
    }

    /// True when the chunk says that the reply is over.
    fn absorb(&mut self, chunk: &Value) -> Result<bool, ProviderError> {
        if let Some(error) = error_in(chunk) {
            return Err(error);
        }
        if !chunk["model"].text().is_empty() {
            self.model = chunk["model"].text().to_owned();
        }
        let usage = &chunk["usage"];
        if usage["prompt_tokens"].count() > 0 {
            self.usage = Usage {
                input_tokens: usage["prompt_tokens"].count(),
                cached_tokens: usage["prompt_tokens_details"]["cached_tokens"].count(),
                output_tokens: usage["completion_tokens"].count(),
                cost_usd: usage["cost"].dollars().unwrap_or_default(),
                cost_unknown: usage["cost"].dollars().is_none(),
                tokens_unknown: false,
            };
        }
        let choice = &chunk["choices"][0];
        let part = choice.get("delta").filter(|delta| delta.is_object()).unwrap_or(&choice["message"]);
        self.text += &(part["content"].prose() + part["refusal"].text());
        self.reasoning += part["reasoning_content"].text();
        part["tool_calls"].items().iter().for_each(|piece| self.absorb_call(piece));
        self.cut_short |= choice["finish_reason"] == "length";
        Ok(!choice["finish_reason"].text().is_empty())
    }

    fn absorb_call(&mut self, piece: &Value) {
        let (id, index, name) =
            (piece["id"].text(), piece["index"].as_u64(), piece["function"]["name"].text());
        // Some servers give every call the index 0, or none: a name with another id then starts a new one.
        let continued = self.calls.iter().rposition(|call| {
            call.index == index
                && (name.is_empty() || call.name.is_empty() || (!id.is_empty() && call.id == id))
        });
        let position = continued.unwrap_or_else(|| {
            self.calls.push(ToolCall { id: id.to_owned(), index, ..ToolCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if !name.is_empty() {
            call.name = name.to_owned();
        }
        match &piece["function"]["arguments"] {
            object @ Value::Object(_) => call.arguments = object.to_string(),
            text => call.arguments += text.text(),
        }
        call.extra
            .extend(piece.get("extra_content").map(|extra| ("extra_content".to_owned(), extra.clone())));
    }

    fn tidied(mut self) -> Self {
        let thought =
            self.text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
        self.text = thought.map_or(&self.text[..], |(_, rest)| rest).trim().to_owned();
        // Only a reply that ends in a call is one: a closing message may well quote the tags.
        if self.calls.is_empty() && self.text.ends_with("</tool_call>") {
            let written = self.text.split("<tool_call>").skip(1).map(|rest| {
                let call = rest.split("</tool_call>").next().and_then(outermost_object).unwrap_or_default();
                let arguments =
                    call["arguments"].as_str().map_or_else(|| call["arguments"].to_string(), str::to_owned);
                ToolCall {
                    name: call["name"].text().to_owned(),
                    arguments,
                    in_text: true,
                    ..ToolCall::default()
                }
            });
            self.calls = written.collect();
        }
        for call in self.calls.iter_mut().filter(|call| call.id.is_empty()) {
            // Mistral's servers take nothing but nine letters and digits.
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
        assert_eq!((reply.text.as_str(), reply.usage), ("Done", Usage::unknown()));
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
    fn errors_are_found_in_a_200() {
        for body in [
            json!({"error": {"code": 429, "message": "slow"}}).to_string(),
            json!([{"error": {"code": "429", "message": "slow"}}]).to_string(),
            json!({"object": "error", "code": 429, "message": "slow"}).to_string(),
            format!("data: {}\n\n", json!({"choices": [{"error": {"code": 429, "message": "slow"}}]})),
        ] {
            let error = read(&body).unwrap_err();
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
        assert_eq!(read(&body).unwrap().text, "Döne");
    }
}
