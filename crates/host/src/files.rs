//! File operations that std leaves out.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::error::{IoContext, Result};

/// Creates a folder, and its parents, that only this user can enter.
pub fn create_private(folder: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).doing("create", folder)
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
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path());
        }
    }
}

/// Copies a file or a folder over `to`. A link at `from` is followed; links within a folder are copied as links.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    create_parent(to)?;
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).doing("copy", from);
    }
    fs::create_dir(to).doing("create", to)?;
    for entry in fs::read_dir(from).doing("read", from)? {
        let source = entry.doing("read", from)?.path();
        let destination = to.join(source.file_name().unwrap_or_default());
        match fs::read_link(&source) {
            Ok(target) => symlink(target, &destination).doing("create", &destination)?,
            Err(_) => copy(&source, &destination)?,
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

fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |folder| fs::create_dir_all(folder).doing("create", folder))
}

/// What is in a folder, or nothing if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
