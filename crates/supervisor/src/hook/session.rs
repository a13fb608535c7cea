//! What the hooks remember of one session, between their calls.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    hook::Stops,
    id::{CommitId, RunId, TreeId, short_digest},
};
use vouchsafe_host::{
    files,
    git::{CheckoutState, Edits, Repo},
    store::{Lock, Store},
};

use super::{approval::Approval, start::Start};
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
    /// No stop has been let through since then.
    pub is_turn_open: bool,
    /// The start of earlier turns that changed files and had no stop, as when the user interrupts one.
    pub unchecked_since: Option<Start>,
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
        let (state, edits) = self.repo.checkout_state()?;
        let is_cut_short = self.record.is_turn_open && self.record.at_start.as_ref() != Some(&state);
        let last_start = self.record.start.take().filter(|_| is_cut_short);
        self.record.unchecked_since = self.record.unchecked_since.take().or(last_start);
        if self.record.unchecked_since.is_none() {
            files::remove(&self.folder.join("git"))?;
        }
        if let Some((approval, head)) = approval.zip(state.head.clone()) {
            let tree = self.working_tree(approval, (&state, &edits), &head)?;
            self.record.start = Some(Start::now(&self.repo, &state, head, tree)?);
        }
        (self.record.at_start, self.record.is_turn_open) = (Some(state), true);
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
}
