//! All that the checks share.

use tracing::debug;
use vouchsafe_core::{
    contract::Contract,
    id::CommitId,
    inventory::{TestOutcome, TestResult},
    proof::TestRequirement,
    state::Cycle,
    toolchain::Toolchains,
    tree::Change,
};

use crate::{
    ports::{Commands, Result, Variant},
    runs::{Criterion, Run},
    suites::Suites,
    test_side::TestSide,
    tools::Tools,
    waiver::Waiver,
};

/// What decides which files are tests.
#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub contract: &'a Contract,
    pub toolchains: &'a Toolchains,
    /// The `[project] tests` setting.
    pub tests: &'a [String],
    pub base: &'a CommitId,
}

/// The change to judge.
pub struct Input<'a> {
    pub project: Project<'a>,
    pub candidate: &'a CommitId,
    /// How the candidate differs from the base.
    pub changes: &'a [Change],
    /// This run's earlier cycles, oldest first.
    pub earlier: &'a [Cycle],
    /// It is settled by the baseline already.
    pub requirement: TestRequirement,
    /// At most this many mutants are tried.
    pub mutants: u32,
    /// This many held-out commands failed on the base, and pass now.
    pub fixed_held_out: usize,
    /// The other checks of layers 1 to 3 found no fault.
    pub is_passing: bool,
}

pub struct Context<'a> {
    pub input: &'a Input<'a>,
    pub tools: &'a Tools<'a>,
    pub side: &'a TestSide<'a>,
    pub suites: Suites<'a>,
    pub criteria: Vec<Criterion<'a>>,
    pub commands: &'a dyn Commands,
    pub waiver: Waiver,
}

impl Context<'_> {
    /// `purpose` completes "checking A1 with …".
    pub fn run(&self, criterion: &Criterion, variant: &Variant, purpose: &str) -> Result<Run> {
        let run = Run::new(self.commands.run(criterion.id, variant, purpose)?);
        debug!(criterion.id, purpose, exit = %run.command.exit, failed = run.failed().count(), "ran a variant");
        Ok(run)
    }

    /// Like [`Self::run`], but only these tests are sure to be run.
    pub fn run_only(
        &self,
        criterion: &Criterion,
        variant: &Variant,
        purpose: &str,
        tests: &[&TestResult],
    ) -> Result<Run> {
        let run = Run::new(self.commands.run_only(criterion.id, variant, purpose, tests)?);
        debug!(criterion.id, purpose, exit = %run.command.exit, failed = run.failed().count(), "ran some tests");
        Ok(run)
    }

    /// Whether a test failed before it could compare anything.
    pub fn did_not_load(&self, test: &TestResult) -> bool {
        test.outcome == TestOutcome::SetupError
            || test.outcome == TestOutcome::Failed && self.tools.is_interface_error(&test.message)
    }
}
