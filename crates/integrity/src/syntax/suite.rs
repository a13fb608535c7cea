//! The tests of one commit, found by name, by file or by a runner's id.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use vouchsafe_core::{inventory::TestResult, pattern};

use super::{test_code::TestCode, tokens, units::Unit};
use crate::{
    languages::{self, Role, SetupScope, identifiers},
    paths::folder,
};

/// A name that more helpers than this have, all equally near, is a common word and no reference.
const MAX_NAMESAKES: usize = 8;
/// How many words of a test's id can begin or end its name.
const MAX_ID_WORDS: usize = 64;

/// Positions in `Suite::units`, by name and then by file.
type Index = HashMap<String, BTreeMap<String, Vec<usize>>>;

#[derive(Debug, Default)]
pub struct Suite {
    units: Vec<Rc<Unit>>,
    tests: Index,
    helpers: Index,
    /// The tests whose titles have blanks, by file.
    templates: HashMap<String, Vec<usize>>,
    /// Set-up, by the file or folder that it applies to.
    setup: HashMap<String, Vec<usize>>,
}

impl Suite {
    pub fn new(units: Vec<Rc<Unit>>) -> Self {
        let mut suite = Self { units, ..Self::default() };
        for (at, unit) in suite.units.iter().enumerate() {
            let index = match unit.role {
                Role::Test => &mut suite.tests,
                Role::Helper => &mut suite.helpers,
                Role::Setup => {
                    let is_shared = unit.language.setup_scope(&unit.path) != SetupScope::File;
                    let place = if is_shared { folder(&unit.path) } else { &unit.path };
                    suite.setup.entry(place.to_owned()).or_default().push(at);
                    continue;
                }
            };
            index.entry(unit.name.clone()).or_default().entry(unit.path.clone()).or_default().push(at);
            if unit.role == Role::Test && has_blanks(&unit.name) {
                suite.templates.entry(unit.path.clone()).or_default().push(at);
            }
        }
        suite
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().map(Rc::as_ref)
    }

    pub fn tests(&self) -> impl Iterator<Item = &Unit> {
        self.units().filter(|unit| unit.role == Role::Test)
    }

    pub fn at(&self, position: usize) -> &Unit {
        &self.units[position]
    }

    pub fn named<'s>(&'s self, name: &str) -> impl Iterator<Item = &'s Unit> + use<'s> {
        self.tests.get(name).into_iter().flat_map(BTreeMap::values).flatten().map(|at| self.at(*at))
    }

    pub fn named_in<'s>(&'s self, name: &str, path: &str) -> impl Iterator<Item = &'s Unit> + use<'s> {
        self.tests.get(name).and_then(|files| files.get(path)).into_iter().flatten().map(|at| self.at(*at))
    }

    /// A test with all that it uses.
    pub fn code_of<'a>(&'a self, test: &'a Unit) -> TestCode<'a> {
        let setup = places(&test.path).filter_map(|place| self.setup.get(place)).flatten();
        let setup = setup.map(|at| self.at(*at)).filter(|unit| surrounds(unit, test));
        let mut parts: Vec<&Unit> = std::iter::once(test).chain(setup).collect();
        let mut seen = BTreeSet::new();
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            for word in tokens::words(&part.facts.tokens).filter(|word| seen.insert(*word)) {
                let mut helpers = self.nearest_helpers(word, &part.path);
                // Each suite of a file can have its own helper of one name.
                let is_in_sight = |helper: &&Unit| !helper.is_local || test.scope.starts_with(&helper.scope);
                if helpers.iter().any(is_in_sight) {
                    helpers.retain(is_in_sight);
                }
                parts.extend(helpers);
            }
        }
        TestCode { test, parts }
    }

    fn nearest_helpers(&self, name: &str, user: &str) -> Vec<&Unit> {
        let Some(files) = self.helpers.get(name) else { return Vec::new() };
        let language = |path: &str| languages::of(path).map(|language| language.name());
        let within = |place: &str| -> Vec<_> {
            let near = files.range(place.to_owned()..).take_while(|(path, _)| path.starts_with(place));
            let is_shared = |positions: &[usize]| positions.iter().any(|at| !self.at(*at).is_local);
            let near = near.filter(|(path, positions)| {
                *path == user || language(path) == language(user) && is_shared(positions)
            });
            near.take(MAX_NAMESAKES).flat_map(|(_, positions)| positions).map(|at| self.at(*at)).collect()
        };
        places(user).map(within).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The code of the test that a runner reported.
    pub fn find(&self, test: &TestResult) -> Option<TestCode<'_>> {
        self.definitions(&test.id, test.file.as_deref()).first().map(|unit| self.code_of(unit))
    }

    /// The definitions that best fit a runner's test id, from `file` if the runner names one.
    pub fn definitions(&self, id: &str, file: Option<&str>) -> Vec<&Unit> {
        let names: Vec<_> = possible_names(id).filter(|name| self.tests.contains_key(*name)).collect();
        let files: BTreeSet<_> = file.into_iter().chain(id.split_once("::").map(|(file, _)| file)).collect();
        let templates = files.iter().filter_map(|file| self.templates.get(*file)).flatten();
        let in_file = files.iter().flat_map(|file| names.iter().flat_map(|name| self.named_in(name, file)));
        let found = best_fitting(in_file.chain(templates.map(|at| self.at(*at))), id);
        if found.is_empty() {
            best_fitting(names.iter().flat_map(|name| self.named(name)), id)
        } else {
            found
        }
    }
}

