//! Prepares the merge of a pull request's base, so that the run's change is the resolution of the conflicts alone.

use vouchsafe_core::id::{CommitId, TreeId};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{ConflictSide, Repo},
};

pub(super) struct Merge {
    /// It has all of the base that merges cleanly, and the head's side of each conflict. So it has all of the
    /// head's tests, and what the base has changed is not held against the generator.
    pub start: CommitId,
    /// This tree has the conflict markers.
    pub seed: TreeId,
    pub conflicts: Vec<String>,
}

impl Merge {
    pub fn prepare(repo: &Repo, head: &CommitId, base: &CommitId) -> Result<Self> {
        let fork = repo.merge_base(head, base)?.ok_or_else(|| {
            HostError::refused(
                "the pull request shares no history with its base here",
                "run `git fetch --unshallow`",
            )
        })?;
        let combined = repo.combine(&fork, base, head)?;
        let tree = repo.with_side(&combined.tree, &combined.conflicts, ConflictSide::First)?;
        let start = repo.commit_tree(&tree, head, "Merge the base, with this side of each conflict\n")?;
        Ok(Self { start, seed: combined.tree, conflicts: combined.conflicts })
    }
}
