//! The one place where a login is renewed.
//!
//! The agent's own program does it, in the user's real home folder, so it saves the new tokens in its own way and
//! takes whatever lock it shares with the user's sessions.

use std::{
    collections::HashMap,
    fs::{File, TryLockError},
    path::Path,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use vouchsafe_host::{
    cancel::{Cancel, POLL},
    clock::Instant,
    process::{Detached, Spec},
};

use super::saved::{LoginStore, Token};

/// Ending the program sooner could cut it off between spending the refresh token and saving the next one.
const TIME_LIMIT: Duration = Duration::from_secs(180);
/// How long we wait for the program to exit once the new token is saved.
const EXIT_WAIT: Duration = Duration::from_secs(15);

/// The tokens that this process has failed to renew ahead of time. They are tried again only when a turn fails.
static FAILED: LazyLock<Mutex<HashMap<Vec<Token>, NotRenewed>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Debug)]
pub(crate) enum NotRenewed {
    /// The provider no longer accepts the login.
    LoggedOut,
    /// It holds the last line that the program printed, or our own reason.
    Failed(String),
}

pub(crate) struct Renewal<'a> {
    pub store: &'a LoginStore,
    pub command: &'a Spec,
}

impl Renewal<'_> {
    pub fn if_due(&self, cancel: &Cancel) -> Result<(), NotRenewed> {
        let Some(saved) = self.store.read().filter(|saved| saved.is_due(Timestamp::now())) else {
            return Ok(());
        };
        let failed = || FAILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = failed().get(&saved.tokens) {
            return Err(failure.clone());
        }
        let result = self.replace(&saved.tokens, cancel);
        if let (Err(failure), false) = (&result, cancel.is_cancelled()) {
            failed().insert(saved.tokens, failure.clone());
        }
        result
    }

    /// Succeeds when the saved tokens are no longer `old`, whoever has renewed them.
    pub fn replace(&self, old: &[Token], cancel: &Cancel) -> Result<(), NotRenewed> {
        let folder = self.store.file.parent().unwrap_or(Path::new("/"));
        let lock = self.wait_for_lock(folder, old, cancel)?;
        let mut output = String::new();
        if let Some(lock) = lock.filter(|_| self.store.tokens() == old) {
            tracing::debug!(program = ?self.command.program, "renewing the login");
            let command = Spec { folder: folder.to_owned(), ..self.command.clone() }.with_var("PWD", folder);
            let program = Detached::start(&command, lock, TIME_LIMIT).map_err(failed)?;
            self.wait_for_exit(&program, old, cancel)?;
            output = program.output();
        }
        let tokens = self.store.tokens();
        let is_refused = || self.store.format.refusals.iter().any(|refusal| output.contains(refusal));
        let result = if tokens.is_empty() || (tokens == old && is_refused()) {
            Err(NotRenewed::LoggedOut)
        } else if tokens == old {
            Err(failed(output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing")))
        } else {
            Ok(())
        };
        tracing::debug!(?result, "the renewal of the login has ended");
        result
    }

    /// The lock is on the login's folder, which every process of this user agrees on, and it adds no file there.
    /// Returns none if the tokens were renewed meanwhile.
    fn wait_for_lock(
        &self,
        folder: &Path,
        old: &[Token],
        cancel: &Cancel,
    ) -> Result<Option<File>, NotRenewed> {
        let (lock, began) = (File::open(folder).map_err(failed)?, Instant::now());
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::WouldBlock) if self.store.tokens() != old => return Ok(None),
                Err(TryLockError::WouldBlock) if began.elapsed() > TIME_LIMIT * 2 => {
                    return Err(failed(format!("another process keeps {} locked", folder.display())));
                }
                Err(TryLockError::WouldBlock) => cancel.sleep(self.store.poll_interval()).map_err(failed)?,
                Err(TryLockError::Error(error)) => {
                    tracing::debug!(%error, "the login's folder cannot be locked, so it is renewed without a lock");
                    return Ok(Some(lock));
                }
            }
        }
    }

    /// A cancelled wait leaves the program running.
    fn wait_for_exit(&self, program: &Detached, old: &[Token], cancel: &Cancel) -> Result<(), NotRenewed> {
        let mut next_look = Instant::now() + EXIT_WAIT;
        while !program.has_ended() {
            cancel.sleep(POLL).map_err(failed)?;
            if Instant::now() >= next_look {
                if self.store.tokens() != old {
                    break;
                }
                next_look = Instant::now() + EXIT_WAIT;
            }
        }
        Ok(())
    }
}

fn failed(why: impl ToString) -> NotRenewed {
    NotRenewed::Failed(why.to_string())
}
