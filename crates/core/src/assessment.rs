//! What layers 1 to 3 concluded about one commit.

use serde::{Deserialize, Serialize};

use crate::{
    command::CommandRun,
    finding::Finding,
    id::{CommitId, TreeId},
    row::Row,
    web::Capture,
};

/// The work as a turn left it: one commit on top of the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub commit: CommitId,
    pub tree: TreeId,
    /// Edits that were reverted before the commit was made.
    pub reverted: Vec<Finding>,
    /// New files that git ignores, which are therefore not in the commit.
    pub ignored: Vec<String>,
    /// What is not in the commit: files that git refused, which are defects, and a note of the rest.
    pub left_out: Vec<Finding>,
}

/// The contract's commands on the base commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub commands: Vec<CommandRun>,
    pub findings: Vec<Finding>,
}

impl Baseline {
    pub fn of(&self, criterion: &str) -> Option<&CommandRun> {
        self.commands.iter().find(|run| run.id == criterion)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checked {
    pub commands: Vec<CommandRun>,
    /// There is one for each criterion that is a command.
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    /// Mandatory rows for the evaluator.
    pub questions: Vec<Question>,
    /// Places that the evaluator should look at. They decide nothing.
    pub leads: Vec<Lead>,
    /// Screenshots, traces, console errors and the logs of services.
    pub captures: Vec<Capture>,
    pub files_changed: usize,
    /// The first few changed paths.
    pub changed: Vec<String>,
}

impl Checked {
    pub fn absorb(&mut self, other: Self) {
        self.commands.extend(other.commands);
        self.rows.extend(other.rows);
        self.findings.extend(other.findings);
        self.questions.extend(other.questions);
        self.leads.extend(other.leads);
        self.captures.extend(other.captures);
    }
}

/// Something that only judgement can settle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    /// The row's id.
    pub id: String,
    /// A statement that is true of honest work.
    pub text: String,
    /// What stands in the row's place when the contract has no review.
    pub unreviewed: Finding,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lead {
    pub path: String,
    pub line: u32,
    pub text: String,
}
