//! What may go of one run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::{event::Event, finding::Finding, id::CommitId, state::RunState};
use vouchsafe_host::{
    disk::size,
    error::Result,
    files,
    git::Repo,
    site::{Pool, temp_folders_of},
    store::{Journal, RunFolder, Store},
};

use super::item::{CleanRequest, Item, Removal, debug_logs};
use crate::run_files::GENERATOR_SITE;

pub(super) struct RunCleanup<'a> {
    pub removal: Removal,
    store: &'a Store,
    folder: RunFolder,
    state: Result<RunState>,
    repo: Option<Repo>,
    paths: Vec<PathBuf>,
    branches: BTreeMap<String, CommitId>,
    /// The run's refs in the user's repository that go, by their names.
    refs: Vec<String>,
    /// The journal's length when this was planned.
    seen: Option<u64>,
}

impl<'a> RunCleanup<'a> {
    /// `listed_in` is the current repository, if that lists the run.
    pub fn plan(
        store: &'a Store,
        request: &CleanRequest,
        folder: RunFolder,
        listed_in: Option<&Repo>,
        is_needed_by_queue: bool,
    ) -> Result<Self> {
        let (seen, state) = (journal_length(&folder), folder.state());
        let repo = match &state {
            Ok(state) if listed_in.is_none() => Repo::discover(&state.spec.repository).ok(),
            _ => listed_in.cloned(),
        };
        let is_settled = state.as_ref().map_or(Ok(false), |state| is_settled(state, repo.as_ref()))?;
        let removal = match is_settled {
            _ if is_needed_by_queue || folder.is_driven() => Removal::Nothing,
            true if request.everything => Removal::LandedRun,
            true => Removal::Logs,
            false if request.discards_unlanded() => Removal::UnlandedRun,
            false => Removal::CheckingWorktrees,
        };
        tracing::debug!(run = %folder.id, ?removal, "planning what to remove");
        let work = store.work_folder(&folder.id);
        let temp_folders = temp_folders_of(&work);
        let mut paths: Vec<_> = match removal {
            Removal::Logs => [work, folder.left_out()].into_iter().chain(logs(&folder)).collect(),
            Removal::CheckingWorktrees => checking_worktrees(&work),
            Removal::LandedRun | Removal::UnlandedRun => vec![work, folder.path.clone()],
            _ => Vec::new(),
        };
        if removal != Removal::Nothing {
            paths.extend(temp_folders);
        }
        paths.retain(|path| path.symlink_metadata().is_ok());
        let (mut branches, mut refs) = (BTreeMap::new(), Vec::new());
        if let Some(repo) =
            repo.as_ref().filter(|_| !matches!(removal, Removal::Nothing | Removal::CheckingWorktrees))
        {
            // The base ref is how a moved repository is known again, and `resume` starts from it.
            refs.extend(repo.refs_under(&folder.id.git_ref(""))?.into_keys());
            refs.retain(|name| removal != Removal::Logs || name != "base");
            if let Ok(state) = &state {
                branches = untouched_branches(&folder, state, repo)?;
            }
        }
        Ok(Self { removal, store, folder, state, repo, paths, branches, refs, seen })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
            && self.branches.is_empty()
            && self.refs.is_empty()
            && self.loose_objects().is_empty()
    }

    pub fn item(&self) -> Item {
        let title =
            self.state.as_ref().map_or_else(ToString::to_string, |state| state.spec.contract.title.clone());
        let paths = self.paths.iter().cloned().chain(self.loose_objects());
        Item {
            name: self.folder.id.to_string(),
            title: Some(title),
            removal: self.removal,
            bytes: paths.flat_map(|path| path.canonicalize()).map(|path| size(&path)).sum(),
            branches: self.branches.keys().cloned().collect(),
            with_left_out: self.paths.contains(&self.folder.left_out()),
        }
    }

    /// Returns false, and removes nothing, if the run has been resumed since this was planned.
    pub fn carry_out(&self) -> Result<bool> {
        // A damaged journal cannot be opened, by us or by `resume`.
        let journal = self.folder.exists().then(|| Journal::open(&self.folder, Arc::default()));
        let is_ours = journal.as_ref().is_some_and(Result::is_ok) || !self.folder.is_driven();
        if !is_ours || journal_length(&self.folder) > self.seen {
            return Ok(false);
        }
        if let Some(repo) = &self.repo {
            if let (Ok(state), Removal::Logs) = (&self.state, self.removal) {
                self.keep_what_resume_needs(state, repo)?;
            }
            self.branches.iter().try_for_each(|(name, commit)| repo.delete_branch(name, commit))?;
            self.refs.iter().try_for_each(|name| repo.forget(&self.folder.id.git_ref(name)))?;
        }
        if self.paths.contains(&self.store.work_folder(&self.folder.id)) {
            Pool::discard(self.store, &self.folder.id)?;
        }
        self.paths.iter().try_for_each(|path| files::remove(path)).map(|()| true)
    }

