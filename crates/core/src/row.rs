//! A row holds the result for one criterion, scenario or rubric row, with its evidence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Pass,
    Fail,
    #[default]
    Unknown,
    #[serde(rename = "N/A")]
    NotApplicable,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Unknown => "UNKNOWN",
            Self::NotApplicable => "N/A",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceKind {
    /// The supervisor saw it.
    Observed,
    /// A model judged it, on a citation that was checked.
    Inferred,
    /// It was only claimed.
    Asserted,
    Contradicted,
    #[default]
    Unsupported,
}

impl EvidenceKind {
    pub fn is_verified(self) -> bool {
        matches!(self, Self::Observed | Self::Inferred)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    pub kind: EvidenceKind,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub quote: Option<String>,
    /// This text is nowhere in or under `path`. If it is empty, there is no such path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<String>,
    /// This is the id of a check, or a command that the evaluator ran.
    pub check: Option<String>,
    /// It is set from what the supervisor saw happen, never from what was said.
    pub contact: crate::web::Contact,
}

impl Evidence {
    pub fn observed_check(id: impl Into<String>) -> Self {
        Self { kind: EvidenceKind::Observed, check: Some(id.into()), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    /// It is a criterion's id, or `rubric:row`.
    pub id: String,
    pub text: String,
    /// This rubric's own rule decides what a failure of the row means.
    pub rubric: Option<String>,
    pub status: Status,
    pub score: Option<Score>,
    pub reason: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub value: f64,
    pub max: f64,
    pub threshold: Option<f64>,
}

impl Row {
    /// Returns the status that counts: a pass without verified evidence is UNKNOWN.
    pub fn settled_status(&self) -> Status {
        match self.status {
            Status::Pass if !self.evidence.iter().any(|evidence| evidence.kind.is_verified()) => {
                Status::Unknown
            }
            status => status,
        }
    }
}
