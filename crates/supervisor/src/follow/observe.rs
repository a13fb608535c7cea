//! Gathers what core needs to know about a pull request, from the forge, from git and from the latest repair's run.

use jiff::Timestamp;
use vouchsafe_core::{
    forge::{CheckState, Observed, PullRequest, PullState, RepairState},
    id::CommitId,
    state::RunState,
};
use vouchsafe_host::{cancel::Cancel, git::Repo, store::Store};

use crate::{failure::Result, forge::Forge, queue::is_cut_short};

pub(super) fn observe(
    store: &Store,
    repo: &Repo,
    forge: &dyn Forge,
    record: &PullRequest,
    cancel: &Cancel,
) -> Result<Observed> {
    let pull = forge.pull(record.number)?;
    let comments = forge.comments(record.number)?;
    let new = comments.iter().filter(|it| !record.knows_comment(&it.key) && it.author.login != pull.author);
    let mut writers = forge.writers(&new.map(|comment| &comment.author).collect(), Some(record.number))?;
    // The pull request is the user's own, and so is its branch, even in a fork.
    writers.insert(pull.author.clone());
    let head = pull.head.clone();
    let mut seen = Observed { now: Timestamp::now(), pull, head, comments, writers, ..Observed::default() };
    if seen.pull.state == PullState::Open {
        let fetch = |remote: &str, branch: &str, name: &str| {
            repo.fetch_branch(remote, branch, &record.id.git_ref(name), cancel)
        };
        seen.head = fetch(&record.head_remote, &record.branch, "pull-request-head")?;
        seen.checks = forge.checks(&seen.head)?;
        let has_failure = seen.checks.iter().any(|check| check.state == CheckState::Failed);
        if has_failure || seen.pull.is_mergeable != Some(true) {
            let base = fetch(&record.base_remote, &seen.pull.base, "pull-request-base")?;
            if has_failure {
                seen.base_checks = forge.checks(&base)?;
            }
            seen.conflict = conflicts(repo, &seen, &base)?.then_some(base);
        }
    }
    seen.repair = repair_state(store, repo, record, &seen.head)?;
    Ok(seen)
}

/// The forge works this out late, and keeps its last answer meanwhile. But it also sees conflicts that a merge
/// driver of the user's would settle here.
fn conflicts(repo: &Repo, seen: &Observed, base: &CommitId) -> Result<bool> {
    let Some(fork) = repo.merge_base(&seen.head, base)?.filter(|fork| fork != base) else { return Ok(false) };
    Ok(match seen.pull.is_mergeable {
        Some(is_mergeable) => !is_mergeable,
        None => !repo.with_temporary_objects()?.combine(&fork, base, &seen.head)?.conflicts.is_empty(),
    })
}

fn repair_state(store: &Store, repo: &Repo, record: &PullRequest, head: &CommitId) -> Result<RepairState> {
    let Some(repair) = record.repairs.last() else { return Ok(RepairState::default()) };
    if repair.commit.as_ref().map_or(Ok(false), |commit| repo.is_ancestor(commit, head))? {
        return Ok(RepairState::Pushed);
    }
    // A run that was removed or damaged cannot go on, and still counts.
    let Ok(state) = store.run(&repair.run).state() else { return Ok(RepairState::Failed) };
    Ok(if is_cut_short(&state) || !state.concluded {
        RepairState::Unfinished
    } else if state.accepted().is_some() && !record.said.contains(&refusal_key(&state)) {
        RepairState::Passed
    } else {
        RepairState::Failed
    })
}

/// The record has this key once the run's work, although accepted, has failed against the base.
pub(super) fn refusal_key(state: &RunState) -> String {
    format!("refused:{}", state.latest_commit())
}
