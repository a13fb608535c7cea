//! Which files are on the test side, and why.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use vouchsafe_core::{
    id::CommitId,
    pattern,
    scope::{PathGlobs, file_name},
    toolchain::FileKind,
};

use crate::{
    files::Tree,
    harness::invoked::Invoked,
    languages,
    paths::{folder, join, stem},
    syntax::units::{Unit, units},
    tools::Tools,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Tests and their helpers.
    Code,
    /// Code that a runner loads without being told to.
    Hook,
    /// Fixtures and snapshots.
    Data,
    /// Runner config, and the scripts and recipes that a criterion invokes.
    Harness,
    /// The settings of a linter that a criterion runs.
    Lint,
}

/// Why a file, or a part of it, is on the test side.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// This pattern of `[project] tests` covers it.
    Setting(String),
    TestFolder(String),
    TestName,
    /// Its language compiles it for tests only.
    TestOnly,
    /// A runner found tests in it on the base.
    Reported,
    AssertionHelper,
    ExpectedOutput,
    /// Tests take what they expect from it, and the product has no use for it.
    HoldsAnswers,
    /// A command or a runner's config names it.
    Named,
    Hook,
    RunnerConfig,
    Script,
    LintConfig,
    EmbeddedTests,
    TestKeys,
    Recipes,
}

/// What the criteria invoke is always read from the base, whichever commit a file is in.
pub struct Classifier<'a> {
    base: &'a Tree<'a>,
    tools: &'a Tools<'a>,
    /// The patterns of `[project] tests`, each as it is written.
    setting: Vec<(&'a str, PathGlobs)>,
    scripts: BTreeSet<&'a str>,
    named: BTreeSet<String>,
    reported: BTreeSet<String>,
    lints: bool,
    folders_with_tests: RefCell<HashMap<(CommitId, String), bool>>,
}

