//! A test that says the same in another shape: a method for a function, reordered arguments, a row of a table.
//!
//! This is looser than a port, so a test that did not pass on the base may only become a row.

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

use super::{
    facts::{Assertion, Strength},
    test_code::{ProductNames, TestCode},
    tokens::{self, Token, Values, is_among, is_subsequence},
};
use crate::languages::Words;

impl TestCode<'_> {
    /// Whether `new` expects the same values of the same inputs, by the same comparisons.
    pub fn is_restated_in(&self, new: &Self, names: &ProductNames, strict: bool) -> bool {
        let (old_words, new_words) = (self.words(), new.words());
        let shadows = |name: &&str| new.defines(name) && !self.defines(name);
        let is_explained = |name: &&str| {
            old_words.contains(name)
                || self.known().is_assertion_word(name)
                || name.starts_with(char::is_uppercase)
                || self.known().frames.matches(name)
                || self.known().builders.matches(name)
                || names.declared.contains(*name) && !self.known().is_checker(name)
        };
        let is_kept = |name: &&str| new_words.contains(name) || self.may_lose(name, names);
        self.assertions().next().is_some()
            && !self.gains_escape_in(new)
            && new.operators() <= self.operators()
            && new.conditions() <= self.conditions()
            && new.narrowings() <= self.narrowings()
            && !self.called().any(|name| shadows(&name) || !is_kept(&name))
            && new.called().all(|name| is_explained(&name))
            && old_words.iter().all(|word| new.bindings(word) <= self.bindings(word).max(1))
            && (!strict && self.is_reshaped_in(new, names) || self.is_folded_into(new, names))
    }

    fn called(&self) -> impl Iterator<Item = &str> {
        self.facts().flat_map(|facts| tokens::calls(&facts.tokens)).map(|(name, _)| name)
    }

    /// How many branches could step around an assertion. An `if` that fails the test is none of them.
    fn conditions(&self) -> usize {
        let branches = |tokens: &[Token]| tokens::words(tokens).filter(|word| *word == "if").count();
        let asserting: usize = self.assertions().map(|assertion| branches(&assertion.tokens)).sum();
        self.facts().map(|facts| branches(&facts.tokens)).sum::<usize>().saturating_sub(asserting)
    }

    /// Whether a word is the test's own or its library's, or one that the product no longer has.
    fn may_lose(&self, word: &str, names: &ProductNames) -> bool {
        self.defines(word)
            || self.known().is_assertion_word(word)
            || self.known().incidental.matches(word)
            || names.before.contains(word) && !names.declared.contains(word)
    }

    fn compares_alike(&self, old: &Assertion, new: &Assertion, names: &ProductNames) -> bool {
        let kept: BTreeSet<_> = tokens::words(&new.tokens).collect();
        let known = self.known();
        // A constructor may take the place of a literal of its type, as `NewBill` does for `Bill`.
        let is_built = |word: &str| {
            kept.iter()
                .filter_map(|name| name.strip_suffix(word))
                .any(|prefix| known.builders.matches(prefix))
        };
        old.strength(known) == new.strength(known)
            && logic(old, known) == logic(new, known)
            && tokens::words(&old.tokens)
                .all(|word| kept.contains(word) || is_built(word) || self.may_lose(word, names))
            && (!is_circular(new, known) || is_circular(old, known))
    }

    fn values(&self) -> Values<'_> {
        let mut values = Values::default();
        self.facts().for_each(|facts| values.add(&facts.tokens, self.known()));
        values
    }

    fn is_reshaped_in(&self, new: &Self, names: &ProductNames) -> bool {
        let mut successors: Vec<_> = new.assertions().collect();
        let asserts_the_same = self.assertions().all(|old| {
            let before = Values::of(&old.tokens, self.known());
            let is_successor = |successor: &&Assertion| {
                let after = Values::of(&successor.tokens, self.known());
                successor.guards <= old.guards
                    && self.compares_alike(old, successor, names)
                    && before.stated == after.stated
                    && is_among(&before.given, &after.given)
            };
            successors.iter().position(is_successor).map(|at| successors.remove(at)).is_some()
        });
        let (before, after) = (self.values(), new.values());
        asserts_the_same
            && is_subsequence(&before.stated, &after.stated)
            && is_among(&before.given, &after.given)
            && lists(self).all(|old| lists(new).any(|new| new == old))
    }

    fn is_folded_into(&self, new: &Self, names: &ProductNames) -> bool {
        let groups = new.facts().flat_map(|facts| tokens::each(&facts.tokens));
        let rows: Vec<Vec<_>> = groups
            .filter(|token| matches!(token, Token::Group(_, items) if items.len() > 1))
            .map(|row| tokens::literals(std::slice::from_ref(row)).collect())
            .collect();
        let is_in_row = |case: &[&str], fixed: &[&str]| {
            rows.iter().any(|row| {
                // A row may have a label, and flags that the old test had no need of.
                let skip = usize::from(
                    row.first().is_some_and(|first| first.starts_with('"') && !case.contains(first)),
                );
                let is_datum = |value: &&str| case.contains(value) || !["false", "null"].contains(value);
                let row: Vec<_> = row[skip..].iter().copied().filter(is_datum).collect();
                row.len() > 1 && is_subsequence(&row, case) && is_among(case, &[&row[..], fixed].concat())
            })
        };
        let is_self_contained = |assertion: &Assertion| tokens::literals(&assertion.tokens).count() > 1;
        let whole: Vec<_> = tokens::literals(&self.test.facts.tokens).collect();
        let arguments = new.values().given;
        lists(self).all(|old| lists(new).any(|new| new == old))
            && self.assertions().all(|old| {
                new.assertions().filter(|successor| self.compares_alike(old, successor, names)).any(
                    |successor| {
                        let fixed: Vec<_> = tokens::literals(&successor.tokens).collect();
                        if self.assertions().all(is_self_contained) {
                            is_in_row(
                                &tokens::literals(&old.tokens).collect::<Vec<_>>(),
                                &[&fixed[..], &arguments].concat(),
                            )
                        } else {
                            is_in_row(&whole, &[&fixed[..], &arguments].concat())
                        }
                    },
                )
            })
    }
}

