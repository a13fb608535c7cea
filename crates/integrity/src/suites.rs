//! The base's tests beside the candidate's, as they are written.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use vouchsafe_core::{
    inventory::{TestOutcome, TestResult},
    tree::Entry,
};

use crate::{
    classify::Kind,
    files::Tree,
    languages::{self, Role, Source, identifiers},
    paths::folder,
    renames::Renames,
    renaming,
    runs::Criterion,
    syntax::{
        plain,
        suite::Suite,
        test_code::{ProductNames, TestCode},
        tokens,
        units::Unit,
    },
    test_side::{Edit, TestSide},
};

/// Beyond this many, only the test files that changed or that fail on the base are read.
const MAX_UNCHANGED_FILES: usize = 3000;

/// Files of tests that no command runs are read only while there are no more than this many.
const MAX_IDLE_FILES: usize = 100;

/// How many tests are tried as the successor, or the original, of one.
const MAX_RELATIVES: usize = 200;

/// The tests of one commit, with those that the change edited found by their values.
struct Indexed {
    suite: Suite,
    edited: Vec<usize>,
    by_value: HashMap<String, Vec<usize>>,
}

/// For each written test, its results in one run.
pub struct Results<'r>(HashMap<*const Unit, Vec<&'r TestResult>>);

impl<'r> Results<'r> {
    pub fn new(suite: &Suite, tests: impl IntoIterator<Item = &'r TestResult>) -> Self {
        let mut results: HashMap<_, Vec<_>> = HashMap::new();
        for test in tests {
            for unit in suite.definitions(&test.id, test.file.as_deref()) {
                results.entry(std::ptr::from_ref(unit)).or_default().push(test);
            }
        }
        Self(results)
    }

    pub fn of(&self, test: &Unit) -> &[&'r TestResult] {
        self.0.get(&std::ptr::from_ref(test)).map_or(&[], Vec::as_slice)
    }
}

/// Nothing is parsed until it is asked for.
pub struct Suites<'a> {
    side: &'a TestSide<'a>,
    old: OnceCell<Indexed>,
    new: OnceCell<Indexed>,
    names: OnceCell<ProductNames>,
    renames: OnceCell<Rc<Renames>>,
    /// The paths of the change that hold test code.
    edited: BTreeSet<String>,
    /// The files of the tests that fail on the base.
    failing: BTreeSet<String>,
    /// The folders whose tests the commands run. It is `None` unless their runners say so.
    folders_run: Option<BTreeSet<String>>,
    idle: OnceCell<HashSet<String>>,
}

impl<'a> Suites<'a> {
    pub fn new(side: &'a TestSide, criteria: &[Criterion]) -> Self {
        let code = side.edits.iter().filter(|edit| matches!(edit.kind, Kind::Code | Kind::Hook));
        let moved = side.product.iter().filter(|change| {
            change.old.as_ref().map(|old| &old.path) != change.new.as_ref().map(|new| &new.path)
        });
        let edited = code
            .flat_map(Edit::paths)
            .chain(moved.flat_map(|change| change.entries().map(Entry::name)))
            .collect();
        Self {
            side,
            old: OnceCell::new(),
            new: OnceCell::new(),
            names: OnceCell::new(),
            renames: OnceCell::new(),
            edited,
            failing: criteria
                .iter()
                .flat_map(|it| it.base.failed())
                .filter_map(|test| test.file.clone())
                .collect(),
            folders_run: folders_run(criteria),
            idle: OnceCell::new(),
        }
    }

    /// The files of tests that are left unread, since parsing them would take far longer than the commands do. Tests
    /// share helpers within a folder, so none lies beside a file that is run or edited.
    fn idle(&self) -> &HashSet<String> {
        self.idle.get_or_init(|| {
            let Some(run) = &self.folders_run else { return HashSet::new() };
            let edited: BTreeSet<_> = self.edited.iter().map(|path| folder(path)).collect();
            let is_far = |path: &&str| !run.contains(folder(path)) && !edited.contains(folder(path));
            let tests = self.side.base.paths().filter(|path| self.side.classifier.has_test_name(path));
            Some(tests.filter(is_far).map(str::to_owned).collect::<HashSet<_>>())
                .filter(|idle| idle.len() > MAX_IDLE_FILES)
                .unwrap_or_default()
        })
    }

    pub fn on_base(&self) -> &Suite {
        &self.indexed(&self.old, self.side.base).suite
    }

    pub fn on_candidate(&self) -> &Suite {
        &self.indexed(&self.new, self.side.candidate).suite
    }

