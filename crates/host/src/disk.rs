//! Looks for a full disk, because it makes agents and checks fail in ways that look like defects.

use std::{io, os::unix::fs::MetadataExt, path::Path};

use crate::{
    error::{IoContext, Result},
    files,
    git::Repo,
    store::Store,
};

/// With less than this, the disk counts as full.
const RESERVE_BYTES: u64 = 4 << 20;

/// Fails if runs, worktrees or commits would have no room.
pub fn ensure_room(store: &Store, repo: &Repo) -> Result<()> {
    [store.home(), &store.work_roots()[0], repo.common_dir()].into_iter().try_for_each(ensure_room_in)
}

pub(crate) fn ensure_room_in(folder: &Path) -> Result<()> {
    if free_bytes(folder) >= RESERVE_BYTES {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is full")).doing("write to", folder)
}

/// The room that `path` takes on the disk. It follows no link.
pub fn size(path: &Path) -> u64 {
    files::walk(path)
        .filter_map(|(path, _)| path.symlink_metadata().ok())
        .map(|meta| meta.blocks() * 512)
        .sum()
}

/// A disk with no inode left has none. One that reports no totals is taken to have plenty.
pub(crate) fn free_bytes(folder: &Path) -> u64 {
    match rustix::fs::statvfs(folder) {
        Ok(disk) if disk.f_files > 0 && disk.f_favail == 0 => 0,
        Ok(disk) if disk.f_blocks > 0 => disk.f_bavail.saturating_mul(disk.f_frsize),
        _ => u64::MAX,
    }
}
