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
    /// Returns the reason, if a line of the closing message's first or last paragraph is `BLOCKED: reason`.
    pub fn gave_up(&self) -> Option<&str> {
        let message = self.message.trim();
        let (mut offset, mut is_quoted, mut is_first_paragraph, mut found) = (0, false, true, None);
        for line in message.split_inclusive('\n') {
            // A code block quotes output, unless the message opens with it.
            if offset > 0 && ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
                is_quoted = !is_quoted;
            } else if line.trim().is_empty() {
                if is_first_paragraph && found.is_some() {
                    break;
                }
                (is_first_paragraph, found) = (false, None);
            } else if !is_quoted && found.is_none() {
                found = after_blocked(line).map(|rest| message[offset + line.len() - rest.len()..].trim());
            }
            offset += line.len();
        }
        found
    }
}

fn after_blocked(line: &str) -> Option<&str> {
    let emphasis = |c: char| c.is_whitespace() || matches!(c, '*' | '_' | '#' | '`');
    let rest = line.trim_start_matches(emphasis).strip_prefix("BLOCKED")?;
    Some(rest.trim_start_matches(['*', '_']).strip_prefix(':')?.trim_start_matches(['*', '_']))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn only_the_outer_paragraphs_can_give_up(
            paragraphs in prop::collection::vec(prop::collection::vec("(BLOCKED: )?[a-zé*界]{1,4}", 1..3), 1..5),
            newline in "\r?\n",
        ) {
            let texts: Vec<_> = paragraphs.iter().map(|lines| lines.join(&newline)).collect();
            let turn = Turn { message: texts.join(&newline.repeat(2)), ..Turn::default() };
            let expected = texts[0].contains("BLOCKED") || texts[texts.len() - 1].contains("BLOCKED");
            prop_assert_eq!(turn.gave_up().is_some(), expected);
        }
    }

    #[test]
    fn giving_up_is_heard_in_the_first_or_the_last_paragraph() {
        for (message, reason) in [
            ("BLOCKED: no key", Some("no key")),
            ("\n**BLOCKED:** no key\r\n", Some("no key")),
            ("I looked.\nBLOCKED: no key\n\nSorry.", Some("no key\n\nSorry.")),
            (
                "I looked.\r\n \r\nI tried.\r\n\r\nSo:\r\n## BLOCKED: kein Schlüssel\r\n\r\n",
                Some("kein Schlüssel"),
            ),
            ("```\nBLOCKED: no key", Some("no key")),
            ("Done.\n\nBLOCKED: was the old state\n\nAll is well.", None),
            ("Done. It prints:\n\n```\nBLOCKED: 10.0.0.1\n```", None),
            ("Done. It no longer says BLOCKED: no key", None),
            ("BLOCKED users can no longer log in", None),
        ] {
            assert_eq!(Turn { message: message.into(), ..Turn::default() }.gave_up(), reason, "{message:?}");
        }
    }
}