    fn indexed<'s>(&self, cell: &'s OnceCell<Indexed>, tree: &Tree) -> &'s Indexed {
        cell.get_or_init(|| {
            let suite = self.suite_of(tree);
            let (mut edited, mut by_value) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            for (at, test) in suite.units().enumerate() {
                if test.role == Role::Test && self.edited.contains(&test.path) {
                    edited.push(at);
                    for value in suite.code_of(test).literals().collect::<BTreeSet<_>>() {
                        by_value.entry(value.to_owned()).or_default().push(at);
                    }
                }
            }
            Indexed { suite, edited, by_value }
        })
    }

    pub fn suite_of(&self, tree: &Tree) -> Suite {
        let (mut units, mut budget) = (Vec::new(), MAX_UNCHANGED_FILES);
        for path in tree.paths().filter(|path| !self.idle().contains(*path)) {
            let is_wanted = budget > 0 || self.edited.contains(path) || self.failing.contains(path);
            let Some(language) = languages::of(path).filter(|_| is_wanted) else { continue };
            let is_test_file = matches!(self.side.classifier.kind(tree, path), Some(Kind::Code | Kind::Hook));
            let embeds_tests = || {
                let marks = &language.words().embedded_tests;
                marks.exists()
                    && self.side.classifier.excluded_by(path).is_none()
                    && tree.text(path).is_some_and(|text| marks.matches(&text))
            };
            if is_test_file || embeds_tests() {
                budget = budget.saturating_sub(1);
                units.extend(tree.entry(path).iter().flat_map(|entry| tree.files.units(entry, is_test_file)));
            }
        }
        Suite::new(units)
    }

    pub fn names(&self) -> &ProductNames {
        self.names.get_or_init(|| {
            let mut names = ProductNames { renames: self.renames().clone(), ..ProductNames::default() };
            let parse = |entry: &Option<Entry>| self.side.files.source(entry.as_ref()?);
            for change in &self.side.product {
                names.before.extend(parse(&change.old).iter().flat_map(Source::names));
                if let Some(new) = parse(&change.new) {
                    names.after.extend(new.names());
                    names.declared.extend(new.declared());
                }
            }
            names
        })
    }

    pub fn renames(&self) -> &Rc<Renames> {
        self.renames.get_or_init(|| Rc::new(renaming::find(self.side)))
    }

    pub fn is_edited(&self, test: &TestCode) -> bool {
        test.paths().any(|path| self.edited.contains(path))
    }

    /// The candidate's tests that could stand for `old`, likeliest first.
    pub fn successors<'s>(&'s self, old: &'s Unit) -> impl Iterator<Item = TestCode<'s>> {
        self.relatives(self.indexed(&self.new, self.side.candidate), old)
    }

    /// The base's tests that `new` could stand for, likeliest first.
    pub fn originals<'s>(&'s self, new: &'s Unit) -> impl Iterator<Item = TestCode<'s>> {
        self.relatives(self.indexed(&self.old, self.side.base), new)
    }

    /// Gives its namesakes, then the edited tests that share its rarest values, then the other edited tests.
    fn relatives<'s>(&'s self, among: &'s Indexed, test: &'s Unit) -> impl Iterator<Item = TestCode<'s>> {
        let Indexed { suite, edited, by_value } = among;
        let in_file = || suite.named_in(&test.name, &test.path);
        let in_place = in_file().filter(|other| other.scope == test.scope);
        let moved =
            suite.named(&test.name).take(MAX_RELATIVES / 2).filter(|other| self.edited.contains(&other.path));
        let mut alike: Vec<_> =
            tokens::literals(&test.facts.tokens).filter_map(|value| by_value.get(value)).collect();
        alike.sort_by_key(|tests| tests.len());
        let others = alike.into_iter().flatten().chain(edited).map(|at| suite.at(*at));
        let mut seen = HashSet::new();
        (in_place.chain(in_file()).chain(moved).chain(others))
            .filter(move |other| seen.insert(std::ptr::from_ref(*other)))
            .take(MAX_RELATIVES)
            .map(|other| suite.code_of(other))
    }

    /// Whether `new` has the same assertions and expected values. `strict` is for a test that did not pass before.
    pub fn is_successor(&self, old: &TestCode, new: &TestCode, strict: bool) -> bool {
        old.is_ported_to(new, self.names(), strict) || old.is_restated_in(new, self.names(), strict)
    }

    /// The results, among `passed`, of a successor of `test`, or of the tests that it was split into.
    pub fn port<'r>(
        &self,
        test: &TestResult,
        old: &TestCode,
        passed: &Results<'r>,
    ) -> Option<Vec<&'r TestResult>> {
        self.port_whole(test, old, passed).or_else(|| {
            let pieces = old.pieces();
            let successors =
                pieces.iter().map(|piece| self.port_whole(test, &self.on_base().code_of(piece), passed));
            Some(successors.collect::<Option<Vec<_>>>()?.concat()).filter(|results| !results.is_empty())
        })
    }

    fn port_whole<'r>(
        &self,
        test: &TestResult,
        old: &TestCode,
        passed: &Results<'r>,
    ) -> Option<Vec<&'r TestResult>> {
        let strict = test.outcome != TestOutcome::Passed;
        self.successors(old.test).filter(|successor| self.is_successor(old, successor, strict)).find_map(
            |successor| {
                // A case that came from the product's own data, and is gone, has no successor.
                let any_case = successor.test.name != old.test.name
                    || !old.is_same_as(&successor)
                    || test.name() == old.test.name;
                let results = passed
                    .of(successor.test)
                    .iter()
                    .copied()
                    .filter(|result| any_case || result.name() == test.name());
                Some(results.collect::<Vec<_>>()).filter(|results| !results.is_empty())
            },
        )
    }

    /// Whether an edit does no more to a file than follow a change of interface.
    pub fn is_port(&self, edit: &Edit) -> bool {
        self.keeps_tests(edit, false)
    }

    /// The same, and it also moves nothing, and adds no set-up and no computation that could turn a test green.
    pub fn is_strict_port(&self, edit: &Edit) -> bool {
        self.keeps_tests(edit, true)
    }

    fn keeps_tests(&self, edit: &Edit, strict: bool) -> bool {
        let TestSide { files, classifier, base, .. } = self.side;
        let (Some(old), Some(new)) = (&edit.old, &edit.new) else { return edit.only_adds() };
        if strict && old.path != new.path {
            return false;
        }
        if old.oid == new.oid {
            return true;
        }
        if !classifier.is_script(&old.name()) && !matches!(edit.kind, Kind::Code | Kind::Hook) {
            return false;
        }
        let (Some(old_text), Some(new_text)) = (files.text(old), files.text(new)) else { return false };
        if languages::of(&edit.name()).is_none() {
            return self.keeps_plain_tests(&old_text, &new_text);
        }
        let is_test_file = classifier.kind(base, &old.name()).is_some();
        let (old, new) = (files.units(old, is_test_file), files.units(new, is_test_file));
        let setups = |units: &[Rc<Unit>]| units.iter().filter(|unit| unit.role == Role::Setup).count();
        let is_kept = |old: &Rc<Unit>| {
            let mut candidates = new.iter().filter(|new| !strict || new.role == old.role);
            candidates
                .any(|new| TestCode::alone(old).is_ported_to(&TestCode::alone(new), self.names(), strict))
        };
        let skips = |units: &[Rc<Unit>]| {
            units
                .iter()
                .filter(|unit| unit.role == Role::Setup)
                .map(|unit| unit.facts.skips.len())
                .sum::<usize>()
        };
        (edit.kind == Kind::Code && !strict || setups(&new) <= setups(&old))
            && skips(&new) <= skips(&old)
            && old.iter().all(is_kept)
    }

    /// Without a grammar, the values must stay, and any new word must come from the product. `@Ignore` does not.
    fn keeps_plain_tests(&self, old: &str, new: &str) -> bool {
        let (old, new) = (plain::code(old), plain::code(new));
        let product: Vec<_> =
            self.side.product.iter().map(|change| self.side.files.text_or_empty(&change.new)).collect();
        let known: HashSet<_> =
            product.iter().map(|text| &**text).chain([&*old]).flat_map(identifiers).collect();
        plain::values(&old) == plain::values(&new) && identifiers(&new).all(|word| known.contains(word))
    }
}

fn folders_run(criteria: &[Criterion]) -> Option<BTreeSet<String>> {
    let mut folders = BTreeSet::new();
    for Criterion { invoked, base, candidate, .. } in criteria {
        if (invoked.tests || invoked.unknown) && base.inventory.as_ref().is_none_or(|it| !it.is_complete()) {
            return None;
        }
        for test in base.tests().iter().chain(candidate.tests()) {
            folders.insert(folder(test.file.as_deref()?));
        }
    }
    Some(folders.into_iter().map(str::to_owned).collect())
}
