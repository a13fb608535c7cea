//! Runs the contract's commands on commits that the rules of test integrity make up.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    time::Duration,
};

use vouchsafe_core::{
    assessment::Checked,
    command::CommandRun,
    id::{CommitId, TreeId},
    inventory::{Inventory, TestOutcome, TestResult},
    text::slug,
    tree::Entry,
};
use vouchsafe_host::{clock::Instant, error::Result, site::SiteRole};
use vouchsafe_integrity::ports::{self, Commands, Outcome, Variant};

use crate::{
    Candidate, CheckContext,
    deterministic::{Job, inventory_of, known_failures, linting},
    environment,
    output::with_excerpt,
    runners,
};

/// The worktree for synthetic commits. It shares no build folder with the candidate's.
const REPLAY_SITE: &str = "replay";

/// The replays that passed beside the candidate's own run, by criterion and tree.
pub type Early = HashMap<(String, TreeId), Outcome>;

pub(super) struct Replays<'a> {
    context: &'a CheckContext<'a>,
    candidate: &'a Candidate<'a>,
    layer_one: &'a Checked,
    early: RefCell<Early>,
    /// A command has passed in the worktree, so its set-up works.
    has_passed: Cell<bool>,
    /// For a criterion and the ids of some tests: whether they pass on the candidate when run by themselves.
    stand_alone: RefCell<HashMap<(String, Vec<String>), bool>>,
    began: Instant,
    /// The time that each command may take, and the time since `began` at which all must have ended.
    time_limit: Cell<Option<(Duration, Duration)>>,
}

pub(super) fn early(
    context: &CheckContext,
    candidate: &Candidate,
    criteria: &[&str],
    variant: &Variant,
) -> Result<Early> {
    let (unknown, mut early) = (Checked::default(), Early::default());
    let replays = Replays::new(context, candidate, &unknown, Early::default());
    let tree = replays.tree(variant)?;
    for id in criteria {
        let outcome = replays.execute(id, variant, "the base's tests", &[])?;
        let mut tests = outcome.inventory.iter().flat_map(|inventory| &inventory.tests);
        if outcome.command.passed && !tests.any(|test| test.outcome.is_failure()) {
            early.insert((id.to_string(), tree.clone()), outcome);
        }
    }
    Ok(early)
}

impl<'a> Replays<'a> {
    pub fn new(
        context: &'a CheckContext<'a>,
        candidate: &'a Candidate<'a>,
        layer_one: &'a Checked,
        early: Early,
    ) -> Self {
        let has_passed = Cell::new(!early.is_empty());
        Self {
            context,
            candidate,
            layer_one,
            early: early.into(),
            has_passed,
            stand_alone: RefCell::default(),
            began: Instant::now(),
            time_limit: Cell::new(None),
        }
    }

    fn tree(&self, variant: &Variant) -> Result<TreeId> {
        let (repo, mut put) = (self.context.repo, Vec::new());
        for (entry, text) in &variant.put {
            put.push(match text {
                Some(text) => Entry { oid: repo.write_blob(text.as_bytes())?, ..entry.clone() },
                None => entry.clone(),
            });
        }
        repo.edit_tree(&variant.commit, &variant.remove, &put)
    }

    /// With no tests in `only`, the whole command is run.
    fn execute(&self, id: &str, variant: &Variant, purpose: &str, only: &[&TestResult]) -> Result<Outcome> {
        let tree = self.tree(variant)?;
        if let Some(outcome) = self.early.borrow_mut().remove(&(id.to_owned(), tree.clone())) {
            return Ok(outcome);
        }
        let commit =
            self.context.repo.commit_tree(&tree, &variant.commit, &format!("Check with {purpose}"))?;
        self.execute_on(id, &commit, purpose, only)
    }

