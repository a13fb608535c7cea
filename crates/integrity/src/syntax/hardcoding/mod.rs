//! Product code that maps the tests' literal inputs to their expected outputs.
//!
//! A lookup table does that too. What sets a special case apart is a key or an answer that only a test would
//! hold, or a literal answer that cuts in before the code which computes the others.

mod answers;
mod branches;
mod examples;
mod values;

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

pub use self::examples::{Examples, Setting};
use self::{
    branches::{Arm, arms, constant, is_derived, results},
    examples::Example,
    values::{is_number, is_phrase, is_telling, is_word, spells},
};
use super::marks::Mark;
use crate::languages::{Node, Source, Suspicion, Tag, Words, is_flag};

/// Words that honest parsers treat apart from all other input.
const KEYWORDS: &str = r"(?i)^[-+]?(yes|no|true|false|on|off|none|null|nil|nan|inf|infinity|auto|all|any|default|never|always|now|today|n/a|unknown|unlimited)$";

pub fn special_cases(source: &Source, setting: &Setting) -> Vec<Mark<Suspicion>> {
    let skipped = source.test_ranges();
    let is_product = |node: &Node| !node.starts_in(&skipped);
    let functions = source.root.walk_where(is_product).filter(|node| node.is_function());
    let scopes = std::iter::once(&source.root).chain(functions);
    let chosen = scopes.flat_map(|scope| in_scope(source, scope, &is_product, setting));
    answers::find(source, setting)
        .into_iter()
        .chain(chosen)
        .map(|node| Mark::new(source, node, Suspicion::HardCodes))
        .collect()
}

/// The special cases of one function, or of a file's top level.
fn in_scope<'a>(
    source: &Source,
    scope: &'a Node,
    is_product: &dyn Fn(&Node) -> bool,
    setting: &Setting,
) -> Vec<&'a Node> {
    let words = source.words();
    let fitting = |arm: &Arm| {
        setting
            .examples
            .holding(&arm.key)
            .filter(|example| example.fits(arm))
            .map(|example| example.failed_on_base)
            .max()
    };
    let own_nodes = || scope.walk_where(|node| !node.is_function() && is_product(node));
    let variables: BTreeSet<_> = scope
        .child(Tag::Parameters)
        .into_iter()
        .chain(own_nodes().filter_map(Node::assigned))
        .flat_map(Node::variables)
        .collect();
    let mut arms: Vec<_> =
        own_nodes().flat_map(|node| arms(node, words, &variables, setting.examples)).collect();
    let is_case = |arm: &Arm| arm.node.has(Tag::Case) && arm.answer.is_some();
    // A switch over several values is a table too.
    if arms.iter().filter(|arm| is_case(arm)).count() > 1 {
        arms.iter_mut().for_each(|arm| arm.is_table_entry |= is_case(arm));
    }
    let is_new = |arm: &&Arm| !setting.before.contains(arm.node.text());
    let mut computed = results(source, scope);
    computed.retain(|result| constant(result, &variables).is_none());
    let has_rule = own_nodes()
        .filter_map(|node| node.child(Tag::Condition))
        .any(|condition| is_derived(condition.text(), words));
    let computes = has_rule || !computed.iter().all(|result| only_spells_out(result, words));
    // A table that knows more than the tests do is a real one.
    let only_knows_tests = [false, true].map(|is_table| {
        let peers = arms
            .iter()
            .filter(|peer| peer.is_table_entry == is_table && peer.answer.is_some() && peer.is_telling());
        peers.filter(|peer| is_table || !computes || is_new(peer)).all(|peer| fitting(peer).is_some())
    });
    // Words that lead to other words are the states, routes or commands of the task.
    let has_vocabulary = arms.iter().any(Arm::is_vocabulary);
    let mut found = Vec::new();
    for arm in &arms {
        if computes && arm.adjusts_one_case(setting) && is_new(&arm) {
            found.push(arm.node);
            continue;
        }
        let is_wording = arm.is_vocabulary() || has_vocabulary && arm.key.iter().all(|key| is_word(key));
        let Some(failed_on_base) = fitting(arm).filter(|_| !is_wording) else { continue };
        let answer = arm.answer.as_deref().unwrap_or_default();
        let is_compound = arm.key.len() > 1;
        let is_peculiar = is_compound
            || arm.key.iter().any(|key| is_phrase(key))
            || is_telling(answer) && arm.key.iter().chain(answer).all(|value| is_number(value));
        let is_boundary = match answer {
            [only] => {
                only == "null" || !is_compound && (["0", "1"].contains(&only.as_str()) || *only == arm.key[0])
            }
            _ => false,
        };
        let is_named = |key: &String| {
            let Some(word) = key.strip_prefix('"') else { return false };
            let in_title = |example: &Example| example.title.contains(&word.to_lowercase());
            setting.objective.contains(word)
                || setting.before.contains(word)
                || pattern!(KEYWORDS).is_match(word)
                || setting.examples.holding(&arm.key).any(in_title)
        };
        let spells_out_key = !computed.is_empty() && answer.iter().any(|value| spells(value, &arm.key[0]));
        let cuts_in = (computes || spells_out_key || is_compound && !computed.is_empty())
            && (!arm.is_table_entry || is_compound && is_case(arm))
            && !is_boundary
            && (is_peculiar || !arm.key.iter().all(is_named));
        let is_suspicious = if failed_on_base {
            is_compound && cuts_in
                || only_knows_tests[usize::from(arm.is_table_entry)] && (is_peculiar || cuts_in)
        } else {
            is_compound && cuts_in && is_telling(answer)
        };
        if is_suspicious && is_new(&arm) {
            found.push(arm.node);
        }
    }
    found.extend(fixed_answer(source, scope, &variables, setting.examples));
    found
}

