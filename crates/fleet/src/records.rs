//! What a fleet keeps on its git remote.
//!
//! ```text
//! refs/vouchsafe/fleet/id                            names the task queue
//! refs/vouchsafe/fleet/sealed                        there since the first held-out check was sent
//! refs/vouchsafe/fleet/commits/<queue>/<commit>      bases and snapshots
//! refs/vouchsafe/fleet/queues/<queue>/orders         queue.json, and a request for each run
//!                                    /halt           why no more is to be done
//!                                    /end            the workflow has finished
//!                                    /runs/<run>/state   claim.json, bar.json, journal.jsonl, logs/
//!                                    /runs/<run>/mail    what people have told the run
//! ```

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use vouchsafe_core::{
    id::{CommitId, RunId},
    queue::TaskEnd,
    settings::Settings,
    usage::Usage,
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    files,
    git::{Exchange, Files, Repo},
    store::{Placement, Store},
};

const VERSION: u32 = 1;
const ID: &str = "refs/vouchsafe/fleet/id";
pub(crate) const SEALED: &str = "refs/vouchsafe/fleet/sealed";
pub(crate) const QUEUES: &str = "refs/vouchsafe/fleet/queues/";
pub(crate) const MANIFEST: &str = "queue.json";
pub(crate) const CLAIM: &str = "claim.json";
pub(crate) const JOURNAL: &str = "journal.jsonl";
pub(crate) const FROZEN_FILE: &str = "bar.json";
pub(crate) const MARK: &str = "mark.json";

/// A fleet's remote, as one checkout on one machine sees it.
#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) exchange: Exchange,
    pub(crate) store: Store,
    /// These are this machine's settings, with its agents.
    pub(crate) settings: Settings,
}

/// Who holds a run, and what else its journal does not say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Claim {
    /// Temporal's count of attempts. Only a higher one may take the run over.
    pub attempt: u32,
    pub worker: String,
    /// That worker has neither ended the run nor given it back.
    pub is_held: bool,
    /// How many workers fell silent while they held it.
    pub losses: u32,
    pub at: Timestamp,
    /// The run's refs, such as `cycle-2`.
    pub refs: BTreeMap<String, CommitId>,
    pub usage: Usage,
    /// Why the last worker gave the run back.
    #[serde(rename = "trouble")]
    pub problem: Option<String>,
    pub faults: u32,
    /// Once this is set, the record never changes again.
    pub end: Option<TaskEnd>,
}

/// The halt or the end of a queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mark {
    pub at: Timestamp,
    pub reason: Option<StopReason>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

pub(crate) fn queue_ref(queue: &RunId, name: &str) -> String {
    format!("{QUEUES}{queue}/{name}")
}

pub(crate) fn run_ref(queue: &RunId, run: &RunId, name: &str) -> String {
    queue_ref(queue, &format!("runs/{run}/{name}"))
}

pub(crate) fn commits_of(queue: &RunId) -> String {
    format!("refs/vouchsafe/fleet/commits/{queue}/")
}

/// Ids and names from the remote become folders and refs here.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(crate) fn encoded(path: impl Into<PathBuf>, content: &impl Serialize) -> (PathBuf, Vec<u8>) {
    let json = serde_json::to_vec(&Versioned { version: VERSION, content });
    (path.into(), json.expect("records have only strings as keys"))
}

impl Fleet {
    /// Nothing is fetched yet. `remote` is a name or a URL.
    pub fn open(store: &Store, repo: &Repo, remote: &str, mut settings: Settings) -> Result<Self> {
        let folder = Self::folder(store, repo);
        let exchange = Exchange::open(repo, remote, &folder.join("records.git"))?;
        // Both hold the held-out checks.
        let private = exchange.local_folder()?.into_iter().chain([folder]);
        settings.sandbox.hide.extend(private.map(|path| path.to_string_lossy().into_owned()));
        Ok(Self { exchange, store: store.clone(), settings })
    }

    pub(crate) fn folder(store: &Store, repo: &Repo) -> PathBuf {
        store.repository_folder(repo).join("fleet")
    }

