//! The commit that a task starts from: the queue's base with its dependencies' accepted work.

use vouchsafe_core::{id::Oid, queue::Work, text::list};
use vouchsafe_host::{error::Result, git::Repo};

#[derive(Clone, Debug, PartialEq)]
pub enum Foundation {
    Laid(Oid),
    /// The task is blocked. The text names the dependencies and the files.
    Conflict(String),
}

/// `pieces` are as [`QueueState::foundation`](vouchsafe_core::queue::QueueState::foundation) gives them.
/// Only objects are written, so the caller must keep the commit, as admitting a run does.
pub fn lay_foundation(repo: &Repo, base: &Oid, pieces: &[(String, Work)]) -> Result<Foundation> {
    let mut tip = base.clone();
    for (index, (name, work)) in pieces.iter().enumerate() {
        if work.base == tip {
            tip = work.commit.clone();
        } else if !repo.is_ancestor(&work.commit, &tip)? {
            let combined = repo.combine(&work.base, &work.commit, &tip)?;
            if !combined.conflicts.is_empty() {
                let (rivals, files) =
                    (rivals(repo, &pieces[..index], &combined.conflicts)?, list(&combined.conflicts, 5));
                return Ok(Foundation::Conflict(format!(
                    "the work of {name} conflicts with {rivals} in {files}"
                )));
            }
            if combined.tree != repo.tree_of(&tip)? {
                tip = repo.commit_tree(&combined.tree, &tip, &repo.message_of(&work.commit)?)?;
            }
        }
    }
    Ok(Foundation::Laid(tip))
}

/// Who else changed those files.
fn rivals(repo: &Repo, earlier: &[(String, Work)], files: &[String]) -> Result<String> {
    let mut names = Vec::new();
    for (name, work) in earlier {
        let changes = repo.changes(&work.base, &work.commit)?;
        let mut paths =
            changes.iter().flat_map(|change| change.entries()).map(|entry| entry.path.to_string_lossy());
        if paths.any(|path| files.iter().any(|file| *file == path)) {
            names.push(name);
        }
    }
    Ok(if names.is_empty() {
        "what it is to be added to".into()
    } else {
        format!("that of {}", list(&names, 5))
    })
}
