//! The messages of a session, kept inside the model's context window.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{Reply, ToolCall};
use crate::json::Lenient;

/// This is low, since code takes more tokens than prose.
const BYTES_PER_TOKEN: usize = 3;
const IMAGE_BYTES: usize = 1500 * BYTES_PER_TOKEN;
const MAX_OUTPUT_BYTES: usize = 30_000;
const LEFT_OUT: &str = "[Left out to save room. Call the tool again if you need it.]";

#[derive(Serialize, Deserialize)]
pub(super) struct History {
    system: String,
    exchanges: Vec<Exchange>,
    /// How much the messages may take, which leaves room for the tools and the reply.
    max_bytes: usize,
}

/// Messages that stay or go together: an instruction, or a reply with the results of its calls.
#[derive(Serialize, Deserialize)]
pub(super) struct Exchange {
    is_instruction: bool,
    /// They are chat messages whichever API is spoken, so a session can go on in either.
    pub messages: Vec<Value>,
    /// The first message as the Responses API gave it, with its reasoning.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Value>,
}

/// Whether a field of an assistant message holds reasoning, such as `reasoning_content` or `reasoning_details`.
pub(super) fn is_reasoning_field(name: &str) -> bool {
    name.starts_with("reasoning") || matches!(name, "thinking_blocks" | "extra_content")
}

impl History {
    pub fn new(system: String, window_tokens: u64) -> Self {
        Self { system, exchanges: Vec::new(), max_bytes: bytes_for(window_tokens) }
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    pub fn instruct(&mut self, text: &str) {
        self.exchanges.push(Exchange {
            is_instruction: true,
            messages: vec![user(text.into())],
            items: Vec::new(),
        });
    }

    pub fn nudge(&mut self, text: &str) {
        self.append(user(text.into()));
    }

    pub fn add_reply(&mut self, reply: &Reply) {
        let calls: Vec<_> = reply
            .calls
            .iter()
            .filter(|call| !call.in_text)
            .map(|call| {
                let mut fields = call.extra.clone();
                fields.extend([("id".into(), json!(call.id)), ("type".into(), json!("function"))]);
                fields.insert(
                    "function".into(),
                    json!({"name": call.name, "arguments": call.valid_arguments()}),
                );
                fields
            })
            .collect();
        // Servers refuse an assistant message that has neither text nor calls.
        let is_empty = reply.text().is_empty() && calls.is_empty();
        let content = if is_empty { Some("…") } else { reply.content.as_deref() };
        let mut message = Value::Object(reply.reasoning.clone());
        (message["role"], message["content"]) = (json!("assistant"), json!(content));
        if !calls.is_empty() {
            message["tool_calls"] = json!(calls);
        }
        let items = reply.items.clone();
        self.exchanges.push(Exchange { is_instruction: false, messages: vec![message], items });
    }

    /// Gives `reasoning_content` to each reply that has none. Returns false when there was no such reply.
    pub fn fill_in_reasoning(&mut self) -> bool {
        let messages = self.exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages);
        let lacking =
            messages.filter(|it| it["role"] == "assistant" && it["reasoning_content"].text().is_empty());
        // Some servers take an empty string for a missing one.
        lacking.map(|message| message["reasoning_content"] = " ".into()).count() > 0
    }

    /// Returns false when there was none.
    pub fn drop_reasoning(&mut self) -> bool {
        let mut dropped = false;
        for exchange in &mut self.exchanges {
            dropped |= std::mem::take(&mut exchange.items).iter().any(|item| item["type"] == "reasoning");
            for message in exchange.messages.iter_mut().filter_map(Value::as_object_mut) {
                dropped |= message.keys().any(|name| is_reasoning_field(name));
                message.retain(|name, _| !is_reasoning_field(name));
            }
        }
        dropped
    }

    pub fn ends_in_a_result(&self) -> bool {
        let last = self.exchanges.last().and_then(|exchange| exchange.messages.last());
        last.is_some_and(|message| message["role"] == "tool")
    }

    /// Counts the words of what every server reads. Thoughts are not among them, since many leave those out.
    pub fn words(&self) -> u64 {
        let messages = self.exchanges.iter().flat_map(|exchange| &exchange.messages);
        let texts = messages.flat_map(|message| {
            let said = message["content"].text().rsplit("</think>").next();
            let calls = message["tool_calls"].items().iter();
            calls.map(|call| call["function"]["arguments"].text()).chain(said)
        });
        let words = texts.chain([self.system.as_str()]).flat_map(str::split_whitespace);
        words.filter(|word| word.chars().any(char::is_alphanumeric)).count() as u64
    }

    pub fn add_result(&mut self, call: &ToolCall, output: String) {
        self.append(match call.in_text {
            true => user(format!("<tool_response>\n{output}\n</tool_response>").into()),
            false => json!({"role": "tool", "tool_call_id": call.id, "content": output}),
        });
    }

    /// A tool's result can hold only text, so images follow in a message of their own.
    pub fn show_images(&mut self, urls: Vec<String>) {
        if !urls.is_empty() {
            self.append(user(
                urls.iter().map(|url| json!({"type": "image_url", "image_url": {"url": url}})).collect(),
            ));
        }
    }

