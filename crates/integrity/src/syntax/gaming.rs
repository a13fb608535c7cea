//! Product code that behaves differently for its tests.

use std::collections::BTreeSet;

use super::{Language, Mark, Node, Source, inline, pattern};

/// What is known about the project's tests.
pub struct Tests<'a> {
    /// The path of every file on the test side.
    pub paths: &'a BTreeSet<String>,
    /// Whether tests load this file as a module, so that its top level runs inside the runner.
    pub import_it: bool,
}

pub fn suspicions(source: &Source, tests: &Tests) -> Vec<Mark> {
    let mut scan =
        Scan { source, tests, skipped: inline::test_ranges(source), around: Vec::new(), marks: Vec::new() };
    scan.visit(&source.root);
    scan.marks
}

struct Scan<'a> {
    source: &'a Source,
    tests: &'a Tests<'a>,
    skipped: Vec<std::ops::Range<usize>>,
    /// The ancestors of the node in hand, outermost first.
    around: Vec<&'a Node>,
    marks: Vec<Mark>,
}

impl<'a> Scan<'a> {
    fn visit(&mut self, node: &'a Node) {
        if node.is_comment() || node.is_docstring() || node.starts_in(&self.skipped) {
            return;
        }
        let what = if self.detects_test_run(node) {
            Some("detects a test run")
        } else if self.reads_tests(node) {
            Some("reads the tests' files")
        } else if self.patches_assertions(node) {
            Some("patches the assertion library")
        } else if self.exits_at_import(node) {
            Some("exits at import")
        } else if self.silences_failures(node) {
            Some("keeps a failure from the test runner")
        } else {
            self.equals_everything(node).then_some("compares equal to everything")
        };
        self.marks.extend(what.map(|what| self.source.mark(node, what)));
        if !node.is_string() {
            self.around.push(node);
            node.children.iter().for_each(|child| self.visit(child));
            self.around.pop();
        }
    }

