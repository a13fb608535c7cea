//! Drives a queue on this machine: asks core what is next, and gives each task a thread.

mod agenda;
mod job;
mod precedent;
mod rehearsal;
mod seats;
mod summary;

use std::{
    collections::BTreeSet,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use jiff::Timestamp;
use vouchsafe_core::{
    frozen::FrozenInputs,
    queue::{Pause, QueueEvent, QueueLimits, QueueSpec, QueueState, QueueStep, Task},
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    disk,
    error::{HostError, Result},
    git::Repo,
    process::open_files,
    site::{Pool, secrets_of},
    store::{QueueFolder, QueueJournal, Request, Store},
};

pub use self::{
    agenda::Agenda,
    precedent::{Precedent, is_cut_short},
    rehearsal::{Prospect, rehearse},
    summary::{add_to_digest, announce_end, describe, digest, headline},
};
use self::{agenda::Ticket, job::Job, seats::Seats};
pub use crate::progress::QueueProgress;

/// How often the clock and the inbox are looked at when nothing else happens.
const TICK: Duration = Duration::from_millis(100);

/// A queue that this process has the right to drive.
pub struct Queue {
    store: Store,
    repo: Repo,
    folder: QueueFolder,
    /// The first task's, for what all share: notifiers and secrets.
    frozen: FrozenInputs,
    book: Mutex<(QueueJournal, QueueState)>,
    changed: Condvar,
}

/// What the tasks share while a queue is driven.
struct Session<'a> {
    queue: &'a Queue,
    progress: &'a dyn QueueProgress,
    /// Cancelled once the reason is recorded.
    halted: Cancel,
    check_seats: Seats,
    /// Without it, each task makes worktrees of its own.
    pool: Option<Pool>,
    /// How many tasks wait for a full disk to empty.
    awaiting_room: AtomicUsize,
}

impl Queue {
    /// Freezes every order, so that the night goes by the contracts as they were in the evening.
    pub fn create(store: &Store, agenda: Agenda, limits: QueueLimits) -> Result<Self> {
        open_files::check(agenda.tasks.len().min(limits.jobs as usize))?;
        let (_, first) = agenda
            .tasks
            .first()
            .ok_or_else(|| HostError::refused("there are no tasks", "name a contract"))?;
        let (repo, base, frozen) = (first.repo.clone(), first.base.clone(), first.frozen.clone());
        let (folder, secrets) = (store.create_queue()?, secrets_of(repo.root(), &frozen));
        let freeze = |(task, order): (Task, _)| {
            let title = secrets.redact(&task.title).into_owned();
            Ok(Task { order: folder.freeze(&Ticket::of(order))?, title, ..task })
        };
        let tasks = agenda.tasks.into_iter().map(freeze).collect::<Result<_>>()?;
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
        let frozen = folder.order::<Ticket>(spec.tasks.first().map_or("", |task| &task.order))?.frozen;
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
        let book = Mutex::new((journal, folder.state()?));
        Ok(Self { store: store.clone(), repo, folder, frozen, book, changed: Condvar::new() })
    }

    /// Names the logins that pay for the tasks. It reads one task for each set of providers.
    pub fn logins(&self) -> Result<BTreeSet<String>> {
        let mut tasks = self.state().spec.tasks;
        tasks.sort_by(|one, other| one.providers.cmp(&other.providers));
        tasks.dedup_by(|one, other| one.providers == other.providers);
        let mut logins = BTreeSet::new();
        for task in tasks {
            logins.extend(self.folder.order::<Ticket>(&task.order)?.disclosure().logins);
        }
        Ok(logins)
    }

    pub fn folder(&self) -> &QueueFolder {
        &self.folder
    }

    pub fn state(&self) -> QueueState {
        self.read(QueueState::clone)
    }

