//! What layer 4 concluded about one commit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agent_ref::AgentInfo,
    command::CommandRun,
    finding::{Finding, Owner, Severity},
    row::{Evidence, Row},
    usage::Usage,
    verdict::Verdict,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Judged criteria, the questions of earlier layers, and rubric rows.
    pub rows: Vec<Row>,
    pub rubrics: Vec<RubricScore>,
    pub findings: Vec<Finding>,
    /// The confirmed defects that are open, with those of earlier cycles. Each has a finding of the same id.
    pub defects: Vec<Defect>,
    /// The reproducers that the supervisor ran.
    pub commands: Vec<CommandRun>,
    /// The commands that the evaluator was seen to run.
    pub evaluator_commands: Vec<String>,
    /// Worries without evidence. They fail nothing.
    pub assumed: Vec<String>,
    /// What the evaluator's own browser saw.
    pub captures: Vec<crate::web::Capture>,
    /// The evaluator that took over, when the run's own could not work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<AgentInfo>,
    pub observed_model: Option<String>,
    pub usage: Usage,
}

/// One rubric's result, by its own rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RubricScore {
    pub name: String,
    pub hash: String,
    /// `None` when no row applies.
    pub verdict: Option<Verdict>,
    /// How many of its rows are UNKNOWN.
    #[serde(default)]
    pub unknown: usize,
    /// How N and the result were worked out, for a person.
    pub arithmetic: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defect {
    /// The same in every cycle, and the id of its finding.
    pub id: String,
    /// The row that it breaks.
    pub row: Option<String>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub owner: Owner,
    /// The change neither introduced it nor was asked to fix it.
    pub older: bool,
    pub summary: String,
    pub trigger: String,
    pub expected: String,
    pub actual: String,
    pub impact: String,
    pub fix: String,
    pub evidence: Vec<Evidence>,
    /// A shell command that fails for as long as the defect is there.
    pub reproducer: Option<String>,
    /// What the reproducer printed when the supervisor saw it fail.
    pub reproduced: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Confidence {
    High,
    #[default]
    Medium,
    Low,
}

impl Defect {
    /// Suggestions and older faults are only reported.
    pub fn is_blocking(&self) -> bool {
        self.severity != Severity::Suggestion && !self.older
    }

    pub fn is_confirmed(&self) -> bool {
        self.evidence.iter().any(|evidence| evidence.kind.is_verified())
    }
}
