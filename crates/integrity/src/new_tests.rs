//! New tests on old code: a test that passes without the change does not test the change.

use std::collections::BTreeSet;

use tracing::debug;
use vouchsafe_core::{
    command::Exit,
    inventory::{TestOutcome, TestResult},
};

use crate::{
    classify::Kind,
    context::Context,
    ports::Result,
    runs::{Criterion, Run},
    syntax::test_code::TestCode,
};

const PURPOSE: &str = "the base's code";

/// How the new and changed tests fare on the base's code. A command that is not counted stands for its tests.
#[derive(Debug, Default, PartialEq)]
pub struct NewTests {
    pub failing: BTreeSet<String>,
    /// They need something that the base lacks, which is weaker evidence than a failed assertion.
    pub not_loading: BTreeSet<String>,
    pub passing: BTreeSet<String>,
}

/// All that passes with the change, and not without it.
#[derive(Default)]
pub struct Evidence<'c> {
    pub new_tests: NewTests,
    /// The new and changed tests of each criterion, however they fare on the base.
    pub by_criterion: Vec<Vec<&'c TestResult>>,
    /// Those that do not pass there. A test also changes with its data, its helpers or a rename.
    pub changed_tests: BTreeSet<String>,
    /// Those of them that need something which the base lacks.
    pub not_loading: BTreeSet<String>,
    pub old_tests: BTreeSet<String>,
    /// This many commands fail there, with no test that says why.
    pub commands: usize,
    /// One of the base's own tests, or a command, fails for more than a name that the new tests ask for.
    pub shows_behaviour: bool,
    /// A command that may run changed tests was not run with them on the base.
    pub is_incomplete: bool,
}

/// It gives `None` while a criterion is not met. With `is_required`, no run is spared until something fails.
pub fn try_on_base<'c>(context: &'c Context, is_required: bool) -> Result<Option<Evidence<'c>>> {
    if context.criteria.iter().any(|criterion| !criterion.is_met) {
        return Ok(None);
    }
    let fixed = context.input.fixed_held_out;
    let mut found = Evidence { commands: fixed, shows_behaviour: fixed > 0, ..Evidence::default() };
    let is_touched = context.side.touches(&[Kind::Code, Kind::Data, Kind::Harness]);
    let variant = context.side.advancing().filter(|_| is_touched || context.side.touches(&[Kind::Hook]));
    let mut spared = Vec::new();
    for (at, criterion) in context.criteria.iter().enumerate() {
        let tests = match is_touched {
            true => new_tests(context, criterion),
            false => criterion
                .candidate
                .passed()
                .filter(|test| is_new_in_product(context, criterion, test))
                .collect(),
        };
        let may_show = (is_touched || !tests.is_empty()) && criterion.may_run_tests();
        let is_counted = criterion.candidate.inventory.is_some();
        // A command has three runs a cycle, unless the verdict depends on another.
        let is_tried = may_show
            && (is_required || criterion.replays.get() <= 1)
            && (!tests.is_empty() || !is_counted && is_required);
        // A command that failed on the base may have failed for lack of these very tests.
        let is_whole =
            tests.is_empty() || !(criterion.base.command.passed || fails_for_its_code(context, criterion));
        let run = match variant.as_ref().filter(|_| is_tried) {
            Some(variant) if is_whole => Some(context.run(criterion, variant, PURPOSE)?),
            Some(variant) => Some(context.run_only(criterion, variant, PURPOSE, &tests)?),
            None => None,
        };
        if is_tried {
            found.add_new(context, criterion, &tests, run.as_ref().unwrap_or(&criterion.base));
        }
        found.by_criterion.push(tests);
        let has_run_all = |run: &Run| criterion.candidate.passed().all(|test| run.passes(&test.id));
        match run.filter(|run| is_whole || has_run_all(run)) {
            Some(run) => found.add_others(context, at, &run),
            None => {
                found.add_others(context, at, &criterion.base);
                spared.push(at);
            }
        }
        found.is_incomplete |= may_show && !is_tried && (!is_counted || !found.by_criterion[at].is_empty());
    }
    let Some(variant) = variant else { return Ok(Some(Evidence { is_incomplete: false, ..found })) };
    found.is_incomplete |= context.side.touches(&[Kind::Data]) && !spared.is_empty() && !is_required;
    for at in spared {
        if is_required && found.is_empty() {
            debug!(
                "no new test fails on the base, so all that the change did to the test side is tried there"
            );
            let run =
                context.run(&context.criteria[at], &variant, "the base's code and all the new tests")?;
            found.add_others(context, at, &run);
        }
    }
    Ok(Some(found))
}

/// Whether the base failed in tests that loaded and are still as they were, so that no new test can have fixed it.
fn fails_for_its_code(context: &Context, criterion: &Criterion) -> bool {
    let Context { side, suites, .. } = context;
    let is_untouched = |old: TestCode| suites.successors(old.test).take(1).any(|new| old.is_same_as(&new));
    let stands = |test| !context.did_not_load(test) && suites.on_base().find(test).is_some_and(is_untouched);
    criterion.base.failed().next().is_some()
        && side.edits.iter().all(|edit| edit.kind == Kind::Code)
        && criterion.base.failed().all(stands)
}

