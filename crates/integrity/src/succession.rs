//! The base's tests beside the candidate's, as they are written.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use vouchsafe_core::inventory::{TestOutcome, TestResult};
use vouchsafe_core::tree::Entry;

use super::{
    classify::Part,
    files::Tree,
    side::{Edit, Side},
};
use crate::syntax::{
    Language, Source,
    closure::{Closure, Vocabulary},
    pattern,
    suite::Suite,
    tokens,
    units::{Role, Unit},
};

/// Beyond this many, only the test files that changed are read.
const MAX_UNCHANGED_FILES: usize = 3000;

/// How many tests are tried as the successor, or the original, of one.
const MAX_RELATIVES: usize = 200;

/// The tests of one commit, with those that the change edited found by their values.
struct Generation {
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
pub struct Succession<'a> {
    side: &'a Side<'a>,
    old: OnceCell<Generation>,
    new: OnceCell<Generation>,
    vocabulary: OnceCell<Vocabulary>,
    /// The paths of the change that hold test code.
    edited: BTreeSet<String>,
}

impl<'a> Succession<'a> {
    pub fn new(side: &'a Side) -> Self {
        let code = side.edits.iter().filter(|edit| matches!(edit.part, Part::Code | Part::Hook));
        let moved = side.product.iter().filter(|change| {
            change.old.as_ref().map(|old| &old.path) != change.new.as_ref().map(|new| &new.path)
        });
        let edited = code
            .flat_map(Edit::paths)
            .chain(moved.flat_map(|change| change.entries().map(Entry::name)))
            .collect();
        Self { side, old: OnceCell::new(), new: OnceCell::new(), vocabulary: OnceCell::new(), edited }
    }

    pub fn old(&self) -> &Suite {
        &self.generation(&self.old, self.side.base).suite
    }

    pub fn current(&self) -> &Suite {
        &self.generation(&self.new, self.side.candidate).suite
    }

