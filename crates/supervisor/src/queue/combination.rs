//! Drives the run that combines the work of a task's dependencies, where that conflicts.
//!
//! It redoes the later piece on top of the earlier ones, by its own contract and the commands of theirs. It is known by
//! what it combines, so there is only one, however many tasks need it and however often the queue is started.

use std::ops::ControlFlow;

use vouchsafe_core::{
    event::Event,
    id::short_digest,
    queue::{QueueState, TaskEnd, Work},
    run::Counters,
    state::RunState,
};
use vouchsafe_host::{
    error::Result,
    store::{Lock, RunFolder, Store},
};

use super::job::{Job, Start};
use crate::{
    Progress, Run, RunRequest,
    rework::{Rework, UNATTENDED_CYCLES},
    task_base::Conflict,
};

impl Job<'_> {
    /// Returns the work that takes the place of the piece that conflicts.
    pub fn combine(
        &self,
        pieces: &[(String, Work)],
        conflict: &Conflict,
    ) -> Result<ControlFlow<Start, Work>> {
        let (queue, store) = (self.shared.queue, &self.shared.queue.store);
        let combination = Combination::of(store, &queue.state(), &self.request, pieces, conflict)?;
        // Other tasks may need the same combination.
        let _lock = Lock::take(&store.lock_file(combination.name()), &self.shared.halted)?;
        let start = match combination.request.latest_run(store)? {
            Some(folder) => match self.resume_run(folder.clone())? {
                Start::Drive(run) => Ok(*run),
                _ => Err(folder.state()?),
            },
            None => {
                let folder = self.new_folder(&combination.request)?;
                let run = combination.create(store, folder)?;
                self.recorded(&run.state(), &Event::Started(Box::new(run.state().spec)));
                Ok(run)
            }
        };
        let state = match start {
            Ok(run) => {
                self.report_usage(&run.state());
                let Some(state) = self.drive(run)? else { return Ok(ControlFlow::Break(Start::Deferred)) };
                state
            }
            Err(ended) => ended,
        };
        if let Some(TaskEnd::Accepted { work }) = TaskEnd::of(&state) {
            return Ok(ControlFlow::Continue(work));
        }
        self.report_usage(&state);
        if self.shared.halted.is_cancelled() {
            return Ok(ControlFlow::Break(Start::Deferred));
        }
        let reason = format!("{}, and run {} could not combine them", conflict.reason, state.spec.id);
        Ok(ControlFlow::Break(Start::Ended(TaskEnd::Blocked { reason })))
    }
}

struct Combination {
    request: RunRequest,
    rework: Rework,
    /// This is the run whose work is redone.
    earlier: RunState,
}

impl Combination {
    /// It uses the agents and the config of `dependant`, since the work itself may be from another night or machine.
    fn of(
        store: &Store,
        queue: &QueueState,
        dependant: &RunRequest,
        pieces: &[(String, Work)],
        conflict: &Conflict,
    ) -> Result<Self> {
        let (repo, (name, work)) = (&dependant.repo, &pieces[conflict.index]);
        let run_of = |name: &String| queue.tasks[name].run.clone().unwrap_or_default();
        let rework = Rework {
            from: work.base.clone(),
            work: work.commit.clone(),
            tip: conflict.tip.clone(),
            reason: conflict.reason.clone(),
            others: pieces[..conflict.index].iter().map(|(name, _)| run_of(name)).collect(),
            ..Rework::default()
        };
        let folder = store.run(&run_of(name));
        let earlier = folder.state()?;
        let mut request = rework.request(store, repo, &folder, &earlier)?;
        request.generator.clone_from(&dependant.generator);
        if request.evaluator.is_some() && dependant.evaluator.is_some() {
            request.evaluator.clone_from(&dependant.evaluator);
        }

        let (frozen, own_file) = (&mut request.frozen, request.contract_path.take());
        let hidden = std::mem::take(&mut frozen.settings.sandbox.hide);
        frozen.settings.clone_from(&dependant.frozen.settings);
        frozen.settings.sandbox.hide.extend(hidden);
        frozen.settings.limits.max_cycles = UNATTENDED_CYCLES;
        (frozen.contract_text, frozen.proposal) = (String::new(), None);
        let key = short_digest(format!("{} {}", work.commit, repo.tree_of(&conflict.tip)?));
        for contract in frozen.original_contract.iter_mut().chain([&mut frozen.contract]) {
            (contract.id, contract.plan) = (Some(format!("combine-{key}")), None);
            contract.title = format!("Combine: {}", contract.title);
            contract.depends_on.clear();
            contract.forbidden.extend(own_file.clone().filter(|path| !path.starts_with('/')));
        }
        Ok(Self { request, rework, earlier })
    }

    fn name(&self) -> &str {
        self.request.frozen.contract.id.as_deref().unwrap_or_default()
    }

    fn create(self, store: &Store, folder: RunFolder) -> Result<Run> {
        let others = Some(self.rework.others.clone());
        self.rework.create(store, folder, (self.request, Counters::default()), &self.earlier, others)
    }
}
