//! Holds a run that this process has the right to drive.

use vouchsafe_core::{
    event::{Event, Resumption},
    frozen::FrozenInputs,
    id::{CommitId, RunId, TreeId},
    state::RunState,
    turn::{AgentEvent, Role},
};
use vouchsafe_host::{
    error::Result,
    files,
    git::Repo,
    process::orphans,
    project_secrets::{secrets_for, secrets_of},
    site::{Pool, Workspace},
    store::{Journal, RunFolder, Store},
};

use crate::{
    Progress,
    notify::Notification,
    recorder::Recorder,
    run_files::{apply_decisions, inputs_in_force},
};

pub struct Run {
    pub(crate) store: Store,
    pub(crate) folder: RunFolder,
    pub(crate) repo: Repo,
    pub(crate) frozen: FrozenInputs,
    pub(crate) workspace: Workspace,
    pub(crate) recorder: Recorder,
    /// Another supervisor had it before.
    pub(crate) was_taken_up: bool,
}

impl Run {
    pub(crate) fn assemble(
        store: &Store,
        folder: RunFolder,
        frozen: FrozenInputs,
        workspace: Workspace,
        journal: Journal,
    ) -> Result<Self> {
        // The state is read under the journal's lock, so nobody can have added to it since.
        let state = folder.state()?;
        let (recorder, repo) = (Recorder::new(journal, state), workspace.repo().clone());
        Ok(Self { store: store.clone(), folder, repo, frozen, workspace, recorder, was_taken_up: false })
    }

    /// Takes up a stored run, with the inputs that were frozen for it, and clears what a dead supervisor left.
    pub fn open(store: &Store, folder: RunFolder) -> Result<Self> {
        let state = folder.state()?;
        let frozen = inputs_in_force(&folder, &state)?;
        let repo = folder.objects_over(&folder.repo(&state)?)?;
        let journal = Journal::open(&folder, secrets_for(&repo, &folder, &frozen).into())?;
        orphans::end(store, &folder.id);
        repo.clear_stale_locks(&folder.id);
        // A crash may have come between listing the run and pointing its contract at it.
        store.count_if_latest(&repo, &state)?;
        let workspace = Workspace::new(&repo, store, &folder.id, &frozen)?;
        let run = Self::assemble(store, folder, frozen, workspace, journal)?;
        // Someone may have resumed the run between our reading it and our taking its lock.
        if run.state().updated_at != state.updated_at {
            let folder = run.folder.clone();
            drop(run);
            return Self::open(store, folder);
        }
        Ok(Self { was_taken_up: true, ..run })
    }

    /// Makes an open run go on, whether or not it had ended.
    pub fn reopen(&mut self, resumption: Resumption) -> Result<()> {
        self.recorder.record_quietly(Event::Resumed(resumption))?;
        apply_decisions(&self.recorder.state(), &mut self.frozen);
        // The report of the earlier outcome would mislead whoever opens it now.
        files::remove(&self.folder.report())
    }

    pub fn resume(store: &Store, folder: RunFolder, resumption: Resumption) -> Result<Self> {
        let mut run = Self::open(store, folder)?;
        run.reopen(resumption).map(|()| run)
    }

    /// Has a new run's worktree start with `tree`, as uncommitted changes to the base.
    pub fn seed(&self, tree: TreeId) -> Result<()> {
        let spec = self.state().spec;
        self.recorder
            .record_quietly(Event::Seeded { commit: keep_seed(&self.repo, &spec.id, &spec.base, &tree)? })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn frozen(&self) -> &FrozenInputs {
        &self.frozen
    }

    pub fn state(&self) -> RunState {
        self.recorder.state()
    }

    /// Every part of this can be repeated, so a crash before its record only has it done again.
    pub(crate) fn conclude(self, tells_notifiers: bool, progress: &dyn Progress) -> Result<RunState> {
        let state = self.state();
        // The outcome stands whether or not these work. `land` writes the receipt again, and `clean` finds leftovers.
        if let Some(commit) = state.accepted()
            && let Err(error) =
                crate::receipt::write(&self.store, &self.repo, &self.frozen, &state, &state.spec.base, commit)
        {
            progress.doing(&format!("no receipt was written: {error}"));
        }
        if state.accepted().is_some() || (state.spec.is_verify() && state.is_decided()) {
            drop(self.workspace);
            let _ = Pool::release(&self.store, &self.folder.id);
        }
        crate::reporting::write(&self.store, &self.folder, &state)?;
        if tells_notifiers {
            announce_outcome(&self.store, &self.folder, &state, &self.frozen, progress);
        }
        self.recorder.record(Event::Concluded {}, progress)?;
        Ok(self.recorder.state())
    }

    pub(crate) fn notify(&self, notification: &Notification, progress: &dyn Progress) {
        tell(notification, &self.state(), &self.frozen, progress);
    }

    /// Returns the name of the branch.
    pub(crate) fn deliver(&self, commit: &CommitId) -> Result<String> {
        let spec = self.state().spec;
        self.repo.deliver(&spec.branch_name(), commit, &spec.base)
    }
}

pub(crate) fn keep_seed(repo: &Repo, run: &RunId, base: &CommitId, tree: &TreeId) -> Result<CommitId> {
    let commit = repo.commit_tree(tree, base, "The work that this run starts with\n")?;
    repo.keep(&run.git_ref("seed"), &commit).map(|()| commit)
}

pub fn announce_outcome(
    store: &Store,
    folder: &RunFolder,
    state: &RunState,
    frozen: &FrozenInputs,
    progress: &dyn Progress,
) {
    let news = Notification::of_outcome(state, &crate::extras(store, folder, state));
    news.iter().for_each(|news| tell(news, state, frozen, progress));
}

/// Nobody walks away from `verify`, and whoever overrules a verdict knows of it.
fn tell(notification: &Notification, state: &RunState, frozen: &FrozenInputs, progress: &dyn Progress) {
    if frozen.settings.notify.is_empty() || state.spec.is_verify() || state.is_overruled() {
        return;
    }
    for text in notification.send(&frozen.settings.notify, &secrets_of(&state.spec.repository, frozen)) {
        progress.agent(Role::Generator, &AgentEvent::Notice { text });
    }
}
