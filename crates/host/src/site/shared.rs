//! What the sites of one run have in common.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use vouchsafe_core::{
    id::{RunId, short_digest},
    settings::{Project, Sandbox},
    toolchain::Toolchains,
};

use crate::{
    cancel::Cancel,
    error::Result,
    git::Repo,
    sandbox::Enforcement,
    secrets::Secrets,
    store::{Lock, Store},
};

/// These folders lie beside a run's worktrees, and have an entry for each: our own files, its HOME, and its TMPDIR
/// when the system's is full.
pub(super) const PRIVATE: &str = ".private";
pub(super) const HOMES: &str = ".homes";
pub(super) const SPARE_TEMP: &str = ".temp";
/// In an entry of the pool, this file names the session that borrowed it last.
pub(super) const SESSION: &str = ".session";

/// Who works in a site. No two share a build folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteRole {
    Generator,
    Checks,
    /// An evaluator or a planner, in a throw-away copy.
    Reader,
}

pub(super) struct Shared {
    pub repo: Repo,
    pub store: Store,
    pub run: RunId,
    pub folder: PathBuf,
    /// The pool's session. With one, a later run may get the folder.
    pub session: Option<String>,
    /// The contract's own `setup` stands in place of the config's.
    pub project: Project,
    pub services: vouchsafe_core::web::Services,
    /// These variables hold agents' keys, whatever they are called.
    pub key_names: Vec<String>,
    /// This includes the contract's `pass_env`.
    pub sandbox: Sandbox,
    pub enforcement: Enforcement,
    /// The sources of the held-out checks, and the checkout's `.env` files. No site can read them.
    pub private_paths: Vec<PathBuf>,
    pub check_timeout: Duration,
    pub secrets: Arc<Secrets>,
    pub toolchains: Toolchains,
}

impl Shared {
    pub fn copied(&self) -> impl Iterator<Item = PathBuf> {
        self.project.copy.iter().map(|path| Path::new(path.trim_start_matches("./")).components().collect())
    }

    pub fn take_exclusive(&self, cancel: &Cancel) -> Result<Vec<Lock>> {
        // Everyone takes the locks in the same order, so that nobody deadlocks.
        let mut names: Vec<_> = self.project.exclusive.iter().collect();
        names.sort();
        names.dedup();
        names
            .iter()
            .map(|name| {
                Lock::take(&self.store.lock_file(&format!("exclusive-{}", short_digest(name))), cancel)
            })
            .collect()
    }

    /// Takes `preferred` if it is free, or else the lowest number from 1 that is neither reserved nor in use.
    pub fn take_slot(&self, preferred: u32, reserved: &[u32]) -> Result<(u32, Lock)> {
        let others = (1..).filter(|slot| !reserved.contains(slot));
        for slot in [preferred].into_iter().filter(|slot| *slot > 0).chain(others) {
            if let Some(lock) = Lock::try_take(&self.store.lock_file(&format!("slot-{slot}")))? {
                return Ok((slot, lock));
            }
        }
        unreachable!("there is always another number")
    }
}
