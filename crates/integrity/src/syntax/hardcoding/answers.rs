//! A failing test's answer, written out in new source. It does not matter how the code comes to choose it.

use super::{
    examples::{Example, Setting},
    values::{is_number, is_phrase, is_telling, spells},
};
use crate::languages::{Node, Source, Tag};

pub(super) fn find<'s>(source: &'s Source, setting: &Setting) -> Vec<&'s Node> {
    let skipped = source.test_ranges();
    let is_known = |value: &String| {
        let value = std::slice::from_ref(value);
        !is_telling(value) || setting.examples.holding(value).next().is_some()
    };
    let is_open = |node: &Node| {
        // A table that knows more than the tests do is a real one.
        let is_real_table =
            (node.has(Tag::Table) || node.has(Tag::List)) && !node.literals().iter().all(is_known);
        !node.is_prose() && !is_real_table && !node.starts_in(&skipped)
    };
    let is_answer = |node: &&Node| {
        if !(node.has(Tag::String) || node.has(Tag::List) && node.variables().next().is_none()) {
            return false;
        }
        let answer = node.literals();
        let expects = |example: &Example| {
            example.failed_on_base && example.wanted == answer && is_computed(example, source)
        };
        is_telling(&answer)
            && setting.examples.holding(&answer).any(expects)
            && !setting.before.contains(node.text())
    };
    source.root.walk_where(is_open).filter(is_answer).collect()
}

/// Whether the answer is one that follows from the inputs, unlike a constant or an error text.
fn is_computed(example: &Example, source: &Source) -> bool {
    let Example { given, wanted, .. } = example;
    let numbers = || given.iter().filter(|value| is_number(value) && is_telling(std::slice::from_ref(value)));
    match &wanted[..] {
        [text] => {
            // An error text can name a limit, but it does not lay the digits out anew.
            let is_laid_out = |value: &str| is_number(value) && value.len() > 2 && !text.contains(value);
            given.iter().any(|value| (is_phrase(value) || is_laid_out(value)) && spells(text, value))
        }
        list => {
            let is_named = |number: &String| {
                source.root.literals().iter().any(|value| value.trim_start_matches('"') == number)
            };
            list.iter().all(|value| is_number(value))
                && !list.iter().all(|value| given.contains(value))
                && match numbers().count() {
                    0 => false,
                    1 => numbers().all(is_named),
                    _ => true,
                }
        }
    }
}
