//! Finds a repository's runs again after it was moved, or after a linked worktree was removed.
//!
//! The store files runs under the repository's path. The repository itself has a `base` ref for each of its runs,
//! and those refs travel with it.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::RunId;

use super::{
    layout::{RUN_LIST, Store, read_run_list},
    location::{self, is_checkout},
    lock::Lock,
};
use crate::{
    cancel::Cancel,
    error::{IoContext, Result},
    files,
    git::Repo,
};

const LAST_SEEN: &str = "checkouts.v1.json";

/// What was true when a repository's runs were last looked over. While it holds, nothing has moved.
#[derive(Serialize, Deserialize)]
struct LastSeen {
    /// Tells the repository from another that has taken its path.
    git_dir_inode: u64,
    checkouts: BTreeSet<PathBuf>,
}

impl Store {
    /// Makes every run and queue that started in this repository reachable from it.
    pub fn follow_moves(&self, repo: &Repo) -> Result<()> {
        let folder = self.repository_folder(repo);
        let git_dir_inode = repo.common_dir().metadata().doing("read", repo.common_dir())?.ino();
        let is_current = |seen: LastSeen| {
            seen.git_dir_inode == git_dir_inode && seen.checkouts.iter().all(|root| is_checkout(root))
        };
        if !self.home().exists() || last_seen(&folder).is_some_and(is_current) {
            return Ok(());
        }
        let started_here: BTreeSet<_> = repo.runs_started_here()?.into_iter().collect();
        let listed: BTreeSet<_> = self.runs_of(repo)?.into_iter().collect();
        if started_here.difference(&listed).any(|id| self.run(id).exists()) {
            let _one_at_a_time = Lock::take(&self.lock_file("moves"), &Cancel::default())?;
            for other in self.repository_folders().iter().filter(|other| **other != folder) {
                self.take_over(other, repo, &started_here)?;
            }
        }
        let mut checkouts = BTreeSet::new();
        for run in self.runs_of(repo)?.iter().rev().map(|id| self.run(id)) {
            let Ok(state) = run.state() else { continue };
            self.index_if_unknown(repo, &state)?;
            checkouts.insert(existing_checkout(&run.path, state.spec.repository, repo)?);
        }
        for queue in self.all_queues().iter().filter(|queue| started_here.contains(&queue.id)) {
            let Ok(state) = queue.state() else { continue };
            checkouts.insert(existing_checkout(&queue.path, state.spec.repository, repo)?);
        }
        if !folder.exists() {
            return Ok(());
        }
        let (path, seen) = (folder.join(LAST_SEEN), LastSeen { git_dir_inode, checkouts });
        files::replace(&path, serde_json::to_vec(&seen).map_err(Into::into).doing("write", &path)?)
    }

    /// Notes that the run or queue in `folder` starts in this checkout, which may be removed later.
    pub(super) fn note_checkout(&self, repo: &Repo, folder: &Path) -> Result<()> {
        let repository = self.repository_folder(repo);
        if last_seen(&repository).is_some_and(|seen| !seen.checkouts.contains(repo.root())) {
            files::remove(&repository.join(LAST_SEEN))?;
        }
        location::record_if_linked(folder, repo)
    }

    /// Takes those runs from the folder of another path whose refs are in `repo` and no longer there.
    /// So a copy of a repository takes nothing from the original.
    fn take_over(&self, other: &Path, repo: &Repo, started_here: &BTreeSet<RunId>) -> Result<()> {
        let listed = read_run_list(other)?;
        if !listed.iter().any(|id| started_here.contains(id)) {
            return Ok(());
        }
        let still_there = self.repository_at(other).map(|old| old.runs_started_here()).transpose()?;
        let still_there: BTreeSet<_> = still_there.into_iter().flatten().collect();
        let has_moved = |id: &RunId| started_here.contains(id) && !still_there.contains(id);
        let (moved, stayed): (Vec<_>, Vec<_>) = listed.into_iter().partition(has_moved);
        if moved.is_empty() {
            return Ok(());
        }
        tracing::debug!(runs = moved.len(), to = %repo.root().display(), "the repository has moved");
        let queues = self.all_queues().into_iter().filter(|queue| has_moved(&queue.id));
        let runs = moved.iter().map(|id| self.run(id)).filter(|run| run.exists());
        for path in runs.map(|run| run.path).chain(queues.map(|queue| queue.path)) {
            location::record(&path, repo)?;
        }
        let (folder, mut own) = (self.repository_folder(repo), self.runs_of(repo)?);
        own.retain(|id| !moved.contains(id));
        write_run_list(&folder, &[moved, own].concat())?;
        files::remove(&other.join(LAST_SEEN))?;
        if stayed.iter().any(|id| self.run(id).exists()) {
            files::remove(&other.join("contracts"))?;
            return write_run_list(other, &stayed);
        }
        for entry in &files::entries(other) {
            move_unless_taken(entry, &folder.join(entry.file_name().unwrap_or_default()));
        }
        move_unless_taken(&self.caches_beside(other), &self.caches_beside(&folder));
        files::remove(other)
    }

    /// The repository that one of [`Self::repository_folders`] is about, if it is still at that path.
    pub fn repository_at(&self, folder: &Path) -> Option<Repo> {
        let mut tried = BTreeSet::new();
        let runs = read_run_list(folder).ok()?;
        let of_runs = runs.iter().rev().filter_map(|id| Some(self.run(id).state().ok()?.spec.repository));
        (last_seen(folder).into_iter().flat_map(|seen| seen.checkouts).chain(of_runs))
            .filter(|root| is_checkout(root) && tried.insert(root.clone()))
            .find_map(|root| Repo::discover(&root).ok().filter(|repo| folder.ends_with(repo.key())))
    }
}

fn last_seen(folder: &Path) -> Option<LastSeen> {
    serde_json::from_slice(&fs::read(folder.join(LAST_SEEN)).ok()?).ok()
}

/// Returns `known`, or if that is gone, moves the run or queue in `folder` to the checkout of `repo`.
fn existing_checkout(folder: &Path, known: PathBuf, repo: &Repo) -> Result<PathBuf> {
    if is_checkout(&known) {
        return Ok(known);
    }
    tracing::debug!(gone = %known.display(), now = %repo.root().display(), "a checkout was removed");
    location::record(folder, repo).map(|()| repo.root().to_owned())
}

fn write_run_list(folder: &Path, runs: &[RunId]) -> Result<()> {
    files::create_private(folder)?;
    files::replace(&folder.join(RUN_LIST), runs.iter().map(|id| format!("{id}\n")).collect::<String>())
}

fn move_unless_taken(from: &Path, to: &Path) {
    if !to.exists() {
        let _ = fs::rename(from, to);
    }
}
