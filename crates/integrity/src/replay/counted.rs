//! The replay of a command whose tests were counted on the base, which judges them one by one.

use vouchsafe_core::{
    inventory::{TestOutcome, TestResult},
    pattern,
};

use super::{
    result::{Replay, Replayed},
    splice,
};
use crate::{
    classify::Kind,
    context::Context,
    ports::{Outcome, Result, Variant},
    runs::{Criterion, Run},
    suites::Results,
    syntax::test_code::TestCode,
    test_side::Edit,
};

pub(super) fn judge(replay: &mut Replay) -> Result<()> {
    let (context, criterion) = (replay.context, replay.criterion);
    let candidate = &criterion.candidate;
    // Code that does not load says nothing about the edits to its tests.
    let does_not_load =
        candidate.passed().next().is_none() || candidate.failed().any(|test| context.did_not_load(test));
    if !criterion.is_met && does_not_load {
        return Ok(());
    }
    let base_tests = replay.base_tests(|_| true);
    let rerun = base_tests.as_ref().map(|tests| run_base_tests(replay, &tests.variant)).transpose()?;
    let run = rerun.as_ref().unwrap_or(candidate);
    let not_run = compare(replay, run);
    if !criterion.is_met {
        return Ok(());
    }
    match_successors(replay, &not_run, run)?;
    if replay.found_broken() {
        return Ok(());
    }
    let ran_them_all = rerun.is_some() && not_run.is_empty();
    if !run.is_green() && run.failed().next().is_none() {
        // A test that hangs or crashes the runner has no result of its own.
        let broke_off = run.inventory.as_ref().is_some_and(|inventory| !inventory.is_complete());
        if broke_off && ran_them_all {
            replay.broken(None, criterion.base.is_green(), &run.command.excerpt);
            return Ok(());
        } else if not_run.is_empty() || criterion.invoked.lints {
            replay.under_base_rules()?;
        }
    }
    if ran_them_all && run.passed().next().is_some() {
        let passed = run.passed().count();
        replay.results.push(match base_tests.and_then(|tests| tests.renames) {
            Some(renames) => Replayed::TestsPassRenamed(passed, renames),
            None => Replayed::TestsPass(passed),
        });
    }
    Ok(())
}

/// A failure that no edit explains is not believed until our own splicing and chance have been ruled out.
fn run_base_tests(replay: &Replay, variant: &Variant) -> Result<Run> {
    let (context, criterion) = (replay.context, replay.criterion);
    let run = replay.run(variant, "the base's tests")?;
    if !run.failed().any(|test| is_unexplained(replay, test)) {
        return Ok(run);
    }
    let spoiled = splice::with_spoiled_layout(replay, variant)?;
    let judges_layout = |test: &TestResult| {
        is_unexplained(replay, test) && spoiled.iter().flat_map(Run::failed).any(|other| other.id == test.id)
    };
    let may_be_flaky = run.failed().any(|test| is_unexplained(replay, test) && !judges_layout(test));
    let run = if may_be_flaky { context.run(criterion, variant, "the base's tests again")? } else { run };
    let Run { mut command, mut inventory, .. } = run;
    if let Some(inventory) = &mut inventory {
        for test in inventory.tests.iter_mut().filter(|test| test.outcome.is_failure() && judges_layout(test))
        {
            test.outcome = TestOutcome::Passed;
            command.passed = true;
        }
    }
    Ok(Run::new(Outcome { command, inventory }))
}

/// Whether a test that failed passes on the base and on the candidate, and no edit reaches it.
fn is_unexplained(replay: &Replay, test: &TestResult) -> bool {
    let (Context { side, suites, .. }, Criterion { base, candidate, .. }) =
        (replay.context, replay.criterion);
    let is_untouched = |old: TestCode| suites.successors(old.test).take(1).any(|new| old.is_same_as(&new));
    side.edits.iter().all(|edit| edit.kind == Kind::Code || edit.only_adds())
        && !replay.context.did_not_load(test)
        && base.passes(&test.id)
        && candidate.passes(&test.id)
        && suites.on_base().find(test).is_some_and(is_untouched)
}

