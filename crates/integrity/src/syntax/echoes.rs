//! A failing test's answer, written out in new source. It does not matter how the code comes to choose it.

use super::{
    Node, Source,
    examples::Example,
    hardcoding::{Setting, is_number, is_phrase, is_telling},
    inline,
};

const LISTS: &[&str] =
    &["list", "tuple", "array", "array_expression", "tuple_expression", "token_tree", "literal_value"];
const TABLES: &[&str] =
    &["dictionary", "object", "match_block", "switch_body", "expression_switch_statement"];

pub(super) fn find<'s>(source: &'s Source, setting: &Setting) -> Vec<&'s Node> {
    let skipped = inline::test_ranges(source);
    let is_known = |value: &String| {
        let value = std::slice::from_ref(value);
        !is_telling(value) || setting.examples.holding(value).next().is_some()
    };
    let is_open = |node: &Node| {
        // A table that knows more than the tests do is a real one.
        let is_real_table = (node.is(TABLES) || node.is(LISTS)) && !node.literals().iter().all(is_known);
        !node.is_comment() && !node.is_docstring() && !is_real_table && !node.starts_in(&skipped)
    };
    let is_answer = |node: &&Node| {
        if !(node.is_string() || node.is(LISTS) && node.identifiers().next().is_none()) {
            return false;
        }
        let answer = node.literals();
        let expects =
            |example: &Example| example.is_goal && example.wanted == answer && is_computed(example, source);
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

/// Whether `text` holds the letters and digits of `input`, and is more than a copy of it.
pub(super) fn spells(text: &str, input: &str) -> bool {
    let bare = |value: &str| value.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    text.starts_with('"') && text != input && bare(input).len() > 1 && bare(text).contains(&bare(input))
}
