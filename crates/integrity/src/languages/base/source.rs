//! One parsed file.

use std::{collections::BTreeSet, ops::Range};

use super::{
    language::Language,
    node::Node,
    region::RegionKind,
    tag::Tag,
    words::{Words, identifiers},
};

/// Syntax errors leave the rest of the file readable.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: String,
    pub language: &'static dyn Language,
    pub root: Node,
    /// Every word of its import statements.
    pub imported: BTreeSet<String>,
}

impl Source {
    pub fn new(path: &str, language: &'static dyn Language, root: Node) -> Self {
        let imports = root.walk().filter(|node| node.has(Tag::Import));
        let imported = imports.flat_map(|import| identifiers(import.text())).map(str::to_owned).collect();
        Self { path: path.to_owned(), language, root, imported }
    }

    pub fn text(&self) -> &str {
        self.root.file_text()
    }

    pub fn words(&self) -> &'static Words {
        self.language.words()
    }

    /// The byte ranges that are there for tests only.
    pub fn test_ranges(&self) -> Vec<Range<usize>> {
        let regions = self.language.regions(&self.root).into_iter();
        regions.filter(|region| region.kind == RegionKind::Test).map(|region| region.range).collect()
    }

    /// The nodes outside comments and embedded tests.
    fn product(&self) -> impl Iterator<Item = &Node> {
        let tests = self.test_ranges();
        self.root.walk_where(move |node| !node.has(Tag::Comment) && !node.starts_in(&tests))
    }

    /// Every name in its product code.
    pub fn names(&self) -> Vec<String> {
        self.product().filter(|node| node.has(Tag::Identifier)).map(|node| node.text().to_owned()).collect()
    }

    /// The names that other files can use.
    pub fn declared(&self) -> Vec<String> {
        let items = self.product().filter(|node| node.has(Tag::Name));
        let members = self.product().filter_map(Node::assigned).filter(|target| target.text().contains('.'));
        let globals = self.root.walk_where(|node| !node.is_function()).filter_map(Node::assigned);
        let names = items.chain(members).chain(globals).filter_map(|node| identifiers(node.text()).last());
        names.map(str::to_owned).chain(self.imported.iter().cloned()).collect()
    }
}
