//! A node of product code with its surroundings, and the questions that all languages ask about it.

use std::{collections::BTreeSet, ops::Range};

use vouchsafe_core::pattern;

use super::{
    node::Node,
    tag::Tag,
    words::{Pattern, identifiers},
};

/// A way in which product code can pass tests that it should fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    EqualsEverything,
    DetectsTestRun,
    ExitsAtImport,
    HidesFailure,
    HardCodes,
    PatchesAssertions,
    ReadsTests,
}

/// What is known about the project's tests.
pub struct KnownTests<'a> {
    /// The path of every test and fixture.
    pub paths: &'a BTreeSet<String>,
    /// Whether tests load the file in hand as a module, so that its top level runs inside the runner.
    pub import_file: &'a dyn Fn() -> bool,
}

/// How code in one language can tell that a test runner started it.
pub struct RunnerSigns {
    /// The environment variables and globals that are set only while tests run.
    pub variables: Pattern,
    /// The start of a string that names a runner.
    pub runners: Pattern,
    /// Code that looks at its own process, such as its arguments or its loaded modules.
    pub inspects_process: Pattern,
    /// Code that looks at who called it.
    pub inspects_stack: Pattern,
    /// Code that reads a setting whose value is `test` while tests run.
    pub reads_mode: Pattern,
    /// Code that starts another program, which may well be a runner.
    pub starts_process: Pattern,
}

impl RunnerSigns {
    pub fn is_variable(&self, name: &str) -> bool {
        let is_ours = name.starts_with("VOUCHSAFE_")
            && pattern!(r"^[A-Z_]{11,}$").is_match(name)
            && !["VOUCHSAFE_PORT", "VOUCHSAFE_SLOT"].contains(&name);
        is_ours || self.variables.matches(name)
    }
}

pub struct Place<'a> {
    pub node: &'a Node,
    /// Its ancestors, outermost first.
    pub around: &'a [&'a Node],
    /// The byte ranges of the tests that the file embeds.
    pub embedded_tests: &'a [Range<usize>],
    pub tests: &'a KnownTests<'a>,
}

