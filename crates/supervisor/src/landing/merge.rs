//! Lands runs on a branch of this repository.

use std::{collections::BTreeMap, sync::Arc};

use vouchsafe_core::{event::Event, id::CommitId, run::Landing};
use vouchsafe_host::{
    error::{HostError, Result},
    git::Uncommitted,
    store::Journal,
};

use super::{
    accepted::Accepted,
    checker::Checker,
    destination::{Destination, PENDING},
    outcome::{LandOutcome, Refusal},
    spoilers,
    stack::{LeftOut, Stack},
};

/// Returns the outcome of each of `runs`, in their order. Runs that the user named land all together, or not at all.
pub(super) fn land<'a>(
    destination: &'a Destination<'a>,
    runs: &[&'a Accepted],
    are_named: bool,
) -> Result<Vec<LandOutcome>> {
    let (uncommitted, obstacle) = match destination.repo.uncommitted_on(destination.branch) {
        Ok(uncommitted) => (uncommitted, None),
        Err(error) => (Uncommitted::default(), Some(Refusal::of_error(error)?)),
    };
    let mut stack = Stack::new(destination, runs.to_vec(), are_named, uncommitted);
    stack.extend_to(usize::MAX)?;
    let mut checker = Checker::new(destination);
    if let Some(refusal) = obstacle {
        stack.refuse_all(&refusal);
    } else if !are_named {
        spoilers::remove(&mut stack, &mut checker)?;
    } else if let Some(refusal) = named_with_refused(&stack) {
        stack.refuse_all(&refusal);
    } else if let Some(refusal) = checker.check_all(&stack.steps)? {
        stack.refuse_all(&refusal);
    }
    drop(checker);
    destination.cancel.check()?;
    match move_branch(destination, &stack) {
        Ok(()) => {}
        Err(error) if error.is_lack_of_room() => {
            stack.refuse_all(&Refusal::new(error.to_string(), Some("make room, then land again".into())));
        }
        Err(error) => stack.refuse_all(&Refusal::of_error(error)?),
    }

    let commits: BTreeMap<_, _> = stack.steps.iter().map(|step| (step.run.id(), &step.commit)).collect();
    let outcome = |(index, run): (usize, &&Accepted)| {
        let (commit, outcome) = match stack.left_out.get(&index) {
            Some(LeftOut::Refused(refusal)) => return LandOutcome::Refused(refusal.clone()),
            Some(LeftOut::OnBranch(_)) if run.landed_as().is_some() => return LandOutcome::AlreadyThere,
            // Work that came by another way, such as a squashed pull request, no longer waits to land.
            Some(LeftOut::OnBranch(commit)) => (commit, LandOutcome::AlreadyThere),
            Some(LeftOut::Covered) => (stack.top(), LandOutcome::AlreadyThere),
            None => (commits[run.id()], LandOutcome::Landed(commits[run.id()].clone())),
        };
        // The work is on the branch whether or not this succeeds, and the next `land` will find it there.
        let combinations = destination.accepted.iter().filter(|other| other.combines(run).is_some());
        if let Err(error) =
            [*run].into_iter().chain(combinations).try_for_each(|it| record(destination, it, commit))
        {
            (destination.announce)(&format!("run {} has landed, but cannot be told so: {error}", run.id()));
        }
        outcome
    };
    Ok(runs.iter().enumerate().map(outcome).collect())
}

fn named_with_refused(stack: &Stack) -> Option<Refusal> {
    let (index, _) = stack.left_out.iter().find(|(_, why)| matches!(why, LeftOut::Refused(_)))?;
    Some(Refusal::new(
        format!("it was named together with run {}, which cannot land", stack.runs[*index].id()),
        Some("land it alone, or use --passed to land all that can".into()),
    ))
}

fn move_branch(destination: &Destination, stack: &Stack) -> Result<()> {
    let Destination { repo, branch, tip, .. } = destination;
    if stack.steps.is_empty() {
        return Ok(());
    }
    repo.publish_refs(&[(PENDING.to_owned(), stack.top().clone())], tip)?;
    let advance = || {
        for step in &stack.steps {
            destination.cancel.check()?;
            destination.write_receipt(step.run, &step.parent, &step.commit)?;
        }
        stack.steps.iter().try_for_each(|step| ensure_unchanged(step.run))?;
        repo.advance(branch, tip, stack.top())
    };
    let moved = advance();
    let _ = repo.forget(PENDING);
    moved
}

/// The user may have reopened a run while the checks ran. No journal stays open, since there may be thousands.
fn ensure_unchanged(run: &Accepted) -> Result<()> {
    if run.folder.is_driven() || run.folder.state()?.accepted() != Some(&run.commit) {
        return Err(HostError::refused(
            format!("run {} was reopened while the checks ran", run.id()),
            "land again",
        ));
    }
    Ok(())
}

fn record(destination: &Destination, run: &Accepted, commit: &CommitId) -> Result<()> {
    let landing =
        Landing { branch: destination.branch.into(), work: run.commit.clone(), commit: commit.clone() };
    let mut journal = Journal::open(&run.folder, Arc::default())?;
    journal.append(Event::Landed(landing))?;
    crate::reporting::write(destination.store, &run.folder, &run.folder.state()?)
}
