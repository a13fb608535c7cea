//! Failures of a provider or of the machine, which are never held against an agent.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::one_line;

const DETAIL_CHARS: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    #[serde(rename = "kind")]
    pub cause: Cause,
    pub detail: String,
    /// What the user can do about it.
    #[serde(rename = "cure")]
    pub hint: Option<String>,
    pub retry_at: Option<Timestamp>,
}

impl Fault {
    pub fn new(cause: Cause, detail: impl AsRef<str>, hint: impl Into<String>) -> Self {
        let detail = one_line(detail.as_ref(), DETAIL_CHARS);
        Self { cause, detail, hint: Some(hint.into()), retry_at: None }
    }
}

/// Why an agent was unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No connection could be made, or it broke.
    Unreachable,
    /// The provider has no capacity for the model at the moment.
    Overloaded,
    /// The provider failed, or stopped answering.
    #[serde(alias = "passing")]
    Server,
    /// Too many requests or tokens were sent in a short time.
    RateLimit,
    /// The plan's allowance is used up until it resets.
    UsageLimit,
    /// The account has no money left.
    NoCredit,
    /// The provider does not accept the key or the login.
    Login,
    /// The agent cannot work as it is configured, as with an unknown model or a missing program.
    #[serde(alias = "lasting")]
    Setup,
    /// The provider refuses this request, as a content filter does.
    Refused,
    /// The request cannot be made small enough for the model or the account.
    TooLarge,
    /// One of the run's own files could not be read or written.
    Machine,
    /// The error is of no known kind.
    Unknown,
}

impl Cause {
    /// Whether the same request may succeed later, with nothing changed.
    pub fn may_pass(self) -> bool {
        match self {
            Self::Unreachable | Self::Overloaded | Self::Server | Self::RateLimit => true,
            Self::UsageLimit | Self::Unknown => true,
            Self::NoCredit | Self::Login | Self::Setup => false,
            Self::Refused | Self::TooLarge | Self::Machine => false,
        }
    }

    /// Whether any other task that uses the provider would fail too.
    pub fn affects_every_task(self) -> bool {
        match self {
            Self::Unreachable | Self::Overloaded | Self::Server | Self::RateLimit => true,
            Self::UsageLimit | Self::NoCredit | Self::Login | Self::Setup => true,
            Self::Refused | Self::TooLarge | Self::Machine | Self::Unknown => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_that_the_first_release_stored_keep_their_meaning() {
        for (kind, may_pass) in [("passing", true), ("usage_limit", true), ("lasting", false)] {
            let stored = serde_json::json!({"kind": kind, "detail": "d", "cure": "c", "retry_at": null});
            let fault: Fault = serde_json::from_value(stored).unwrap();
            assert_eq!((fault.cause.may_pass(), fault.hint.as_deref()), (may_pass, Some("c")));
        }
    }
}
