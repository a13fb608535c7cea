//! What every layer works with.

use std::path::PathBuf;

use vouchsafe_core::{
    assessment::{Baseline, Snapshot},
    frozen::FrozenInputs,
    run::RunSpec,
    state::Cycle,
};
use vouchsafe_host::{
    cancel::Cancel,
    git::{Change, Repo},
    site::Workspace,
};

/// The run's repository, frozen inputs and worktrees. It holds nothing that the generator said.
#[derive(Clone)]
pub struct CheckContext<'a> {
    pub repo: &'a Repo,
    pub spec: &'a RunSpec,
    pub frozen: &'a FrozenInputs,
    pub workspace: &'a Workspace,
    /// The run's log folder.
    pub logs: PathBuf,
    pub cancel: &'a Cancel,
    /// Tells the user what is being done now.
    pub announce: &'a (dyn Fn(&str) + Sync),
}

impl CheckContext<'_> {
    pub fn cycle_logs(&self, cycle: u32) -> PathBuf {
        self.logs.join(format!("cycle-{cycle}"))
    }

    pub fn baseline_logs(&self) -> PathBuf {
        self.logs.join("baseline")
    }
}

/// The commit that layers 1 to 3 judge.
pub struct Candidate<'a> {
    pub cycle: u32,
    pub snapshot: &'a Snapshot,
    /// The changes from the base to the snapshot.
    pub changes: &'a [Change],
    pub baseline: &'a Baseline,
    /// This run's earlier cycles, oldest first.
    pub earlier: &'a [Cycle],
}