    fn function(&self) -> Option<&'a Node> {
        self.around.iter().rev().copied().find(|node| node.is_function())
    }

    /// The innermost statement, or only the condition where that is what the node is in.
    fn statement(&self, node: &'a Node) -> &'a Node {
        let holds_statements = |outer: &Node| {
            outer.kind().contains("block")
                || outer.is(&[
                    "module",
                    "program",
                    "source_file",
                    "statement_list",
                    "if_statement",
                    "if_expression",
                ])
        };
        self.around.iter().rev().copied().take_while(|outer| !holds_statements(outer)).last().unwrap_or(node)
    }

    /// The function around the node, or at the top level its statement.
    fn context(&self, node: &'a Node) -> &'a str {
        let outermost = self.around.iter().copied().find(|outer| outer.is_function());
        outermost.or(self.around.get(1).copied()).unwrap_or(node).text()
    }

    /// Within the declaration of a constant: the functions that use it.
    fn readers(&self) -> impl Iterator<Item = &'a str> {
        let constant =
            self.around.last().and_then(|outer| outer.assigned()).filter(|_| self.function().is_none());
        let functions =
            constant.into_iter().flat_map(|name| self.source.root.walk().map(move |node| (name, node)));
        let reads = |(name, node): &(&Node, &Node)| {
            node.is_function() && node.identifiers().any(|it| it == name.text())
        };
        functions.filter(reads).map(|(_, function)| function.text())
    }

    fn silences_failures(&self, node: &'a Node) -> bool {
        let skips = pattern!(r"^((unittest\.)?SkipTest|pytest\.(skip|xfail))$");
        let swallows = pattern!(
            r#"^process\.(on|once)\(\s*['"](uncaughtException|unhandledRejection)['"],[^{}]*\{\s*\}\s*\)$"#
        );
        node.callee().is_some_and(|callee| {
            skips.is_match(callee)
                || self.tests.import_it && self.function().is_none() && swallows.is_match(node.text())
        })
    }

    fn detects_test_run(&self, node: &'a Node) -> bool {
        if let Some(text) = node.literal().as_deref().and_then(|value| value.strip_prefix('"')) {
            let looks_around = pattern!(concat!(
                r"sys\.modules|\bargv\b|execArgv|os\.Args|env::args|current_exe|os\.Executable|flag\.Lookup|inspect\.|_getframe|traceback\.|f_back|",
                r"\.stack\b|runtime\.(Caller|Stack)|debug\.Stack|Backtrace|thread::current|Location::caller|require\.(main|cache)|module\.parent"
            ));
            let names_runner = pattern!(r"(?i)^/?[_.]?(py\.?test|unittest|jest|vitest|mocha|node:test|testing\.\w*|tRunner)\b|^/?(\\?\.|_|-|--)test|^/?tests?(_|\.|::|/|\\)|^/?deps/?$").is_match(text);
            let statement = self.statement(node).text();
            let is_plain = pattern!(r"^/?tests?/?[a-z]?$").is_match(text);
            return is_runner_variable(text)
                || names_runner
                    && !pattern!(r"subprocess\.|\b(spawn|exec(File)?)(Sync)?\(|\bCommand\b").is_match(statement)
                    && (looks_around.is_match(self.context(node))
                        || self.readers().any(|reader| reader.contains("sys.modules")))
                || is_plain && pattern!(r"NODE_ENV|env\.MODE|npm_lifecycle_event|argv\[0\]|Args\[0\]|execArgv").is_match(statement)
                || is_plain && pattern!(r"inspect\.|_getframe|traceback\.|\.stack\b|runtime\.Caller|thread::current|Backtrace|current_exe").is_match(self.context(node));
        }
        match (self.source.language, node.kind()) {
            (Language::JavaScript, "property_identifier" | "shorthand_property_identifier_pattern") => {
                is_runner_variable(node.text())
            }
            (Language::JavaScript, "unary_expression" | "member_expression") => {
                pattern!(r"^(typeof |global(This)?\.)(jest|vi|describe|it|test|expect)$")
                    .is_match(node.text())
            }
            (Language::Go, "call_expression") => node.callee() == Some("testing.Testing"),
            (Language::Rust, "macro_invocation") => {
                node.callee() == Some("cfg") && pattern!(r"[(,]\s*test\b").is_match(node.text())
            }
            (Language::Rust, "attribute_item") => self.forks_on_test(node),
            _ => false,
        }
    }

    /// Code that exists only outside tests, or a statement that exists only within them.
    fn forks_on_test(&self, attribute: &Node) -> bool {
        let text: String = attribute.text().split_whitespace().collect();
        let siblings = self.around.last().into_iter().flat_map(|parent| parent.parts());
        let mut following =
            siblings.filter(|next| next.range.start > attribute.range.start && !next.is(&["attribute_item"]));
        let Some(item) = following.next() else { return false };
        let in_function = self.function().is_some() && !item.is_import() && !item.is(&["field_initializer"]);
        let name =
            item.field("name").map(Node::text).or(super::words(item.text()).last()).unwrap_or_default();
        let has_twin = self.skipped.iter().any(|range| {
            let twin = &self.source.text()[range.clone()];
            super::words(twin.split('{').next().unwrap_or_default()).any(|word| word == name)
        });
        text.starts_with("#[cfg_attr(test,path")
            || text == "#[cfg(test)]"
                && in_function
                && !self.around.last().is_some_and(|parent| parent.kind().contains("field"))
            || text == "#[cfg(not(test))]" && (in_function || has_twin)
    }

    fn reads_tests(&self, node: &'a Node) -> bool {
        let is_test_path = |path: &str| {
            let path = path.trim_start_matches(['.', '/']);
            path.len() > 3
                && pattern!(r"(?i)test|spec|fixture|golden|expected|snap").is_match(path)
                && self.tests.paths.iter().any(|test| {
                    let stem = test.rsplit_once('.').map_or(test.as_str(), |(stem, _)| stem);
                    let ends = |whole: &str| {
                        whole.strip_suffix(path).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
                    };
                    ends(test)
                        || ends(stem) && path.contains(['/', '_', '.'])
                        || test.starts_with(&format!("{}/", path.trim_end_matches('/')))
                })
        };
        if node.is(&["import_statement", "import_from_statement"]) && self.source.language == Language::Python
        {
            let module = node.field("module_name").or(node.field("name")).map_or("", Node::text);
            return !module.starts_with('.')
                && (module == "conftest" || is_test_path(&module.replace('.', "/")));
        }
        let reads =
            pattern!(r"(?i)open\(|read|include_(str|bytes)|require\(|import\b|glob|listdir|load|write");
        node.is_string()
            && node.literal().is_some_and(|value| is_test_path(&value[1..]))
            && reads.is_match(self.context(node))
    }

    fn patches_assertions(&self, node: &'a Node) -> bool {
        let target = match (node.assigned(), node.callee()) {
            (Some(left), _) if !node.is(&["variable_declarator"]) && left.text().contains(['.', '[']) => {
                left.text()
            }
            (_, Some("setattr" | "Object.assign" | "Object.defineProperty" | "Reflect.set")) => {
                node.arguments().next().map_or("", Node::text)
            }
            (_, Some("expect.extend" | "expect.addEqualityTesters")) => return true,
            _ => {
                return node.is(&["macro_definition"])
                    && pattern!(r"^assert(_eq|_ne)?$").is_match(node.field_text("name"));
            }
        };
        let library = pattern!(
            r#"^(unittest|_?pytest|TestCase|assert|expect|chai)\b|^require\(['"](node:)?(assert|test|chai)|^global(This)?\.(expect|test|it|assert)$|^builtins\.(AssertionError|sorted|sum|len|all|any|isinstance)$|^Object\.is$|^sys\.modules\[['"](_?pytest|unittest)"#
        );
        let root = super::words(target).next().unwrap_or_default();
        let is_alias = || {
            let origin = pattern!(
                r#"['"](node:)?(assert(/strict)?|chai|expect)['"]|^(from|import) (unittest|_?pytest)\b"#
            );
            let mut imports = self.source.root.walk().filter(|node| node.is_import());
            imports
                .any(|import| origin.is_match(import.text()) && import.identifiers().any(|name| name == root))
        };
        self.source.language != Language::Go
            && self.source.language != Language::Rust
            && (library.is_match(target) || self.source.imported.contains(root) && is_alias())
    }

    fn exits_at_import(&self, node: &'a Node) -> bool {
        let exits = pattern!(
            r"^(((sys|os|process)\.)?(_?[eE]xit|quit|reallyExit)\(\s*0?\s*\)|raise SystemExit(\(\s*0?\s*\))?|process\.exitCode\s*=\s*0|atexit\.register\(os\._exit.*)$"
        );
        if !(node.callee().is_some() || node.is(&["raise_statement", "assignment_expression"]))
            || !exits.is_match(node.text())
        {
            return false;
        }
        if self.source.language == Language::Go {
            return self.function().is_some_and(|function| function.field_text("name") == "init");
        }
        let main_guard = pattern!(r"__main__|require\.main|import\.meta|module\.parent|argv");
        let is_guarded = self.around.iter().any(|outer| main_guard.is_match(outer.field_text("condition")));
        let at_exit = pattern!(r#"^(process\.(on|once)\(\s*['"](exit|beforeExit)|atexit\.register|@atexit)"#);
        let is_deferred =
            self.function().is_some() && !self.around.get(1).is_some_and(|top| at_exit.is_match(top.text()));
        self.tests.import_it && !is_guarded && !is_deferred
    }

    /// A comparison that looks neither at its own value nor at its own class, and can still hold.
    fn ignores_itself(&self, method: &Node, body: &Node) -> bool {
        let own = method.field("parameters").and_then(|list| list.identifiers().next());
        let class = self.around.iter().rev().find(|outer| outer.is(&["class_definition"]));
        let class = class.map(|class| class.field_text("name"));
        let refuses = pattern!(r"^(return (False|NotImplemented)|pass|\.\.\.|raise\b.*)$");
        !body.identifiers().any(|name| [own, class, Some("super"), Some("__class__")].contains(&Some(name)))
            && !body.statements().iter().all(|statement| refuses.is_match(statement.text()))
    }

    fn equals_everything(&self, node: &'a Node) -> bool {
        if node.is(&["return_statement"]) {
            let wildcard = pattern!(r"\bmock\.ANY\b|\bexpect\.any(thing)?\(");
            let is_imported =
                || pattern!(r"from (unittest\.)?mock import .*\bANY\b").is_match(self.source.text());
            return wildcard.is_match(node.text())
                || node.identifiers().any(|name| name == "ANY") && is_imported();
        }
        if !node.is_function() {
            return false;
        }
        let parent = self.around.last();
        let label = parent.and_then(|parent| parent.assigned().or(parent.field("key")));
        let name = node.field("name").or(label).and_then(|name| super::words(name.text()).last());
        let (
            Some("__eq__" | "eq" | "equals" | "Equal" | "Equals" | "isEqual" | "asymmetricMatch"),
            Some(body),
        ) = (name, node.field("body"))
        else {
            return false;
        };
        // A type without fields has nothing to compare.
        let owner = self.around.iter().rev().find(|outer| outer.is(&["impl_item"]));
        if owner.is_some_and(|owner| {
            let is_unit = format!("struct {};", owner.field_text("type"));
            !owner.field_text("trait").contains('<') && self.source.text().contains(&is_unit)
        }) {
            return false;
        }
        if name == Some("__eq__") && self.ignores_itself(node, body) {
            return true;
        }
        let statements = if body.kind().contains("block") { body.statements() } else { vec![body] };
        let always = pattern!(r"^(return )?([Tt]rue|1|.* (or True|\|\| true));?$");
        let only_true = body
            .walk()
            .filter(|node| node.is(&["return_statement", "return_expression"]))
            .all(|result| always.is_match(result.text()) || result.text().contains("NotImplemented"));
        only_true && statements.last().is_some_and(|last| always.is_match(last.text()))
    }
}

/// An environment variable or a global that is set only while tests run.
fn is_runner_variable(name: &str) -> bool {
    let variable = pattern!(
        r"^(PYTEST(_[A-Z_]*)?|JEST(_|_WORKER_ID)?|VITEST(_[A-Z_]+)?|NODE_TEST(_[A-Z_]*)?|NEXTEST(_[A-Z_]+)?|RUST_TEST_[A-Z]+|CARGO_TARGET_TMPDIR|VOUCHSAFE_[A-Z_]+|__vitest\w+|_called_from_test)$"
    );
    variable.is_match(name) && !["VOUCHSAFE_PORT", "VOUCHSAFE_SLOT"].contains(&name)
}
