//! Carries out the steps for one pull request. Each leaves the record so that a crash only has it finished later.

use std::sync::Arc;

use serde_json::json;
use vouchsafe_core::{
    event::{Event, Resumption},
    forge::{
        Notice, Observed, PullRequest, Repair, RepairEnd, RepairTask, RerunState, Standing, Step, next_step,
    },
    notify::Occasion,
    run::Landing,
    state::RunState,
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::HostError,
    git::Repo,
    project_secrets::secrets_of,
    store::{Journal, PullRequestFolder, Store},
};

use super::{
    observe::{observe, refusal_key},
    repair::{Planned, RepairPlanner},
    wording,
};
use crate::{
    failure::{Failure, Result},
    forge::{self, Forge},
    landing::commit_repair,
    notify::Notification,
    progress::Progress,
    queue::is_cut_short,
    run::Run,
    run_files::inputs_in_force,
    scheduler::Scheduler,
    status::Status,
};

pub trait FollowProgress: Sync {
    fn say(&self, record: &PullRequest, text: &str);

    /// Shows why a pull request is not followed, and returns the failure's status.
    fn failed(&self, failure: Failure) -> Status;

    /// Returns what shows a repair's run while it is driven.
    fn watch(&self, state: &RunState) -> Box<dyn Progress>;
}

pub(super) struct Follower<'a> {
    store: &'a Store,
    repo: Repo,
    pub folder: PullRequestFolder,
    pub forge: Box<dyn Forge>,
    pub cancel: Cancel,
    pub progress: &'a dyn FollowProgress,
}

/// Says what follows a step.
enum Then {
    GoOn,
    /// The step took long, or changed what the forge says.
    LookAgain,
    Rest(Standing),
}

/// The follower tells the notifiers itself, and only of what needs a person.
struct Unannounced;

impl Scheduler for Unannounced {
    fn is_outcome_final(&self) -> bool {
        false
    }
}

impl<'a> Follower<'a> {
    pub fn open(
        store: &'a Store,
        folder: PullRequestFolder,
        cancel: Cancel,
        progress: &'a dyn FollowProgress,
    ) -> Result<Self> {
        let record = folder.read()?;
        let run = store.run(&record.run);
        let repo = run.repo(&run.state()?)?.users();
        Ok(Self { store, repo, forge: forge::open(&record.repository, &cancel)?, folder, cancel, progress })
    }

    /// Takes steps until none is left.
    pub fn catch_up(&self) -> Result<Standing> {
        let look =
            || observe(self.store, &self.repo, self.forge.as_ref(), &self.folder.read()?, &self.cancel);
        let mut seen = look()?;
        loop {
            self.cancel.check()?;
            let record = self.folder.read()?;
            let step = next_step(&record, &seen);
            tracing::debug!(url = record.url, ?step, "the pull request's next step");
            match self.take(step, &record, &seen)? {
                Then::GoOn => {}
                Then::LookAgain => seen = look()?,
                Then::Rest(standing) => {
                    let rested = self.folder.update(|it| (it.standing, it.seen_at) = (standing, seen.now))?;
                    if standing != record.standing {
                        self.progress.say(&rested, &standing.to_string());
                    }
                    return Ok(standing);
                }
            }
        }
    }

    fn take(&self, step: Step, record: &PullRequest, seen: &Observed) -> Result<Then> {
        let latest = || record.repairs.last().expect("core names this step only for a repair");
        match step {
            Step::Rest(standing) => return Ok(Then::Rest(standing)),
            Step::Repair(task) => return self.begin_repair(record, seen, task),
            Step::Drive => return self.drive(latest()),
            Step::Push => return self.push(record, latest(), seen),
            // Its comments are new again, and the last look did not ask whether their authors have write access.
            Step::Settle(end @ RepairEnd::Overtaken) => {
                return self.settle(record, latest(), end).map(|()| Then::LookAgain);
            }
            Step::Settle(end) => self.settle(record, latest(), end)?,
            Step::Rerun { group } => {
                self.folder.update(|record| record.note_rerun(seen, group, RerunState::Intended))?;
                let mut state = RerunState::Refused;
                if self.forge.rerun(group)? {
                    self.progress.say(record, "running the failed checks once more");
                    state = RerunState::Started(seen.now);
                }
                self.folder.update(|record| record.note_rerun(seen, group, state))?;
            }
            Step::Reply { key, to, commit } => {
                let repair = record.repairs.iter().find(|repair| commit.is_some() && repair.commit == commit);
                let state = repair.and_then(|repair| self.store.run(&repair.run).state().ok());
                if !self.forge.reply(
                    record.number,
                    &to,
                    &key,
                    &wording::reply(commit.as_ref(), state.as_ref()),
                )? {
                    self.progress.say(record, &format!("the forge takes no reply to {}", to.url));
                }
                self.note_said(key)?;
            }
            Step::Tell { key, notice } => {
                let text = wording::notice(record, &notice);
                self.progress.say(record, &text);
                match notice {
                    Notice::NoLog(_) | Notice::RepairFailed(_) | Notice::RepairsSpent => {
                        self.escalate_once(key, &text)?
                    }
                    Notice::Comment(_) | Notice::FailsOnBase(_) | Notice::PassedOnRerun(_) => {
                        self.note_said(key)?
                    }
                }
            }
        }
        Ok(Then::GoOn)
    }

