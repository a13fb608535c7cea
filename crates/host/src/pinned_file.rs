//! A file that we rewrite while a sandboxed process can change the folders above it.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, Mode, OFlags, open, openat, renameat, unlinkat};

use crate::error::{IoContext, Result};

const DRAFT: &str = ".vouchsafe-draft";

/// Its folder is held open, so a link that is planted later cannot lead a write elsewhere. Dropping it removes the file.
pub struct PinnedFile {
    folder: OwnedFd,
    path: PathBuf,
}

impl PinnedFile {
    /// The folders from `root` down to the file must exist, and none of them may be a link.
    pub fn at(root: &Path, relative: &Path) -> Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let path = root.join(relative);
        let mut folder = open(root, flags, Mode::empty());
        for name in relative.parent().into_iter().flatten() {
            folder = folder.and_then(|above| openat(above, name, flags, Mode::empty()));
        }
        let folder = folder.map_err(io::Error::from).doing("open the folder of", &path)?;
        Ok(Self { folder, path })
    }

    /// A reader sees either the old contents or the new. Only this user can read them.
    pub fn replace(&self, contents: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            let _ = unlinkat(&self.folder, DRAFT, AtFlags::empty());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            File::from(openat(&self.folder, DRAFT, flags, Mode::RUSR | Mode::WUSR)?).write_all(contents)?;
            Ok(renameat(&self.folder, DRAFT, &self.folder, self.path.file_name().unwrap_or_default())?)
        };
        write().doing("write", &self.path)
    }
}

impl Drop for PinnedFile {
    fn drop(&mut self) {
        let _ = unlinkat(&self.folder, self.path.file_name().unwrap_or_default(), AtFlags::empty());
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;
    use crate::files;

    #[test]
    fn a_folder_that_became_a_link_is_not_followed() {
        let top = tempfile::tempdir().unwrap();
        let [home, user] = ["home", "user"].map(|name| top.path().join(name));
        files::write(&user.join("login"), "the user's").unwrap();
        files::create_private(&home.join("agent")).unwrap();
        let file = PinnedFile::at(&home, Path::new("agent/login")).unwrap();
        fs::rename(home.join("agent"), home.join("moved")).unwrap();
        symlink(&user, home.join("agent")).unwrap();

        file.replace(b"a copy").unwrap();
        assert_eq!(fs::read_to_string(home.join("moved/login")).unwrap(), "a copy");
        drop(file);
        assert_eq!(fs::read_to_string(user.join("login")).unwrap(), "the user's");
        assert!(PinnedFile::at(&home, Path::new("agent/login")).is_err());
    }
}
