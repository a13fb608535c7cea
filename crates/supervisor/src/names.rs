//! Finds what the user means by a name: a run's id or a part of it, a task's name, or a queue's id.

use vouchsafe_core::{
    queue::{QueueState, is_filed_as},
    run::RunSpec,
    text::list,
};
use vouchsafe_host::store::{QueueFolder, RunFolder};

use crate::{
    context::Context,
    failure::{Failure, Result},
};

impl Context {
    /// Returns the run of that name, or the latest of this repository. Outside one, it is the latest of all.
    pub fn run(&self, name: Option<&str>) -> Result<RunFolder> {
        let Some(name) = name else {
            return self.runs()?.into_iter().rfind(RunFolder::exists).ok_or_else(|| {
                Failure::input(
                    "there are no runs here yet",
                    "start one with `vouchsafe run`, or list all with `vouchsafe status --all`",
                )
            });
        };
        match self.queue_named(name)? {
            Some(queue) => self.only_run(&queue),
            None => self.run_named(name),
        }
    }

    /// A queue's id stands for the runs of its tasks.
    pub fn runs_named(&self, names: &[String]) -> Result<Vec<RunFolder>> {
        let mut runs = Vec::new();
        for name in names {
            match self.queue_named(name)? {
                Some(queue) => runs.extend(queue.state()?.runs().map(|id| self.store.run(id))),
                None => runs.push(self.run_named(name)?),
            }
        }
        Ok(runs)
    }

    /// Returns `None` if `name` is not meant as a queue's id. A task's name may begin as those do.
    pub fn queue_named(&self, name: &str) -> Result<Option<QueueFolder>> {
        match self.find_here_or_in_fleet(|| self.store.find_queue(name)) {
            Err(_) if self.latest_run_of_task(name)?.is_some() => Ok(None),
            found => found,
        }
    }

    /// What is about one run can be asked of a queue only if it has one.
    pub fn only_run(&self, queue: &QueueFolder) -> Result<RunFolder> {
        let state = queue.state()?;
        if let [Some(only)] = state.tasks.values().map(|task| task.run.as_ref()).collect::<Vec<_>>()[..] {
            return Ok(self.store.run(only));
        }
        let names: Vec<_> = state.spec.tasks.iter().map(|task| &task.name).collect();
        Err(Failure::input(
            format!("that is about one run, and {} is a queue", queue.id),
            format!("name one of its runs, or one of its tasks: {}", list(&names, 10)),
        ))
    }

    /// Returns this checkout's queues that are running, or outside one all of them, oldest first.
    pub fn live_queues(&self) -> Vec<(QueueFolder, QueueState)> {
        let repo = self.repo().ok();
        let live = self.store.all_queues().into_iter().filter(QueueFolder::is_driven);
        live.filter_map(|queue| queue.state().ok().map(|state| (queue, state)))
            .filter(|(_, state)| repo.as_ref().is_none_or(|repo| repo.root() == state.spec.repository))
            .collect()
    }

    fn run_named(&self, name: &str) -> Result<RunFolder> {
        // The run may be of this repository, from before it was moved.
        let _ = self.repo();
        if let Some(run) = self.store.find(name).ok().filter(|run| run.id.as_str() == name) {
            return Ok(run);
        }
        match self.latest_run_of_task(name)? {
            Some(run) => Ok(run),
            None => self.find_here_or_in_fleet(|| self.store.find(name)),
        }
    }

    /// While a task waits in a queue, its name does not mean the run of an earlier night.
    fn latest_run_of_task(&self, name: &str) -> Result<Option<RunFolder>> {
        for (queue, state) in self.live_queues() {
            let mut tasks = state.spec.tasks.iter();
            let named = tasks.find(|task| task.name == name || is_filed_as(task.path.as_deref(), name));
            if named
                .map(|task| &state.tasks[&task.name])
                .is_some_and(|it| it.run.is_none() && it.end.is_none())
            {
                return Err(Failure::input(
                    format!("{name} has not started yet in queue {}", queue.id),
                    "to change it, edit its contract and run its folder again",
                ));
            }
        }
        let is_meant = |run: &RunFolder| run.state().is_ok_and(|state| is_task_named(&state.spec, name));
        Ok(self.runs()?.into_iter().rfind(is_meant))
    }
}

/// A task is named by its `id`, by its file, or as its branch is.
fn is_task_named(spec: &RunSpec, name: &str) -> bool {
    let contract = &spec.contract;
    let in_plan = contract.plan.as_ref().and_then(|plan| name.strip_prefix(plan.as_str())?.strip_prefix('/'));
    contract.id.as_deref() == Some(in_plan.unwrap_or(name))
        || is_filed_as(spec.contract_path.as_deref(), name)
        || spec.branch_name() == name.trim_start_matches("vouchsafe/")
}
