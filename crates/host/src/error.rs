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
    Git { command: String, stderr: String },
    #[error("cannot use the git remote `{remote}`: {detail}")]
    Remote { remote: String, detail: String },
    /// Something that the user can put right.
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
