//! Where the checkout of a run or a queue lies now. A journal never changes, so this is kept beside it.

use std::path::{Path, PathBuf};

use crate::{
    error::{IoContext, Result},
    files,
    git::Repo,
};

/// Holds a list of checkouts, of which the first that still exists is the one to use.
const FILE: &str = "location.v1.json";

pub(super) fn is_checkout(root: &Path) -> bool {
    root.join(".git").exists()
}

/// Records that what lies in `folder` belongs to this checkout, and to the main one once this is removed.
pub(super) fn record(folder: &Path, repo: &Repo) -> Result<()> {
    let mut checkouts: Vec<_> = [repo.root()].into_iter().chain(repo.main_checkout()).collect();
    checkouts.dedup();
    let path = folder.join(FILE);
    files::replace(&path, serde_json::to_vec(&checkouts).map_err(Into::into).doing("write", &path)?)
}

/// As [`record`], but only in a linked worktree, since the journal names any other checkout well enough.
pub(super) fn record_if_linked(folder: &Path, repo: &Repo) -> Result<()> {
    if repo.main_checkout().is_some_and(|main| main != repo.root()) { record(folder, repo) } else { Ok(()) }
}

/// Replaces the checkout that a journal names, if another has been recorded for `folder`.
pub(super) fn update(folder: &Path, checkout: &mut PathBuf) {
    let json = std::fs::read(folder.join(FILE)).unwrap_or_default();
    let recorded: Vec<PathBuf> = serde_json::from_slice(&json).unwrap_or_default();
    if let Some(current) = recorded.into_iter().find(|root| is_checkout(root)) {
        *checkout = current;
    }
}
