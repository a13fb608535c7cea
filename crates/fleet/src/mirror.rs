//! Brings a fleet's runs into this machine's store, where every command reads them like local ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::{CommitId, RunId},
    queue::{QueueRecord, QueueState},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
    secrets::Secrets,
    store::{FleetCopy, Lock, Placement, RunFolder},
};
use vouchsafe_supervisor::queue::announce_end;

use crate::{
    Fleet,
    manifest::Manifest,
    records::{
        CLAIM, Claim, FROZEN_FILE, JOURNAL, MANIFEST, MARK, QUEUES, commits_of, is_plain, queue_ref, run_ref,
    },
};

/// What a sync with the remote found.
#[derive(Debug, Default)]
pub struct SyncReport {
    pub queues: usize,
    /// How many runs were new or had moved on.
    pub runs: usize,
    /// Tasks that workers have given back, and queues that cannot be read.
    pub warnings: Vec<String>,
}

/// A queue as this checkout last saw it. It keeps a run that the user has removed from coming back.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seen {
    refs: BTreeMap<String, CommitId>,
    /// The claims are keyed by task.
    claims: BTreeMap<String, Claim>,
    is_over: bool,
}

impl Fleet {
    pub fn sync(&self, cancel: &Cancel) -> Result<SyncReport> {
        let _one_at_a_time = Lock::take(&Self::folder(&self.store, self.repo()).join("syncing"), cancel)?;
        let mut queues = BTreeMap::<RunId, BTreeMap<String, CommitId>>::new();
        for (name, record) in self.exchange.fetch(&[QUEUES], cancel)? {
            let queue = name.strip_prefix(QUEUES).and_then(|rest| rest.split('/').next());
            if let Some(queue) = queue.filter(|queue| is_plain(queue)) {
                queues.entry(RunId::new(queue)).or_default().insert(name, record);
            }
        }
        let mut report = SyncReport { queues: queues.len(), ..SyncReport::default() };
        for (queue, refs) in queues {
            if let Err(error) = self.sync_queue(&queue, refs, &mut report, cancel) {
                cancel.check()?;
                report.warnings.push(format!("queue {queue} is not up to date: {error}"));
            }
        }
        Ok(report)
    }

    fn seen_file(&self, queue: &RunId) -> PathBuf {
        Self::folder(&self.store, self.repo()).join(format!("seen/{queue}.json"))
    }

    fn sync_queue(
        &self,
        queue: &RunId,
        refs: BTreeMap<String, CommitId>,
        report: &mut SyncReport,
        cancel: &Cancel,
    ) -> Result<()> {
        let path = self.seen_file(queue);
        let stored = files::read_if_present(&path)?;
        let mut seen: Seen = stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        if seen.refs != refs && refs.contains_key(&queue_ref(queue, "orders")) {
            report.runs += self.copy_queue(queue, &mut seen, refs, cancel)?;
            files::replace(&path, serde_json::to_vec(&seen).map_err(Into::into).doing("write", &path)?)?;
        }
        let waiting = seen.claims.iter().filter(|(_, claim)| claim.end.is_none() && !seen.is_over);
        report.warnings.extend(waiting.filter_map(|(task, Claim { worker, problem, .. })| {
            Some(format!(
                "{task} waits for another worker, since {worker} gave it back: {}",
                problem.as_ref()?
            ))
        }));
        Ok(())
    }

    /// Brings `seen` up to `refs`, and rebuilds the queue's journal and state from it.
    fn read_queue(
        &self,
        queue: &RunId,
        seen: &mut Seen,
        refs: &BTreeMap<String, CommitId>,
    ) -> Result<(Manifest, Vec<QueueRecord>, QueueState)> {
        let record = |name: &str| refs.get(&queue_ref(queue, name));
        let requests = record("orders")
            .ok_or_else(|| HostError::refused(format!("queue {queue} has no run requests"), ""))?;
        let mut manifest: Manifest = self.read(requests, MANIFEST)?;
        manifest.runs.retain(|_, run| is_plain(run.as_str()));
        (manifest.spec.id, manifest.spec.repository) = (queue.clone(), self.repo().root().to_owned());
        for (task, run) in &manifest.runs {
            let name = run_ref(queue, run, "state");
            if let Some(tip) = refs.get(&name).filter(|tip| seen.refs.get(&name) != Some(tip)) {
                seen.claims.insert(task.clone(), self.read(tip, CLAIM)?);
            }
        }
        let halt = record("halt").map(|halt| self.read(halt, MARK)).transpose()?;
        let (journal, state) = manifest.journal(&seen.claims, halt, record("end").is_some());
        Ok((manifest, journal, state))
    }

