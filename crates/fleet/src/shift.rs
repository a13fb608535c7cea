//! One worker's part in one run: it claims the run, goes on from the last published step, and ends or returns it.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use vouchsafe_agents::OpenError;
use vouchsafe_core::{
    event::Resumption,
    handover::Handover,
    id::{Oid, RunId},
    queue::TaskEnd,
    usage::Usage,
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    disk,
    error::{HostError, Result},
    files,
    git::Files,
    store::{Lock, Placed, Placement},
};
use vouchsafe_supervisor::{Foundation, Progress, Run, RunRequest, admit_into, lay_foundation};

use crate::{
    Assignment, Ending, Fleet, Ticket,
    assignment::wordless,
    handover::handover,
    holding::Holding,
    keeper::{Kept, keep},
    manifest::Manifest,
    records::{Claim, MANIFEST, SEALED, commits_of, is_plain, queue_ref, run_ref},
};

/// After this many faults, the task is taken to be the cause, and ends.
const MAX_FAULTS: u32 = 3;
/// The same for workers that fall silent.
const MAX_LOSSES: u32 = 8;

/// The worker's front end.
pub trait Crew: Send + Sync {
    /// Tells this worker from all others.
    fn name(&self) -> String;

    fn tell(&self, news: &str);

    fn warn(&self, trouble: &str);

    fn progress(&self, run: &RunId) -> Box<dyn Progress + '_>;
}

pub struct Shift {
    pub fleet: Fleet,
    pub crew: Arc<dyn Crew>,
    pub assignment: Assignment,
    pub attempt: u32,
    /// How often the remote is asked for messages.
    pub look_every: Duration,
    /// Cancel it to have the run handed back.
    pub leave: Cancel,
    /// The shift cancels it when this worker would fail every task.
    pub dismiss: Cancel,
    pub used: Arc<Mutex<Usage>>,
}

#[derive(Debug, PartialEq)]
pub enum Parting {
    Ended(Ending),
    /// Another attempt is to go on, or does so already.
    GivenBack,
}

impl Shift {
    pub fn work(&self) -> Parting {
        self.claim_and_work().unwrap_or_else(|error| {
            self.warn(&format!("given back: {error}"));
            Parting::GivenBack
        })
    }

    pub(crate) fn warn(&self, trouble: &str) {
        self.crew.warn(&format!("run {}: {trouble}", self.assignment.run));
    }

    /// Why the queue does no more, as of the last fetch. The deadline needs no word from the workflow.
    pub(crate) fn halt(&self) -> Result<Option<StopReason>> {
        let is_late = self.assignment.limits.until.is_some_and(|until| Timestamp::now() >= until);
        Ok(self.fleet.fetched_halt(&self.assignment.queue)?.or(is_late.then_some(StopReason::Time)))
    }

