//! Makes the commit that adds an accepted repair to its pull request.

use vouchsafe_core::{forge::Repair, id::CommitId};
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
    // The run held the merge to the head's tests. Where a conflict lay in a test, the base's must hold as well.
    if repair.task.merge.is_some() {
        let step = Step::alone(&run, repair.head.clone(), commit.clone());
        if let Some(refusal) =
            Checker::new(&destination).check(Gate { run: &run, has_landed: false }, &[step])?
        {
            return Ok(Err(refusal));
        }
    }
    destination.keep_for_pushing(&run, &repair.head, &commit)?;
    Ok(Ok(commit))
}