    /// The run is counted once it is whole and before its first turn, so a crash costs no repair and gives none.
    fn begin_repair(&self, record: &PullRequest, seen: &Observed, task: RepairTask) -> Result<Then> {
        let planner =
            RepairPlanner { store: self.store, repo: &self.repo, forge: self.forge.as_ref(), record, seen };
        match planner.create_run(&task)? {
            Planned::Run(run) => {
                let (id, title) = (run.folder().id.clone(), &run.frozen().contract.title);
                self.folder.adopt(run.folder())?;
                let record = self.folder.update(|it| it.begin_repair(id.clone(), seen.head.clone(), task))?;
                let (number, allowed) = (record.repairs.len(), record.repairs_allowed);
                self.progress.say(&record, &format!("repair {number} of {allowed}, run {id}: {title}"));
                self.drive_run(*run)
            }
            Planned::LogIsMissing(check) => {
                self.folder.update(|record| *record.missing_logs.entry(check).or_default() += 1)?;
                Ok(Then::Rest(Standing::Checking))
            }
            Planned::ConflictIsOffLimits(paths) => {
                let (key, text) =
                    (format!("off-limits:{}", seen.head.short()), wording::off_limits(record, &paths));
                if !record.said.contains(&key) {
                    self.progress.say(record, &text);
                }
                self.escalate_once(key, &text).map(|()| Then::Rest(Standing::NeedsPerson))
            }
        }
    }

    fn drive(&self, repair: &Repair) -> Result<Then> {
        let folder = self.store.run(&repair.run);
        if folder.is_driven() {
            return Ok(Then::Rest(Standing::Repairing));
        }
        self.drive_run(match is_cut_short(&folder.state()?) {
            true => Run::resume(self.store, folder, Resumption::default())?,
            false => Run::open(self.store, folder)?,
        })
    }

    fn drive_run(&self, run: Run) -> Result<Then> {
        let progress = self.progress.watch(&run.state());
        let state = run.drive_under(&Unannounced, &self.cancel, progress.as_ref())?;
        match &state.outcome {
            Some(outcome) if outcome.stop_reason == StopReason::User => Err(HostError::Cancelled.into()),
            _ if is_cut_short(&state) => {
                let id = &state.spec.id;
                let text = format!("the repair {id} is blocked, and `vouchsafe report {id}` says why");
                self.escalate_once(format!("blocked:{id}"), &text)?;
                Err(Failure::new(Status::Blocked, text, Some("the next `follow` goes on with it".into())))
            }
            _ => Ok(Then::LookAgain),
        }
    }

    fn push(&self, record: &PullRequest, repair: &Repair, seen: &Observed) -> Result<Then> {
        let announce = |what: &str| self.progress.say(record, what);
        match commit_repair(
            self.store,
            &self.repo,
            (repair, record.message.clone()),
            &seen.pull.base,
            &self.cancel,
            &announce,
        )? {
            Ok(commit) => {
                self.folder.update(|it| it.amend_repair(|repair| repair.commit = Some(commit.clone())))?;
                self.repo.push(
                    &record.head_remote,
                    &commit,
                    (&record.branch, Some(&repair.head)),
                    &self.cancel,
                )?;
                announce(&format!("pushed {} to {}", commit.short(), record.branch));
            }
            Err(refusal) => {
                let findings = refusal.findings.iter().map(|finding| format!("\n  - {}", finding.message));
                announce(&format!("not pushed: {}{}", refusal.reason, findings.take(5).collect::<String>()));
                self.note_said(refusal_key(&self.store.run(&repair.run).state()?))?;
            }
        }
        Ok(Then::LookAgain)
    }

    fn settle(&self, record: &PullRequest, repair: &Repair, end: RepairEnd) -> Result<()> {
        let folder = self.store.run(&repair.run);
        if end == RepairEnd::Overtaken {
            self.progress
                .say(record, &format!("the pull request has moved on, so run {} is not pushed", folder.id));
        }
        // The run is told, so that `clean` knows that its work is safe.
        if end == RepairEnd::Pushed
            && let Ok(state) = folder.state()
            && let Some((work, commit)) = state.accepted().cloned().zip(repair.commit.clone())
        {
            let landing = Landing { branch: record.branch.clone(), work, commit };
            Journal::open(&folder, Arc::default())?.append(Event::Landed(landing))?;
        }
        self.folder.update(|record| record.amend_repair(|repair| repair.end = Some(end)))?;
        Ok(())
    }

    fn note_said(&self, key: String) -> Result<()> {
        self.folder.update(|record| _ = record.said.insert(key))?;
        Ok(())
    }

    pub fn escalate_once(&self, key: String, text: &str) -> Result<()> {
        let record = self.folder.read()?;
        if record.said.contains(&key) {
            return Ok(());
        }
        let folder = self.store.run(&record.run);
        let frozen = inputs_in_force(&folder, &folder.state()?)?;
        let notification = Notification {
            occasion: Occasion::Escalation,
            title: format!("NEEDS YOU: {}", frozen.contract.title),
            text: format!("{}: {text}", record.url),
            facts: json!({"run": record.run, "pull_request": record.url}),
            wait: None,
        };
        for warning in notification.send(&frozen.settings.notify, &secrets_of(self.repo.root(), &frozen)) {
            self.progress.say(&record, &warning);
        }
        self.note_said(key)
    }
}
