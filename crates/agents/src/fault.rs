//! Tells the cause of a provider's error, and what the user can do about it.
//!
//! Only status codes and error fields come here. An agent's prose and a tool's output never do.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use vouchsafe_core::{
    fault::{Cause, Fault},
    turn::TurnEnd,
};

const CONTEXT_FULL: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "contextoverflow",
    "prompt is too long",
    "prompt_too_long",
    "input is too long",
    "maximum number of tokens",
    // vLLM subtracts the prompt from its context, and complains of what is left.
    "max_tokens must be at least 1, got -",
];
/// OpenAI sends this with a 429 when one request exceeds the account's tokens a minute, so waiting never helps.
const TOO_LARGE: &[&str] = &["request too large", "request_too_large"];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit balance",
    "insufficient credits",
    "insufficient balance",
    "quota exceeded. check your plan",
];
/// Codex words an ordinary limit of a Business plan as "Your workspace is out of credits", with no reset time.
const USAGE_LIMIT: &[&str] = &["usage_limit", "usage limit", "workspace is out of credits", "your spend cap"];
const FILTERED: &[&str] = &[
    "content_filter",
    "content filter",
    "content_policy",
    "content management policy",
    "invalid_prompt",
    "cyber_policy",
    "usage policy",
    "was flagged",
];
const BAD_KEY: &[&str] = &[
    "api key",
    "api_key",
    "api-key",
    "authenticat",
    "unauthorized",
    "log in again",
    "sign in again",
    "upgrade to plus",
    "organization has been disabled",
];
const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",
    "model not found",
    "modelnotfound",
    "model does not exist",
    "unknown model",
    "invalid model",
    "not a valid model",
    "model is not supported",
    "does not support tools",
];
/// These name a part of the request that comes from the config, and so is the same for every task.
const BAD_OPTION: &[&str] = &[
    "unsupported_parameter",
    "unsupported_value",
    "reasoning_effort",
    "reasoning.effort",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
];
/// This names an option too, but it is about one reply.
const REPLY_TOO_LONG: &[&str] = &["output limit was reached"];
const OVERLOADED: &[&str] = &["overloaded", "at capacity", "high demand", "no_capacity"];
const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "too_many_requests"];
const NETWORK: &[&str] = &["connection", "error sending request", "unable to connect", "fetch failed"];
/// The server was reached, and then hung up.
const DROPPED: &[&str] = &["connection closed", "connection reset", "connection was closed"];
const SERVER: &[&str] = &["server error", "server_error", "stream disconnected", "timed out"];

/// Why an attempt has no closing message.
#[derive(Debug, PartialEq)]
pub(crate) enum Stop {
    End(TurnEnd),
    /// The agent does not know the session, or its context is full.
    SessionUnusable(String),
    /// The fault may pass, but it gets only a few retries, since it is slow to show or of no known kind.
    Doubtful(Fault),
}

impl Stop {
    pub fn errored(detail: impl Into<String>) -> Self {
        Self::End(TurnEnd::Errored { detail: detail.into() })
    }
}

impl From<TurnEnd> for Stop {
    fn from(end: TurnEnd) -> Self {
        Self::End(end)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::End(TurnEnd::Fault { fault })
    }
}

/// An error as a provider or an agent's program reported it.
#[derive(Debug, Default)]
pub(crate) struct ProviderError {
    pub status: Option<u16>,
    /// The error's machine-readable names.
    pub code: String,
    pub message: String,
    pub retry_at: Option<Timestamp>,
}

impl ProviderError {
    /// Reads an error event that has only a message, such as `unexpected status 401 Unauthorized`.
    pub fn from_message(message: &str) -> Self {
        static STATUS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)(?:status|code)"?:? ?([45][0-9][0-9])\b"#).expect("a valid pattern")
        });
        let status = STATUS.captures(message).and_then(|found| found[1].parse().ok());
        Self { status, message: message.to_owned(), ..Self::default() }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let text = format!("{} {}", self.code, self.message).to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    /// The status decides, except where providers are known to give one status to different causes.
    pub fn cause(&self) -> Cause {
        match self.status {
            Some(402) => Cause::NoCredit,
            _ if self.mentions(NO_CREDIT) => Cause::NoCredit,
            Some(400 | 429) | None if self.mentions(USAGE_LIMIT) => Cause::UsageLimit,
            Some(413) => Cause::TooLarge,
            _ if self.mentions(TOO_LARGE) => Cause::TooLarge,
            Some(400 | 422 | 500) | None if self.mentions(CONTEXT_FULL) => Cause::TooLarge,
            Some(400 | 403 | 422 | 451) | None if self.mentions(FILTERED) => Cause::Refused,
            // A provider refuses a key in JSON. A web page comes from a firewall, which judges what a request holds.
            Some(403) if self.mentions(&["<html", "<!doctype html"]) => Cause::Refused,
            Some(503 | 529) => Cause::Overloaded,
            Some(429 | 500..) | None if self.mentions(OVERLOADED) => Cause::Overloaded,
            Some(429) => Cause::RateLimit,
            Some(408 | 409 | 425 | 499..) => Cause::Server,
            Some(401 | 403 | 407) => Cause::Login,
            Some(..400 | 404 | 405 | 410) => Cause::Setup,
            _ if self.mentions(BAD_KEY) => Cause::Login,
            _ if self.mentions(UNKNOWN_MODEL) => Cause::Setup,
            Some(_) if self.mentions(BAD_OPTION) && !self.mentions(REPLY_TOO_LONG) => Cause::Setup,
            Some(_) => Cause::Refused,
            None if self.mentions(&["invalid_request"]) => Cause::Refused,
            None if self.mentions(RATE_LIMIT) => Cause::RateLimit,
            None if self.mentions(DROPPED) => Cause::Server,
            None if self.mentions(NETWORK) => Cause::Unreachable,
            None if self.mentions(SERVER) => Cause::Server,
            None => Cause::Unknown,
        }
    }

    /// `login` says how this agent is given a key.
    pub fn into_stop(self, login: &str) -> Stop {
        let cause = self.cause();
        tracing::debug!(status = ?self.status, ?cause, "the provider reported an error");
        let detail = match self.status {
            Some(status) if !self.message.contains(&status.to_string()) => {
                format!("the provider answered {status}: {}", self.message)
            }
            _ => self.message,
        };
        let fault = Fault { retry_at: self.retry_at.filter(|_| cause.may_pass()), ..of(cause, detail) };
        match cause {
            Cause::Login => Fault { hint: Some(login.to_owned()), ..fault }.into(),
            Cause::TooLarge => Stop::SessionUnusable(fault.detail),
            Cause::Unknown => Stop::Doubtful(fault),
            _ => fault.into(),
        }
    }
}