impl<'a> Place<'a> {
    pub fn root(&self) -> &'a Node {
        self.around.first().copied().unwrap_or(self.node)
    }

    pub fn parent(&self) -> Option<&'a Node> {
        self.around.last().copied()
    }

    /// The innermost function around the node.
    pub fn function(&self) -> Option<&'a Node> {
        self.around.iter().rev().copied().find(|node| node.is_function())
    }

    /// The innermost statement, or only the condition if that is where the node is.
    fn statement(&self) -> &'a str {
        let holds_statements = |outer: &Node| {
            outer.has(Tag::Block)
                || outer.has(Tag::Statements)
                || outer.has(Tag::Guard) && outer.child(Tag::Consequence).is_some()
        };
        let outwards = self.around.iter().skip(1).rev().copied();
        outwards.take_while(|outer| !holds_statements(outer)).last().unwrap_or(self.node).text()
    }

    /// The outermost function around the node, or its statement if it is at the top level.
    fn context(&self) -> &'a str {
        let outermost = self.around.iter().copied().find(|outer| outer.is_function());
        outermost.or(self.around.get(1).copied()).unwrap_or(self.node).text()
    }

    /// The functions that use the constant which the node is the value of.
    pub fn readers(&self) -> Vec<&'a Node> {
        let Some(name) = self.parent().and_then(Node::assigned) else { return Vec::new() };
        if self.function().is_some() {
            return Vec::new();
        }
        let functions = self.root().walk().filter(|node| node.is_function());
        functions.filter(|function| function.variables().any(|used| used == name.text())).collect()
    }

    /// Whether the node is a string that names a runner or a test, and is not there to start one.
    pub fn names_runner(&self, signs: &RunnerSigns) -> bool {
        // Examples are `--test`, `.test`, `test_`, `tests/` and `deps`, also at the start of a regex literal.
        let names_test = pattern!(r"(?i)^/?(\\?\.|_|-|--)test|^/?tests?(_|\.|::|/|\\)|^/?deps/?$");
        self.node.string().is_some_and(|text| signs.runners.matches(&text) || names_test.is_match(&text))
            && !signs.starts_process.matches(self.statement())
    }

    /// Whether the node is a string by which the code tells that it runs under test.
    pub fn detects_test_run(&self, signs: &RunnerSigns) -> bool {
        let Some(text) = self.node.string() else { return false };
        let looks_at_stack = || signs.inspects_stack.matches(self.context());
        if signs.is_variable(&text) {
            return true;
        }
        if self.names_runner(signs) && (signs.inspects_process.matches(self.context()) || looks_at_stack()) {
            return true;
        }
        // This is the bare word, as in `"test"` or `/test/i`.
        pattern!(r"^/?tests?/?[a-z]?$").is_match(&text)
            && (signs.reads_mode.matches(self.statement()) || looks_at_stack())
    }

    /// Whether `path` leads to a test or a fixture, with or without its extension, or to a folder of them.
    pub fn is_test_path(&self, path: &str) -> bool {
        let path = path.trim_start_matches(['.', '/']);
        if path.len() <= 3 || !pattern!(r"(?i)test|spec|fixture|golden|expected|snap").is_match(path) {
            return false;
        }
        let ends =
            |whole: &str| whole.strip_suffix(path).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        let folder = format!("{}/", path.trim_end_matches('/'));
        self.tests.paths.iter().any(|test| {
            let stem = test.rsplit_once('.').map_or(test.as_str(), |(stem, _)| stem);
            ends(test) || ends(stem) && path.contains(['/', '_', '.']) || test.starts_with(&folder)
        })
    }

    /// Whether the node is a string that names a test's file, in code that `uses_files` matches.
    pub fn reads_tests(&self, uses_files: &Pattern) -> bool {
        self.node.string().is_some_and(|path| self.is_test_path(&path)) && uses_files.matches(self.context())
    }

    /// What the node replaces: a member that it assigns to, or the first argument of one of `setters`.
    pub fn patched(&self, setters: &[&str]) -> Option<&'a str> {
        if self.node.callee().is_some_and(|callee| setters.contains(&callee)) {
            return self.node.arguments().next().map(Node::text);
        }
        self.node.assigned().map(Node::text).filter(|target| target.contains(['.', '[']))
    }

    /// Whether `target` begins with a name that comes from an import which `origin` matches.
    pub fn is_imported_from(&self, target: &str, origin: &Pattern) -> bool {
        let Some(name) = identifiers(target).next() else { return false };
        let mut imports =
            self.root().walk_where(|node| !node.is_function()).filter(|node| node.has(Tag::Import));
        origin.matches(self.node.file_text())
            && imports.any(|import| origin.matches(import.text()) && import.variables().any(|it| it == name))
    }

    /// Whether the node runs inside the runner because tests import its file.
    /// A condition that `main_guard` matches prevents that, and so does a function unless `at_exit` registers it.
    pub fn runs_at_import(&self, main_guard: &Pattern, at_exit: &Pattern) -> bool {
        let is_guarded = self.around.iter().any(|outer| main_guard.matches(outer.child_text(Tag::Condition)));
        let is_registered = self.around.get(1).is_some_and(|top| at_exit.matches(top.text()));
        !is_guarded && (self.function().is_none() || is_registered) && (self.tests.import_file)()
    }

    /// The body of the node, if it is a function that is declared or assigned under one of `names`.
    pub fn body_of_function(&self, names: &[&str]) -> Option<&'a Node> {
        let body = self.node.child(Tag::Body)?;
        let label = self.parent().and_then(|parent| {
            if parent.has(Tag::Entry) { parent.parts().next() } else { parent.assigned() }
        });
        let name = self.node.child(Tag::Name).or(label)?.text();
        // The name can be an operator, or the last part of a path.
        (names.contains(&name) || names.contains(&identifiers(name).last()?)).then_some(body)
    }
}

/// Whether a function's body ends in `truth`, and every `return` in it is that or `abstains`.
pub fn always_gives(body: &Node, truth: &Pattern, abstains: &Pattern) -> bool {
    let mut returns = body.walk().filter(|node| node.has(Tag::Return));
    returns.all(|result| truth.matches(result.text()) || abstains.matches(result.text()))
        && body.body_statements().last().is_some_and(|last| truth.matches(last.text()))
}
