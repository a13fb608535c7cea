//! What layer 4 concluded about one commit.

use serde::{Deserialize, Serialize};

use crate::{finding::Finding, row::Row, usage::Usage, verdict::Verdict};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Judged criteria, the questions of earlier layers, and rubric rows.
    pub rows: Vec<Row>,
    pub rubrics: Vec<RubricScore>,
    pub findings: Vec<Finding>,
    /// Worries without evidence. They fail nothing.
    pub assumed: Vec<String>,
    pub observed_model: Option<String>,
    pub usage: Usage,
}

/// One rubric's result, by its own rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RubricScore {
    pub name: String,
    pub hash: String,
    /// `None` when no row applies.
    pub verdict: Option<Verdict>,
    /// How N and the result were worked out, for a person.
    pub arithmetic: String,
}
