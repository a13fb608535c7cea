//! Makes the commit that adds an accepted repair to its pull request.

use std::collections::BTreeSet;

use vouchsafe_checks::deterministic::inventory_of;
use vouchsafe_core::{command::CommandRun, forge::Repair, id::CommitId, text::list};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    git::Repo,
    store::Store,
};

use super::{
    accepted::Accepted,
    checker::{Checker, Gate},
    destination::{Destination, wait_for_other_landings},
    outcome::Refusal,
    stack::Step,
};

/// The commit has the very tree that passed, and lies in the user's repository with its receipt.
pub(crate) fn commit_repair(
    store: &Store,
    repo: &Repo,
    (repair, message): (&Repair, Option<String>),
    base_branch: &str,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Result<CommitId, Refusal>> {
    let folder = store.run(&repair.run);
    let run = Accepted::of(folder.clone(), folder.state()?).map_err(|_| {
        HostError::refused(format!("run {} was reopened just now", folder.id), "follow again")
    })?;
    let _one_at_a_time = wait_for_other_landings(store, repo, cancel, announce)?;
    let tip = repair.task.merge.as_ref().unwrap_or(&repair.head);
    let mut destination = Destination::new(store, repo, (base_branch, tip.clone()), &[], cancel, announce)?;
    destination.options.message = message;
    let parents: Vec<_> = [&repair.head].into_iter().chain(&repair.task.merge).collect();
    let commit = destination.commit(&run, &repo.tree_of(&run.commit)?, &parents)?;
    if repair.task.merge.is_some()
        && let Some(refusal) =
            check_against_the_base(&destination, Step::alone(&run, repair.head.clone(), commit.clone()))?
    {
        return Ok(Err(refusal));
    }
    destination.keep_for_pushing(&run, &repair.head, &commit)?;
    Ok(Ok(commit))
}

/// The run held the merge to the head's tests. Those that the base has added, perhaps in a conflict, must hold too.
fn check_against_the_base<'a>(destination: &'a Destination<'a>, merge: Step<'a>) -> Result<Option<Refusal>> {
    let (Destination { repo, tip, branch, .. }, run) = (destination, merge.run);
    let fork = repo.merge_base(&merge.parent, tip)?.unwrap_or_else(|| tip.clone());
    let mut checker = Checker::new(destination);
    if let Some(refusal) = checker.check(Gate { run, has_landed: false }, &[merge])? {
        return Ok(Some(refusal));
    }
    let patch = repo.patch(&fork, tip, &[], &[])?;
    let added: String =
        String::from_utf8_lossy(&patch).split_inclusive('\n').filter(|line| line.starts_with('+')).collect();
    let merged = run.state.cases().next_back().into_iter().flat_map(|(_, case)| &case.checked.commands);
    let (on_base, kept) = (test_names(checker.baseline_commands())?, test_names(merged)?);
    let lost: Vec<_> = on_base.difference(&kept).filter(|name| added.contains(name.as_str())).collect();
    let reason = format!("the merge drops tests that {branch} has added: {}", list(&lost, 5));
    Ok((!lost.is_empty()).then(|| Refusal::new(reason, None)))
}

fn test_names<'a>(commands: impl Iterator<Item = &'a CommandRun>) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for command in commands {
        names.extend(
            inventory_of(command)?.iter().flat_map(|it| &it.tests).map(|test| test.name().to_owned()),
        );
    }
    Ok(names)
}
