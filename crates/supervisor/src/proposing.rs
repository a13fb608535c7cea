//! Proposes a run's work as soon as it is accepted, if `run --pr` asked for that.

use vouchsafe_core::turn::{AgentEvent, Role};
use vouchsafe_host::{cancel::Cancel, error::Result};

use crate::{
    landing::{LandOutcome, propose_passed},
    progress::Progress,
    run::Run,
};

impl Run {
    /// It comes before the run's conclusion, so `resume` does it again after a crash. The verdict stands if it fails.
    pub(crate) fn propose(&self, cancel: &Cancel, progress: &dyn Progress) -> Result<()> {
        let state = self.state();
        let Some(proposal) = self.frozen.proposal.as_ref().filter(|_| state.accepted().is_some()) else {
            return Ok(());
        };
        let why = match propose_passed(&self.store, &state, proposal, cancel, &|what| progress.doing(what)) {
            Ok(Some(LandOutcome::Refused(refusal))) => refusal.reason,
            Err(failure) => failure.message,
            Ok(_) => return Ok(()),
        };
        cancel.check()?;
        let text = format!("not proposed: {why}; `vouchsafe land {} --pr` tries again", state.spec.id);
        progress.agent(Role::Generator, &AgentEvent::Notice { text });
        Ok(())
    }
}
