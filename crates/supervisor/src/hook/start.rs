//! Where a turn began, and which of the changes since then are not the agent's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::{CommitId, TreeId},
    tree::Change,
};
use vouchsafe_host::git::{CheckoutState, Repo};

use crate::failure::Result;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Start {
    time: Timestamp,
    head: CommitId,
    /// The user's files, with their uncommitted edits.
    pub tree: TreeId,
    #[serde(default)]
    branch: String,
    /// The user had begun to merge this commit, so `tree` has its changes.
    #[serde(default)]
    merging: Option<CommitId>,
}

/// Files to compare the agent's work with, and the commit that they are edits of.
pub(super) struct Base {
    pub parent: CommitId,
    pub tree: TreeId,
}

pub(super) struct Bases {
    /// It has each merge that was clean.
    pub clean: Base,
    /// If others had conflicts, this has them too, with the first side of each conflict.
    pub conflicted: Option<Base>,
}

impl Start {
    pub fn now(repo: &Repo, state: &CheckoutState, head: CommitId, tree: TreeId) -> Result<Self> {
        let (branch, merging) = (state.branch.clone(), repo.merging()?);
        Ok(Self { time: Timestamp::now(), head, tree, branch, merging })
    }

    /// Commits that the agent only pulled, merged, rebased or switched to are not its work.
    pub fn bases(&self, repo: &Repo, now: &CheckoutState, work: &TreeId) -> Result<Bases> {
        let (mut clean, sides) = self.older_commits(repo, now)?;
        let mut conflicted = None;
        for side in &sides {
            if let Some(whole) = &conflicted {
                conflicted = Some(join(repo, whole, side)?.0);
            }
            match join(repo, &clean, side)? {
                (joined, true) => clean = joined,
                (joined, false) => conflicted = conflicted.or(Some(joined)),
            }
        }
        let with_edits = |commit| self.with_users_edits(repo, commit, work);
        Ok(Bases { clean: with_edits(clean)?, conflicted: conflicted.map(with_edits).transpose()? })
    }

    /// The commit from before the turn that the checkout now stands on, and those that were joined to it.
    fn older_commits(&self, repo: &Repo, now: &CheckoutState) -> Result<(CommitId, Vec<CommitId>)> {
        let (mut first, mut sides, mut merged) = (self.head.clone(), Vec::new(), Vec::new());
        let older = |tip: &CommitId| repo.latest_before(tip, self.time, &self.head);
        if let Some(head) = now.head.as_ref().filter(|head| **head != self.head)
            && let Some(older) = older(head)?
        {
            let is_same_branch = self.branch == now.branch;
            // A rebase gives the user's commits new dates.
            sides.extend((is_same_branch && older != *head).then(|| self.head.clone()));
            merged = repo.merged_between(&older, head)?;
            // Dropping the user's commits is an edit like any other.
            if !(is_same_branch && repo.is_ancestor(&older, &self.head)?) {
                first = older;
            }
        }
        merged.extend(repo.merging()?);
        for tip in merged.iter().filter(|tip| Some(*tip) != self.merging.as_ref()) {
            sides.extend(older(tip)?);
        }
        Ok((first, sides))
    }

    fn with_users_edits(&self, repo: &Repo, parent: CommitId, work: &TreeId) -> Result<Base> {
        if parent == self.head {
            return Ok(Base { parent, tree: self.tree.clone() });
        }
        let (users, mut carried) = (repo.changes(&self.head, &self.tree)?, repo.changes(&parent, work)?);
        let is_same = |one: &Change, other: &Change| {
            one.new == other.new && (one.new.is_some() || one.name() == other.name())
        };
        carried.retain(|change| users.iter().any(|edit| is_same(edit, change)));
        let remove: Vec<_> =
            carried.iter().flat_map(|change| &change.old).map(|old| old.path.clone()).collect();
        let put: Vec<_> = carried.into_iter().filter_map(|change| change.new).collect();
        Ok(Base { tree: repo.edit_tree(&parent, &remove, &put)?, parent })
    }
}

/// Returns `commit` with the changes of `side`, and whether they merged cleanly.
fn join(repo: &Repo, commit: &CommitId, side: &CommitId) -> Result<(CommitId, bool)> {
    let Some(fork) = repo.merge_base(commit, side)?.filter(|fork| fork != side) else {
        return Ok((commit.clone(), true));
    };
    let combined = repo.combine(&fork, side, commit)?;
    let tree = repo.with_first_sides(&combined)?;
    Ok((
        repo.commit_tree(&tree, commit, "The commits from before the turn\n")?,
        combined.conflicts.is_empty(),
    ))
}
