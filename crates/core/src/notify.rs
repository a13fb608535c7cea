//! Says who is notified, and of what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::span::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notifier {
    pub kind: NotifierKind,
    #[serde(default)]
    pub command: Vec<String>,
    pub url: Option<String>,
    /// The URL is read from this variable, since a webhook's URL is often its password.
    pub url_env: Option<String>,
    /// A bearer token is read from this variable.
    pub token_env: Option<String>,
    #[serde(default = "Occasion::all")]
    pub on: Vec<Occasion>,
    /// A wait that is shorter than this is not reported.
    #[serde(default = "default_long_wait")]
    pub long_wait: Span,
}

fn default_long_wait() -> Span {
    Span::minutes(5)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NotifierKind {
    Command,
    Webhook,
    Slack,
    Ntfy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Pass,
    Escalation,
    Wait,
    QueueEnd,
}

impl Occasion {
    fn all() -> Vec<Self> {
        vec![Self::Pass, Self::Escalation, Self::Wait, Self::QueueEnd]
    }
}
