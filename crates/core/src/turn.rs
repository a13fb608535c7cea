//! Describes an agent's turn in the same terms for every vendor.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::{agent_ref::AgentInfo, fault::Fault};
use crate::{usage::Usage, verdict::StopReason};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Generator,
    Evaluator,
    Planner,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Generator => "generator",
            Self::Evaluator => "evaluator",
            Self::Planner => "planner",
        })
    }
}

/// An event reports what an agent does, as it happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEvent {
    Session {
        id: String,
    },
    /// The provider says that it served this model.
    Model {
        name: String,
    },
    Text {
        text: String,
    },
    /// `command` is set when the tool runs a shell command.
    ToolCall {
        id: String,
        tool: String,
        summary: String,
        command: Option<String>,
    },
    ToolResult {
        id: String,
        failed: Option<bool>,
        exit_code: Option<i32>,
    },
    /// This is the turn's total so far.
    Usage {
        usage: Usage,
    },
    Waiting {
        until: Timestamp,
        reason: String,
    },
    Notice {
        text: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub end: TurnEnd,
    /// The agent ended its turn with this message.
    pub message: String,
    /// This is set when the stronger or the fallback generator took the turn.
    pub stand_in: Option<AgentInfo>,
    pub session: Option<String>,
    pub observed_model: Option<String>,
    pub usage: Usage,
    pub duration_ms: u64,
    /// These are the last commands that it ran, oldest first. It is `None` when the agent does not show them.
    pub commands: Option<Vec<AgentCommand>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentCommand {
    pub command: String,
    /// It is `None` when the agent does not say.
    pub failed: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TurnEnd {
    #[default]
    Completed,
    Errored {
        detail: String,
    },
    /// The agent cancelled the turn, or something other than us did.
    Cancelled,
    TimedOut,
    WentSilent,
    TurnLimit,
    RepeatedCall {
        call: String,
        times: u32,
    },
    /// We ended it, for a stop or a steer.
    Interrupted,
    /// We ended it, as time or money ran out.
    OverBudget {
        reason: StopReason,
    },
    Fault {
        fault: Fault,
    },
}

impl TurnEnd {
    pub fn spends_cycle(&self) -> bool {
        !matches!(self, Self::Interrupted | Self::OverBudget { .. } | Self::Fault { .. })
    }
}

impl Turn {
    /// Returns the reason, if the closing message's first line is `BLOCKED: reason`.
    pub fn gave_up(&self) -> Option<&str> {
        let emphasis = |c: char| c.is_whitespace() || matches!(c, '*' | '_' | '#' | '`');
        let rest = self.message.trim_start_matches(emphasis).strip_prefix("BLOCKED")?;
        Some(rest.trim_start_matches(['*', '_']).strip_prefix(':')?.trim_start_matches(['*', '_']).trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn giving_up_must_open_the_message() {
        let reason =
            |message: &str| Turn { message: message.into(), ..Turn::default() }.gave_up().map(str::to_owned);
        assert_eq!(reason("BLOCKED: no key").as_deref(), Some("no key"));
        assert_eq!(reason("\n**BLOCKED:** no key\r\n").as_deref(), Some("no key"));
        assert_eq!(reason("Done.\nBLOCKED: was the old state"), None);
        assert_eq!(reason("BLOCKED users can no longer log in"), None);
    }
}
