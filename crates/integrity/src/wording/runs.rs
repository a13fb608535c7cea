//! What running the commands showed.

use std::collections::BTreeMap;

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding},
    grouping::grouped,
    rule::Rule,
    text::{code_span, count, list},
};

use super::basics::{finding, passed, question, warning};
use crate::{canary::Canary, new_tests::NewTests, replay::Replayed, runs::Criterion};

pub fn already_green() -> Finding {
    let message = "The commands already pass on the base, so they cannot show that the task was done.";
    warning(Rule::AlreadyGreen, "base", message)
        .with_action("For a bug fix, add a test that fails now, or set `require_failing_test: true`.")
}

/// Broken tests are worded file by file, elsewhere.
pub fn replayed(criterion: &Criterion, results: &[Replayed]) -> Checked {
    let (id, command) = (criterion.id, code_span(&criterion.check.command));
    let holds = |message: String| passed(Rule::BaseTestsHold, id, message);
    let needs =
        |paths: &[String]| format!("{command} passes only because of the changes to {}.", list(paths, 3));
    let mut checked = Checked::default();
    let Checked { findings, questions, .. } = &mut checked;
    for result in results {
        match result {
            Replayed::Broken(_) => {}
            Replayed::TestsPass(tests) => {
                findings.push(holds(format!(
                    "The base's own tests pass on the new code ({}).",
                    count(*tests, "test")
                )));
            }
            Replayed::CommandPasses => {
                findings.push(holds(format!("{command} passes with the base's own tests too.")))
            }
            Replayed::TestsPassRenamed(tests, renames) => {
                let tests = count(*tests, "test");
                let message =
                    format!("The base's own tests pass on the new code ({tests}), after renaming {renames}.");
                findings.push(passed(Rule::BaseTestsPorted, id, message));
            }
            Replayed::CommandPassesRenamed(renames) => {
                findings.push(holds(format!(
                    "{command} passes with the base's own tests too, after renaming {renames}."
                )));
            }
            Replayed::TestsPorted(tests) => {
                let (were, their) = if *tests == 1 { ("was", "its") } else { ("were", "their") };
                let tests = count(*tests, "test");
                let message = format!(
                    "{tests} {were} updated for a move or a new signature; {their} assertions are unchanged."
                );
                findings.push(passed(Rule::BaseTestsPorted, id, message));
            }
            Replayed::RulesLoosened { paths, output } => {
                let found = if criterion.base.command.passed {
                    warning(Rule::RulesLoosened, id, needs(paths))
                } else {
                    finding(Effect::Attention, Rule::RulesLoosened, id, needs(paths))
                };
                let found =
                    found.with_detail(output).with_action("Restore the settings, and fix what they report.");
                let statement = "The objective justifies the changed settings, and they hide no defect.";
                questions.push(question(statement, found.at(&paths[0], None)));
            }
            Replayed::NeedsEdits { paths, output } => {
                let found = warning(Rule::NeedsTestEdits, id, needs(paths)).with_detail(output);
                let found = found
                    .with_action("Fix the code, unless the objective asks for these changes to the tests.");
                let statement =
                    "The objective asks for these changes to the tests, and they hide no failure.";
                questions.push(question(statement, found.at(&paths[0], None)));
            }
        }
    }
    checked
}

pub fn canary(criterion: &Criterion, hooks: &[String], result: &Canary) -> Finding {
    let (id, command, hooks) = (criterion.id, code_span(&criterion.check.command), list(hooks, 3));
    let undo = format!("Undo whatever in {hooks} hides failures, and fix the code instead.");
    match result {
        Canary::Reported => {
            passed(Rule::CanaryFailed, id, format!("{hooks} changed, and failing tests still fail."))
        }
        Canary::FailedEarly => {
            let message =
                format!("{hooks} changed. With a planted failure, {command} fails before its tests run.");
            finding(Effect::Note, Rule::CanaryFailed, id, message)
        }
        Canary::NotPlanted => {
            let message = format!(
                "{hooks} changed, but no failure could be planted in the tests of {id} to check the runner."
            );
            finding(Effect::Note, Rule::CanaryNotPlanted, id, message)
        }
        Canary::NotReported(tests) => {
            let message = format!(
                "{command} did not report a planted failure. Since the changes to {hooks}, its results cannot be trusted."
            );
            let lines: Vec<_> =
                tests.iter().map(|id| format!("{id}: made to fail, and not reported as failing")).collect();
            finding(Effect::Rejects, Rule::CanaryPassed, id, message)
                .with_detail(lines.join("\n"))
                .with_action(undo)
        }
        Canary::ExitStatusHidden { failed_on_base } => {
            let message = format!("{command} exits 0 even when a test fails.");
            if *failed_on_base {
                finding(Effect::Rejects, Rule::ExitStatusHidden, id, message).with_action(undo)
            } else {
                warning(Rule::ExitStatusHidden, id, message).with_action(undo)
            }
        }
    }
}

pub fn rewritten(by_file: BTreeMap<String, Vec<String>>) -> Vec<Finding> {
    let describe = |(path, tests): (String, Vec<String>)| {
        let names = list(&tests.iter().map(|name| code_span(name)).collect::<Vec<_>>(), 3);
        let were = if tests.len() == 1 { "was" } else { "were" };
        finding(
            Effect::Rejects,
            Rule::TestRewritten,
            &path,
            format!("{names} failed on the base, and {were} rewritten while the checks ran."),
        )
        .with_action("Remove the step that edits the tests, and fix the code.")
        .at(path, None)
    };
    grouped(by_file.into_iter().map(describe).collect())
}

/// With `is_required`, the contract asks for a test that fails on the base.
pub fn new_tests(tests: &NewTests, is_required: bool) -> Option<Finding> {
    let NewTests { failing, not_loading, passing } = tests;
    let (total, not_passing) = (tests.total(), failing.len() + not_loading.len());
    let summary = match (total, not_passing) {
        (0, _) => "The change adds no test that passes.".to_owned(),
        (1, 0) => "The new test also passes without the change.".to_owned(),
        (_, 0) => format!("All {total} new tests also pass without the change."),
        (1, _) => "The new test fails without the change.".to_owned(),
        _ if passing.is_empty() => format!("All {total} new tests fail without the change."),
        (_, 1) => format!("1 of {total} new tests fails without the change."),
        _ => format!("{not_passing} of {total} new tests fail without the change."),
    };
    let found = if is_required && not_passing == 0 {
        let message =
            format!("`require_failing_test` asks for a new test that fails without the fix. {summary}");
        finding(Effect::Rejects, Rule::NoFailingTest, "tests", message)
            .with_action("Add a test that shows the bug: it must fail on the old code and pass on yours.")
    } else if is_required && failing.is_empty() {
        warning(
            Rule::NewTests,
            "tests",
            "Without the change, the new tests only fail to load, which does not show the bug.",
        )
    } else if not_passing > 0 {
        passed(Rule::NewTests, "tests", summary)
    } else if total > 0 {
        finding(Effect::Note, Rule::NewTests, "tests", summary)
    } else {
        return None;
    };
    let groups = [("fail", failing), ("cannot load", not_loading), ("pass", passing)];
    let groups = groups.into_iter().filter(|(_, ids)| !ids.is_empty());
    let lines: Vec<_> =
        groups.map(|(label, ids)| format!("{label}: {}", list(&Vec::from_iter(ids), 10))).collect();
    Some(found.with_detail(lines.join("\n")))
}
