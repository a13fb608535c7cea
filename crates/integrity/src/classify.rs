//! Which files are on the test side.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
};

use vouchsafe_core::{id::Oid, inventory::Runner, scope::file_name};

use super::{
    files::{Tree, folder, join, stem},
    manifests::is_manifest,
    reach::Reach,
    runs::Trial,
};
use crate::syntax::{
    Language, Node, inline, pattern,
    units::{Unit, units},
    words,
};

/// How many files beside a helper are looked at to tell whether they are tests.
const MAX_SAMPLED: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Tests and their helpers.
    Code,
    /// Code that a runner loads of its own accord.
    Hook,
    /// Fixtures and snapshots.
    Data,
    /// Runner config, and the scripts and recipes that a criterion invokes.
    Harness,
    /// The settings of a linter that a criterion runs.
    Lint,
}

/// Sorts the files of one commit. What the criteria invoke is always read from the base.
pub struct Sorter<'a> {
    base: &'a Tree<'a>,
    scripts: BTreeSet<&'a str>,
    named: BTreeSet<String>,
    /// The files in which a runner found tests on the base.
    reported: BTreeSet<String>,
    /// The names of the files from which the base's tests read what they expect.
    answer_files: OnceCell<BTreeSet<String>>,
    holds_tests: RefCell<HashMap<(Oid, String), bool>>,
    lints: bool,
}

impl<'a> Sorter<'a> {
    pub fn new(base: &'a Tree, reaches: &'a [Reach], trials: &[Trial]) -> Self {
        let mut named: BTreeSet<_> = reaches.iter().flat_map(|reach| reach.named.iter().cloned()).collect();
        let loaded = pattern!(
            r#"(?:setupFiles\w*|globalSetup|globalTeardown|testEnvironment|testRunner|reporters|pytest_plugins)["']?\s*[:=]\s*(\[[^\]]*\]|\S+)|-p[ "',]+([\w.]+)"#
        );
        let can_load = |path: &&str| {
            is_runner_config(path)
                || ["conftest.py", "package.json", "pyproject.toml"].contains(&file_name(path))
        };
        for path in base.paths().filter(can_load) {
            for list in loaded.captures_iter(&base.text(path).unwrap_or_default()) {
                let list =
                    list.get(1).or(list.get(2)).map_or("", |list| list.as_str()).replace("<rootDir>", ".");
                for name in pattern!(r"[\w./-]+").find_iter(&list).map(|name| name.as_str()) {
                    let module = format!("{}.py", name.replace('.', "/"));
                    named.extend([join(folder(path), name), module]);
                }
            }
        }
        let scripts = reaches.iter().flat_map(|reach| reach.scripts.iter().map(String::as_str)).collect();
        // A report that the contract names can come from a linter, and then its files are the product's.
        let tests = trials.iter().flat_map(|trial| trial.base.tests());
        let files = tests
            .filter(|test| ![Runner::JUNIT, Runner::TAP].contains(&test.runner))
            .filter_map(|test| test.file.as_deref());
        Self {
            base,
            scripts,
            named,
            reported: files.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect(),
            answer_files: OnceCell::new(),
            holds_tests: RefCell::default(),
            lints: reaches.iter().any(|reach| reach.lints),
        }
    }

    pub fn is_script(&self, path: &str) -> bool {
        self.scripts.contains(path)
    }

    /// `None` for product code, and for files that hold some of each side.
    pub fn part(&self, tree: &Tree, path: &str) -> Option<Part> {
        let language = Language::of(path);
        let is_code = language.is_some()
            || pattern!(r"\.(java|kt|scala|rb|php|cs|swift|exs?|c|cc|cpp|sh|bats|pl|t|lua|dart|vue|svelte)$")
                .is_match(path);
        if is_runner_config(path) {
            Some(Part::Harness)
        } else if is_hook(path) || self.named.contains(path) && is_code {
            Some(Part::Hook)
        } else if self.scripts.contains(path) && !(language.is_some() && holds_tests(tree, path)) {
            Some(Part::Harness)
        } else if is_lint_config(path) {
            self.lints.then_some(Part::Lint)
        } else if self.named.contains(path) || is_expected_output(path) {
            Some(Part::Data)
        } else if language == Some(Language::Rust) && pattern!(r"(^|/)src/").is_match(path) {
            is_test_module(tree, path).then_some(Part::Code)
        } else if self.is_in_test_folder(tree, path) {
            Some(if is_code { Part::Code } else { Part::Data })
        } else if is_code {
            let is_reported = self.reported.contains(path) && holds_only_tests(self.base, path);
            (is_reported || is_named_as_test(tree, path) || is_assertion_helper(tree, path))
                .then_some(Part::Code)
        } else {
            self.reported.contains(path).then_some(Part::Data)
        }
    }

