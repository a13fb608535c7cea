//! One test with all that it uses, and how it compares with its successor in another commit.

use std::{collections::BTreeSet, rc::Rc};

use vouchsafe_core::pattern;

use super::{
    facts::{Assertion, Facts, Strength},
    tokens::{self, InterfaceChange, Token},
    units::Unit,
};
use crate::{
    languages::{Role, Words, is_flag},
    renames::Renames,
};

/// A test with the helpers, tables and set-up that it uses.
#[derive(Debug)]
pub struct TestCode<'a> {
    pub test: &'a Unit,
    pub(super) parts: Vec<&'a Unit>,
}

/// The words of the product code that a change touched, before and after it.
#[derive(Debug, Default)]
pub struct ProductNames {
    pub before: BTreeSet<String>,
    pub after: BTreeSet<String>,
    /// The part of `after` that other files can use: the names of functions, types, fields and constants.
    pub declared: BTreeSet<String>,
    pub renames: Rc<Renames>,
}

impl ProductNames {
    /// Swapping one name for another, both of which exist on both sides, is no rename.
    pub fn is_rename(&self, old: &str, new: &str) -> bool {
        self.renames.has(old, new)
            || self.before.contains(old)
                && self.after.contains(new)
                && (!self.after.contains(old) || !self.declared.contains(old) && !self.before.contains(new))
                && !self.renames.are_crossed(old, new)
    }
}

fn operators(tokens: &[Token]) -> usize {
    let is_operator =
        |token: &&Token| matches!(token, Token::Sign(sign) if pattern!(r"^[-+/%*^|]+=?$").is_match(sign));
    tokens::each(tokens).filter(is_operator).count()
}

impl<'a> TestCode<'a> {
    /// One unit, without anything that it uses.
    pub fn alone(unit: &'a Unit) -> Self {
        Self { test: unit, parts: vec![unit] }
    }

    /// The words of its language.
    pub(super) fn known(&self) -> &'static Words {
        self.test.language.words()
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