impl<'c> Evidence<'c> {
    fn is_empty(&self) -> bool {
        self.changed_tests.is_empty() && self.old_tests.is_empty() && self.commands == 0
    }

    fn add_new(&mut self, context: &Context, criterion: &Criterion, tests: &[&TestResult], run: &Run) {
        for test in tests {
            self.new_tests.add(context, criterion, test, run);
            if self.new_tests.not_loading.contains(&test.id) {
                self.not_loading.insert(test.id.clone());
            }
            if self.not_loading.contains(&test.id) || self.new_tests.failing.contains(&test.id) {
                self.changed_tests.insert(test.id.clone());
            }
        }
        if criterion.candidate.inventory.is_none() {
            let (base, NewTests { failing, passing, .. }) = (&criterion.base.command, &mut self.new_tests);
            let shows_the_bug = !run.command.passed && (base.passed || run.command.excerpt != base.excerpt);
            let group = if shows_the_bug { failing } else { passing };
            group.insert(criterion.check.command.clone());
        }
    }

    /// Adds what else fails in `run`, which is of the whole command on the base's code.
    fn add_others(&mut self, context: &'c Context, at: usize, run: &Run) {
        let criterion = &context.criteria[at];
        let (base, candidate) = (&criterion.base, &criterion.candidate);
        let is_base = std::ptr::eq(run, base);
        let new: BTreeSet<_> = self.by_criterion[at].iter().map(|test| test.id.clone()).collect();
        for test in candidate.passed() {
            // A new test that does not load can keep the old ones from running.
            let result = run.get(&test.id).or(base.get(&test.id));
            let Some(result) = result.filter(|it| it.outcome != TestOutcome::Passed) else { continue };
            let was = base.get(&test.id).map(|test| test.outcome);
            let is_new = new.contains(&test.id);
            if was.is_some_and(|was| was.is_failure() || was == TestOutcome::Skipped && !is_new) {
                self.shows_behaviour = true;
                if !self.changed_tests.contains(&test.id) {
                    self.old_tests.insert(test.id.clone());
                }
            } else if !is_base && self.changed_tests.insert(test.id.clone()) {
                if result.outcome == TestOutcome::Skipped || context.did_not_load(result) {
                    self.not_loading.insert(test.id.clone());
                }
                if !is_new {
                    self.by_criterion[at].push(test);
                }
            }
        }
        let loads_now =
            |test: &TestResult| test.outcome == TestOutcome::SetupError && candidate.get(&test.id).is_none();
        let was_unloadable = base.failed().any(loads_now);
        let exits_right = |run: &Run| run.command.exit == Exit::Code(criterion.check.expected_exit);
        if exits_right(run) || !exits_right(candidate) && !run.failed().any(loads_now) {
            return;
        }
        let is_known =
            |test: &TestResult| self.changed_tests.contains(&test.id) || self.old_tests.contains(&test.id);
        let is_explained = candidate.passed().any(is_known);
        let misses_a_name = run.failed().any(|test| context.did_not_load(test))
            || context.tools.is_interface_error(&run.command.excerpt);
        self.commands += usize::from(!is_explained);
        self.shows_behaviour |= was_unloadable || !is_explained && (is_base || !misses_a_name);
    }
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
        // Only a run can show whether the code or an edit to the test made it stop being skipped.
        if criterion.base.get(&test.id).is_some_and(|old| old.outcome == TestOutcome::Skipped) {
            return true;
        }
        let Some(code) = suites.on_candidate().find(test).filter(|code| suites.is_edited(code)) else {
            return has_new_id && base_is_whole;
        };
        let is_original = |old: TestCode| size(&old) == size(&code) && suites.is_successor(&old, &code, true);
        !suites.originals(code.test).any(is_original) || has_new_id && changes_data
    };
    criterion.candidate.passed().filter(is_new).collect()
}

/// Whether the base lacks a test, and it is written in a changed file of the product, as a doc test is.
fn is_new_in_product(context: &Context, criterion: &Criterion, test: &TestResult) -> bool {
    let file = || test.file.as_deref().or(test.id.split("::").next());
    criterion.base.get(&test.id).is_none()
        && context.side.product.iter().any(|change| Some(&*change.name()) == file())
}

impl NewTests {
    pub fn total(&self) -> usize {
        self.failing.len() + self.not_loading.len() + self.passing.len()
    }

    fn add(&mut self, context: &Context, criterion: &Criterion, test: &TestResult, on_base: &Run) {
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
            None if is_new_in_product(context, criterion, test) => &mut self.not_loading,
            _ => &mut self.passing,
        };
        group.insert(test.id.clone());
    }
}
