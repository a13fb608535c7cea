//! What the threads of a queue's tasks share.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use vouchsafe_core::{
    queue::{Pause, QueueEvent},
    verdict::StopReason,
};
use vouchsafe_host::{cancel::Cancel, disk, site::Pool, store::Request};

use super::{handle::Queue, later_passes, semaphore::Semaphore};
use crate::progress::QueueProgress;

/// How often the clock and the inbox are looked at when nothing else happens.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// How often the queue looks whether a person has taken an unaccepted run to a pass.
pub(super) const LOOK_AT_RUNS: SignedDuration = SignedDuration::from_secs(2);

/// What the tasks share while a queue is driven.
pub(super) struct SharedState<'a> {
    pub queue: &'a Queue,
    pub progress: &'a dyn QueueProgress,
    /// It is cancelled once the reason is recorded.
    pub halted: Cancel,
    pub check_slots: Semaphore,
    /// Without it, each task makes worktrees of its own.
    pub pool: Option<Pool>,
    /// How many tasks wait for a full disk to empty.
    pub awaiting_room: AtomicUsize,
}

impl SharedState<'_> {
    /// If the journal cannot be written, the queue pauses. What it misses is in the journals of the runs.
    pub fn record(&self, event: QueueEvent) {
        let (journal, state) = &mut *self.queue.journal_and_state();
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
    pub fn await_room(&self) -> bool {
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

    pub fn listen(&self, stop: &Cancel) {
        for pending in self.queue.folder.inbox().pending_requests() {
            match &pending.request {
                // Their sender starts a new queue, once this one has ended.
                Request::Add { .. } if self.queue.read(|state| state.finished || state.halt.is_some()) => {
                    continue;
                }
                Request::Add { tasks } if tasks.is_empty() => {}
                Request::Add { tasks } => self.record(QueueEvent::TasksAdded { tasks: tasks.clone() }),
                Request::Stop => self.halt(StopReason::User),
                Request::Wake => self.wake(),
                Request::Steer { .. } => {}
            }
            pending.discard();
        }
        if stop.is_cancelled() {
            self.halt(StopReason::User);
        }
    }

    /// Records the passes since `looked_at`, and returns whether there were any.
    pub fn notice_later_passes(&self, looked_at: &mut Timestamp) -> bool {
        // The times of files are coarser than the clock.
        let since = std::mem::replace(looked_at, Timestamp::now()) - LOOK_AT_RUNS;
        let events = later_passes::events(&self.queue.store, &self.queue.state(), since);
        let has_any = !events.is_empty();
        events.into_iter().for_each(|event| self.record(event));
        has_any
    }

    pub fn halt(&self, reason: StopReason) {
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
