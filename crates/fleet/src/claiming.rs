//! Carries out a job: claims the run, goes on from the last published step, and ends the run or hands it back.

use std::time::Instant;

use vouchsafe_agents::OpenError;
use vouchsafe_core::{
    event::Resumption,
    handover::Handover,
    id::CommitId,
    queue::{MAX_RESTARTS, TaskEnd},
    verdict::StopReason,
};
use vouchsafe_host::{
    disk,
    error::{HostError, Result},
    files,
    git::Files,
    store::{FleetCopy, Lock, Placement},
};
use vouchsafe_supervisor::{Run, RunRequest, TaskBase, build_base, create_run_in};

use crate::{
    Assignment, Ending, Job, PortableRequest,
    assignment::without_text,
    handover::handover,
    lease::Lease,
    manifest::Manifest,
    published_run::{Disposition, drive_and_publish},
    records::{Claim, MANIFEST, SEALED, commits_of, is_plain, queue_ref, run_ref},
};

/// After this many workers have fallen silent, the task is taken to be the cause, and ends.
const MAX_LOSSES: u32 = 8;

#[derive(Debug, PartialEq)]
pub enum JobResult {
    Ended(Ending),
    /// Another attempt is to go on, or does so already.
    HandedBack,
}

impl Job {
    pub fn work(&self) -> JobResult {
        self.claim_and_work().unwrap_or_else(|error| {
            self.warn(&format!("given back: {error}"));
            JobResult::HandedBack
        })
    }

    fn claim_and_work(&self) -> Result<JobResult> {
        let (fleet, Assignment { queue, run, .. }) = (&self.fleet, &self.assignment);
        let unknown = || {
            let message = format!("the remote `{}` has no queue {queue}", fleet.remote());
            HostError::refused(message, "give each remote a task queue of its own")
        };
        if !is_plain(queue.as_str()) || !is_plain(run.as_str()) {
            return Err(unknown());
        }
        // An earlier attempt on this machine may still be winding down.
        let _folder = Lock::take(&fleet.folder_lock(run), &self.shutdown)?;
        let names = [
            queue_ref(queue, "orders"),
            run_ref(queue, run, "state"),
            queue_ref(queue, "halt"),
            SEALED.into(),
        ];
        let (warn, began) = (|problem: &str| self.warn(problem), Instant::now());
        loop {
            let refs = fleet.exchange.fetch(&names.each_ref().map(String::as_str), &self.shutdown)?;
            let [requests, tip, _, seal] = names.each_ref().map(|name| refs.get(name).cloned());
            let (requests, halt) = (requests.ok_or_else(unknown)?, self.halt()?);
            let mut lease = Lease::of(fleet, queue, run, tip, &self.shutdown, &warn)?;
            let Claim { attempt, is_held, ref end, ref problem, .. } = lease.claim;
            if end.is_some() || (halt.is_some() && attempt == 0) {
                return Ok(ended(&lease, halt));
            }
            if attempt >= self.attempt {
                self.warn(&format!("{} has taken it over", lease.claim.worker));
                return Ok(JobResult::HandedBack);
            }
            // If only the server was away, the holder is about to hand the run back, with its unfinished edits.
            if is_held && began.elapsed() < self.poll_interval * 2 {
                self.shutdown.sleep(self.poll_interval / 4)?;
                continue;
            }
            let portable: PortableRequest = fleet.read(&requests, &PortableRequest::file(run))?;
            let requirements = self.check_requirements(&portable, seal.as_ref());
            match &requirements {
                Err(_) if halt.is_some() => return Ok(ended(&lease, halt)),
                Err(lack) if problem.as_ref() == Some(lack) => return Ok(JobResult::HandedBack),
                _ => {}
            }
            let claim = &mut lease.claim;
            (claim.attempt, claim.worker, claim.is_held, claim.problem) =
                (self.attempt, self.ui.name(), true, None);
            tracing::debug!(%run, attempt = self.attempt, was_held = is_held, "claiming a run");
            claim.losses += u32::from(is_held);
            if !lease.write(Files::new())? {
                continue;
            }
            let disposition = match requirements {
                _ if lease.claim.losses >= MAX_LOSSES => {
                    let reason = format!(
                        "{MAX_LOSSES} workers fell silent while they held it, so it may be what kills them"
                    );
                    self.end(&mut lease, TaskEnd::Fault { reason })
                }
                Ok(handover) => self.carry_out(&mut lease, &requests, &portable, handover),
                // The task is not at fault, so it waits for a worker that has what it needs.
                Err(lack) => self.hand_back(&mut lease, lack),
            };
            let disposition = disposition.or_else(|error| self.fail(&mut lease, error))?;
            self.ui.info(&format!("run {run}: {}", describe(disposition, &lease.claim)));
            return Ok(if disposition == Disposition::Ended {
                ended(&lease, self.halt()?)
            } else {
                JobResult::HandedBack
            });
        }
    }

    /// Returns this machine's agents for the task, or what the machine lacks.
    fn check_requirements(
        &self,
        portable: &PortableRequest,
        seal: Option<&CommitId>,
    ) -> Result<Handover, String> {
        disk::ensure_room(&self.fleet.store, self.fleet.repo()).map_err(|error| error.to_string())?;
        if let Some(seal) = seal.filter(|_| portable.has_held_out_checks())
            && self.fleet.exchange.lacking(&[seal]).map_err(|error| error.to_string())?.is_empty()
        {
            return Err(
                "its clone holds the fleet's records, where a generator could read held-out checks; \
                        make a new one with `git clone --no-local`"
                    .into(),
            );
        }
        let mut settings = portable.frozen.settings.at_home_in(&self.fleet.settings);
        // An agent that does not say what it uses cannot be held to the queue's budget.
        let (own, shared) = (&mut settings.limits, &self.assignment.limits);
        (own.max_cost, own.max_tokens) =
            (own.max_cost.or(shared.max_cost), own.max_tokens.or(shared.max_tokens));
        handover(Some(self.ui.name()), &settings, &portable.frozen.contract)
            .map_err(|OpenError { message, hint }| format!("{message}; {hint}"))
    }

