//! What `clean` may remove. It touches only the store, `refs/vouchsafe/*`, and delivered branches that nobody moved.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::{id::Oid, queue::QueueState, state::RunState};
use vouchsafe_host::{
    error::Result,
    files,
    git::Repo,
    site::Pool,
    store::{Journal, RunFolder, Store},
};

use crate::generator::GENERATOR_SITE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Running,
    /// Its work is on a branch of the user's, or it made none.
    Settled,
    /// We may hold the only copy of its work.
    Unlanded,
    /// Unlanded, and the user asked for it to go.
    Discarded,
}

pub struct Sweep {
    pub folder: RunFolder,
    pub title: String,
    pub standing: Standing,
    pub bytes: u64,
    /// The delivered branch, if it would go.
    pub branch: Option<(String, Oid)>,
    store: Store,
    paths: Vec<PathBuf>,
    repo: Option<Repo>,
    /// The journal's length when this was planned.
    seen: Option<u64>,
}

impl Sweep {
    /// `going` are the queues that a supervisor is at work on. They may yet need any of their runs.
    pub fn plan(
        store: &Store,
        folder: RunFolder,
        going: &[QueueState],
        discard_unlanded: bool,
    ) -> Result<Self> {
        let seen = journal_length(&folder);
        let state = folder.state();
        let repo = state.as_ref().ok().and_then(|state| Repo::discover(&state.spec.repository).ok());
        let standing = match &state {
            _ if folder.is_driven()
                || going.iter().flat_map(QueueState::runs).any(|run| *run == folder.id) =>
            {
                Standing::Running
            }
            Ok(state) if is_settled(state, repo.as_ref())? => Standing::Settled,
            _ if discard_unlanded => Standing::Discarded,
            _ => Standing::Unlanded,
        };
        let work = store.work_folder(&folder.id);
        let mut paths = match standing {
            Standing::Running => Vec::new(),
            Standing::Settled => vec![work, folder.logs(), folder.path.join("sessions")],
            Standing::Unlanded => checking_worktrees(&work),
            Standing::Discarded => vec![work, folder.path.clone()],
        };
        paths.retain(|path| path.exists());
        let mut branch = None;
        if let (Ok(state), Some(repo), Standing::Settled | Standing::Discarded) = (&state, &repo, standing)
            && let Some(outcome) = &state.outcome
            && let Some((name, commit)) = outcome.branch.as_ref().zip(outcome.commit.as_ref())
            && state.landed_on() != Some(name)
            && repo.is_untouched(name, commit)?
        {
            branch = Some((name.clone(), commit.clone()));
        }
        let title = state.map_or_else(|error| error.to_string(), |state| state.spec.contract.title);
        Ok(Self {
            bytes: paths.iter().flat_map(|path| path.canonicalize()).map(|path| size(&path)).sum(),
            store: store.clone(),
            folder,
            title,
            standing,
            branch,
            paths,
            repo,
            seen,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.branch.is_none()
    }

    /// Returns false, and removes nothing, if the run has been taken up since this was planned.
    pub fn carry_out(&self) -> Result<bool> {
        // A damaged journal cannot be opened, by us or by `resume`.
        let journal = Journal::open(&self.folder, Arc::default()).ok();
        if journal_length(&self.folder) > self.seen || (journal.is_none() && self.folder.is_driven()) {
            return Ok(false);
        }
        if let Some(repo) = &self.repo {
            self.branch.iter().try_for_each(|(name, commit)| repo.withdraw(name, commit))?;
            if self.standing == Standing::Discarded {
                repo.forget(&self.folder.id.git_ref(""))?;
            }
        }
        if self.paths.contains(&self.store.work_folder(&self.folder.id)) {
            Pool::release(&self.store, &self.folder.id)?;
        }
        self.paths.iter().try_for_each(|path| files::remove(path)).map(|()| true)
    }
}

fn journal_length(folder: &RunFolder) -> Option<u64> {
    folder.journal().metadata().ok().map(|meta| meta.len())
}

fn is_settled(state: &RunState, repo: Option<&Repo>) -> Result<bool> {
    if state.spec.is_verify() {
        return Ok(true);
    }
    let Some((commit, repo)) = state.accepted().zip(repo) else { return Ok(false) };
    let landed = state.landing.as_ref().filter(|landing| landing.work == *commit);
    repo.is_on_users_branch(landed.map_or(commit, |landing| &landing.commit))
}

/// All but the generator's, with our git directories for them. They are made again when needed.
fn checking_worktrees(work: &Path) -> Vec<PathBuf> {
    let private = work.join(".private");
    let names = fs::read_dir(&private).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names
        .filter(|name| name != GENERATOR_SITE)
        .flat_map(|name| [work.join(&name), private.join(&name)])
        .collect()
}

/// On disk. It follows no link.
pub fn size(path: &Path) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    let entries = meta.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten().flatten();
    meta.blocks() * 512 + entries.map(|entry| size(&entry.path())).sum::<u64>()
}
