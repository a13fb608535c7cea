//! The results of a criterion's command.

use std::{cell::Cell, collections::HashMap};

use vouchsafe_core::{
    command::CommandRun,
    contract::Check,
    inventory::{Inventory, TestOutcome, TestResult},
};

use crate::{harness::invoked::Invoked, ports::Outcome};

pub struct Run {
    pub command: CommandRun,
    /// It is `None` if the exit status is all we have.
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

    pub fn passes(&self, id: &str) -> bool {
        self.get(id).is_some_and(|test| test.outcome == TestOutcome::Passed)
    }

    pub fn is_green(&self) -> bool {
        self.command.passed
            && self.failed().next().is_none()
            && self.inventory.as_ref().is_none_or(Inventory::is_complete)
    }
}

/// One criterion, with its results on the base and on the candidate.
pub struct Criterion<'a> {
    pub id: &'a str,
    pub check: &'a Check,
    pub invoked: &'a Invoked,
    pub base: Run,
    pub candidate: Run,
    /// Layer 1 accepted it.
    pub is_met: bool,
    /// How often it has been run on the base's test side.
    pub replays: Cell<u32>,
}

impl Criterion<'_> {
    pub fn is_known_to_run_tests(&self) -> bool {
        self.invoked.tests || !self.base.tests().is_empty() || !self.candidate.tests().is_empty()
    }

    /// A program that we know nothing about may be a test runner.
    pub fn may_run_tests(&self) -> bool {
        self.is_known_to_run_tests() || self.invoked.unknown
    }
}
