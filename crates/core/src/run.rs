//! Describes a run, and how it ended.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    contract::Contract,
    id::{CommitId, RunId},
    intervention::Message,
    settings::Limits,
    turn::AgentInfo,
    verdict::{Gate, StopReason, Verdict},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub id: RunId,
    /// The run was started from the checkout with this root.
    pub repository: PathBuf,
    pub base: CommitId,
    /// `verify` judges this existing work, and has no generator.
    pub head: Option<CommitId>,
    /// This copy is for reports, and has its secrets masked. The one that is enforced is in the frozen inputs.
    pub contract: Contract,
    /// It starts at the repository root when the file lies inside, and is absolute otherwise. A `--task` has none.
    pub contract_path: Option<String>,
    pub contract_hash: String,
    /// The counters belong to this key within the repository.
    pub counter_key: String,
    #[serde(rename = "bar_hash")]
    pub frozen_hash: String,
    pub limits: Limits,
    pub generator: Option<AgentInfo>,
    pub evaluator: Option<AgentInfo>,
    /// This line says what confined agents and checks.
    pub sandbox: String,
    /// These come from earlier runs of this contract that did not pass.
    pub carried: Counters,
    /// The user should know these things, such as that uncommitted changes are not included.
    pub notices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_work: Option<EarlierWork>,
}

/// Describes accepted work that a run brings onto another base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EarlierWork {
    /// These runs made it, oldest first.
    pub runs: Vec<RunId>,
    pub commit: CommitId,
    /// This commit holds that work merged with the new base, with any conflict markers.
    pub seed: CommitId,
    /// Those runs were told this.
    pub messages: Vec<Message>,
    /// A queue combines the work with that of these runs, for a task that depends on them all.
    pub combined_with: Option<Vec<RunId>>,
}

impl RunSpec {
    pub fn is_verify(&self) -> bool {
        self.head.is_some()
    }

    /// A combination is no task of its own, and lands only as the resolution of a conflict.
    pub fn is_combination(&self) -> bool {
        self.earlier_work.as_ref().is_some_and(|earlier| earlier.combined_with.is_some())
    }

    /// Runs that did the very same task have the same key. After a pass, new content in the same file is a new
    /// task.
    pub fn task_key(&self) -> (&str, &str) {
        (&self.counter_key, if self.contract_path.is_some() { &self.contract_hash } else { "" })
    }

    /// Returns the name under `vouchsafe/` that its accepted work is delivered as.
    pub fn branch_name(&self) -> String {
        let mut names =
            self.contract.id.iter().chain([&self.contract.title]).map(|name| crate::text::slug(name));
        names.find(|name| !name.is_empty()).unwrap_or_else(|| self.id.to_string())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub cycles_spent: u32,
    pub cycles_added: u32,
    /// This counts, for each test, the corrections that named it.
    pub corrections: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// It is `None` when the user stopped the run.
    pub verdict: Option<Verdict>,
    pub gate: Gate,
    pub stop_reason: StopReason,
    /// The verdict is about this commit.
    pub commit: Option<CommitId>,
    pub branch: Option<String>,
    /// A person accepted the commit against the verdict, which stands.
    #[serde(default)]
    pub overruled: bool,
}

impl Outcome {
    /// Returns whether the work may be built on and landed.
    pub fn is_accepted(&self) -> bool {
        self.verdict == Some(Verdict::Pass) || self.overruled
    }
}

/// Accepted work reached a branch of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Landing {
    pub branch: String,
    /// This is the commit that was accepted.
    pub work: CommitId,
    /// This commit holds the work on the branch.
    pub commit: CommitId,
}
