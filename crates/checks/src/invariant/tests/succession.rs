//! The base's tests beside the candidate's, as they are written.

use std::{cell::OnceCell, collections::BTreeSet};

use vouchsafe_core::inventory::TestResult;
use vouchsafe_host::git::Entry;

use super::{
    files::Tree,
    parts::Part,
    runs::Run,
    side::{Edit, Side},
};
use crate::syntax::{
    Language, Source, pattern,
    suite::{Closure, Suite, Vocabulary, fits},
    units::{Role, Unit},
};

/// Beyond this many, only the test files that changed are read.
const MAX_UNCHANGED_FILES: usize = 3000;

/// Nothing is parsed until it is asked for.
pub struct Succession<'a> {
    side: &'a Side<'a>,
    old: OnceCell<Suite>,
    new: OnceCell<Suite>,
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
        self.old.get_or_init(|| self.suite_of(self.side.base))
    }

    pub fn current(&self) -> &Suite {
        self.new.get_or_init(|| self.suite_of(self.side.candidate))
    }

    pub fn suite_of(&self, tree: &Tree) -> Suite {
        let (mut units, mut budget) = (Vec::new(), MAX_UNCHANGED_FILES);
        for (path, entry) in &tree.entries {
            let Some(language) = Language::of(path).filter(|_| budget > 0 || self.edited.contains(path))
            else {
                continue;
            };
            let whole = matches!(self.side.sorter.part(tree, path), Some(Part::Code | Part::Hook));
            let embeds = || {
                language == Language::Rust
                    && tree.text(path).is_some_and(|text| pattern!(r"\btest[\])]").is_match(&text))
            };
            if whole || embeds() {
                budget = budget.saturating_sub(1);
                units.extend(tree.library.units(entry, whole));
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

    /// The candidate's tests that could stand for `old`: its namesakes, then every test in an edited file.
    pub fn heirs<'s>(&'s self, old: &'s Unit) -> impl Iterator<Item = Closure<'s>> {
        let suite = self.current();
        let is_namesake = move |test: &&Unit| test.name == old.name;
        let is_in_place = move |test: &&Unit| test.path == old.path && test.scope == old.scope;
        let in_place = suite.tests().filter(is_namesake).filter(is_in_place);
        let edited = move || suite.tests().filter(|test| self.edited.contains(&test.path));
        let moved = edited().filter(is_namesake).filter(move |test| !is_in_place(test));
        in_place
            .chain(moved)
            .chain(edited().filter(move |test| !is_namesake(test)))
            .map(|test| suite.closure(test))
    }

    /// The passing results, in `own`, of a successor with the same assertions and expected values.
    pub fn port<'r>(
        &self,
        test: &TestResult,
        old: &Closure,
        own: &'r Run,
        strict: bool,
    ) -> Option<Vec<&'r TestResult>> {
        self.heirs(old.test).filter(|heir| old.is_ported_to(heir, self.vocabulary(), strict)).find_map(
            |heir| {
                // A case that came from the product's own data, and is gone, has no successor.
                let is_same_case = |result: &&TestResult| {
                    heir.test.name != old.test.name
                        || !old.is_same_as(&heir)
                        || result.name() == test.name()
                        || test.name() == old.test.name
                };
                let is_heirs = |result: &&TestResult| {
                    fits(heir.test, &result.id).is_some()
                        && self
                            .current()
                            .definitions(&result.id, result.file.as_deref())
                            .iter()
                            .any(|unit| std::ptr::eq(*unit, heir.test))
                };
                Some(own.passed().filter(is_same_case).filter(is_heirs).collect::<Vec<_>>())
                    .filter(|results| !results.is_empty())
            },
        )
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
            && old.chunks(1).filter_map(Closure::of_file).all(|old| {
                new.chunks(1)
                    .filter_map(Closure::of_file)
                    .any(|new| old.is_ported_to(&new, self.vocabulary(), false))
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