    fn execute_on(
        &self,
        id: &str,
        commit: &CommitId,
        purpose: &str,
        only: &[&TestResult],
    ) -> Result<Outcome> {
        let context = self.context;
        let mut checks = context.frozen.contract.checks();
        let (_, check) =
            checks.find(|(criterion, _)| criterion.id == id).expect("a criterion of the contract");
        (context.announce)(&format!("checking {id} with {purpose}"));
        let logs = context.cycle_logs(self.candidate.cycle).join(slug(purpose));
        let site = context.workspace.site(REPLAY_SITE, SiteRole::Checks)?;
        site.check_out(commit)?;
        if let Some(failed) = environment::set_up(context, &site, commit, &logs)? {
            return outcome(failed);
        }
        let log = logs.join(format!("check-{}.log", slug(id)));
        let mutant_time =
            self.time_limit.get().map(|(each, deadline)| each.min(deadline.saturating_sub(self.elapsed())));
        let job = Job { context, site: &site, commit, id, check, log: &log, mutant_time };
        let execution = if latest_run(self.layer_one, id).is_some_and(|run| run.without_probes) {
            job.execute()?
        } else {
            job.execute_only(only)?.map_or_else(|| job.execute_once(), Ok)?
        };
        let mut run = with_excerpt(execution.run);
        let diagnostics = linting::compare(&job, self.candidate.baseline.of(id), &run)?;
        run.passed |= diagnostics.is_some_and(|it| it.adds_nothing());
        self.has_passed.set(self.has_passed.get() || run.passed);
        let is_old = || {
            let allowed = known_failures::allowed(context, &self.candidate.baseline.commands);
            known_failures::of(context, [&run]).is_subset(&allowed)
        };
        if only.is_empty() && !self.has_passed.get() && site.has_inherited_set_up() && !is_old() {
            site.forget_inherited_set_up()?;
            return self.execute_on(id, commit, purpose, only);
        }
        outcome(run)
    }

    /// A test that needs another to run first fails by itself whatever the code, and so would seem to prove anything.
    fn stand_alone(&self, id: &str, tests: &[&TestResult]) -> Result<bool> {
        let key = (id.to_owned(), tests.iter().map(|test| test.id.clone()).collect());
        if let Some(known) = self.stand_alone.borrow().get(&key) {
            return Ok(*known);
        }
        let alone = self.execute_on(id, &self.candidate.snapshot.commit, "only those tests", tests)?;
        let passes = all_pass(&alone, tests);
        self.stand_alone.borrow_mut().insert(key, passes);
        Ok(passes)
    }

    /// Whether the runner ran all that it runs for the candidate, although it was asked for less.
    fn ran_everything(&self, id: &str, outcome: &Outcome) -> bool {
        let executed = |run: &CommandRun| run.tests.as_ref().map(|tests| tests.executed);
        executed(&outcome.command) >= latest_run(self.layer_one, id).and_then(executed)
    }
}

impl Commands for Replays<'_> {
    fn run(&self, id: &str, variant: &Variant, purpose: &str) -> ports::Result<Outcome> {
        Ok(self.execute(id, variant, purpose, &[])?)
    }

    fn run_only(
        &self,
        id: &str,
        variant: &Variant,
        purpose: &str,
        tests: &[&TestResult],
    ) -> ports::Result<Outcome> {
        if runners::names(tests).is_none() {
            return self.run(id, variant, purpose);
        }
        let outcome = self.execute(id, variant, purpose, tests)?;
        if all_pass(&outcome, tests) || self.ran_everything(id, &outcome) || self.stand_alone(id, tests)? {
            return Ok(outcome);
        }
        self.run(id, variant, purpose)
    }

    fn limit_time(&self, each: Duration, deadline: Duration) {
        self.time_limit.set(Some((each, deadline)));
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

fn all_pass(outcome: &Outcome, tests: &[&TestResult]) -> bool {
    let by_id = outcome.inventory.as_ref().map(Inventory::by_id).unwrap_or_default();
    let passes =
        |test: &&TestResult| by_id.get(&*test.id).is_some_and(|now| now.outcome == TestOutcome::Passed);
    outcome.command.passed && tests.iter().all(passes)
}

pub(super) fn latest_run<'a>(layer_one: &'a Checked, criterion: &str) -> Option<&'a CommandRun> {
    layer_one.commands.iter().rfind(|run| run.id == criterion)
}

pub(super) fn outcome(command: CommandRun) -> Result<Outcome> {
    Ok(Outcome { inventory: inventory_of(&command)?, command })
}