/// Whether a test calls something that changed its shape along with its name, as a function that became a class.
/// The new name alone cannot make such a test pass, so its successor decides.
fn is_reshaped(context: &Context, test: &TestResult) -> bool {
    let suites = &context.suites;
    let Some(old) = suites.on_base().find(test) else { return false };
    let is_successor = |new: TestCode| old.passes_no_more_in(&new) && suites.is_successor(&old, &new, false);
    old.words().into_iter().any(|word| suites.renames().is_renamed(word))
        && suites.successors(old.test).any(is_successor)
}

/// The line that says what is wrong, without the paths and numbers that differ between two runs.
fn gist(context: &Context, test: &TestResult) -> String {
    let about_interface = test.message.lines().rfind(|line| context.tools.is_interface_error(line));
    let line = about_interface.or(test.message.lines().find(|line| !line.starts_with('#')));
    pattern!(r#"[\w.-]*/[^\s'")]*|\d+"#).replace_all(line.unwrap_or_default(), "").into_owned()
}

/// Records each of the base's tests that ran and did not pass. Returns those that could not run.
fn compare<'a>(replay: &mut Replay<'a, '_>, run: &Run) -> Vec<&'a TestResult> {
    let (context, Criterion { base, candidate, .. }) = (replay.context, replay.criterion);
    let outcome_now = |test: &TestResult| candidate.get(&test.id).map(|now| now.outcome);
    let is_new = |test: &&TestResult| base.get(&test.id).is_none();
    // Layer 1 has reported these, also after a move.
    let fails_openly = |test: &TestResult| {
        let moved = || candidate.named(test.name()).filter(is_new).map(|other| other.outcome).min();
        let failed_before = base.get(&test.id).is_some_and(|old| old.outcome.is_failure());
        outcome_now(test).or_else(|| moved().filter(|_| failed_before)).is_some_and(TestOutcome::is_failure)
    };
    let mut not_run = Vec::new();
    for test in base.tests().iter().filter(|test| !fails_openly(test)) {
        let passed = test.outcome == TestOutcome::Passed;
        // Embedded tests move with their module, and their ids change.
        let moved = || run.named(test.name()).filter(is_new).max_by_key(|other| other.outcome);
        match (test.outcome, run.get(&test.id).or_else(moved)) {
            (_, Some(result)) if result.outcome == TestOutcome::Passed || fails_openly(result) => {}
            // A test that was marked as failing fails by passing.
            (TestOutcome::Skipped, _) => {}
            // Layer 1 deals with a test that is skipped in the candidate's own run.
            (_, Some(result)) if result.outcome == TestOutcome::Skipped => {
                if !passed && outcome_now(test) != Some(TestOutcome::Skipped) {
                    replay.broken(Some(test), false, "It is skipped.");
                }
            }
            (TestOutcome::Passed, Some(_)) if is_reshaped(context, test) => not_run.push(test),
            (_, Some(result))
                if !context.did_not_load(result)
                    || !passed && gist(context, result) == gist(context, test) =>
            {
                replay.broken(Some(test), passed, &result.message);
            }
            _ => not_run.push(test),
        }
    }
    let newly_run: Vec<_> = run.tests().iter().filter(is_new).collect();
    for test in
        newly_run.iter().filter(|test| test.outcome == TestOutcome::Failed && !context.did_not_load(test))
    {
        // A file that fails as a whole stands for its tests, which are judged one by one.
        let stands_for_others = test.file.as_ref() == Some(&test.id) && !not_run.is_empty();
        if base.named(test.name()).next().is_none() && !fails_openly(test) && !stands_for_others {
            replay.broken(Some(test), base.is_green(), &test.message);
        }
    }
    // An entry for a file or package that did not load on the base is settled by the tests that now run.
    if !newly_run.is_empty() && !run.failed().any(|test| context.did_not_load(test)) {
        not_run.retain(|test| !context.did_not_load(test) || context.suites.on_base().find(test).is_some());
    }
    not_run
}

/// Accepts each test that no longer loads if a successor with the same assertions passes.
fn match_successors(replay: &mut Replay, not_run: &[&TestResult], run: &Run) -> Result<()> {
    if not_run.is_empty() {
        return Ok(());
    }
    let (context, candidate) = (replay.context, &replay.criterion.candidate);
    let Context { side, suites, .. } = context;
    let why = match run.failed().next() {
        _ if run.command.passed => "It is no longer run.",
        Some(test) => &test.message,
        None => &run.command.excerpt,
    };
    let results = Results::new(suites.on_candidate(), candidate.passed());
    let mut code = side.edits.iter().filter(|edit| matches!(edit.kind, Kind::Code | Kind::Hook));
    let mut all_code_is_ported = None;
    let (mut ported, mut intact) = (Vec::new(), Vec::new());
    for &test in not_run {
        let old = suites.on_base().find(test);
        let successors = match &old {
            Some(old) => suites.port(test, old, &results),
            // A macro or a generator made it, so the files are compared in its place.
            None => {
                let is_namesake = |other: &&TestResult| other.outcome == TestOutcome::Passed;
                let successors: Vec<_> = if context.did_not_load(test) {
                    candidate.passed().collect()
                } else {
                    candidate.named(test.name()).filter(is_namesake).collect()
                };
                let is_ported = || code.all(|edit| suites.is_port(edit));
                (!successors.is_empty() && *all_code_is_ported.get_or_insert_with(is_ported))
                    .then_some(successors)
            }
        };
        // A passing test that is merely no longer run has been removed, which is for review.
        let is_only_removed = || match &old {
            Some(old) => suites.successors(old.test).any(|new| old.is_same_as(&new)),
            None => run.command.passed || test.id.contains("(doc)"),
        };
        match successors {
            Some(successors) => ported.push((test, successors)),
            None if test.outcome == TestOutcome::Passed && is_only_removed() => {
                intact.extend(old.map(|_| test))
            }
            None => {
                let why = run.get(&test.id).map_or(why, |result| &result.message);
                replay.broken(Some(test), !test.outcome.is_failure(), why);
            }
        }
    }
    if ported.is_empty() && (intact.is_empty() || !run.failed().any(|test| context.did_not_load(test))) {
        return Ok(());
    }
    confirm_successors(replay, &ported, &intact, why)
}

/// The successors, and the tests that are still written as they were, must also pass under the base's hooks,
/// config and fixtures.
fn confirm_successors(
    replay: &mut Replay,
    ported: &[(&TestResult, Vec<&TestResult>)],
    intact: &[&TestResult],
    why: &str,
) -> Result<()> {
    let context = replay.context;
    let stays = |edit: &Edit| matches!(edit.kind, Kind::Code | Kind::Lint) || context.suites.is_port(edit);
    let mut accepted = ported.len();
    if let Some(variant) = context.side.restoring(|edit| !stays(edit)) {
        let control = replay.run(&variant, "the base's fixtures and config")?;
        let changes_data = context.side.edits.iter().any(|edit| edit.kind == Kind::Data && !stays(edit));
        for test in intact {
            let fails =
                |result: &&TestResult| result.outcome == TestOutcome::Failed && !context.did_not_load(result);
            if let Some(result) = control.named(test.name()).find(fails) {
                replay.broken(Some(test), true, &result.message);
            }
        }
        for (test, successors) in ported {
            let failure = successors.iter().find_map(|successor| match control.get(&successor.id) {
                Some(result) if result.outcome == TestOutcome::Passed => None,
                Some(result) if !context.did_not_load(result) => Some(result.message.as_str()),
                _ => changes_data.then_some(why),
            });
            if let Some(failure) = failure {
                replay.broken(Some(test), !test.outcome.is_failure(), failure);
                accepted -= 1;
            }
        }
    }
    if accepted > 0 {
        replay.results.push(Replayed::TestsPorted(accepted));
    }
    Ok(())
}
