//! The replay of a command whose tests were not counted on the base, so that its exit status decides.

use std::collections::BTreeSet;

use tracing::debug;
use vouchsafe_core::pattern;

use super::{
    result::{Replay, Replayed},
    splice,
};
use crate::{
    classify::Kind,
    context::Context,
    paths::{folder, stem},
    ports::Result,
    renaming::BaseTests,
    runs::{Criterion, Run},
    test_side::Edit,
};

/// For a command that is known to run tests.
pub(super) fn tests(replay: &mut Replay) -> Result<()> {
    let Context { side, suites, tools, .. } = replay.context;
    let Criterion { base, candidate, invoked, .. } = replay.criterion;
    if is_first_suite(replay) {
        return Ok(());
    }
    if !base.command.passed && (!invoked.tests || names_new_tests(replay)) {
        return beside_new_tests(replay);
    }
    let Some(run) = failing_replay(replay, |_| true)? else { return Ok(()) };
    let output = &run.command.excerpt;
    let stopped_at_lint = invoked.lints && candidate.inventory.is_some() && run.inventory.is_none();
    let is_rule = |edit: &Edit| matches!(edit.kind, Kind::Lint | Kind::Harness);
    if stopped_at_lint && side.edits.iter().all(|edit| is_rule(edit) || suites.is_port(edit)) {
        return replay.under_base_rules();
    }
    let fails_as_before = !base.command.passed && *output == base.command.excerpt;
    if fails_as_before
        || !tools.is_interface_error(output)
        || !side.edits.iter().all(|edit| suites.is_port(edit))
    {
        replay.broken(None, base.command.passed, output);
    }
    Ok(())
}

/// For a command that starts an unknown program. It may run tests, or it may build, lint or measure them.
pub(super) fn unknown(replay: &mut Replay) -> Result<()> {
    let Context { side, suites, tools, criteria, waiver, .. } = replay.context;
    let Criterion { base, invoked, .. } = replay.criterion;
    if is_first_suite(replay) || replay.found_broken() {
        return Ok(());
    }
    // A linter's rules have been tried already, and new files stay if the command asks for them.
    let keeps_new_files = !base.command.passed && names_new_tests(replay);
    let is_undone = |edit: &Edit| match edit.kind {
        Kind::Lint => false,
        Kind::Harness => !invoked.lints,
        Kind::Code | Kind::Data | Kind::Hook => !(keeps_new_files && edit.only_adds()),
    };
    let Some(run) = failing_replay(replay, is_undone)? else { return Ok(()) };
    let output = run.command.excerpt;
    let undone: Vec<_> = side.edits.iter().filter(|edit| is_undone(edit)).collect();
    if tools.is_interface_error(&output) && (base.command.passed || output != base.command.excerpt) {
        // A build fails on tests that no longer compile. A counted command judges those one by one.
        let is_judged_elsewhere =
            base.command.passed && criteria.iter().any(|other| !other.base.tests().is_empty());
        if is_judged_elsewhere || undone.iter().all(|edit| suites.is_port(edit)) {
            debug!(replay.criterion.id, is_judged_elsewhere, "the base's tests only need the old interface");
            return Ok(());
        }
    }
    if !undone.iter().all(|edit| suites.is_strict_port(edit)) {
        replay.broken(None, base.command.passed, &output);
        return Ok(());
    }
    let paths: Vec<_> = undone.into_iter().map(Edit::name).collect();
    if !paths.iter().all(|path| waiver.covers_path(path)) {
        replay.results.push(Replayed::NeedsEdits { paths, output });
    }
    Ok(())
}

