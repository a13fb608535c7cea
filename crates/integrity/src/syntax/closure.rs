//! One test with all that it uses, and how it compares with its successor in another commit.

use std::collections::BTreeSet;

use super::{
    facts::{Assertion, Facts, Strength},
    is_flag, pattern,
    tokens::{self, Token},
    units::{Role, Unit},
};

/// A test with the helpers, tables and set-up that it uses.
#[derive(Debug)]
pub struct Closure<'a> {
    pub test: &'a Unit,
    pub(super) parts: Vec<&'a Unit>,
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
    pub fn renamed(&self, old: &str, new: &str) -> bool {
        self.before.contains(old)
            && self.after.contains(new)
            && (!self.after.contains(old) || !self.declared.contains(old) && !self.before.contains(new))
            && !tokens::is_checker(old)
    }
}

fn operators(tokens: &[Token]) -> usize {
    let is_operator =
        |token: &&Token| matches!(token, Token::Sign(sign) if pattern!(r"^[-+/%*^|]+=?$").is_match(sign));
    tokens::each(tokens).filter(is_operator).count()
}

impl<'a> Closure<'a> {
    /// Without anything that it uses.
    pub fn alone(unit: &'a Unit) -> Self {
        Self { test: unit, parts: vec![unit] }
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

    pub(super) fn words(&self) -> BTreeSet<&'a str> {
        self.facts().flat_map(|facts| tokens::words(&facts.tokens)).collect()
    }

    pub(super) fn escapes(&self) -> usize {
        self.facts().map(|facts| facts.escapes).sum()
    }

    /// How much arithmetic it does.
    pub(super) fn operators(&self) -> usize {
        self.facts().map(|facts| operators(&facts.tokens)).sum()
    }

    /// How often it takes only a part of something outside its assertions, as of a table of cases.
    pub(super) fn narrowings(&self) -> usize {
        let count = |tokens: &[Token]| {
            let narrows = |token: &&Token| match token {
                Token::Word(word) => {
                    ["slice", "islice", "take", "filter", "step_by"].contains(&word.as_str())
                }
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
            let is_heir = |new: &&Assertion| new.guards <= old.guards && old.carries_over(new, &renamed);
            heirs.iter().position(is_heir).map(|at| heirs.remove(at)).is_some()
        });
        if !asserts_the_same || !self.keeps_values_in(new) {
            return false;
        }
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
            // Assertions that are added at the end cannot help the others.
            let is_added = |own: &&Assertion| heirs.iter().any(|added| std::ptr::eq(*added, *own));
            let added: Vec<_> = new.test.facts.assertions.iter().rev().take_while(is_added).collect();
            let mut calls: Vec<_> = new.facts().flat_map(|facts| tokens::calls(&facts.tokens)).collect();
            for call in added.iter().flat_map(|assertion| tokens::calls(&assertion.tokens)) {
                calls.iter().rposition(|other| *other == call).map(|at| calls.remove(at));
            }
            let added_operators: usize = added.iter().map(|assertion| operators(&assertion.tokens)).sum();
            let reads_variable =
                |(_, arguments): &(&str, &[Vec<Token>])| tokens::words(&arguments.concat()).next().is_some();
            let builds_value = |name: &str| {
                name.starts_with(char::is_uppercase)
                    || ["default", "from", "vec", "dict", "list", "set"].contains(&name)
            };
            let mut called = calls
                .into_iter()
                .filter(|call| reads_variable(call) || !builds_value(call.0))
                .map(|(name, _)| name);
            new.operators() > self.operators() + added_operators
                || called.any(|name| {
                    !old_words.contains(name)
                        && !vocabulary.after.contains(name)
                        && !tokens::is_assertion_word(name)
                })
        };
        new.escapes() <= self.escapes()
            && new.narrowings() <= self.narrowings()
            && keeps_names
            && !(strict && computes_more())
    }

    /// Every literal is still there, in its order, and no list of them has grown.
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
    pub fn hands_on(&self, assertion: &Assertion, new: &Self, vocabulary: &Vocabulary) -> bool {
        let renamed = |from: &str, to: &str| self.is_rename(new, vocabulary, from, to);
        let values: BTreeSet<_> = new.literals().collect();
        if !tokens::literals(&assertion.tokens).all(|value| is_flag(value) || values.contains(value)) {
            return false;
        }
        if new.assertions().any(|heir| assertion.carries_over(heir, &renamed)) {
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
