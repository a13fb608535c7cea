//! Keeps a command's result on a tree, for the later runs that have that tree as their base.

use std::{ffi::OsStr, path::PathBuf};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    command::{CommandRun, Exit},
    id::digest,
    inventory::{Count, Inventory, TestOutcome, TestResult},
};
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    site::fingerprint,
    store::Lock,
};

use super::{
    execution::Job,
    inventories::{self, inventory_of},
    reconcile::{Side, reconcile},
};

const RECORD: &str = "kept-v2.json";
/// A repository keeps this many results, the most recent ones.
const MAX_KEPT: usize = 64;
/// Variables that start like this differ from one terminal or session to the next, and mean nothing to a test.
const OF_THE_SESSION: &[&str] = &[
    "_",
    "CLAUDE",
    "CODEX",
    "COLUMNS",
    "GPG_TTY",
    "ITERM",
    "KITTY",
    "LINES",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "SSH_",
    "STY",
    "TERM_",
    "TMUX",
    "VSCODE",
    "WINDOWID",
    "WT_",
    "XDG_SESSION",
];

/// While one run holds this, others that need the same result wait for it.
pub struct KeptResult<'a> {
    job: &'a Job<'a>,
    folder: PathBuf,
    _lock: Lock,
}

#[derive(Serialize, Deserialize)]
struct Record {
    run: CommandRun,
    why_uncounted: String,
    /// The session that took it as a baseline.
    session: Option<String>,
}

pub struct Kept {
    pub run: CommandRun,
    pub count: Count,
    /// Another session took it, or took it on another commit.
    pub is_old: bool,
}

impl<'a> KeptResult<'a> {
    /// `None` outside the pool, and for a held-out check, whose files are the contract's own.
    pub fn of(job: &'a Job<'a>) -> Result<Option<Self>> {
        let (context, workspace) = (job.context, job.context.workspace);
        if workspace.session().is_none() || context.frozen.contract.is_held_out(job.id) {
            return Ok(None);
        }
        // No agent or command can read or write there.
        let folder = workspace.store().caches().join(context.repo.key()).join("results").join(key(job)?);
        Ok(Some(Self { job, _lock: Lock::take(&folder.join("lock"), context.cancel)?, folder }))
    }

    /// The kept result, with its log and inventory copied to this run. Only its passes are taken on trust: what
    /// failed or was skipped in another session must do so again.
    pub fn take(&self) -> Result<Option<Kept>> {
        self.take_if(|kept| Ok(!kept.is_old || self.still_holds(&kept.run, &kept.count)?))
    }

    /// The same, but only if every test passed, so that nothing has to be run or explained.
    pub fn take_if_spotless(&self) -> Result<Option<Kept>> {
        self.take_if(|Kept { run, count, .. }| {
            let (contract, inventory) = (&self.job.context.frozen.contract, count.inventory());
            let side = Side { exit: &run.exit, inventory };
            let has_all_passed = |kept: &Inventory| {
                kept.is_complete() && kept.tests.iter().all(|test| test.outcome == TestOutcome::Passed)
            };
            Ok(self.has_right_exit(run)
                && inventory.is_none_or(has_all_passed)
                && reconcile(contract, self.job.check, side, None).faults.is_empty())
        })
    }

    fn take_if(&self, is_wanted: impl Fn(&Kept) -> Result<bool>) -> Result<Option<Kept>> {
        let stored = files::read_if_present(&self.folder.join(RECORD))?;
        let Some(Record { run, why_uncounted, session }) =
            stored.and_then(|json| serde_json::from_slice(&json).ok())
        else {
            return Ok(None);
        };
        let job = self.job;
        let is_old = session.as_deref() != job.context.workspace.session() || run.target != *job.commit;
        // The store may have been moved since.
        let (id, target, folder) = (job.id.to_owned(), job.commit.clone(), job.site.root().to_owned());
        let run = CommandRun { id, target, folder, log: self.log(), ..run };
        let Ok(inventory) = inventory_of(&run) else { return Ok(None) };
        let count = inventory.map_or(Count::Uncounted(why_uncounted), Count::Counted);
        let kept = Kept { run, count, is_old };
        if !kept.run.log.exists() || !is_wanted(&kept)? {
            return Ok(None);
        }
        tracing::debug!(check = job.id, is_old, from = %self.folder.display(), "reusing a baseline");
        Ok(Some(Kept { run: copied(&kept.run, &kept.count, job.log.to_owned())?, ..kept }))
    }

