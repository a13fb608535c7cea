//! A task starts from a commit that combines the queue's base with the accepted work of its dependencies.

use vouchsafe_core::{id::CommitId, queue::Work, text::list};
use vouchsafe_host::{error::Result, git::Repo};

#[derive(Clone, Debug, PartialEq)]
pub enum TaskBase {
    Ready(CommitId),
    Conflict(Conflict),
}

/// The work of the dependency at `index` does not apply to `tip`, which holds that of those before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub index: usize,
    pub tip: CommitId,
    /// It names the dependencies and the files.
    pub reason: String,
}

/// `dependencies` are as [`QueueState::dependency_work`](vouchsafe_core::queue::QueueState::dependency_work) gives them.
/// Only objects are written, so the caller must keep the commit, as creating a run does.
pub fn build_base(repo: &Repo, base: &CommitId, dependencies: &[(String, Work)]) -> Result<TaskBase> {
    let mut tip = base.clone();
    for (index, (name, work)) in dependencies.iter().enumerate() {
        if work.base == tip {
            tip = work.commit.clone();
        } else if !repo.is_ancestor(&work.commit, &tip)? {
            let combined = repo.combine(&work.base, &work.commit, &tip)?;
            if !combined.conflicts.is_empty() {
                let (others, files) = (
                    others(repo, &dependencies[..index], &combined.conflicts)?,
                    list(&combined.conflicts, 5),
                );
                let reason = format!("the work of {name} conflicts with {others} in {files}");
                return Ok(TaskBase::Conflict(Conflict { index, tip, reason }));
            }
            if combined.tree != repo.tree_of(&tip)? {
                tip = repo.commit_tree(&combined.tree, &tip, &repo.message_of(&work.commit)?)?;
            }
        }
    }
    Ok(TaskBase::Ready(tip))
}

/// Names the earlier dependencies that changed those files too.
fn others(repo: &Repo, earlier: &[(String, Work)], files: &[String]) -> Result<String> {
    let mut names = Vec::new();
    for (name, work) in earlier {
        if changes_any(repo, &work.base, &work.commit, files)? {
            names.push(name);
        }
    }
    Ok(if names.is_empty() {
        "what it is to be added to".into()
    } else {
        format!("that of {}", list(&names, 5))
    })
}

pub(crate) fn changes_any(repo: &Repo, old: &CommitId, new: &CommitId, files: &[String]) -> Result<bool> {
    let changes = repo.changes(old, new)?;
    let mut paths =
        changes.iter().flat_map(|change| change.entries()).map(|entry| entry.path.to_string_lossy());
    Ok(paths.any(|path| files.iter().any(|file| *file == path)))
}
