//! Reports on a run, from its journal.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod advice;
mod document;
mod json;
mod markdown;
mod sections;
mod summary;
mod text;
mod view;

#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use crate::{json::json, markdown::markdown, summary::summary, text::text};

/// What a report shows besides the journal.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub report_path: PathBuf,
    /// The generator's worktree, while it exists.
    pub worktree: Option<PathBuf>,
    /// The text of the contract's `deliverable`.
    pub deliverable: Option<String>,
    /// A supervisor is at work on the run. Without this, an unfinished run counts as interrupted.
    pub running: bool,
}
