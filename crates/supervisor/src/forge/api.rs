//! All that we ask of a forge. Nothing here can merge or approve.

use std::collections::BTreeSet;

use jiff::Timestamp;
use vouchsafe_core::{
    forge::{Author, CiCheck, Comment, Issue, Pull, Repository},
    id::CommitId,
};

use crate::failure::Result;

/// It is about one repository. A failure that may pass by itself has the status `Blocked`.
pub(crate) trait Forge {
    fn describe(&self) -> Result<Description>;

    fn issue(&self, number: u64) -> Result<Issue>;

    /// The open issues with that label, oldest first.
    fn labelled(&self, label: &str) -> Result<Vec<u64>>;

    /// The comments on an issue, or those on a pull request that are in no review.
    fn conversation(&self, number: u64) -> Result<Vec<Comment>>;

    /// Those of `authors` who are known to have write access. `pull` is where they wrote, if in a pull request.
    fn writers(&self, authors: &BTreeSet<&Author>, pull: Option<u64>) -> Result<BTreeSet<String>>;

    /// Returns the pull request that is open for that branch already, if there is one.
    fn open_pull(&self, new: &NewPull) -> Result<Pull>;

    fn pull(&self, number: u64) -> Result<Pull>;

    /// Every comment on a pull request that has been submitted.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// The reply shows as a [`Comment`] with that `reply_key`. Returns false if the forge refuses it for good.
    fn reply(&self, number: u64, to: &Comment, key: &str, text: &str) -> Result<bool>;

    fn checks(&self, commit: &CommitId) -> Result<Vec<CiCheck>>;

    /// The output of the step at which a check of a group failed.
    fn log(&self, check: &CiCheck) -> Result<Option<String>>;

    /// Returns false if we may not.
    fn rerun(&self, group: u64) -> Result<bool>;

    /// After a failure, this tells whether a rate limit was the cause, and when it ends.
    fn limited_until(&self) -> Option<Timestamp>;
}

pub(crate) struct Description {
    /// It has its present name, even if it was renamed.
    pub repository: Repository,
    pub default_branch: String,
    pub may_push: bool,
}

pub(crate) struct NewPull<'a> {
    pub base: &'a str,
    pub head_repository: &'a Repository,
    pub branch: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}
