//! Product code that behaves differently for its tests.

use std::ops::Range;

use super::marks::Mark;
use crate::languages::{KnownTests, Node, Place, Source, Suspicion, Tag};

pub fn suspicions(source: &Source, tests: &KnownTests) -> Vec<Mark<Suspicion>> {
    let embedded_tests = source.test_ranges();
    let mut scan = Scan { source, tests, embedded_tests, around: Vec::new(), marks: Vec::new() };
    scan.visit(&source.root);
    scan.marks
}

struct Scan<'a> {
    source: &'a Source,
    tests: &'a KnownTests<'a>,
    embedded_tests: Vec<Range<usize>>,
    /// The ancestors of the node in hand, outermost first.
    around: Vec<&'a Node>,
    marks: Vec<Mark<Suspicion>>,
}

impl<'a> Scan<'a> {
    fn visit(&mut self, node: &'a Node) {
        if node.is_prose() || !self.around.is_empty() && node.starts_in(&self.embedded_tests) {
            return;
        }
        let place =
            Place { node, around: &self.around, embedded_tests: &self.embedded_tests, tests: self.tests };
        if let Some(what) = self.source.language.suspicion(&place) {
            self.marks.push(Mark::new(self.source, node, what));
        }
        if !node.has(Tag::String) {
            self.around.push(node);
            node.children.iter().for_each(|child| self.visit(child));
            self.around.pop();
        }
    }
}
