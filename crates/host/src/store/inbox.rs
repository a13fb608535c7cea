//! Lets one process ask something of a running run or queue. Each request is a file.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};
use vouchsafe_core::queue::Task;

use crate::{error::Result, files};

/// The version is in the name, so that a release passes over what it cannot read.
const ENDING: &str = ".v1.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Stop,
    /// Cut short any wait for a provider.
    Wake,
    Steer {
        text: String,
        now: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        from_agent: bool,
    },
    /// Add these tasks to a queue, in whose folder their requests are stored already.
    Add {
        tasks: Vec<Task>,
    },
}

pub struct Inbox(pub(super) PathBuf);

pub struct PendingRequest {
    pub id: String,
    pub request: Request,
    path: PathBuf,
}

impl Inbox {
    pub fn post(&self, request: Request) -> Result<PendingRequest> {
        let id = format!("{}-{:04x}", jiff::Timestamp::now().as_microsecond(), fastrand::u16(..));
        self.deliver(id, request)
    }

    /// Stores a request that was posted on another machine, and has its id from there.
    pub fn deliver(&self, id: String, request: Request) -> Result<PendingRequest> {
        let path = self.0.join(format!("{id}{ENDING}"));
        files::replace(&path, serde_json::json!(request).to_string())?;
        Ok(PendingRequest { id, request, path })
    }

    /// Returns the waiting requests, oldest first.
    pub fn pending_requests(&self) -> Vec<PendingRequest> {
        let open = |path: PathBuf| {
            let id = path.file_name()?.to_str()?.strip_suffix(ENDING)?.to_owned();
            Some(PendingRequest { id, request: serde_json::from_slice(&fs::read(&path).ok()?).ok()?, path })
        };
        let mut pending_requests: Vec<_> = files::entries(&self.0).into_iter().filter_map(open).collect();
        pending_requests.sort_by(|one, other| one.id.cmp(&other.id));
        pending_requests
    }

    /// A `stop` that was meant for a supervisor which has gone must not end the next one.
    pub(super) fn discard_stale(&self) {
        self.pending_requests()
            .iter()
            .filter(|pending| !matches!(pending.request, Request::Steer { .. }))
            .for_each(PendingRequest::discard);
    }
}

impl PendingRequest {
    pub fn is_waiting(&self) -> bool {
        self.path.exists()
    }

    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
