//! File operations that std leaves out.

use std::{
    fs::{self, File, FileType},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::error::{IoContext, Result};

/// Creates a folder, and its parents, that only this user can enter.
pub fn create_private(folder: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).doing("create", folder)
}

/// Makes each step from `root` to `path` a real folder, in place of any file or link. Returns the full path.
pub(crate) fn real_folder(root: &Path, path: &Path) -> Result<PathBuf> {
    let mut folder = root.to_owned();
    for name in path {
        folder.push(name);
        if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            remove(&folder)?;
            fs::create_dir(&folder).doing("create", &folder)?;
        }
    }
    Ok(folder)
}

/// Writes a file, creating its folder.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs::write(path, contents).doing("write", path)
}

/// Replaces a file so that a crash leaves either the old contents or the new.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    let mut draft =
        tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).doing("write", path)?;
    draft.write_all(contents.as_ref()).and_then(|()| draft.as_file().sync_data()).doing("write", path)?;
    draft.persist(path).map(drop).map_err(|error| error.error).doing("write", path)
}

/// The time since `path` last changed, if it exists.
pub fn age(path: &Path) -> Option<std::time::Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).doing("read", path),
    }
}

/// Removes whatever is there, read-only folders included, and follows no link.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    }
    .doing("remove", path)
}

fn make_writable(folder: &Path) {
    walk(folder).filter(|(_, kind)| kind.is_dir()).for_each(|(inner, _)| unlock_folder(&inner));
}

/// Gives a folder's owner back the rights to list, enter and change it.
pub(crate) fn unlock_folder(folder: &Path) {
    if let Ok(meta) = folder.symlink_metadata()
        && meta.permissions().mode() & 0o700 != 0o700
    {
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(meta.permissions().mode() | 0o700));
    }
}

/// Copies a file or a folder over `to`. A link at `from` is followed; links within a folder are copied as links.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    create_parent(to)?;
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).doing("copy", from);
    }
    let from = from.canonicalize().doing("find", from)?;
    for (source, kind) in walk(&from) {
        let destination = to.join(source.strip_prefix(&from).unwrap_or(&source));
        // Pipes and sockets hold no data, and reading one would block.
        if kind.is_dir() {
            fs::read_dir(&source).and_then(|_| fs::create_dir(&destination)).doing("copy", &source)?;
        } else if kind.is_symlink() {
            fs::read_link(&source).and_then(|target| symlink(target, &destination)).doing("copy", &source)?;
        } else if kind.is_file() {
            fs::copy(&source, &destination).doing("copy", &source)?;
        }
    }
    Ok(())
}

/// Git compares an index's own time with its entries' to notice quick edits, so a copy must keep it.
pub(crate) fn copy_keeping_time(from: &Path, to: &Path) -> Result<()> {
    let modified = from.metadata().and_then(|meta| meta.modified()).doing("read", from)?;
    fs::copy(from, to)
        .and_then(|_| File::options().write(true).open(to)?.set_modified(modified))
        .doing("write", to)
}

pub(crate) fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |folder| fs::create_dir_all(folder).doing("create", folder))
}

/// Lists a folder, or nothing if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Yields `root` and all that is under it, in the order of their paths. It follows no link, and a folder that cannot
/// be read counts as empty.
pub fn walk(root: &Path) -> Walk {
    let first = root.symlink_metadata().map(|meta| (root.to_owned(), meta.file_type()));
    Walk { pending: first.into_iter().collect(), unread: None }
}

pub struct Walk {
    /// The next to be yielded comes last.
    pending: Vec<(PathBuf, FileType)>,
    /// The folder that was yielded last. It is read only when the walk goes on, so the caller can change it first.
    unread: Option<PathBuf>,
}

impl Walk {
    /// Leaves out the contents of the folder that was yielded last. After a file, it does nothing.
    pub fn skip_folder(&mut self) {
        self.unread = None;
    }
}

impl Iterator for Walk {
    type Item = (PathBuf, FileType);

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(folder) = self.unread.take() {
            let (start, listed) = (self.pending.len(), fs::read_dir(folder).into_iter().flatten().flatten());
            self.pending.extend(listed.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))));
            self.pending[start..].sort_unstable_by(|one, other| other.0.as_os_str().cmp(one.0.as_os_str()));
        }
        let (path, kind) = self.pending.pop()?;
        if kind.is_dir() {
            self.unread = Some(path.clone());
        }
        Some((path, kind))
    }
}