    fn claim_and_work(&self) -> Result<Parting> {
        let (fleet, Assignment { queue, run, .. }) = (&self.fleet, &self.assignment);
        let unknown = || {
            let message = format!("the remote `{}` has no queue {queue}", fleet.remote());
            HostError::refused(message, "give each remote a task queue of its own")
        };
        if !is_plain(queue.as_str()) || !is_plain(run.as_str()) {
            return Err(unknown());
        }
        // An earlier attempt on this machine may still be winding down.
        let _folder = Lock::take(&fleet.folder_lock(run), &self.leave)?;
        let names = [
            queue_ref(queue, "orders"),
            run_ref(queue, run, "state"),
            queue_ref(queue, "halt"),
            SEALED.into(),
        ];
        let (warn, began) = (|trouble: &str| self.warn(trouble), Instant::now());
        loop {
            let refs = fleet.exchange.fetch(&names.each_ref().map(String::as_str), &self.leave)?;
            let [orders, tip, _, seal] = names.each_ref().map(|name| refs.get(name).cloned());
            let (orders, halt) = (orders.ok_or_else(unknown)?, self.halt()?);
            let mut holding = Holding::of(fleet, queue, run, tip, &self.leave, &warn)?;
            let Claim { attempt, is_held, ref end, ref trouble, .. } = holding.claim;
            if end.is_some() || (halt.is_some() && attempt == 0) {
                return Ok(ended(&holding, halt));
            }
            if attempt >= self.attempt {
                self.warn(&format!("{} has taken it over", holding.claim.worker));
                return Ok(Parting::GivenBack);
            }
            // If only the server was away, the holder is about to hand the run back, with its unfinished edits.
            if is_held && began.elapsed() < self.look_every * 2 {
                self.leave.sleep(self.look_every / 4)?;
                continue;
            }
            let ticket: Ticket = fleet.read(&orders, &Ticket::file(run))?;
            let fitness = self.fitness(&ticket, seal.as_ref());
            match &fitness {
                Err(_) if halt.is_some() => return Ok(ended(&holding, halt)),
                Err(lack) if trouble.as_ref() == Some(lack) => return Ok(Parting::GivenBack),
                _ => {}
            }
            let claim = &mut holding.claim;
            (claim.attempt, claim.worker, claim.is_held, claim.trouble) =
                (self.attempt, self.crew.name(), true, None);
            claim.losses += u32::from(is_held);
            if !holding.write(Files::new())? {
                continue;
            }
            let kept = match fitness {
                _ if holding.claim.losses >= MAX_LOSSES => {
                    let reason = format!(
                        "{MAX_LOSSES} workers fell silent while they held it, so it may be what kills them"
                    );
                    self.end(&mut holding, TaskEnd::Fault { reason })
                }
                Ok(handover) => self.carry_out(&mut holding, &orders, &ticket, handover),
                // No fault of the task's: it waits for a worker that has what it needs.
                Err(lack) => self.give_back(&mut holding, lack),
            };
            let kept = kept.or_else(|error| self.fail(&mut holding, error))?;
            self.crew.tell(&format!("run {run}: {}", describe(kept, &holding.claim)));
            return Ok(if kept == Kept::Ended { ended(&holding, self.halt()?) } else { Parting::GivenBack });
        }
    }

    /// This machine's agents for the task, or what it lacks.
    fn fitness(&self, ticket: &Ticket, seal: Option<&Oid>) -> Result<Handover, String> {
        disk::ensure_room(&self.fleet.store, self.fleet.repo()).map_err(|error| error.to_string())?;
        if let Some(seal) = seal.filter(|_| ticket.has_held_out_checks())
            && self.fleet.exchange.lacking(&[seal]).map_err(|error| error.to_string())?.is_empty()
        {
            return Err(
                "its clone holds the fleet's records, where a generator could read held-out checks; \
                        make a new one with `git clone --no-local`"
                    .into(),
            );
        }
        let mut settings = ticket.frozen.settings.at_home_in(&self.fleet.settings);
        // An agent that does not say what it uses cannot be held to the queue's budget.
        let (own, shared) = (&mut settings.limits, &self.assignment.limits);
        (own.max_cost, own.max_tokens) =
            (own.max_cost.or(shared.max_cost), own.max_tokens.or(shared.max_tokens));
        handover(Some(self.crew.name()), &settings, &ticket.frozen.contract)
            .map_err(|OpenError { message, hint }| format!("{message}; {hint}"))
    }