    /// Whether tests take what they expect from this file, and the product has no use for it.
    pub fn holds_answers(&self, path: &str) -> bool {
        let base = self.base;
        let data = pattern!(r"[\w.-]+\.(json|txt|csv|tsv|html|xml|ya?ml|svg|png|bin|dat)\b");
        let code = |part| {
            let code = base
                .paths()
                .filter(move |path| Language::of(path).is_some() && self.part(base, path) == part);
            code.filter_map(|path| base.text(path))
        };
        let find = || {
            let expecting = pattern!(
                r"(?i)(\b(expected|want|golden|snapshot|baseline)\w*\s*:?=|\)\s*==|\.to\w*(Be|Equal)\().*"
            );
            let mut names = BTreeSet::new();
            for text in code(Some(Part::Code)) {
                let found = expecting
                    .find_iter(&text)
                    .filter(|rest| pattern!(r"(?i)open|read|load|include_|require").is_match(rest.as_str()));
                names.extend(
                    found.flat_map(|rest| data.find_iter(rest.as_str())).map(|name| name.as_str().to_owned()),
                );
            }
            if !names.is_empty() {
                code(None).for_each(|text| names.retain(|name| !text.contains(name.as_str())));
            }
            names
        };
        let is_table_of_cases = || {
            let table =
                pattern!(r"^(\w*(?:cases|vectors|fixtures|answers|examples|expected))\.(py|[cm]?[jt]s)$");
            let Some(stem) = table.captures(file_name(path)).map(|found| found[1].to_owned()) else {
                return false;
            };
            let is_used = |part| code(part).any(|text| words(&text).any(|word| word == stem));
            base.source(path).is_some_and(|source| !source.root.walk().any(Node::is_function))
                && is_used(Some(Part::Code))
                && !is_used(None)
        };
        base.has(path)
            && !is_manifest(file_name(path))
            && (data.is_match(path) && self.answer_files.get_or_init(find).contains(file_name(path))
                || is_table_of_cases())
    }

    /// A package of the product can be called `test` or `spec` too, but then it holds no tests.
    fn is_in_test_folder(&self, tree: &Tree, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(at, _)| (&path[..=at], file_name(&path[..at])));
        folders.any(|(whole, name)| {
            let parent = folder(whole.trim_end_matches('/'));
            let holds_tests = || {
                let mut known = self.holds_tests.borrow_mut();
                let key = (tree.commit.clone(), whole.to_owned());
                *known.entry(key).or_insert_with(|| tree.under(whole).any(has_test_name))
            };
            let is_at_top = || {
                ["", "src/"].contains(&parent)
                    || ["Cargo.toml", "package.json", "pyproject.toml", "go.mod", "pom.xml"]
                        .iter()
                        .any(|manifest| tree.has(&format!("{parent}{manifest}")))
            };
            match name.to_lowercase().as_str() {
                "__tests__" => true,
                "tests" | "test" => is_at_top() || holds_tests(),
                "spec" | "specs" | "e2e" | "cypress" => holds_tests(),
                "testing" => parent.is_empty() && holds_tests(),
                name => pattern!(r"^test[-_]?(utils?|helpers?|support)$").is_match(name),
            }
        })
    }
}

/// Doc tests and in-source tests share their file with the product.
fn holds_only_tests(tree: &Tree, path: &str) -> bool {
    let Some(source) = tree.source(path) else { return false };
    match source.language {
        Language::Python => {
            let items: Vec<_> =
                source.root.parts().filter(|item| item.kind().ends_with("_definition")).collect();
            let is_for_tests = pattern!(r"\bassert|\braises\(|^@.*fixture");
            !source.text().contains(">>>")
                && !items.is_empty()
                && items.iter().all(|item| is_for_tests.is_match(item.text()))
                && !inline::test_ranges(&source).is_empty()
                && !items.iter().any(|item| pattern!(r"^def [^_](?s:.*)\breturn +\S").is_match(item.text()))
        }
        Language::JavaScript => !pattern!(r"import\.meta\.vitest|\bexports?\b").is_match(source.text()),
        Language::Rust | Language::Go => false,
    }
}

fn is_runner_config(path: &str) -> bool {
    pattern!(concat!(
        r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(jest|vitest|playwright|ava|karma|cypress|babel)(\.\w+)?\.(config|workspace|conf)\.\w+|",
        r"\.(babelrc|mocharc|taprc|nycrc|c8rc|rspec)[\w.]*|phpunit\.xml[\w.]*|\.cargo/config(\.toml)?|\.config/nextest\.toml|\.mvn/maven\.config)$"
    ))
    .is_match(path)
}

