//! Lends an agent a copy of the user's login for one attempt, and keeps that copy fresh.

use std::thread;

use jiff::Timestamp;
use vouchsafe_core::{
    fault::{Cause, Fault},
    turn::TurnEnd,
};
use vouchsafe_host::{cancel::Cancel, error, pinned_file::PinnedFile};

use super::{
    renewal::{NotRenewed, Renewal},
    saved::{LoginStore, Token},
};
use crate::fault::{self, Stop};

pub(crate) struct Loan<'a> {
    pub store: &'a LoginStore,
    pub renewal: Option<Renewal<'a>>,
    /// There is none if the program can only be made to read the user's own login.
    pub copy: Option<PinnedFile>,
}

/// Cancels its token when the attempt ends, even by a panic.
struct Attempt(Cancel);

impl Drop for Attempt {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Loan<'_> {
    pub fn during(
        &self,
        cancel: &Cancel,
        attempt: impl FnOnce() -> Result<String, Stop>,
    ) -> Result<String, Stop> {
        // If this fails, the attempt shows whether that matters.
        let _ = self.renewal.as_ref().map(|renewal| renewal.if_due(cancel));
        let (mut lent, tokens) = (String::new(), self.store.tokens());
        self.update_copy(&mut lent).map_err(fault::of_machine)?;
        let ended = cancel.child();
        let is_running = || ended.sleep(self.store.poll_interval()).is_ok();
        let result = thread::scope(|scope| {
            let _attempt = Attempt(ended.clone());
            // A provider may revoke the old access token at once, so copying does not wait for a renewal to exit.
            scope.spawn(|| {
                while is_running() {
                    if let Err(error) = self.update_copy(&mut lent) {
                        tracing::debug!(%error, "the agent's copy of the login could not be updated");
                    }
                }
            });
            // A program that reads the real login renews it by itself, and we would only race with it.
            if let (Some(renewal), Some(_)) = (&self.renewal, &self.copy) {
                scope.spawn(|| {
                    while is_running() {
                        let _ = renewal.if_due(cancel);
                    }
                });
            }
            attempt()
        });
        result.map_err(|stop| self.reconsider(stop, &tokens, cancel))
    }

    fn update_copy(&self, lent: &mut String) -> error::Result<()> {
        let Some(copy) = &self.copy else { return Ok(()) };
        let Some(contents) = self.store.read().map(|saved| saved.without_refresh_tokens()) else {
            return Ok(());
        };
        if contents != *lent {
            tracing::debug!("giving the agent a fresh copy of the login");
            copy.replace(contents.as_bytes())?;
            *lent = contents;
        }
        Ok(())
    }

    /// An agent that cannot renew its copy fails when the token expires or is revoked. That is no lasting fault.
    fn reconsider(&self, stop: Stop, lent: &[Token], cancel: &Cancel) -> Stop {
        let (Some(renewal), Some(saved)) = (&self.renewal, self.store.read()) else { return stop };
        let now = Timestamp::now();
        let is_stale = saved.is_due(now) || saved.tokens != lent;
        let detail = match &stop {
            _ if saved.tokens.is_empty() => return stop,
            Stop::End(TurnEnd::Fault { fault }) if fault.cause == Cause::Login => &fault.detail,
            // A program that tried to renew its copy may report that in words that we do not know.
            Stop::End(TurnEnd::Fault { fault }) if is_stale && !fault.cause.may_pass() => &fault.detail,
            Stop::Doubtful(Fault { detail, .. }) | Stop::End(TurnEnd::Errored { detail }) if is_stale => {
                detail
            }
            _ => return stop,
        };
        let (cause, detail) = match renewal.replace(lent, cancel) {
            _ if cancel.is_cancelled() => return TurnEnd::Interrupted.into(),
            Ok(()) => (Cause::Server, format!("the login was renewed during the turn ({detail})")),
            Err(NotRenewed::LoggedOut) => {
                (Cause::Login, format!("the provider refuses the login ({detail})"))
            }
            Err(NotRenewed::Failed(why)) if saved.has_expired(now) => {
                (Cause::Server, format!("the login has expired, and renewing it failed: {why}"))
            }
            Err(NotRenewed::Failed(_)) => return stop,
        };
        Fault::new(cause, detail, "run the agent by hand, and log in again if it asks").into()
    }
}
