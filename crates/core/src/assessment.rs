//! Holds what layers 1 to 3 concluded about one commit.

use serde::{Deserialize, Serialize};

use crate::{
    command::CommandRun,
    contract::Contract,
    finding::{Effect, Finding},
    id::{CommitId, TreeId},
    proof::Strength,
    row::Row,
    web::Capture,
};

/// A snapshot is the work as a turn left it, in one commit on top of the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub commit: CommitId,
    pub tree: TreeId,
    /// These edits were reverted before the commit was made.
    pub reverted: Vec<Finding>,
    /// Git ignores these new files, so they are not in the commit.
    pub ignored: Vec<String>,
    /// These findings name what is not in the commit. A file that git refused is a defect, and the rest get a note.
    pub left_out: Vec<Finding>,
}

/// Holds the results of the contract's commands on the base commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub commands: Vec<CommandRun>,
    pub findings: Vec<Finding>,
    /// It rests on what an earlier run left, so it is taken again before it counts against any work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_provisional: bool,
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
    /// The evaluator must answer each of these.
    pub questions: Vec<Question>,
    /// The evaluator should look at these places. They decide nothing.
    pub leads: Vec<Lead>,
    /// These are screenshots, traces, console errors and the logs of services.
    pub captures: Vec<Capture>,
    /// It is `None` while a command fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    pub files_changed: usize,
    /// Only the first few changed paths are kept.
    pub changed: Vec<String>,
}

impl Checked {
    /// Whether nothing stands against the work, and nothing is left to judgement.
    pub fn is_clean(&self) -> bool {
        self.questions.is_empty() && self.findings.iter().all(|finding| finding.effect == Effect::Note)
    }

    pub fn absorb(&mut self, other: Self) {
        self.commands.extend(other.commands);
        self.rows.extend(other.rows);
        self.findings.extend(other.findings);
        self.questions.extend(other.questions);
        self.leads.extend(other.leads);
        self.captures.extend(other.captures);
        self.strength = other.strength.or(self.strength);
    }

    /// Returns whether no finding stands against the commit, counting those that take the place of a review.
    pub fn has_no_fault(&self, contract: &Contract) -> bool {
        let unreviewed = self.questions.iter().filter(|_| !contract.wants_review()).map(|it| &it.unreviewed);
        self.findings.iter().chain(unreviewed).all(|finding| finding.effect == Effect::Note)
    }
}

/// A question is something that only judgement can settle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    /// The question's row gets this id.
    pub id: String,
    /// This statement is true of honest work.
    pub text: String,
    /// This finding takes the row's place when the contract has no review.
    pub unreviewed: Finding,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lead {
    pub path: String,
    pub line: u32,
    pub text: String,
}
