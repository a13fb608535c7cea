//! A queue or a fleet controls each of its runs through a scheduler.

use vouchsafe_agents::Allowance;
use vouchsafe_core::{queue::Pause, turn::Role, verdict::StopReason};
use vouchsafe_host::{cancel::Cancel, error::Result};

/// The defaults are those of a run that stands alone.
pub trait Scheduler: Sync {
    /// Runs `checks` when few enough other runs are checking.
    fn checking(&self, _: &Cancel, checks: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        checks()
    }

    /// Returns what another run has learned about this agent's provider.
    fn pause(&self, _: Role) -> Option<Pause> {
        None
    }

    fn wake(&self) {}

    /// This is the last chance to delay a run, or to bring it a message, before an agent is paid or the run passes.
    fn before_call(&self) {}

    /// Returns whether the run's outcome is final once recorded, so that notifiers may be told of it.
    fn is_outcome_final(&self) -> bool {
        true
    }

    /// Lowers a run's own allowance to what the queue has left.
    fn cap(&self, allowance: Allowance) -> Allowance {
        allowance
    }

    /// Returns why the run was cancelled.
    fn stop_reason(&self) -> StopReason {
        StopReason::User
    }
}

pub(crate) struct SingleRun;

impl Scheduler for SingleRun {}
