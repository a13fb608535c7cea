//! What a forge and the repository say about a pull request at one moment.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::id::CommitId;

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub author: String,
    pub state: PullState,
    /// The branch that it would be merged into.
    pub base: String,
    /// It can lag behind a push.
    pub head: CommitId,
    /// It is `None` until the forge has worked it out.
    pub is_mergeable: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PullState {
    #[default]
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Author {
    pub login: String,
    pub is_bot: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comment {
    /// It is unique among all kinds of comment.
    pub key: String,
    pub author: Author,
    pub body: String,
    pub url: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// A reply goes to this thread, or without one to the conversation.
    pub thread: Option<u64>,
    /// It is the text of an approval, which asks for nothing.
    pub is_approval: bool,
    /// It is marked as our reply with this key.
    pub reply_key: Option<String>,
}

/// The latest attempt of one of CI's checks on one commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CiCheck {
    /// Each attempt has its own.
    pub id: u64,
    pub name: String,
    pub state: CheckState,
    pub ended_at: Timestamp,
    /// The failed checks of a group are rerun together. A check without one cannot be rerun, and has no log.
    pub group: Option<u64>,
    /// This is what the check itself reported.
    pub output: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckState {
    #[default]
    Pending,
    Passed,
    Failed,
    /// It was cancelled, or waits for a person, so it says nothing about the code.
    Undecided,
}

/// How far the run of a repair has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RepairState {
    #[default]
    Unfinished,
    Passed,
    Failed,
    /// The pull request's branch has its commit.
    Pushed,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub now: Timestamp,
    pub pull: Pull,
    /// The branch is at this commit, as git itself says.
    pub head: CommitId,
    /// The base is at this commit, and conflicts with the head.
    pub conflict: Option<CommitId>,
    pub checks: Vec<CiCheck>,
    /// These are only looked up when one of `checks` has failed.
    pub base_checks: Vec<CiCheck>,
    pub comments: Vec<Comment>,
    /// Those authors of new comments who have write access.
    pub writers: BTreeSet<String>,
    /// This is about the latest repair.
    pub repair: RepairState,
}