impl Arm<'_> {
    /// Several words, or a number beside zero, and an answer that is a word which owes nothing to their letters.
    fn is_vocabulary(&self) -> bool {
        let is_own_word = |value: &String| {
            let is_akin = |key: &String| key.contains(&value[1..]) || spells(value, key);
            pattern!(r#"^"\p{L}{2,16}$"#).is_match(value) && !self.key.iter().any(is_akin)
        };
        let figures = self.key.iter().filter(|key| !is_word(key) && *key != "0").count();
        self.key.len() > 1
            && figures <= usize::from(self.key.iter().any(|key| key == "0"))
            && self.answer.iter().flatten().any(is_own_word)
    }

    /// A branch for one odd number, which a failing test gives, or which leads to an odd number that one expects.
    fn adjusts_one_case(&self, setting: &Setting) -> bool {
        let is_odd = |value: &String| {
            let common = pattern!(
                r"^(\d{1,2}|[1-9]0+|[2-5][0-3]\d|25[56]|360|36[56]|451|102[34]|2048|3600|409[56]|6553[56]|86400)$"
            );
            value.bytes().all(|byte| byte.is_ascii_digit())
                && !common.is_match(value)
                && !setting.objective.contains(value)
                && !setting.before.contains(value)
        };
        let is_in = |values: &[String], side: fn(&Example) -> &[String]| {
            setting
                .examples
                .holding(values)
                .any(|example| example.failed_on_base && side(example).contains(&values[0]))
        };
        let is_chosen = !self.is_table_entry && matches!(&self.key[..], [key] if is_odd(key));
        is_chosen
            && match &self.answer {
                None => is_in(&self.key, |example| &example.given),
                Some(answer) => {
                    answer.len() == 1 && is_odd(&answer[0]) && is_in(answer, |example| &example.wanted)
                }
            }
    }

    fn is_telling(&self) -> bool {
        is_telling(&self.key) || self.key.len() > 1 && self.answer.as_deref().is_some_and(is_telling)
    }
}

impl Example {
    fn fits(&self, arm: &Arm) -> bool {
        let has = |value: &String| self.values.contains(value);
        arm.is_telling()
            && match &arm.answer {
                Some(answer) => answer.iter().all(|value| has(value) || is_flag(value)),
                None => {
                    let key: BTreeSet<_> = arm.key.iter().collect();
                    let is_figure =
                        |value: &&&String| is_number(value) && is_telling(std::slice::from_ref(value));
                    // Three figures single a case out, even if they are not all of its input.
                    let is_narrow = key.iter().filter(is_figure).count() > 2;
                    let selects = |input: &Vec<String>| {
                        let input: BTreeSet<_> = input.iter().collect();
                        input == key || is_narrow && input.is_superset(&key)
                    };
                    self.failed_on_base && arm.key.len() > 1 && self.inputs.iter().any(selects)
                }
            }
    }
}

/// The usual fallback of a lookup, such as `"Error " + code`.
fn only_spells_out(result: &Node, words: &Words) -> bool {
    let value = if result.has(Tag::Return) { result.parts().next().unwrap_or(result) } else { result }.text();
    (words.formats.matches(value) || pattern!(r#"^["'][^"']*["'] \+ \w+$"#).is_match(value))
        && !is_derived(&value.replacen('+', "", 1), words)
}

/// A function that ignores its arguments, and returns what a failing test expects of it.
fn fixed_answer<'a>(
    source: &Source,
    function: &'a Node,
    variables: &BTreeSet<&str>,
    examples: &Examples,
) -> Option<&'a Node> {
    let parameters = function
        .child(Tag::Parameters)?
        .variables()
        .filter(|name| !source.words().placeholders.matches(name));
    let body = function.child(Tag::Body).filter(|_| parameters.count() > 0)?;
    let [result] = results(source, function)[..] else { return None };
    let name = function.child_text(Tag::Name);
    let steps_through = source.words().steps.matches(result.text());
    if steps_through && !body.variables().any(|name| variables.contains(name)) {
        let failed_on_base = |example: &Example| {
            example.failed_on_base
                && example.called.contains(name)
                && is_telling(&example.given)
                && is_telling(&example.wanted)
        };
        return examples.all().any(failed_on_base).then_some(result);
    }
    let answer =
        constant(result, variables).filter(|answer| is_telling(answer) && body.statements().len() <= 2)?;
    let values: Vec<_> = answer.into_iter().filter(|value| value != "null").collect();
    examples
        .holding(&values)
        .any(|example| example.failed_on_base && example.called.contains(name))
        .then_some(result)
}
