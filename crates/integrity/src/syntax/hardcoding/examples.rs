//! The literal inputs and expected outputs of a suite's tests.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use crate::syntax::{
    test_code::TestCode,
    tokens::{self, Token, Values},
};

/// A test with more literals than this is too broad to count as one example.
const MAX_EXAMPLE_VALUES: usize = 16;

/// What a file's special cases are judged against.
pub struct Setting<'a> {
    pub examples: &'a Examples,
    /// A word that the objective names is a constant of the task.
    pub objective: &'a str,
    /// The file's text on the base.
    pub before: &'a str,
}

/// Literals that belong together in a test: those of one assertion, one row of a table, or one short test.
#[derive(Debug)]
pub(super) struct Example {
    pub values: BTreeSet<String>,
    pub given: Vec<String>,
    pub wanted: Vec<String>,
    /// The functions that the test calls.
    pub called: Rc<BTreeSet<String>>,
    /// The literal arguments of each of its calls.
    pub inputs: Vec<Vec<String>>,
    pub title: String,
    pub failed_on_base: bool,
}

/// The examples of a suite, by each value that they hold.
#[derive(Debug, Default)]
pub struct Examples(HashMap<String, Vec<Rc<Example>>>);

impl Examples {
    pub fn add(&mut self, test: &TestCode, failed_on_base: bool) {
        let unsigned = |values: &[&str]| -> Vec<_> {
            values.iter().map(|value| value.trim_start_matches('-').to_owned()).collect()
        };
        let all = |items: &[Vec<Token>]| {
            unsigned(&items.iter().flat_map(|item| tokens::literals(item)).collect::<Vec<_>>())
        };
        let sides = |tokens| {
            let values = Values::of(tokens, test.test.language.words());
            (unsigned(&values.given), unsigned(&values.stated))
        };
        let calls: Vec<_> = test.facts().flat_map(|facts| tokens::calls(&facts.tokens)).collect();
        let called: Rc<BTreeSet<_>> = Rc::new(calls.iter().map(|(name, _)| (*name).to_owned()).collect());
        let inputs: BTreeSet<_> = calls.iter().map(|(_, arguments)| all(arguments)).collect();
        let mut groups: Vec<_> = test.assertions().map(|assertion| sides(&assertion.tokens)).collect();
        for token in test.facts().flat_map(|facts| tokens::each(&facts.tokens)) {
            if let Token::Group(_, items) = token {
                let (given, wanted) = items.split_at(items.len().saturating_sub(1));
                groups.push((all(given), all(wanted)));
            }
        }
        groups.push(sides(&test.test.facts.tokens));
        groups.retain(|(given, wanted)| (1..=MAX_EXAMPLE_VALUES).contains(&(given.len() + wanted.len())));
        for (given, wanted) in groups {
            let values: BTreeSet<_> = given.iter().chain(&wanted).cloned().collect();
            let inputs = inputs
                .iter()
                .filter(|input| input.iter().all(|value| values.contains(value)))
                .cloned()
                .collect();
            let title = test.test.name.to_lowercase();
            let example = Rc::new(Example {
                values,
                given,
                wanted,
                called: called.clone(),
                inputs,
                title,
                failed_on_base,
            });
            for value in &example.values {
                self.0.entry(value.clone()).or_default().push(example.clone());
            }
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Example> {
        self.0.values().flatten().map(Rc::as_ref)
    }

    /// Those that hold all of `values`.
    pub(super) fn holding<'e>(&'e self, values: &'e [String]) -> impl Iterator<Item = &'e Example> {
        let each = values.iter().map(|value| self.0.get(value).map_or(&[][..], Vec::as_slice));
        let rarest = each.min_by_key(|examples| examples.len()).unwrap_or_default();
        rarest
            .iter()
            .map(Rc::as_ref)
            .filter(|example| values.iter().all(|value| example.values.contains(value)))
    }
}