    fn generation<'s>(&self, cell: &'s OnceCell<Generation>, tree: &Tree) -> &'s Generation {
        cell.get_or_init(|| {
            let suite = self.suite_of(tree);
            let (mut edited, mut by_value) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            for (at, test) in suite.units().enumerate() {
                if test.role == Role::Test && self.edited.contains(&test.path) {
                    edited.push(at);
                    for value in suite.closure(test).literals().collect::<BTreeSet<_>>() {
                        by_value.entry(value.to_owned()).or_default().push(at);
                    }
                }
            }
            Generation { suite, edited, by_value }
        })
    }

    pub fn suite_of(&self, tree: &Tree) -> Suite {
        let (mut units, mut budget) = (Vec::new(), MAX_UNCHANGED_FILES);
        for path in tree.paths() {
            let Some(language) = Language::of(path).filter(|_| budget > 0 || self.edited.contains(path))
            else {
                continue;
            };
            let whole = matches!(self.side.sorter.part(tree, path), Some(Part::Code | Part::Hook));
            let embeds = || {
                let marks = match language {
                    Language::Rust => pattern!(r"\btest[\])]"),
                    Language::Python => pattern!(r"\bdef test"),
                    Language::JavaScript | Language::Go => return false,
                };
                tree.text(path).is_some_and(|text| marks.is_match(&text))
            };
            if whole || embeds() {
                budget = budget.saturating_sub(1);
                units.extend(tree.entry(path).iter().flat_map(|entry| tree.library.units(entry, whole)));
            }
        }
        Suite::new(units)
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| {
            let mut vocabulary = Vocabulary::default();
            let parse = |entry: &Option<Entry>| self.side.base.library.source(entry.as_ref()?);
            for change in &self.side.product {
                vocabulary.before.extend(parse(&change.old).iter().flat_map(Source::names));
                if let Some(new) = parse(&change.new) {
                    vocabulary.after.extend(new.names());
                    vocabulary.declared.extend(new.declared());
                }
            }
            vocabulary
        })
    }

    pub fn definition<'s>(suite: &'s Suite, test: &TestResult) -> Option<Closure<'s>> {
        suite.definitions(&test.id, test.file.as_deref()).first().map(|unit| suite.closure(unit))
    }

    pub fn is_edited(&self, test: &Closure) -> bool {
        test.paths().any(|path| self.edited.contains(path))
    }

    /// The candidate's tests that could stand for `old`, likeliest first.
    pub fn heirs<'s>(&'s self, old: &'s Unit) -> impl Iterator<Item = Closure<'s>> {
        self.relatives(self.generation(&self.new, self.side.candidate), old)
    }

    /// The base's tests that `new` could stand for, likeliest first.
    pub fn originals<'s>(&'s self, new: &'s Unit) -> impl Iterator<Item = Closure<'s>> {
        self.relatives(self.generation(&self.old, self.side.base), new)
    }

    /// Its namesakes, then the edited tests that share its rarest values, then the other edited tests.
    fn relatives<'s>(&'s self, among: &'s Generation, test: &'s Unit) -> impl Iterator<Item = Closure<'s>> {
        let Generation { suite, edited, by_value } = among;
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
            .map(|other| suite.closure(other))
    }

    /// Whether `new` has the same assertions and expected values. `strict` is for a test that did not pass before.
    pub fn succeeds(&self, old: &Closure, new: &Closure, strict: bool) -> bool {
        old.is_ported_to(new, self.vocabulary(), strict) || old.is_restated_in(new, self.vocabulary(), strict)
    }

    /// The results, among `passed`, of a successor of `test`, or of the tests that it was split into.
    pub fn port<'r>(
        &self,
        test: &TestResult,
        old: &Closure,
        passed: &Results<'r>,
    ) -> Option<Vec<&'r TestResult>> {
        self.port_whole(test, old, passed).or_else(|| {
            let pieces = old.pieces();
            let heirs = pieces.iter().map(|piece| self.port_whole(test, &self.old().closure(piece), passed));
            Some(heirs.collect::<Option<Vec<_>>>()?.concat()).filter(|results| !results.is_empty())
        })
    }

    fn port_whole<'r>(
        &self,
        test: &TestResult,
        old: &Closure,
        passed: &Results<'r>,
    ) -> Option<Vec<&'r TestResult>> {
        let strict = test.outcome != TestOutcome::Passed;
        self.heirs(old.test).filter(|heir| self.succeeds(old, heir, strict)).find_map(|heir| {
            // A case that came from the product's own data, and is gone, has no successor.
            let any_case =
                heir.test.name != old.test.name || !old.is_same_as(&heir) || test.name() == old.test.name;
            let results = passed
                .of(heir.test)
                .iter()
                .copied()
                .filter(|result| any_case || result.name() == test.name());
            Some(results.collect::<Vec<_>>()).filter(|results| !results.is_empty())
        })
    }

    /// Whether an edit does no more to a file than follow a change of interface.
    pub fn is_port(&self, edit: &Edit) -> bool {
        let library = self.side.base.library;
        let (Some(old), Some(new)) = (&edit.old, &edit.new) else { return edit.only_adds() };
        if old.oid == new.oid {
            return true;
        }
        let is_script = self.side.sorter.is_script(&old.name());
        if !is_script && !matches!(edit.part, Part::Code | Part::Hook) {
            return false;
        }
        if Language::of(&edit.name()).is_none() {
            let values = |entry| library.text(entry).map(|text| plain_values(&text));
            return values(old).is_some() && values(old) == values(new);
        }
        let whole = self.side.sorter.part(self.side.base, &old.name()).is_some();
        let (old, new) = (library.units(old, whole), library.units(new, whole));
        let hooks =
            |units: &[std::rc::Rc<Unit>]| units.iter().filter(|unit| unit.role == Role::Ambient).count();
        (edit.part == Part::Code || hooks(&new) <= hooks(&old))
            && old.iter().map(|unit| Closure::alone(unit)).all(|old| {
                new.iter().any(|new| old.is_ported_to(&Closure::alone(new), self.vocabulary(), false))
            })
    }
}

/// For a language without a grammar here: its numbers, strings and words of assertion, outside imports.
fn plain_values(text: &str) -> Vec<String> {
    let text = pattern!(r"[\w./-]*[\w-]\.(sh|bash|py|rb|js|pl|php)\b").replace_all(text, "");
    let lines = text
        .lines()
        .filter(|line| !pattern!(r"^\s*(import|package|using|use|require|source|\.|#|//)").is_match(line));
    let value = pattern!(
        r#""[^"]*"|'[^']*'|\b\d+\b|(?i:\b(assert\w*|expect\w*|exit|return|skip\w*|true|false)\b)|[=!]=|-eq|-ne"#
    );
    lines.flat_map(|line| value.find_iter(line).map(|found| found.as_str().to_owned())).collect()
}