impl<'a> Classifier<'a> {
    /// `reported` has the files in which a runner found tests on the base.
    pub fn new(
        base: &'a Tree,
        tools: &'a Tools,
        setting: &'a [String],
        invoked: &'a [Invoked],
        reported: BTreeSet<String>,
    ) -> Self {
        let mut named: BTreeSet<_> =
            invoked.iter().flat_map(|invoked| invoked.named.iter().cloned()).collect();
        for path in base.listing.runner_files(tools).iter() {
            // A placeholder such as `<rootDir>` stands for the config's own folder.
            let config = base.text(path).unwrap_or_default();
            let config = pattern!(r"<\w+>").replace_all(&config, ".");
            for name in
                tools.loaded_in(&config).into_iter().flat_map(|list| pattern!(r"[\w./-]+").find_iter(list))
            {
                named.insert(join(folder(path), name.as_str()));
                named.extend(base.module(name.as_str()));
            }
        }
        let globs = |pattern: &'a String| {
            Some((pattern.as_str(), PathGlobs::new(&[pattern.trim_start_matches('!')]).ok()?))
        };
        Self {
            base,
            tools,
            setting: setting.iter().filter_map(globs).collect(),
            scripts: invoked.iter().flat_map(|invoked| invoked.scripts.iter().map(String::as_str)).collect(),
            named,
            reported,
            lints: invoked.iter().any(|invoked| invoked.lints),
            folders_with_tests: RefCell::default(),
        }
    }

    pub fn is_script(&self, path: &str) -> bool {
        self.scripts.contains(path)
    }

    /// The last pattern of `[project] tests` that covers a file decides.
    fn pattern_for(&self, path: &str) -> Option<&'a str> {
        self.setting.iter().rfind(|(_, globs)| globs.covers(path)).map(|(pattern, _)| *pattern)
    }

    /// The pattern of `[project] tests` which says that no part of a file is a test.
    pub fn excluded_by(&self, path: &str) -> Option<&'a str> {
        self.pattern_for(path).filter(|pattern| pattern.starts_with('!'))
    }

    /// It gives `None` for product code, and for a file that holds some of each side.
    pub fn kind(&self, tree: &Tree, path: &str) -> Option<Kind> {
        self.classify(tree, path).map(|(kind, _)| kind)
    }

    pub fn classify(&self, tree: &Tree, path: &str) -> Option<(Kind, Reason)> {
        match self.pattern_for(path) {
            None => self.by_convention(tree, path),
            Some(pattern) if pattern.starts_with('!') => None,
            Some(pattern) => {
                let kind = self.by_convention(tree, path).map_or(self.code_or_data(path), |(kind, _)| kind);
                Some((kind, Reason::Setting(pattern.to_owned())))
            }
        }
    }

    fn code_or_data(&self, path: &str) -> Kind {
        if self.tools.is_code(path) { Kind::Code } else { Kind::Data }
    }

    pub fn by_convention(&self, tree: &Tree, path: &str) -> Option<(Kind, Reason)> {
        let is = |kind| self.tools.is(kind, path);
        let is_named = self.named.contains(path);
        if is(FileKind::RunnerConfig) {
            Some((Kind::Harness, Reason::RunnerConfig))
        } else if is(FileKind::Hooks) {
            Some((Kind::Hook, Reason::Hook))
        } else if is_named && self.tools.is_code(path) {
            Some((Kind::Hook, Reason::Named))
        } else if self.is_script(path) && !self.holds_tests(tree, path) {
            Some((Kind::Harness, Reason::Script))
        } else if is_named {
            Some((Kind::Data, Reason::Named))
        } else if is(FileKind::ExpectedOutput) {
            Some((Kind::Data, Reason::ExpectedOutput))
        } else if self.lints && is(FileKind::LintConfig) {
            Some((Kind::Lint, Reason::LintConfig))
        } else {
            self.as_test(tree, path).map(|reason| (self.code_or_data(path), reason))
        }
    }

    fn as_test(&self, tree: &Tree, path: &str) -> Option<Reason> {
        let parse = |path: &str| Some(tree.source(path)?.root);
        if let Some(is_test) = languages::of(path).and_then(|language| language.is_test_file(path, &parse)) {
            return is_test.then_some(Reason::TestOnly);
        }
        if let Some(folder) = self.test_folder(tree, path) {
            return Some(Reason::TestFolder(folder.to_owned()));
        }
        let is_reported = self.reported.contains(path);
        if !self.tools.is_code(path) {
            return is_reported.then_some(Reason::Reported);
        }
        // `test_runner.py` can be part of a product, so a name that proves nothing needs tests behind it.
        let is_likely =
            self.has_test_name(path) && languages::of(path).is_none() || self.holds_tests(tree, path);
        let holds_only_tests =
            || self.base.source(path).is_some_and(|it| it.language.holds_only_tests(&it.root));
        if is_likely || self.tools.is(FileKind::Tests, path) {
            Some(Reason::TestName)
        } else if is_reported && holds_only_tests() {
            Some(Reason::Reported)
        } else {
            self.is_assertion_helper(tree, path).then_some(Reason::AssertionHelper)
        }
    }

    /// The outermost test folder around a file.
    pub fn test_folder<'p>(&self, tree: &Tree, path: &'p str) -> Option<&'p str> {
        path.match_indices('/').map(|(at, _)| &path[..=at]).find(|folder| self.is_test_folder(tree, folder))
    }

    /// A package of the product can be called `test` or `spec` too, but then it holds no tests.
    fn is_test_folder(&self, tree: &Tree, path: &str) -> bool {
        let (parent, name) = (folder(path.trim_end_matches('/')), file_name(path.trim_end_matches('/')));
        let holds_tests = || {
            let mut known = self.folders_with_tests.borrow_mut();
            let key = (tree.commit.clone(), path.to_owned());
            *known.entry(key).or_insert_with(|| tree.under(path).any(|path| self.has_test_name(path)))
        };
        let is_at_top = || {
            ["", "src/"].contains(&parent)
                || self.tools.manifests().any(|manifest| tree.has(&format!("{parent}{}", manifest.name)))
        };
        match name.to_lowercase().as_str() {
            "__tests__" => true,
            "tests" | "test" => holds_tests() || is_at_top(),
            "spec" | "specs" | "e2e" | "cypress" => holds_tests(),
            "testing" => parent.is_empty() && holds_tests(),
            // Gradle has source sets such as `src/integrationTest`, and .NET projects such as `Shop.UnitTests`.
            _ if parent.ends_with("src/") && pattern!(r"^[a-z]\w*Test$|^testFixtures$").is_match(name) => {
                true
            }
            name if pattern!(r"\.\w*(tests|test|specs)$").is_match(name) => holds_tests(),
            name => pattern!(r"^test[-_]?(utils?|helpers?|support)$").is_match(name),
        }
    }

    pub fn has_test_name(&self, path: &str) -> bool {
        self.tools.is(FileKind::LikelyTests, path)
    }

    fn holds_tests(&self, tree: &Tree, path: &str) -> bool {
        let Some(language) = languages::of(path).filter(|_| self.has_test_name(path)) else { return false };
        // A file that is too large to read is taken for what its name says.
        tree.text(path).is_none_or(|text| language.words().declares_tests.matches(&text))
    }

    /// Whether a file is a helper beside the tests, with a function that does nothing but check.
    fn is_assertion_helper(&self, tree: &Tree, path: &str) -> bool {
        let stem = stem(path);
        if !pattern!(r"^(helpers?|support|assert(s|ions?)|matchers|testing|harness)$").is_match(stem) {
            return false;
        }
        let beside: Vec<_> = tree.under(folder(path)).filter(|other| self.has_test_name(other)).collect();
        let only_checks = |unit: &Unit| {
            !unit.facts.assertions.is_empty() && !pattern!(r"\breturn +\S").is_match(&unit.text)
        };
        (!beside.is_empty() || stem == "testing")
            && !beside.iter().any(|test| file_name(test).contains(stem))
            && tree.source(path).is_some_and(|source| units(&source, true).iter().any(only_checks))
    }
}
