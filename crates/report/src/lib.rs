//! Writes the reports on a run, from its journal.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod advice;
mod ci;
mod digest;
mod document;
mod events;
mod html;
mod json;
mod limits;
mod markdown;
mod next_steps;
mod pull_request;
mod sections;
mod summary;
mod text;
mod timeline;
mod view;
mod visual;
mod wording;

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::PathBuf};

pub use crate::{
    ci::{annotations, junit, sarif},
    digest::{CutShort, Digest, Unstarted},
    events::{event, finished_event},
    html::html,
    json::{json, json_schema},
    markdown::{markdown, shared_markdown},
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
    /// Only HTML shows these.
    pub page: PageExtras,
}

#[derive(Clone, Debug, Default)]
pub struct PageExtras {
    /// They come from [`phases`].
    pub phases: Vec<Phase>,
    /// The generator was told these before each cycle but the first. The key is that cycle's number.
    pub corrections: BTreeMap<u32, String>,
    pub diff: Option<String>,
    /// Each is a caption with a PNG or JPEG file.
    pub screenshots: Vec<(String, Vec<u8>)>,
}
