//! Handles a step that the machine holds up, as when time runs out, git hangs, or a disk fills.

use std::time::Duration;

use vouchsafe_core::{
    finding::{Effect, Finding, Layer},
    rule::Rule,
    step::{Step, next_step},
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    error::{GitCause, HostError, Result},
    site::SiteRole,
};

use crate::driver::Driver;

/// A step that found the disk full is repeated at most this often, until the run is resumed.
const MAX_REPEATS: u32 = 4;

impl Driver<'_> {
    /// Returns when the run's own time is up, if it has a limit.
    pub fn deadline(&self) -> Option<Instant> {
        let state = self.run.state();
        let left = state.spec.limits.max_time?.0.saturating_sub(Duration::from_millis(state.active_ms));
        Some(Instant::now() + left)
    }

    /// Ends what would outlast a stop or the deadline. A turn watches its own time, and a cycle that is under way
    /// still gets its verdict.
    pub fn enforce_limits(&self, stop: &Cancel, deadline: Option<Instant>) -> Result<()> {
        self.run.workspace.watch_temp();
        let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if stop.is_cancelled() || is_late {
            self.run.workspace.stop_git();
        }
        if !is_late || stop.is_cancelled() {
            return Ok(());
        }
        let state = self.run.state();
        let is_before_turn = match next_step(&state) {
            Step::Prepare => state.cycles.is_empty() && !state.spec.is_verify(),
            Step::Generate { .. } => !state.turn_unfinished,
            _ => false,
        };
        if is_before_turn { self.halt(StopReason::Time, Vec::new()) } else { Ok(()) }
    }

    /// Returns `Ok` if the loop can go on after `error`, either to its end or to the same step again.
    pub fn recover(&self, error: HostError, repeats: &mut u32) -> Result<()> {
        tracing::debug!("the step did not finish: {error}");
        match error {
            // Unless the run was cancelled, only the deadline can have ended a call of git.
            HostError::Cancelled if !self.context.cancel.is_cancelled() && self.deadline().is_some() => {
                self.halt(StopReason::Time, Vec::new())
            }
            HostError::Cancelled => self.halt(self.scheduler.stop_reason(), Vec::new()),
            HostError::Git { cause: GitCause::TimedOut, .. } if self.run.state().halt.is_none() => {
                let finding = Finding::new(
                    Layer::Deterministic,
                    Effect::Unavailable,
                    Rule::GitTimeout,
                    "git",
                    format!("{error}."),
                );
                let action = "Look for a stalled filter or remote, such as that of LFS, or raise `check_timeout`, \
                              which limits git too. Then run `vouchsafe resume`.";
                self.halt(StopReason::Environment, vec![finding.with_action(action)])
            }
            // Another command may have filled the disk with temporary files that have gone since.
            error if error.is_lack_of_room() && *repeats < MAX_REPEATS => {
                *repeats += 1;
                self.run.workspace.ensure_room(SiteRole::Generator).or(Err(error))
            }
            error => Err(error),
        }
    }
}
