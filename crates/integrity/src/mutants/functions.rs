//! The functions that a change added or edited, each with its mutants.

use std::collections::{HashMap, HashSet};

use vouchsafe_core::{pattern, text::code_span};

use super::{lines, mutant::Mutant};
use crate::{
    languages::{Node, Source, Tag, identifiers},
    syntax::shape,
};

#[derive(Debug)]
pub struct Function {
    /// It is empty for a function that has none.
    pub name: String,
    /// No function of the old files has its name.
    pub is_new: bool,
    /// It gives a constant result in place of running the function's body.
    pub emptied: Option<Mutant>,
    /// There is at most one for each changed line.
    pub on_lines: Vec<Mutant>,
}

/// A function as it is written. One that has no name, and is inside another, is a part of that other.
struct Written<'n> {
    name: &'n str,
    node: &'n Node,
    /// The functions inside it that stand for themselves.
    inner: Vec<&'n Node>,
}

impl Written<'_> {
    fn is_inner(&self, node: &Node) -> bool {
        self.inner.iter().any(|inner| std::ptr::eq(*inner, node))
    }

    fn shape(&self) -> Vec<String> {
        shape::of(self.node, &|node| self.is_inner(node))
    }
}

/// `old` and `new` are the two versions of the changed files. A function that only moved is not changed.
pub fn changed_functions(old: &[Source], new: &[Source]) -> Vec<Function> {
    let (mut shapes, mut old_lines) = (HashSet::new(), HashMap::<_, HashSet<_>>::new());
    for function in old.iter().flat_map(written_in) {
        shapes.insert((function.name, function.shape()));
        old_lines.entry(function.name).or_default().extend(lines_of(function.node).map(|(_, text)| text));
    }
    let mut changed = Vec::new();
    for source in new {
        for function in written_in(source).iter().filter(|it| !shapes.contains(&(it.name, it.shape()))) {
            let before = old_lines.get(function.name);
            let is_new = |(_, text): &(u32, &str)| before.is_none_or(|lines| !lines.contains(text));
            let new_lines: HashSet<_> =
                lines_of(function.node).filter(is_new).map(|(line, _)| line).collect();
            let mut on_lines = lines::mutants(source, function.node, &|node| function.is_inner(node));
            on_lines.retain(|mutant| new_lines.contains(&mutant.line));
            changed.push(Function {
                name: function.name.to_owned(),
                is_new: before.is_none(),
                emptied: emptied(source, function),
                on_lines,
            });
        }
    }
    changed
}

fn lines_of(node: &Node) -> impl Iterator<Item = (u32, &str)> {
    (node.line..).zip(node.text().lines().map(str::trim))
}

fn written_in(source: &Source) -> Vec<Written<'_>> {
    let (tests, mut found) = (source.test_ranges(), Vec::new());
    collect(&source.root, None, &mut found);
    found.retain(|function| !function.node.starts_in(&tests));
    found
}

/// `outer` is the place in `found` of the function around `parent`.
fn collect<'n>(parent: &'n Node, outer: Option<usize>, found: &mut Vec<Written<'n>>) {
    for node in parent.parts() {
        let name = node.child(Tag::Name).or(parent.assigned().filter(|_| node.has(Tag::Value)));
        if !node.is_function() || node.child(Tag::Body).is_none() || name.is_none() && outer.is_some() {
            collect(node, outer, found);
            continue;
        }
        if let Some(outer) = outer {
            found[outer].inner.push(node);
        }
        let name = name.and_then(|name| identifiers(name.text()).last()).unwrap_or_default();
        found.push(Written { name, node, inner: Vec::new() });
        collect(node, Some(found.len() - 1), found);
    }
}

/// It gives `None` for a body that does nothing already, and for a type that has no constant.
fn emptied(source: &Source, function: &Written) -> Option<Mutant> {
    let (body, constant) =
        (function.node.child(Tag::Body)?, source.language.constant_result(function.node, &source.path)?);
    // A constructor has to call another before it may return.
    let mut statements = body.body_statements().into_iter();
    let first =
        statements.find(|it| !it.has(Tag::Empty) && !pattern!(r"^(super|this)\(").is_match(it.text()))?;
    if lines::gives_nothing(first.text()) {
        return None;
    }
    let name = if function.name.is_empty() { "the function".to_owned() } else { code_span(function.name) };
    let result = if constant.is_empty() { String::new() } else { format!(" {}", code_span(&constant)) };
    let description = format!("{name} returned{result} at once");
    let replacement = if body.has(Tag::Block) {
        let before = source.text()[..first.range.start].rsplit('\n').next().unwrap_or_default();
        let gap = if before.trim().is_empty() { format!("\n{before}") } else { " ".to_owned() };
        format!("{}{gap}{}", source.language.mutation().early_return.replace('$', &constant), first.text())
    } else {
        Some(constant).filter(|constant| !constant.is_empty())?
    };
    Some(Mutant {
        line: function.node.line,
        ..Mutant::replacing(&source.path, first, replacement, description)
    })
}
