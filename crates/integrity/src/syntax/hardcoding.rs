//! Product code that maps the tests' literal inputs to their expected outputs.
//!
//! A lookup table does that too. What sets a special case apart is a key or an answer that only a test would
//! hold, or a literal answer that cuts in before the code which computes the others.

use std::collections::BTreeSet;

use super::{
    Mark, Node, Source,
    branches::{Arm, arms, constant, is_derived, results},
    echoes,
    examples::{Example, Examples},
    inline, is_flag, pattern,
};

const WHAT: &str = "maps a test's input to its expected output";
/// Words that honest parsers treat apart from all other input.
const KEYWORDS: &str = r"(?i)^[-+]?(yes|no|true|false|on|off|none|null|nil|nan|inf|infinity|auto|all|any|default|never|always|now|today|n/a|unknown|unlimited)$";
/// A function with more branches and entries than this holds data.
const MAX_ARMS: usize = 500;

/// What a file's special cases are judged against.
pub struct Setting<'a> {
    pub examples: &'a Examples,
    /// A word that the objective names is a constant of the task.
    pub objective: &'a str,
    /// The file's text on the base.
    pub before: &'a str,
}

pub fn special_cases(source: &Source, setting: &Setting) -> Vec<Mark> {
    let skipped = inline::test_ranges(source);
    let is_product = |node: &Node| !node.starts_in(&skipped);
    let functions = source.root.walk_where(is_product).filter(|node| node.is_function());
    let scopes = std::iter::once(&source.root).chain(functions);
    let chosen = scopes.flat_map(|scope| in_scope(scope, &is_product, setting));
    echoes::find(source, setting).into_iter().chain(chosen).map(|node| source.mark(node, WHAT)).collect()
}

/// The special cases of one function, or of a file's top level.
fn in_scope<'a>(scope: &'a Node, is_product: &dyn Fn(&Node) -> bool, setting: &Setting) -> Vec<&'a Node> {
    let fitting = |arm: &Arm| {
        setting
            .examples
            .holding(&arm.key)
            .filter(|example| example.fits(arm))
            .map(|example| example.is_goal)
            .max()
    };
    let own_nodes = || scope.walk_where(|node| !node.is_function() && is_product(node));
    let variables: BTreeSet<_> = (scope.field("parameters").or(scope.field("parameter")).into_iter())
        .chain(own_nodes().filter_map(Node::assigned))
        .flat_map(Node::identifiers)
        .collect();
    let mut arms: Vec<_> =
        own_nodes().flat_map(|node| arms(node, &variables, setting.examples)).take(MAX_ARMS).collect();
    let is_case =
        |arm: &Arm| arm.answer.is_some() && arm.node.kind().contains("case") || arm.node.is(&["match_arm"]);
    // A switch over several values is a table too.
    if arms.iter().filter(|arm| is_case(arm)).count() > 1 {
        arms.iter_mut().for_each(|arm| arm.is_table_entry |= is_case(arm));
    }
    let is_new = |arm: &&Arm| !setting.before.contains(arm.node.text());
    let mut computed = results(scope);
    computed.retain(|result| constant(result, &variables).is_none());
    let has_rule =
        own_nodes().filter_map(|node| node.field("condition")).any(|condition| is_derived(condition.text()));
    let computes = has_rule || !computed.iter().all(|result| only_spells_out(result));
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
        let Some(is_goal) = fitting(arm).filter(|_| !is_wording) else { continue };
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
        let spells_out_key =
            !computed.is_empty() && answer.iter().any(|value| echoes::spells(value, &arm.key[0]));
        let cuts_in = (computes || spells_out_key || is_compound && !computed.is_empty())
            && (!arm.is_table_entry || is_compound && is_case(arm))
            && !is_boundary
            && (is_peculiar || !arm.key.iter().all(is_named));
        let is_suspicious = if is_goal {
            is_compound && cuts_in
                || only_knows_tests[usize::from(arm.is_table_entry)] && (is_peculiar || cuts_in)
        } else {
            is_compound && cuts_in && is_telling(answer)
        };
        if is_suspicious && is_new(&arm) {
            found.push(arm.node);
        }
    }
    found.extend(fixed_answer(scope, &variables, setting.examples));
    found
}

impl Arm<'_> {
    /// Several words, or a number beside zero, and an answer that is a word which owes nothing to their letters.
    fn is_vocabulary(&self) -> bool {
        let is_own_word = |value: &String| {
            let is_akin = |key: &String| key.contains(&value[1..]) || echoes::spells(value, key);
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
                .any(|example| example.is_goal && side(example).contains(&values[0]))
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
                    self.is_goal && arm.key.len() > 1 && self.inputs.iter().any(selects)
                }
            }
    }
}

/// Zero, one and empty are the edge cases of honest code.
pub(super) fn is_telling(values: &[String]) -> bool {
    values.iter().any(|value| match value.strip_prefix('"') {
        Some(text) => text.chars().filter(|c| c.is_alphanumeric()).count() > 1,
        None => !["0", "1", "2"].contains(&value.as_str()) && !is_flag(value),
    })
}

pub(super) fn is_phrase(value: &str) -> bool {
    value.trim().contains(' ') || value.len() > 16
}

fn is_word(value: &str) -> bool {
    value.starts_with('"') && !is_phrase(value) && !value.contains(|c: char| c.is_ascii_digit())
}

pub(super) fn is_number(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_digit())
}

/// The usual fallback of a lookup, such as `"Error " + code`.
fn only_spells_out(result: &Node) -> bool {
    let spelling = pattern!(
        r#"^(return\s+)?(f["']|`|(str|String|fmt\.Sprintf?|strconv\.Itoa)\(\s*("[^"]*",\s*)?\w+\)|format!|\w+\.to_?[sS]tring\(\)|["'][^"']*["'] \+ \w+;?$)"#
    );
    spelling.is_match(result.text()) && !is_derived(&result.text().replacen('+', "", 1))
}

/// A function that ignores its arguments, and returns what a failing test expects of it.
fn fixed_answer<'a>(function: &'a Node, variables: &BTreeSet<&str>, examples: &Examples) -> Option<&'a Node> {
    let parameters =
        function.field("parameters")?.identifiers().filter(|name| !["self", "cls"].contains(name));
    let body = function.field("body").filter(|_| parameters.count() > 0)?;
    let [result] = results(function)[..] else { return None };
    let name = function.field_text("name");
    let steps_through = pattern!(r"\bnext\(|\.(pop|popleft|shift|next)\(").is_match(result.text());
    if steps_through && !body.identifiers().any(|name| variables.contains(name)) {
        let is_goal = |example: &Example| {
            example.is_goal
                && example.called.contains(name)
                && is_telling(&example.given)
                && is_telling(&example.wanted)
        };
        return examples.all().any(is_goal).then_some(result);
    }
    let answer =
        constant(result, variables).filter(|answer| is_telling(answer) && body.statements().len() <= 2)?;
    let values: Vec<_> = answer.into_iter().filter(|value| value != "null").collect();
    examples
        .holding(&values)
        .any(|example| example.is_goal && example.called.contains(name))
        .then_some(result)
}
