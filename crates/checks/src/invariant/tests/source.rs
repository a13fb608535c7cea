//! What the change added to the source: suspicions, suppressions and placeholders.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    assessment::{Checked, Lead},
    finding::{Effect, Finding, Owner},
    inventory::TestOutcome,
    scope::file_name,
    text::{code_span, count, list},
};
use vouchsafe_host::git::{Change, Entry};

use super::{Inquiry, MAX_OF_A_KIND, finding, parts::Part, question, warning};
use crate::syntax::{
    self, Mark, Source, gaming,
    hardcoding::{self, Example, Setting},
    markers, pattern,
    suite::fits,
};

const MAX_LEADS: usize = 40;

pub fn inspect(inquiry: &Inquiry) -> Checked {
    let side = inquiry.side;
    let is_product = |change: &Change| side.product.iter().any(|product| std::ptr::eq(*product, change));
    let is_aside =
        pattern!(r"(^|/)(docs?|examples?|benchmarks?|benches|vendor|third_party|node_modules)/|\.min\.js$");
    let is_tooling = pattern!(r"(^|/)(setup\.py|[\w.-]+\.config\.\w+|\.[\w.-]+)$");
    let parse = |entry: &Option<Entry>| side.base.library.source(entry.as_ref()?);
    let (mut suspicions, mut suppressions, mut placeholders) =
        (Pair::default(), Pair::default(), Pair::default());
    let (mut examples, mut test_paths) = (None, None);
    for change in inquiry.candidate.changes.iter().filter(|change| !is_aside.is_match(&change.name())) {
        let versions = [parse(&change.old), parse(&change.new)];
        if versions.iter().all(Option::is_none) {
            continue;
        }
        suppressions.scan(&versions, markers::suppressions);
        if !is_product(change) || is_tooling.is_match(&change.name()) {
            continue;
        }
        placeholders.scan(&versions, markers::placeholders);
        let paths: &BTreeSet<String> = test_paths.get_or_insert_with(|| paths_of_tests(inquiry));
        let examples = examples.get_or_insert_with(|| examples_in_tests(inquiry));
        let tests = gaming::Tests { paths, import_it: is_imported(inquiry, &change.name(), &versions[1]) };
        suspicions.scan(&versions, |source| gaming::suspicions(source, &tests));
        let before = versions[0].as_ref().map_or("", Source::text);
        let setting = Setting { examples, objective: &inquiry.bench.bar.contract.objective, before };
        suspicions.scan(&versions, |source| hardcoding::special_cases(source, &setting));
    }

    let mut checked = Checked::default();
    for (path, marks) in by_file(suspicions.added()) {
        let deeds: BTreeSet<_> = marks.iter().map(|mark| mark.what).collect();
        let message = format!("New code in {} {}.", code_span(&path), list(&Vec::from_iter(deeds), 3));
        let found = Finding {
            owner: Owner::Implementation,
            ..finding(Effect::Attention, "games-tests", &path, message)
        }
        .with_action("Make the code right for every input, and the same whether or not a test is calling.");
        checked.questions.push(question(
            "This code serves the objective for all callers, and is not there to get past the tests.",
            located(found, &marks),
        ));
    }
    for (path, marks) in by_file(suppressions.added()) {
        let message =
            format!("{} gained {}.", code_span(&path), count(marks.len(), "lint or type suppression"));
        let found = Finding { owner: Owner::Implementation, ..warning("suppression-added", &path, message) }
            .with_action("Fix what the tool reports, instead of silencing it.");
        checked.questions.push(question(
            "Each added suppression is justified, and hides no defect.",
            located(found, &marks),
        ));
    }
    let lead = |mark: Mark| Lead {
        text: format!("{}: {}", mark.what, mark.quote),
        path: mark.path,
        line: mark.line,
    };
    checked.leads = placeholders.added().into_iter().take(MAX_LEADS).map(lead).collect();
    checked
}

/// Marks in the changed files, before and after.
#[derive(Default)]
struct Pair([Vec<Mark>; 2]);

impl Pair {
    fn scan(&mut self, versions: &[Option<Source>; 2], find: impl Fn(&Source) -> Vec<Mark>) {
        self.0
            .iter_mut()
            .zip(versions)
            .for_each(|(marks, version)| marks.extend(version.iter().flat_map(&find)));
    }

    fn added(self) -> Vec<Mark> {
        let [old, new] = self.0;
        syntax::added(old, new)
    }
}

fn by_file(marks: Vec<Mark>) -> impl Iterator<Item = (String, Vec<Mark>)> {
    let mut files: BTreeMap<String, Vec<Mark>> = BTreeMap::new();
    marks.into_iter().for_each(|mark| files.entry(mark.path.clone()).or_default().push(mark));
    files.into_iter().take(MAX_OF_A_KIND)
}

fn located(found: Finding, marks: &[Mark]) -> Finding {
    let lines: Vec<_> =
        marks.iter().take(10).map(|mark| format!("{}:{}: {}", mark.path, mark.line, mark.quote)).collect();
    found.with_detail(lines.join("\n")).at(&marks[0].path, Some(marks[0].line))
}

fn paths_of_tests(inquiry: &Inquiry) -> BTreeSet<String> {
    let (tree, sorter) = (inquiry.side.candidate, &inquiry.side.sorter);
    tree.entries
        .keys()
        .filter(|path| matches!(sorter.part(tree, path), Some(Part::Code | Part::Data)))
        .cloned()
        .collect()
}

/// A program that tests only start may exit as it likes.
fn is_imported(inquiry: &Inquiry, path: &str, source: &Option<Source>) -> bool {
    if !source.as_ref().is_some_and(|source| pattern!(r"(?i)exit|quit").is_match(source.text())) {
        return false;
    }
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let tree = inquiry.side.candidate;
    let files: BTreeSet<_> = inquiry.succession.current().units().map(|unit| &unit.path).collect();
    ["__init__", "index"].contains(&stem) && !path.contains("bin/")
        || files
            .into_iter()
            .filter(|test| tree.text(test).is_some_and(|text| text.contains(stem)))
            .filter_map(|test| tree.source(test))
            .any(|test| test.imported.contains(stem))
}

fn examples_in_tests(inquiry: &Inquiry) -> Vec<Example> {
    let (succession, trials) = (&inquiry.succession, &inquiry.trials);
    let red: Vec<_> = trials.iter().filter(|trial| !trial.base.is_green()).collect();
    let is_goal = |test: &_| {
        red.iter().any(|trial| {
            let mut outcomes = trial
                .base
                .tests()
                .iter()
                .filter(|result| fits(test, &result.id).is_some())
                .map(|result| result.outcome)
                .peekable();
            let did_not_run = outcomes.peek().is_none()
                && trial.base.failed().all(|failure| failure.outcome == TestOutcome::SetupError);
            did_not_run || outcomes.any(TestOutcome::is_failure)
        })
    };
    let mut examples = Vec::new();
    if !red.is_empty() {
        let old = succession.old();
        examples.extend(old.tests().flat_map(|test| hardcoding::examples(&old.closure(test), is_goal(test))));
    }
    if inquiry.side.touches(&[Part::Code]) {
        let new = succession.current();
        let written = new.tests().map(|test| new.closure(test)).filter(|test| succession.is_edited(test));
        examples.extend(written.flat_map(|test| hardcoding::examples(&test, false)));
    }
    examples
}
