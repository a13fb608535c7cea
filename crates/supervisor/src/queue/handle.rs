//! Creates or reopens a queue, and holds its journal.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use vouchsafe_core::{
    frozen::FrozenInputs,
    queue::{QueueEvent, QueueLimits, QueueSpec, QueueState, Task},
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::Repo,
    process::open_files,
    site::secrets_of,
    store::{QueueFolder, QueueJournal, Store},
};

use super::task_list::{StoredRequest, TaskList};
use crate::run_files::is_edited;

/// A queue that this process has the right to drive.
pub struct Queue {
    pub(super) store: Store,
    pub(super) repo: Repo,
    pub(super) folder: QueueFolder,
    /// These are the first task's inputs, for what all tasks share: notifiers and secrets.
    pub(super) frozen: FrozenInputs,
    journal_and_state: Mutex<(QueueJournal, QueueState)>,
    pub(super) changed: Condvar,
}

impl Queue {
    /// Freezes every run request, so that the night goes by the contracts as they were in the evening.
    pub fn create(store: &Store, task_list: TaskList, limits: QueueLimits) -> Result<Self> {
        open_files::check(task_list.tasks.len().min(limits.jobs as usize))?;
        let (_, first) = task_list
            .tasks
            .first()
            .ok_or_else(|| HostError::refused("there are no tasks", "name a contract"))?;
        let (repo, base, frozen) = (first.repo.clone(), first.base.clone(), first.frozen.clone());
        let (folder, secrets) = (store.create_queue()?, secrets_of(repo.root(), &frozen));
        let freeze = |(task, order): (Task, _)| {
            let title = secrets.redact(&task.title).into_owned();
            Ok(Task { order: folder.freeze(&StoredRequest::of(order))?, title, ..task })
        };
        let tasks = task_list.tasks.into_iter().map(freeze).collect::<Result<_>>()?;
        repo.keep(&folder.id.git_ref("base"), &base)?;
        let spec =
            QueueSpec { id: folder.id.clone(), repository: repo.root().to_owned(), base, tasks, limits };
        let mut journal = folder.open(secrets)?;
        journal.append(&QueueEvent::Started(Box::new(spec)))?;
        store.register_queue(&repo, &folder)?;
        Self::assemble(store, repo, folder, frozen, journal)
    }

    pub fn resume(store: &Store, folder: QueueFolder, limits: QueueLimits) -> Result<Self> {
        let spec = folder.state()?.spec;
        open_files::check(spec.tasks.len().min(limits.jobs as usize))?;
        let repo = Repo::discover(&spec.repository)?;
        let frozen = folder.order::<StoredRequest>(spec.tasks.first().map_or("", |task| &task.order))?.frozen;
        let mut journal = folder.open(secrets_of(repo.root(), &frozen))?;
        journal.append(&QueueEvent::Resumed(limits))?;
        store.register_queue(&repo, &folder)?;
        Self::assemble(store, repo, folder, frozen, journal)
    }

    fn assemble(
        store: &Store,
        repo: Repo,
        folder: QueueFolder,
        frozen: FrozenInputs,
        journal: QueueJournal,
    ) -> Result<Self> {
        let journal_and_state = Mutex::new((journal, folder.state()?));
        Ok(Self { store: store.clone(), repo, folder, frozen, journal_and_state, changed: Condvar::new() })
    }

    /// Names the logins that pay for the tasks. It reads one task for each set of providers.
    pub fn logins(&self) -> Result<BTreeSet<String>> {
        let mut tasks = self.state().spec.tasks;
        tasks.sort_by(|one, other| one.providers.cmp(&other.providers));
        tasks.dedup_by(|one, other| one.providers == other.providers);
        let mut logins = BTreeSet::new();
        for task in tasks {
            logins.extend(self.folder.order::<StoredRequest>(&task.order)?.disclosure().logins);
        }
        Ok(logins)
    }

    pub fn folder(&self) -> &QueueFolder {
        &self.folder
    }

    pub fn state(&self) -> QueueState {
        self.read(QueueState::clone)
    }

    pub(super) fn read<T>(&self, look: impl FnOnce(&QueueState) -> T) -> T {
        look(&self.journal_and_state().1)
    }

    pub(super) fn journal_and_state(&self) -> MutexGuard<'_, (QueueJournal, QueueState)> {
        self.journal_and_state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns the files of the unaccepted tasks that were edited since the queue, or their run, froze them.
pub fn edited_tasks(store: &Store, folder: &QueueFolder, state: &QueueState) -> Vec<String> {
    let edited = |task: &Task| {
        let (path, own) =
            (task.path.as_ref()?, Some(&state.tasks[&task.name]).filter(|it| it.is_replaceable())?);
        let frozen = match own.run.as_ref().map(|id| store.run(id)) {
            Some(run) => run.frozen(&run.state().ok()?.spec.frozen_hash).ok()?,
            None => folder.order::<StoredRequest>(&task.order).ok()?.frozen,
        };
        is_edited(&state.spec.repository, path, &frozen).then(|| path.clone())
    };
    state.spec.tasks.iter().filter_map(edited).collect()
}
