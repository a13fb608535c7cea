//! A model's reply, whichever API brought it.

use serde_json::{Map, Value};
use vouchsafe_core::usage::Usage;

use crate::json::Lenient;

#[derive(Debug, Default)]
pub(super) struct Reply {
    /// The text as it came. `None` when the reply had none, which some servers tell from an empty one.
    pub content: Option<String>,
    /// The fields of a chat message that hold reasoning, as they came.
    pub reasoning: Map<String, Value>,
    /// The output items of a response, as they came.
    pub items: Vec<Value>,
    pub calls: Vec<ToolCall>,
    pub cut_short: bool,
    /// Whether the provider's content filter ended the reply.
    pub filtered: bool,
    pub model: String,
    pub usage: Usage,
}

#[derive(Debug, Default)]
pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Whether it was written in the text, as models do when the server drops `tools`.
    pub in_text: bool,
    /// Fields that the provider wants back, such as Gemini's thought signature.
    pub extra: Map<String, Value>,
    /// The number by which later pieces of a stream refer to it.
    pub index: Option<u64>,
}

impl ToolCall {
    pub fn input(&self) -> Option<Value> {
        let text = if self.arguments.trim().is_empty() { "{}" } else { &self.arguments };
        outermost_object(text)
    }

    /// Servers parse the history too, and fail on arguments that are fenced or were cut short.
    pub fn valid_arguments(&self) -> String {
        match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(_)) => self.arguments.clone(),
            _ => self.input().map_or_else(|| "{}".to_owned(), |input| input.to_string()),
        }
    }
}

/// It also finds an object in a Markdown fence.
fn outermost_object(text: &str) -> Option<Value> {
    serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()
}

/// Reads the counts, which the two APIs name differently. Returns `None` when the server gives none.
pub(super) fn usage_in(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let input_tokens = usage[input].count();
    let cached_tokens = usage[format!("{input}_details")]["cached_tokens"].count();
    if input_tokens == 0 {
        return None;
    }
    Some(Usage {
        // Some gateways count cached tokens apart from the input.
        input_tokens: if cached_tokens > input_tokens {
            input_tokens.saturating_add(cached_tokens)
        } else {
            input_tokens
        },
        cached_tokens,
        output_tokens: usage[output].count(),
        cost_usd: usage["cost"].dollars().unwrap_or_default(),
        cost_unknown: usage["cost"].dollars().is_none(),
        tokens_unknown: false,
    })
}

impl Reply {
    pub fn empty() -> Self {
        Self { usage: Usage::unknown(), ..Self::default() }
    }

    /// What the model said, without the thoughts that some write first between `<think>` tags.
    pub fn text(&self) -> &str {
        let content = self.content.as_deref().unwrap_or_default().trim();
        match content.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>")) {
            Some((_, said)) => said.trim_start(),
            None => content,
        }
    }

    /// A server that counts no tokens must not make a budget endless, so a low estimate stands in.
    pub fn usage_or_at_least(&self, prompt_bytes: usize) -> Usage {
        const MOST_BYTES_PER_TOKEN: usize = 6;
        if !self.usage.tokens_unknown {
            return self.usage;
        }
        let written = self.text().len() + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let [input_tokens, output_tokens] =
            [prompt_bytes, written].map(|bytes| (bytes / MOST_BYTES_PER_TOKEN) as u64);
        Usage { input_tokens, output_tokens, ..self.usage }
    }

    pub fn holds_an_object(&self) -> bool {
        let text = self.text();
        let mut starts = text.match_indices("{").take(100).map(|(start, _)| &text[start..]);
        starts.any(|rest| {
            serde_json::Deserializer::from_str(rest).into_iter::<Value>().next().is_some_and(|value| {
                value.is_ok_and(|value| value.as_object().is_some_and(|fields| !fields.is_empty()))
            })
        })
    }

    /// Finds the calls that were written as text, and gives each call an id of its own.
    pub fn with_usable_calls(mut self) -> Self {
        // Only a reply that ends in a call is one, since a closing message may well quote the tags.
        if self.calls.is_empty() && self.text().ends_with("</tool_call>") {
            self.calls = self.text().split("<tool_call>").skip(1).map(written_call).collect();
        }
        let mut taken = std::collections::HashSet::from([String::new()]);
        for call in &mut self.calls {
            while !taken.insert(call.id.clone()) {
                // Mistral's servers take nothing but nine letters and digits.
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
        }
        self
    }
}

/// Reads what follows `<tool_call>`, such as `{"name": "read", "arguments": {"path": "."}}</tool_call>`.
fn written_call(text: &str) -> ToolCall {
    let call = text.split("</tool_call>").next().and_then(outermost_object).unwrap_or_default();
    let arguments = call["arguments"].as_str().map_or_else(|| call["arguments"].to_string(), str::to_owned);
    ToolCall { name: call["name"].text().to_owned(), arguments, in_text: true, ..ToolCall::default() }
}
