//! Drives a run with the very supervisor that a local queue uses, and keeps the remote in step with it.

use std::{
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::Instant,
};

use vouchsafe_agents::Allowance;
use vouchsafe_core::{
    id::Oid,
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
use vouchsafe_supervisor::{Governor, Run, announce_outcome};

use crate::{Shift, checkpoint::Tracker, holding::Holding, publisher::Publisher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kept {
    Ended,
    HandedBack,
    Superseded,
}

struct Keeper<'a, 'h> {
    shift: &'a Shift,
    tracker: &'a Tracker<'a>,
    publisher: Mutex<Publisher<'a, 'h>>,
    /// The snapshot that the run came with.
    begun_at: Option<Oid>,
    cancel: Cancel,
    /// Set before the run is cancelled for a stop or a spent budget.
    halt: OnceLock<StopReason>,
    /// Why nothing more can be published.
    cut_off: OnceLock<Result<Kept>>,
}

/// `asked` are the settings that came with the task.
pub(crate) fn keep(shift: &Shift, holding: &mut Holding, run: Run, asked: &Settings) -> Result<Kept> {
    let (folder, frozen, start) = (run.folder().clone(), run.frozen().clone(), run.state());
    let verb = if start.cycles.is_empty() && !start.turn_unfinished { "starting" } else { "going on with" };
    shift.crew.tell(&format!("run {}: {verb} \"{}\"", start.spec.id, start.spec.contract.title));
    let shown = shift.crew.progress(&folder.id);
    let tracker = Tracker::new(folder.journal(), &start, &shift.used, &*shown);
    let secrets = secrets_for(shift.fleet.repo(), &folder, &frozen);
    let mut keeper = Keeper {
        shift,
        tracker: &tracker,
        publisher: Mutex::new(Publisher::new(shift, holding, folder.clone(), &start, secrets)?),
        begun_at: tracker.checkpoints().step.snapshot,
        cancel: shift.leave.child(),
        halt: OnceLock::new(),
        cut_off: OnceLock::new(),
    };
    let driven = keeper.drive(run);
    let kept = keeper.cut_off.take().unwrap_or_else(|| keeper.part(driven, asked))?;

    let state = folder.state()?;
    let delivered = state.outcome.as_ref().and_then(|outcome| outcome.branch.as_ref()).zip(state.accepted());
    match (kept, delivered) {
        (Kept::Ended, _) => announce_outcome(&shift.fleet.store, &folder, &state, &frozen, &tracker),
        (_, Some((branch, commit))) => shift.fleet.repo().delete_branch(branch, commit)?,
        _ => {}
    }
    Ok(kept)
}

impl<'a, 'h> Keeper<'a, 'h> {
    fn drive(&self, run: Run) -> Result<RunState> {
        thread::scope(|scope| {
            let driving = scope.spawn(|| run.drive_under(self, &self.cancel, self.tracker));
            let mut looked = Instant::now();
            while !driving.is_finished() {
                let is_due = looked.elapsed() >= self.shift.look_every;
                self.catch_up(is_due);
                if is_due {
                    looked = Instant::now();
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
    fn catch_up(&self, with_look: bool) {
        let publisher = &mut *self.publisher();
        if self.cut_off.get().is_some() {
            return;
        }
        match self.exchange(publisher, with_look) {
            Ok(true) => {}
            lost => {
                let _ = self.cut_off.set(lost.map(|_| Kept::Superseded));
                self.cancel.cancel();
            }
        }
    }

    /// False if the run was taken over.
    fn exchange(&self, publisher: &mut Publisher, with_look: bool) -> Result<bool> {
        if with_look && !publisher.look()? {
            return Ok(false);
        }
        if let Some(reason) = publisher.halt {
            let _ = self.halt.set(reason);
            self.cancel.cancel();
        }
        let step = self.tracker.checkpoints().step;
        if !with_look && publisher.has_published(&step) {
            return Ok(true);
        }
        // Edits that came with the run are stale once they are part of a snapshot.
        publisher.publish(&step, step.snapshot == self.begun_at)
    }

    fn part(&self, driven: Result<RunState>, asked: &Settings) -> Result<Kept> {
        let (noted, publisher) = (self.tracker.checkpoints(), &mut *self.publisher());
        let state = match driven {
            Ok(state) => state,
            Err(error) => return publisher.publish(&noted.step, false).and(Err(error)),
        };
        let stop_reason = state.outcome.as_ref().map(|outcome| outcome.stop_reason);
        let is_leaving = stop_reason == Some(StopReason::User)
            && self.shift.leave.is_cancelled()
            && self.halt.get().is_none();
        let outage = Outage::of(&state);
        let may_work_elsewhere =
            outage.as_ref().is_some_and(|it| it.allows_restart(publisher.holding.claim.faults));
        if let Some(outage) = &outage {
            let trouble = publisher.leaks.secrets.redact(&outage.reason).into_owned();
            self.shift.warn(&trouble);
            publisher.holding.claim.trouble = Some(trouble);
            publisher.holding.claim.faults += 1;
        }
        let (kept, is_ours) = if is_leaving || may_work_elsewhere {
            (
                Kept::HandedBack,
                publisher.release(&noted.parting, noted.parting.in_turn && noted.last.in_turn, None)?,
            )
        } else {
            (Kept::Ended, publisher.release(&noted.last, noted.last.in_turn, TaskEnd::of(&state))?)
        };
        // An agent that the task did not name is the one that this worker gives every such task.
        let named = |role| if role == Role::Generator { &asked.generator } else { &asked.evaluator };
        if outage.is_some_and(|outage| named(outage.role).is_none()) {
            self.shift.dismiss.cancel();
        }
        Ok(if is_ours { kept } else { Kept::Superseded })
    }
}

impl Governor for Keeper<'_, '_> {
    /// Checks may be what kills the machine, so the turn's work leaves it first.
    fn checking(&self, _: &Cancel, checks: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.catch_up(false);
        checks()
    }

    fn before_call(&self) {
        self.catch_up(true);
    }

    /// Not until the remote has taken it.
    fn is_outcome_final(&self) -> bool {
        false
    }

    /// What other runs have used is the workflow's to know. This holds one run to the queue's whole budget.
    fn cap(&self, own: Allowance) -> Allowance {
        own.within(&self.shift.assignment.limits, self.tracker.checkpoints().last.usage)
    }

    fn stop_reason(&self) -> StopReason {
        self.halt.get().copied().unwrap_or(StopReason::User)
    }
}