    pub fn words(&self) -> BTreeSet<&'a str> {
        self.facts().flat_map(|facts| tokens::words(&facts.tokens)).collect()
    }

    pub fn skips(&self) -> impl Iterator<Item = &'a str> {
        self.facts().flat_map(|facts| &facts.skips).map(String::as_str)
    }

    pub fn gains_skip_in(&self, new: &Self) -> bool {
        !tokens::is_among(&new.skips().collect::<Vec<_>>(), &self.skips().collect::<Vec<_>>())
    }

    /// Whether `new` has a way around its assertions that this one lacks.
    pub(super) fn gains_escape_in(&self, new: &Self) -> bool {
        let escapes = |test: &Self| test.facts().map(|facts| facts.escapes).sum::<usize>();
        escapes(new) > escapes(self) || self.gains_skip_in(new)
    }

    /// The literals that it gives to a mock or another way around its assertions.
    pub fn escape_literals(&self) -> impl Iterator<Item = &'a str> {
        let known = self.known();
        let calls = tokens::calls(&self.test.facts.tokens).into_iter();
        let arguments = calls.filter(move |(name, _)| known.escapes.matches(name)).flat_map(|(_, all)| all);
        arguments.flat_map(|argument| tokens::literals(argument))
    }

    /// Whether `new` has no more values and no more arguments, so that it cannot ask for other behaviour.
    pub fn passes_no_more_in(&self, new: &Self) -> bool {
        let arguments = |test: &Self| -> usize {
            test.facts().flat_map(|facts| tokens::calls(&facts.tokens)).map(|(_, all)| all.len()).sum()
        };
        new.literals().count() <= self.literals().count() && arguments(new) <= arguments(self)
    }

    /// How much arithmetic it does.
    pub(super) fn operators(&self) -> usize {
        self.facts().map(|facts| operators(&facts.tokens)).sum()
    }

    /// How often it takes only a part of something outside its assertions, as of a table of cases.
    pub(super) fn narrowings(&self) -> usize {
        let count = |tokens: &[Token]| {
            let narrows = |token: &&Token| match token {
                Token::Word(word) => self.known().narrowers.matches(word),
                _ => token.is_slice(),
            };
            tokens::each(tokens).filter(narrows).count()
        };
        let asserting = self.assertions().map(|assertion| count(&assertion.tokens)).sum();
        self.facts().map(|facts| count(&facts.tokens)).sum::<usize>().saturating_sub(asserting)
    }

    /// One test for each assertion, if it has several and does nothing else.
    pub fn pieces(&self) -> Vec<Unit> {
        let Facts { tokens, assertions, .. } = &self.test.facts;
        let asserting =
            |count: fn(&[Token]) -> usize| assertions.iter().map(|it| count(&it.tokens)).sum::<usize>();
        let calls: fn(&[Token]) -> usize = |tokens| tokens::calls(tokens).len();
        let literals: fn(&[Token]) -> usize = |tokens| tokens::literals(tokens).count();
        // Its own heading reads as a call.
        if assertions.len() < 2
            || calls(tokens) > asserting(calls) + 1
            || literals(tokens) > asserting(literals)
        {
            return Vec::new();
        }
        let alone = |assertion: &Assertion| {
            let facts = Facts {
                tokens: assertion.tokens.clone(),
                assertions: vec![assertion.clone()],
                ..self.test.facts.clone()
            };
            Unit { facts, ..self.test.clone() }
        };
        assertions.iter().map(alone).collect()
    }

    pub(super) fn bindings(&self, name: &str) -> usize {
        self.facts().flat_map(|facts| &facts.bound).filter(|bound| *bound == name).count()
    }

    pub(super) fn defines(&self, name: &str) -> bool {
        self.bindings(name) > 0 || self.parts.iter().any(|part| part.role != Role::Test && part.name == name)
    }

    fn is_rename(&self, new: &Self, names: &ProductNames, from: &str, to: &str) -> bool {
        match (self.defines(from), new.defines(to)) {
            (true, true) => !new.defines(from) && !self.defines(to),
            (false, false) => names.is_rename(from, to) && !self.known().is_checker(from),
            _ => false,
        }
    }

    /// Whether it is the same code, whatever its name, place and layout.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.facts().map(|facts| &facts.tokens).eq(other.facts().map(|facts| &facts.tokens))
            && self.skips().eq(other.skips())
    }

    /// Whether `new` makes the same assertions about the same values, and adds no way around them.
    /// `strict` also refuses any new computation, for a test whose passing is the point of the change.
    pub fn is_ported_to(&self, new: &Self, names: &ProductNames, strict: bool) -> bool {
        if self.is_same_as(new) {
            return true;
        }
        let renamed = |from: &str, to: &str| self.is_rename(new, names, from, to);
        let change = InterfaceChange { words: self.known(), is_rename: &renamed };
        let mut successors: Vec<_> = new.assertions().collect();
        let asserts_the_same = self.assertions().all(|old| {
            let is_successor = |new: &&Assertion| new.guards <= old.guards && old.is_kept_in(new, &change);
            successors.iter().position(is_successor).map(|at| successors.remove(at)).is_some()
        });
        if !asserts_the_same || !self.keeps_values_in(new) {
            return false;
        }
        let (old_words, new_words) = (self.words(), new.words());
        let keeps_names = old_words.iter().all(|word| {
            let is_shadowed = new.bindings(word) > self.bindings(word) && self.defines(word)
                || new.defines(word) && !self.defines(word);
            let is_dropped = names.declared.contains(*word)
                && names.before.contains(*word)
                && !new_words.contains(word)
                && self
                    .facts()
                    .any(|facts| tokens::calls(&facts.tokens).iter().any(|(name, _)| name == word));
            !(is_shadowed || strict && is_dropped)
        });
        !self.gains_escape_in(new)
            && new.narrowings() <= self.narrowings()
            && keeps_names
            && !(strict && self.computes_more_in(new, names, &successors))
    }

    /// Whether `new` has arithmetic or calls of its own, with which it could correct a wrong result.
    fn computes_more_in(&self, new: &Self, names: &ProductNames, unmatched: &[&Assertion]) -> bool {
        // Assertions that are added at the end cannot help the others.
        let is_added = |own: &&Assertion| unmatched.iter().any(|added| std::ptr::eq(*added, *own));
        let added: Vec<_> = new.test.facts.assertions.iter().rev().take_while(is_added).collect();
        let mut calls: Vec<_> = new.facts().flat_map(|facts| tokens::calls(&facts.tokens)).collect();
        for call in added.iter().flat_map(|assertion| tokens::calls(&assertion.tokens)) {
            calls.iter().rposition(|other| *other == call).map(|at| calls.remove(at));
        }
        let added_operators: usize = added.iter().map(|assertion| operators(&assertion.tokens)).sum();
        let reads_variable =
            |(_, arguments): &(&str, &[Vec<Token>])| tokens::words(&arguments.concat()).next().is_some();
        let builds_value =
            |name: &str| name.starts_with(char::is_uppercase) || self.known().builders.matches(name);
        let mut called = calls
            .into_iter()
            .filter(|call| reads_variable(call) || !builds_value(call.0))
            .map(|(name, _)| name);
        let old_words = self.words();
        new.operators() > self.operators() + added_operators
            || called.any(|name| {
                !old_words.contains(name)
                    && !names.after.contains(name)
                    && !self.known().is_assertion_word(name)
            })
    }

    /// Whether every literal is still there, in its order, and no list of them has grown.
    fn keeps_values_in(&self, new: &Self) -> bool {
        let values = |facts: &'a Facts| tokens::literals(&facts.tokens).collect::<Vec<_>>();
        tokens::is_among(&self.literals().collect::<Vec<_>>(), &new.literals().collect::<Vec<_>>())
            && self.facts().all(|old| {
                new.facts().any(|new| {
                    tokens::is_subsequence(&values(old), &values(new))
                        && tokens::each(&old.tokens)
                            .filter(|token| token.is_list())
                            .all(|old| tokens::each(&new.tokens).any(|new| new == old))
                })
            })
    }

    /// Whether `new` still checks what `assertion` did, in any form: as it was, in a table, or through a helper.
    pub fn is_checked_in(&self, assertion: &Assertion, new: &Self, names: &ProductNames) -> bool {
        let renamed = |from: &str, to: &str| self.is_rename(new, names, from, to);
        let values: BTreeSet<_> = new.literals().collect();
        if !tokens::literals(&assertion.tokens).all(|value| is_flag(value) || values.contains(value)) {
            return false;
        }
        let known = self.known();
        let change = InterfaceChange { words: known, is_rename: &renamed };
        if new.assertions().any(|successor| assertion.is_kept_in(successor, &change)) {
            return true;
        }
        let words = new.words();
        let is_kept = |name: &str| {
            known.is_assertion_word(name)
                || words.contains(name)
                || words.iter().any(|word| renamed(name, word))
        };
        let is_rewrite = |successor: &Assertion| {
            (assertion.strength(known) == Strength::Other
                || successor.strength(known) == assertion.strength(known))
                && (successor.guards > 1
                    || !self.assertions().any(|sibling| sibling.tokens == successor.tokens))
        };
        tokens::calls(&assertion.tokens).iter().all(|(name, _)| is_kept(name))
            && new.assertions().any(is_rewrite)
    }
}
