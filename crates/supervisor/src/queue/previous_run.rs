//! What an earlier run of a contract means for its task.

use jiff::Timestamp;
use vouchsafe_core::{
    queue::{TaskEnd, Work},
    state::RunState,
    verdict::StopReason,
};
use vouchsafe_host::{
    error::Result,
    store::{RunFolder, Store},
};

use crate::RunRequest;

/// The latest run of a contract.
pub struct PreviousRun {
    pub folder: RunFolder,
    pub state: RunState,
}

impl PreviousRun {
    /// A run that cannot be read counts as none here. Creating the new run then says what is wrong.
    pub fn of(store: &Store, request: &RunRequest) -> Result<Option<Self>> {
        let folder = if request.fresh { None } else { request.latest_run(store)? };
        Ok(folder.and_then(|folder| Some(Self { state: folder.state().ok()?, folder })))
    }

    /// Skips the task if this run was accepted with the same inputs, after the dependencies' work last changed.
    pub fn skip(
        &self,
        request: &RunRequest,
        dependencies_changed: Option<Timestamp>,
    ) -> Result<Option<TaskEnd>> {
        let (repo, state, new) = (&request.repo, &self.state, &request.frozen);
        let Some(commit) = state.accepted() else { return Ok(None) };
        let is_unchanged = self.folder.frozen(&state.spec.frozen_hash).is_ok_and(|old| {
            let own_files =
                old.held_out.iter().filter(|file| old.own_contract().is_held_out(&file.criterion));
            (old.own_contract(), &old.rubrics) == (&new.contract, &new.rubrics) && own_files.eq(&new.held_out)
        });
        let landed = state.landing.as_ref().filter(|landing| landing.work == *commit);
        let is_in_base = repo.is_ancestor(landed.map_or(commit, |landing| &landing.commit), &request.base)?;
        // After `clean`, the repository may have only the commit that the work landed as.
        if !is_unchanged || !(is_in_base || repo.resolve(commit.as_str())?.is_some()) {
            return Ok(None);
        }
        let work = (!is_in_base).then(|| Work { base: state.spec.base.clone(), commit: commit.clone() });
        let is_current = is_in_base || dependencies_changed.is_none_or(|at| at <= state.started_at);
        Ok(is_current.then(|| TaskEnd::Skipped { run: Some(state.spec.id.clone()), work }))
    }

    /// Whether it is this very request, cut short. Going on with it keeps its turns and edits.
    pub fn is_unfinished(&self, request: &RunRequest) -> bool {
        let spec = &self.state.spec;
        is_cut_short(&self.state)
            && (&spec.base, &spec.generator) == (&request.base, &request.generator)
            && self.folder.frozen(&spec.frozen_hash).is_ok_and(|frozen| frozen == request.frozen)
    }
}

/// Whether something other than the work, or the run's own budget, ended it.
pub fn is_cut_short(state: &RunState) -> bool {
    state.outcome.as_ref().is_none_or(|outcome| match outcome.stop_reason {
        _ if outcome.is_accepted() => false,
        StopReason::User | StopReason::Environment => true,
        StopReason::Time | StopReason::Cost => vouchsafe_core::step::spent_budget(state).is_none(),
        _ => false,
    })
}
