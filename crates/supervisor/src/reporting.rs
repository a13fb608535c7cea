//! Gathers what a report needs besides the journal, and stores the report.

use vouchsafe_core::state::RunState;
use vouchsafe_host::{
    error::Result,
    files,
    git::Repo,
    secrets::Secrets,
    store::{RunFolder, Store},
};
use vouchsafe_report::Extras;

use crate::generator::GENERATOR_SITE;

const MAX_DELIVERABLE_BYTES: u64 = 1 << 20;

pub fn extras(store: &Store, folder: &RunFolder, state: &RunState) -> Extras {
    Extras {
        report_path: folder.report(),
        worktree: Some(store.work_folder(&folder.id).join(GENERATOR_SITE))
            .filter(|worktree| worktree.is_dir()),
        deliverable: deliverable(state),
        running: state.outcome.is_none() && folder.is_driven(),
        ..Extras::default()
    }
}

pub(crate) fn write(store: &Store, folder: &RunFolder, state: &RunState) -> Result<()> {
    files::write(&folder.report(), vouchsafe_report::markdown(state, &extras(store, folder, state)))
}

fn deliverable(state: &RunState) -> Option<String> {
    let path = state.spec.contract.deliverable.as_ref()?.trim_start_matches("./");
    let snapshot = state.cycles.iter().rev().find_map(|cycle| cycle.snapshot.as_ref())?;
    let repo = Repo::discover(&state.spec.repository).ok()?;
    let text = repo.read_file(&snapshot.commit, path.as_ref(), MAX_DELIVERABLE_BYTES).ok()??.into_text()?;
    Some(Secrets::from_environment(&[]).redact(&text).into_owned())
}
