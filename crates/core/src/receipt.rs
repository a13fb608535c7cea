//! A receipt records why a commit was accepted. It travels with the repository, so that another clone can check it
//! again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    command::{CommandRun, Exit, TestCounts},
    contract::Contract,
    id::{CommitId, RunId, TreeId},
    review::RubricScore,
    row::Row,
    verdict::Verdict,
};

pub const RECEIPT_VERSION: u32 = 1;

/// It holds no path of the machine that made it. It is a record, not a proof: nothing signs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub version: u32,
    pub run: RunId,
    pub at: Timestamp,
    pub verdict: Option<Verdict>,
    /// A person accepted the work against its verdict.
    pub overruled: bool,
    pub base: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
    /// If `land` had to move the work onto another base, the evidence is about this commit.
    pub moved_from: Option<CommitId>,
    /// This is the contract as it was enforced, with the set-up commands and the chosen rubrics filled in.
    pub contract: Contract,
    pub contract_path: Option<String>,
    pub contract_hash: String,
    #[serde(rename = "bar_hash")]
    pub frozen_hash: String,
    pub rubrics: Vec<RubricScore>,
    pub evaluator_model: Option<String>,
    pub commands: Vec<CommandRecord>,
    pub rows: Vec<Row>,
    /// This line says what tells the change from the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strength: Option<String>,
}

/// Records a command's result, and the hash of its log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandRecord {
    pub id: String,
    pub command: String,
    pub exit: Exit,
    pub tests: Option<TestCounts>,
    pub log_hash: Option<String>,
}

impl CommandRecord {
    pub fn new(run: &CommandRun, log_hash: Option<String>) -> Self {
        let (id, command) = (run.id.clone(), run.command.clone());
        Self { id, command, exit: run.exit.clone(), tests: run.tests.clone(), log_hash }
    }
}
