//! Writes the reports on a run, from its journal.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod advice;
mod ci;
mod digest;
mod document;
mod doubts;
mod events;
mod html;
mod json;
mod limits;
mod markdown;
mod next_steps;
mod pull_request;
mod revising;
mod sections;
mod summary;
mod text;
mod timeline;
mod view;
mod visual;
mod wording;

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt, path::PathBuf};

use vouchsafe_core::text::count;

pub use crate::{
    ci::{annotations, junit, sarif},
    digest::{CutShort, Digest, Unstarted},
    document::NextStep,
    events::{event, finished_event},
    html::html,
    json::{json, json_schema},
    markdown::{markdown, shared_markdown},
    next_steps::{doubled_budget, quoted},
    pull_request::{PullRequestLink, pull_request},
    summary::summary,
    text::text,
    timeline::{Phase, phases},
};

/// Holds what a report shows besides the journal.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub report_path: PathBuf,
    /// This is the generator's worktree, while it exists.
    pub worktree: Option<PathBuf>,
    /// This is the text of the contract's `deliverable`.
    pub deliverable: Option<String>,
    /// The run is running. Without this, an unfinished run counts as interrupted.
    pub running: bool,
    pub pull_request: Option<PullRequestLink>,
    /// The run is a fleet's, so its contract cannot be revised.
    pub is_from_fleet: bool,
    /// Only HTML and the digest show these.
    pub page: PageExtras,
}

#[derive(Clone, Debug, Default)]
pub struct PageExtras {
    /// They come from [`phases`].
    pub phases: Vec<Phase>,
    /// The generator was told these before each cycle but the first. The key is that cycle's number.
    pub corrections: BTreeMap<u32, String>,
    pub size: Option<ChangeSize>,
    pub diff: Option<String>,
    /// Each is a caption with a PNG or JPEG file.
    pub screenshots: Vec<(String, Vec<u8>)>,
}

/// Counts the files and the lines that a run's latest commit changes.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct ChangeSize {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl fmt::Display for ChangeSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.files {
            0 => f.write_str("no change"),
            files => write!(f, "{}, +{} −{}", count(files, "file"), self.added, self.removed),
        }
    }
}
