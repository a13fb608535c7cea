//! Keeps work from landing without what it was built on.

use std::path::Path;

use vouchsafe_core::{
    graph,
    id::{CommitId, RunId},
};
use vouchsafe_host::error::Result;

use super::{
    accepted::Accepted,
    destination::{Destination, has_change, holds},
    outcome::Refusal,
};

/// Puts each run after those that it depends on or was combined with, and otherwise keeps the order.
pub(super) fn in_order<'a>(runs: Vec<&'a Accepted>, all: &[Accepted]) -> Vec<&'a Accepted> {
    let runs = &runs;
    let needs = |index: usize| {
        let combined_with =
            all.iter().rev().find_map(|other| other.combines(runs[index])).unwrap_or_default();
        (0..runs.len()).filter(move |other| {
            runs[index].may_depend_on(runs[*other]) || combined_with.contains(runs[*other].id())
        })
    };
    match graph::sorted(runs.len(), needs) {
        Ok(order) => order.into_iter().map(|index| runs[index]).collect(),
        // Contracts from different times can name each other. The older one then comes first.
        Err(_) => runs.clone(),
    }
}

/// Refuses `run` if a dependency is neither on the branch nor among those that `lands_first`.
pub(super) fn missing(
    destination: &Destination,
    run: &Accepted,
    lands_first: impl Fn(&RunId) -> bool,
) -> Result<Option<Refusal>> {
    let spec = &run.state.spec;
    if spec.contract.depends_on.is_empty() {
        return Ok(None);
    }
    let gained = destination.gained_since(&spec.base)?;
    let has_arrived = |id: &RunId| gained.iter().any(|commit| commit.run.as_ref() == Some(id));
    // The commits under the run say exactly whose work it started from, whatever has become of those runs since.
    let mut built_on = Vec::new();
    for commit in destination.lacking_of(&spec.base)?.iter() {
        let Some(id) = &commit.run else { continue };
        match destination.accepted.iter().find(|other| other.id() == id) {
            Some(other) => built_on.push(other),
            None if has_arrived(id)
                || destination.holds(&spec.base)?
                || has_commit(destination, &commit.id)? => {}
            None => {
                let reason = format!(
                    "it was built on the work of run {id}, which has not landed, and is no longer accepted or cannot be read"
                );
                let hint = format!("if you want that work, `git cherry-pick {}` first", commit.id.short());
                return Ok(Some(Refusal::new(reason, Some(hint))));
            }
        }
    }
    for name in &spec.contract.depends_on {
        let under_it = built_on.iter().copied().find(|other| other.answers_to(name, run));
        let Some(needed) = under_it.or_else(|| by_name(destination, run, name)) else { continue };
        // A dependency that was sent back lands as another run of the same task.
        let same_task = destination
            .accepted
            .iter()
            .filter(|other| other.state.spec.task_key() == needed.state.spec.task_key());
        let mut is_there = false;
        for other in same_task {
            is_there =
                is_there || lands_first(other.id()) || has_arrived(other.id()) || is_on(destination, other)?;
        }
        // It may have been squashed into the base, and changed on the branch since.
        if !is_there && under_it.is_none() {
            is_there = holds(&destination.repo, &spec.base, &needed.commit)?;
        }
        if !is_there {
            tracing::debug!(run = %run.id(), needs = %needed.id(), "a dependency has not landed");
            let reason = format!("it depends on `{}`, which has not landed", needed.name());
            return Ok(Some(Refusal::new(reason, Some(format!("land run {} first", needed.id())))));
        }
    }
    Ok(None)
}

/// Whether the branch lacks commits that the run began on, other than the work of its dependencies.
pub(super) fn began_elsewhere(destination: &Destination, run: &Accepted) -> Result<bool> {
    let spec = &run.state.spec;
    let lacking = destination.lacking_of(&spec.base)?;
    let newest = lacking.iter().find(|commit| commit.run.is_none() || spec.contract.depends_on.is_empty());
    Ok(match newest {
        Some(commit) => !destination.holds(&commit.id)?,
        None => false,
    })
}

/// The latest run of the contract of that name beside the dependant's, preferably from before the dependant began.
/// One in another folder is taken to be of another plan.
fn by_name<'a>(destination: &Destination<'a>, run: &Accepted, name: &str) -> Option<&'a Accepted> {
    fn folder(run: &Accepted) -> Option<&Path> {
        Path::new(run.state.spec.contract_path.as_ref()?).parent()
    }
    let is_meant = |other: &&Accepted| {
        other.answers_to(name, run) && (folder(other) == folder(run) || name.contains('/'))
    };
    destination
        .accepted
        .iter()
        .filter(is_meant)
        .max_by_key(|other| other.state.started_at <= run.state.started_at)
}

fn is_on(destination: &Destination, run: &Accepted) -> Result<bool> {
    let has_landed = match run.landed_as() {
        Some(commit) => destination.holds(commit)?,
        None => false,
    };
    Ok(has_landed
        || (destination.repo.resolve(run.commit.as_str())?.is_some()
            && has_commit(destination, &run.commit)?))
}

/// Whether the branch has the change that this one commit made.
fn has_commit(destination: &Destination, commit: &CommitId) -> Result<bool> {
    let (repo, tip) = (&destination.repo, &destination.tip);
    let Some(parent) = repo.resolve(&format!("{commit}^"))? else { return Ok(false) };
    Ok(repo.is_ancestor(commit, tip)? || has_change(repo, tip, &parent, commit)?)
}
