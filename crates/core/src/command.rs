//! Records a command that the supervisor ran.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::CommitId;

/// Says how a process ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// A signal counts as 128 plus its number, as in a shell.
    Code(i32),
    TimedOut,
    #[default]
    Cancelled,
    NotStarted(String),
}

impl Exit {
    pub fn is_success(&self) -> bool {
        *self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited {code}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::NotStarted(reason) => write!(f, "could not start ({reason})"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandRun {
    /// This is the criterion's id, or what else the command was for, such as `setup`.
    pub id: String,
    pub command: String,
    pub folder: PathBuf,
    /// The command ran on this commit.
    pub target: CommitId,
    pub duration_ms: u64,
    pub exit: Exit,
    pub passed: bool,
    pub log: PathBuf,
    /// This is the part of a failure's output that matters.
    pub excerpt: String,
    /// It is `None` when the exit status is all we have.
    pub tests: Option<TestCounts>,
    /// Test instrumentation broke the command, so this is its run without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub without_probes: bool,
    /// This service did not start for the command, or ended while it ran.
    pub failed_service: Option<String>,
    /// This says why a criterion's command did not pass. The first release recorded no cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<FailureCause>,
}

/// Says why a command failed, as far as its own run shows. Whose fault that is depends on the base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    /// A program or a package of this name is not installed.
    MissingProgram(String),
    /// The sandbox refused it something. The path may be a new temporary name each time, but the remedy is not.
    Denied {
        remedy: String,
        /// It passed in a run in which the denial was forgiven.
        #[serde(default)]
        is_proven: bool,
    },
    /// A service did not start. With `is_unwritten`, it lacks a file or a route that the project has yet to add.
    Service { name: String, is_unwritten: bool },
    /// The server that the test runner itself starts did not start.
    WebServer { is_unwritten: bool },
    /// No browser could be started.
    Browser,
    /// The shell refuses the command's own text.
    Syntax,
    /// It needs these variables, which checks do not get. With `file`, they are in that ignored file of the user's.
    Withheld { names: Vec<String>, file: Option<String> },
    /// It needs this path, which lies beside the user's checkout.
    OutsidePath(String),
    /// It needs this path, which the user's checkout has and git ignores.
    IgnoredPath(String),
    /// It names this remote or remote branch, which a worktree lacks.
    Remote(String),
    /// The report that the contract names is missing, or is in no format that we read.
    UnreadableReport,
    /// It names this path, which an earlier command made and the clean checkout removed.
    MadeEarlier(String),
    /// Nothing points away from the code or its tests.
    Other,
}

/// Counts the tests that had each result. The results themselves are in the inventory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestCounts {
    pub required: u64,
    pub discovered: u64,
    pub executed: u64,
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub retries: u64,
    pub setup_errors: u64,
    /// Only the ids of the first few failures are kept.
    pub failures: Vec<String>,
}

/// Compares a command's result on the candidate with its result on the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Fixed,
    Broken,
    StillFailing,
    StillPassing,
}

impl Trend {
    pub fn between(base: &CommandRun, candidate: &CommandRun) -> Self {
        let keeps_old_failures = match &candidate.tests {
            Some(tests) => !candidate.without_probes && !tests.failures.is_empty(),
            // A linter fails as long as one of its old diagnostics is left.
            None => !base.passed && !candidate.exit.is_success() && candidate.exit == base.exit,
        };
        match (base.passed, candidate.passed && !keeps_old_failures) {
            (false, true) => Self::Fixed,
            (true, false) => Self::Broken,
            (false, false) => Self::StillFailing,
            (true, true) => Self::StillPassing,
        }
    }
}

impl fmt::Display for Trend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fixed => "fixed",
            Self::Broken => "broken by this change",
            Self::StillFailing => "was already failing",
            Self::StillPassing => "was already passing",
        })
    }
}
