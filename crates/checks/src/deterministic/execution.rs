//! One counted run of a check in a site, with its inventory kept beside its log.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    contract::Check,
    id::CommitId,
    inventory::{Count, Inventory, TestResult},
    span::millis,
};
use vouchsafe_host::{
    clock::Instant,
    error::{HostError, Result},
    files,
    log::Log,
    site::{NotReady, Site},
};

use super::{
    counting, held_out, hidden, inventories,
    reconcile::FAILS_ANYWAY,
    web::{captures, services},
};
use crate::{
    context::CheckContext,
    runners::{
        self,
        support::probes::{KEEP_GOING, STOP_EARLY},
    },
};

/// A check to run in a site that holds `commit` and is set up.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub context: &'a CheckContext<'a>,
    pub site: &'a Site,
    pub commit: &'a CommitId,
    /// The criterion's id.
    pub id: &'a str,
    pub check: &'a Check,
    pub log: &'a Path,
    /// It is set for a mutant, which gets no more time than this, and needs only one failing test.
    pub mutant_time: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Execution {
    /// `passed` says only that the exit status was the expected one. There is no excerpt yet.
    pub run: CommandRun,
    pub count: Count,
    probed: bool,
    /// The service that kept it from starting.
    pub(super) not_ready: Option<NotReady>,
    /// It was run a second time already, without probes, and failed there too.
    pub(super) failed_again: bool,
    /// `count` is of a run that the probes broke, so any failure in it is their doing.
    pub(super) has_false_failures: bool,
}

impl Execution {
    pub(super) fn names_failures(&self) -> bool {
        self.count.inventory().is_some_and(|inventory| inventory.failures().next().is_some())
    }

    /// Whether it passed, and no test needed a second try.
    pub fn is_spotless(&self) -> bool {
        let mut tests = self.count.inventory().into_iter().flat_map(|inventory| &inventory.tests);
        self.run.passed && !tests.any(|test| test.outcome.is_failure() || test.is_flaky())
    }

    /// Stores the inventory, and puts its counts in the run.
    pub(super) fn keep(mut self) -> Result<Self> {
        self.run.tests = self.count.inventory().map(Inventory::counts);
        inventories::save(&self.run.log, self.count.inventory())?;
        Ok(self)
    }
}

