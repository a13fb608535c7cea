//! Locks that the system releases when their holder dies.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use crate::{
    cancel::{Cancel, POLL},
    clock::Instant,
    error::{IoContext, Result},
    files,
};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        path.parent().map_or(Ok(()), files::create_private)?;
        let file = File::options().create(true).append(true).open(path).doing("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
        }
    }

    pub fn take(path: &Path, cancel: &Cancel) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        tracing::debug!("waiting for the lock {}", path.display());
        let began = Instant::now();
        loop {
            cancel.sleep(POLL)?;
            if let Some(lock) = Self::try_take(path)? {
                tracing::debug!("took the lock {} after {:.0?}", path.display(), began.elapsed());
                return Ok(lock);
            }
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would not do while a child that is being started still shares the descriptor.
        let _ = self.0.unlock();
    }
}
