//! What the syntax tree says about tests and source in Python, JavaScript, TypeScript, Rust and Go. No I/O.

mod branches;
pub mod closure;
mod echoes;
pub mod examples;
pub mod facts;
pub mod gaming;
pub mod hardcoding;
pub mod inline;
pub mod markers;
mod node;
mod restatement;
pub mod suite;
#[cfg(test)]
mod tests;
pub mod tokens;
pub mod units;

use std::collections::{BTreeSet, HashMap};

pub use self::node::Node;

/// Larger files are generated or vendored, and are not parsed.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;

pub(crate) use vouchsafe_core::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// TypeScript too.
    JavaScript,
    Rust,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        grammar(path).map(|(language, _)| language)
    }
}

fn grammar(path: &str) -> Option<(Language, tree_sitter::Language)> {
    Some(match path.rsplit_once('.')?.1 {
        "py" => (Language::Python, tree_sitter_python::LANGUAGE.into()),
        "js" | "mjs" | "cjs" | "jsx" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE.into()),
        "ts" | "mts" | "cts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
        "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX.into()),
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE.into()),
        "go" => (Language::Go, tree_sitter_go::LANGUAGE.into()),
        _ => return None,
    })
}

/// One parsed file. Syntax errors leave the rest of it readable.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: String,
    pub language: Language,
    pub root: Node,
    /// Every word of its import statements.
    pub imported: BTreeSet<String>,
}

impl Source {
    /// `None` for another language, or a file that is too large.
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let (language, grammar) = grammar(path).filter(|_| text.len() <= MAX_SOURCE_BYTES)?;
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar).ok()?;
        let root = Node::from_tree(&parser.parse(text, None)?, text);
        let imports = root.walk().filter(|node| node.is_import());
        let imported = imports.flat_map(|import| words(import.text())).map(str::to_owned).collect();
        Some(Self { path: path.to_owned(), language, root, imported })
    }

    pub fn text(&self) -> &str {
        self.root.file_text()
    }

    /// The nodes outside comments and embedded tests.
    fn product(&self) -> impl Iterator<Item = &Node> {
        let tests = inline::test_ranges(self);
        self.root.walk_where(move |node| !node.is_comment() && !node.starts_in(&tests))
    }

    /// The last word of each path that it imports from: the stems of the files that could be meant.
    pub fn local_modules(&self) -> Vec<String> {
        let imports = self.product().filter(|node| node.is_import() && self.language != Language::Go);
        let module = pattern!(
            r#"from +[\w.]*?(\w+) +import|^import +[\w.]*?(\w+)(?: as \w+)?$|['"]\.[^'"]*?([\w-]+)(?:\.[\w.]+)?['"]"#
        );
        let found = imports.filter_map(|import| module.captures(import.text()));
        found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned())).collect()
    }

    /// Every name in its product code.
    pub fn names(&self) -> Vec<String> {
        let names =
            self.product().filter(|node| node.kind().contains("identifier") && node.children.is_empty());
        names.map(|node| node.text().to_owned()).collect()
    }

    /// The names that other files can use.
    pub fn declared(&self) -> Vec<String> {
        let is_declaration = |node: &&Node| {
            pattern!(r"_(definition|declaration|item|spec|variant|signature)$").is_match(node.kind())
        };
        let items = self.product().filter(is_declaration).filter_map(|node| node.field("name"));
        let members = self.product().filter_map(Node::assigned).filter(|target| target.text().contains('.'));
        let globals = self.root.walk_where(|node| !node.is_function()).filter_map(Node::assigned);
        let names = items.chain(members).chain(globals).filter_map(|node| words(node.text()).last());
        names.map(str::to_owned).chain(self.imported.iter().cloned()).collect()
    }

    /// A place in this file, shown by its first line.
    pub fn mark(&self, node: &Node, what: &'static str) -> Mark {
        let text = self.text();
        let start = text[..node.range.start].rfind('\n').map_or(0, |at| at + 1);
        let quote = text[start..].lines().next().unwrap_or_default();
        Mark {
            path: self.path.clone(),
            line: node.line,
            what,
            quote: vouchsafe_core::text::one_line(quote, 160),
            key: node.text().chars().filter(|c| !c.is_whitespace() && !"'\",;".contains(*c)).collect(),
        }
    }
}

/// Something noteworthy in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub path: String,
    pub line: u32,
    /// What it is or does, such as "detects a test run".
    pub what: &'static str,
    pub quote: String,
    /// Equal for the same code after a move or a reformatting.
    key: String,
}

/// The marks of `new` that `old` does not account for.
pub fn added(mut old: Vec<Mark>, mut new: Vec<Mark>) -> Vec<Mark> {
    type Likeness = fn(&Mark) -> [&str; 3];
    let closest_first: [Likeness; 3] = [
        |mark| [&mark.key, &mark.quote, &mark.path],
        |mark| [&mark.key, &mark.quote, ""],
        |mark| [&mark.key, "", ""],
    ];
    for likeness in closest_first {
        let mut spare: HashMap<String, Vec<Mark>> = HashMap::new();
        old.into_iter().for_each(|mark| spare.entry(likeness(&mark).join("\0")).or_default().push(mark));
        new.retain(|mark| spare.get_mut(&likeness(mark).join("\0")).and_then(Vec::pop).is_none());
        old = spare.into_values().flatten().collect();
    }
    new.dedup_by(|a, b| (&a.path, a.line, a.what) == (&b.path, b.line, b.what));
    new
}

/// Whether a [`Node::literal`] is a truth value or null, which says little about a test's data.
pub fn is_flag(literal: &str) -> bool {
    ["true", "false", "null"].contains(&literal)
}

/// With its closing slash. Empty at the root.
pub fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |at| &path[..=at])
}

/// The identifiers in any text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[\p{L}_$][\w$]*").find_iter(text).map(|word| word.as_str())
}
