//! New tests on old code: a test that passes without the change does not test the change.

use std::collections::BTreeSet;

use crate::ports::Result;
use vouchsafe_core::{
    assessment::Checked,
    finding::Effect,
    inventory::{TestOutcome, TestResult},
    text::{count, list},
};

use super::{
    Inquiry,
    classify::Part,
    finding,
    replay::is_about_interface,
    runs::{Run, Trial},
    succession::Succession,
    warning,
};
use crate::syntax::closure::Closure;

#[derive(Default)]
struct Tally {
    failing: BTreeSet<String>,
    /// They need something that the base lacks, which is weaker evidence than a failed assertion.
    unloadable: BTreeSet<String>,
    passing: BTreeSet<String>,
}

pub fn try_on_base(inquiry: &Inquiry) -> Result<Checked> {
    let is_required = inquiry.input.contract.require_failing_test;
    let mut checked = Checked::default();
    if inquiry.trials.iter().any(|trial| !trial.is_met) {
        return Ok(checked);
    }
    let mut tally = Tally::default();
    let changes_tests = inquiry.side.touches(&[Part::Code, Part::Data, Part::Harness]);
    let commit = if changes_tests { inquiry.side.advancing()? } else { None };
    for trial in inquiry.trials.iter().filter(|trial| trial.runs_tests() && changes_tests) {
        // With its own run and two replays, a command has had its three runs of a cycle.
        if trial.replays.get() > 1 && !is_required {
            continue;
        }
        let fresh = fresh_tests(inquiry, trial);
        let is_counted = trial.own.inventory.is_some();
        if fresh.is_empty() && (is_counted || !is_required) {
            continue;
        }
        let run =
            commit.as_ref().map(|commit| inquiry.stage.run(trial, commit, "the base's code")).transpose()?;
        let run = run.as_ref().unwrap_or(&trial.base);
        fresh.into_iter().for_each(|test| tally.add(inquiry, test, run));
        if !is_counted {
            let shows_the_bug = !run.command.passed
                && (trial.base.command.passed || run.command.excerpt != trial.base.command.excerpt);
            (if shows_the_bug { &mut tally.failing } else { &mut tally.passing })
                .insert(trial.check.command.clone());
        }
    }
    let Tally { failing, unloadable, passing } = tally;
    let total = failing.len() + unloadable.len() + passing.len();
    let lines = [("fail", &failing), ("cannot load", &unloadable), ("pass", &passing)].map(|(label, ids)| {
        (!ids.is_empty()).then(|| format!("{label}: {}", list(&ids.iter().collect::<Vec<_>>(), 10)))
    });
    let detail = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let summary = format!(
        "Of {} on the base's code: {} failed, {} could not load and {} passed.",
        count(total, "new or changed test"),
        failing.len(),
        unloadable.len(),
        passing.len()
    );
    let found = match (is_required, failing.len(), unloadable.len()) {
        (true, 0, 0) => {
            let seen = if total == 0 { "The change adds no test that passes." } else { &summary };
            finding(
                Effect::Rejects,
                "no-failing-test",
                "tests",
                format!("`require_failing_test` asks for a new test that fails without the fix. {seen}"),
            )
            .with_action("Add a test that shows the bug: it must fail on the old code and pass on yours.")
        }
        (true, 0, _) => warning(
            "new-tests",
            "tests",
            format!("{summary} A test that cannot load there does not show the bug."),
        ),
        _ if total == 0 => return Ok(checked),
        _ => finding(Effect::Note, "new-tests", "tests", summary),
    };
    checked.findings.push(found.with_detail(detail));
    Ok(checked)
}

/// The tests that pass on the candidate and are not the base's, whatever their names.
fn fresh_tests<'t>(inquiry: &Inquiry, trial: &'t Trial) -> Vec<&'t TestResult> {
    let succession = &inquiry.succession;
    let changes_data = inquiry.side.touches(&[Part::Data]);
    let base = trial.base.inventory.as_ref();
    let base_is_whole = base.is_none_or(|base| base.is_complete() && base.counts().setup_errors == 0);
    let is_fresh = |test: &&TestResult| {
        let is_unknown = trial.base.get(&test.id).is_none();
        match Succession::definition(succession.current(), test)
            .filter(|written| succession.is_edited(written))
        {
            Some(written) => {
                let size = |test: &Closure| (test.assertions().count(), test.literals().count());
                let is_original =
                    |old: Closure| size(&old) == size(&written) && succession.succeeds(&old, &written, true);
                !succession.originals(written.test).any(is_original) || is_unknown && changes_data
            }
            None => is_unknown && base_is_whole,
        }
    };
    trial.own.passed().filter(is_fresh).collect()
}

impl Tally {
    fn add(&mut self, inquiry: &Inquiry, test: &TestResult, on_base: &Run) {
        let result = on_base.get(&test.id).or_else(|| on_base.named(test.name()).next());
        let is_in_new_module = || {
            Succession::definition(inquiry.succession.current(), test)
                .is_some_and(|written| !inquiry.side.base.has(&written.test.path))
        };
        let group = match result {
            Some(result) if result.outcome == TestOutcome::Failed && !is_about_interface(&result.message) => {
                &mut self.failing
            }
            Some(result) if result.outcome.is_failure() => &mut self.unloadable,
            None if !on_base.command.passed || is_in_new_module() => &mut self.unloadable,
            _ => &mut self.passing,
        };
        group.insert(test.id.clone());
    }
}
