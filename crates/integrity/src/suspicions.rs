//! What the change added to the source: code that games the tests, suppressions and unfinished work.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap, HashSet},
};

use tracing::debug;
use vouchsafe_core::{inventory::TestOutcome, pattern, scope::file_name, tree::Change};

use crate::{
    classify::Kind,
    context::Context,
    languages::{self, KnownTests, Source, Suspicion},
    paths::{folder, stem},
    suites::Results,
    syntax::{
        gaming,
        hardcoding::{self, Examples, Setting},
        marks::{self, Mark, Unfinished},
    },
};

#[derive(Debug, Default)]
pub struct Added {
    pub suspicions: Vec<Mark<Suspicion>>,
    pub suppressions: Vec<Mark<()>>,
    pub unfinished: Vec<Mark<Unfinished>>,
    /// The changed source files that are too large to parse.
    pub too_large: Vec<String>,
}

pub fn inspect(context: &Context) -> Added {
    let side = context.side;
    let imports = Imports::new(context);
    let (test_paths, examples) = (OnceCell::new(), OnceCell::new());
    let (mut suspicions, mut suppressions, mut unfinished) = (Marks::new(), Marks::new(), Marks::new());
    let mut too_large = Vec::new();
    for change in context
        .input
        .changes
        .iter()
        .filter(|change| change.entries().any(|it| languages::of(&it.name()).is_some()))
    {
        let path = change.name();
        let is_product = imports.is_product(change);
        if !is_product && side_folder(&path).is_some() {
            debug!(path, "not inspected, since neither the product nor its tests import it");
            continue;
        }
        let versions = [&change.old, &change.new].map(|entry| side.files.source(entry.as_ref()?));
        if change.new.as_ref().is_some_and(|new| new.is_file() && side.files.text(new).is_none()) {
            too_large.push(path.clone());
        }
        suppressions.scan(&versions, marks::suppressions);
        if !is_product {
            continue;
        }
        unfinished.scan(&versions, marks::unfinished);
        // A program that tests only start may exit as it likes.
        let import_file =
            &|| is_entry_file(&path) && !path.contains("bin/") || imports.by_tests().contains(stem(&path));
        let tests = KnownTests { paths: test_paths.get_or_init(|| paths_of_tests(context)), import_file };
        suspicions.scan(&versions, |source| gaming::suspicions(source, &tests));
        let setting = Setting {
            examples: examples.get_or_init(|| examples_in_tests(context)),
            objective: &context.input.project.contract.objective,
            before: versions[0].as_ref().map_or("", Source::text),
        };
        suspicions.scan(&versions, |source| hardcoding::special_cases(source, &setting));
    }
    Added {
        suspicions: suspicions.added(),
        suppressions: suppressions.added(),
        unfinished: unfinished.added(),
        too_large,
    }
}

/// Marks in the changed files, before and after.
struct Marks<T>([Vec<Mark<T>>; 2]);

impl<T: PartialEq> Marks<T> {
    fn new() -> Self {
        Self([Vec::new(), Vec::new()])
    }

    fn scan(&mut self, versions: &[Option<Source>; 2], find: impl Fn(&Source) -> Vec<Mark<T>>) {
        for (marks, version) in self.0.iter_mut().zip(versions) {
            marks.extend(version.iter().flat_map(&find));
        }
    }

    fn added(self) -> Vec<Mark<T>> {
        let [old, new] = self.0;
        marks::added(old, new)
    }
}

/// The name of the folder that usually keeps a file out of the product, if it is in one.
fn side_folder(path: &str) -> Option<&str> {
    let side_folder =
        pattern!(r"(?:^|/)(docs?|examples?|benchmarks?|benches|vendor|third_party|node_modules)/");
    Some(side_folder.captures(path)?.get(1)?.as_str())
}

fn is_entry_file(path: &str) -> bool {
    languages::of(path).is_some_and(|language| language.words().entry_files.matches(stem(path)))
}

/// Wherever a file lies and whatever it is called, it is part of the product once the product imports it.
struct Imports<'a, 'c> {
    context: &'a Context<'c>,
    /// The changed files that are classified as product.
    product: HashSet<String>,
    by_tests: OnceCell<BTreeSet<String>>,
    by_changed_product: OnceCell<Vec<(String, BTreeSet<String>)>>,
    /// The answers of `product_imports`.
    known: RefCell<HashMap<String, bool>>,
}

