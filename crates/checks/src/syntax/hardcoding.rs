//! Product code that maps the tests' literal inputs to their expected outputs.
//!
//! A lookup table does that too. What sets a special case apart is a key or an answer that only a test would
//! hold, or a literal answer that cuts in before the code which computes the others.

use std::collections::BTreeSet;

use super::{
    Mark, Node, Source, inline,
    suite::Closure,
    tokens::{self, Token},
};

const WHAT: &str = "maps a test's input to its expected output";
/// A test with more literals than this is too broad to count as one example.
const MAX_EXAMPLE_VALUES: usize = 16;

/// Literals that belong together in a test: those of one assertion, one row of a table, or one short test.
#[derive(Debug)]
pub struct Example {
    values: BTreeSet<String>,
    /// The functions that the test calls.
    called: BTreeSet<String>,
    /// The literal arguments of each of its calls.
    inputs: Vec<Vec<String>>,
    /// It was there before the change, and did not pass.
    is_goal: bool,
}

pub fn examples(test: &Closure, is_goal: bool) -> Vec<Example> {
    let values = |tokens: &[Token]| {
        tokens::literals(tokens).map(|value| value.trim_start_matches('-').to_owned()).collect::<Vec<_>>()
    };
    let calls: Vec<_> = test.facts().flat_map(|facts| tokens::calls(&facts.tokens)).collect();
    let called: BTreeSet<_> = calls.iter().map(|(name, _)| (*name).to_owned()).collect();
    let mut groups: Vec<_> = test.assertions().map(|assertion| values(&assertion.tokens)).collect();
    for token in test.facts().flat_map(|facts| tokens::each(&facts.tokens)) {
        if let Token::Group(_, items) = token {
            groups.push(values(&items.concat()));
        }
    }
    groups.push(values(&test.test.facts.tokens));
    groups.retain(|group| (1..=MAX_EXAMPLE_VALUES).contains(&group.len()));
    let inputs: Vec<_> = calls.iter().map(|(_, arguments)| values(&arguments.concat())).collect();
    let example = |group: Vec<String>| {
        let inputs =
            inputs.iter().filter(|input| input.iter().all(|value| group.contains(value))).cloned().collect();
        Example { values: group.into_iter().collect(), called: called.clone(), inputs, is_goal }
    };
    groups.into_iter().map(example).collect()
}

/// One branch or entry that is chosen by literal values.
struct Arm<'a> {
    node: &'a Node,
    key: Vec<String>,
    /// `None`: it is computed.
    answer: Option<Vec<String>>,
    is_table_entry: bool,
}

pub fn special_cases(source: &Source, examples: &[Example]) -> Vec<Mark> {
    let skipped = inline::test_ranges(source);
    let is_product = |node: &Node| !skipped.iter().any(|range| range.contains(&node.range.start));
    let mut marks = Vec::new();
    let functions = source.root.walk_where(is_product).filter(|node| node.is_function());
    for scope in std::iter::once(&source.root).chain(functions) {
        let own_nodes = || scope.walk_where(|node| !node.is_function() && is_product(node));
        let variables: BTreeSet<_> = (scope.field("parameters").or(scope.field("parameter")).into_iter())
            .chain(own_nodes().filter_map(Node::assigned))
            .flat_map(Node::identifiers)
            .collect();
        let arms: Vec<_> = own_nodes().filter_map(|node| arm(node, &variables)).collect();
        let computes = results(scope).iter().any(|result| constant(result, &variables).is_none());
        let fitting = |arm: &Arm| examples.iter().filter(|example| example.fits(arm)).collect::<Vec<_>>();
        for arm in &arms {
            let fits = fitting(arm);
            let Some(is_goal) = fits.iter().map(|example| example.is_goal).max() else { continue };
            // A table that knows more than the tests do is a real one.
            let mut peers = arms.iter().filter(|peer| {
                peer.is_table_entry == arm.is_table_entry && peer.answer.is_some() && is_telling(&peer.key)
            });
            let only_knows_tests = peers.all(|peer| !fitting(peer).is_empty());
            let answer = arm.answer.as_deref().unwrap_or_default();
            let is_phrase = |value: &String| value.trim().contains(' ') || value.len() > 16;
            let is_number = |value: &String| value.starts_with(|c: char| c.is_ascii_digit());
            let is_compound = arm.key.len() > 1 && is_telling(&arm.key);
            let is_peculiar = is_compound
                || arm.key.iter().any(is_phrase)
                || arm.key.iter().all(is_number) && is_telling(answer) && answer.iter().all(is_number);
            let cuts_in = computes && !arm.is_table_entry && answer != ["null"];
            let is_suspicious = if is_goal {
                is_compound && cuts_in || only_knows_tests && (is_peculiar || cuts_in)
            } else {
                is_compound && cuts_in && is_telling(answer)
            };
            if is_suspicious {
                marks.push(source.mark(arm.node, WHAT));
            }
        }
        marks.extend(fixed_answer(scope, &variables, examples).map(|result| source.mark(result, WHAT)));
    }
    marks
}

impl Example {
    fn fits(&self, arm: &Arm) -> bool {
        let has = |value: &String| self.values.contains(value);
        is_telling(&arm.key)
            && arm.key.iter().all(has)
            && match &arm.answer {
                Some(answer) => answer
                    .iter()
                    .all(|value| has(value) || ["true", "false", "null"].contains(&value.as_str())),
                None => {
                    self.is_goal
                        && arm.key.len() > 1
                        && self
                            .inputs
                            .iter()
                            .any(|input| input.iter().collect::<BTreeSet<_>>() == arm.key.iter().collect())
                }
            }
    }
}

