//! Tells `clean` which folders a live process uses. The mark is a shared lock on the folder, so it dies with us.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path};

use crate::{
    error::{IoContext, Result},
    files,
};

/// While this exists, [`remove_unless_used`] leaves the folder alone.
#[derive(Debug)]
pub struct InUse(File);

impl InUse {
    /// Creates the folder if need be.
    pub fn mark(folder: &Path) -> Result<Self> {
        loop {
            files::create_private(folder)?;
            let opened = File::open(folder).doing("open", folder)?;
            // Where folders cannot be locked, `clean` cannot lock them either, and so takes them to be in use.
            let _ = opened.lock_shared();
            // `clean` may have removed the folder while we waited for the lock.
            let inode = opened.metadata().doing("read", folder)?.ino();
            if folder.metadata().is_ok_and(|now| now.ino() == inode) {
                return Ok(Self(opened));
            }
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        // Closing alone would not do while a child that is being started still shares the descriptor.
        let _ = self.0.unlock();
    }
}

pub fn is_in_use(folder: &Path) -> bool {
    File::open(folder).is_ok_and(|opened| opened.try_lock().is_err())
}

/// Returns whether it removed the folder.
pub fn remove_unless_used(folder: &Path) -> Result<bool> {
    let opened = File::open(folder).ok();
    if opened.as_ref().is_some_and(|opened| opened.try_lock().is_err()) {
        return Ok(false);
    }
    files::remove(folder).map(|()| true)
}
