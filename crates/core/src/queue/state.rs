//! A queue's state is a fold over its journal.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    GraphError, Pause, QueueEvent, QueueLimits, QueueRecord, QueueSpec, Task, TaskEnd, Work, arrange,
};
use crate::{id::RunId, usage::Usage, verdict::StopReason};

#[derive(Clone, Debug, PartialEq)]
pub struct QueueState {
    pub spec: QueueSpec,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    /// The limits in force, which a `resume` may have changed.
    pub limits: QueueLimits,
    /// Every task is here, by its name.
    pub tasks: BTreeMap<String, TaskState>,
    /// These runs combine the work of dependencies, and have used this much.
    pub combinations: BTreeMap<RunId, Usage>,
    /// What tasks had used before an edited contract took their place.
    replaced: Usage,
    pub pauses: Vec<Pause>,
    pub halt: Option<StopReason>,
    pub finished: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskState {
    pub running: bool,
    /// Starting a task that has a run resumes that run.
    pub run: Option<RunId>,
    pub usage: Usage,
    /// This is the last combination that the task has waited for since it started.
    pub combination: Option<RunId>,
    pub deferrals: u32,
    pub end: Option<TaskEnd>,
}

impl TaskState {
    /// Whether an edited contract may take the task's place.
    pub fn is_replaceable(&self) -> bool {
        !self.running && !self.end.as_ref().is_some_and(TaskEnd::is_accepted)
    }
}

impl QueueState {
    pub fn new(spec: QueueSpec, at: Timestamp) -> Self {
        Self {
            started_at: at,
            updated_at: at,
            limits: spec.limits.clone(),
            tasks: spec.tasks.iter().map(|task| (task.name.clone(), TaskState::default())).collect(),
            combinations: BTreeMap::new(),
            replaced: Usage::default(),
            pauses: Vec::new(),
            halt: None,
            finished: false,
            spec,
        }
    }

    /// Returns `None` unless the first record starts a queue.
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a QueueRecord>) -> Option<Self> {
        let mut records = records.into_iter();
        let QueueRecord { at, event: QueueEvent::Started(spec), .. } = records.next()? else { return None };
        let mut state = Self::new((**spec).clone(), *at);
        records.for_each(|record| state.apply(record.at, &record.event));
        Some(state)
    }

    pub fn apply(&mut self, at: Timestamp, event: &QueueEvent) {
        self.updated_at = at;
        self.pauses.retain(|pause| pause.until.is_none_or(|until| until > at));
        match event {
            QueueEvent::Started(_) => {}
            QueueEvent::TasksAdded { tasks } => self.add(tasks),
            QueueEvent::TaskStarted { task } => {
                self.amend(task, |task| (task.running, task.combination) = (true, None));
            }
            QueueEvent::Combining { task, run, usage } => {
                self.combinations.insert(run.clone(), *usage);
                self.amend(task, |task| task.combination = Some(run.clone()));
            }
            QueueEvent::TaskReopened { task } => self.amend(task, |task| task.end = None),
            QueueEvent::RunOpened { task, run } => self.amend(task, |task| task.run = Some(run.clone())),
            QueueEvent::Used { task, usage } => self.amend(task, |task| task.usage = *usage),
            QueueEvent::TaskEnded { task, end } => self.amend(task, |task| {
                if let TaskEnd::Skipped { run, .. } = end {
                    task.run.clone_from(run);
                }
                (task.running, task.end) = (false, Some(end.clone()));
            }),
            QueueEvent::TaskDeferred { task } => {
                self.amend(task, |task| (task.running, task.deferrals) = (false, task.deferrals + 1));
            }
            QueueEvent::Paused(pause) => self.pauses.push(pause.clone()),
            QueueEvent::Woken {} => self.pauses.retain(|pause| pause.until.is_none()),
            QueueEvent::Halted { reason } => self.halt = self.halt.or(Some(*reason)),
            QueueEvent::Finished {} => self.finished = true,
            QueueEvent::Resumed(limits) => {
                (self.limits, self.halt, self.finished) = (limits.clone(), None, false);
                self.pauses.clear();
                for task in self.tasks.values_mut() {
                    task.end.take_if(|end| !end.is_accepted());
                    (task.running, task.deferrals) = (false, 0);
                }
            }
        }
    }

    /// Returns the queue's tasks as they would be with `added`, each after those that it depends on.
    pub fn tasks_with<'a>(&self, added: impl IntoIterator<Item = &'a Task>) -> Result<Vec<Task>, GraphError> {
        let mut tasks = self.spec.tasks.clone();
        for task in added {
            match tasks.iter_mut().find(|known| known.name == task.name) {
                Some(known) => known.clone_from(task),
                None => tasks.push(task.clone()),
            }
        }
        arrange(tasks)
    }

    /// The queue may have moved on since the tasks were sent. Their sender reads from the state which were taken.
    fn add(&mut self, sent: &[Task]) {
        let is_welcome = |task: &&Task| {
            self.tasks.get(&task.name).is_none_or(TaskState::is_replaceable)
                && !self.spec.tasks.contains(task)
        };
        let added: Vec<_> = sent.iter().filter(is_welcome).collect();
        let Ok(tasks) = self.tasks_with(added.iter().copied()) else { return };
        self.spec.tasks = tasks;
        for task in added {
            let earlier = self.tasks.insert(task.name.clone(), TaskState::default());
            self.replaced = self.replaced + earlier.unwrap_or_default().usage;
        }
    }

    fn amend(&mut self, name: &str, change: impl FnOnce(&mut TaskState)) {
        if let Some(task) = self.tasks.get_mut(name) {
            change(task);
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunId> {
        self.spec
            .tasks
            .iter()
            .filter_map(|task| self.tasks[&task.name].run.as_ref())
            .chain(self.combinations.keys())
    }

    pub fn usage(&self) -> Usage {
        self.tasks
            .values()
            .map(|task| task.usage)
            .chain(self.combinations.values().copied())
            .chain([self.replaced])
            .sum()
    }

    /// Returns the accepted work that a task builds on, directly or not. Each piece comes after those that it
    /// builds on.
    pub fn dependency_work(&self, name: &str) -> Vec<(String, Work)> {
        let mut wanted = BTreeSet::from([name]);
        let mut pieces = Vec::new();
        for task in self.spec.tasks.iter().rev() {
            if wanted.contains(task.name.as_str()) {
                wanted.extend(task.depends_on.iter().map(String::as_str));
                let work = self.tasks[&task.name].end.as_ref().and_then(TaskEnd::work);
                pieces
                    .extend(work.filter(|_| task.name != name).map(|work| (task.name.clone(), work.clone())));
            }
        }
        pieces.reverse();
        pieces
    }
}
