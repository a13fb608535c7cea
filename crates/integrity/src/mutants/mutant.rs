//! One change to one file.

use std::ops::Range;

use crate::languages::Node;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    pub path: String,
    pub line: u32,
    pub range: Range<usize>,
    pub replacement: String,
    /// It says what was done, as in "`a < b` became `a >= b`".
    pub description: String,
}

impl Mutant {
    pub fn replacing(path: &str, node: &Node, replacement: String, description: String) -> Self {
        Self { path: path.to_owned(), line: node.line, range: node.range.clone(), replacement, description }
    }

    pub fn applied_to(&self, text: &str) -> String {
        [&text[..self.range.start], &self.replacement, &text[self.range.end..]].concat()
    }
}
