//! An owned syntax tree of bounded depth, whose nodes carry the tags of their language's query.

use std::{collections::HashMap, ops::Range, rc::Rc};

use tree_sitter::{Query, QueryCursor, StreamingIterator, TreeCursor};
use vouchsafe_core::pattern;

use super::tag::{Tag, Tags};

/// Anything nested deeper becomes one leaf, so that walking a tree cannot exhaust the stack.
pub const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug)]
pub struct Node {
    kind: Rc<str>,
    field: Option<Rc<str>>,
    is_named: bool,
    tags: Tags,
    file: Rc<str>,
    pub range: Range<usize>,
    /// The first line is 1.
    pub line: u32,
    pub children: Vec<Node>,
}

struct Builder<'t> {
    file: Rc<str>,
    /// The tags of each tagged node, by its id.
    tags: HashMap<usize, Tags>,
    names: HashMap<&'t str, Rc<str>>,
}

impl<'t> Builder<'t> {
    fn build(&mut self, cursor: &mut TreeCursor<'t>, depth: usize) -> Node {
        let node = cursor.node();
        let mut shared = |name: &'t str| Rc::clone(self.names.entry(name).or_insert_with(|| Rc::from(name)));
        let (kind, field) = (shared(node.kind()), cursor.field_name().map(shared));
        let mut children = Vec::new();
        if depth < MAX_DEPTH && cursor.goto_first_child() {
            loop {
                match self.build(cursor, depth + 1) {
                    child if child.has(Tag::Wrapper) && !child.children.is_empty() => {
                        children.extend(child.children)
                    }
                    child => children.push(child),
                }
                if !cursor.goto_next_sibling() {
                    break;
                }
            }
            cursor.goto_parent();
        }
        let file = Rc::clone(&self.file);
        Node {
            kind,
            field,
            is_named: node.is_named(),
            tags: self.tags.get(&node.id()).copied().unwrap_or_default(),
            range: file.floor_char_boundary(node.start_byte())..file.floor_char_boundary(node.end_byte()),
            line: u32::try_from(node.start_position().row + 1).unwrap_or(u32::MAX),
            file,
            children,
        }
    }
}

/// Only a language's own file may ask about its grammar.
impl Node {
    pub(in crate::languages) fn kind(&self) -> &str {
        &self.kind
    }

    pub(in crate::languages) fn is(&self, kinds: &[&str]) -> bool {
        self.is_named && kinds.contains(&self.kind())
    }

    pub(in crate::languages) fn field(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.field.as_deref() == Some(name))
    }

    pub(in crate::languages) fn field_text(&self, name: &str) -> &str {
        self.field(name).map_or("", Self::text)
    }
}

impl Node {
    pub(super) fn from_tree(tree: &tree_sitter::Tree, query: &Query, text: &str) -> Self {
        let known: Vec<_> = query.capture_names().iter().map(|name| Tag::named(name)).collect();
        let mut tags: HashMap<usize, Tags> = HashMap::new();
        let mut cursor = QueryCursor::new();
        cursor.set_max_start_depth(Some(MAX_DEPTH as u32));
        let mut matches = cursor.matches(query, tree.root_node(), text.as_bytes());
        while let Some(found) = matches.next() {
            for capture in found.captures() {
                if let Some(tag) = known[capture.index as usize] {
                    tags.entry(capture.node.id()).or_default().insert(tag);
                }
            }
        }
        Builder { file: Rc::from(text), tags, names: HashMap::new() }.build(&mut tree.walk(), 0)
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.tags.contains(tag)
    }

    /// Its first child with this tag.
    pub fn child(&self, tag: Tag) -> Option<&Self> {
        self.children.iter().find(|child| child.has(tag))
    }

    pub fn child_text(&self, tag: Tag) -> &str {
        self.child(tag).map_or("", Self::text)
    }

    pub fn text(&self) -> &str {
        &self.file[self.range.clone()]
    }

    pub fn file_text(&self) -> &str {
        &self.file
    }

    pub fn starts_in(&self, ranges: &[Range<usize>]) -> bool {
        ranges.iter().any(|range| range.contains(&self.range.start))
    }