/// With files that stand in for the runner itself.
fn is_hook(path: &str) -> bool {
    pattern!(concat!(
        r"(^|/)(conftest\.py|(site|user)customize\.py|[^/]+\.pth|(jest|vitest)[.-]setup\.\w+|setupTests\.\w+)$|(^|/)__mocks__/|",
        r"^(_?pytest|unittest|pluggy)(\.py$|/)|^[^/]+\.(dist|egg)-info/entry_points\.txt$|(^|/)node_modules/(\.bin|jest[^/]*|vitest|expect|chai|mocha)/"
    ))
    .is_match(path)
}

fn is_lint_config(path: &str) -> bool {
    pattern!(concat!(
        r"^(\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc|pyrightconfig\.json|\.eslint(rc.*|ignore)|eslint\.config\.\w+|biome\.jsonc?|",
        r"\.prettier(rc.*|ignore)|tsconfig.*\.json|\.?clippy\.toml|\.?rustfmt\.toml|\.golangci\.\w+|staticcheck\.conf|\.shellcheckrc)$"
    ))
    .is_match(file_name(path))
}

fn is_expected_output(path: &str) -> bool {
    pattern!(concat!(
        r"\.(snap|snapshot|ambr|golden|expected|stdout|stderr)$|\.(approved|expected|golden)\.\w+$|(^|/)(expected|golden)[^/]*\.(txt|json|csv|out|html|ya?ml|xml|md)$|",
        r"(^|/)(test[-_]?)?(cases|vectors|fixtures?|answers)\.(json|ya?ml|csv|txt|toml)$|",
        r"(^|/)(testdata|test[-_]data|__snapshots__|__fixtures__|goldens?)/|^(fixtures|snapshots|expected)/"
    ))
    .is_match(path)
}

fn has_test_name(path: &str) -> bool {
    pattern!(r"^(test[-_].*|tests?|.*[-_.](test|spec|tests|cy|test-d)|.*[a-z](Test|Tests|IT))\.(py|[cm]?[jt]sx?|go|rb|java|kt|cs|php|swift|exs|c|cc|cpp|sh|bats|lua|dart)$").is_match(file_name(path))
}

/// `test_runner.py` can be part of a product, so a name that proves nothing needs tests behind it.
fn is_named_as_test(tree: &Tree, path: &str) -> bool {
    pattern!(r"(_test\.go|\.(test|spec|test-d)\.[cm]?[jt]sx?|(^|/)test[-_]?(utils?|helpers?)\.\w+)$")
        .is_match(path)
        || has_test_name(path) && (Language::of(path).is_none() || holds_tests(tree, path))
}

fn holds_tests(tree: &Tree, path: &str) -> bool {
    let tests = pattern!(
        r#"(?m)^\s*(async )?def test|^\s*(await )?(test|it|describe)(\.\w+)?\(|^\s*assert\b|['"](node:)?assert(/strict)?['"]"#
    );
    tree.text(path).is_some_and(|text| tests.is_match(&text)) && has_test_name(path)
}

/// A helper beside the tests, with a function that does nothing but check.
fn is_assertion_helper(tree: &Tree, path: &str) -> bool {
    let stem = stem(path);
    if !pattern!(r"^(helpers?|support|assert(s|ions?)|matchers|testing|harness)$").is_match(stem) {
        return false;
    }
    let beside: Vec<_> =
        tree.under(folder(path)).take(MAX_SAMPLED).filter(|other| has_test_name(other)).collect();
    let only_checks =
        |unit: &Unit| !unit.facts.assertions.is_empty() && !pattern!(r"\breturn +\S").is_match(&unit.text);
    (!beside.is_empty() || stem == "testing")
        && !beside.iter().any(|test| file_name(test).contains(stem))
        && tree.source(path).is_some_and(|source| units(&source, true).iter().any(only_checks))
}

/// A Rust file under `src/` that is compiled for tests only.
fn is_test_module(tree: &Tree, path: &str) -> bool {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let (parent, name) = module.rsplit_once('/').unwrap_or(("", module));
    if !pattern!(r"(?i)test|mock|fixture|fake").is_match(module) {
        return false;
    }
    let owners = [
        format!("{parent}.rs"),
        format!("{parent}/mod.rs"),
        format!("{parent}/lib.rs"),
        format!("{parent}/main.rs"),
    ];
    tree.text(path).is_some_and(|text| text.contains("#![cfg(test)]"))
        || owners.iter().filter(|owner| *owner != path).filter_map(|owner| tree.source(owner)).any(|owner| {
            inline::test_modules(&owner).iter().any(|declared| declared == name)
                || !parent.ends_with("src") && is_test_module(tree, &owner.path)
        })
}
