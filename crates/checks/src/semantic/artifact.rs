//! An artifact is the work under review. The evaluator is shown it, and its citations are checked against it.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use similar::{ChangeTag, TextDiff};
use vouchsafe_core::{
    command::CommandRun,
    text::{code_span, count},
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_host::{error::Result, git::Blob, process::Spec, site::Running, store::Lock};

/// Larger files are named, and left to the evaluator's tools.
pub(super) const MAX_FILE_BYTES: u64 = 16 << 20;
const CONTEXT_LINES: usize = 8;
/// Past this, the diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// Through these files and folders, a commit could instruct or configure the agent that judges it.
const AGENT_FILES: &[&str] = &[
    "claude.md",
    "claude.local.md",
    "agents.md",
    "agents.override.md",
    "agent.md",
    "gemini.md",
    "qwen.md",
    "copilot-instructions.md",
    "opencode.json",
    "opencode.jsonc",
    ".mcp.json",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".clinerules",
    ".gemini",
    ".goosehints",
    ".opencode",
    ".qwen",
    ".windsurf",
    ".windsurfrules",
];

/// A file in which the project says how its code is written.
#[derive(serde::Serialize)]
pub struct Convention {
    pub path: &'static str,
    pub text: String,
}

pub(super) trait Artifact {
    fn files(&self) -> &[Shown];

    /// Returns a text file as it was submitted, whatever the evaluator has done to its copy.
    fn read(&self, path: &str) -> Option<String>;

    /// Returns whether a file at or under `path` holds `text`, or `None` if there is no such path. An empty path is
    /// the root.
    fn search(&self, path: &str, text: &str) -> Option<bool>;

    fn conventions(&self) -> Vec<Convention>;

    /// Makes a fresh copy for the evaluator, without [`agent_file`]s.
    fn prepare_copy(&self) -> Result<WorkingCopy>;

    /// Runs a command in a fresh copy, without keys.
    fn run(&self, id: &str, command: &str, log: &Path) -> Result<CommandRun>;
}

/// An evaluator works in this copy.
pub(super) struct WorkingCopy {
    pub surroundings: Spec,
    pub scratch: PathBuf,
    pub _services: Running,
    pub _resources: Vec<Lock>,
}

/// Holds one file, as the brief shows it.
#[derive(Clone, Debug, Default)]
pub(super) struct Shown {
    pub path: String,
    pub old_path: Option<String>,
    pub heading: String,
    /// They are numbered, so that a model need not count.
    pub lines: String,
    pub removed: String,
    pub is_new: bool,
    pub is_too_large: bool,
    /// A program wrote it, as it does a lockfile.
    pub is_generated: bool,
}

/// Says why a file has no text to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unshown {
    Binary,
    TooLarge,
}

/// A stray NUL does not make source code binary, or one would hide a file from the review.
pub(super) fn text_of(blob: Blob) -> Result<String, Unshown> {
    let text = blob.into_text().ok_or(Unshown::TooLarge)?;
    if vouchsafe_core::encoding::looks_binary(&text) {
        return Err(Unshown::Binary);
    }
    Ok(text.replace('\0', "␀"))
}

impl Shown {
    /// Each side is a path with its text.
    pub fn change(before: Option<(&str, &str)>, after: Option<(&str, &str)>) -> Self {
        let path = after.or(before).map_or("", |(path, _)| path);
        let what = match (before, after) {
            (None, _) => "new".to_owned(),
            (_, None) => "deleted".to_owned(),
            (Some((old, _)), _) if old != path => format!("moved from {}", code_span(old)),
            _ => "changed".to_owned(),
        };
        let mut shown = Self {
            old_path: before.map(|(path, _)| path.to_owned()),
            is_new: before.is_none(),
            ..Self::named(path, &what)
        };
        let (old, new) = (before.map_or("", |(_, text)| text), after.map_or("", |(_, text)| text));
        let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
        for group in diff.grouped_ops(CONTEXT_LINES) {
            if !shown.lines.is_empty() {
                shown.lines.push_str("…\n");
            }
            for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
                let number = line.new_index().or(line.old_index()).unwrap_or(0) + 1;
                let _ = writeln!(shown.lines, "{}{number}|{}", line.tag(), line.value());
                if line.tag() == ChangeTag::Delete {
                    let _ = writeln!(shown.removed, "{}", line.value());
                }
            }
        }
        shown
    }

    pub fn whole(path: &str, text: &str) -> Self {
        let lines =
            text.lines().enumerate().map(|(index, line)| format!(" {}|{line}\n", index + 1)).collect();
        Self { lines, ..Self::named(path, "whole") }
    }

    fn named(path: &str, what: &str) -> Self {
        Self { path: path.to_owned(), heading: format!("{} ({what})", code_span(path)), ..Self::default() }
    }

    pub fn without_text(self, why: Unshown) -> Self {
        let shown = Self { lines: String::new(), is_too_large: why == Unshown::TooLarge, ..self };
        match why {
            Unshown::Binary => shown.noting("binary, so not shown"),
            Unshown::TooLarge => {
                shown.noting(&format!("over {} MiB, so read it in place", MAX_FILE_BYTES >> 20))
            }
        }
    }

    /// Returns the heading with the size of the change, to stand in for its lines.
    pub fn summary(&self) -> String {
        let with = |sign| self.lines.lines().filter(|line| line.starts_with(sign)).count();
        match (with('+'), with('-')) {
            (0, 0) => format!("{}: generated", self.heading),
            (added, removed) => {
                format!("{}: generated; {} added, {removed} removed", self.heading, count(added, "line"))
            }
        }
    }

    pub fn noting(self, note: &str) -> Self {
        Self { heading: format!("{}: {note}", self.heading), ..self }
    }
}

pub(super) fn has_generated_name(toolchains: &Toolchains, path: &str) -> bool {
    toolchains.manifest_of_lockfile(path).is_some() || toolchains.is(FileKind::Generated, path)
}

/// Returns the part of `path` that is an agent's instruction file or config folder.
pub(super) fn agent_file(path: &Path) -> Option<&Path> {
    let is_agents = |part: &&Path| {
        part.file_name().is_some_and(|name| AGENT_FILES.iter().any(|known| name.eq_ignore_ascii_case(known)))
    };
    path.ancestors().filter(is_agents).last()
}
