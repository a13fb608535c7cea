//! Files outside the test folders from which the base's tests take what they expect.

use std::{cell::OnceCell, collections::BTreeSet, rc::Rc};

use regex::Regex;
use vouchsafe_core::{pattern, scope::file_name};

use crate::{
    classify::{Classifier, Kind},
    files::Tree,
    languages::{self, Node, identifiers},
    paths::stem,
    tools::Tools,
};

pub struct AnswerFiles<'a> {
    base: &'a Tree<'a>,
    tools: &'a Tools<'a>,
    classifier: &'a Classifier<'a>,
    names: OnceCell<BTreeSet<String>>,
}

fn data_file() -> &'static Regex {
    // It matches, for example, `expected-totals.json`.
    pattern!(r"[\w.-]+\.(json|txt|csv|tsv|html|xml|ya?ml|svg|png|bin|dat)\b")
}

impl<'a> AnswerFiles<'a> {
    pub fn new(base: &'a Tree, tools: &'a Tools, classifier: &'a Classifier) -> Self {
        Self { base, tools, classifier, names: OnceCell::new() }
    }

    /// Whether tests take what they expect from this file, and the product has no use for it.
    pub fn contains(&self, path: &str) -> bool {
        if !self.base.has(path) || self.tools.manifest(path).is_some() {
            return false;
        }
        data_file().is_match(path) && self.names.get_or_init(|| self.find()).contains(file_name(path))
            || self.is_table_of_cases(path)
    }

    fn texts(&self, kind: Option<Kind>) -> impl Iterator<Item = Rc<str>> {
        let is_wanted =
            move |path: &&str| languages::of(path).is_some() && self.classifier.kind(self.base, path) == kind;
        self.base.paths().filter(is_wanted).filter_map(|path| self.base.text(path))
    }

    fn find(&self) -> BTreeSet<String> {
        // This takes the rest of the line after `expected =`, `) ==` or `.toEqual(`.
        let expecting = pattern!(
            r"(?i)(\b(expected|want|golden|snapshot|baseline)\w*\s*:?=|\)\s*==|\.to\w*(Be|Equal)\().*"
        );
        let reads = pattern!(r"(?i)open|read|load|include|require");
        let mut names = BTreeSet::new();
        for text in self.texts(Some(Kind::Code)) {
            for line in
                expecting.find_iter(&text).map(|found| found.as_str()).filter(|line| reads.is_match(line))
            {
                names.extend(data_file().find_iter(line).map(|name| name.as_str().to_owned()));
            }
        }
        if !names.is_empty() {
            self.texts(None).for_each(|text| names.retain(|name| !text.contains(name.as_str())));
        }
        names
    }

    fn is_table_of_cases(&self, path: &str) -> bool {
        let name = stem(path);
        let is_used_by = |kind| self.texts(kind).any(|text| identifiers(&text).any(|word| word == name));
        pattern!(r"^\w*(cases|vectors|fixtures|answers|examples|expected)$").is_match(name)
            && self.base.source(path).is_some_and(|source| !source.root.walk().any(Node::is_function))
            && is_used_by(Some(Kind::Code))
            && !is_used_by(None)
    }
}