    fn still_holds(&self, run: &CommandRun, count: &Count) -> Result<bool> {
        let Some(kept) = count.inventory() else { return Ok(self.has_right_exit(run)) };
        if !kept.is_complete() || (!self.has_right_exit(run) && kept.failures().next().is_none()) {
            return Ok(false);
        }
        let doubted: Vec<_> = kept.tests.iter().filter(|test| test.outcome != TestOutcome::Passed).collect();
        if doubted.is_empty() {
            return Ok(true);
        }
        let log = self.job.log.with_extension("confirm.log");
        let Some(again) = (Job { log: &log, ..*self.job }).execute_only(&doubted)? else { return Ok(false) };
        let now = again.count.inventory().map(|inventory| inventory.by_id()).unwrap_or_default();
        let is_the_same =
            |test: &&TestResult| now.get(&*test.id).is_some_and(|now| now.outcome == test.outcome);
        let holds = doubted.iter().all(is_the_same);
        if !holds {
            self.job.site.check_out(self.job.commit)?;
        }
        Ok(holds)
    }

    pub fn offer(&self, run: &CommandRun, count: &Count) -> Result<()> {
        // A timeout may only mean that the machine was busy.
        if !matches!(run.exit, Exit::Code(_)) {
            return Ok(());
        }
        let why_uncounted = if let Count::Uncounted(reason) = count { reason.clone() } else { String::new() };
        let context = self.job.context;
        // A failure by chance would excuse that test in every task of a queue.
        let excuses = self.job.check.no_new_failures && !self.has_right_exit(run);
        let is_baseline = run.target == context.spec.base && !excuses;
        let session = context.workspace.session().filter(|_| is_baseline).map(str::to_owned);
        let path = self.folder.join(RECORD);
        // A crash must not leave the old record beside the new inventory.
        files::remove(&path)?;
        let record = Record { run: copied(run, count, self.log())?, why_uncounted, session };
        files::write(&path, serde_json::to_vec(&record).map_err(Into::into).doing("write", &path)?)?;

        let mut all = self.folder.parent().map(files::entries).unwrap_or_default();
        all.sort_by_cached_key(|folder| files::age(folder));
        let mut oldest = all.iter().skip(MAX_KEPT).filter(|folder| !Lock::is_held(&folder.join("lock")));
        oldest.try_for_each(|folder| files::remove(folder))
    }

    fn has_right_exit(&self, run: &CommandRun) -> bool {
        run.exit == Exit::Code(self.job.check.expected_exit)
    }

    fn log(&self) -> PathBuf {
        self.folder.join("check.log")
    }
}

/// A digest of all that the command's result is known to depend on.
fn key(job: &Job) -> Result<String> {
    let (frozen, settings, check) = (job.context.frozen, &job.context.frozen.settings, job.check);
    let tree = job.context.repo.tree_of(job.commit)?;
    let command = (tree, &check.command, check.expected_exit, &check.test_report, check.no_new_failures);
    let contract = (frozen.services(), &frozen.contract.scenarios);
    let config =
        (&settings.sandbox, &settings.limits.check_timeout, serde_json::to_string(frozen.toolchains()).ok());
    // The sites' own values, such as their ports, differ harmlessly.
    let given = job.site.surroundings().env;
    let is_used = |name: &OsStr| {
        let text = name.to_string_lossy();
        settings.project.env.values().any(|value| value.contains(&*text))
            || (given.contains_key(name) && !OF_THE_SESSION.iter().any(|start| text.starts_with(start)))
    };
    let mut inherited: Vec<_> = std::env::vars_os().filter(|(name, _)| is_used(name)).collect();
    inherited.sort();
    Ok(digest(format!("{:?}", (command, contract, config, inherited, fingerprint(job.context.repo, frozen)))))
}

fn copied(run: &CommandRun, count: &Count, log: PathBuf) -> Result<CommandRun> {
    files::copy(&run.log, &log)?;
    inventories::save(&log, count.inventory())?;
    Ok(CommandRun { log, ..run.clone() })
}
