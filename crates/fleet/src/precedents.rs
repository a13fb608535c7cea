//! What earlier runs mean for a task. It is decided at submission, since no worker knows them all.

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
    store::{Placed, RunFolder},
};
use vouchsafe_supervisor::{
    Foundation, RunRequest, carried_counters, lay_foundation,
    queue::{Precedent, is_cut_short},
};

use crate::Fleet;

pub(crate) enum Outset {
    New(Counters),
    /// This very task was cut short, and goes on with its turns and edits.
    Unfinished(RunFolder),
    Ended(Option<RunId>, TaskEnd),
}

impl Fleet {
    /// `queue` knows what is settled of the tasks before this one. In a resumed queue, an unaccepted end stands.
    pub(crate) fn outset(
        &self,
        task: &Task,
        order: &RunRequest,
        queue: &QueueState,
        is_resumed: bool,
    ) -> Result<Outset> {
        if order.frozen.contract.done {
            return Ok(Outset::Ended(None, TaskEnd::Skipped { run: None, work: None }));
        }
        if let Some(precedent) = Precedent::of(&self.store, order)? {
            let (changed, id) = (self.dependencies_changed(task, queue), &precedent.folder.id);
            if let Some(end) = precedent.skip(order, changed)? {
                return Ok(Outset::Ended(None, end));
            }
            if precedent.folder.is_driven() {
                let hint = format!("wait for it, or end it with `vouchsafe stop {id}`");
                return Err(HostError::refused(
                    format!("{} is under way already, as run {id}", task.name),
                    hint,
                ));
            }
            let is_cut_short = is_cut_short(&precedent.state);
            if is_cut_short
                && changed != Some(Timestamp::MAX)
                && self.is_same(&precedent, task, order, queue)?
            {
                return Ok(Outset::Unfinished(precedent.folder));
            }
            if let Some(end @ TaskEnd::Unaccepted { .. }) =
                TaskEnd::of(&precedent.state).filter(|_| is_resumed && !is_cut_short)
            {
                return Ok(Outset::Ended(Some(id.clone()), end));
            }
        }
        Ok(match carried_counters(&self.store, order)? {
            Ok(carried) => Outset::New(carried),
            Err(spent) => {
                let reason = format!("its last cycle is unfinished: vouchsafe resume {}", spent.id);
                let end = spent.state()?.outcome.map_or(TaskEnd::Blocked { reason }, |outcome| {
                    TaskEnd::Unaccepted { outcome: Outcome { stop_reason: StopReason::Cycles, ..outcome } }
                });
                Outset::Ended(Some(spent.id), end)
            }
        })
    }

    /// [`Timestamp::MAX`] if one of them is still to be accepted.
    fn dependencies_changed(&self, task: &Task, queue: &QueueState) -> Option<Timestamp> {
        let changed = |name: &String| match &queue.tasks[name] {
            known if !known.end.as_ref().is_some_and(TaskEnd::is_accepted) => Some(Timestamp::MAX),
            known => Some(self.store.run(known.run.as_ref()?).state().ok()?.updated_at),
        };
        task.depends_on.iter().filter_map(changed).max()
    }

    /// Only a fleet's own run qualifies: the bar of a local one holds this machine's config.
    fn is_same(
        &self,
        precedent: &Precedent,
        task: &Task,
        order: &RunRequest,
        queue: &QueueState,
    ) -> Result<bool> {
        let (repo, spec) = (self.repo(), &precedent.state.spec);
        let Some(placement) = precedent.folder.placement()? else { return Ok(false) };
        let Foundation::Laid(base) = lay_foundation(repo, &order.base, &queue.foundation(&task.name))? else {
            return Ok(false);
        };
        let frozen = FrozenInputs {
            settings: order.frozen.settings.at_home_in(&placement.settings),
            ..order.frozen.clone()
        };
        Ok(repo.tree_of(&base)? == repo.tree_of(&spec.base)?
            && precedent.folder.frozen(&spec.frozen_hash).is_ok_and(|stored| stored == frozen))
    }
}