    fn carry_out(
        &self,
        lease: &mut Lease,
        requests: &CommitId,
        portable: &PortableRequest,
        handover: Handover,
    ) -> Result<Disposition> {
        let (fleet, Assignment { queue, run, .. }) = (&self.fleet, &self.assignment);
        let (folder, work) = (fleet.store.run(run), fleet.store.work_folder(run));
        files::remove(&folder.path)?;
        files::remove(&work)?;
        files::create_private(&folder.path)?;
        match lease.tip.as_ref().filter(|_| !lease.claim.refs.is_empty()) {
            Some(tip) => fleet.restore(queue, &folder, tip, &lease.claim, false, &self.shutdown)?,
            None => {
                let base = match self.base(requests)? {
                    TaskBase::Ready(base) => base,
                    TaskBase::Conflict(conflict) => {
                        let reason = format!(
                            "{}; a fleet's runs are fixed when it is submitted, so none can combine them. \
                             Run the same contracts without --fleet, which does",
                            conflict.reason
                        );
                        return self.end(lease, TaskEnd::Blocked { reason });
                    }
                };
                let Handover { generator, evaluator, .. } = handover.clone();
                let request = RunRequest { generator, evaluator, ..portable.request(fleet.repo(), &base) };
                fleet.repo().forget(&run.git_ref(""))?;
                folder.place(&fleet.placement(queue))?;
                drop(create_run_in(&fleet.store, folder.clone(), request, portable.carried.clone())?);
            }
        }
        let resumption = Resumption { handover: Some(handover.into()), ..Resumption::default() };
        let disposition = Run::resume(&fleet.store, folder.clone(), resumption)
            .and_then(|resumed| drive_and_publish(self, lease, resumed, &portable.frozen.settings));
        // Without a record, this copy counts as stale, and is replaced by whatever the remote has.
        let record = lease.tip.clone().filter(|_| matches!(disposition, Ok(Disposition::Ended)));
        let _ = folder.place(&Placement { elsewhere: record.is_none(), record, ..fleet.placement(queue) });
        let _ = files::remove(&work);
        disposition
    }

    fn base(&self, requests: &CommitId) -> Result<TaskBase> {
        let (fleet, Assignment { queue, foundation, .. }) = (&self.fleet, &self.assignment);
        let Manifest { spec, runs, .. } = fleet.read(requests, MANIFEST)?;
        let commits: Vec<_> = foundation.iter().map(|(_, work)| &work.commit).chain([&spec.base]).collect();
        fleet.exchange.fetch_commits(&commits_of(queue), &commits, &self.shutdown)?;
        let task_of =
            |run: &str| runs.iter().find(|(_, id)| id.as_str() == run).map(|(task, _)| task.clone());
        let pieces = foundation.iter().map(|(run, work)| (task_of(run).unwrap_or_default(), work.clone()));
        build_base(fleet.repo(), &spec.base, &pieces.collect::<Vec<_>>())
    }

    fn fail(&self, lease: &mut Lease, error: HostError) -> Result<Disposition> {
        // What could not be published must not be promised.
        lease.forget_unpublished()?;
        if self.shutdown.is_cancelled() {
            return lease.release(None, Files::new()).and(Err(error));
        }
        // A full disk is this machine's fault, however often the task meets one.
        lease.claim.faults += u32::from(!error.is_lack_of_room());
        if lease.claim.faults <= MAX_RESTARTS {
            self.hand_back(lease, error.to_string())
        } else {
            self.warn(&error.to_string());
            self.end(lease, TaskEnd::Fault { reason: error.to_string() })
        }
    }

    fn hand_back(&self, lease: &mut Lease, problem: String) -> Result<Disposition> {
        self.warn(&problem);
        lease.claim.problem = Some(problem);
        Ok(if lease.release(None, Files::new())? { Disposition::HandedBack } else { Disposition::Superseded })
    }

    fn end(&self, lease: &mut Lease, end: TaskEnd) -> Result<Disposition> {
        Ok(if lease.release(Some(end), Files::new())? { Disposition::Ended } else { Disposition::Superseded })
    }
}

fn ended(lease: &Lease, halt: Option<StopReason>) -> JobResult {
    JobResult::Ended(Ending {
        end: lease.claim.end.clone().map(without_text),
        usage: lease.claim.usage,
        halt,
    })
}

fn describe(disposition: Disposition, claim: &Claim) -> String {
    match (disposition, &claim.end) {
        (Disposition::Superseded, _) => {
            "another worker has taken it over, so what was done here since is dropped".into()
        }
        (Disposition::HandedBack, _) | (_, None) => "handed back, for another worker to go on".into(),
        (_, Some(TaskEnd::Accepted { .. } | TaskEnd::Skipped { .. })) => "ended: PASS".into(),
        (_, Some(TaskEnd::Unaccepted { outcome })) => {
            format!("ended: {}", outcome.verdict.map_or("stopped".into(), |verdict| verdict.to_string()))
        }
        (_, Some(TaskEnd::Blocked { reason } | TaskEnd::Fault { reason })) => format!("ended: {reason}"),
    }
}