/// A fault with the usual hint for its cause.
pub(crate) fn of(cause: Cause, detail: impl AsRef<str>) -> Fault {
    let hint = match cause {
        Cause::Unreachable => "check the network, that the server is running, and the agent's `base_url`",
        Cause::Overloaded => "the provider is overloaded: try again later, or use another model",
        Cause::Server => "the fault is the provider's: try again later, or use another agent",
        Cause::RateLimit => "run fewer jobs at once, or raise the account's rate limit",
        Cause::UsageLimit => "wait for the limit to reset, or use another agent",
        Cause::NoCredit => "add credit to the account, or use another agent",
        Cause::Login => "log in again, or check the agent's key",
        Cause::Setup => "check the agent's `model`, `effort` and `base_url`, or name a model as AGENT:MODEL",
        Cause::Refused => "the provider refuses this task's request: reword the task, or use another agent",
        Cause::TooLarge => "split the task, or use a model or an account that takes larger requests",
        Cause::Machine => "check the free space and permissions of that folder",
        Cause::Unknown => "read the agent's log, then try again or use another agent",
    };
    Fault::new(cause, detail, hint)
}

/// The agent cannot work until the user changes how it is set up.
pub(crate) fn lasting(detail: impl AsRef<str>, hint: impl Into<String>) -> Fault {
    Fault::new(Cause::Setup, detail, hint)
}

/// One of our own files could not be written or read.
pub(crate) fn of_machine(error: impl ToString) -> Fault {
    of(Cause::Machine, error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_sorted_by_their_cause() {
        for (status, message, expected) in [
            (Some(429), "Rate limit reached for this API key", Cause::RateLimit),
            (Some(429), "Too many tokens for your context window tier", Cause::RateLimit),
            (Some(429), "You exceeded your current quota, please check your plan", Cause::RateLimit),
            (Some(429), "insufficient_quota", Cause::NoCredit),
            (Some(429), "Request too large for m on tokens per min (TPM): Limit 30000", Cause::TooLarge),
            (Some(429), "The engine is currently overloaded", Cause::Overloaded),
            (Some(529), "", Cause::Overloaded),
            (Some(500), "authentication backend is down", Cause::Server),
            (Some(400), "maximum context length is 8192 tokens; lower max_tokens", Cause::TooLarge),
            (Some(400), "API key not valid", Cause::Login),
            (Some(400), "Your credit balance is too low", Cause::NoCredit),
            (Some(400), "You have reached your specified API usage limits", Cause::UsageLimit),
            (Some(400), "unsupported_value: 'none' is not supported with this model", Cause::Setup),
            (Some(400), "content_filter: the prompt asks for an API key", Cause::Refused),
            (Some(400), "Bad request", Cause::Refused),
            (Some(403), "The model requires moderation, and your input was flagged", Cause::Refused),
            (Some(403), "Forbidden", Cause::Login),
            (Some(403), "<!DOCTYPE html><title>Attention Required!", Cause::Refused),
            (Some(400), "input length and `max_tokens` exceed context limit", Cause::TooLarge),
            (Some(400), "max_tokens must be at least 1, got -186.", Cause::TooLarge),
            (
                Some(400),
                "Could not finish the message because max_tokens or model output limit was reached",
                Cause::Refused,
            ),
            (Some(400), "This organization has been disabled.", Cause::Login),
            (Some(308), "", Cause::Setup),
            (None, "unexpected status 401 Unauthorized: no", Cause::Login),
            (None, "exceeded retry limit, last status: 429 Too Many Requests", Cause::RateLimit),
            (None, "You’ve hit your usage limit. Upgrade to Plus to continue", Cause::UsageLimit),
            (None, "Your workspace is out of credits. Add credits to continue.", Cause::UsageLimit),
            (None, "Selected model is at capacity. Please try a different model.", Cause::Overloaded),
            (None, "Quota exceeded. Check your plan and billing details.", Cause::NoCredit),
            (None, "stream disconnected before completion: Request too large for m", Cause::TooLarge),
            (None, "stream disconnected before completion: error sending request", Cause::Unreachable),
            (None, "API Error: The socket connection was closed unexpectedly", Cause::Server),
            (None, r#"{"error": {"type": "invalid_request_error", "message": "No"}}"#, Cause::Refused),
            (None, "something new", Cause::Unknown),
        ] {
            let error = ProviderError::from_message(message);
            let error = ProviderError { status: status.or(error.status), ..error };
            assert_eq!(error.cause(), expected, "{message}");
            let hint = of(expected, message).hint.unwrap();
            assert_eq!(hint.contains("network"), expected == Cause::Unreachable, "{hint}");
        }
    }
}
