//! Test code, split into tests and the items that support them.

use vouchsafe_core::pattern;

use super::node::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A helper, fixture or table. It matters to the tests that name it.
    Helper,
    /// Set-up or a hook. It matters to every test in its scope.
    Setup,
}

/// A statement that makes a test fail when it is inserted at a byte offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlantedFailure {
    pub offset: usize,
    pub statement: String,
}

impl PlantedFailure {
    /// It goes after the opening brace of `body`.
    pub fn inside(body: &Node, statement: &str) -> Self {
        Self { offset: body.range.start + 1, statement: statement.to_owned() }
    }
}

pub struct Item<'n> {
    pub role: Role,
    /// The classes, modules or `describe` blocks around it.
    pub scope: Vec<String>,
    /// A test without one is the whole program, and is named after its file.
    pub name: String,
    pub nodes: Vec<&'n Node>,
    /// It is `None` where a failure cannot be planted, as in a test that is expected to fail.
    pub failure: Option<PlantedFailure>,
    /// What the test must print, where a comment says so.
    pub output: Option<String>,
    /// The helpers that it names only in a string or a comment.
    pub uses: Vec<String>,
    /// Other files cannot use it.
    pub is_local: bool,
}

#[derive(Default)]
pub struct Outline<'n> {
    scope: Vec<String>,
    pub items: Vec<Item<'n>>,
}

impl<'n> Outline<'n> {
    pub fn add(&mut self, role: Role, name: &str, nodes: &[&'n Node]) -> &mut Item<'n> {
        let (scope, name, nodes) = (self.scope.clone(), name.to_owned(), nodes.to_vec());
        self.items.push_mut(Item {
            role,
            scope,
            name,
            nodes,
            failure: None,
            output: None,
            uses: Vec::new(),
            is_local: false,
        })
    }

    /// Adds the items of a class, a module or a `describe` block.
    pub fn within(&mut self, name: &str, add: impl FnOnce(&mut Self)) {
        self.scope.push(name.to_owned());
        add(self);
        self.scope.pop();
    }

    /// Adds a statement that is no test. It supports the tests that use what it declares, or else all of them.
    pub fn add_statement(&mut self, statement: &'n Node) -> &mut Item<'n> {
        let declared = statement.walk_where(|node| !node.is_function()).find_map(Node::assigned);
        match declared.map(Node::text).filter(|name| pattern!(r"^\$?\w+$").is_match(name)) {
            Some(name) => self.add(Role::Helper, name, &[statement]),
            None => self.add(Role::Setup, "", &[statement]),
        }
    }
}
