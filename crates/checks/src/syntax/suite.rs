//! The tests of one commit, and how each compares with its successor in another.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use super::{
    Language,
    facts::{Assertion, Facts, Strength},
    folder, pattern,
    tokens::{self, Token},
    units::{Role, Unit},
};

#[derive(Debug, Default)]
pub struct Suite {
    units: Vec<Rc<Unit>>,
    support: HashMap<String, Vec<usize>>,
    ambient: Vec<usize>,
}

/// A test with the helpers, tables and set-up that it uses.
#[derive(Debug)]
pub struct Closure<'a> {
    pub test: &'a Unit,
    parts: Vec<&'a Unit>,
}

/// The words of the product code that a change touched, before and after it.
#[derive(Debug, Default)]
pub struct Vocabulary {
    pub before: BTreeSet<String>,
    pub after: BTreeSet<String>,
    /// Of `after`: the names of functions, types, fields and constants, without local variables.
    pub declared: BTreeSet<String>,
}

impl Vocabulary {
    /// Swapping one name for another, both of which exist on both sides, is no rename.
    fn renamed(&self, old: &str, new: &str) -> bool {
        self.before.contains(old)
            && self.after.contains(new)
            && (!self.after.contains(old) || !self.declared.contains(old) && !self.before.contains(new))
            && !tokens::is_checker(old)
    }
}

impl Suite {
    pub fn new(units: Vec<Rc<Unit>>) -> Self {
        let mut suite = Self { units, ..Self::default() };
        for (at, unit) in suite.units.iter().enumerate() {
            match unit.role {
                Role::Support => suite.support.entry(unit.name.clone()).or_default().push(at),
                Role::Ambient => suite.ambient.push(at),
                Role::Test => {}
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

    pub fn closure<'a>(&'a self, test: &'a Unit) -> Closure<'a> {
        let ambient = self.ambient.iter().map(|at| &*self.units[*at]);
        let mut parts: Vec<&Unit> =
            std::iter::once(test).chain(ambient.filter(|unit| surrounds(unit, test))).collect();
        let mut seen = BTreeSet::new();
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            for word in tokens::words(&part.facts.tokens).filter(|word| seen.insert(*word)) {
                let named = || self.support.get(word).into_iter().flatten().map(|at| &*self.units[*at]);
                let nearest = named().map(|unit| nearness(&unit.path, &part.path)).max();
                parts.extend(named().filter(|unit| Some(nearness(&unit.path, &part.path)) == nearest));
            }
        }
        Closure { test, parts }
    }

    /// The definitions that best fit a runner's test id, from `file` if the runner names one.
    pub fn definitions(&self, id: &str, file: Option<&str>) -> Vec<&Unit> {
        let id_words: BTreeSet<_> = super::words(id).collect();
        let mut by_fit: BTreeMap<_, Vec<&Unit>> = BTreeMap::new();
        for test in self.tests() {
            let Some(exactness) = fits(test, id) else { continue };
            let is_in_file = file == Some(&test.path) || id.starts_with(&format!("{}::", test.path));
            let place = super::words(&test.path).filter(|word| id_words.contains(word)).count();
            let scope = test.scope.iter().filter(|name| id.contains(*name)).count();
            if is_in_file || exactness > 0 {
                by_fit
                    .entry((is_in_file, exactness, scope == test.scope.len(), scope + place))
                    .or_default()
                    .push(test);
            }
        }
        by_fit.pop_last().map(|(_, tests)| tests).unwrap_or_default()
    }
}

/// 2 if the id ends in the test's name, 1 if it holds it, 0 if it fits a title with blanks.
pub fn fits(test: &Unit, id: &str) -> Option<u8> {
    let name = test.name.as_str();
    let blanks = pattern!(r"\$\{[^}]*\}|%[sdifjop#]|\$[\w.]+");
    if name.contains(['$', '%']) && blanks.is_match(name) {
        return blanks.split(name).all(|piece| id.contains(piece)).then_some(0);
    }
    let starts = id
        .match_indices(name)
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || id[..*at].ends_with([':', '.', ' ', '/']));
    starts
        .filter_map(|at| match id[at + name.len()..].chars().next() {
            None => Some(2),
            Some('[' | '/' | ':' | ' ') => Some(1),
            Some(_) => None,
        })
        .max()
}

fn nearness(a: &str, b: &str) -> usize {
    if Language::of(a) != Language::of(b) {
        return 0;
    }
    1 + a.split('/').zip(b.split('/')).take_while(|(a, b)| a == b).count()
}

fn surrounds(ambient: &Unit, test: &Unit) -> bool {
    if ambient.path.ends_with("conftest.py") || ambient.path.ends_with("__init__.py") {
        test.path.starts_with(folder(&ambient.path))
    } else if ambient.path.ends_with(".go") {
        folder(&test.path) == folder(&ambient.path)
    } else {
        ambient.path == test.path && test.scope.starts_with(&ambient.scope)
    }
}

impl<'a> Closure<'a> {
    /// All of one file, as if it were one test.
    pub fn of_file(units: &'a [Rc<Unit>]) -> Option<Self> {
        Some(Self { test: units.first()?, parts: units.iter().map(Rc::as_ref).collect() })
    }

    pub fn facts(&self) -> impl Iterator<Item = &'a Facts> {
        self.parts.iter().map(|part| &part.facts)
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().map(|part| part.path.as_str())
    }