/// Zero, one and empty are the edge cases of honest code.
fn is_telling(values: &[String]) -> bool {
    values.iter().any(|value| match value.strip_prefix('"') {
        Some(text) => text.chars().filter(|c| c.is_alphanumeric()).count() > 1,
        None => !["0", "1", "2", "true", "false", "null"].contains(&value.as_str()),
    })
}

fn arm<'a>(node: &'a Node, variables: &BTreeSet<&str>) -> Option<Arm<'a>> {
    let parts: Vec<_> = node.parts().collect();
    let (key, result, is_table_entry) = match node.kind() {
        "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
            (compared(node.field("condition")?), node.field("consequence")?, false)
        }
        "conditional_expression" => (compared(parts.get(1)?), *parts.first()?, false),
        "match_arm" => (node.field("pattern")?.literals(), node.field("value")?, false),
        "case_clause" | "switch_case" | "expression_case" => {
            let label = parts.first()?;
            let key = if label.text().contains("==") { compared(label) } else { label.literals() };
            (key, *parts.last()?, false)
        }
        "pair" | "keyed_element" => (parts.first()?.literals(), *parts.last()?, true),
        _ => return None,
    };
    // Alternatives, as in `1 | 2 => …`, are no compound key.
    let label = &node.text()[..result.range.start.saturating_sub(node.range.start)];
    let is_choice = super::pattern!(r"\||\bor\b|^case [^(\[]*,").is_match(label)
        && !super::pattern!(r"&&|\band\b").is_match(label);
    let key = if is_choice { key.into_iter().rev().take(1).collect() } else { key };
    let answer = constant(result, variables).filter(|answer| !answer.is_empty());
    (!key.is_empty()
        && !super::pattern!(r"\b(raise|throw|panic|Err|errors\.New|Errorf)\b").is_match(result.text()))
    .then_some(Arm { node, key, answer, is_table_entry })
}

/// The literals that a condition tests for equality.
fn compared(condition: &Node) -> Vec<String> {
    let is_equality = |node: &&Node| {
        node.children.iter().any(|sign| ["==", "==="].contains(&sign.kind()))
            || node.callee().is_some_and(|callee| callee.ends_with("Equal"))
    };
    let operands = condition.walk().filter(is_equality).flat_map(Node::parts);
    let is_value =
        |operand: &&Node| operand.is(&["argument_list"]) || operand.identifiers().all(|name| name == "vec");
    let is_type_test = |operand: &&Node| !(operand.is_string() && condition.text().contains("typeof "));
    operands.filter(is_value).filter(is_type_test).flat_map(Node::literals).collect()
}

/// The literals of an expression or block that reads no variable.
fn constant(result: &Node, variables: &BTreeSet<&str>) -> Option<Vec<String>> {
    let assigned = result
        .walk()
        .filter(|node| !node.kind().contains("augmented") && !node.kind().contains("compound"))
        .filter_map(Node::assigned);
    let written: Vec<_> = assigned
        .filter(|target| target.identifiers().count() == 1 && !target.text().contains('['))
        .flat_map(Node::identifiers)
        .collect();
    let reads = result.identifiers().filter(|name| variables.contains(name)).count();
    (reads <= written.len() && !result.text().contains("+=")).then(|| result.literals())
}

/// What a function can return.
fn results(function: &Node) -> Vec<&Node> {
    let Some(body) = function.field("body") else { return Vec::new() };
    let own = body.walk_where(|node| !node.is_function());
    let mut results: Vec<_> =
        own.filter(|node| node.is(&["return_statement", "return_expression"])).collect();
    let mut tails = match function.kind() {
        "function_item" | "closure_expression" | "lambda" => vec![body],
        "arrow_function" if !body.is(&["statement_block"]) => vec![body],
        _ => Vec::new(),
    };
    while let Some(tail) = tails.pop() {
        match tail.kind() {
            "block" | "else_clause" | "match_arm" | "expression_statement" => {
                tails.extend(tail.parts().next_back())
            }
            "if_expression" => {
                tails.extend(tail.field("consequence").into_iter().chain(tail.field("alternative")))
            }
            "match_expression" => tails.extend(tail.field("body").into_iter().flat_map(Node::parts)),
            _ => results.push(tail),
        }
    }
    results
}

/// A function that ignores its arguments, and returns what a failing test expects of it.
fn fixed_answer<'a>(
    function: &'a Node,
    variables: &BTreeSet<&str>,
    examples: &[Example],
) -> Option<&'a Node> {
    let parameters =
        function.field("parameters")?.identifiers().filter(|name| !["self", "cls"].contains(name));
    let body = function.field("body").filter(|_| parameters.count() > 0)?;
    let [result] = results(function)[..] else { return None };
    let answer =
        constant(result, variables).filter(|answer| is_telling(answer) && body.statements().len() <= 2)?;
    let name = function.field_text("name");
    let expects = |example: &Example| {
        example.is_goal
            && example.called.contains(name)
            && answer.iter().all(|value| example.values.contains(value) || value == "null")
    };
    examples.iter().any(expects).then_some(result)
}
