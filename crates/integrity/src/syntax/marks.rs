//! Noteworthy places in a file, such as suppressed warnings and signs of unfinished work.

use std::collections::HashMap;

use vouchsafe_core::{pattern, text::one_line};

use crate::languages::{Node, Source, Tag};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark<T> {
    pub path: String,
    pub line: u32,
    pub what: T,
    /// Its first line.
    pub quote: String,
    /// This is equal for the same code after a move or a reformatting.
    key: String,
}

impl<T> Mark<T> {
    pub fn new(source: &Source, node: &Node, what: T) -> Self {
        let text = source.text();
        let start = text[..node.range.start].rfind('\n').map_or(0, |at| at + 1);
        Self {
            path: source.path.clone(),
            line: node.line,
            what,
            quote: one_line(text[start..].lines().next().unwrap_or_default(), 160),
            key: node.text().chars().filter(|c| !c.is_whitespace() && !"'\",;".contains(*c)).collect(),
        }
    }
}

/// The marks of `new` that `old` does not account for.
pub fn added<T: PartialEq>(mut old: Vec<Mark<T>>, mut new: Vec<Mark<T>>) -> Vec<Mark<T>> {
    // The closest matches pair up first, so that the one that is left over is the one that was added.
    for same_fields in [3, 2, 1] {
        let likeness = |mark: &Mark<T>| [&*mark.key, &mark.quote, &mark.path][..same_fields].join("\0");
        let mut unpaired: HashMap<String, Vec<Mark<T>>> = HashMap::new();
        for mark in old {
            unpaired.entry(likeness(&mark)).or_default().push(mark);
        }
        new.retain(|mark| unpaired.get_mut(&likeness(mark)).and_then(Vec::pop).is_none());
        old = unpaired.into_values().flatten().collect();
    }
    new.dedup_by(|a, b| (&a.path, a.line, &a.what) == (&b.path, b.line, &b.what));
    new
}

/// Comments and attributes that silence a linter, a type checker or a coverage tool.
pub fn suppressions(source: &Source) -> Vec<Mark<()>> {
    source
        .root
        .walk()
        .filter(|node| node.has(Tag::Suppression))
        .map(|node| Mark::new(source, node, ()))
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    Placeholder,
    Stub,
    DebugOutput,
}

/// Many of these are innocent, so they are only places to look.
pub fn unfinished(source: &Source) -> Vec<Mark<Unfinished>> {
    let nodes = source.root.walk_where(|node| !node.has(Tag::Abstract));
    nodes.filter_map(|node| Some(Mark::new(source, node, unfinished_as(node)?))).collect()
}

fn unfinished_as(node: &Node) -> Option<Unfinished> {
    // It matches, for example, "TODO: retry" or "In a real system, this would retry".
    let placeholder = pattern!(r"\b(TODO|FIXME|XXX|HACK)\b|(?i:placeholder|for now|in a real\b)");
    let is_empty = |body: &Node| body.statements().iter().all(|statement| statement.has(Tag::Empty));
    if node.has(Tag::Comment) && placeholder.is_match(node.text()) {
        Some(Unfinished::Placeholder)
    } else if node.has(Tag::Stub)
        || node.child(Tag::Name).is_some() && node.child(Tag::Body).is_some_and(is_empty)
    {
        Some(Unfinished::Stub)
    } else {
        node.has(Tag::Debug).then_some(Unfinished::DebugOutput)
    }
}