    pub fn assertions(&self) -> impl Iterator<Item = &'a Assertion> {
        self.facts().flat_map(|facts| &facts.assertions)
    }

    pub fn literals(&self) -> impl Iterator<Item = &'a str> {
        self.facts().flat_map(|facts| tokens::literals(&facts.tokens))
    }

    fn words(&self) -> BTreeSet<&'a str> {
        self.facts().flat_map(|facts| tokens::words(&facts.tokens)).collect()
    }

    fn bindings(&self, name: &str) -> usize {
        self.facts().flat_map(|facts| &facts.bound).filter(|bound| *bound == name).count()
    }

    fn defines(&self, name: &str) -> bool {
        self.bindings(name) > 0 || self.parts.iter().any(|part| part.role != Role::Test && part.name == name)
    }

    fn is_rename(&self, new: &Self, vocabulary: &Vocabulary, from: &str, to: &str) -> bool {
        match (self.defines(from), new.defines(to)) {
            (true, true) => !new.defines(from) && !self.defines(to),
            (false, false) => vocabulary.renamed(from, to),
            _ => false,
        }
    }

    /// The same code, whatever its name, place and layout.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.facts().map(|facts| &facts.tokens).eq(other.facts().map(|facts| &facts.tokens))
    }

    /// Whether `new` makes the same assertions about the same values, and adds no way around them.
    /// `strict` also refuses any new computation, for a test whose passing is the point of the change.
    pub fn is_ported_to(&self, new: &Self, vocabulary: &Vocabulary, strict: bool) -> bool {
        if self.is_same_as(new) {
            return true;
        }
        let renamed = |from: &str, to: &str| self.is_rename(new, vocabulary, from, to);
        let mut heirs: Vec<_> = new.assertions().collect();
        let asserts_the_same = self.assertions().all(|old| {
            let is_heir = |new: &&Assertion| {
                new.guards <= old.guards && tokens::carries_over(&old.tokens, &new.tokens, &renamed)
            };
            heirs.iter().position(is_heir).map(|at| heirs.remove(at)).is_some()
        });
        if !asserts_the_same || !self.keeps_values_in(new) {
            return false;
        }
        let escapes = |closure: &Self| closure.facts().map(|facts| facts.escapes).sum::<usize>();
        let (old_words, new_words) = (self.words(), new.words());
        let keeps_names = old_words.iter().all(|word| {
            let is_shadowed = new.bindings(word) > self.bindings(word) && self.defines(word)
                || new.defines(word) && !self.defines(word);
            let is_dropped = vocabulary.declared.contains(*word)
                && vocabulary.before.contains(*word)
                && !new_words.contains(word)
                && self
                    .facts()
                    .any(|facts| tokens::calls(&facts.tokens).iter().any(|(name, _)| name == word));
            !(is_shadowed || strict && is_dropped)
        });
        let computes_more = || {
            let operators = |closure: &Self| {
                let all = closure.facts().flat_map(|facts| tokens::each(&facts.tokens));
                all.filter(
                    |token| matches!(token, Token::Sign(sign) if pattern!(r"^[-+/%*^|]+=?$").is_match(sign)),
                )
                .count()
            };
            let calls = new.facts().flat_map(|facts| tokens::calls(&facts.tokens));
            let reads_variable =
                |(_, arguments): &(&str, &[Vec<Token>])| tokens::words(&arguments.concat()).next().is_some();
            let builds_value = |name: &str| {
                name.starts_with(char::is_uppercase)
                    || ["default", "from", "vec", "dict", "list", "set"].contains(&name)
            };
            let mut called =
                calls.filter(|call| reads_variable(call) || !builds_value(call.0)).map(|(name, _)| name);
            operators(new) > operators(self)
                || called.any(|name| {
                    !old_words.contains(name)
                        && !vocabulary.after.contains(name)
                        && !tokens::is_assertion_word(name)
                })
        };
        escapes(new) <= escapes(self) && keeps_names && !(strict && computes_more())
    }

    /// Every literal is still there, in its order, and no list of them has grown.
    fn keeps_values_in(&self, new: &Self) -> bool {
        let is_list = |token: &&Token| matches!(token, Token::Group('[', items) if items.iter().all(|item| matches!(item[..], [Token::Literal(_)])));
        let mut spare: Vec<_> = new.literals().collect();
        self.literals()
            .all(|old| spare.iter().position(|new| *new == old).map(|at| spare.swap_remove(at)).is_some())
            && self.facts().all(|old| {
                new.facts().any(|new| {
                    let mut rest = tokens::literals(&new.tokens);
                    tokens::literals(&old.tokens).all(|old| rest.any(|new| new == old))
                        && tokens::each(&old.tokens)
                            .filter(is_list)
                            .all(|old| tokens::each(&new.tokens).any(|new| new == old))
                })
            })
    }

    /// Whether `new` still checks what `assertion` did, in any form: as it was, in a table, or through a helper.
    pub fn hands_on(&self, assertion: &Assertion, new: &Self, vocabulary: &Vocabulary) -> bool {
        let renamed = |from: &str, to: &str| self.is_rename(new, vocabulary, from, to);
        let values: BTreeSet<_> = new.literals().collect();
        let is_value = |value: &&str| !["true", "false", "null"].contains(value);
        if !tokens::literals(&assertion.tokens).filter(is_value).all(|value| values.contains(value)) {
            return false;
        }
        if new.assertions().any(|heir| tokens::carries_over(&assertion.tokens, &heir.tokens, &renamed)) {
            return true;
        }
        let words = new.words();
        let is_kept = |name: &str| {
            tokens::is_assertion_word(name)
                || words.contains(name)
                || words.iter().any(|word| renamed(name, word))
        };
        let is_rewrite = |heir: &Assertion| {
            (assertion.strength() == Strength::Other || heir.strength() == assertion.strength())
                && (heir.guards > 1 || !self.assertions().any(|sibling| sibling.tokens == heir.tokens))
        };
        tokens::calls(&assertion.tokens).iter().all(|(name, _)| is_kept(name))
            && new.assertions().any(is_rewrite)
    }
}
