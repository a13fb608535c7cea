//! Runs of the contract's commands: those that layer 1 made, and ours on synthetic commits.

use std::{cell::Cell, collections::HashMap};

use vouchsafe_core::{
    command::CommandRun,
    contract::{Check, Criterion},
    inventory::{Inventory, TestOutcome, TestResult},
};

use super::reach::Reach;
use crate::ports::{Commands, Outcome, Result, Variant};

pub struct Run {
    pub command: CommandRun,
    /// `None`: the exit status is all we have.
    pub inventory: Option<Inventory>,
    positions: HashMap<String, usize>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Run {
    pub fn new(Outcome { command, inventory }: Outcome) -> Self {
        let tests = inventory.iter().flat_map(|inventory| &inventory.tests);
        let (mut positions, mut by_name) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, test) in tests.enumerate() {
            positions.insert(test.id.clone(), at);
            by_name.entry(test.name().to_owned()).or_default().push(at);
        }
        Self { command, inventory, positions, by_name }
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

impl Trial<'_> {
    pub fn runs_tests(&self) -> bool {
        self.reach.tests || !self.base.tests().is_empty() || !self.own.tests().is_empty()
    }
}

pub struct Stage<'a>(pub &'a dyn Commands);

impl Stage<'_> {
    pub fn run(&self, trial: &Trial, variant: &Variant, purpose: &'static str) -> Result<Run> {
        self.0.run(&trial.criterion.id, &Variant { purpose, ..variant.clone() }).map(Run::new)
    }
}