    /// Until no task can start and none is running. A failure of one task is its own, so there is no error.
    pub fn drive(&self, stop: &Cancel, progress: &dyn QueueProgress) -> QueueState {
        let QueueState { spec: QueueSpec { tasks, .. }, limits, .. } = self.state();
        let session = &Session {
            queue: self,
            progress,
            halted: Cancel::default(),
            check_seats: Seats::new(limits.check_jobs),
            pool: Pool::of_queue(&self.store, &self.folder.id).ok().flatten(),
            awaiting_room: AtomicUsize::new(0),
        };
        open_files::raise_for(tasks.len().min(limits.jobs as usize));
        thread::scope(|scope| {
            loop {
                session.listen(stop);
                let book = self.book();
                let step = book.1.next_step(Timestamp::now());
                if matches!(step, QueueStep::Wait { .. }) {
                    drop(self.changed.wait_timeout(book, TICK));
                    continue;
                }
                drop(book);
                match step {
                    QueueStep::Start { task: name } => {
                        let task = tasks
                            .iter()
                            .find(|task| task.name == name)
                            .expect("core names a task of the queue");
                        session.record(QueueEvent::TaskStarted { task: name });
                        scope.spawn(move || session.record(Job::carry_out(session, task)));
                    }
                    QueueStep::Halt(reason) => session.halt(reason),
                    QueueStep::Finish => session.record(QueueEvent::Finished {}),
                    QueueStep::Wait { .. } | QueueStep::Done => break,
                }
            }
        });
        self.state()
    }

    /// Writes the digest's page and tells the notifiers. Returns the digest as text.
    pub fn conclude(&self, progress: &dyn QueueProgress) -> String {
        summary::conclude(self, progress)
    }

    fn read<T>(&self, look: impl FnOnce(&QueueState) -> T) -> T {
        look(&self.book().1)
    }

    fn book(&self) -> MutexGuard<'_, (QueueJournal, QueueState)> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session<'_> {
    /// If the journal cannot be written, the queue pauses. What it misses is in the journals of the runs.
    fn record(&self, event: QueueEvent) {
        let (journal, state) = &mut *self.queue.book();
        let is_paused = state.pause_of(&[], Timestamp::now()).is_some();
        let failure = journal.append(&event).err().filter(|_| !is_paused);
        let pause = failure.map(|error| {
            QueueEvent::Paused(Pause { provider: None, until: None, reason: error.to_string() })
        });
        for event in [event].into_iter().chain(pause) {
            state.apply(Timestamp::now(), &event);
            self.progress.recorded(state, &event);
        }
        self.queue.changed.notify_all();
    }

    /// Returns whether the disk has room. It waits while another task runs, whose temporary files may be what fills it.
    fn await_room(&self) -> bool {
        let has_room = || disk::ensure_room(&self.queue.store, &self.queue.repo).is_ok();
        let running = || self.queue.read(|state| state.tasks.values().filter(|task| task.running).count());
        self.awaiting_room.fetch_add(1, Ordering::SeqCst);
        while !has_room()
            && running() > self.awaiting_room.load(Ordering::SeqCst)
            && self.halted.sleep(TICK).is_ok()
        {}
        self.awaiting_room.fetch_sub(1, Ordering::SeqCst);
        has_room()
    }

    fn listen(&self, stop: &Cancel) {
        for letter in self.queue.folder.inbox().letters() {
            match letter.request {
                Request::Stop => self.halt(StopReason::User),
                Request::Wake => self.wake(),
                Request::Steer { .. } => {}
            }
            letter.discard();
        }
        if stop.is_cancelled() {
            self.halt(StopReason::User);
        }
    }

    fn halt(&self, reason: StopReason) {
        if !self.halted.is_cancelled() {
            self.record(QueueEvent::Halted { reason });
            self.halted.cancel();
        }
    }

    fn wake(&self) {
        self.record(QueueEvent::Woken {});
        let state = self.queue.state();
        for run in state.tasks.values().filter(|task| task.running).filter_map(|task| task.run.as_ref()) {
            if let Err(error) = self.queue.store.run(run).inbox().post(Request::Wake) {
                self.progress.warning(&error.to_string());
            }
        }
    }
}
