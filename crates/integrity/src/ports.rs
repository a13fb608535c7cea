//! All that this crate needs from the outside: to read files, and to run a command.

use std::{path::PathBuf, rc::Rc, sync::Arc, time::Duration};

use vouchsafe_core::{
    command::CommandRun,
    id::{BlobId, CommitId},
    inventory::{Inventory, TestResult},
    tree::{Change, Entry, Listing},
};

/// A failure of [`Files`] or [`Commands`]. It is handed back to the caller unchanged.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T> = std::result::Result<T, Error>;

/// Reads the repository.
pub trait Files {
    fn listing(&self, commit: &CommitId) -> Result<Arc<Listing>>;

    fn changes(&self, old: &CommitId, new: &CommitId) -> Result<Vec<Change>>;

    /// The contents of a file, or `None` if it is longer than `max_bytes`.
    fn read(&self, blob: &BlobId, max_bytes: usize) -> Result<Option<Vec<u8>>>;

    /// A file as `run` left it on disk, or `None` if it is gone or longer than `max_bytes`.
    fn read_after(&self, run: &CommandRun, path: &str, max_bytes: usize) -> Option<Vec<u8>>;
}

/// Runs the contract's commands.
pub trait Commands {
    /// Runs a criterion's command on a clean checkout of `variant`. If set-up fails there, that is the result.
    /// `purpose` completes "checking A1 with …".
    fn run(&self, criterion: &str, variant: &Variant, purpose: &str) -> Result<Outcome>;

    /// The same, but other tests than these may be left out. These pass on the candidate, run in the same way.
    fn run_only(
        &self,
        criterion: &str,
        variant: &Variant,
        purpose: &str,
        _tests: &[&TestResult],
    ) -> Result<Outcome> {
        self.run(criterion, variant, purpose)
    }

    /// From now on, a command is ended once it has run for `each`, or once [`Self::elapsed`] reaches `deadline`.
    /// Its runner may also stop at the first failure.
    fn limit_time(&self, each: Duration, deadline: Duration);

    /// The time since the checks began.
    fn elapsed(&self) -> Duration;
}

/// The result of a command.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub command: CommandRun,
    /// The result of each test, or `None` if the exit status is all we have.
    pub inventory: Option<Inventory>,
}

/// A commit with some of its files swapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub commit: CommitId,
    pub remove: Vec<PathBuf>,
    /// Each file to add after that. One that the repository does not hold comes with its text.
    pub put: Vec<(Entry, Option<Rc<str>>)>,
}
