//! What may go that belongs to no one run: leftovers, warm worktrees, package caches and records.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use vouchsafe_core::id::RunId;
use vouchsafe_host::{
    disk::size,
    error::Result,
    files,
    git::Repo,
    site::{Pool, temp_folders_of},
    store::{Store, in_use, read_run_list},
};

use super::item::{CleanRequest, Item, Removal, changed_at};
use crate::landing;

/// A run's folder is made a moment before its journal. One that has none after this long will never get one.
const NEVER_STARTED_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// What the cleaning of runs has removed, or would remove.
#[derive(Default)]
pub(super) struct Cleaned {
    pub removed: BTreeSet<RunId>,
    pub without_worktrees: BTreeSet<RunId>,
}

/// `repo` is `None` for all repositories.
pub(super) fn clean(
    store: &Store,
    request: &CleanRequest,
    repo: Option<&Repo>,
    runs: &Cleaned,
) -> Result<Vec<Item>> {
    let mut found: Vec<_> = leftovers(store).into_iter().map(|path| (path, Removal::Leftover)).collect();
    found.extend(Pool::idle(store, repo).into_iter().map(|entry| (entry, Removal::IdleWorktrees)));
    let mut repositories: BTreeSet<_> = repo.iter().map(|repo| store.repository_folder(repo)).collect();
    if repo.is_none() {
        // A dry run or a plan makes caches for a repository that may never get a run.
        let caches = files::entries(&store.caches());
        let names = caches.iter().filter_map(|caches| caches.file_name());
        repositories.extend(names.map(|name| store.home().join("repositories").join(name)));
        repositories.extend(store.repository_folders());
    }
    for folder in repositories {
        let (caches, mut left) = (store.caches_beside(&folder), read_run_list(&folder)?);
        left.retain(|id| !runs.removed.contains(id) && store.run(id).exists());
        // What set-up made in a worktree may link into the caches, and `resume` would not set it up again.
        let needs_caches = |id: &RunId| {
            (!runs.without_worktrees.contains(id) && store.work_folder(id).exists())
                || store.run(id).last_activity().is_some_and(|at| !request.is_old_enough(at))
        };
        if left.iter().any(needs_caches) || in_use::is_in_use(&caches) {
            continue;
        }
        if files::walk(&caches).any(|(_, kind)| !kind.is_dir()) || (request.everything && caches.exists()) {
            found.push((caches, Removal::Caches));
        }
        let is_abandoned =
            || request.discards_unlanded() && repo.is_none() && store.repository_at(&folder).is_none();
        if left.is_empty() && folder.exists() && (request.everything || is_abandoned()) {
            found.push((folder, Removal::Records));
        }
    }
    if request.everything && repo.is_none() {
        let kept =
            ["demo", "evaluations"].into_iter().flat_map(|name| files::entries(&store.home().join(name)));
        found.extend(kept.map(|path| (path, Removal::Records)));
    }

    let mut items = Vec::new();
    for (path, removal) in found {
        if !changed_at(&path).is_some_and(|at| request.is_old_enough(at)) {
            continue;
        }
        let bytes = size(&path);
        let remove = || match removal {
            Removal::IdleWorktrees => Pool::remove_idle(store, &path),
            _ => in_use::remove_unless_used(&path),
        };
        if !request.remove || remove()? {
            items.push(Item::new(path.display().to_string(), removal, bytes));
        }
    }
    if let Some(repo) = repo.filter(|_| request.remove) {
        landing::clean_up_unless_running(store, repo)?;
    }
    Ok(items)
}

/// The work folders of dry runs, plans and landings that were killed, and the folders of runs that never started.
fn leftovers(store: &Store) -> Vec<PathBuf> {
    let is_stale =
        |folder: &Path| changed_at(folder).is_some_and(|at| at < Timestamp::now() - NEVER_STARTED_AFTER);
    let listed: BTreeSet<_> =
        store.repository_folders().iter().flat_map(|it| read_run_list(it)).flatten().collect();
    let mut runs: Vec<_> =
        store.all_runs().iter().filter(|id| !listed.contains(id)).map(|id| store.run(id)).collect();
    runs.retain(|run| !run.exists() && !run.is_driven() && is_stale(&run.path));
    let mut found: Vec<_> = runs.into_iter().map(|run| run.path).collect();
    for folder in store.work_roots().iter().flat_map(|root| files::entries(root)) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let run = store.run(&RunId::new(&*name)).path;
        let is_owned = (run.exists() && !found.contains(&run))
            || folder == Pool::folder(store)
            || Pool::has_held_entry(store, &folder);
        if !is_owned && is_ours(store, &folder) && !in_use::is_in_use(&folder) {
            found.extend(temp_folders_of(&folder));
            found.push(folder);
        }
    }
    found
}

/// Outside the store, the user may have put things of their own beside the work folders, and so may another store.
fn is_ours(store: &Store, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    folder.starts_with(store.home())
        || store.queue(&name).path.exists()
        || ["trial-", "plan-", "landing-", "hook-"].iter().any(|kind| name.starts_with(kind))
}
