//! The parts of a product file that matter to the tests which it embeds.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// An item that is there for tests only.
    Test,
    /// The documentation of the item with the same parent and name.
    Docs,
    /// Product code that can hold test items. Its range is the place to add one.
    Container,
    Product,
}

#[derive(Debug)]
pub struct Region {
    pub kind: RegionKind,
    /// The [`path`](Self::path) of the container around it. The file's own is [`Region::FILE`].
    pub parent: String,
    pub name: String,
    pub range: Range<usize>,
    /// The lines of its documentation that a runner executes or compares.
    pub examples: Vec<String>,
}

impl Region {
    pub const FILE: &str = "/";

    pub fn new(kind: RegionKind, parent: &str, name: &str, range: Range<usize>) -> Self {
        Self { kind, parent: parent.to_owned(), name: name.to_owned(), range, examples: Vec::new() }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.parent, self.name)
    }

    pub fn is_same_item(&self, other: &Self) -> bool {
        self.parent == other.parent && self.name == other.name
    }
}
