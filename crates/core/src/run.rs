//! What a run is, and how it ended.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    contract::Contract,
    id::{Oid, RunId},
    settings::Limits,
    turn::AgentInfo,
    verdict::{Gate, StopReason, Verdict},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub id: RunId,
    /// The root of the checkout that the run was started from.
    pub repository: PathBuf,
    pub base: Oid,
    /// For `verify`: the existing work. There is then no generator.
    pub head: Option<Oid>,
    /// A copy for reports, with secrets masked. The one that is enforced is in the [`FrozenInputs`](crate::frozen::FrozenInputs).
    pub contract: Contract,
    /// From the repository root when the file lies inside it, else absolute. `None` for `--task`.
    pub contract_path: Option<String>,
    pub contract_hash: String,
    /// What the counters belong to within the repository.
    pub counter_key: String,
    #[serde(rename = "bar_hash")]
    pub frozen_hash: String,
    pub limits: Limits,
    pub generator: Option<AgentInfo>,
    pub evaluator: Option<AgentInfo>,
    /// What confined agents and checks, in a line.
    pub sandbox: String,
    /// From earlier runs of this contract that did not pass.
    pub carried: Counters,
    /// Things that the user should know, such as that uncommitted changes are not included.
    pub notices: Vec<String>,
}

impl RunSpec {
    pub fn is_verify(&self) -> bool {
        self.head.is_some()
    }

    /// The same for runs that did the very same task. After a pass, new content in the same file is a new task.
    pub fn task_key(&self) -> (&str, &str) {
        (&self.counter_key, if self.contract_path.is_some() { &self.contract_hash } else { "" })
    }

    /// What its accepted work is delivered as, under `vouchsafe/`.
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
    /// For each test, the number of corrections that named it.
    pub corrections: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// `None` when the user stopped the run.
    pub verdict: Option<Verdict>,
    pub gate: Gate,
    pub stop_reason: StopReason,
    /// The commit that the verdict is about.
    pub commit: Option<Oid>,
    pub branch: Option<String>,
    /// A person accepted the commit against the verdict, which stands.
    #[serde(default)]
    pub overruled: bool,
}

impl Outcome {
    /// Whether the work may be built on and landed.
    pub fn is_accepted(&self) -> bool {
        self.verdict == Some(Verdict::Pass) || self.overruled
    }
}

/// Accepted work reached a branch of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Landing {
    pub branch: String,
    /// The accepted commit.
    pub work: Oid,
    /// The commit that holds it on the branch.
    pub commit: Oid,
}
