//! A run that this process has the right to drive.

use vouchsafe_core::{
    bar::Bar,
    event::{Event, Resumption},
    state::RunState,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    git::Repo,
    site::Workspace,
    store::{Journal, RunFolder, Store},
};

use crate::{Progress, drive::Driver, recorder::Recorder};

pub struct Run {
    pub(crate) store: Store,
    pub(crate) folder: RunFolder,
    pub(crate) repo: Repo,
    pub(crate) bar: Bar,
    pub(crate) workspace: Workspace,
    pub(crate) recorder: Recorder,
}

impl Run {
    pub(crate) fn assemble(
        store: &Store,
        folder: RunFolder,
        repo: Repo,
        mut bar: Bar,
        workspace: Workspace,
        journal: Journal,
    ) -> Result<Self> {
        // Read under the journal's lock, so that nobody has added to it since.
        let state = folder.state()?;
        // The user may have added to these when resuming.
        bar.contract.may_change_tests.clone_from(&state.spec.contract.may_change_tests);
        let recorder = Recorder::new(journal, state);
        Ok(Self { store: store.clone(), folder, repo, bar, workspace, recorder })
    }

    /// Takes up a stored run, with the bar that was frozen for it.
    pub fn resume(store: &Store, folder: RunFolder, resumption: Resumption) -> Result<Self> {
        let spec = folder.state()?.spec;
        let bar = folder.bar(&spec.bar_hash)?;
        let repo = Repo::discover(&spec.repository)?;
        let workspace = Workspace::new(&repo, store, &folder.id, &bar)?;
        let mut journal = Journal::open(&folder, workspace.secrets().clone())?;
        journal.append(Event::Resumed(resumption))?;
        Self::assemble(store, folder, repo, bar, workspace, journal)
    }

    /// Has a new run's worktree start with `tree`, as uncommitted changes to the base.
    pub fn seed(&self, tree: vouchsafe_core::id::Oid) -> Result<()> {
        let spec = self.state().spec;
        let commit = self.repo.commit_tree(&tree, &spec.base, "The work that this run starts with\n")?;
        self.repo.keep(&spec.id.git_ref("seed"), &commit)?;
        self.recorder.record_quietly(Event::Seeded { commit })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn bar(&self) -> &Bar {
        &self.bar
    }

    pub fn state(&self) -> RunState {
        self.recorder.state()
    }

    /// Takes the run to its outcome, and writes its report. After an error, `resume` can continue it.
    pub fn drive(self, cancel: &Cancel, progress: &dyn Progress) -> Result<RunState> {
        Driver::drive(&self, cancel, progress)?;
        let state = self.state();
        // The outcome stands whether or not these work. `land` writes the receipt again, and `clean` finds leftovers.
        if let Some(commit) = state.accepted()
            && let Err(error) =
                crate::receipt::write(&self.store, &self.repo, &self.bar, &state, &state.spec.base, commit)
        {
            progress.doing(&format!("no receipt was written: {error}"));
        }
        if state.accepted().is_some() || (state.spec.is_verify() && state.is_decided()) {
            drop(self.workspace);
            let _ = vouchsafe_host::files::remove(&self.store.work_folder(&self.folder.id));
        }
        crate::reporting::write(&self.store, &self.folder, &state)?;
        Ok(state)
    }
}
