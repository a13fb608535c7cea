//! Reports on a run, from its journal.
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
mod sections;
mod summary;
mod text;
mod timeline;
mod view;
mod visual;
mod ways;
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
    summary::summary,
    text::text,
    timeline::{Phase, phases},
};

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
    /// What only HTML shows.
    pub exhibits: Exhibits,
}

#[derive(Clone, Debug, Default)]
pub struct Exhibits {
    /// From [`phases`].
    pub phases: Vec<Phase>,
    /// What the generator was told before each cycle but the first, by that cycle's number.
    pub corrections: BTreeMap<u32, String>,
    pub diff: Option<String>,
    /// Captions, and PNG or JPEG files.
    pub screenshots: Vec<(String, Vec<u8>)>,
}
