//! Decides where a task starts, given its earlier runs. That happens at submission, since no worker knows them all.

use jiff::Timestamp;
use vouchsafe_core::{
    frozen::FrozenInputs,
    id::RunId,
    queue::{QueueState, Task, TaskEnd},
    run::{Counters, Outcome},
    verdict::StopReason,
};
use vouchsafe_host::{
    error::{HostError, Result},
    store::{FleetCopy, RunFolder},
};
use vouchsafe_supervisor::{
    RunRequest, TaskBase, build_base, carried_counters,
    queue::{PreviousRun, is_cut_short},
};

use crate::Fleet;

pub(crate) enum StartingPoint {
    New(Counters),
    /// The same task was interrupted, and goes on with its turns and edits.
    Unfinished(RunFolder),
    Ended(Option<RunId>, TaskEnd),
}

impl Fleet {
    /// `queue` knows what is settled of the tasks before this one. In a resumed queue, an unaccepted end stands.
    pub(crate) fn starting_point(
        &self,
        task: &Task,
        request: &RunRequest,
        queue: &QueueState,
        is_resumed: bool,
    ) -> Result<StartingPoint> {
        if request.frozen.contract.done {
            return Ok(StartingPoint::Ended(None, TaskEnd::Skipped { run: None, work: None }));
        }
        if let Some(earlier_run) = PreviousRun::of(&self.store, request)? {
            let (changed, id) = (self.dependencies_changed(task, queue), &earlier_run.folder.id);
            if let Some(end) = earlier_run.skip(request, changed)? {
                return Ok(StartingPoint::Ended(None, end));
            }
            if earlier_run.folder.is_driven() {
                let hint = format!("wait for it, or end it with `vouchsafe stop {id}`");
                return Err(HostError::refused(
                    format!("{} is under way already, as run {id}", task.name),
                    hint,
                ));
            }
            let is_cut_short = is_cut_short(&earlier_run.state);
            if is_cut_short
                && changed != Some(Timestamp::MAX)
                && self.is_same(&earlier_run, task, request, queue)?
            {
                return Ok(StartingPoint::Unfinished(earlier_run.folder));
            }
            if let Some(end @ TaskEnd::Unaccepted { .. }) =
                TaskEnd::of(&earlier_run.state).filter(|_| is_resumed && !is_cut_short)
            {
                return Ok(StartingPoint::Ended(Some(id.clone()), end));
            }
        }
        Ok(match carried_counters(&self.store, request)? {
            Ok(carried) => StartingPoint::New(carried),
            Err(spent) => {
                let reason = format!("its last cycle is unfinished: vouchsafe resume {}", spent.id);
                let end = spent.state()?.outcome.map_or(TaskEnd::Blocked { reason }, |outcome| {
                    TaskEnd::Unaccepted { outcome: Outcome { stop_reason: StopReason::Cycles, ..outcome } }
                });
                StartingPoint::Ended(Some(spent.id), end)
            }
        })
    }

    /// Returns [`Timestamp::MAX`] if a dependency is still to be accepted.
    fn dependencies_changed(&self, task: &Task, queue: &QueueState) -> Option<Timestamp> {
        let changed = |name: &String| match &queue.tasks[name] {
            known if !known.end.as_ref().is_some_and(TaskEnd::is_accepted) => Some(Timestamp::MAX),
            known => Some(self.store.run(known.run.as_ref()?).state().ok()?.updated_at),
        };
        task.depends_on.iter().filter_map(changed).max()
    }

    /// Only a fleet's own run qualifies, since the frozen inputs of a local one hold this machine's config.
    fn is_same(
        &self,
        earlier_run: &PreviousRun,
        task: &Task,
        request: &RunRequest,
        queue: &QueueState,
    ) -> Result<bool> {
        let (repo, spec) = (self.repo(), &earlier_run.state.spec);
        let Some(placement) = earlier_run.folder.placement()? else { return Ok(false) };
        let TaskBase::Ready(base) = build_base(repo, &request.base, &queue.dependency_work(&task.name))?
        else {
            return Ok(false);
        };
        let frozen = FrozenInputs {
            settings: request.frozen.settings.at_home_in(&placement.settings),
            ..request.frozen.clone()
        };
        Ok(repo.tree_of(&base)? == repo.tree_of(&spec.base)?
            && earlier_run.folder.frozen(&spec.frozen_hash).is_ok_and(|stored| stored == frozen))
    }
}
