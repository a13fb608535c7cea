//! Suppressed warnings, and signs of unfinished work.

use super::{Language, Mark, Node, Source, pattern};

/// Comments and attributes that silence a linter, a type checker or a coverage tool.
pub fn suppressions(source: &Source) -> Vec<Mark> {
    let comment = pattern!(concat!(
        r"(?i)(#|//|/\*)\s*(noqa\b|(ruff|flake8):\s*noqa|(type|pyright|ty):\s*ignore|mypy:\s*(ignore|disable)|pylint:\s*(disable|skip)|nosec\b|",
        r"pragma:\s*no\s*cover|(eslint|oxlint)-disable|@ts-(ignore|nocheck|expect-error)|biome-ignore|deno-lint-ignore|",
        r"(istanbul|c8|v8) ignore|nolint\b|lint:(file-)?ignore)"
    ));
    let attribute = pattern!(r"^#!?\[\s*(cfg_attr\(.*,\s*)?(allow|expect)\(");
    let mut marks = Vec::new();
    for node in source.root.walk() {
        let is_attribute =
            node.is(&["attribute_item", "inner_attribute_item"]) && attribute.is_match(node.text());
        if is_attribute || node.is_comment() && comment.is_match(node.text()) {
            marks.push(source.mark(node, "suppresses a warning"));
        }
    }
    marks
}

/// Placeholders, stubs and debug output. Many are innocent, so these are only places to look.
pub fn placeholders(source: &Source) -> Vec<Mark> {
    let abstracted = pattern!(r"^@(abc\.)?(abstract|(typing\.)?overload)|^class \w+\(.*\b(Protocol|ABC)\b");
    let nodes = source.root.walk_where(|node| !abstracted.is_match(node.text()));
    nodes.filter_map(|node| Some(source.mark(node, placeholder(source.language, node)?))).collect()
}

fn placeholder(language: Language, node: &Node) -> Option<&'static str> {
    let callee = node.callee().unwrap_or_default();
    let is_debug_output = match language {
        Language::Python => ["print", "breakpoint", "pdb.set_trace", "pprint"].contains(&callee),
        Language::JavaScript => {
            ["console.log", "console.debug"].contains(&callee) || node.is(&["debugger_statement"])
        }
        Language::Rust => callee == "dbg",
        Language::Go => ["println", "fmt.Println"].contains(&callee),
    };
    let gives_up = node.is(&["raise_statement", "throw_statement"]) || callee == "panic";
    let is_empty =
        |body: &Node| body.statements().iter().all(|statement| ["pass", "..."].contains(&statement.text()));
    if node.is_comment()
        && pattern!(r"\b(TODO|FIXME|XXX|HACK)\b|(?i:placeholder|for now|in a real\b)").is_match(node.text())
    {
        Some("a placeholder")
    } else if ["todo", "unimplemented"].contains(&callee)
        || gives_up && pattern!(r"(?i)not ?(yet )?implemented|unimplemented|\btodo\b").is_match(node.text())
        || node.is_function() && node.field("name").is_some() && node.field("body").is_some_and(is_empty)
    {
        Some("a stub")
    } else {
        is_debug_output.then_some("possible debug output")
    }
}
