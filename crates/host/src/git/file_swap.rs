//! Replaces files in a checkout by renames alone, so that it can be undone even on a full disk.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::tree::{Change, Mode};

use crate::{
    error::{IoContext, Result},
    files,
};

/// In the staging folder: the new files by their paths, and the old ones by their numbers.
pub(super) const NEW_FILES: &str = "new";
const OLD_FILES: &str = "old";

/// Paths are from the root of the checkout. They are no `PathBuf`s, since serde writes only those that are UTF-8.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct FileSwap {
    removed: Vec<OsString>,
    /// Each comes after its parent.
    new_folders: Vec<OsString>,
    added: Vec<(OsString, Stamp)>,
}

/// A file's size and time, which tell it from one that the user has written since.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stamp(u64, i64, i64);

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|meta| Self(meta.len(), meta.mtime(), meta.mtime_nsec()))
    }
}

impl FileSwap {
    /// Git has written the new side of `changes` to `staging`, without the files outside a sparse checkout.
    pub fn plan(changes: &[Change], root: &Path, staging: &Path) -> Self {
        let (mut swap, mut folders) = (Self::default(), BTreeSet::new());
        for old in changes.iter().filter_map(|change| change.old.as_ref()) {
            if root.join(&old.path).symlink_metadata().is_ok_and(|meta| !meta.is_dir()) {
                swap.removed.push(old.path.clone().into());
            }
        }
        for new in changes.iter().filter_map(|change| change.new.as_ref()) {
            let Some(stamp) = Stamp::of(&staging.join(NEW_FILES).join(&new.path)) else { continue };
            folders.extend(parents(&new.path));
            if new.mode == Mode::Submodule {
                folders.insert(&new.path);
            } else {
                swap.added.push((new.path.clone().into(), stamp));
            }
        }
        // A link that stands where a folder belongs does not count, so nothing is written through it.
        let is_there = |folder: &Path| parents(folder).chain([folder]).all(|it| is_folder(&root.join(it)));
        swap.new_folders = folders.into_iter().filter(|folder| !is_there(folder)).map(Into::into).collect();
        swap
    }

    /// It overwrites nothing. After an error, call [`Self::undo`].
    pub fn apply(&self, root: &Path, staging: &Path) -> Result<()> {
        files::create_private(&staging.join(OLD_FILES))?;
        for (number, path) in self.removed.iter().enumerate() {
            fs::rename(root.join(path), old_file(staging, number)).doing("replace", &root.join(path))?;
        }
        for folder in self.new_folders.iter().map(|folder| root.join(folder)) {
            fs::create_dir(&folder).doing("create", &folder)?;
        }
        for (path, _) in &self.added {
            let place = root.join(path);
            make_room(&place)
                .and_then(|()| fs::rename(staging.join(NEW_FILES).join(path), &place))
                .doing("write", &place)?;
        }
        Ok(())
    }

    /// Undoes as much as [`Self::apply`] did. It may be repeated, and leaves any file that the user has written since.
    pub fn undo(&self, root: &Path, staging: &Path) -> Result<()> {
        for (path, stamp) in &self.added {
            let (staged, place) = (staging.join(NEW_FILES).join(path), root.join(path));
            if Stamp::of(&staged).is_none() && Stamp::of(&place).as_ref() == Some(stamp) {
                fs::remove_file(&place).doing("remove", &place)?;
            }
        }
        for folder in self.new_folders.iter().rev() {
            let _ = fs::remove_dir(root.join(folder));
        }
        for (number, path) in self.removed.iter().enumerate() {
            let (saved, place) = (old_file(staging, number), root.join(path));
            if Stamp::of(&saved).is_some() && Stamp::of(&place).is_none() {
                fs::create_dir_all(place.parent().unwrap_or(root))
                    .and_then(|()| fs::rename(&saved, &place))
                    .doing("restore", &place)?;
            }
        }
        Ok(())
    }

    /// Removes the folders that the swap emptied. Like git, it spares the one that the user's shell is in.
    pub fn remove_emptied_folders(&self, root: &Path) {
        let current = std::env::current_dir().unwrap_or_default();
        let folders: BTreeSet<_> = self.removed.iter().flat_map(|path| parents(path.as_ref())).collect();
        for folder in folders.into_iter().rev().map(|folder| root.join(folder)) {
            if folder != current {
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

fn old_file(staging: &Path, number: usize) -> PathBuf {
    staging.join(OLD_FILES).join(number.to_string())
}

fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
}

/// Empty folders may stand where a file belongs, and are removed. Anything else there is an error.
fn make_room(place: &Path) -> io::Result<()> {
    let found: Vec<_> = files::walk(place).collect();
    if found.iter().any(|(_, kind)| !kind.is_dir()) {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    found.iter().rev().try_for_each(|(folder, _)| fs::remove_dir(folder))
}