    /// Returns how many runs were brought up to date.
    fn copy_queue(
        &self,
        queue: &RunId,
        seen: &mut Seen,
        mut refs: BTreeMap<String, CommitId>,
        cancel: &Cancel,
    ) -> Result<usize> {
        let (manifest, journal, state) = self.read_queue(queue, seen, &refs)?;
        let mut moved = Vec::new();
        for (task, run) in &manifest.runs {
            let name = run_ref(queue, run, "state");
            let Some((tip, claim)) = refs.get(&name).zip(seen.claims.get(task)) else { continue };
            let is_abandoned = state.finished != seen.is_over && claim.end.is_none();
            if !claim.refs.is_empty() && (is_abandoned || seen.refs.get(&name) != Some(tip)) {
                moved.push((run, tip.clone(), claim));
            }
        }
        moved.sort_by_key(|(.., claim)| claim.at);
        let commits: BTreeSet<_> = moved.iter().flat_map(|(.., claim)| claim.refs.values()).collect();
        self.exchange.fetch_commits(&commits_of(queue), &Vec::from_iter(commits), cancel)?;
        for (run, tip, claim) in &moved {
            let elsewhere = claim.end.is_none() && !state.finished;
            match Lock::try_take(&self.folder_lock(run))? {
                Some(_folder) => self.restore(queue, &self.store.run(run), tip, claim, elsewhere, cancel)?,
                // A worker that shares this store is writing the run itself.
                None => drop(refs.remove(&run_ref(queue, run, "state"))),
            }
        }

        let folder = self.store.queue(queue.as_str());
        let is_new = !folder.journal().exists();
        let placement = |elsewhere| Placement { elsewhere, ..self.placement(queue) };
        files::create_private(&folder.path)?;
        // Whoever finds that the fleet is done with it must find the journal's end too.
        folder.place(&placement(is_new || folder.is_elsewhere()))?;
        folder.replace_journal(&journal)?;
        folder.place(&placement(!state.finished))?;
        if is_new
            && self
                .store
                .latest_queue(self.repo())?
                .is_none_or(|latest| latest.state().is_ok_and(|latest| latest.started_at <= state.started_at))
        {
            self.store.register_queue(self.repo(), &folder)?;
        }
        let count = moved.len();
        (seen.refs, seen.is_over) = (refs, state.finished);
        Ok(count)
    }

    /// Marks the queue's end, and tells this machine's notifiers once. Returns a warning for each that failed.
    pub fn conclude(&self, queue: &RunId, cancel: &Cancel) -> Result<Vec<String>> {
        if !self.mark(&queue_ref(queue, "end"), None, cancel)? || self.settings.notify.is_empty() {
            return Ok(Vec::new());
        }
        let refs = self.exchange.fetch(&[&queue_ref(queue, "")], cancel)?;
        let (.., state) = self.read_queue(queue, &mut Seen::default(), &refs)?;
        Ok(announce_end(&state, None, &self.settings, &Secrets::from_environment(&self.settings.key_names())))
    }

    /// Makes a run's copy use this machine's current config.
    pub fn adopt(&self, run: &RunFolder) -> Result<()> {
        run.place(&Placement { settings: self.settings.clone(), ..run.placement()?.unwrap_or_default() })
    }

    /// Makes `folder`, the run's refs and its branch what the record `tip` says.
    pub(crate) fn restore(
        &self,
        queue: &RunId,
        folder: &RunFolder,
        tip: &CommitId,
        claim: &Claim,
        elsewhere: bool,
        cancel: &Cancel,
    ) -> Result<()> {
        let (repo, run) = (&folder.objects_over(self.repo())?, &folder.id);
        if let Some(base) = claim.refs.get("base") {
            self.exchange.fetch_commits(&commits_of(queue), &[base], cancel)?;
            self.repo().keep(&run.git_ref("base"), base)?;
        }
        let attempts: Vec<_> = claim.refs.values().collect();
        self.exchange.through(repo.clone()).fetch_commits(&commits_of(queue), &attempts, cancel)?;
        let held = repo.refs_under(&run.git_ref(""))?;
        for (name, commit) in &claim.refs {
            if is_plain(name) && held.get(name) != Some(commit) {
                repo.keep(&run.git_ref(name), commit)?;
            }
        }
        for stale in held.keys().filter(|name| !claim.refs.contains_key(*name)) {
            repo.forget(&run.git_ref(stale))?;
        }

        // What was added here to a finished run, such as its landing, stays.
        let is_current = folder.placement()?.is_some_and(|placement| placement.record.as_ref() == Some(tip));
        let mut placement = Placement { elsewhere, ..self.placement(queue) };
        files::create_private(&folder.path)?;
        if !is_current {
            folder.place(&Placement { elsewhere: true, ..placement.clone() })?;
            self.copy_files(folder, tip)?;
        }
        let state = folder.state()?;
        if let Some(commit) = state.accepted() {
            placement.branch = Some(repo.deliver(&state.spec.branch_name(), commit, &state.spec.base)?);
        }
        vouchsafe_supervisor::publish_checked_attempts(repo, &state)?;
        folder.place(&Placement { record: Some(tip.clone()), ..placement })?;
        if !self.store.runs_of(repo)?.contains(run) {
            self.store.register(repo, run)?;
            self.store.count_if_latest(repo, &state)?;
        }
        vouchsafe_supervisor::write_report(&self.store, folder, &folder.state()?)
    }

    fn copy_files(&self, folder: &RunFolder, tip: &CommitId) -> Result<()> {
        let mut published = self.exchange.read(tip, &["logs", FROZEN_FILE, JOURNAL].map(Path::new))?;
        // A run exists once its journal does, so that comes last.
        let journal = published.remove_entry(Path::new(JOURNAL));
        for (name, contents) in published.into_iter().chain(journal) {
            let path = folder.path.join(&name);
            let stays_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
            if stays_inside && files::read_if_present(&path)?.as_ref() != Some(&contents) {
                files::replace(&path, contents)?;
            }
        }
        Ok(())
    }
}
