//! The trait behind which each language keeps all that is known about it.

use std::{collections::BTreeSet, fmt::Debug, sync::OnceLock};

use tree_sitter::Query;

use super::{
    mutation::Mutation,
    node::Node,
    outline::Outline,
    place::{Place, Suspicion},
    region::Region,
    words::Words,
};

/// No method has a default, so that a language cannot be half added.
pub trait Language: Debug + Sync {
    fn name(&self) -> &'static str;

    fn grammars(&self) -> &'static [Grammar];

    fn words(&self) -> &'static Words;

    /// What the arguments of a call mean to a test, by the last word of what it calls. `imported` has the
    /// words of the file's imports.
    fn arguments_of(&self, callee: &str, imported: &BTreeSet<String>) -> Arguments;

    /// Whether a file is for tests only, where its source decides that and its name does not.
    /// `parse` reads other files.
    fn is_test_file(&self, path: &str, parse: &dyn Fn(&str) -> Option<Node>) -> Option<bool>;

    /// Whether a file in which a runner found tests has no product code beside them.
    fn holds_only_tests(&self, root: &Node) -> bool;

    /// Splits test code into its items. Unless `is_test_file`, only the tests that product code embeds count.
    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>);

    /// Which tests the set-up in a file applies to.
    fn setup_scope(&self, path: &str) -> SetupScope;

    /// The embedded tests and doc tests of a product file, and the items that they belong to.
    fn regions(&self, root: &Node) -> Vec<Region>;

    /// The expressions that a function returns without a `return`.
    fn implicit_results<'n>(&self, function: &'n Node) -> Vec<&'n Node>;

    fn mutation(&self) -> Mutation;

    /// A constant that a function in the file at `path` can return. It is empty for one that returns nothing, and
    /// `None` if its type has no constant.
    ///
    /// Where any type will do, it is false but not null: a test of truth catches it, and a test that only asks for
    /// some result does not.
    fn constant_result(&self, function: &Node, path: &str) -> Option<String>;

    /// How a node of product code behaves differently for its tests, if it does.
    fn suspicion(&self, place: &Place) -> Option<Suspicion>;
}

/// A grammar, with the query that tags its nodes.
pub struct Grammar {
    pub extensions: &'static [&'static str],
    load: fn() -> tree_sitter::Language,
    source: &'static str,
    query: OnceLock<Query>,
}

impl Grammar {
    pub const fn new(
        extensions: &'static [&'static str],
        load: fn() -> tree_sitter::Language,
        query: &'static str,
    ) -> Self {
        Self { extensions, load, source: query, query: OnceLock::new() }
    }

    pub fn query(&self) -> &Query {
        self.query.get_or_init(|| Query::new(&(self.load)(), self.source).expect("a valid query"))
    }

    pub fn parse(&self, text: &str) -> Option<Node> {
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&(self.load)()).ok()?;
        Some(Node::from_tree(&parser.parse(text, None)?, self.query(), text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// Every argument matters.
    Values,
    /// A string at this position is a message, and so is all that follows it.
    MessageAt(usize),
    /// A string that comes first, before at least this many values, is a message.
    MessageBefore(usize),
    /// A string that comes first is a title.
    TitleFirst,
    /// A string that comes first is the path of a module or the name of a member, which a refactoring may change.
    NameFirst,
    /// A string that comes second is the name of a member, which a refactoring may change.
    MemberSecond,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupScope {
    File,
    Folder,
    /// The folder and all folders below it.
    Subtree,
}
