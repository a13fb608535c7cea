//! Stores the record of each pull request, and which runs belong to it.

use std::path::PathBuf;

use vouchsafe_core::{
    forge::{PULL_REQUEST_VERSION, PullRequest},
    id::RunId,
};

use super::{layout::Store, lock::Lock, run_folder::RunFolder};
use crate::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
};

/// This file of a run names its pull request's folder.
const POINTER: &str = "pull-request";

/// It lies outside the folders of runs, so that removing one resets no count.
#[derive(Clone, Debug)]
pub struct PullRequestFolder {
    id: RunId,
    path: PathBuf,
}

impl Store {
    /// `first` is the run that was proposed first.
    pub fn pull_request(&self, first: &RunId) -> PullRequestFolder {
        PullRequestFolder { id: first.clone(), path: self.home().join("pull-requests").join(first.as_str()) }
    }

    pub fn pull_request_of(&self, run: &RunFolder) -> Result<Option<PullRequestFolder>> {
        let name = files::read_if_present(&run.path.join(POINTER))?;
        Ok(name.map(|name| self.pull_request(&RunId::new(String::from_utf8_lossy(&name)))))
    }
}

impl PullRequestFolder {
    pub fn id(&self) -> &RunId {
        &self.id
    }

    pub fn adopt(&self, run: &RunFolder) -> Result<()> {
        files::replace(&run.path.join(POINTER), self.id.as_str())
    }

    pub fn read(&self) -> Result<PullRequest> {
        let path = self.record();
        let damaged =
            |error: serde_json::Error| HostError::Damaged { path: path.clone(), detail: error.to_string() };
        let json = std::fs::read(&path).doing("read", &path)?;
        let json: serde_json::Value = serde_json::from_slice(&json).map_err(damaged)?;
        if json["version"].as_u64() > Some(PULL_REQUEST_VERSION.into()) {
            return Err(HostError::refused(
                format!("{} is of a newer format", path.display()),
                "upgrade vouchsafe",
            ));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    pub fn write(&self, record: &PullRequest) -> Result<()> {
        files::create_private(&self.path)?;
        let json = serde_json::to_vec_pretty(record).map_err(Into::into).doing("write", &self.record())?;
        files::replace(&self.record(), json)
    }

    /// `land` and `follow` may both change a record, so each change is made to the latest one.
    pub fn update(&self, change: impl FnOnce(&mut PullRequest)) -> Result<PullRequest> {
        let _one_at_a_time = Lock::take(&self.path.join("record.lock"), &Cancel::default())?;
        let mut record = self.read()?;
        change(&mut record);
        self.write(&record).map(|()| record)
    }

    fn record(&self) -> PathBuf {
        self.path.join("record.json")
    }

    /// Whoever follows the pull request holds this.
    pub fn follower_lock(&self) -> PathBuf {
        self.path.join("follower.lock")
    }

    /// While this exists, the follower is asked to stop.
    pub fn stop_request(&self) -> PathBuf {
        self.path.join("stop")
    }

    /// A follower in the background writes here.
    pub fn log(&self) -> PathBuf {
        self.path.join("follow.log")
    }
}
