//! Takes what `stop`, `steer` and `resume` ask of a run while it is driven.

use std::{sync::mpsc, time::Duration};

use vouchsafe_core::{event::Event, intervention::Message, state::RunState};
use vouchsafe_host::{cancel::Cancel, error::Result, store::Request};

use crate::driver::Driver;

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

    fn read_inbox(&self, turn: &Cancel) -> Result<()> {
        for pending in self.run.folder.inbox().pending_requests() {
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
                Request::Steer { text, now } => {
                    self.record(Event::Steered(Message { id: pending.id.clone(), text: text.clone() }))?;
                    if *now {
                        turn.cancel();
                    }
                }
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
        *turn = self.context.cancel.child();
        Ok((before, turn.clone()))
    }
}
