//! The branches and table entries of product code that literal values select, and what they answer.

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

use super::examples::Examples;
use crate::languages::{Node, Source, Tag, Words};

/// One branch or entry that is chosen by literal values.
pub(super) struct Arm<'a> {
    pub node: &'a Node,
    pub key: Vec<String>,
    /// It is `None` where the answer is computed.
    pub answer: Option<Vec<String>>,
    pub is_table_entry: bool,
}

/// A remainder or a type that is compared is a rule, and no input.
pub(super) fn is_derived(operand: &str, words: &Words) -> bool {
    pattern!(r"[-+*/%]\s|[^&]&\s").is_match(operand) || words.measures.matches(operand)
}

/// Numbers that were joined into a key, as in `"100,3"`.
fn unpacked(key: Vec<String>) -> Vec<String> {
    match &key[..] {
        [text] if pattern!(r#"^"[\[(]?\d+(\s?[,:|_]\s?\d+)+[\])]?$"#).is_match(text) => {
            pattern!(r"\d+").find_iter(text).map(|number| number.as_str().to_owned()).collect()
        }
        _ => key,
    }
}

/// One for each alternative that selects `node`, if it is a branch or an entry.
pub(super) fn arms<'a>(
    node: &'a Node,
    words: &Words,
    variables: &BTreeSet<&str>,
    examples: &Examples,
) -> Vec<Arm<'a>> {
    let Some((keys, result)) = selection(node, words) else { return Vec::new() };
    if result.walk().any(|node| node.has(Tag::Error)) {
        return Vec::new();
    }
    let answer = constant(result, variables).filter(|answer| !answer.is_empty());
    // Three or more values with one answer are a set, which is a kind of table.
    let is_table_entry =
        keys.len() > 2 || [Tag::Replacement, Tag::Entry, Tag::Tuple].into_iter().any(|tag| node.has(tag));
    let keys = keys
        .into_iter()
        .map(|key| if examples.holding(&key).next().is_some() { key } else { unpacked(key) })
        .filter(|key| !key.is_empty());
    keys.map(|key| Arm { node, key, answer: answer.clone(), is_table_entry }).collect()
}

/// The keys that select a branch or an entry, and its result.
fn selection<'a>(node: &'a Node, words: &Words) -> Option<(Vec<Vec<String>>, &'a Node)> {
    if let (Some(condition), Some(result)) = (node.child(Tag::Condition), node.child(Tag::Consequence)) {
        return Some((compared(condition, words), result));
    }
    let (first, last) = (node.parts().next()?, node.parts().next_back()?);
    // In a list of pairs, only a key that has several parts says anything.
    let is_pair =
        || node.parts().count() == 2 && first.literal().is_none_or(|key| unpacked(vec![key]).len() > 1);
    if node.has(Tag::Case) {
        Some((labels(first, words), last))
    } else if node.has(Tag::Entry) || node.has(Tag::Tuple) && is_pair() {
        Some((vec![first.literals()], last))
    } else if node.has(Tag::Replacement) {
        let mut texts = node.arguments().filter(|it| it.has(Tag::String) && !it.text().starts_with('/'));
        Some((vec![texts.next()?.literals()], texts.next()?))
    } else {
        None
    }
}

/// The values that select one case of a switch.
fn labels(label: &Node, words: &Words) -> Vec<Vec<String>> {
    let holds = |tag| label.walk().any(|part| part.has(tag));
    if let Some(guard) = label.child(Tag::Condition) {
        compared(guard, words)
    } else if holds(Tag::Equality) {
        compared(label, words)
    } else if holds(Tag::Alternatives) {
        label.literals().into_iter().map(|value| vec![value]).collect()
    } else if holds(Tag::Range) {
        Vec::new()
    } else {
        vec![label.literals()]
    }
}

/// The ways to satisfy a condition by equality, each as its literals.
fn compared(condition: &Node, words: &Words) -> Vec<Vec<String>> {
    let is_value = |operand: &&Node| {
        operand.variables().all(|name| words.builders.matches(name)) && !operand.literals().is_empty()
    };
    let operands: Vec<_> = if condition.callee().is_some() {
        // The value can also be the receiver, as in `"a".equals(b)`.
        condition
            .child(Tag::Callee)
            .filter(|it| it.has(Tag::String))
            .into_iter()
            .chain(condition.arguments())
            .collect()
    } else {
        condition.parts().collect()
    };
    let is_rule = |operand: &&Node| !is_value(operand) && is_derived(operand.text(), words);
    let values = || operands.iter().copied().filter(is_value);
    if [Tag::Or, Tag::Parenthesized, Tag::Alternatives].into_iter().any(|tag| condition.has(tag)) {
        operands.iter().flat_map(|operand| compared(operand, words)).collect()
    } else if condition.has(Tag::And) {
        vec![operands.iter().filter_map(|operand| compared(operand, words).pop()).flatten().collect()]
    } else if operands.iter().any(is_rule) {
        Vec::new()
    } else if condition.has(Tag::Equality) {
        vec![values().flat_map(Node::literals).collect()]
    } else if condition.has(Tag::Membership) {
        values().filter(|set| !set.has(Tag::String)).flat_map(Node::parts).map(Node::literals).collect()
    } else {
        Vec::new()
    }
}

/// The literals of an expression or block that reads no variable.
pub(super) fn constant(result: &Node, variables: &BTreeSet<&str>) -> Option<Vec<String>> {
    // An example is `{ shares[0] = 34; }`.
    let patched = pattern!(r"^\{?\s*\w+\[-?\d+\] = (\d+);?\s*\}?$").captures(result.text());
    if let Some(patched) = patched {
        return Some(vec![patched[1].to_owned()]);
    }
    let assigned = result.walk().filter(|node| !node.has(Tag::Update)).filter_map(Node::assigned);
    let written: Vec<_> = assigned
        .filter(|target| target.variables().count() == 1 && !target.text().contains('['))
        .flat_map(Node::variables)
        .collect();
    let reads = result.variables().filter(|name| variables.contains(name)).count();
    (reads <= written.len() && !result.text().contains("+=")).then(|| result.literals())
}

/// What a function can return.
pub(super) fn results<'a>(source: &Source, function: &'a Node) -> Vec<&'a Node> {
    let Some(body) = function.child(Tag::Body) else { return Vec::new() };
    let returns = body.walk_where(|node| !node.is_function()).filter(|node| node.has(Tag::Return));
    returns.chain(source.language.implicit_results(function)).collect()
}
