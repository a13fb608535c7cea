//! Removes the locks that a git of ours left behind when it was killed.

use std::{
    fs,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use vouchsafe_core::id::RunId;

use super::{NOTES_REF, Repo};
use crate::{cancel::POLL, files};

/// Git holds a ref's lock for an instant.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);

impl Repo {
    /// Call it only while holding the run's journal. The user's own locks are never touched.
    pub fn clear_stale_locks(&self, run: &RunId) {
        remove_locks(&self.common_dir().join(run.git_ref("")), Duration::ZERO);
        // Other runs write these too.
        remove_locks(&self.common_dir().join("refs/heads/vouchsafe"), ABANDONED_AFTER);
        remove_if_older(&self.common_dir().join(format!("{NOTES_REF}.lock")), ABANDONED_AFTER);
    }
}

fn remove_locks(folder: &Path, age: Duration) {
    files::entries(folder)
        .into_iter()
        .filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
        .for_each(|lock| remove_if_older(&lock, age));
}

/// A younger lock is watched until it goes, is taken anew, or is old enough.
fn remove_if_older(lock: &Path, age: Duration) {
    let taken_at = || lock.metadata().and_then(|meta| meta.modified()).ok();
    let (Some(first), began) = (taken_at(), Instant::now()) else { return };
    while taken_at() == Some(first) {
        if first.elapsed().unwrap_or_default().max(began.elapsed()) >= age {
            tracing::debug!("removing the abandoned lock {}", lock.display());
            let _ = fs::remove_file(lock);
            return;
        }
        thread::sleep(POLL);
    }
}
