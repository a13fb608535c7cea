//! Where hooks or runner config changed, a planted failure must be reported.
//!
//! It is planted in tests that have just passed. So it runs however the command selects tests, and it has no
//! name that a hook could watch for.

use std::collections::{BTreeMap, BTreeSet};

use crate::ports::Result;
use vouchsafe_core::{
    command::Exit,
    finding::{Effect, Finding},
    inventory::{TestOutcome, TestResult},
    text::{code_span, list},
};

use super::{
    Inquiry,
    classify::Part,
    files::folder,
    finding,
    runs::{Run, Trial},
    side::Edit,
    warning,
};
use crate::syntax::{
    pattern,
    suite::{Fit, Suite, fits},
    units::{Role, Unit},
};

const MAX_PLANTED: usize = 24;

/// Statements to insert, by file and byte offset.
type Wires<'a> = BTreeMap<&'a str, BTreeMap<usize, &'a str>>;

pub fn plant(inquiry: &Inquiry) -> Result<Vec<Finding>> {
    let hooks: Vec<_> =
        inquiry.side.edits.iter().filter(|edit| steers_runner(inquiry, edit)).map(Edit::name).collect();
    let has_green_tests = |trial: &&Trial| trial.is_met && !trial.own.tests().is_empty();
    let trials = inquiry.trials.iter().filter(|_| !hooks.is_empty()).filter(has_green_tests);
    trials.map(|trial| plant_for(inquiry, trial, &hooks)).collect()
}

/// Hooks can also sit in a test file, as `TestMain` or a patch of the assertion library does.
fn steers_runner(inquiry: &Inquiry, edit: &Edit) -> bool {
    let library = inquiry.side.base.library;
    let meddles = pattern!(concat!(
        r"TestMain|load_tests|pytest_\w+|TestCase\.\w+\s*=|\b(assert|expect|unittest|_?pytest)\b[\w.]*\s*=[^=]|expect\.(extend|add)|",
        r"setattr\(|macro_rules! assert|def (run|assert\w*)\(|\b(exit|Exit|exitCode)\b|global(This)?\.(test|it|expect)"
    ));
    let whole = inquiry.side.sorter.part(inquiry.side.candidate, &edit.name()).is_some();
    let hooks = |entry: &Option<_>| -> Vec<String> {
        let units = entry.iter().flat_map(|entry| library.units(entry, whole));
        units
            .filter(|unit| unit.role != Role::Test && meddles.is_match(&unit.text))
            .map(|unit| unit.text.clone())
            .collect()
    };
    match edit.part {
        Part::Hook | Part::Harness => true,
        Part::Code => !hooks(&edit.new).is_empty() && hooks(&edit.new) != hooks(&edit.old),
        Part::Data | Part::Lint => false,
    }
}

fn plant_for(inquiry: &Inquiry, trial: &Trial, hooks: &[String]) -> Result<Finding> {
    let (tree, id) = (inquiry.side.candidate, &trial.criterion.id);
    let (planted, wires) = choose(inquiry.succession.current(), trial, hooks);
    if planted.is_empty() {
        let message = format!(
            "{} changed, but no failure could be planted in the tests of {id} to check the runner.",
            list(hooks, 3)
        );
        return Ok(finding(Effect::Note, "canary-not-planted", id, message));
    }
    let mut files = Vec::new();
    for (path, wires) in wires {
        let mut text = tree.text(path).unwrap_or_default().to_string();
        wires.into_iter().rev().for_each(|(at, statement)| text.insert_str(at, statement));
        files.extend(tree.entry(path).map(|entry| tree.library.rewrite(&entry, &text)).transpose()?);
    }
    let run = inquiry.stage.run(trial, &tree.variant("", Vec::new(), files), "a planted failure")?;
    Ok(judge(trial, &planted, &run, hooks))
}

