//! Takes what `stop`, `steer` and `resume` ask of a run while it is driven.

use std::{sync::mpsc, time::Duration};

use vouchsafe_core::{
    event::Event,
    intervention::Message,
    run::Outcome,
    state::RunState,
    step::{Step, next_step},
    verdict::StopReason,
};
use vouchsafe_host::{cancel::Cancel, error::Result, store::Request};

use crate::driver::{Driver, TurnControl};

const INBOX_POLL: Duration = Duration::from_millis(100);

impl Driver<'_> {
    /// Returns when the other end of `alive` is dropped.
    pub fn watch_inbox(&self, alive: mpsc::Receiver<()>, stop: &Cancel) {
        let deadline = self.deadline();
        while alive.recv_timeout(INBOX_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
            // A request that could not be recorded stays, and is tried again.
            let turn = self.turn.lock();
            let _ = self.read_inbox(&turn);
            let _ = self.enforce_limits(stop, deadline);
        }
    }

    fn read_inbox(&self, turn: &TurnControl) -> Result<()> {
        for pending in self.run.folder.inbox().pending_requests() {
            if turn.was_last && matches!(pending.request, Request::Steer { .. }) {
                continue;
            }
            tracing::debug!(request = ?pending.request, "a request has arrived");
            match &pending.request {
                Request::Stop => {
                    self.context.cancel.cancel();
                    self.run.workspace.stop_git();
                }
                Request::Wake => {
                    self.scheduler.wake();
                    vouchsafe_agents::retry_now(&self.run.folder.path)?;
                    self.record(Event::Woken {})?;
                }
                Request::Steer { text, now, from_agent } => {
                    let message =
                        Message { id: pending.id.clone(), text: text.clone(), from_agent: *from_agent };
                    self.record(Event::Steered(message))?;
                    if *now {
                        turn.cancel.cancel();
                    }
                }
                Request::Add { .. } => {}
            }
            pending.discard();
        }
        Ok(())
    }

    /// Returns the state to brief the generator from, and the turn's own token.
    pub fn start_turn(&self, cycle: u32) -> Result<(RunState, Cancel)> {
        let mut turn = self.turn.lock();
        self.read_inbox(&turn)?;
        let before = self.run.state();
        self.record(Event::TurnStarted { cycle })?;
        turn.cancel = self.context.cancel.child();
        Ok((before, turn.cancel.clone()))
    }

    /// Takes the last messages. Returns false if one of them keeps the run from ending with `outcome`.
    pub fn may_finish(&self, outcome: &Outcome) -> Result<bool> {
        if outcome.stop_reason == StopReason::Passed {
            self.scheduler.before_call();
        }
        let mut turn = self.turn.lock();
        self.read_inbox(&turn)?;
        turn.was_last = next_step(&self.run.state()) == Step::Finish(outcome.clone());
        Ok(turn.was_last)
    }
}
