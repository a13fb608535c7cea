//! A full disk makes agents and checks fail in ways that look like defects, so it is looked for by itself.

use std::{io, path::Path};

use crate::{
    error::{IoContext, Result},
    git::Repo,
    store::Store,
};

/// With less than this, the disk counts as full.
const RESERVE_BYTES: u64 = 4 << 20;

/// Fails if runs, commits or temporary files would have no room.
pub fn ensure_room(store: &Store, repo: &Repo) -> Result<()> {
    for folder in [store.home(), &store.work_roots()[0], repo.common_dir(), &std::env::temp_dir()] {
        if is_full(folder) {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is full"))
                .doing("write to", folder);
        }
    }
    Ok(())
}

fn is_full(folder: &Path) -> bool {
    // Some file systems report no totals at all.
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        (disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE_BYTES)
            || (disk.f_files > 0 && disk.f_favail == 0)
    })
}
