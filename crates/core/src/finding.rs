//! A finding says what a layer found, and what that does to the verdict.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    fault::Cause,
    rule::{FindingId, Rule},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    #[default]
    Deterministic,
    Invariant,
    Trajectory,
    Semantic,
}

impl Layer {
    pub const ALL: [Self; 4] = [Self::Deterministic, Self::Invariant, Self::Trajectory, Self::Semantic];

    pub fn number(self) -> u8 {
        self as u8 + 1
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Deterministic => "deterministic",
            Self::Invariant => "invariant",
            Self::Trajectory => "trajectory",
            Self::Semantic => "semantic",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Severity {
    #[default]
    Critical,
    Warning,
    Suggestion,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Critical => "CRITICAL",
            Self::Warning => "WARNING",
            Self::Suggestion => "SUGGESTION",
        })
    }
}

/// Says what a finding does to the verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// A defect is confirmed, so the verdict is NEEDS-REMEDIATION.
    #[default]
    Rejects,
    /// There is a non-critical gap, or a suspicion that nobody reviewed, so the verdict is NEEDS-ATTENTION.
    Attention,
    /// Evidence is missing, as after an unusable reply.
    Unknown,
    /// Evidence is missing because a tool, a service or a provider is.
    Unavailable,
    /// Only a person can settle it.
    Pauses,
    /// It is reported, and does not change the verdict.
    Note,
}

impl Effect {
    /// Only defects are sent to the generator.
    pub fn is_defect(self) -> bool {
        matches!(self, Self::Rejects | Self::Attention)
    }

    pub fn lacks_evidence(self) -> bool {
        matches!(self, Self::Unknown | Self::Unavailable | Self::Pauses)
    }
}

/// Says what has to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    #[default]
    Implementation,
    Test,
    Plan,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Finding {
    /// It reads `rule:subject`. The same fault has the same id in every cycle.
    #[schemars(with = "String")]
    pub id: FindingId,
    pub layer: Layer,
    pub severity: Severity,
    pub effect: Effect,
    /// This names a criterion, a row, a test or a path.
    pub subject: String,
    /// This is one sentence.
    pub message: String,
    /// This quotes material such as the part of a command's output that matters. It is always shown as code.
    pub detail: Option<String>,
    /// This gives one next action: for the generator if the finding is a defect, or else for the user.
    pub action: Option<String>,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub owner: Owner,
    /// The base had this fault too, so the change did not break it.
    pub preexisting: bool,
    /// These are the stable keys of the failing tests that it names, which the `same_failure` rule counts.
    pub tests: Vec<String>,
    /// If an agent was unavailable, this says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// It is good news: a check that passed. Reports show a tick in place of its severity.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub passed: bool,
}

impl Finding {
    pub fn new(
        layer: Layer,
        effect: Effect,
        rule: Rule,
        subject: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        let subject = subject.into();
        let severity = match effect {
            Effect::Rejects => Severity::Critical,
            Effect::Note => Severity::Suggestion,
            Effect::Attention | Effect::Unknown | Effect::Unavailable | Effect::Pauses => Severity::Warning,
        };
        let id = FindingId::new(rule, &subject);
        Self { id, layer, severity, effect, subject, message: message.into(), ..Self::default() }
    }

    /// Turns a note into a passed check.
    pub fn passed(self) -> Self {
        Self { effect: Effect::Note, severity: Severity::Suggestion, passed: true, ..self }
    }

    /// Returns what a report shows before the message: a tick for a passed check, or else the severity.
    pub fn label(&self) -> String {
        if self.passed { "✓".to_owned() } else { self.severity.to_string() }
    }

    pub fn rule(&self) -> Rule {
        self.id.rule()
    }

    /// Returns whether it rejects the commit for a secret or a huge file, which must not enter the user's
    /// repository.
    pub fn forbids_sharing(&self) -> bool {
        self.effect.is_defect() && matches!(self.rule(), Rule::Secret | Rule::HugeFile)
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.trim().is_empty()), ..self }
    }

    pub fn with_action(self, action: impl Into<String>) -> Self {
        Self { action: Some(action.into()), ..self }
    }

    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn at(self, path: impl Into<String>, line: Option<u32>) -> Self {
        Self { path: Some(path.into()), line, ..self }
    }
}