    /// The remote whose runs this checkout keeps up with, if any.
    pub fn followed(store: &Store, repo: &Repo) -> Result<Option<String>> {
        let remote = files::read_if_present(&Self::folder(store, repo).join("remote"))?;
        Ok(remote.map(|remote| String::from_utf8_lossy(&remote).into_owned()))
    }

    pub fn follow(store: &Store, repo: &Repo, remote: Option<&str>) -> Result<()> {
        let path = Self::folder(store, repo).join("remote");
        remote.map_or_else(|| files::remove(&path), |remote| files::replace(&path, remote))
    }

    pub fn remote(&self) -> String {
        self.exchange.name()
    }

    pub(crate) fn repo(&self) -> &Repo {
        self.exchange.repo()
    }

    /// Whoever holds this lock may replace the run's folder.
    pub(crate) fn folder_lock(&self, run: &RunId) -> PathBuf {
        self.store.lock_file(&format!("fleet-{run}"))
    }

    pub(crate) fn placement(&self, queue: &RunId) -> Placement {
        Placement {
            remote: self.exchange.remote().to_owned(),
            queue: queue.clone(),
            repository: self.repo().root().to_owned(),
            settings: self.settings.clone(),
            ..Placement::default()
        }
    }

    /// The name is the same for all who share the remote, and for nobody else, so that no worker gets another
    /// project's tasks.
    pub fn task_queue(&self, cancel: &Cancel) -> Result<String> {
        loop {
            if let Some(id) = self.exchange.fetch(&[ID], cancel)?.get(ID) {
                return Ok(format!("vouchsafe-{}", id.short()));
            }
            self.create(ID, &[encoded("id.json", &fastrand::u64(..))].into(), cancel)?;
        }
    }

    /// Tasks under way end for this reason, and no more start. The first reason stands.
    pub fn halt(&self, queue: &RunId, reason: StopReason, cancel: &Cancel) -> Result<()> {
        self.mark(&queue_ref(queue, "halt"), Some(reason), cancel).map(drop)
    }

    /// Returns why the queue was halted, as of the last fetch.
    pub(crate) fn fetched_halt(&self, queue: &RunId) -> Result<Option<StopReason>> {
        let halt = self.exchange.fetched(&[&queue_ref(queue, "halt")])?.into_values().next();
        Ok(halt.map(|halt| self.read::<Mark>(&halt, MARK)).transpose()?.and_then(|mark| mark.reason))
    }

    /// Returns false if the ref exists already.
    pub(crate) fn mark(&self, git_ref: &str, reason: Option<StopReason>, cancel: &Cancel) -> Result<bool> {
        self.create(git_ref, &[encoded(MARK, &Mark { at: Timestamp::now(), reason })].into(), cancel)
    }

    /// Returns false if the ref exists already.
    pub(crate) fn create(&self, git_ref: &str, files: &Files, cancel: &Cancel) -> Result<bool> {
        self.exchange.swap(git_ref, None, &self.exchange.write(None, files, git_ref)?, cancel)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, record: &CommitId, name: &str) -> Result<T> {
        let json = self.exchange.read(record, &[Path::new(name)])?.into_values().next().unwrap_or_default();
        self.decode(record, name, &json)
    }

    pub(crate) fn decode<T: DeserializeOwned>(
        &self,
        record: &CommitId,
        name: &str,
        json: &[u8],
    ) -> Result<T> {
        let path = format!("{name} in {} on {}", record.short(), self.remote());
        let damaged = |error: serde_json::Error| HostError::Damaged {
            path: path.clone().into(),
            detail: error.to_string(),
        };
        let Versioned::<serde_json::Value> { version, content } =
            serde_json::from_slice(json).map_err(damaged)?;
        if version > VERSION {
            let message =
                format!("{path} has format version {version}, and this release reads up to {VERSION}");
            return Err(HostError::refused(message, "upgrade vouchsafe"));
        }
        serde_json::from_value(content).map_err(damaged)
    }
}