fn best_fitting<'s>(tests: impl Iterator<Item = &'s Unit>, id: &str) -> Vec<&'s Unit> {
    let id_words: BTreeSet<_> = identifiers(id).collect();
    let mut by_fit: BTreeMap<_, Vec<&Unit>> = BTreeMap::new();
    for test in tests {
        let Some(exactness) = fits(test, id) else { continue };
        let place = identifiers(&test.path).filter(|word| id_words.contains(word)).count();
        let scope = test.scope.iter().filter(|name| id.contains(*name)).count();
        by_fit.entry((exactness, scope == test.scope.len(), scope + place)).or_default().push(test);
    }
    by_fit.pop_last().map(|(_, tests)| tests).unwrap_or_default()
}

const BEFORE_NAME: [char; 4] = [':', '.', ' ', '/'];
const AFTER_NAME: [char; 5] = ['[', '(', '/', ':', ' '];

fn possible_names(id: &str) -> impl Iterator<Item = &str> {
    let starts = id.match_indices(BEFORE_NAME).map(|(at, _)| at + 1).take(MAX_ID_WORDS);
    std::iter::once(0).chain(starts).flat_map(move |start| {
        let rest = &id[start..];
        rest.match_indices(AFTER_NAME).take(MAX_ID_WORDS).map(move |(end, _)| &rest[..end]).chain([rest])
    })
}

/// Examples are `${name}`, `%s` and `$name`.
fn blanks() -> &'static regex::Regex {
    pattern!(r"\$\{[^}]*\}|%[sdifjop#]|\$[A-Za-z_#][\w.]*")
}

fn has_blanks(title: &str) -> bool {
    title.contains(['$', '%']) && blanks().is_match(title)
}

/// How well a runner's id fits a test's name, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// The name is a title with blanks, which the id fills.
    Template,
    /// The id goes on after the name, as with a parameter or a subtest.
    Within,
    /// The id ends in the name.
    Exact,
}

pub fn fits(test: &Unit, id: &str) -> Option<Fit> {
    let name = test.name.as_str();
    if has_blanks(name) {
        return blanks().split(name).all(|piece| id.contains(piece)).then_some(Fit::Template);
    }
    let starts =
        id.match_indices(name).map(|(at, _)| at).filter(|at| *at == 0 || id[..*at].ends_with(BEFORE_NAME));
    starts
        .filter_map(|at| match id[at + name.len()..].chars().next() {
            None => Some(Fit::Exact),
            Some(next) => AFTER_NAME.contains(&next).then_some(Fit::Within),
        })
        .max()
}

/// A file, then each folder around it, innermost first.
fn places(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.rmatch_indices('/').map(|(at, _)| &path[..=at])).chain([""])
}

fn surrounds(setup: &Unit, test: &Unit) -> bool {
    if setup.path == test.path {
        return test.scope.starts_with(&setup.scope);
    }
    setup.language.name() == test.language.name()
        && (setup.language.setup_scope(&setup.path) == SetupScope::Subtree
            || folder(&test.path) == folder(&setup.path))
}