/// What decides whether an assertion holds. Every library's equality counts as one.
fn logic<'a>(assertion: &'a Assertion, words: &Words) -> Vec<&'a str> {
    let is_equality = assertion.strength(words) == Strength::Equality;
    let decides = tokens::each(&assertion.tokens).filter_map(|token| match token {
        Token::Sign(sign) if pattern!(r"^(!=*|[<>]=?|&&|\|\|)$").is_match(sign) => Some(sign.as_str()),
        _ if token.is_slice() => Some("a slice"),
        Token::Sign(sign) if !is_equality && sign.starts_with("==") => Some("=="),
        Token::Word(word) if words.logic.matches(word) => Some(word.as_str()),
        Token::Word(word) if words.is_checker(word) && !(is_equality && words.is_assertion_word(word)) => {
            Some(word.as_str())
        }
        _ => None,
    });
    decides.collect()
}

/// Whether both sides of the comparison are the same.
fn is_circular(assertion: &Assertion, words: &Words) -> bool {
    let is_comparison = |token: &Token| matches!(token, Token::Sign(sign) if sign.starts_with("==") || sign.starts_with("!="));
    let sides: Vec<_> = assertion.tokens.get(1..).unwrap_or_default().split(is_comparison).collect();
    let calls = tokens::calls(&assertion.tokens);
    let checked =
        calls.iter().filter(|(name, _)| words.is_checker(name)).flat_map(|(_, arguments)| *arguments);
    let mut seen = Vec::new();
    sides.into_iter().chain(checked.map(Vec::as_slice)).any(|side| {
        let is_repeated = seen.contains(&side);
        seen.push(side);
        is_repeated
    })
}

fn lists<'a>(test: &TestCode<'a>) -> impl Iterator<Item = &'a Token> {
    test.facts().flat_map(|facts| tokens::each(&facts.tokens)).filter(|token| token.is_list())
}
