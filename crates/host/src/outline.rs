//! Remembers what the folders of a worktree hold, so that a later walk reads only those that changed.
//!
//! Each cycle walks its worktrees several times, and reading 50,000 names costs as much as `git status` does.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{self, FileType},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

#[derive(Default)]
pub struct Outline(Mutex<HashMap<PathBuf, Arc<Folder>>>);

/// The inode, and the time of its last change, which no program can set back.
type Stamp = (u64, Duration);

#[derive(Default)]
pub struct Folder {
    pub path: PathBuf,
    /// Pipes, sockets, devices, and whatever is named `.git`.
    pub odd: Vec<(PathBuf, FileType)>,
    folders: Vec<PathBuf>,
    /// The names of the other files and links, each with a slash after it.
    files: Vec<u8>,
    /// It is `None` if a change could leave it the same.
    stamp: Option<Stamp>,
}

impl Outline {
    /// Yields `root` and the folders under it that `enters` accepts. That gets each folder before it is read, and may
    /// change it. No link is followed, and a folder that cannot be read counts as empty.
    pub fn walk(
        &self,
        root: &Path,
        mut enters: impl FnMut(&Path) -> bool,
    ) -> impl Iterator<Item = Arc<Folder>> {
        let mut pending = vec![root.to_owned()];
        std::iter::from_fn(move || {
            let folder = self.read(std::iter::from_fn(|| pending.pop()).find(|path| enters(path))?);
            pending.extend(folder.folders.iter().cloned());
            Some(folder)
        })
    }

    fn read(&self, path: PathBuf) -> Arc<Folder> {
        let (stamp, mut known) = (stamp(&path), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(folder) = known.get(&path).filter(|folder| stamp.is_some() && folder.stamp == stamp) {
            return folder.clone();
        }
        let mut folder = Folder { path: path.clone(), ..Folder::default() };
        let Ok(entries) = fs::read_dir(&path) else { return folder.into() };
        folder.stamp = stamp.filter(is_settled);
        for entry in entries.flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            if name == ".git" || is_special(kind) {
                folder.odd.push((path.join(name), kind));
            } else if kind.is_dir() {
                folder.folders.push(path.join(name));
            } else {
                folder.files.extend_from_slice(name.as_bytes());
                folder.files.push(b'/');
            }
        }
        folder.files.shrink_to_fit();
        let folder = Arc::new(folder);
        known.insert(path, folder.clone());
        folder
    }
}

impl Folder {
    /// The names of its files and links.
    pub fn files(&self) -> impl Iterator<Item = &OsStr> {
        self.files.split(|byte| *byte == b'/').filter(|name| !name.is_empty()).map(OsStr::from_bytes)
    }
}

/// Whether it is a pipe, a socket or a device.
pub(crate) fn is_special(kind: FileType) -> bool {
    !(kind.is_file() || kind.is_dir() || kind.is_symlink())
}

fn stamp(folder: &Path) -> Option<Stamp> {
    let meta = folder.symlink_metadata().ok()?;
    Some((meta.ino(), Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?)))
}

/// A file system's clock moves in steps, and a second change within one step leaves the same time.
fn is_settled((_, changed): &Stamp) -> bool {
    let step = Duration::from_millis(if changed.subsec_nanos() == 0 { 2000 } else { 20 });
    SystemTime::now() > UNIX_EPOCH + *changed + step
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::files;

    fn seen(outline: &Outline, root: &Path) -> BTreeSet<PathBuf> {
        let paths = |folder: Arc<Folder>| -> Vec<_> {
            let files = folder.files().map(|name| folder.path.join(name));
            files.chain([folder.path.clone()]).collect()
        };
        outline.walk(root, |_| true).flat_map(paths).collect()
    }

    #[test]
    fn every_walk_sees_what_is_there_now() {
        let (top, outline) = (tempfile::tempdir().unwrap(), Outline::default());
        let mut random = fastrand::Rng::with_seed(19);
        for step in 0..300 {
            let mut place = || -> PathBuf {
                top.path()
                    .join(PathBuf::from_iter((0..random.u8(1..4)).map(|_| ["a", "b"][random.usize(..2)])))
            };
            let (one, other) = (place(), place());
            // Many of these fail, as where a file is in the way.
            match step % 4 {
                0 | 1 => drop(files::write(&one, "")),
                2 => drop(fs::rename(one, other)),
                _ => drop(files::remove(&one)),
            }
            if step % 20 == 0 {
                std::thread::sleep(Duration::from_millis(25));
            }
            assert_eq!(seen(&outline, top.path()), files::walk(top.path()).map(|(path, _)| path).collect());
        }
    }

    #[test]
    fn a_folder_is_read_again_only_after_a_change_even_if_its_time_was_set_back() {
        let (top, outline) = (tempfile::tempdir().unwrap(), Outline::default());
        while !is_settled(&stamp(top.path()).unwrap()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let read = || outline.read(top.path().to_owned());
        assert!(Arc::ptr_eq(&read(), &read()));
        let modified = top.path().metadata().unwrap().modified().unwrap();
        fs::create_dir(top.path().join(".git")).unwrap();
        fs::File::open(top.path()).unwrap().set_modified(modified).unwrap();
        assert_eq!(read().odd.len(), 1);
    }
}