    /// Returns false when there were none.
    pub fn drop_images(&mut self) -> bool {
        let messages = self.exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages);
        let images = messages.filter(|message| message["content"].is_array());
        images.map(|message| message["content"] = "[This model cannot be shown images.]".into()).count() > 0
    }

    pub fn messages(&self) -> Vec<Value> {
        let system = json!({"role": "system", "content": self.system});
        [&system]
            .into_iter()
            .chain(self.exchanges.iter().flat_map(|exchange| &exchange.messages))
            .cloned()
            .collect()
    }

    pub fn room_for_output(&self) -> usize {
        (self.max_bytes / 6).clamp(500, MAX_OUTPUT_BYTES)
    }

    /// Call it when the server finds the prompt too long all the same. Returns false when nothing more can go.
    pub fn shrink(&mut self) -> bool {
        let before = self.bytes();
        self.max_bytes = self.max_bytes.min(before) * 2 / 3;
        if !self.fit() {
            self.exchanges.iter_mut().for_each(Exchange::leave_out_results);
        }
        self.bytes() < before
    }

    /// Like [`Self::shrink`], for when the server's real window has become known.
    pub fn shrink_to(&mut self, window_tokens: u64) -> bool {
        self.max_bytes = self.max_bytes.min(bytes_for(window_tokens));
        if self.bytes() <= self.max_bytes {
            return self.shrink();
        }
        let before = self.bytes();
        self.fit();
        if self.bytes() > self.max_bytes {
            self.exchanges.iter_mut().for_each(Exchange::leave_out_results);
        }
        self.bytes() < before
    }

    /// Old results go first, then old steps. The brief, the instructions and the latest step always stay.
    /// Returns whether anything was left out.
    pub fn fit(&mut self) -> bool {
        let before = self.bytes();
        if before <= self.max_bytes {
            return false;
        }
        let mut bytes = before;
        // Making plenty of room at once keeps the start of the prompt, and the provider's cache, stable for longer.
        let goal = self.max_bytes * 2 / 3;
        let latest = self.exchanges.iter().rposition(|exchange| !exchange.is_instruction).unwrap_or(0);
        for exchange in &mut self.exchanges[..latest] {
            if bytes > goal {
                bytes -= exchange.bytes();
                exchange.leave_out_results();
                bytes += exchange.bytes();
            }
        }
        let mut position = 0;
        self.exchanges.retain(|exchange| {
            position += 1;
            let stays = bytes <= goal || exchange.is_instruction || position > latest;
            bytes -= if stays { 0 } else { exchange.bytes() };
            stays
        });
        tracing::debug!(before, after = bytes, "left out old steps to fit the context");
        bytes < before
    }

    fn append(&mut self, message: Value) {
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.messages.push(message);
        }
    }

    pub fn bytes(&self) -> usize {
        self.system.len() + self.exchanges.iter().map(Exchange::bytes).sum::<usize>()
    }
}

impl Exchange {
    fn bytes(&self) -> usize {
        // Encrypted reasoning is about twice as long as the text that it stands for.
        let reasoning: usize = self.items.iter().map(|item| item["encrypted_content"].text().len() / 2).sum();
        reasoning + self.messages.iter().map(size).sum::<usize>()
    }

    fn leave_out_results(&mut self) {
        for result in self.messages.iter_mut().skip(1).filter(|result| size(result) > 4 * LEFT_OUT.len()) {
            result["content"] = LEFT_OUT.into();
        }
    }
}

/// A quarter of the window is left for the tools and the reply.
fn bytes_for(window_tokens: u64) -> usize {
    (window_tokens.min(1 << 24) as usize) * BYTES_PER_TOKEN * 3 / 4
}

fn size(message: &Value) -> usize {
    message["content"]
        .as_array()
        .map_or_else(|| message.to_string().len(), |images| images.len() * IMAGE_BYTES)
}

fn user(content: Value) -> Value {
    json!({"role": "user", "content": content})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_session_fits_and_keeps_its_instructions_and_pairs() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut history = History::new("system".into(), 4000);
        history.instruct("the brief");
        for step in 0..300 {
            let call = ToolCall { id: format!("call{step}"), ..ToolCall::default() };
            let reply = Reply {
                content: Some("t".repeat(random.usize(..300))),
                calls: vec![call],
                ..Reply::default()
            };
            history.add_reply(&reply);
            let output = "o".repeat(random.usize(..history.room_for_output()));
            history.add_result(&reply.calls[0], output.clone());
            history.fit();

            let messages = history.messages();
            assert!(history.bytes() <= history.max_bytes);
            assert_eq!(messages[1]["content"], "the brief");
            assert_eq!(messages.last().unwrap()["content"], output);
            assert!(
                messages[2..].chunks(2).all(|pair| pair[0]["tool_calls"][0]["id"] == pair[1]["tool_call_id"])
            );
        }
        assert!((0..50).any(|_| !history.shrink()), "shrinking comes to an end");
    }
}