impl<'a, 'c> Imports<'a, 'c> {
    fn new(context: &'a Context<'c>) -> Self {
        let product = context.side.product.iter().map(|change| change.name()).collect();
        Self {
            context,
            product,
            by_tests: OnceCell::new(),
            by_changed_product: OnceCell::new(),
            known: RefCell::default(),
        }
    }

    fn is_product(&self, change: &Change) -> bool {
        let path = change.name();
        if !self.product.contains(&path) {
            return change.old.is_none() && self.changed_product_imports(&path);
        }
        match self.usually_apart(&path) {
            Some(name) => self.by_tests().contains(name) || self.product_imports(name),
            None => true,
        }
    }

    /// For documentation, examples and the project's own tooling, the name that an import of them would have.
    fn usually_apart<'p>(&self, path: &'p str) -> Option<&'p str> {
        let is_tooling =
            languages::of(path).is_some_and(|it| it.words().tooling_files.matches(file_name(path)));
        let is_new_script =
            pattern!(r"^(scripts|tools|hack)/").is_match(path) && !self.context.side.base.has(path);
        match side_folder(path) {
            None if is_tooling || is_new_script => languages::identifiers(file_name(path)).next(),
            name => name,
        }
    }

    /// Every word in the imports of the tests, and of the scripts that run them.
    fn by_tests(&self) -> &BTreeSet<String> {
        self.by_tests.get_or_init(|| {
            let Context { criteria, suites, side, .. } = self.context;
            let scripts = criteria.iter().filter(|it| it.may_run_tests()).flat_map(|it| &it.invoked.scripts);
            let files: BTreeSet<_> =
                suites.on_candidate().units().map(|unit| &unit.path).chain(scripts).collect();
            files
                .into_iter()
                .filter_map(|path| side.candidate.source(path))
                .flat_map(|test| test.imported)
                .collect()
        })
    }

    /// Whether any file that is plainly product has this word in an import.
    fn product_imports(&self, word: &str) -> bool {
        let (tree, classifier) = (self.context.side.candidate, self.context.side.classifier);
        let imports = |path: &str| {
            languages::of(path).is_some()
                && self.usually_apart(path).is_none()
                && tree.text(path).is_some_and(|text| text.contains(word))
                && classifier.kind(tree, path).is_none()
                && tree.source(path).is_some_and(|source| source.imported.contains(word))
        };
        *self.known.borrow_mut().entry(word.to_owned()).or_insert_with(|| tree.paths().any(imports))
    }

    /// A new file on the test side needs a changed file to import it. Helpers have common names, so its folder
    /// must be named too.
    fn changed_product_imports(&self, path: &str) -> bool {
        let importers = self.by_changed_product.get_or_init(|| {
            let paths = self.product.iter().filter(|path| self.usually_apart(path).is_none());
            paths
                .filter_map(|path| Some((path.clone(), self.context.side.candidate.source(path)?.imported)))
                .collect()
        });
        let parent = file_name(folder(path).trim_end_matches('/'));
        importers.iter().any(|(importer, words)| {
            words.contains(stem(path))
                && (folder(importer) == folder(path) || parent.is_empty() || words.contains(parent))
        })
    }
}

fn paths_of_tests(context: &Context) -> BTreeSet<String> {
    let (tree, classifier) = (context.side.candidate, context.side.classifier);
    let tests =
        tree.paths().filter(|path| matches!(classifier.kind(tree, path), Some(Kind::Code | Kind::Data)));
    tests.map(str::to_owned).collect()
}

fn examples_in_tests(context: &Context) -> Examples {
    let suites = &context.suites;
    let mut examples = Examples::default();
    for base in context.criteria.iter().map(|criterion| &criterion.base).filter(|base| !base.is_green()) {
        let old = suites.on_base();
        let results = Results::new(old, base.tests());
        let only_failed_to_load = base.failed().all(|failure| failure.outcome == TestOutcome::SetupError);
        for test in old.tests() {
            let failed_on_base = match results.of(test) {
                [] => only_failed_to_load,
                results => results.iter().any(|result| result.outcome.is_failure()),
            };
            examples.add(&old.code_of(test), failed_on_base);
        }
    }
    if context.side.touches(&[Kind::Code]) {
        let new = suites.on_candidate();
        for test in new.tests().map(|test| new.code_of(test)).filter(|test| suites.is_edited(test)) {
            examples.add(&test, false);
        }
    }
    examples
}
