//! Where a turn began, and which of the changes since then are not the agent's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::{CommitId, TreeId},
    tree::Change,
};
use vouchsafe_host::git::{CheckoutState, ConflictSide, Repo, Unfinished};

use crate::failure::Result;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Start {
    time: Timestamp,
    head: CommitId,
    /// The user's files, with their uncommitted edits.
    pub tree: TreeId,
    #[serde(default)]
    branch: String,
    #[serde(default)]
    unfinished: Option<Unfinished>,
    /// These files of `tree` have conflict markers.
    #[serde(default)]
    conflicts: Vec<String>,
}

/// Files to compare the agent's work with, and the commit that they are edits of.
pub(super) struct Base {
    pub parent: CommitId,
    pub tree: TreeId,
}

impl Start {
    pub fn now(repo: &Repo, state: &CheckoutState, head: CommitId, tree: TreeId) -> Result<Self> {
        let (branch, conflicts) = (state.branch.clone(), state.conflicts.clone());
        Ok(Self { time: Timestamp::now(), head, tree, branch, unfinished: repo.unfinished()?, conflicts })
    }

    /// What the files would be without the agent's own edits: older commits that it only pulled, merged, rebased or
    /// switched to are not its work. Conflicts give a base for each side, and the work must hold against both.
    /// A base that is the same as the work is left out.
    pub fn bases(&self, repo: &Repo, now: &CheckoutState, work: &TreeId) -> Result<Vec<Base>> {
        let unfinished = repo.unfinished()?;
        let has_finished = self.unfinished.is_some() && self.unfinished != unfinished;
        let (first, joined) = self.older_commits(repo, now, unfinished)?;
        // The user's edits may be left behind only by a switch of branches, or by an aborted merge.
        let keeps_edits = !has_finished && joined.contains(&self.head);
        let mut bases: Vec<Base> = Vec::new();
        for side in [ConflictSide::First, ConflictSide::Second] {
            let (parent, is_clean) = join(repo, first.clone(), &joined, side)?;
            let tree = if parent == self.head && !has_finished {
                self.with_side(repo, work, side)?
            } else {
                self.with_users_edits(repo, &parent, work, keeps_edits)?
            };
            if tree != *work && bases.iter().all(|base| base.tree != tree) {
                bases.push(Base { parent, tree });
            }
            if is_clean && self.conflicts.is_empty() {
                break;
            }
        }
        Ok(bases)
    }

    /// The commit from before the turn that the checkout now stands on, and those that were joined to it.
    fn older_commits(
        &self,
        repo: &Repo,
        now: &CheckoutState,
        unfinished: Option<Unfinished>,
    ) -> Result<(CommitId, Vec<CommitId>)> {
        let (mut first, mut joined) = (self.head.clone(), Vec::new());
        let older = |tip: &CommitId| repo.latest_before(tip, self.time, &self.head);
        if let Some(head) = now.head.as_ref().filter(|head| **head != self.head)
            && let Some(older) = older(head)?
        {
            // A rebase gives the user's commits new dates, and dropping them is an edit like any other.
            let has_switched = self.branch != now.branch || now.is_detached() && older == *head;
            let original = if has_switched {
                repo.rewritten_from(&older, head, self.time)?
            } else {
                Some(self.head.clone())
            };
            joined.extend(original);
            joined.extend(repo.merged_between(&older, head)?);
            first = older;
        }
        match (&self.unfinished, unfinished) {
            (Some(Unfinished::Rebase(from)), None) => joined.push(from.clone()),
            (then, Some(Unfinished::Merge(other))) if *then != Some(Unfinished::Merge(other.clone())) => {
                joined.push(other);
            }
            _ => {}
        }
        let joined = joined.iter().filter_map(|tip| older(tip).transpose());
        Ok((first, joined.collect::<Result<_, _>>()?))
    }

    /// The user's files, with one side of each conflict that the agent has worked on.
    fn with_side(&self, repo: &Repo, work: &TreeId, side: ConflictSide) -> Result<TreeId> {
        let mut conflicts = self.conflicts.clone();
        if !conflicts.is_empty() {
            let changed = repo.changes(&self.tree, work)?;
            conflicts.retain(|path| changed.iter().any(|change| change.name() == *path));
        }
        Ok(repo.with_side(&self.tree, &conflicts, side)?)
    }

    /// `parent` with all of the user's uncommitted edits that fit, or only with those that came along.
    fn with_users_edits(&self, repo: &Repo, parent: &CommitId, work: &TreeId, all: bool) -> Result<TreeId> {
        let edited = repo.commit_tree(&self.tree, &self.head, "The files when the turn began\n")?;
        let combined = repo.combine(&self.head, &edited, parent)?;
        let (users, mut merged) =
            (repo.changes(&self.head, &self.tree)?, repo.changes(parent, &combined.tree)?);
        merged.retain(|it| !combined.conflicts.contains(&it.name()) && !self.conflicts.contains(&it.name()));
        let carry = |change: Change| {
            let is_same = |edit: &Change| edit.new == change.new && edit.name() == change.name();
            if users.iter().any(is_same) {
                return Some(change);
            }
            merged.iter().find(|edit| edit.name() == change.name()).cloned()
        };
        let mut carried: Vec<_> = repo.changes(parent, work)?.into_iter().filter_map(carry).collect();
        merged.retain(|edit| all && carried.iter().all(|other| other.name() != edit.name()));
        carried.extend(merged);
        let remove: Vec<_> =
            carried.iter().flat_map(|change| &change.old).map(|old| old.path.clone()).collect();
        let put: Vec<_> = carried.into_iter().filter_map(|change| change.new).collect();
        Ok(repo.edit_tree(parent, &remove, &put)?)
    }
}

/// Returns `tip` with the changes of the others, and whether none of them conflicted.
fn join(repo: &Repo, mut tip: CommitId, others: &[CommitId], side: ConflictSide) -> Result<(CommitId, bool)> {
    let mut is_clean = true;
    for other in others {
        match repo.merge_base(&tip, other)? {
            Some(fork) if fork == tip => tip = other.clone(),
            Some(fork) if fork != *other => {
                let combined = repo.combine(&fork, other, &tip)?;
                is_clean &= combined.conflicts.is_empty();
                let tree = repo.with_side(&combined.tree, &combined.conflicts, side)?;
                tip = repo.commit_tree(&tree, &tip, "The commits from before the turn\n")?;
            }
            _ => {}
        }
    }
    Ok((tip, is_clean))
}
