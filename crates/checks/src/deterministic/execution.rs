//! One counted run of a check in a site, with its inventory kept beside its log.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    contract::Check,
    id::Oid,
    inventory::{Count, INVENTORY_VERSION, Inventory},
    span::millis,
};
use vouchsafe_host::{
    error::{HostError, IoContext, Result},
    files,
    log::Log,
    process,
    site::Site,
};

use super::{counting, held_out};
use crate::Bench;

/// A check to run in a site that holds `commit` and is set up.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub bench: &'a Bench<'a>,
    pub site: &'a Site,
    pub commit: &'a Oid,
    /// The criterion's id.
    pub id: &'a str,
    pub check: &'a Check,
    pub log: &'a Path,
}

#[derive(Clone, Debug)]
pub struct Execution {
    /// `passed` says only that the exit status was the expected one. There is no excerpt yet.
    pub run: CommandRun,
    pub count: Count,
    probed: bool,
}

/// The results per test of a command that ran earlier. `None` if it was not counted.
pub fn inventory_of(run: &CommandRun) -> Result<Option<Inventory>> {
    if run.tests.is_none() {
        return Ok(None);
    }
    let path = inventory_file(&run.log);
    let damaged = |detail: String| HostError::Damaged { path: path.clone(), detail };
    let json = std::fs::read(&path).doing("read", &path)?;
    let inventory: Inventory = serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
    if inventory.version > INVENTORY_VERSION {
        return Err(damaged("a newer vouchsafe wrote it".to_owned()));
    }
    Ok(Some(inventory))
}

fn inventory_file(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

impl Execution {
    /// Stores the inventory, and puts its counts in the run.
    pub(super) fn keep(mut self) -> Result<Self> {
        let path = inventory_file(&self.run.log);
        self.run.tests = self.count.inventory().map(Inventory::counts);
        match self.count.inventory() {
            Some(inventory) => files::replace(
                &path,
                serde_json::to_vec(inventory).map_err(Into::into).doing("write", &path)?,
            )?,
            None => files::remove(&path)?,
        }
        Ok(self)
    }
}

impl Job<'_> {
    /// Runs the check. If it fails only because it is being counted, its run without probes decides.
    pub fn execute(&self) -> Result<Execution> {
        let counted = self.execute_once()?;
        let has_failures =
            counted.count.inventory().is_some_and(|inventory| inventory.failures().next().is_some());
        if counted.run.passed || !counted.probed || has_failures || !matches!(counted.run.exit, Exit::Code(_))
        {
            return Ok(counted);
        }
        self.site.check_out(self.commit)?;
        let bare = self.run(&self.log.with_extension("bare.log"), false)?;
        // A command that passes now with the probes too is merely flaky.
        if !bare.run.passed || self.again("probed")?.run.passed {
            return Ok(counted);
        }
        let count = match counted.count {
            Count::Counted(inventory) if inventory.is_complete() && !inventory.tests.is_empty() => {
                Count::Counted(inventory)
            }
            _ => Count::Uncounted(
                "it fails when its tests are counted, and passes when they are not".to_owned(),
            ),
        };
        Execution { count, ..bare }.keep()
    }

    pub fn execute_once(&self) -> Result<Execution> {
        self.run(self.log, true)?.keep()
    }

    /// Once more, from a clean checkout, with a log that has `label` in its name.
    pub fn again(&self, label: &str) -> Result<Execution> {
        self.site.check_out(self.commit)?;
        self.run(&self.log.with_extension(format!("{label}.log")), true)?.keep()
    }

    fn run(&self, log: &Path, probes: bool) -> Result<Execution> {
        let Self { bench, site, check, .. } = *self;
        held_out::lay_over(bench.bar, self.id, site.root())?;
        let _resources = bench.workspace.take_exclusive(bench.cancel)?;
        let (began, surroundings) = (Instant::now(), site.surroundings());
        let timeout = bench.bar.settings.limits.check_timeout.0;
        files::remove(log)?;
        let mut writer = Log::append_to(log, bench.workspace.secrets().clone())?;
        let outcome = if probes {
            let request = counting::Request {
                surroundings: &surroundings,
                command: &check.command,
                reports: &check.test_report,
                other_trees: &self.other_trees(),
                timeout,
                cancel: bench.cancel,
                secrets: bench.workspace.secrets(),
            };
            counting::run(&request, &mut writer)?
        } else {
            let exit =
                process::run(&surroundings.shell(&check.command), timeout, bench.cancel, &mut writer, |_| {});
            counting::Outcome { exit, count: Count::Uncounted(String::new()), probed: false }
        };
        writer.close()?;
        if outcome.exit == Exit::Cancelled {
            return Err(HostError::Cancelled);
        }
        let run = CommandRun {
            id: self.id.to_owned(),
            command: check.command.clone(),
            folder: site.root().to_owned(),
            target: self.commit.clone(),
            duration_ms: millis(began.elapsed()),
            passed: outcome.exit == Exit::Code(check.expected_exit),
            exit: outcome.exit,
            log: log.to_owned(),
            ..CommandRun::default()
        };
        Ok(Execution { run, count: outcome.count, probed: outcome.probed })
    }

    /// The user's checkout, the main one if that is a linked worktree, and the worktrees of every run.
    fn other_trees(&self) -> Vec<PathBuf> {
        let repo = self.bench.repo;
        let main = repo.common_dir().parent().filter(|_| repo.common_dir().ends_with(".git"));
        let trees = [Some(repo.root()), main, self.site.root().ancestors().nth(2)];
        trees.into_iter().flatten().filter_map(|tree| tree.canonicalize().ok()).collect()
    }
}
