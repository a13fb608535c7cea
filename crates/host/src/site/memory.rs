//! What a site remembers across a restart, and from one task to the next. If it is lost, set-up runs again.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::Oid;

use crate::{
    error::{IoContext, Result},
    files,
};

const FILE: &str = "site-v1.json";
/// Running the tests writes these among the dependencies.
const CACHES: &[&str] = &["__pycache__", ".cache", ".vite", ".vite-temp"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    pub slot: u32,
    /// The commit for which set-up last succeeded.
    pub set_up_for: Option<Oid>,
    /// The untracked paths that each set-up command made.
    pub made: Vec<Vec<String>>,
    /// The tracked files that each of them read, sorted.
    pub read: Vec<Vec<String>>,
    /// The [`Memory::stamp`] right after a set-up from nothing.
    pub pristine: Option<u64>,
}

impl Memory {
    /// `private` is the site's folder of ours.
    pub fn read(private: &Path) -> Result<Self> {
        let stored = files::read_if_present(&private.join(FILE))?;
        Ok(stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    pub fn write(&self, private: &Path) -> Result<()> {
        let path = private.join(FILE);
        files::replace(&path, serde_json::to_vec(self).map_err(Into::into).doing("write", &path)?)
    }

    pub fn made(&self) -> Vec<PathBuf> {
        self.made.iter().flatten().map(PathBuf::from).collect()
    }

    /// The [`stamp`] of what set-up made.
    pub fn stamp(&self, root: &Path) -> u64 {
        stamp(self.made().iter().map(|path| root.join(path)).collect())
    }

    pub fn is_pristine(&self, root: &Path) -> bool {
        self.pristine.is_some_and(|stamp| stamp == self.stamp(root))
    }

    /// What one task did to the dependencies must not reach the next.
    pub fn forget_if_used(private: &Path, root: &Path) -> Result<()> {
        let memory = Self::read(private)?;
        if memory.made.is_empty() || memory.is_pristine(root) {
            return Ok(());
        }
        Self { slot: memory.slot, ..Self::default() }.write(private)
    }
}

/// Changes when anything in these files and folders is added, edited, moved or removed. It follows no link.
pub(super) fn stamp(mut pending: Vec<PathBuf>) -> u64 {
    let mut stamp: u64 = 0;
    while let Some(path) = pending.pop() {
        let Ok(meta) = path.symlink_metadata() else { continue };
        if CACHES.iter().any(|cache| path.ends_with(cache)) || meta.is_dir() && super::cargo::is_target(&path)
        {
            continue;
        }
        let contents = (!meta.is_dir()).then(|| (meta.ino(), meta.size(), meta.mtime(), meta.mtime_nsec()));
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        stamp = stamp.wrapping_add(hasher.hash_one((&path, meta.mode(), contents)));
        pending.extend(meta.is_dir().then(|| files::entries(&path)).into_iter().flatten());
    }
    stamp
}
