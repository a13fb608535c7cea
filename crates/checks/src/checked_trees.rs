//! Remembers what each tree's checks gave, so that a turn that leaves the same files costs no second run of them.

use std::sync::{Mutex, PoisonError};

use vouchsafe_core::{
    assessment::Checked,
    command::Exit,
    finding::{Effect, Finding, Layer},
    id::TreeId,
    rule::Rule,
};
use vouchsafe_host::error::Result;

use crate::Candidate;

/// A stage is a part of the checks that depends on the files alone, and not on the turn that made them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Commands,
    ModelPlugins,
}

/// It is not stored: before a `resume`, a person may have changed the contract or the machine.
#[derive(Default)]
pub struct CheckedTrees(Mutex<Vec<Known>>);

struct Known {
    stage: Stage,
    tree: TreeId,
    checked: Checked,
}

impl CheckedTrees {
    /// Results that were compared with another baseline no longer stand.
    pub fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Calls `check` unless this stage has settled the candidate's tree in an earlier cycle.
    pub(crate) fn once(
        &self,
        stage: Stage,
        candidate: &Candidate,
        check: impl FnOnce() -> Result<Checked>,
    ) -> Result<Checked> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let tree = &candidate.snapshot.tree;
        if let Some(known) = all.iter().find(|known| known.stage == stage && known.tree == *tree) {
            return Ok(known.checked.clone());
        }
        let checked = check()?;
        // A timeout may only mean that the machine was busy.
        let is_settled = checked.findings.iter().all(|finding| !finding.effect.lacks_evidence())
            && checked
                .commands
                .iter()
                .all(|run| matches!(run.exit, Exit::Code(_)) && run.failed_service.is_none());
        if is_settled {
            let mut checked = checked.clone();
            checked.findings.extend((stage == Stage::Commands).then(|| note(candidate.cycle)));
            all.push(Known { stage, tree: tree.clone(), checked });
        }
        Ok(checked)
    }
}

fn note(cycle: u32) -> Finding {
    let message =
        format!("The files are the same as in cycle {cycle}, so its checks stand and were not run again.");
    Finding::new(Layer::Deterministic, Effect::Note, Rule::AlreadyChecked, "tree", message)
}
