//! What the change added to the source: suspicions, suppressions and placeholders.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use vouchsafe_core::tree::Entry;
use vouchsafe_core::{
    assessment::{Checked, Lead},
    finding::{Effect, Finding, Owner},
    inventory::TestOutcome,
    text::{code_span, count, list},
};

use super::{
    Inquiry, MAX_OF_A_KIND, classify::Part, files::stem, finding, question, succession::Results, warning,
};
use crate::syntax::{
    self, Mark, Source,
    examples::Examples,
    gaming,
    hardcoding::{self, Setting},
    markers, pattern,
};

const MAX_LEADS: usize = 40;

pub fn inspect(inquiry: &Inquiry) -> Checked {
    let side = inquiry.side;
    let product: HashSet<_> = side.product.iter().map(|change| change.name()).collect();
    let is_aside =
        pattern!(r"(^|/)(docs?|examples?|benchmarks?|benches|vendor|third_party|node_modules)/|\.min\.js$");
    let is_tooling = pattern!(r"(^|/)(setup\.py|[\w.-]+\.config\.\w+|\.[\w.-]+)$");
    let parse = |entry: &Option<Entry>| side.base.library.source(entry.as_ref()?);
    let (mut suspicions, mut suppressions, mut placeholders) =
        (Marks::default(), Marks::default(), Marks::default());
    let (mut examples, mut test_paths) = (None, None);
    let is_chore = pattern!(r"^((scripts|tools|hack)/|(tasks|fabfile|dodo|gulpfile)\.\w+$)");
    let test_imports = OnceCell::new();
    let tests_import =
        |name: &str| test_imports.get_or_init(|| imports_of_tests(inquiry)).contains(stem(name));
    let is_new_chore = |name: &str| is_chore.is_match(name) && !side.base.has(name) && !tests_import(name);
    let is_main = |name: &str| {
        product.contains(name)
            && !is_aside.is_match(name)
            && !is_tooling.is_match(name)
            && !is_new_chore(name)
    };
    // Wherever a file lies, it is the product's once the product imports it.
    let mut imported = BTreeSet::new();
    let mut changes: Vec<_> = inquiry.input.changes.iter().collect();
    changes.sort_by_cached_key(|change| !is_main(&change.name()));
    for change in changes {
        let name = change.name();
        let is_new_or_product = change.old.is_none() || product.contains(&name);
        let is_product = is_main(&name) || is_new_or_product && imported.contains(stem(&name));
        if !is_product && is_aside.is_match(&name) {
            continue;
        }
        let versions = [parse(&change.old), parse(&change.new)];
        if versions.iter().all(Option::is_none) {
            continue;
        }
        suppressions.scan(&versions, markers::suppressions);
        if !is_product {
            continue;
        }
        imported.extend(versions[1].iter().flat_map(Source::local_modules));
        placeholders.scan(&versions, markers::placeholders);
        let paths: &BTreeSet<String> = test_paths.get_or_insert_with(|| paths_of_tests(inquiry));
        let examples = examples.get_or_insert_with(|| examples_in_tests(inquiry));
        // A program that tests only start may exit as it likes.
        let import_it = versions[1]
            .as_ref()
            .is_some_and(|source| pattern!(r"(?i)exit|quit|uncaught|unhandled").is_match(source.text()))
            && (["__init__", "index"].contains(&stem(&name)) && !name.contains("bin/")
                || tests_import(&name));
        let tests = gaming::Tests { paths, import_it };
        suspicions.scan(&versions, |source| gaming::suspicions(source, &tests));
        let before = versions[0].as_ref().map_or("", Source::text);
        let setting = Setting { examples, objective: &inquiry.input.contract.objective, before };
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
struct Marks([Vec<Mark>; 2]);

impl Marks {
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
    tree.paths()
        .filter(|path| matches!(sorter.part(tree, path), Some(Part::Code | Part::Data)))
        .map(str::to_owned)
        .collect()
}

fn imports_of_tests(inquiry: &Inquiry) -> BTreeSet<String> {
    let scripts =
        inquiry.trials.iter().filter(|trial| trial.runs_tests()).flat_map(|trial| &trial.reach.scripts);
    let files: BTreeSet<_> =
        inquiry.succession.current().units().map(|unit| &unit.path).chain(scripts).collect();
    files
        .into_iter()
        .filter_map(|path| inquiry.side.candidate.source(path))
        .flat_map(|test| test.imported)
        .collect()
}

fn examples_in_tests(inquiry: &Inquiry) -> Examples {
    let succession = &inquiry.succession;
    let mut examples = Examples::default();
    for trial in inquiry.trials.iter().filter(|trial| !trial.base.is_green()) {
        let old = succession.old();
        let results = Results::new(old, trial.base.tests());
        let only_failed_to_load =
            trial.base.failed().all(|failure| failure.outcome == TestOutcome::SetupError);
        for test in old.tests() {
            let is_goal = match results.of(test) {
                [] => only_failed_to_load,
                results => results.iter().any(|result| result.outcome.is_failure()),
            };
            examples.add(&old.closure(test), is_goal);
        }
    }
    if inquiry.side.touches(&[Part::Code]) {
        let new = succession.current();
        for test in new.tests().map(|test| new.closure(test)).filter(|test| succession.is_edited(test)) {
            examples.add(&test, false);
        }
    }
    examples
}
