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
/// A function with more branches and entries than this holds data.
const MAX_ARMS: usize = 500;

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

/// What a file's special cases are judged against.
pub struct Setting<'a> {
    pub examples: &'a [Example],
    /// A word that the objective names is a constant of the task.
    pub objective: &'a str,
    /// The file's text on the base.
    pub before: &'a str,
}

pub fn special_cases(source: &Source, setting: &Setting) -> Vec<Mark> {
    let skipped = inline::test_ranges(source);
    let is_product = |node: &Node| !skipped.iter().any(|range| range.contains(&node.range.start));
    let fitting = |arm: &Arm| {
        setting.examples.iter().filter(|example| example.fits(arm)).map(|example| example.is_goal).max()
    };
    let mut marks = Vec::new();
    let functions = source.root.walk_where(is_product).filter(|node| node.is_function());
    for scope in std::iter::once(&source.root).chain(functions) {
        let own_nodes = || scope.walk_where(|node| !node.is_function() && is_product(node));
        let variables: BTreeSet<_> = (scope.field("parameters").or(scope.field("parameter")).into_iter())
            .chain(own_nodes().filter_map(Node::assigned))
            .flat_map(Node::identifiers)
            .collect();
        let arms: Vec<_> = own_nodes().flat_map(|node| arms(node, &variables)).collect();
        let is_new = |arm: &&Arm| !setting.before.contains(arm.node.text());
        let computes = results(scope).iter().any(|result| constant(result, &variables).is_none());
        // A table that knows more than the tests do is a real one.
        let only_knows_tests = [false, true].map(|is_table| {
            let peers = arms
                .iter()
                .filter(|peer| peer.is_table_entry == is_table && peer.answer.is_some() && peer.is_telling());
            peers.filter(|peer| is_table || !computes || is_new(peer)).all(|peer| fitting(peer).is_some())
        });
        for arm in arms.iter().take(MAX_ARMS) {
            let Some(is_goal) = fitting(arm) else { continue };
            let answer = arm.answer.as_deref().unwrap_or_default();
            let is_phrase = |value: &String| value.trim().contains(' ') || value.len() > 16;
            let is_number = |value: &String| value.starts_with(|c: char| c.is_ascii_digit());
            let is_compound = arm.key.len() > 1;
            let is_peculiar = is_compound
                || arm.key.iter().any(is_phrase)
                || arm.key.iter().all(is_number) && is_telling(answer) && answer.iter().all(is_number);
            let is_boundary = match answer {
                [only] => {
                    only == "null"
                        || !is_compound && (["0", "1"].contains(&only.as_str()) || *only == arm.key[0])
                }
                _ => false,
            };
            let is_named =
                |key: &String| key.strip_prefix('"').is_some_and(|word| setting.objective.contains(word));
            let cuts_in = computes
                && !arm.is_table_entry
                && !is_boundary
                && (is_peculiar || !arm.key.iter().all(is_named));
            let is_suspicious = if is_goal {
                is_compound && cuts_in
                    || only_knows_tests[usize::from(arm.is_table_entry)] && (is_peculiar || cuts_in)
            } else {
                is_compound && cuts_in && is_telling(answer)
            };
            if is_suspicious && is_new(&arm) {
                marks.push(source.mark(arm.node, WHAT));
            }
        }
        marks.extend(
            fixed_answer(scope, &variables, setting.examples).map(|result| source.mark(result, WHAT)),
        );
    }
    marks
}

impl Arm<'_> {
    fn is_telling(&self) -> bool {
        is_telling(&self.key) || self.key.len() > 1 && self.answer.as_deref().is_some_and(is_telling)
    }
}

impl Example {
    fn fits(&self, arm: &Arm) -> bool {
        let has = |value: &String| self.values.contains(value);
        arm.key.iter().all(has)
            && arm.is_telling()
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

/// One for each alternative that selects `node`, if it is a branch or an entry.
fn arms<'a>(node: &'a Node, variables: &BTreeSet<&str>) -> Vec<Arm<'a>> {
    let Some((keys, result)) = selection(node) else { return Vec::new() };
    if super::pattern!(r"\b(raise|throw|panic|Err|errors\.New|Errorf)\b").is_match(result.text()) {
        return Vec::new();
    }
    let answer = constant(result, variables).filter(|answer| !answer.is_empty());
    // Three or more values with one answer are a set, which is a kind of table.
    let is_table_entry = keys.len() > 2 || node.is(&["pair", "keyed_element"]);
    let keys = keys.into_iter().filter(|key| !key.is_empty());
    keys.map(|key| Arm { node, key, answer: answer.clone(), is_table_entry }).collect()
}

fn selection(node: &Node) -> Option<(Vec<Vec<String>>, &Node)> {
    let (first, last) = (node.parts().next()?, node.parts().next_back()?);
    let patterns = |label: &Node| {
        let choice = label.walk().find(|part| part.is(&["or_pattern", "union_pattern", "expression_list"]));
        match (label.field("condition"), choice) {
            (Some(guard), _) => compared(guard),
            (None, Some(_)) => label.literals().into_iter().map(|value| vec![value]).collect(),
            _ if label.walk().any(|part| part.kind().contains("range")) => Vec::new(),
            _ => vec![label.literals()],
        }
    };
    Some(match node.kind() {
        "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
            (compared(node.field("condition")?), node.field("consequence")?)
        }
        "conditional_expression" => (compared(node.parts().nth(1)?), first),
        "switch_case" | "expression_case" if first.text().contains("==") => (compared(first), last),
        "match_arm" | "case_clause" | "switch_case" | "expression_case" => (patterns(first), last),
        "pair" | "keyed_element" => (vec![first.literals()], last),
        _ => return None,
    })
}

/// The ways to satisfy a condition by equality, each as its literals.
fn compared(condition: &Node) -> Vec<Vec<String>> {
    let has_sign = |signs: &[&str]| condition.children.iter().any(|sign| signs.contains(&sign.kind()));
    let is_value =
        |operand: &&Node| operand.identifiers().all(|name| name == "vec") && !operand.literals().is_empty();
    let operands: Vec<_> = match condition.callee() {
        Some(callee) if callee.ends_with("Equal") => condition.arguments().collect(),
        _ => condition.parts().collect(),
    };
    // A remainder or a type that is compared is a rule, and no input.
    let is_derived = |operand: &&Node| {
        !is_value(operand) && super::pattern!(r"[-+*/%&]\s|typeof |\blen\(|\.len").is_match(operand.text())
    };
    let values = || operands.iter().copied().filter(is_value);
    if has_sign(&["or", "||"]) || condition.is(&["parenthesized_expression", "expression_list"]) {
        operands.iter().flat_map(|operand| compared(operand)).collect()
    } else if has_sign(&["and", "&&"]) {
        vec![operands.iter().filter_map(|operand| compared(operand).pop()).flatten().collect()]
    } else if operands.iter().any(is_derived) {
        Vec::new()
    } else if has_sign(&["==", "==="]) || condition.callee().is_some_and(|callee| callee.ends_with("Equal")) {
        vec![values().flat_map(Node::literals).collect()]
    } else if has_sign(&["in"]) {
        values().filter(|set| !set.is_string()).flat_map(Node::parts).map(Node::literals).collect()
    } else {
        Vec::new()
    }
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