    fn carry_out(
        &self,
        holding: &mut Holding,
        orders: &Oid,
        ticket: &Ticket,
        handover: Handover,
    ) -> Result<Kept> {
        let (fleet, Assignment { queue, run, .. }) = (&self.fleet, &self.assignment);
        let (folder, work) = (fleet.store.run(run), fleet.store.work_folder(run));
        files::remove(&folder.path)?;
        files::remove(&work)?;
        files::create_private(&folder.path)?;
        match holding.tip.as_ref().filter(|_| !holding.claim.refs.is_empty()) {
            Some(tip) => fleet.restore(queue, &folder, tip, &holding.claim, false, &self.leave)?,
            None => {
                let base = match self.foundation(orders)? {
                    Foundation::Laid(base) => base,
                    Foundation::Conflict(reason) => return self.end(holding, TaskEnd::Blocked { reason }),
                };
                let Handover { generator, evaluator, .. } = handover.clone();
                let order = RunRequest { generator, evaluator, ..ticket.order(fleet.repo(), &base) };
                fleet.repo().forget(&run.git_ref(""))?;
                folder.place(&fleet.placement(queue))?;
                drop(admit_into(&fleet.store, folder.clone(), order, ticket.carried.clone())?);
            }
        }
        let resumption = Resumption { handover: Some(handover.into()), ..Resumption::default() };
        let kept = Run::resume(&fleet.store, folder.clone(), resumption)
            .and_then(|taken_up| keep(self, holding, taken_up, &ticket.frozen.settings));
        // Without a record, this copy counts as stale, and is replaced by whatever the remote has.
        let record = holding.tip.clone().filter(|_| matches!(kept, Ok(Kept::Ended)));
        let _ = folder.place(&Placement { elsewhere: record.is_none(), record, ..fleet.placement(queue) });
        let _ = files::remove(&work);
        kept
    }

    fn foundation(&self, orders: &Oid) -> Result<Foundation> {
        let (fleet, Assignment { queue, foundation, .. }) = (&self.fleet, &self.assignment);
        let Manifest { spec, runs, .. } = fleet.read(orders, MANIFEST)?;
        let commits: Vec<_> = foundation.iter().map(|(_, work)| &work.commit).chain([&spec.base]).collect();
        fleet.exchange.fetch_commits(&commits_of(queue), &commits, &self.leave)?;
        let task_of =
            |run: &str| runs.iter().find(|(_, id)| id.as_str() == run).map(|(task, _)| task.clone());
        let pieces = foundation.iter().map(|(run, work)| (task_of(run).unwrap_or_default(), work.clone()));
        lay_foundation(fleet.repo(), &spec.base, &pieces.collect::<Vec<_>>())
    }

    fn fail(&self, holding: &mut Holding, error: HostError) -> Result<Kept> {
        // What could not be published must not be promised.
        holding.forget_unpublished()?;
        if self.leave.is_cancelled() {
            return holding.release(None, Files::new()).and(Err(error));
        }
        // A full disk is this machine's fault, however often the task meets one.
        holding.claim.faults += u32::from(!error.is_lack_of_room());
        if holding.claim.faults < MAX_FAULTS {
            self.give_back(holding, error.to_string())
        } else {
            self.warn(&error.to_string());
            self.end(holding, TaskEnd::Fault { reason: error.to_string() })
        }
    }

    fn give_back(&self, holding: &mut Holding, trouble: String) -> Result<Kept> {
        self.warn(&trouble);
        holding.claim.trouble = Some(trouble);
        Ok(if holding.release(None, Files::new())? { Kept::HandedBack } else { Kept::Superseded })
    }

    fn end(&self, holding: &mut Holding, end: TaskEnd) -> Result<Kept> {
        Ok(if holding.release(Some(end), Files::new())? { Kept::Ended } else { Kept::Superseded })
    }
}

fn ended(holding: &Holding, halt: Option<StopReason>) -> Parting {
    Parting::Ended(Ending { end: holding.claim.end.clone().map(wordless), usage: holding.claim.usage, halt })
}

fn describe(kept: Kept, claim: &Claim) -> String {
    match (kept, &claim.end) {
        (Kept::Superseded, _) => {
            "another worker has taken it over, so what was done here since is dropped".into()
        }
        (Kept::HandedBack, _) | (_, None) => "handed back, for another worker to go on".into(),
        (_, Some(TaskEnd::Accepted { .. } | TaskEnd::Skipped { .. })) => "ended: PASS".into(),
        (_, Some(TaskEnd::Unaccepted { outcome })) => {
            format!("ended: {}", outcome.verdict.map_or("stopped".into(), |verdict| verdict.to_string()))
        }
        (_, Some(TaskEnd::Blocked { reason } | TaskEnd::Fault { reason })) => format!("ended: {reason}"),
    }
}
