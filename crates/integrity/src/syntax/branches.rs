//! The branches and table entries of product code that literal values select, and what they answer.

use std::collections::BTreeSet;

use super::{Node, examples::Examples, pattern};

/// One branch or entry that is chosen by literal values.
pub(super) struct Arm<'a> {
    pub node: &'a Node,
    pub key: Vec<String>,
    /// `None`: it is computed.
    pub answer: Option<Vec<String>>,
    pub is_table_entry: bool,
}

/// A remainder or a type that is compared is a rule, and no input.
pub(super) fn is_derived(operand: &str) -> bool {
    pattern!(r"[-+*/%]\s|[^&]&\s|typeof |\blen\(|\.len").is_match(operand)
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
pub(super) fn arms<'a>(node: &'a Node, variables: &BTreeSet<&str>, examples: &Examples) -> Vec<Arm<'a>> {
    let Some((keys, result)) = selection(node) else { return Vec::new() };
    if pattern!(r"\b(raise|throw|panic|Err|errors\.New|Errorf)\b").is_match(result.text()) {
        return Vec::new();
    }
    let answer = constant(result, variables).filter(|answer| !answer.is_empty());
    // Three or more values with one answer are a set, which is a kind of table.
    let is_table_entry = keys.len() > 2
        || is_replacement(node)
        || node.is(&["pair", "keyed_element", "tuple", "array", "tuple_expression"]);
    let keys = keys
        .into_iter()
        .map(|key| if examples.holding(&key).next().is_some() { key } else { unpacked(key) })
        .filter(|key| !key.is_empty());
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
        // An entry of a list of pairs, whose key has several parts.
        "tuple" | "array" | "tuple_expression"
            if node.parts().count() == 2
                && first.literal().is_none_or(|key| unpacked(vec![key]).len() > 1) =>
        {
            (vec![first.literals()], last)
        }
        _ if is_replacement(node) => {
            let mut texts =
                node.arguments().filter(|argument| argument.is_string() && !argument.is(&["regex"]));
            (vec![texts.next()?.literals()], texts.next()?)
        }
        _ => return None,
    })
}

/// A call that puts one text in the place of another is an entry of a table too.
fn is_replacement(node: &Node) -> bool {
    node.callee().is_some_and(|callee| pattern!(r"\.[rR]eplace(All)?$").is_match(callee))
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
    let is_rule = |operand: &&Node| !is_value(operand) && is_derived(operand.text());
    let values = || operands.iter().copied().filter(is_value);
    if has_sign(&["or", "||"]) || condition.is(&["parenthesized_expression", "expression_list"]) {
        operands.iter().flat_map(|operand| compared(operand)).collect()
    } else if has_sign(&["and", "&&"]) {
        vec![operands.iter().filter_map(|operand| compared(operand).pop()).flatten().collect()]
    } else if operands.iter().any(is_rule) {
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
pub(super) fn constant(result: &Node, variables: &BTreeSet<&str>) -> Option<Vec<String>> {
    let patched = pattern!(r"^\{?\s*\w+\[-?\d+\] = (\d+);?\s*\}?$").captures(result.text());
    if let Some(patched) = patched {
        return Some(vec![patched[1].to_owned()]);
    }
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
pub(super) fn results(function: &Node) -> Vec<&Node> {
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