impl Job<'_> {
    /// Runs the check. If it fails, and no test says why, the probes are suspected.
    pub fn execute(&self) -> Result<Execution> {
        let counted = self.execute_once()?;
        if counted.names_failures() { Ok(counted) } else { self.retry_without_probes(counted) }
    }

    /// If a command fails only because it is being counted, its run without probes decides.
    pub(super) fn retry_without_probes(&self, counted: Execution) -> Result<Execution> {
        if counted.run.passed || !counted.probed || !matches!(counted.run.exit, Exit::Code(_)) {
            return Ok(counted);
        }
        let run_bare = || {
            self.site.check_out(self.commit)?;
            self.run(&self.log.with_extension("bare.log"), false, &[])
        };
        (self.context.announce)(&format!("retrying {} without test instrumentation", self.id));
        if !run_bare()?.run.passed {
            return Ok(Execution { failed_again: true, ..counted });
        }
        // A flaky command must not pass this way, so each result has to come twice.
        let mut bare = run_bare()?;
        if !bare.run.passed || self.again("probed")?.run.passed {
            return Ok(counted);
        }
        tracing::debug!(check = self.id, "it fails only with probes, so its run without them decides");
        bare.run.without_probes = true;
        if bare.count.inventory().is_none() {
            let is_usable = |inventory: &Inventory| inventory.is_complete() && inventory.counts().passed > 0;
            bare.has_false_failures = counted.count.inventory().is_some_and(is_usable);
            bare.count = if bare.has_false_failures {
                counted.count
            } else {
                Count::Uncounted("it fails when its tests are counted, and passes when they are not".into())
            };
        }
        bare.keep()
    }

    pub fn execute_once(&self) -> Result<Execution> {
        self.run(self.log, true, &[])?.keep()
    }

    /// Runs these tests, and as few others as their runners allow. `None` if they cannot be named.
    pub fn execute_only(&self, tests: &[&TestResult]) -> Result<Option<Execution>> {
        let Some(names) = runners::names(tests) else { return Ok(None) };
        self.run(self.log, true, &names)?.keep().map(Some)
    }

    /// Runs the check again from a clean checkout, with a log that has `label` in its name.
    pub fn again(&self, label: &str) -> Result<Execution> {
        self.site.check_out(self.commit)?;
        self.run(&self.log.with_extension(format!("{label}.log")), true, &[])?.keep()
    }

    /// Where a failure may be tolerated, a command that stopped at it is run again to its end. That run says which
    /// tests pass, but its exit status no longer says that any failed.
    fn run(&self, log: &Path, probes: bool, only: &[&str]) -> Result<Execution> {
        let first = self.run_with(log, probes, only, &self.check.command, None)?;
        let has_stopped = !first.run.passed && matches!(first.run.exit, Exit::Code(_));
        if !(self.check.no_new_failures && has_stopped && first.names_failures()) {
            return Ok(first);
        }
        let ignoring = |test: &TestResult| runners::find(test.runner)?.ignoring_failures();
        let option = first.count.inventory().and_then(|inventory| inventory.failures().find_map(ignoring));
        let chain = hidden::going_on(self.context.frozen.toolchains(), &self.check.command);
        if option.is_none() && chain.is_none() {
            return Ok(first);
        }
        self.site.check_out(self.commit)?;
        let mut whole =
            self.run_with(log, probes, only, chain.as_ref().unwrap_or(&self.check.command), option)?;
        if let Count::Counted(inventory) = &mut whole.count {
            inventory.gaps.extend((!whole.run.passed).then(|| FAILS_ANYWAY.to_owned()));
        }
        if whole.run.passed {
            (whole.run.exit, whole.run.passed) = (first.run.exit, false);
        }
        Ok(whole)
    }

    /// `option` is added to a variable.
    fn run_with(
        &self,
        log: &Path,
        probes: bool,
        only: &[&str],
        command: &str,
        option: Option<(&str, &str)>,
    ) -> Result<Execution> {
        let Self { context, site, check, .. } = *self;
        held_out::lay_over(context.frozen, self.id, site.root())?;
        let _resources = context.workspace.take_exclusive(context.cancel)?;
        let running = site.serve(&services::service_logs(log), context.cancel)?;
        let (began, mut surroundings) = (Instant::now(), site.surroundings());
        if !context.frozen.contract.scenarios.is_empty() {
            surroundings = surroundings.with_var("VOUCHSAFE_SCENARIOS", "1");
        }
        if let Some((name, option)) = option {
            let mut value = surroundings.var(name).unwrap_or_default().to_owned();
            value.push(format!(" {option}"));
            surroundings = surroundings.with_var(name, value);
        }
        if check.no_new_failures {
            surroundings = surroundings.with_var(KEEP_GOING, "1");
        } else if self.mutant_time.is_some() {
            surroundings = surroundings.with_var(STOP_EARLY, "1");
        }
        let timeout =
            context.frozen.settings.limits.check_timeout.0.min(self.mutant_time.unwrap_or(Duration::MAX));
        files::remove(log)?;
        let mut writer = Log::append_to(log, context.workspace.secrets().clone())?;
        let request = counting::Request {
            surroundings: &surroundings,
            outline: site.outline(),
            command,
            reports: &check.test_report,
            other_trees: &self.other_trees(),
            probes,
            only,
            timeout,
            cancel: context.cancel,
            secrets: context.workspace.secrets(),
            toolchains: context.frozen.toolchains(),
        };
        let mut outcome = match &running {
            Ok(_) => counting::run(&request, &mut writer)?,
            Err(service) => counting::Outcome {
                exit: services::exit_without(service),
                count: Count::Uncounted("it did not start".to_owned()),
                probed: false,
            },
        };
        writer.close()?;
        if outcome.exit == Exit::Cancelled {
            return Err(HostError::Cancelled);
        }
        if let Count::Counted(inventory) = &mut outcome.count {
            captures::keep(inventory, &context.frozen.contract, site, &captures::folder(log))?;
        }
        let run = CommandRun {
            failed_service: match &running {
                Ok(running) => running.ended().next().map(str::to_owned),
                Err(service) => Some(service.name.clone()),
            },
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
        Ok(Execution {
            run,
            count: outcome.count,
            probed: outcome.probed,
            not_ready: running.err(),
            failed_again: false,
            has_false_failures: false,
        })
    }

    /// The user's checkout, the main one if that is a linked worktree, and last the worktrees of every run.
    fn other_trees(&self) -> Vec<PathBuf> {
        let repo = self.context.repo;
        let main = repo.common_dir().parent().filter(|_| repo.common_dir().ends_with(".git"));
        let own = self.context.workspace.store().work_folder(&self.context.spec.id);
        let trees = [Some(repo.root()), main, own.parent()];
        trees.into_iter().flatten().filter_map(|tree| tree.canonicalize().ok()).collect()
    }
}
