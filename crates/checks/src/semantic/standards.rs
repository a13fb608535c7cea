//! What the work is held to beyond its contract. The generator is told the same as the evaluator.

use std::path::Path;

use serde_json::{Value, json};
use vouchsafe_core::{
    frozen::{FrozenInputs, RULES_FILE},
    id::CommitId,
    rubric::Rule,
    text::{clip, fenced},
};
use vouchsafe_formats::error::ReadError;
use vouchsafe_host::git::Repo;

pub use super::artifact::Convention;
use super::{
    artifact::{MAX_FILE_BYTES, text_of},
    items,
    library::Entry,
};

const CONVENTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md"];
const MAX_CONVENTION_CHARS: usize = 6000;
/// The rules go whole into every prompt.
pub const MAX_RULES_BYTES: usize = 32 << 10;

/// They are read from the base, so that no change can rewrite what it is judged by.
pub fn conventions(repo: &Repo, base: &CommitId) -> Vec<Convention> {
    let mut found = Vec::<Convention>::new();
    let Ok(mut blobs) = repo.blobs() else { return found };
    for path in CONVENTION_FILES {
        let blob = blobs.read_file(base, Path::new(path), MAX_FILE_BYTES).ok().flatten();
        let Some(text) = blob.and_then(|blob| text_of(blob).ok()) else { continue };
        let text = clip(text.trim(), MAX_CONVENTION_CHARS);
        // One of them is often a copy of another, or a link to it.
        let is_repeat = found.iter().any(|known| text == known.text || text == known.path);
        if !text.is_empty() && !is_repeat {
            found.push(Convention { path, text });
        }
    }
    found
}

/// Returns the standing rules of the project at `root`, which are empty if it has none.
pub fn read_rules(root: &Path) -> Result<String, ReadError> {
    if root.join(RULES_FILE).symlink_metadata().is_err() {
        return Ok(String::new());
    }
    let rules = Entry::in_project(root, RULES_FILE).text()?;
    if rules.len() > MAX_RULES_BYTES {
        return Err(ReadError::new(format!("{RULES_FILE} is larger than {} KiB", MAX_RULES_BYTES >> 10))
            .with_hint("shorten it, since every prompt holds it whole"));
    }
    Ok(rules.trim().to_owned())
}

/// A project's own prompt may not show the rules. They are the user's words, so they then go at its end.
pub fn with_rules(prompt: String, frozen: &FrozenInputs) -> String {
    if frozen.rules.is_empty() || prompt.contains(&frozen.rules) {
        return prompt;
    }
    format!("{prompt}\n\n# The user's standing rules for this project\n\n{}", fenced(&frozen.rules))
}

/// Returns the rubrics' rows, for the generator. A rubric in no known dialect comes whole.
pub fn rubric_rows(frozen: &FrozenInputs) -> Vec<Value> {
    let row = |item: items::Item| {
        let own = frozen.rubrics.iter().find(|rubric| item.rubric.as_ref() == Some(&rubric.name));
        let whole = own.filter(|rubric| rubric.rule == Rule::Whole).map(|rubric| &rubric.guidance);
        json!({"id": item.id, "form": item.form(), "text": item.text, "moot_if": item.moot_if, "whole": whole})
    };
    items::of_rubrics(frozen).map(row).collect()
}
