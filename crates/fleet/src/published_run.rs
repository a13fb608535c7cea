//! Drives a run with the same supervisor that a local queue uses, and publishes each step to the remote.

use std::{
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::Instant,
};

use vouchsafe_agents::Allowance;
use vouchsafe_core::{
    id::CommitId,
    queue::{Outage, TaskEnd},
    settings::Settings,
    state::RunState,
    turn::Role,
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::{Cancel, POLL},
    error::Result,
    project_secrets::secrets_for,
};
use vouchsafe_supervisor::{Run, Scheduler, announce_outcome};

use crate::{Job, checkpoint::Tracker, lease::Lease, publisher::Publisher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disposition {
    Ended,
    HandedBack,
    Superseded,
}

struct PublishedRun<'a, 'h> {
    job: &'a Job,
    tracker: &'a Tracker<'a>,
    publisher: Mutex<Publisher<'a, 'h>>,
    /// The snapshot that the run came with.
    begun_at: Option<CommitId>,
    cancel: Cancel,
    /// It is set before the run is cancelled for a stop or a spent budget.
    halt: OnceLock<StopReason>,
    /// Why nothing more can be published.
    cut_off: OnceLock<Result<Disposition>>,
}

/// `requested` holds the settings that came with the task.
pub(crate) fn drive_and_publish(
    job: &Job,
    lease: &mut Lease,
    run: Run,
    requested: &Settings,
) -> Result<Disposition> {
    let (folder, frozen, start) = (run.folder().clone(), run.frozen().clone(), run.state());
    let verb = if start.cycles.is_empty() && !start.turn_unfinished { "starting" } else { "going on with" };
    job.ui.info(&format!("run {}: {verb} \"{}\"", start.spec.id, start.spec.contract.title));
    let shown = job.ui.progress(&folder.id);
    let tracker = Tracker::new(folder.journal(), &start, &job.used, &*shown);
    let secrets = secrets_for(job.fleet.repo(), &folder, &frozen);
    let mut published = PublishedRun {
        job,
        tracker: &tracker,
        publisher: Mutex::new(Publisher::new(job, lease, folder.clone(), &start, secrets)?),
        begun_at: tracker.checkpoints().step.snapshot,
        cancel: job.shutdown.child(),
        halt: OnceLock::new(),
        cut_off: OnceLock::new(),
    };
    let driven = published.drive(run);
    let disposition = published.cut_off.take().unwrap_or_else(|| published.release(driven, requested))?;

    let state = folder.state()?;
    let delivered = state.outcome.as_ref().and_then(|outcome| outcome.branch.as_ref()).zip(state.accepted());
    match (disposition, delivered) {
        (Disposition::Ended, _) => announce_outcome(&job.fleet.store, &folder, &state, &frozen, &tracker),
        (_, Some((branch, commit))) => job.fleet.repo().delete_branch(branch, commit)?,
        _ => {}
    }
    Ok(disposition)
}

impl<'a, 'h> PublishedRun<'a, 'h> {
    fn drive(&self, run: Run) -> Result<RunState> {
        thread::scope(|scope| {
            let driving = scope.spawn(|| run.drive_under(self, &self.cancel, self.tracker));
            let mut last_poll = Instant::now();
            while !driving.is_finished() {
                let is_due = last_poll.elapsed() >= self.job.poll_interval;
                self.catch_up(is_due);
                if is_due {
                    last_poll = Instant::now();
                }
                thread::sleep(POLL);
            }
            driving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn publisher(&self) -> MutexGuard<'_, Publisher<'a, 'h>> {
        self.publisher.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the latest step is on the remote, however long that is down, or once the run is cancelled.
    fn catch_up(&self, with_poll: bool) {
        let publisher = &mut *self.publisher();
        if self.cut_off.get().is_some() {
            return;
        }
        match self.exchange(publisher, with_poll) {
            Ok(true) => {}
            lost => {
                let _ = self.cut_off.set(lost.map(|_| Disposition::Superseded));
                self.cancel.cancel();
            }
        }
    }

    /// Returns false if the run was taken over.
    fn exchange(&self, publisher: &mut Publisher, with_poll: bool) -> Result<bool> {
        if with_poll && !publisher.poll()? {
            return Ok(false);
        }
        if let Some(reason) = publisher.halt {
            let _ = self.halt.set(reason);
            self.cancel.cancel();
        }
        let step = self.tracker.checkpoints().step;
        if !with_poll && publisher.has_published(&step) {
            return Ok(true);
        }
        // Edits that came with the run are stale once they are part of a snapshot.
        publisher.publish(&step, step.snapshot == self.begun_at)
    }

    fn release(&self, driven: Result<RunState>, requested: &Settings) -> Result<Disposition> {
        let (checkpoints, publisher) = (self.tracker.checkpoints(), &mut *self.publisher());
        let state = match driven {
            Ok(state) => state,
            Err(error) => return publisher.publish(&checkpoints.step, false).and(Err(error)),
        };
        let stop_reason = state.outcome.as_ref().map(|outcome| outcome.stop_reason);
        let is_shutting_down = stop_reason == Some(StopReason::User)
            && self.job.shutdown.is_cancelled()
            && self.halt.get().is_none();
        let outage = Outage::of(&state);
        let may_work_elsewhere =
            outage.as_ref().is_some_and(|it| it.allows_restart(publisher.lease.claim.faults));
        if let Some(outage) = &outage {
            let problem = publisher.leaks.secrets.redact(&outage.reason).into_owned();
            self.job.warn(&problem);
            publisher.lease.claim.problem = Some(problem);
            publisher.lease.claim.faults += 1;
        }
        tracing::debug!(
            ?stop_reason,
            is_shutting_down,
            may_work_elsewhere,
            "deciding whether to hand the run back"
        );
        let (disposition, is_ours) = if is_shutting_down || may_work_elsewhere {
            (
                Disposition::HandedBack,
                publisher.release(
                    &checkpoints.hand_back,
                    checkpoints.hand_back.in_turn && checkpoints.last.in_turn,
                    None,
                )?,
            )
        } else {
            (
                Disposition::Ended,
                publisher.release(&checkpoints.last, checkpoints.last.in_turn, TaskEnd::of(&state))?,
            )
        };
        // An agent that the task did not name is the one that this worker gives every such task.
        let named = |role| if role == Role::Generator { &requested.generator } else { &requested.evaluator };
        if outage.is_some_and(|outage| named(outage.role).is_none()) {
            self.job.suspend_worker.cancel();
        }
        Ok(if is_ours { disposition } else { Disposition::Superseded })
    }
}

impl Scheduler for PublishedRun<'_, '_> {
    /// Checks may be what kills the machine, so the turn's work leaves it first.
    fn checking(&self, _: &Cancel, checks: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.catch_up(false);
        checks()
    }

    fn before_call(&self) {
        self.catch_up(true);
    }

    /// An outcome is not final until the remote has it.
    fn is_outcome_final(&self) -> bool {
        false
    }

    /// Only the workflow knows what other runs have used, so this holds one run to the queue's whole budget.
    fn cap(&self, own: Allowance) -> Allowance {
        own.within(&self.job.assignment.limits, self.tracker.checkpoints().last.usage)
    }

    fn stop_reason(&self) -> StopReason {
        self.halt.get().copied().unwrap_or(StopReason::User)
    }
}
