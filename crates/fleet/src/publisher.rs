//! Publishes a leased run's steps to the remote, and fetches the messages that people have sent it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use vouchsafe_core::{id::CommitId, queue::TaskEnd, state::RunState, verdict::StopReason};
use vouchsafe_host::{
    error::{HostError, IoContext, Result},
    git::Files,
    secrets::Secrets,
    store::{Request, RunFolder},
};

use crate::{
    Assignment, Job,
    checkpoint::Checkpoint,
    leaks::Leaks,
    lease::Lease,
    records::{FROZEN_FILE, JOURNAL, queue_ref, run_ref},
};

const UNFINISHED: &str = "unfinished";

pub(crate) struct Publisher<'a, 'h> {
    pub lease: &'a mut Lease<'h>,
    pub leaks: Leaks,
    /// Why the run is to end here, as opposed to being handed back.
    pub halt: Option<StopReason>,
    job: &'a Job,
    folder: RunFolder,
    published: Option<Checkpoint>,
    inbox: Option<CommitId>,
    /// The ids of the messages that the run has received.
    delivered: BTreeSet<String>,
}

impl<'a, 'h> Publisher<'a, 'h> {
    pub fn new(
        job: &'a Job,
        lease: &'a mut Lease<'h>,
        folder: RunFolder,
        state: &RunState,
        secrets: Secrets,
    ) -> Result<Self> {
        let leaks = Leaks::new(folder.objects_over(job.fleet.repo())?, state.spec.base.clone(), secrets);
        let delivered = state.interventions.messages.iter().map(|message| message.id.clone()).collect();
        Ok(Self { lease, leaks, halt: None, job, folder, published: None, inbox: None, delivered })
    }

    pub fn has_published(&self, point: &Checkpoint) -> bool {
        self.published.as_ref() == Some(point)
    }

    /// Reads what the remote has for this run. Returns false if the run was taken over.
    pub fn poll(&mut self) -> Result<bool> {
        let (fleet, Assignment { queue, run, .. }) = (&self.job.fleet, &self.job.assignment);
        let fetched =
            fleet.exchange.fetch(&[&queue_ref(queue, "halt"), &run_ref(queue, run, "")], &self.job.shutdown);
        self.halt = self.halt.or(self.job.halt()?);
        let refs = match fetched {
            // The next write reports the outage, and waits.
            Err(HostError::Remote { .. } | HostError::Cancelled) => return Ok(true),
            refs => refs?,
        };
        if let Some(inbox) =
            refs.get(&run_ref(queue, run, "mail")).filter(|inbox| self.inbox.as_ref() != Some(inbox))
        {
            for (id, request) in fleet.messages(inbox)? {
                if request == Request::Stop {
                    self.halt = self.halt.or(Some(StopReason::User));
                } else if self.delivered.insert(id.clone()) {
                    self.folder.inbox().deliver(id, request)?;
                }
            }
            self.inbox = Some(inbox.clone());
        }
        Ok(refs.get(&run_ref(queue, run, "state")) == self.lease.tip.as_ref())
    }

    /// With `with_edits`, the edits of an unfinished turn are published too. Returns false if the run was taken
    /// over.
    pub fn publish(&mut self, point: &Checkpoint, with_edits: bool) -> Result<bool> {
        if self.leaks.are_in(point.snapshot.as_ref())? {
            return Ok(true);
        }
        let logs = self.lease.new_logs(&self.folder, &self.leaks.secrets);
        if logs.is_empty() && self.has_published(point) {
            return Ok(true);
        }
        let files = self.stage(point, with_edits, None, logs)?;
        self.lease.write(files)
    }

    /// Publishes for the last time. Without an `end`, another worker is to go on from `point`.
    pub fn release(&mut self, point: &Checkpoint, with_edits: bool, end: Option<TaskEnd>) -> Result<bool> {
        if end.is_none() && self.leaks.are_in(point.snapshot.as_ref())? {
            return self.lease.release(None, Files::new());
        }
        let logs = self.lease.new_logs(&self.folder, &self.leaks.secrets);
        let accepted = end.as_ref().and_then(TaskEnd::work).map(|work| &work.commit);
        let files = self.stage(point, with_edits, accepted, logs)?;
        self.lease.release(end, files)
    }

    /// Brings the claim to `point`, and adds the files that go with it.
    fn stage(
        &mut self,
        point: &Checkpoint,
        with_edits: bool,
        accepted: Option<&CommitId>,
        mut files: Files,
    ) -> Result<Files> {
        let read = |name: &str| {
            let path = self.folder.path.join(name);
            fs::read(&path).doing("read", &path)
        };
        let mut journal = read(JOURNAL)?;
        journal.truncate(usize::try_from(point.length).unwrap_or(usize::MAX));
        files.insert(JOURNAL.into(), journal);
        if self.published.is_none() {
            files.insert(FROZEN_FILE.into(), read(FROZEN_FILE)?);
        }
        let mut refs = BTreeMap::new();
        for (name, commit) in
            self.folder.objects_over(self.job.fleet.repo())?.refs_under(&self.folder.id.git_ref(""))?
        {
            // The run may be further by now, and a successor must not find traces of a turn that it will take again.
            let cycle =
                name.strip_prefix("cycle-").and_then(|rest| rest.split('-').next()?.parse::<u32>().ok());
            let is_due = cycle.is_none_or(|cycle| cycle <= point.cycle) && (with_edits || name != UNFINISHED);
            if is_due && (accepted == Some(&commit) || !self.leaks.are_in(Some(&commit))?) {
                refs.insert(name, commit);
            }
        }
        (self.lease.claim.refs, self.lease.claim.usage) = (refs, point.usage);
        self.published = Some(point.clone());
        Ok(files)
    }
}
