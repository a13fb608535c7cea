//! The files of one run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    event::{JOURNAL_VERSION, Record},
    frozen::FrozenInputs,
    id::{RunId, digest},
    state::RunState,
};

use super::{Inbox, Lock, Placed, chain};
use crate::{
    error::{HostError, IoContext, Result},
    files,
};

const FROZEN_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredInputs<T> {
    version: u32,
    #[serde(rename = "bar")]
    frozen: T,
}

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: RunId,
    pub path: PathBuf,
}

impl RunFolder {
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.md")
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// Holds the generator's files that stayed out of its latest commit.
    pub fn left_out(&self) -> PathBuf {
        self.path.join("left-out")
    }

    pub fn inbox(&self) -> Inbox {
        Inbox(self.path.join("inbox"))
    }

    pub(super) fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn exists(&self) -> bool {
        self.journal().is_file()
    }

    /// When the journal last grew, without reading it.
    pub fn last_activity(&self) -> Option<jiff::Timestamp> {
        self.journal().metadata().and_then(|meta| meta.modified()).ok()?.try_into().ok()
    }

    /// Whether a supervisor is at work on it now.
    pub fn is_driven(&self) -> bool {
        Lock::is_held(&self.lock()) || self.is_elsewhere()
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        let (records, _) = chain::read(&self.journal(), JOURNAL_VERSION)?;
        Ok(match self.placement()? {
            Some(placement) => records.into_iter().map(|record| placement.localize(self, record)).collect(),
            None => records,
        })
    }

    pub fn state(&self) -> Result<RunState> {
        RunState::fold(&self.records()?).ok_or_else(|| HostError::Damaged {
            path: self.journal(),
            detail: "it does not begin with the start of a run".into(),
        })
    }

    /// Stores the bar, and returns the hash that the journal keeps.
    pub fn freeze(&self, frozen: &FrozenInputs) -> Result<String> {
        let path = self.path.join("bar.json");
        let json = serde_json::to_vec(&StoredInputs { version: FROZEN_VERSION, frozen })
            .map_err(Into::into)
            .doing("write", &path)?;
        files::replace(&path, &json)?;
        Ok(digest(json))
    }

    pub fn frozen(&self, hash: &str) -> Result<FrozenInputs> {
        let path = self.path.join("bar.json");
        let json = std::fs::read(&path).doing("read", &path)?;
        let damaged = |detail: String| HostError::Damaged { path: path.clone(), detail };
        if digest(&json) != hash {
            return Err(damaged("it changed after the run started".into()));
        }
        let StoredInputs::<FrozenInputs> { mut frozen, .. } =
            serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
        if let Some(placement) = self.placement()? {
            frozen.settings = frozen.settings.at_home_in(&placement.settings);
        }
        Ok(frozen)
    }
}
