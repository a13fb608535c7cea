//! Whom to tell, and of what.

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
    /// The variable that holds the URL, since a webhook's URL is often its password.
    pub url_env: Option<String>,
    /// The variable that holds a bearer token.
    pub token_env: Option<String>,
    #[serde(default = "Occasion::all")]
    pub on: Vec<Occasion>,
    /// A shorter wait is no news.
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

impl Notifier {
    /// What is wrong with it, and how to mend that.
    pub fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let is_name =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if self.kind == NotifierKind::Command {
            let is_empty = self.command.first().is_none_or(|program| program.trim().is_empty());
            is_empty.then_some(("has no `command`", "add one, such as command = [\"./notify.sh\"]"))
        } else if self.url.is_some() == self.url_env.is_some() {
            Some(("needs either `url` or `url_env`", "give exactly one of them"))
        } else if self.url.iter().any(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            Some(("has a `url` that is not a web address", "start it with http:// or https://"))
        } else if !self.url_env.iter().chain(&self.token_env).all(is_name) {
            Some((
                "has a `url_env` or `token_env` that names no variable",
                "give the variable's name, not its value",
            ))
        } else {
            None
        }
    }
}