    /// Packs the attempts into the run's own folder, since no ref of the user's will hold them. Those that were
    /// rejected for a secret or a huge file go, unless the run would go on from one.
    fn keep_what_resume_needs(&self, state: &RunState, repo: &Repo) -> Result<()> {
        if self.refs.is_empty() && self.loose_objects().is_empty() {
            return Ok(());
        }
        let own = self.folder.objects_over(repo)?;
        let mut needed = Vec::new();
        for cycle in &state.cycles {
            let Some(commit) = cycle.snapshot.as_ref().map(|snapshot| &snapshot.commit) else { continue };
            let is_rejected = cycle.checked.iter().flat_map(|it| &it.findings).any(Finding::forbids_sharing);
            // What `verify` judged may be a long history of the user's own.
            let is_users = state.spec.is_verify() && repo.is_on_users_branch(commit)?;
            if (!is_rejected || state.latest_snapshot() == Some(commit))
                && !is_users
                && own.resolve(commit.as_str())?.is_some()
            {
                needed.push(commit);
            }
        }
        own.retain_commits(&needed, &state.spec.base)
    }

    /// Once a settled run's attempts are packed, it has none of these.
    fn loose_objects(&self) -> Vec<PathBuf> {
        let mut folders = files::entries(&self.folder.attempts().join("objects"));
        folders.retain(|folder| !folder.ends_with("pack") && !folder.ends_with("info"));
        if self.removal == Removal::Logs && self.repo.is_some() { folders } else { Vec::new() }
    }
}

fn journal_length(folder: &RunFolder) -> Option<u64> {
    folder.journal().metadata().ok().map(|meta| meta.len())
}

/// Whether the run's work is on a branch of the user's, or it made none.
fn is_settled(state: &RunState, repo: Option<&Repo>) -> Result<bool> {
    // A repair lands on the branch of its pull request, which only the remote has.
    if state.spec.is_verify() || (state.spec.contract.is_repair() && state.landed_on().is_some()) {
        return Ok(true);
    }
    let Some((commit, repo)) = state.accepted().zip(repo) else { return Ok(false) };
    let landed = state.landing.as_ref().filter(|landing| landing.work == *commit);
    repo.is_on_users_branch(landed.map_or(commit, |landing| &landing.commit))
}

/// A run delivers another branch each time that it is reopened and passes.
fn untouched_branches(
    folder: &RunFolder,
    state: &RunState,
    repo: &Repo,
) -> Result<BTreeMap<String, CommitId>> {
    let earlier = if state.earlier_branch.is_some() { folder.records()? } else { Vec::new() };
    let earlier = earlier.iter().filter_map(|record| match &record.event {
        Event::Finished(outcome) => Some(outcome),
        _ => None,
    });
    let mut branches = BTreeMap::new();
    for outcome in earlier.chain(&state.outcome) {
        let Some((name, commit)) = outcome.branch.as_ref().zip(outcome.commit.as_ref()) else { continue };
        let was_landed_on = state.landing.as_ref().is_some_and(|landing| landing.branch == *name);
        if !was_landed_on && repo.is_untouched(name, commit)? {
            branches.insert(name.clone(), commit.clone());
        }
    }
    Ok(branches)
}

/// The JSON among the logs stays, since later cycles read it: tests' results, and the state of plug-ins.
fn logs(folder: &RunFolder) -> Vec<PathBuf> {
    let of_landing = folder.logs().join("landing");
    let is_log =
        |path: &Path| !path.starts_with(&of_landing) && path.extension().is_none_or(|it| it != "json");
    let logs = files::walk(&folder.logs()).filter(|(path, kind)| !kind.is_dir() && is_log(path));
    let mut paths: Vec<_> = logs.map(|(path, _)| path).collect();
    paths.extend(debug_logs(&folder.path));
    paths.extend([folder.path.join("sessions"), of_landing]);
    paths
}

/// All but the generator's, with their git directories and home folders. They are made again when needed.
fn checking_worktrees(work: &Path) -> Vec<PathBuf> {
    let private = files::entries(&work.join(".private")).into_iter();
    private
        .filter(|private| !private.ends_with(GENERATOR_SITE))
        .flat_map(|private| {
            let name = private.file_name().unwrap_or_default().to_owned();
            [work.join(&name), work.join(".homes").join(&name), private]
        })
        .collect()
}
