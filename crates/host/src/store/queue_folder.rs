//! The files of one queue.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use vouchsafe_core::{
    id::{RunId, digest},
    queue::{QUEUE_VERSION, QueueEvent, QueueRecord, QueueState},
};

use super::{
    chain::{self, Chain},
    inbox::Inbox,
    layout::{Store, create_dated},
    location,
    lock::Lock,
    placement::FleetCopy,
};
use crate::{
    error::{HostError, IoContext, Result},
    files,
    git::Repo,
    secrets::Secrets,
};

/// Tells a queue's id from a run's.
const PREFIX: &str = "q-";

#[derive(Clone, Debug)]
pub struct QueueFolder {
    pub id: RunId,
    pub path: PathBuf,
}

/// The right to write a queue's journal, and so to drive the queue.
pub struct QueueJournal {
    chain: Chain,
    secrets: Secrets,
}

impl Store {
    pub fn queue(&self, id: &str) -> QueueFolder {
        QueueFolder { id: RunId::new(id), path: self.home().join("queues").join(id) }
    }

    pub fn create_queue(&self) -> Result<QueueFolder> {
        create_dated(&self.home().join("queues"), PREFIX).map(|id| self.queue(&id))
    }

    pub fn register_queue(&self, repo: &Repo, queue: &QueueFolder) -> Result<()> {
        self.note_checkout(repo, &queue.path)?;
        files::replace(&self.repository_folder(repo).join("queue"), queue.id.as_str())
    }

    pub fn latest_queue(&self, repo: &Repo) -> Result<Option<QueueFolder>> {
        let id = files::read_if_present(&self.repository_folder(repo).join("queue"))?;
        Ok(id.map(|id| self.queue(&String::from_utf8_lossy(&id))).filter(|queue| queue.journal().is_file()))
    }

    /// The queues of every repository, oldest first.
    pub fn all_queues(&self) -> Vec<QueueFolder> {
        let entries = fs::read_dir(self.home().join("queues")).into_iter().flatten().flatten();
        let mut queues: Vec<_> =
            entries.map(|entry| self.queue(&entry.file_name().to_string_lossy())).collect();
        queues.retain(|queue| queue.journal().is_file());
        queues.sort_by(|one, other| one.id.cmp(&other.id));
        queues
    }

    /// Finds the latest queue whose id starts with `name`. Returns `None` if `name` is not shaped like a queue's
    /// id.
    pub fn find_queue(&self, name: &str) -> Result<Option<QueueFolder>> {
        if !name.starts_with(PREFIX) {
            return Ok(None);
        }
        let found = self.all_queues().into_iter().rfind(|queue| queue.id.as_str().starts_with(name));
        found.map(Some).ok_or_else(|| {
            HostError::refused(
                format!("there is no queue `{name}` in {}", self.home().display()),
                "`vouchsafe status --all` lists the queues",
            )
        })
    }
}

impl FleetCopy for QueueFolder {
    fn folder(&self) -> &Path {
        &self.path
    }
}

impl QueueFolder {
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// Holds what a detached supervisor prints.
    pub fn output(&self) -> PathBuf {
        self.path.join("output.log")
    }

    pub fn digest_page(&self) -> PathBuf {
        self.path.join("digest.html")
    }

    pub fn inbox(&self) -> Inbox {
        Inbox(self.path.join("inbox"))
    }

    fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn is_driven(&self) -> bool {
        Lock::is_held(&self.lock()) || self.is_elsewhere()
    }

    pub fn state(&self) -> Result<QueueState> {
        let (records, _) = chain::read(&self.journal(), QUEUE_VERSION)?;
        let mut state = QueueState::fold(&records)
            .ok_or_else(|| damaged(&self.journal(), "it does not begin with the start of a queue"))?;
        location::update(&self.path, &mut state.spec.repository);
        Ok(state)
    }

    /// Writes the whole journal at once, for the copy of a fleet's queue.
    pub fn replace_journal(&self, records: &[QueueRecord]) -> Result<()> {
        chain::replace(&self.journal(), records)
    }

    /// Fails if the queue is running.
    pub fn open(&self, secrets: Secrets) -> Result<QueueJournal> {
        let chain =
            Chain::open::<QueueRecord>(self.journal(), &self.lock(), QUEUE_VERSION)?.ok_or_else(|| {
                HostError::refused(
                    format!("queue {} is still going", self.id),
                    format!("follow it with `vouchsafe status {}`", self.id),
                )
            })?;
        self.inbox().discard_stale();
        Ok(QueueJournal { chain, secrets })
    }

    /// Stores a task's request, and returns the hash that the journal keeps.
    pub fn freeze(&self, order: &impl Serialize) -> Result<String> {
        let json = serde_json::to_vec(order).map_err(Into::into).doing("write", &self.path)?;
        let hash = digest(&json);
        files::replace(&self.order_file(&hash), json).map(|()| hash)
    }

    pub fn order<T: DeserializeOwned>(&self, hash: &str) -> Result<T> {
        let path = self.order_file(hash);
        let json = fs::read(&path).doing("read", &path)?;
        if digest(&json) != hash {
            return Err(damaged(&path, "it changed after the queue started"));
        }
        serde_json::from_slice(&json).map_err(|error| damaged(&path, &error.to_string()))
    }

    fn order_file(&self, hash: &str) -> PathBuf {
        self.path.join(format!("orders/{hash}.v{QUEUE_VERSION}.json"))
    }
}

impl QueueJournal {
    pub fn append(&mut self, event: &QueueEvent) -> Result<()> {
        let mut record =
            QueueRecord { version: QUEUE_VERSION, at: jiff::Timestamp::now(), event: event.clone() };
        self.secrets.mask(&mut record.event);
        // Every other event can be worked out again from the runs' own journals.
        let durable = matches!(
            event,
            QueueEvent::Started(_)
                | QueueEvent::TasksAdded { .. }
                | QueueEvent::RunOpened { .. }
                | QueueEvent::Resumed(_)
        );
        self.chain.append(&record, durable).doing("write", &self.chain.path)
    }
}

fn damaged(path: &Path, detail: &str) -> HostError {
    HostError::Damaged { path: path.to_owned(), detail: detail.to_owned() }
}
