//! Runs of the contract's commands: those that layer 1 made, and ours on synthetic commits.

use std::{cell::Cell, collections::HashMap};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::CommandRun,
    contract::{Check, Criterion},
    id::Oid,
    inventory::{Inventory, TestOutcome, TestResult},
    row::Status,
    text::slug,
};
use vouchsafe_host::{error::Result, site::SiteRole};

use super::reach::Reach;
use crate::{
    CheckContext,
    deterministic::{self, Job},
    environment,
    output::with_excerpt,
};

/// The worktree for synthetic commits. It shares no build folder with the candidate's.
const REPLAY_SITE: &str = "replay";

pub struct Run {
    pub command: CommandRun,
    /// `None`: the exit status is all we have.
    pub inventory: Option<Inventory>,
    positions: HashMap<String, usize>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Run {
    fn new(command: CommandRun) -> Result<Self> {
        let inventory = deterministic::inventory_of(&command)?;
        let tests = inventory.iter().flat_map(|inventory| &inventory.tests);
        let (mut positions, mut by_name) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, test) in tests.enumerate() {
            positions.insert(test.id.clone(), at);
            by_name.entry(test.name().to_owned()).or_default().push(at);
        }
        Ok(Self { command, inventory, positions, by_name })
    }

    /// The results with this name, in whatever file or module.
    pub fn named<'r>(&'r self, name: &str) -> impl Iterator<Item = &'r TestResult> + use<'r> {
        self.by_name.get(name).into_iter().flatten().map(|at| &self.tests()[*at])
    }

    pub fn tests(&self) -> &[TestResult] {
        self.inventory.as_ref().map_or(&[], |inventory| &inventory.tests)
    }

    pub fn get(&self, id: &str) -> Option<&TestResult> {
        self.positions.get(id).map(|at| &self.tests()[*at])
    }

    pub fn passed(&self) -> impl Iterator<Item = &TestResult> {
        self.tests().iter().filter(|test| test.outcome == TestOutcome::Passed)
    }

    pub fn failed(&self) -> impl Iterator<Item = &TestResult> {
        self.tests().iter().filter(|test| test.outcome.is_failure())
    }

    pub fn is_green(&self) -> bool {
        self.command.passed
            && self.failed().next().is_none()
            && self.inventory.as_ref().is_none_or(Inventory::is_complete)
    }
}

/// One criterion, with its results on the base and on the candidate.
pub struct Trial<'a> {
    pub criterion: &'a Criterion,
    pub check: &'a Check,
    pub reach: &'a Reach,
    pub base: Run,
    pub own: Run,
    /// Layer 1 accepted it.
    pub is_met: bool,
    /// How often it has been run on the base's test side.
    pub replays: Cell<u32>,
}

impl<'a> Trial<'a> {
    pub fn of(
        criterion: &'a Criterion,
        check: &'a Check,
        reach: &'a Reach,
        baseline: &Baseline,
        layer_one: &Checked,
    ) -> Result<Option<Self>> {
        let own = layer_one.commands.iter().rfind(|run| run.id == criterion.id);
        let (Some(base), Some(own)) = (baseline.of(&criterion.id), own) else { return Ok(None) };
        let is_met = layer_one.rows.iter().any(|row| row.id == criterion.id && row.status == Status::Pass);
        Ok(Some(Self {
            criterion,
            check,
            reach,
            base: Run::new(base.clone())?,
            own: Run::new(own.clone())?,
            is_met,
            replays: Cell::new(0),
        }))
    }

    pub fn runs_tests(&self) -> bool {
        self.reach.tests || !self.base.tests().is_empty() || !self.own.tests().is_empty()
    }
}

pub struct Stage<'a> {
    context: &'a CheckContext<'a>,
    cycle: u32,
}

impl<'a> Stage<'a> {
    pub fn new(context: &'a CheckContext, cycle: u32) -> Self {
        Self { context, cycle }
    }

    /// Runs a criterion's command on `commit`. If set-up fails there, that is the result.
    pub fn run(&self, trial: &Trial, commit: &Oid, purpose: &str) -> Result<Run> {
        let context = self.context;
        (context.announce)(&format!("checking {} with {purpose}", trial.criterion.id));
        let logs = context.cycle_logs(self.cycle).join(slug(purpose));
        let site = context.workspace.site(REPLAY_SITE, SiteRole::Checks)?;
        site.check_out(commit)?;
        if let Some(failed) = environment::set_up(context, &site, commit, &logs)? {
            return Run::new(failed);
        }
        let log = logs.join(format!("check-{}.log", slug(&trial.criterion.id)));
        let job =
            Job { context, site: &site, commit, id: &trial.criterion.id, check: trial.check, log: &log };
        let execution = if trial.own.command.without_probes { job.execute()? } else { job.execute_once()? };
        Run::new(with_excerpt(execution.run))
    }
}
