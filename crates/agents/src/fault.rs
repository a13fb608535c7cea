//! Failures that are the provider's or the machine's, each with its cure.
//!
//! They are told from status codes and error fields alone. An agent's prose and a tool's output never come here.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use vouchsafe_core::{
    text::one_line,
    turn::{Fault, FaultKind},
};

use crate::adapter::Stop;

const DETAIL_CHARS: usize = 400;

const CONTEXT_FULL: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "contextoverflow",
    "prompt is too long",
    "prompt_too_long",
    "input is too long",
    "maximum number of tokens",
];
const NO_CREDIT: &[&str] =
    &["insufficient_quota", "billing_error", "credit balance", "quota exceeded. check your plan"];
const BAD_KEY: &[&str] =
    &["api key", "api_key", "api-key", "authenticat", "unauthorized", "log in again", "sign in again"];
const UNKNOWN_MODEL: &[&str] =
    &["model_not_found", "model not found", "modelnotfound", "model does not exist", "unknown model"];
const USAGE_LIMIT: &[&str] = &["usage_limit", "usage limit"];
const PASSING: &[&str] = &[
    "rate limit",
    "rate_limit",
    "overloaded",
    "high demand",
    "server error",
    "server_error",
    "stream disconnected",
    "connection",
    "timed out",
];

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
    /// For programs whose error event has only a message, which may quote the status.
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

    /// `login` says how this agent is given a key.
    pub fn into_stop(self, login: &str) -> Stop {
        let detail = match self.status {
            Some(status) if !self.message.contains(&status.to_string()) => {
                format!("the provider answered {status}: {}", self.message)
            }
            _ => self.message.clone(),
        };
        let later = |kind, cure: &str| Fault { kind, retry_at: self.retry_at, ..lasting(&detail, cure) };
        let model = "check the agent's `model` and `base_url`, or name a model as AGENT:MODEL";
        let fault = match self.status {
            status if status == Some(402) || self.mentions(NO_CREDIT) => {
                lasting(&detail, "add credit to the account, or use another agent")
            }
            Some(429) | None if self.mentions(USAGE_LIMIT) => {
                later(FaultKind::UsageLimit, "wait for the limit to reset, or use another agent")
            }
            Some(413) => return Stop::SessionUnusable(one_line(&detail, DETAIL_CHARS)),
            Some(400 | 422 | 500) | None if self.mentions(CONTEXT_FULL) => {
                return Stop::SessionUnusable(one_line(&detail, DETAIL_CHARS));
            }
            Some(408 | 409 | 425 | 429 | 500..) => Fault { retry_at: self.retry_at, ..passing(&detail) },
            Some(401 | 403) => lasting(&detail, login),
            Some(404) => lasting(&detail, model),
            _ if self.mentions(BAD_KEY) => lasting(&detail, login),
            _ if self.mentions(UNKNOWN_MODEL) => lasting(&detail, model),
            Some(_) => lasting(
                &detail,
                "the provider refuses the request: check the agent's `model`, `effort` and `base_url`",
            ),
            None if self.mentions(PASSING) => Fault { retry_at: self.retry_at, ..passing(&detail) },
            None => return Stop::Doubtful(passing(&detail)),
        };
        fault.into()
    }
}

pub(crate) fn passing(detail: impl AsRef<str>) -> Fault {
    Fault { kind: FaultKind::Passing, ..lasting(detail, "check the network and the provider's status") }
}

pub(crate) fn lasting(detail: impl AsRef<str>, cure: impl Into<String>) -> Fault {
    Fault {
        kind: FaultKind::Lasting,
        detail: one_line(detail.as_ref(), DETAIL_CHARS),
        cure: Some(cure.into()),
        retry_at: None,
    }
}

/// Something of ours could not be written or read.
pub(crate) fn of_machine(error: impl ToString) -> Fault {
    lasting(error.to_string(), "check the free space and permissions of that folder")
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::turn::TurnEnd;

    use super::*;

    #[test]
    fn errors_are_sorted_by_what_helps() {
        for (status, message, expected) in [
            (Some(429), "Rate limit reached for this API key", "Passing"),
            (Some(429), "insufficient_quota", "Lasting"),
            (Some(429), "Too many tokens for your context window tier", "Passing"),
            (Some(503), "authentication backend is down", "Passing"),
            (Some(400), "maximum context length is 8192 tokens", "new session"),
            (Some(400), "API key not valid", "Lasting"),
            (None, "unexpected status 401 Unauthorized: no", "Lasting"),
            (None, "exceeded retry limit, last status: 429 Too Many Requests", "Passing"),
            (None, "You’ve hit your usage limit.", "UsageLimit"),
            (None, "Quota exceeded. Check your plan and billing details.", "Lasting"),
            (None, "something new", "doubtful"),
        ] {
            let error = ProviderError::from_message(message);
            let sorted =
                match (ProviderError { status: status.or(error.status), ..error }).into_stop("log in") {
                    Stop::End(TurnEnd::Fault { fault }) => format!("{:?}", fault.kind),
                    Stop::SessionUnusable(_) => "new session".to_owned(),
                    Stop::Doubtful(_) => "doubtful".to_owned(),
                    Stop::End(end) => panic!("{end:?}"),
                };
            assert_eq!(sorted, expected, "{message}");
        }
    }
}
