//! Names the ways in which a commit is judged, and in which a run stops.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Verdicts are ordered from best to worst. A confirmed defect outranks not knowing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING-KEBAB-CASE")]
pub enum Verdict {
    Pass,
    Blocked,
    NeedsAttention,
    NeedsRemediation,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Blocked => "BLOCKED",
            Self::NeedsAttention => "NEEDS-ATTENTION",
            Self::NeedsRemediation => "NEEDS-REMEDIATION",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Gate {
    Complete,
    Incomplete,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Complete => "COMPLETE",
            Self::Incomplete => "INCOMPLETE",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Passed,
    /// `verify`, or the review of overruled work, found a defect. No correction follows.
    Rejected,
    Cycles,
    Time,
    /// The limit on money or on tokens is reached.
    Cost,
    SameFailure,
    NoProgress,
    MissingEvidence,
    GaveUp,
    NeedsDecision,
    Environment,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub gate: Gate,
}
