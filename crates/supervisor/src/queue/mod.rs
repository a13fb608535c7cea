//! Drives a queue on this machine: asks core what is next, and gives each task a thread.

mod additions;
mod combination;
mod dry_run;
mod handle;
mod job;
mod later_passes;
mod overlaps;
mod previous_run;
mod semaphore;
mod shared;
mod summary;
mod task_list;

use std::{sync::atomic::AtomicUsize, thread};

use jiff::Timestamp;
use vouchsafe_core::queue::{QueueEvent, QueueState, QueueStep};
use vouchsafe_host::{cancel::Cancel, process::open_files, project_secrets::secrets_of, site::Pool, trace};

pub use self::{
    additions::{Added, add_to_live_queue},
    dry_run::{Forecast, forecast_tasks},
    handle::{Queue, edited_tasks},
    later_passes::{current_state, freed_by},
    overlaps::warn_of_overlaps,
    previous_run::{PreviousRun, is_cut_short},
    summary::{add_to_digest, announce_end, describe, digest, headline},
    task_list::TaskList,
};
use self::{
    job::Job,
    semaphore::Semaphore,
    shared::{LOOK_AT_RUNS, SharedState, TICK},
};
pub use crate::progress::QueueProgress;

impl Queue {
    /// Drives the queue until no task can start and none is running. A task's failure is its own, so there is no
    /// error.
    pub fn drive(&self, stop: &Cancel, progress: &dyn QueueProgress) -> QueueState {
        let limits = self.read(|state| state.limits.clone());
        let shared = &SharedState {
            queue: self,
            progress,
            halted: Cancel::default(),
            check_slots: Semaphore::new(limits.check_jobs),
            pool: Pool::open(&self.store).ok(),
            awaiting_room: AtomicUsize::new(0),
        };
        let _log = trace::log_in(&self.folder.path, &secrets_of(self.repo.root(), &self.frozen)).entered();
        let mut looked_at = Timestamp::now();
        thread::scope(|scope| {
            loop {
                shared.listen(stop);
                if Timestamp::now().duration_since(looked_at) >= LOOK_AT_RUNS {
                    shared.notice_later_passes(&mut looked_at);
                }
                let journal_and_state = self.journal_and_state();
                let step = journal_and_state.1.next_step(Timestamp::now());
                if matches!(step, QueueStep::Wait { .. }) {
                    drop(self.changed.wait_timeout(journal_and_state, TICK));
                    continue;
                }
                drop(journal_and_state);
                tracing::debug!(?step, "the queue's next step");
                match step {
                    QueueStep::Start { task: name } => {
                        let (task, tasks) = self.read(|state| {
                            (
                                state.spec.tasks.iter().find(|task| task.name == name).cloned(),
                                state.tasks.len(),
                            )
                        });
                        let task = task.expect("core names a task of the queue");
                        open_files::raise_for(tasks.min(limits.jobs as usize));
                        shared.record(QueueEvent::TaskStarted { task: name });
                        scope.spawn(move || shared.record(Job::carry_out(shared, &task)));
                    }
                    QueueStep::Halt(reason) => shared.halt(reason),
                    QueueStep::Finish if shared.notice_later_passes(&mut looked_at) => {}
                    QueueStep::Finish => shared.record(QueueEvent::Finished {}),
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
}
