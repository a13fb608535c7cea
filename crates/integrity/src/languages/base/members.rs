//! The outline of test code whose query marks each test, as it can where tests are methods or blocks.

use regex::Regex;
use vouchsafe_core::pattern;

use super::{
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    tag::Tag,
};

/// What the tags cannot say about a language's tests.
pub struct Members {
    /// Makes the statement that fails a test, given the test and its body.
    pub failure: fn(&Node, &Node) -> Option<PlantedFailure>,
    /// It finds where a test's heading or documentation names the helper that gives it its cases. The first group
    /// is that name, and without one the helper is named like the test.
    pub providers: Option<&'static Regex>,
}

impl Members {
    /// Adds the items of a file, or of anything in it that has tests.
    pub fn add<'n>(&self, owner: &'n Node, outline: &mut Outline<'n>) {
        self.add_all(owner, false, outline);
    }

    fn add_all<'n>(&self, owner: &'n Node, is_in_suite: bool, outline: &mut Outline<'n>) {
        let mut end = owner.range.start;
        for member in owner.parts() {
            let start = std::mem::replace(&mut end, member.range.end);
            if [Tag::Import, Tag::Name, Tag::Ignored].into_iter().any(|tag| member.has(tag)) {
                continue;
            }
            if member.has(Tag::Setup) {
                outline.add(Role::Setup, member.child_text(Tag::Name), &[member]);
            } else if member.has(Tag::Test) {
                self.add_test(member, start, outline);
            } else if member.has(Tag::Namespace) || has_tests(member) {
                let is_suite = !member.has(Tag::Namespace);
                let name = name_of(member).unwrap_or_else(|| member.child_text(Tag::Skip).to_owned());
                outline.within(&name, |outline| self.add_all(member, is_suite, outline));
            } else {
                add_support(member, is_in_suite, outline);
            }
        }
    }

    /// Its documentation begins at `start`.
    fn add_test<'n>(&self, test: &'n Node, start: usize, outline: &mut Outline<'n>) {
        // A title that is computed becomes one blank, which fits any id.
        let name = name_of(test).unwrap_or_else(|| "${}".to_owned());
        let function = if test.is_function() { Some(test) } else { test.child(Tag::Function) };
        let body = function.and_then(|function| function.child(Tag::Body));
        let heading = &test.file_text()[start..body.unwrap_or(test).range.start];
        let providers = self.providers.iter().flat_map(|providers| providers.captures_iter(heading));
        let item = outline.add(Role::Test, &name, &[test]);
        item.uses = providers.map(|found| found.get(1).map_or(&*name, |it| it.as_str()).to_owned()).collect();
        item.failure = body.filter(|body| body.has(Tag::Block)).and_then(|body| (self.failure)(test, body));
    }
}

pub fn has_tests(node: &Node) -> bool {
    node.walk().any(|node| node.has(Tag::Test))
}

/// Whether a file has tests, and declares nothing beside them.
pub fn has_only_tests(root: &Node) -> bool {
    has_tests(root)
        && root
            .parts()
            .all(|item| item.child(Tag::Name).is_none() || item.has(Tag::Import) || has_tests(item))
}

/// The name that something declares, or the title that it is given.
fn name_of(node: &Node) -> Option<String> {
    let name = node.child(Tag::Name).or(node.arguments().next())?;
    match name.string() {
        // It matches, for example, `#{total}`.
        Some(title) => {
            Some(pattern!(r"#\{[^}]*\}").replace_all(&title, "$${}").trim_start_matches(':').to_owned())
        }
        None => (!node.has(Tag::Test) || name.has(Tag::Name)).then(|| name.text().to_owned()),
    }
}

/// Adds something that has no tests. What a suite declares is its own, since other suites have the same names.
pub fn add_support<'n>(member: &'n Node, is_in_suite: bool, outline: &mut Outline<'n>) {
    let asserts = |node: &Node| node.walk().any(|node| node.has(Tag::Assertion));
    let item = match member.child(Tag::Name).and_then(|_| name_of(member)) {
        Some(name) if member.is_skip() => outline.add(Role::Setup, &name, &[member]),
        Some(name) => outline.add(Role::Helper, &name, &[member]),
        None => outline.add_statement(member),
    };
    item.is_local = is_in_suite && !asserts(member);
    if member.is_function() {
        return;
    }
    // A test can call the checks of a class or a module without naming that.
    let parts = member.walk_where(|node| !node.is_function()).flat_map(|node| &node.children);
    for check in parts.filter(|part| part.is_function() && asserts(part)) {
        if let Some(name) = check.child(Tag::Name) {
            outline.add(Role::Helper, name.text(), &[check]);
        }
    }
}
