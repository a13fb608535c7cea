//! What the hooks remember of one session, between their calls.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    hook::Stops,
    id::{CommitId, RunId, TreeId, short_digest},
    tree::Change,
};
use vouchsafe_host::{
    files,
    git::{CheckoutState, Edits, Repo},
    store::{Lock, Store},
};

use super::approval::Approval;
use crate::failure::Result;

/// If it is lost, only the turn under way goes unchecked.
const RECORD: &str = "session-v1.json";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Session {
    pub id: RunId,
    pub folder: PathBuf,
    pub repo: Repo,
    pub record: Record,
    _lock: Lock,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// The checkout when the turn began.
    pub at_start: Option<CheckoutState>,
    /// It is noted only where the checks are approved.
    pub start: Option<Start>,
    pub stops: Stops,
    pub knows_of_approval: bool,
    /// A digest of the approval that `stops` were judged by.
    approval: String,
}

impl Record {
    /// What other checks found says nothing about these. The turn's blocks still count.
    pub fn judge_by(&mut self, approval: &Approval) {
        let digest = approval.digest();
        if self.approval != digest {
            self.stops.blocks = std::mem::take(&mut self.stops).blocks;
            self.approval = digest;
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Start {
    time: Timestamp,
    head: CommitId,
    /// The user's files, with their uncommitted edits.
    tree: TreeId,
}

impl Session {
    /// `None` while another call of a hook has it.
    pub fn open(store: &Store, repo: &Repo, session: &str) -> Result<Option<Self>> {
        let name = short_digest(format!("{session} {}", repo.root().display()));
        let folder = store.caches().join(repo.key()).join("sessions").join(&name);
        let Some(lock) = Lock::try_take(&folder.join("lock"))? else { return Ok(None) };
        let stored = files::read_if_present(&folder.join(RECORD))?;
        let record = stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(Some(Self {
            id: RunId::new(format!("hook-{name}")),
            folder,
            repo: repo.clone(),
            record,
            _lock: lock,
        }))
    }

    pub fn save(&self) -> Result<()> {
        Ok(files::write(&self.folder.join(RECORD), serde_json::json!(self.record).to_string())?)
    }

    /// Uncommitted files may hold secrets, so their objects stay out of the user's repository.
    pub fn objects(&self) -> Result<Repo> {
        Ok(self.repo.with_objects_in(&self.folder.join("git"))?)
    }

    pub fn begin_turn(&mut self, approval: Option<&Approval>) -> Result<()> {
        // Should anything below fail, the last turn's start must not stand for this one's.
        files::remove(&self.folder.join(RECORD))?;
        files::remove(&self.folder.join("git"))?;
        let ((state, edits), time) = (self.repo.checkout_state()?, Timestamp::now());
        self.record.start = match approval.zip(state.head.clone()) {
            Some((approval, head)) => {
                Some(Start { time, tree: self.working_tree(approval, (&state, &edits), &head)?, head })
            }
            None => None,
        };
        self.record.at_start = Some(state);
        self.record.stops.begin_turn();
        self.save()?;
        let mut others = self.folder.parent().map(files::entries).unwrap_or_default();
        others.retain(|other| files::age(other).is_some_and(|age| age > KEPT_FOR));
        Ok(others.iter().try_for_each(|other| files::remove(other))?)
    }

    pub fn working_tree(
        &self,
        approval: &Approval,
        (state, edits): (&CheckoutState, &Edits),
        head: &CommitId,
    ) -> Result<TreeId> {
        if state.uncommitted.is_none() {
            return Ok(self.repo.tree_of(head)?);
        }
        let copied = approval.project.copy.iter().map(|path| PathBuf::from(path.trim_start_matches("./")));
        Ok(self.objects()?.working_tree(&copied.collect::<Vec<_>>(), Some(edits))?)
    }

    /// The commit and the files that the agent's work started from. Commits that it only pulled, merged, rebased or
    /// switched to are not its work.
    pub fn base(&self, start: &Start, now: &CheckoutState, work: &TreeId) -> Result<(CommitId, TreeId)> {
        let unmoved = (start.head.clone(), start.tree.clone());
        let Some(head) = now.head.as_ref().filter(|head| **head != start.head) else { return Ok(unmoved) };
        let Some(older) = self.repo.latest_before(head, start.time, &start.head)? else { return Ok(unmoved) };
        let is_same_branch = self.record.at_start.as_ref().is_some_and(|then| then.branch == now.branch);
        // A rebase gives the user's commits new dates.
        let mut sides = Vec::from_iter((is_same_branch && older != *head).then(|| start.head.clone()));
        for merged in self.repo.merged_between(&older, head)? {
            sides.extend(self.repo.latest_before(&merged, start.time, &start.head)?);
        }
        // Dropping the user's commits is an edit like any other.
        let has_dropped = is_same_branch && self.repo.is_ancestor(&older, &start.head)?;
        let repo = self.objects()?;
        let older = joined(&repo, if has_dropped { start.head.clone() } else { older }, &sides)?;
        if older == start.head {
            return Ok(unmoved);
        }
        let (users, mut carried) = (repo.changes(&start.head, &start.tree)?, repo.changes(&older, work)?);
        let is_same = |one: &Change, other: &Change| {
            one.new == other.new && (one.new.is_some() || one.name() == other.name())
        };
        carried.retain(|change| users.iter().any(|edit| is_same(edit, change)));
        let remove: Vec<_> =
            carried.iter().flat_map(|change| &change.old).map(|old| old.path.clone()).collect();
        let put: Vec<_> = carried.into_iter().filter_map(|change| change.new).collect();
        let tree = repo.edit_tree(&older, &remove, &put)?;
        Ok((older, tree))
    }
}

/// `commit` with each side that merges cleanly. One that conflicts is the agent's work, since it had to resolve that.
fn joined(repo: &Repo, mut commit: CommitId, sides: &[CommitId]) -> Result<CommitId> {
    for side in sides {
        let Some(fork) = repo.merge_base(&commit, side)?.filter(|fork| fork != side) else { continue };
        let combined = repo.combine(&fork, side, &commit)?;
        if combined.conflicts.is_empty() {
            commit = repo.commit_tree(&combined.tree, &commit, "The commits from before the turn\n")?;
        }
    }
    Ok(commit)
}
