//! A lease is the right to write a run's record. Every write is a compare-and-swap on the last one, so the lease
//! ends for good when another worker claims the run, however long this one has slept.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use vouchsafe_core::{
    id::{CommitId, RunId},
    queue::TaskEnd,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    git::Files,
    secrets::Secrets,
    store::RunFolder,
};

use crate::{
    Fleet,
    records::{CLAIM, Claim, commits_of, encoded, run_ref},
};

/// A larger log or screenshot stays on the worker.
const MAX_FILE_BYTES: u64 = 16 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often a remote that answers may refuse the same push.
const MAX_REFUSALS: u32 = 4;

pub(crate) struct Lease<'a> {
    pub claim: Claim,
    /// Our last write, or the record that we found.
    pub tip: Option<CommitId>,
    fleet: &'a Fleet,
    queue: &'a RunId,
    run: &'a RunId,
    /// It ends the wait for a remote that is down.
    cancel: &'a Cancel,
    warn: &'a (dyn Fn(&str) + Sync),
    pushed: BTreeSet<CommitId>,
    sent: BTreeMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl<'a> Lease<'a> {
    /// Nothing is held until a [`Self::write`] succeeds.
    pub fn of(
        fleet: &'a Fleet,
        queue: &'a RunId,
        run: &'a RunId,
        tip: Option<CommitId>,
        cancel: &'a Cancel,
        warn: &'a (dyn Fn(&str) + Sync),
    ) -> Result<Self> {
        let claim: Claim = tip.as_ref().map(|tip| fleet.read(tip, CLAIM)).transpose()?.unwrap_or_default();
        let pushed = claim.refs.values().cloned().collect();
        Ok(Self { claim, tip, fleet, queue, run, cancel, warn, pushed, sent: BTreeMap::new() })
    }

    /// Publishes the claim, its commits and `files`. Returns false if another worker has the run by now.
    pub fn write(&mut self, mut files: Files) -> Result<bool> {
        let (exchange, queue, run) = (&self.fleet.exchange, self.queue, self.run);
        // A push is never cut off: one that is under way may hold the verdict.
        let uncancellable = Cancel::default();
        let commits: BTreeSet<_> =
            self.claim.refs.values().filter(|oid| !self.pushed.contains(oid)).collect();
        let commits = Vec::from_iter(commits);
        if !commits.is_empty() {
            let with_attempts = exchange.through(self.fleet.store.run(run).objects_over(self.fleet.repo())?);
            self.retrying(|| with_attempts.push_commits(&commits_of(queue), &commits, &uncancellable))?;
        }
        self.pushed.extend(self.claim.refs.values().cloned());

        self.claim.at = Timestamp::now();
        files.extend([encoded(CLAIM, &self.claim)]);
        let message = format!("attempt {} by {}", self.claim.attempt, self.claim.worker);
        let record = exchange.write(self.tip.as_ref(), &files, &message)?;
        let git_ref = run_ref(queue, run, "state");
        let is_ours =
            self.retrying(|| exchange.swap(&git_ref, self.tip.as_ref(), &record, &uncancellable))?;
        tracing::debug!(%run, is_ours, "published the run's record");
        if is_ours {
            self.tip = Some(record);
        }
        Ok(is_ours)
    }

    /// Gives up the run, for good if it has an `end`. Returns false if another worker has it by now.
    pub fn release(&mut self, end: Option<TaskEnd>, files: Files) -> Result<bool> {
        (self.claim.end, self.claim.is_held) = (end, false);
        self.write(files)
    }

    pub fn forget_unpublished(&mut self) -> Result<()> {
        if let Some(tip) = &self.tip {
            self.claim = self.fleet.read(tip, CLAIM)?;
        }
        Ok(())
    }

    /// Waits out a remote that is down, for as long as it takes. One that is up and refuses is an error.
    fn retrying<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let (mut pause, mut refusals, mut has_warned) = (Duration::from_millis(200), 0, false);
        loop {
            let error = match attempt() {
                Err(error @ HostError::Remote { .. }) => error,
                result => return result,
            };
            let own_refs = run_ref(self.queue, self.run, "");
            if self.fleet.exchange.fetch(&[&own_refs], self.cancel).is_ok() {
                refusals += 1;
            } else if !std::mem::replace(&mut has_warned, true) {
                (self.warn)(&format!("{error}; the work is kept here, and is sent once the remote is back"));
            }
            tracing::debug!(refusals, ?pause, "a push failed");
            if refusals == MAX_REFUSALS || self.cancel.sleep(pause).is_err() {
                return Err(error);
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Returns the logs that changed since the last call.
    pub fn new_logs(&mut self, folder: &RunFolder, secrets: &Secrets) -> Files {
        let mut changed = Files::new();
        for (path, meta) in files_under(&folder.logs()) {
            let stamp = (meta.len(), meta.modified().ok());
            if meta.len() <= MAX_FILE_BYTES
                && self.sent.insert(path.clone(), stamp) != Some(stamp)
                && let (Ok(name), Ok(bytes)) = (path.strip_prefix(&folder.path), fs::read(&path))
            {
                // Test runners write some of these files themselves.
                let masked = match secrets.redact(&String::from_utf8_lossy(&bytes)) {
                    std::borrow::Cow::Owned(masked) => Some(masked.into_bytes()),
                    std::borrow::Cow::Borrowed(_) => None,
                };
                changed.insert(name.to_owned(), masked.unwrap_or(bytes));
            }
        }
        changed
    }
}

/// Links are passed over: they could lead anywhere on the worker.
fn files_under(folder: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(meta) if meta.is_dir() => found.extend(files_under(&entry.path())),
            Ok(meta) if meta.is_file() => found.push((entry.path(), meta)),
            _ => {}
        }
    }
    found
}
