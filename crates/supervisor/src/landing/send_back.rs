//! Gives work that could not land back to its generator, as a new run on the branch as it now is.

use vouchsafe_core::id::{CommitId, RunId};
use vouchsafe_host::{git::Repo, store::Store};

use super::{accepted::Accepted, destination::tip_of, outcome::Refusal};
use crate::{
    context::Context,
    failure::Result,
    new_run::NewRun,
    rework::{self, Rework},
    task_base::changes_any,
};

/// Starts a run with the frozen inputs of `refused`, whose worktree holds the earlier work merged with `branch`.
/// Returns `None` if no generator could help.
pub fn send_back(
    context: &Context,
    branch: &str,
    refused: &RunId,
    refusal: &Refusal,
    max_cycles: Option<u32>,
) -> Result<Option<NewRun>> {
    if !refusal.is_fixable {
        return Ok(None);
    }
    let (store, repo, folder) = (&context.store, context.repo()?, context.store.run(refused));
    let Ok(earlier) = Accepted::of(folder.clone(), folder.state()?) else { return Ok(None) };
    // Other work may have landed after this was refused, so it is combined anew.
    let tip = tip_of(&repo, branch)?;
    let rework = Rework {
        from: earlier.start(&repo, &tip)?.clone(),
        work: earlier.commit.clone(),
        reason: refusal.reason.clone(),
        findings: refusal.findings.clone(),
        broken: refusal.broken.clone(),
        others: conflicting_runs(store, &repo, &earlier, &tip)?,
        tip,
        max_cycles,
    };
    Ok(Some(rework::start(store, &repo, &folder, rework)?))
}

/// Returns the runs that have landed a change to a file that conflicts. Below a commit of the user's own, nothing says
/// that a run's commands still hold, so the search ends there.
fn conflicting_runs(store: &Store, repo: &Repo, earlier: &Accepted, tip: &CommitId) -> Result<Vec<RunId>> {
    let merged = repo.with_temporary_objects()?.combine(earlier.start(repo, tip)?, &earlier.commit, tip)?;
    let mut runs = Vec::new();
    for commit in repo.commits_since(&earlier.state.spec.base, tip)? {
        let (Some(run), Some(parent)) = (commit.run, repo.resolve(&format!("{}^", commit.id))?) else {
            break;
        };
        let folder = store.run(&run);
        let is_readable = || folder.state().is_ok_and(|state| folder.frozen(&state.spec.frozen_hash).is_ok());
        if changes_any(repo, &parent, &commit.id, &merged.conflicts)? && is_readable() {
            runs.push(run);
        }
    }
    Ok(runs)
}
