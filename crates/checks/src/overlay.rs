//! Writes our own files into a folder whose contents are not to be trusted.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use vouchsafe_host::{
    error::{IoContext, Result},
    files,
};

/// Writes `relative` under `root`, and removes whatever stands in its way.
pub fn put(root: &Path, relative: &Path, contents: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let mut path = root.to_owned();
    for part in relative {
        // A link on the way would carry the file out of `root`.
        if path != root && !path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            files::remove(&path)?;
        }
        path.push(part);
    }
    files::remove(&path)?;
    files::write(&path, contents)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(mode)).doing("write", &path)
}
