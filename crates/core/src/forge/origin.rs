//! Says how a run is tied to the forge: where its task came from, and where its work is to go.

use serde::{Deserialize, Serialize};

/// A task with an origin holds words that the user did not write, so it cannot change CI's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub source: Source,
    /// These are the globs of the user's `--allow`. It may change those of CI's files that they name.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The reference is `#42`, or `OWNER/NAME#42` for another repository's. A plan's earlier tasks do not close it.
    Issue { url: String, reference: String, closes: bool },
    /// It answers a pull request's failed checks, and perhaps comments too.
    Repair,
    /// It answers comments alone.
    Feedback,
    /// It resolves a pull request's conflicts with its base.
    Merge,
}

impl Source {
    /// Returns the line that ties a commit or a pull request to its issue.
    pub fn issue_line(&self) -> Option<String> {
        match self {
            Self::Issue { reference, closes: true, .. } => Some(format!("Closes {reference}")),
            Self::Issue { reference, closes: false, .. } => Some(format!("Part of {reference}")),
            Self::Repair | Self::Feedback | Self::Merge => None,
        }
    }
}

/// `run --pr` asks that the work be proposed whenever it passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub onto: String,
    pub draft: bool,
}