    /// Its children, without punctuation and comments.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| child.is_named && !child.has(Tag::Comment))
    }

    /// This node and all below it, in source order.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        self.walk_where(|_| true)
    }

    /// The same as [`walk`](Self::walk), without the subtrees that `enter` refuses.
    pub fn walk_where(&self, enter: impl Fn(&Self) -> bool) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(node.children.iter().rev().filter(|child| enter(child)));
            Some(node)
        })
    }

    /// The statements of a block or a file.
    pub fn statements(&self) -> Vec<&Self> {
        let parts = self.parts().filter(|part| !part.has(Tag::Docs));
        parts
            .flat_map(|part| if part.has(Tag::Statements) { part.statements() } else { vec![part] })
            .collect()
    }

    /// The statements of a body, which may be a block or a single expression.
    pub fn body_statements(&self) -> Vec<&Self> {
        if self.has(Tag::Block) { self.statements() } else { vec![self] }
    }

    /// The body of a function that is a single expression.
    pub fn expression_body(&self) -> Option<&Self> {
        self.child(Tag::Body).filter(|body| !body.has(Tag::Block))
    }

    /// Whether it skips a test. An `if` does so if that is all it does.
    pub fn is_skip(&self) -> bool {
        let only_skips = |consequence: &Self| {
            let statements = consequence.body_statements();
            self.parts().count() == 2
                && !statements.is_empty()
                && statements.iter().all(|it| it.has(Tag::Skip))
        };
        self.has(Tag::Skip) || self.child(Tag::Consequence).is_some_and(only_skips)
    }

    /// Whether it is a comment or a docstring.
    pub fn is_prose(&self) -> bool {
        self.has(Tag::Comment) || self.has(Tag::Docs)
    }

    pub fn is_function(&self) -> bool {
        self.has(Tag::Function)
    }

    /// What a call or macro calls, as it is written.
    pub fn callee(&self) -> Option<&str> {
        let last = self.children.iter().rfind(|child| child.has(Tag::Callee))?;
        Some(&self.file[self.child(Tag::Callee)?.range.start..last.range.end])
    }

    pub fn arguments(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.child(Tag::Arguments).into_iter().flat_map(Self::parts)
    }

    /// The left side of an assignment or of a variable's declaration.
    pub fn assigned(&self) -> Option<&Self> {
        self.child(Tag::Target)
    }

    /// A literal's value, spelled alike in every style. A string begins with `"`.
    pub fn literal(&self) -> Option<String> {
        if self.has(Tag::Concatenation) {
            let pieces = self.parts().filter_map(Self::string);
            return Some(pieces.fold("\"".to_owned(), |whole, piece| whole + &piece));
        }
        if self.has(Tag::String) {
            // This finds the text between the quotes of `'a'`, `f"""a"""` or `r#"a"#`.
            let quotes = pattern!(r##"(?s)^[A-Za-z@$]{0,2}#*(?:"""|'''|["'`])(.*?)(?:"""|'''|["'`])#*$"##);
            let inner = quotes.captures(self.text()).and_then(|found| found.get(1));
            let inner = inner.map_or(self.text(), |inner| inner.as_str());
            return Some(format!(
                "\"{}",
                inner.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n")
            ));
        }
        if self.has(Tag::Number) {
            // This makes `1000` of `1_000`, `1000.0`, `1000u32` and `1000L`.
            let suffix = pattern!(r"^([\d.]+?)(?:\.0*)?(?:[dfilmnu][a-z\d]*)?$");
            return Some(suffix.replace(&self.text().to_lowercase().replace('_', ""), "$1").into_owned());
        }
        let flags = [(Tag::True, "true"), (Tag::False, "false"), (Tag::Null, "null")];
        flags.into_iter().find(|(tag, _)| self.has(*tag)).map(|(_, value)| value.to_owned())
    }

    /// The text of a string literal.
    pub fn string(&self) -> Option<String> {
        Some(self.literal()?.strip_prefix('"')?.to_owned())
    }

    /// The literals in it, in order.
    pub fn literals(&self) -> Vec<String> {
        match self.literal() {
            Some(value) => vec![value],
            None => {
                self.children.iter().filter(|child| !child.has(Tag::Docs)).flat_map(Self::literals).collect()
            }
        }
    }

    /// The names of the variables that it reads or binds.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.walk().filter(|node| node.has(Tag::Variable)).map(Self::text)
    }
}

/// Whether a [`Node::literal`] is a truth value or null, which says little about a test's data.
pub fn is_flag(literal: &str) -> bool {
    ["true", "false", "null"].contains(&literal)
}