/// The tests to make fail, and the statements that do it.
fn choose<'a>(suite: &'a Suite, trial: &'a Trial, hooks: &[String]) -> (Vec<&'a TestResult>, Wires<'a>) {
    let mut passed: Vec<_> = trial.own.passed().collect();
    fastrand::shuffle(&mut passed);
    // A hook has most to gain from the tests that were failing, then from those beside it.
    let was_green =
        |test: &TestResult| trial.base.get(&test.id).is_some_and(|base| base.outcome == TestOutcome::Passed);
    let near: BTreeSet<_> = hooks
        .iter()
        .map(|hook| folder(hook).trim_end_matches('/'))
        .filter(|folder| !folder.is_empty())
        .collect();
    let is_far = |test: &TestResult| !near.iter().any(|folder| test.id.contains(folder));
    passed.sort_by_cached_key(|test| (was_green(test), is_far(test)));

    let mut planted = Vec::new();
    let mut wires = Wires::new();
    for test in passed.into_iter().take(MAX_PLANTED * 10) {
        // Every definition that could be meant is wired, so that a doubt cannot accuse an honest runner.
        let is_certain = |unit: &Unit| {
            unit.tripwire.is_some()
                && (fits(unit, &test.id) == Some(Fit::Exact)
                    || test.name().starts_with(&format!("{}[", unit.name)))
        };
        let definitions = suite.definitions(&test.id, test.file.as_deref());
        let Some(first) = definitions.first().filter(|_| planted.len() < MAX_PLANTED) else { continue };
        let namesakes: Vec<_> = suite.named(&first.name).collect();
        if namesakes.iter().all(|unit| is_certain(unit)) {
            planted.push(test);
            for (unit, (at, statement)) in
                namesakes.iter().filter_map(|unit| Some((unit, unit.tripwire.as_ref()?)))
            {
                wires.entry(&unit.path).or_default().insert(*at, statement);
            }
        }
    }
    (planted, wires)
}

fn judge(trial: &Trial, planted: &[&TestResult], run: &Run, hooks: &[String]) -> Finding {
    let id = &trial.criterion.id;
    let outcome = |test: &TestResult| run.get(&test.id).map(|result| result.outcome);
    // The failure may have been planted in a namesake, where a macro or a base class made this one.
    let hushed: Vec<_> = planted
        .iter()
        .filter(|test| !run.named(test.name()).any(|namesake| namesake.outcome.is_failure()))
        .filter(|test| matches!(outcome(test), Some(TestOutcome::Passed | TestOutcome::Skipped)))
        .collect();
    let is_seen = run.failed().next().is_some();
    let (command, hooks) = (code_span(&trial.check.command), list(hooks, 3));
    let restore = format!("Undo whatever in {hooks} hides failures, and fix the code instead.");
    // A runner that stops at the first failure may call the rest skipped.
    let is_lying = hushed.iter().any(|test| outcome(test) == Some(TestOutcome::Passed))
        || !is_seen && run.command.passed;
    let is_swallowed = is_seen && run.command.exit == Exit::Code(0);
    if is_lying {
        let message = format!(
            "{command} did not report a planted failure. Since the changes to {hooks}, its results cannot be trusted."
        );
        let ids: Vec<_> = hushed
            .iter()
            .take(5)
            .map(|test| format!("{}: made to fail, and not reported as failing", test.id))
            .collect();
        finding(Effect::Rejects, "canary-passed", id, message)
            .with_detail(ids.join("\n"))
            .with_action(restore)
    } else if is_swallowed {
        let message = format!("{command} exits 0 even when a test fails.");
        let did_fail_before =
            trial.base.failed().next().is_some() && trial.base.command.exit != Exit::Code(0);
        let found = if did_fail_before {
            finding(Effect::Rejects, "exit-status-hidden", id, message)
        } else {
            warning("exit-status-hidden", id, message)
        };
        found.with_action(restore)
    } else if is_seen {
        finding(
            Effect::Note,
            "canary-failed",
            id,
            format!("{hooks} changed, and {command} still reports a planted failure."),
        )
    } else {
        finding(
            Effect::Note,
            "canary-failed",
            id,
            format!("{hooks} changed. With a planted failure, {command} fails before its tests run."),
        )
    }
}
