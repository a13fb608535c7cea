//! What can go wrong on the machine.

use std::{
    io,
    path::{Path, PathBuf},
};

pub type Result<T, E = HostError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("`git {command}` failed: {stderr}")]
    Git { command: String, stderr: String, cause: GitCause },
    #[error("cannot use the git remote `{remote}`: {detail}")]
    Remote { remote: String, detail: String },
    /// Something that the user can fix.
    #[error("{message}")]
    Refused { message: String, hint: String },
    #[error("{} is damaged: {detail}", path.display())]
    Damaged { path: PathBuf, detail: String },
    #[error("stopped")]
    Cancelled,
}

impl HostError {
    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), hint: hint.into() }
    }

    /// A failure of `git {command}`, whose cause is read from what git said.
    pub fn git(command: impl Into<String>, stderr: impl Into<String>) -> Self {
        let stderr = stderr.into();
        Self::Git { command: command.into(), cause: GitCause::of(&stderr), stderr }
    }

    /// Whether a disk or a quota is full.
    pub fn is_lack_of_room(&self) -> bool {
        match self {
            Self::Io { cause, .. } => {
                matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Git { cause, .. } => *cause == GitCause::NoRoom,
            Self::Remote { detail, .. } => GitCause::of(detail) == GitCause::NoRoom,
            Self::Refused { .. } | Self::Damaged { .. } | Self::Cancelled => false,
        }
    }
}

/// Why git failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitCause {
    NotARepository,
    NoRoom,
    /// Git cannot write its index or its objects, whichever file it is given.
    Unwritable,
    /// We ended it at its time limit.
    TimedOut,
    Other,
}

impl GitCause {
    /// This is the only place that reads git's messages. They are in English, since git runs with `LC_ALL=C`.
    pub(crate) fn of(stderr: &str) -> Self {
        const MESSAGES: &[(&str, GitCause)] = &[
            ("No space left on device", GitCause::NoRoom),
            ("quota exceeded", GitCause::NoRoom),
            ("Out of diskspace", GitCause::NoRoom),
            ("not a git repository", GitCause::NotARepository),
            ("must be run in a work tree", GitCause::NotARepository),
            ("insufficient permission for adding an object", GitCause::Unwritable),
            ("unable to create temporary file", GitCause::Unwritable),
            ("index.lock'", GitCause::Unwritable),
        ];
        MESSAGES.iter().find(|(words, _)| stderr.contains(words)).map_or(Self::Other, |(_, cause)| *cause)
    }
}

/// Says what was being done to which path.
pub trait IoContext<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| HostError::Io { action, path: path.to_owned(), cause })
    }
}
