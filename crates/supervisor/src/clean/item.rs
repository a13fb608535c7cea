//! What the user asked `clean` for, and the things that it finds.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use vouchsafe_core::span::Span;

pub struct CleanRequest {
    /// The names of runs or queues. Without any, it means all of this repository.
    pub names: Vec<String>,
    /// Without this, nothing is removed.
    pub remove: bool,
    /// Runs whose work has not landed go too, and queues that have ended.
    pub unlanded: bool,
    /// The journals and reports of landed runs go too, and all other records. It implies `unlanded`.
    pub everything: bool,
    pub older_than: Option<Span>,
    pub all_repositories: bool,
}

impl CleanRequest {
    pub(super) fn is_old_enough(&self, active_at: Timestamp) -> bool {
        self.older_than.is_none_or(|span| active_at < Timestamp::now() - span.0)
    }

    pub(super) fn discards_unlanded(&self) -> bool {
        self.unlanded || self.everything
    }
}

/// Something that was removed, or would be.
pub struct Item {
    /// The id of a run or a queue, or the path of a folder.
    pub name: String,
    pub title: Option<String>,
    pub removal: Removal,
    pub bytes: u64,
    /// The delivered branches that go too.
    pub branches: Vec<String>,
    /// Whether the copies of files that stayed out of a landed run's commit go too.
    pub with_left_out: bool,
}

impl Item {
    pub(super) fn new(name: String, removal: Removal, bytes: u64) -> Self {
        Self { name, title: None, removal, bytes, branches: Vec::new(), with_left_out: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// The run is going on, or is in a queue that is, so nothing of it goes.
    Nothing,
    /// The run's work is on a branch of the user's, or it made none. Its worktrees, logs and cycle refs go.
    Logs,
    /// We may hold the only copy of the run's work, so only what is made again when needed goes.
    CheckingWorktrees,
    UnlandedRun,
    LandedRun,
    IdleWorktrees,
    /// The debug logs of a queue that has no unlanded run.
    QueueLogs,
    Queue,
    /// What a command left behind when it was killed.
    Leftover,
    Caches,
    /// Kept verdicts, planners' logs, demos and the like.
    Records,
}

/// Where a run or a queue may have debug logs.
pub(super) fn debug_logs(folder: &Path) -> [PathBuf; 2] {
    ["debug.log", "debug.log.1"].map(|name| folder.join(name))
}

/// When `path` itself last changed.
pub(super) fn changed_at(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().and_then(|meta| meta.modified()).ok()?.try_into().ok()
}