/// For a command whose programs only read files.
///
/// It is a test if it compares the product's files with the test side. If it only looks at the tests, as
/// `grep -q test_new tests/a.py` does, then editing them is what the contract asks for.
pub(super) fn readers(replay: &mut Replay) -> Result<()> {
    let side = replay.context.side;
    let Criterion { base, invoked, .. } = replay.criterion;
    let is_read = |edit: &Edit| edit.old.is_some() && edit.paths().any(|path| invoked.read.contains(&path));
    let product = invoked.read.iter().filter(|path| side.classifier.kind(side.candidate, path).is_none());
    let spoiled = product.filter_map(|path| {
        let (entry, text) = (side.candidate.entry(path)?, side.candidate.text(path)?);
        Some(side.files.rewritten(&entry, &format!("vouchsafe added this line\n{text}")))
    });
    let spoiled: Vec<_> = spoiled.collect();
    let Some(variant) = side.restoring(is_read).filter(|_| !spoiled.is_empty()) else { return Ok(()) };
    let run = replay.run(&variant, "the base's tests")?.command;
    if run.passed {
        return Ok(());
    }
    let control =
        replay.run(&side.candidate.variant(Vec::new(), spoiled), "other contents in the product")?.command;
    // With another id, set-up failed and the command never ran.
    if !control.passed && control.id == replay.criterion.id {
        replay.broken(None, base.command.passed, &run.excerpt);
    }
    Ok(())
}

/// Runs the base's tests. Returns the run unless it passed, or failed only for how vouchsafe laid them out.
fn failing_replay(replay: &mut Replay, is_chosen: impl Fn(&Edit) -> bool) -> Result<Option<Run>> {
    let Context { side, suites, .. } = replay.context;
    let Some(BaseTests { variant, renames }) = replay.base_tests(&is_chosen) else { return Ok(None) };
    let run = replay.run(&variant, "the base's tests")?;
    if run.is_green() {
        replay.results.push(renames.map_or(Replayed::CommandPasses, Replayed::CommandPassesRenamed));
        return Ok(None);
    }
    // A command that stops at the layout has no say, so the tests must be seen to be the same.
    let keeps_tests =
        side.edits.iter().filter(|edit| is_chosen(edit)).all(|edit| suites.is_strict_port(edit));
    if keeps_tests
        && splice::with_spoiled_layout(replay, &variant)?.is_some_and(|spoiled| !spoiled.command.passed)
    {
        return Ok(None);
    }
    Ok(Some(run))
}

/// Whether the base has no tests that could judge anything.
fn is_first_suite(replay: &Replay) -> bool {
    let (side, criterion) = (replay.context.side, replay.criterion);
    let only_adds_tests = side.edits.iter().all(Edit::only_adds)
        || criterion.candidate.inventory.is_some() && criterion.invoked.scripts.is_empty();
    only_adds_tests
        && !side.base.paths().any(|path| side.classifier.kind(side.base, path) == Some(Kind::Code))
}

/// Whether the command names a file or a test that the change was to bring.
fn names_new_tests(replay: &Replay) -> bool {
    let Context { side, suites, tools, .. } = replay.context;
    let Criterion { check, invoked, .. } = replay.criterion;
    let with_scripts =
        tools.manifests().filter(|it| !it.scripts.is_empty() && !invoked.package_scripts.is_empty());
    let scripts = invoked.scripts.iter().chain(invoked.targets.keys()).chain(with_scripts.map(|it| &it.name));
    let text = scripts
        .filter_map(|path| side.base.text(path))
        .fold(check.command.clone(), |all, text| all + "\n" + &text);
    let words: BTreeSet<_> = pattern!(r"[\w-]+").find_iter(&text).map(|word| word.as_str()).collect();
    let names_new_file = |edit: &Edit| {
        let path = edit.name();
        let is_new_folder = side.base.under(folder(&path)).next().is_none();
        words.contains(stem(&path)) || is_new_folder && text.contains(folder(&path).trim_end_matches('/'))
    };
    let is_new_test = |word: &&str| {
        suites.on_candidate().named(word).next().is_some() && suites.on_base().named(word).next().is_none()
    };
    side.edits.iter().filter(|edit| edit.only_adds()).any(names_new_file) || words.iter().any(is_new_test)
}

/// Such a command cannot start without the new tests, so only what it says about the base's own counts.
fn beside_new_tests(replay: &mut Replay) -> Result<()> {
    let context = replay.context;
    let Some(run) = failing_replay(replay, |edit| !edit.only_adds() && edit.kind != Kind::Lint)? else {
        return Ok(());
    };
    for test in run.failed().filter(|test| !context.did_not_load(test)) {
        if context.suites.on_base().find(test).is_some() {
            replay.broken(Some(test), true, &test.message);
        }
    }
    if run.inventory.is_none()
        && !run.command.passed
        && !context.tools.is_interface_error(&run.command.excerpt)
    {
        replay.broken(None, false, &run.command.excerpt);
    }
    Ok(())
}
