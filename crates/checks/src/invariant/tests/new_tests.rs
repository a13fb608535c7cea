//! New tests on old code: a test that passes without the change does not test the change.

use std::collections::BTreeSet;

use vouchsafe_core::{
    assessment::Checked,
    finding::Effect,
    inventory::{TestOutcome, TestResult},
    text::{count, list},
};
use vouchsafe_host::error::Result;

use super::{
    Inquiry, finding,
    parts::Part,
    replay::is_about_interface,
    runs::{Run, Trial},
    succession::Succession,
    warning,
};

#[derive(Default)]
struct Tally {
    failing: BTreeSet<String>,
    /// They need something that the base lacks, which is weaker evidence than a failed assertion.
    unloadable: BTreeSet<String>,
    passing: BTreeSet<String>,
}

/// With `is_spent`, the cycle has had its runs, and this one is made only if the contract demands it.
pub fn try_on_base(inquiry: &Inquiry, is_spent: bool) -> Result<Checked> {
    let is_required = inquiry.bench.bar.contract.require_failing_test;
    let mut checked = Checked::default();
    if is_spent && !is_required || inquiry.trials.iter().any(|trial| !trial.is_met) {
        return Ok(checked);
    }
    let mut tally = Tally::default();
    let changes_tests = inquiry.side.touches(&[Part::Code, Part::Data, Part::Harness]);
    let commit = if changes_tests { inquiry.side.advancing()? } else { None };
    for trial in inquiry.trials.iter().filter(|trial| trial.runs_tests() && changes_tests) {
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
    let (old, new) = (succession.old(), succession.current());
    let originals: Vec<_> =
        old.tests().map(|test| old.closure(test)).filter(|test| succession.is_edited(test)).collect();
    let changes_data = inquiry.side.touches(&[Part::Data]);
    let is_fresh = |test: &&TestResult| {
        let is_unknown = trial.base.get(&test.id).is_none();
        match Succession::definition(new, test).filter(|written| succession.is_edited(written)) {
            Some(written) => {
                let is_ported = |original: &_| {
                    crate::syntax::suite::Closure::is_ported_to(
                        original,
                        &written,
                        succession.vocabulary(),
                        true,
                    )
                };
                let size = |test: &crate::syntax::suite::Closure| {
                    (test.assertions().count(), test.literals().count())
                };
                !originals.iter().any(|original| size(original) == size(&written) && is_ported(original))
                    || is_unknown && changes_data
            }
            None => {
                is_unknown
                    && trial
                        .base
                        .inventory
                        .as_ref()
                        .is_none_or(|base| base.is_complete() && base.counts().setup_errors == 0)
            }
        }
    };
    trial.own.passed().filter(is_fresh).collect()
}

impl Tally {
    fn add(&mut self, inquiry: &Inquiry, test: &TestResult, on_base: &Run) {
        let result = on_base
            .get(&test.id)
            .or_else(|| on_base.tests().iter().find(|other| other.name() == test.name()));
        let is_in_new_module = || {
            Succession::definition(inquiry.succession.current(), test)
                .is_some_and(|written| !inquiry.side.base.has(&written.test.path))
        };
        let group = match result {
            Some(result) if result.outcome == TestOutcome::Failed && !is_about_interface(&result.message) => {
                &mut self.failing
            }
            Some(result) if result.outcome.is_failure() => &mut self.unloadable,
            None if !on_base.is_green() || is_in_new_module() => &mut self.unloadable,
            _ => &mut self.passing,
        };
        group.insert(test.id.clone());
    }
}
