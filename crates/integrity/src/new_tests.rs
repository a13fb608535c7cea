//! New tests on old code: a test that passes without the change does not test the change.

use std::collections::BTreeSet;

use tracing::debug;
use vouchsafe_core::inventory::{TestOutcome, TestResult};

use crate::{
    classify::Kind,
    context::Context,
    ports::Result,
    runs::{Criterion, Run},
    syntax::test_code::TestCode,
};

/// How the new and changed tests fare on the base's code. A command that is not counted stands for its tests.
#[derive(Debug, Default, PartialEq)]
pub struct NewTests {
    pub failing: BTreeSet<String>,
    /// They need something that the base lacks, which is weaker evidence than a failed assertion.
    pub not_loading: BTreeSet<String>,
    pub passing: BTreeSet<String>,
}

/// It gives `None` while a criterion is not met.
pub fn try_on_base(context: &Context) -> Result<Option<NewTests>> {
    if context.criteria.iter().any(|criterion| !criterion.is_met) {
        return Ok(None);
    }
    let mut found = NewTests::default();
    if !context.side.touches(&[Kind::Code, Kind::Data, Kind::Harness]) {
        return Ok(Some(found));
    }
    let is_required = context.input.project.contract.require_failing_test;
    let variant = context.side.advancing();
    for criterion in context.criteria.iter().filter(|criterion| criterion.may_run_tests()) {
        if criterion.replays.get() > 1 && !is_required {
            debug!(
                criterion.id,
                "new tests are not tried, since the command has had its three runs of a cycle"
            );
            continue;
        }
        let tests = new_tests(context, criterion);
        let is_counted = criterion.candidate.inventory.is_some();
        if tests.is_empty() && (is_counted || !is_required) {
            continue;
        }
        let run = match &variant {
            Some(variant) => &context.run_only(criterion, variant, "the base's code", &tests)?,
            None => &criterion.base,
        };
        tests.into_iter().for_each(|test| found.add(context, test, run));
        if !is_counted {
            let base = &criterion.base.command;
            let shows_the_bug = !run.command.passed && (base.passed || run.command.excerpt != base.excerpt);
            let group = if shows_the_bug { &mut found.failing } else { &mut found.passing };
            group.insert(criterion.check.command.clone());
        }
    }
    Ok(Some(found))
}

/// The tests that pass on the candidate and are not the base's, whatever their names.
fn new_tests<'c>(context: &Context, criterion: &'c Criterion) -> Vec<&'c TestResult> {
    let suites = &context.suites;
    let changes_data = context.side.touches(&[Kind::Data]);
    let base = criterion.base.inventory.as_ref();
    let base_is_whole = base.is_none_or(|base| base.is_complete() && base.counts().setup_errors == 0);
    let size = |test: &TestCode| (test.assertions().count(), test.literals().count(), test.skips().count());
    let is_new = |test: &&TestResult| {
        let has_new_id = criterion.base.get(&test.id).is_none();
        let Some(code) = suites.on_candidate().find(test).filter(|code| suites.is_edited(code)) else {
            return has_new_id && base_is_whole;
        };
        let is_original = |old: TestCode| size(&old) == size(&code) && suites.is_successor(&old, &code, true);
        !suites.originals(code.test).any(is_original) || has_new_id && changes_data
    };
    criterion.candidate.passed().filter(is_new).collect()
}

impl NewTests {
    pub fn total(&self) -> usize {
        self.failing.len() + self.not_loading.len() + self.passing.len()
    }

    fn add(&mut self, context: &Context, test: &TestResult, on_base: &Run) {
        let is_in_new_module = || {
            context
                .suites
                .on_candidate()
                .find(test)
                .is_some_and(|code| !context.side.base.has(&code.test.path))
        };
        let group = match on_base.get(&test.id).or_else(|| on_base.named(test.name()).next()) {
            Some(result) if context.did_not_load(result) => &mut self.not_loading,
            Some(result) if result.outcome == TestOutcome::Failed => &mut self.failing,
            None if !on_base.command.passed || is_in_new_module() => &mut self.not_loading,
            _ => &mut self.passing,
        };
        group.insert(test.id.clone());
    }
}
