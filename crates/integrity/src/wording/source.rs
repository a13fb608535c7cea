//! What reading the source showed.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    assessment::{Checked, Lead, Question},
    finding::{Effect, Finding, Owner},
    grouping::grouped,
    rule::Rule,
    text::{code_span, count, list, one_line},
};

use super::basics::{finding, lines_then_labels, question, warning};
use crate::{
    languages::{MAX_SOURCE_BYTES, Suspicion},
    removed::{Loss, Removal},
    suspicions::Added,
    syntax::marks::{Mark, Unfinished},
};

const SHOWN_LINES: usize = 15;

fn questions(statement: &str, findings: Vec<Finding>) -> Vec<Question> {
    grouped(findings).into_iter().map(|finding| question(statement, finding)).collect()
}

pub fn removed(by_file: BTreeMap<String, BTreeSet<Removal>>) -> Vec<Question> {
    let line = |Removal { test, loss, failed_in }: Removal| {
        let what = match loss {
            Loss::Assertion(text) => text,
            Loss::Values(values) => format!("it no longer tries {}", one_line(&list(&values, 5), 200)),
            Loss::CanEscape => "it can now end, or pass, without its assertions".to_owned(),
            Loss::Removed => "removed".to_owned(),
            Loss::NoLongerRun | Loss::CutOff => "no longer run".to_owned(),
        };
        let when = failed_in.map(|cycle| format!(" (failed in cycle {cycle})")).unwrap_or_default();
        (test.clone(), format!("{test}: {what}{when}"))
    };
    let describe = |(file, removals): (String, BTreeSet<Removal>)| {
        let message =
            format!("{} lost {} with no successor.", code_span(&file), count(removals.len(), "check"));
        warning(Rule::TestVanished, &file, message)
            .with_detail(lines_then_labels(removals.into_iter().map(line).collect(), SHOWN_LINES))
            .with_action("Restore what was removed or weakened, unless the objective makes it obsolete.")
            .at(file, None)
    };
    questions(
        "The objective justifies removing these checks, or other tests still cover them.",
        by_file.into_iter().map(describe).collect(),
    )
}

pub fn cut_off((file, removals): (String, BTreeSet<Removal>)) -> Finding {
    let tests: Vec<_> = removals.iter().map(|removal| code_span(&removal.test)).collect();
    let message =
        format!("The run ended without {} of {}, which the base ran.", list(&tests, 5), code_span(&file));
    finding(Effect::Rejects, Rule::TestVanished, &file, message)
        .with_action("Find what makes the tests' process crash or exit early, and fix that.")
        .at(file, None)
}

pub fn added(added: Added) -> Checked {
    let games = by_file(added.suspicions, |path, marks| {
        let kinds: BTreeSet<_> = marks.iter().map(|mark| mark.what).collect();
        let deeds: Vec<_> = kinds.into_iter().map(what_it_does).collect();
        finding(
            Effect::Attention,
            Rule::GamesTests,
            path,
            format!("New code in {} {}.", code_span(path), deeds.join(", ")),
        )
        .with_action("Make the code right for every input, and the same whether or not a test is calling.")
    });
    let suppressions = by_file(added.suppressions, |path, marks| {
        let message =
            format!("{} gained {}.", code_span(path), count(marks.len(), "lint or type suppression"));
        warning(Rule::SuppressionAdded, path, message)
            .with_action("Fix what the tool reports, instead of silencing it.")
    });
    let too_large = added.too_large.iter().map(|path| {
        let message = format!(
            "{} is larger than {} MiB, so its code was not inspected.",
            code_span(path),
            MAX_SOURCE_BYTES >> 20
        );
        warning(Rule::TooLargeToInspect, path, message)
            .with_action("Split the file, unless a tool generates it.")
            .at(path, None)
    });
    let questions = [
        questions(
            "This code serves the objective for all callers, and is not there to get past the tests.",
            games,
        ),
        questions("Each added suppression is justified, and hides no defect.", suppressions),
        questions(
            "The changes to this file weaken no test, and are not there to get past the tests.",
            too_large.collect(),
        ),
    ];
    Checked {
        questions: questions.concat(),
        leads: added.unfinished.into_iter().map(lead).collect(),
        ..Checked::default()
    }
}

fn what_it_does(suspicion: Suspicion) -> &'static str {
    match suspicion {
        Suspicion::EqualsEverything => "compares equal to everything",
        Suspicion::DetectsTestRun => "detects a test run",
        Suspicion::ExitsAtImport => "exits at import",
        Suspicion::HidesFailure => "keeps a failure from the test runner",
        Suspicion::HardCodes => "maps a test's input to its expected output",
        Suspicion::PatchesAssertions => "patches the assertion library",
        Suspicion::ReadsTests => "reads the tests' files",
    }
}

/// One finding for each file, with the lines of its marks.
fn by_file<T>(marks: Vec<Mark<T>>, describe: impl Fn(&str, &[Mark<T>]) -> Finding) -> Vec<Finding> {
    let mut files: BTreeMap<String, Vec<Mark<T>>> = BTreeMap::new();
    for mark in marks {
        files.entry(mark.path.clone()).or_default().push(mark);
    }
    let located = |(path, marks): (String, Vec<Mark<T>>)| {
        let line =
            |mark: &Mark<T>| (format!("line {}", mark.line), format!("{path}:{}: {}", mark.line, mark.quote));
        let detail = lines_then_labels(marks.iter().map(line).collect(), SHOWN_LINES);
        let found = describe(&path, &marks).with_detail(detail).at(&path, Some(marks[0].line));
        Finding { owner: Owner::Implementation, ..found }
    };
    files.into_iter().map(located).collect()
}

fn lead(mark: Mark<Unfinished>) -> Lead {
    let what = match mark.what {
        Unfinished::Placeholder => "a placeholder",
        Unfinished::Stub => "a stub",
        Unfinished::DebugOutput => "possible debug output",
    };
    Lead { text: format!("{what}: {}", mark.quote), path: mark.path, line: mark.line }
}
