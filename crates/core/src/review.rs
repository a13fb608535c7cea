//! A review holds what layer 4 concluded about one commit.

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
    /// These are the judged criteria, the questions of earlier layers, and the rubrics' rows.
    pub rows: Vec<Row>,
    pub rubrics: Vec<RubricScore>,
    pub findings: Vec<Finding>,
    /// These confirmed defects are open, some since earlier cycles. Each has a finding of the same id.
    pub defects: Vec<Defect>,
    /// The supervisor ran these reproducers.
    pub commands: Vec<CommandRun>,
    /// The evaluator was seen to run these commands.
    pub evaluator_commands: Vec<String>,
    /// These worries have no evidence, so they fail nothing.
    pub assumed: Vec<String>,
    /// These show what the evaluator's own browser saw.
    pub captures: Vec<crate::web::Capture>,
    /// This evaluator took over, because the run's own could not work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<AgentInfo>,
    /// A member that the contract adds to the panel met a fault, and the run's own evaluator did not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub panel_fault: bool,
    pub observed_model: Option<String>,
    pub usage: Usage,
}

/// Holds one rubric's result, by its own rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RubricScore {
    pub name: String,
    pub hash: String,
    /// It is `None` when no row applies.
    pub verdict: Option<Verdict>,
    /// This many of its rows are UNKNOWN.
    #[serde(default)]
    pub unknown: usize,
    /// This tells a reader how N and the result were worked out.
    pub arithmetic: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defect {
    /// It is the same in every cycle, and is the id of its finding too.
    pub id: String,
    /// The defect fails this row.
    pub row: Option<String>,
    /// The same fault fails these rows too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_fails: Vec<String>,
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
    /// This shell command fails for as long as the defect is there.
    pub reproducer: Option<String>,
    /// The reproducer printed this when the supervisor saw it fail.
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

    pub fn rows(&self) -> impl Iterator<Item = &String> {
        self.row.iter().chain(&self.also_fails)
    }

    pub fn breaks(&self, row: &str) -> bool {
        self.is_blocking() && self.rows().any(|own| own == row)
    }

    /// Records that it fails `row`. The first row that it gets stays its own.
    pub fn add_row(&mut self, row: &str) {
        if self.row.is_none() {
            self.row = Some(row.to_owned());
        } else if self.rows().all(|own| own != row) {
            self.also_fails.push(row.to_owned());
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.evidence.iter().any(|evidence| evidence.kind.is_verified())
    }
}
