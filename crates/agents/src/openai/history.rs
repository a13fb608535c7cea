//! The messages of a session, kept inside the model's context window.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{Reply, ToolCall};

/// Low, since code takes more tokens than prose.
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
struct Exchange {
    is_instruction: bool,
    messages: Vec<Value>,
}

impl History {
    pub fn new(system: String, window_tokens: u64) -> Self {
        let max_bytes = (window_tokens.min(1 << 24) as usize) * BYTES_PER_TOKEN * 3 / 4;
        Self { system, exchanges: Vec::new(), max_bytes }
    }

    pub fn instruct(&mut self, text: &str) {
        self.exchanges.push(Exchange { is_instruction: true, messages: vec![user(text.into())] });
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
                // Servers parse the history too, and fail on arguments that were cut short.
                let arguments = call.input().unwrap_or_else(|| json!({})).to_string();
                let mut fields = call.extra.clone();
                fields.extend([("id".into(), json!(call.id)), ("type".into(), json!("function"))]);
                fields.insert("function".into(), json!({"name": call.name, "arguments": arguments}));
                fields
            })
            .collect();
        let text = if reply.text.is_empty() && calls.is_empty() { "…" } else { &reply.text };
        let mut message = json!({"role": "assistant", "content": text});
        if !calls.is_empty() {
            message["tool_calls"] = json!(calls);
            if !reply.reasoning.is_empty() {
                message["reasoning_content"] = json!(reply.reasoning);
            }
        }
        self.exchanges.push(Exchange { is_instruction: false, messages: vec![message] });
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

    /// False when there were none.
    pub fn drop_images(&mut self) -> bool {
        let messages = self.exchanges.iter_mut().flat_map(|exchange| &mut exchange.messages);
        let images = messages.filter(|message| message["content"].is_array());
        images.map(|message| message["content"] = "[This model cannot be shown images.]".into()).count() > 0
    }

    pub fn messages(&self) -> Value {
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

    /// For when the server finds it too long all the same. False when nothing more can go.
    pub fn shrink(&mut self) -> bool {
        let before = self.bytes();
        self.max_bytes = self.max_bytes.min(before) * 2 / 3;
        self.fit();
        if self.bytes() == before {
            self.exchanges.iter_mut().for_each(Exchange::leave_out_results);
        }
        self.bytes() < before
    }

    /// Old results go first, then old steps. The brief, the instructions and the latest step always stay.
    pub fn fit(&mut self) {
        let mut bytes = self.bytes();
        if bytes <= self.max_bytes {
            return;
        }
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
        self.messages.iter().map(size).sum()
    }

    fn leave_out_results(&mut self) {
        for result in self.messages.iter_mut().skip(1).filter(|result| size(result) > 4 * LEFT_OUT.len()) {
            result["content"] = LEFT_OUT.into();
        }
    }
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
            let mut call = ToolCall::default();
            call.id = format!("call{step}");
            let reply =
                Reply { text: "t".repeat(random.usize(..300)), calls: vec![call], ..Reply::default() };
            history.add_reply(&reply);
            let output = "o".repeat(random.usize(..history.room_for_output()));
            history.add_result(&reply.calls[0], output.clone());
            history.fit();

            let messages = history.messages().as_array().unwrap().clone();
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
