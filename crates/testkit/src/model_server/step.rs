//! Defines the steps of a script.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::request::Request;

/// Every reply reports these counts.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;

/// A step answers one request.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Runs a command, through whichever shell tool the request offers.
    Shell(String),
    Call(String, Value),
    /// Replies with JSON, through the client's tool for structured output if it has one.
    Answer(Value),
    /// Sends an error in the provider's own format.
    Refuse(u16),
    /// Reports a subscription's limit, which resets after this long.
    UsageLimit(Duration),
    /// Breaks off in the middle of a reply.
    Cut,
    /// Sends nothing until the client hangs up.
    Hang,
    Raw {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// Decides when the request has come.
    Then(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }

    pub fn shell(command: &str) -> Self {
        Self::Shell(command.to_owned())
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self::Call(tool.to_owned(), input)
    }

    pub fn json(status: u16, body: Value) -> Self {
        let headers = vec![("content-type".into(), "application/json".into())];
        Self::Raw { status, headers, body: body.to_string() }
    }

    pub fn then(decide: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        Self::Then(Arc::new(decide))
    }
}
