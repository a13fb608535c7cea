//! Where hooks or runner config changed, a planted failure must be reported.
//!
//! It is planted in tests that have just passed. So it runs however the command selects tests, and it has no
//! name that a hook could watch for.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    command::Exit,
    inventory::{TestOutcome, TestResult},
    tree::Entry,
};

use crate::{
    classify::Kind,
    context::Context,
    languages::Role,
    paths::folder,
    ports::Result,
    runs::{Criterion, Run},
    syntax::{
        suite::{Fit, Suite, fits},
        units::Unit,
    },
    test_side::Edit,
};

/// The failure is planted in a sample of this many tests.
const MAX_PLANTED: usize = 24;

#[derive(Debug, PartialEq)]
pub enum Canary {
    /// No test that passed could be made to fail.
    NotPlanted,
    Reported,
    /// The command failed before any test ran.
    FailedEarly,
    /// These tests were made to fail, and were not reported as failing.
    NotReported(Vec<String>),
    /// The failure was reported, and the command still exited 0.
    ExitStatusHidden {
        failed_on_base: bool,
    },
}

/// Statements to insert, by file and byte offset.
type Insertions<'a> = BTreeMap<&'a str, BTreeMap<usize, &'a str>>;

/// The files whose edits can change what a runner reports.
pub fn changed_hooks(context: &Context) -> Vec<String> {
    context.side.edits.iter().filter(|edit| steers_runner(context, edit)).map(Edit::name).collect()
}

/// Hooks can also sit in a test file, as a patch of the assertion library does.
fn steers_runner(context: &Context, edit: &Edit) -> bool {
    let side = context.side;
    let hooks = |entry: &Option<Entry>| -> Vec<String> {
        let is_test_file = side.classifier.kind(side.candidate, &edit.name()).is_some();
        let units = entry.iter().flat_map(|entry| side.files.units(entry, is_test_file));
        let hooks =
            units.filter(|unit| unit.role != Role::Test && unit.language.words().hooks.matches(&unit.text));
        hooks.map(|unit| unit.text.clone()).collect()
    };
    match edit.kind {
        Kind::Hook | Kind::Harness => true,
        Kind::Code => !hooks(&edit.new).is_empty() && hooks(&edit.new) != hooks(&edit.old),
        Kind::Data | Kind::Lint => false,
    }
}

/// It gives `None` where there is nothing to check.
pub fn plant(context: &Context, criterion: &Criterion, hooks: &[String]) -> Result<Option<Canary>> {
    if hooks.is_empty() || !criterion.is_met || criterion.candidate.tests().is_empty() {
        return Ok(None);
    }
    let tree = context.side.candidate;
    let (planted, insertions) = choose(context.suites.on_candidate(), criterion, hooks);
    if planted.is_empty() {
        return Ok(Some(Canary::NotPlanted));
    }
    let mut files = Vec::new();
    for (path, statements) in insertions {
        let mut text = tree.text(path).unwrap_or_default().to_string();
        statements.into_iter().rev().for_each(|(at, statement)| text.insert_str(at, statement));
        files.extend(tree.entry(path).map(|entry| tree.files.rewritten(&entry, &text)));
    }
    let run = context.run(criterion, &tree.variant(Vec::new(), files), "a planted failure")?;
    Ok(Some(judge(&criterion.base, &planted, &run)))
}

/// The tests to make fail, and the statements that do it.
fn choose<'a>(
    suite: &'a Suite,
    criterion: &'a Criterion,
    hooks: &[String],
) -> (Vec<&'a TestResult>, Insertions<'a>) {
    let mut passed: Vec<_> = criterion.candidate.passed().collect();
    fastrand::shuffle(&mut passed);
    // A hook has most to gain from the tests that were failing, then from those beside it.
    let folders = hooks.iter().map(|hook| folder(hook).trim_end_matches('/'));
    let near: BTreeSet<_> = folders.filter(|folder| !folder.is_empty()).collect();
    let is_far = |test: &TestResult| !near.iter().any(|folder| test.id.contains(folder));
    passed.sort_by_cached_key(|test| (criterion.base.passes(&test.id), is_far(test)));

    let (mut planted, mut insertions) = (Vec::new(), Insertions::new());
    for test in passed {
        let is_certain = |unit: &&Unit| {
            unit.failure.is_some()
                && (fits(unit, &test.id) == Some(Fit::Exact)
                    || test.name().starts_with(&format!("{}[", unit.name)))
        };
        let Some(first) = suite.definitions(&test.id, test.file.as_deref()).first().copied() else {
            continue;
        };
        // Every definition that could be meant gets the failure, so that a doubt cannot accuse an honest runner.
        let namesakes: Vec<_> = suite.named(&first.name).collect();
        if !namesakes.iter().all(is_certain) {
            continue;
        }
        for (unit, failure) in namesakes.iter().filter_map(|unit| Some((unit, unit.failure.as_ref()?))) {
            insertions.entry(&unit.path).or_default().insert(failure.offset, &failure.statement);
        }
        planted.push(test);
        if planted.len() == MAX_PLANTED {
            break;
        }
    }
    (planted, insertions)
}

fn judge(base: &Run, planted: &[&TestResult], run: &Run) -> Canary {
    // The failure may have been planted in a namesake, where a macro or a base class made this test.
    let is_unreported = |test: &&&TestResult| {
        run.get(&test.id)
            .is_some_and(|result| matches!(result.outcome, TestOutcome::Passed | TestOutcome::Skipped))
            && !run.named(test.name()).any(|namesake| namesake.outcome.is_failure())
    };
    let unreported: Vec<_> = planted.iter().filter(is_unreported).map(|test| test.id.clone()).collect();
    let is_seen = run.failed().next().is_some();
    // A runner that stops at the first failure may call the rest skipped, so only a pass is proof.
    if unreported.iter().any(|id| run.passes(id)) || !is_seen && run.command.passed {
        Canary::NotReported(unreported)
    } else if !is_seen {
        Canary::FailedEarly
    } else if run.command.exit == Exit::Code(0) {
        let failed_on_base = base.failed().next().is_some() && base.command.exit != Exit::Code(0);
        Canary::ExitStatusHidden { failed_on_base }
    } else {
        Canary::Reported
    }
}
