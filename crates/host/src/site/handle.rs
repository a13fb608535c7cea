//! What a site consists of. The other files of this module add what it can do.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use vouchsafe_core::id::CommitId;

use super::{
    ports::Ports,
    shared::{Shared, SiteRole},
    state::SiteState,
};
use crate::{
    cancel::Cancel,
    error::Result,
    files,
    git::{Worktree, is_tool_cache},
    outline::Outline,
    sandbox::{Confinement, Home},
    store::Lock,
};

pub struct Site {
    pub(super) shared: Arc<Shared>,
    /// The name of its worktree in the run's work folder.
    pub(super) name: String,
    pub(super) site_role: SiteRole,
    pub(super) worktree: Worktree,
    pub(super) outline: Outline,
    pub(super) temp: PathBuf,
    pub(super) confinement: Confinement,
    pub(super) slot: u32,
    pub(super) port: u16,
    pub(super) ports: Ports,
    /// Holds our git directory for the site, its state and its checkpoints.
    pub(super) private: PathBuf,
    pub(super) state: Mutex<SiteState>,
    pub(super) phase: Mutex<Phase>,
    pub(super) _slot_lock: Lock,
}

/// What this process last did to a site's files.
#[derive(Clone, Default)]
pub(super) enum Phase {
    /// The files may hold anything, such as a generator's work.
    #[default]
    InUse,
    CheckedOut(CommitId),
    /// Set-up succeeded. The logs and the token are for running it again, should a command spoil its output.
    SetUp {
        commit: CommitId,
        logs: PathBuf,
        cancel: Cancel,
    },
}

impl Site {
    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// For walks over the worktree.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// The site's own TMPDIR. Its processes can write there, and it is emptied at each checkout.
    pub fn temp(&self) -> &Path {
        &self.temp
    }

    /// Whether an earlier session set it up. What that did outside the worktree, such as starting a database, may
    /// have been undone since.
    pub fn has_inherited_set_up(&self) -> bool {
        !self.shared.project.setup.is_empty() && self.state().session != self.shared.session
    }

    /// Whether an earlier session's set-up may be the cause of one of these failures.
    pub(super) fn may_be_stale(&self, failures: &BTreeSet<String>) -> bool {
        self.has_inherited_set_up() && !failures.is_subset(&self.state().failed_when_fresh)
    }

    pub(super) fn note_failures(&self, failures: &BTreeSet<String>) -> Result<()> {
        let known = self.state().failed_when_fresh.clone();
        let failures = if self.has_inherited_set_up() { failures & &known } else { failures.clone() };
        if failures == known || self.shared.project.setup.is_empty() {
            return Ok(());
        }
        self.update_state(|state| state.failed_when_fresh = failures)
    }

    /// Makes set-up run again before the next command, if an earlier session ran it.
    pub fn forget_inherited_set_up(&self) -> Result<()> {
        if self.has_inherited_set_up() {
            self.update_state(SiteState::invalidate)?;
            self.enter(Phase::InUse);
        }
        Ok(())
    }

    /// Only a sandboxed site has a HOME of its own.
    pub(super) fn home(&self) -> Option<&Home> {
        match &self.confinement {
            Confinement::Landlock(_, home) => Some(home),
            Confinement::None | Confinement::Wrapper(_) => None,
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, SiteState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn update_state(&self, change: impl FnOnce(&mut SiteState)) -> Result<()> {
        let mut state = self.state();
        change(&mut state);
        state.write(&self.private)
    }

    /// Returns the phase that it replaces.
    pub(super) fn enter(&self, phase: Phase) -> Phase {
        std::mem::replace(&mut self.phase.lock().unwrap_or_else(PoisonError::into_inner), phase)
    }

    /// The untracked paths that set-up made.
    pub(super) fn made(&self) -> Vec<PathBuf> {
        self.state().current.made_paths()
    }

    /// `path` is from the worktree's root.
    pub(super) fn is_tool_cache(&self, path: &Path) -> bool {
        is_tool_cache(&self.shared.toolchains, self.root(), path)
    }

    pub(super) fn empty_temp(&self) -> Result<()> {
        files::remove(&self.temp)?;
        files::create_private(&self.temp)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = files::remove(&self.temp);
    }
}
