//! Test code, split into tests and the items that support them.

use super::{Language, Node, Source, facts::Facts, inline, pattern, tokens::Token};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A helper, fixture or table. It matters to the tests that name it.
    Support,
    /// Set-up or a hook. It matters to every test in its scope.
    Ambient,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub role: Role,
    pub path: String,
    /// The classes, modules or `describe` blocks around it.
    pub scope: Vec<String>,
    pub name: String,
    pub text: String,
    pub facts: Facts,
    /// A byte offset, and a statement that makes the test fail when it is inserted there.
    pub tripwire: Option<(usize, String)>,
}

/// With `whole` unset, only the tests that are embedded in product code.
pub fn units(source: &Source, whole: bool) -> Vec<Unit> {
    let mut splitter = Splitter { source, scope: Vec::new(), units: Vec::new() };
    match source.language {
        Language::Rust => splitter.rust(&source.root, whole),
        Language::Python if !whole => {
            let tests = inline::test_ranges(source);
            let mut statements = source.root.statements();
            statements.retain(|statement| tests.contains(&statement.range));
            splitter.python(statements);
        }
        _ if !whole => {}
        Language::Python => splitter.python(source.root.statements()),
        Language::JavaScript => splitter.javascript(&source.root),
        Language::Go => splitter.go(),
    }
    splitter.units
}

struct Splitter<'a> {
    source: &'a Source,
    scope: Vec<String>,
    units: Vec<Unit>,
}

impl Splitter<'_> {
    fn push(&mut self, role: Role, name: &str, nodes: &[&Node], tripwire: Option<(usize, String)>) {
        let mut facts = Facts::of(self.source, nodes);
        if role == Role::Test {
            facts.tokens.retain(|token| !matches!(token, Token::Word(word) if word == name));
        }
        let inverted = pattern!(r"xfail|expectedFailure|should_panic|\.(fails|failing|fail|todo)\b");
        self.units.push(Unit {
            role,
            path: self.source.path.clone(),
            scope: self.scope.clone(),
            name: name.to_owned(),
            text: nodes.iter().map(|node| node.text()).collect::<Vec<_>>().join("\n"),
            facts,
            tripwire: tripwire.filter(|_| !nodes.iter().any(|node| inverted.is_match(node.text()))),
        });
    }

    fn within(&mut self, name: &str, split: impl FnOnce(&mut Self)) {
        self.scope.push(name.to_owned());
        split(self);
        self.scope.pop();
    }

    /// A statement that is no test: it supports the tests that use what it declares, or else all of them.
    fn other(&mut self, statement: &Node) {
        let declared = statement.walk_where(|node| !node.is_function()).find_map(Node::assigned);
        let name = declared.map(Node::text).filter(|name| pattern!(r"^\w+$").is_match(name));
        match name.filter(|name| !name.starts_with("pytest") && !name.starts_with("collect_ignore")) {
            Some(name) => self.push(Role::Support, name, &[statement], None),
            None => self.push(Role::Ambient, "", &[statement], None),
        }
    }

    fn python(&mut self, statements: Vec<&Node>) {
        for statement in statements.into_iter().filter(|statement| !statement.is_import()) {
            let item = statement.field("definition").unwrap_or(statement);
            let name = item.field_text("name");
            let decorators = &self.source.text()[statement.range.start..item.range.start];
            match (item.kind(), item.field("body")) {
                ("class_definition", Some(body)) if pattern!(r"def (test|setUp)").is_match(body.text()) => {
                    self.within(name, |splitter| {
                        let decorators = statement.parts().filter(|part| part.is(&["decorator"]));
                        decorators.for_each(|decorator| splitter.push(Role::Ambient, "", &[decorator], None));
                        splitter.python(body.statements());
                    });
                }
                ("function_definition", Some(body))
                    if name.starts_with("test") && !decorators.contains("fixture") =>
                {
                    let tripwire = body.parts().next().map(|first| {
                        let before = &self.source.text()[..first.range.start];
                        let indent = &before[before.rfind('\n').map_or(0, |at| at + 1)..];
                        let end = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".into() };
                        (first.range.start, format!("assert 1 + 1 == 3{end}"))
                    });
                    self.push(Role::Test, name, &[statement], tripwire);
                }
                ("function_definition" | "class_definition", _) => {
                    let is_hook = pattern!(
                        r"(?i)^((async)?(set_?up|tear_?down).*|pytest_.*|load_tests|run|assert[a-z]*)$"
                    )
                    .is_match(name)
                        || decorators.contains("autouse");
                    self.push(if is_hook { Role::Ambient } else { Role::Support }, name, &[statement], None);
                }
                ("if_statement", _) if item.field_text("condition").contains("__main__") => {}
                _ => self.other(statement),
            }
        }
    }

    fn javascript(&mut self, block: &Node) {
        let describes = pattern!(r"^(test\.)?(x|f)?(describe|suite|context)\b");
        let tests = pattern!(
            r"^(x|f)?(it|test|specify)(\.(only|skip|todo|each|for|concurrent|serial|fails|failing|fail|fixme|skipIf|runIf)\b(?s:.*))?$|^(t|tap)\.test$"
        );
        fn callback(call: &Node) -> Option<&Node> {
            call.arguments().find(|argument| argument.is_function())?.field("body")
        }
        let title = |call: &Node| {
            let first = call.arguments().next().and_then(Node::literal);
            first.map_or("${}".to_owned(), |title| title.trim_start_matches('"').to_owned())
        };
        for statement in block.statements().into_iter().filter(|statement| !statement.is_import()) {
            let calls = |callee: &'static regex::Regex| {
                statement.walk().filter(move |node| {
                    node.callee().is_some_and(|name| callee.is_match(name)) && callback(node).is_some()
                })
            };
            let suite = calls(describes).find(|call| call.range.start == statement.range.start);
            if let Some((call, body)) = suite.and_then(|call| Some((call, callback(call)?))) {
                self.within(&title(call), |splitter| {
                    if let Some(table) = call.field("function").filter(|callee| callee.callee().is_some()) {
                        splitter.push(Role::Ambient, "", &[table], None);
                    }
                    splitter.javascript(body);
                });
            } else if calls(tests).next().is_some() {
                for call in calls(tests) {
                    let body = callback(call).filter(|body| body.is(&["statement_block"]));
                    let tripwire = body.map(|body| {
                        (body.range.start + 1, " if ([1].length) throw new Error('1 + 1 is not 3');".into())
                    });
                    self.push(Role::Test, &title(call), &[statement], tripwire);
                }
            } else {
                match statement.field("declaration").unwrap_or(statement).field("name") {
                    Some(name) => self.push(Role::Support, name.text(), &[statement], None),
                    None => self.other(statement),
                }
            }
        }
    }

    fn rust(&mut self, block: &Node, is_test_code: bool) {
        for item in inline::rust_items(block) {
            let (node, name) = (item.node, item.node.field_text("name"));
            let is_test_code = is_test_code || item.is_test_only();
            let nodes: Vec<_> = item.attributes().chain([node]).collect();
            match (node.kind(), node.field("body")) {
                ("mod_item", Some(body)) => self.within(name, |splitter| splitter.rust(body, is_test_code)),
                ("function_item", Some(body)) if item.is_test() => {
                    let tripwire =
                        (body.range.start + 1, " assert_eq!(std::hint::black_box(1) + 1, 3);".into());
                    self.push(Role::Test, name, &nodes, Some(tripwire));
                }
                _ if !is_test_code || node.is_import() || node.is(&["mod_item"]) => {}
                _ if name.is_empty() || name.starts_with("assert") => {
                    self.push(Role::Ambient, name, &[node], None)
                }
                _ => self.push(Role::Support, name, &[node], None),
            }
        }
    }

    fn go(&mut self) {
        let source = self.source;
        for item in source.root.statements().into_iter().filter(|item| !item.is_import()) {
            let name = item.field_text("name");
            match item.field("body") {
                Some(_) if name == "TestMain" || name == "init" => {
                    self.push(Role::Ambient, name, &[item], None)
                }
                Some(body) if pattern!(r"^(Test|Example|Fuzz)").is_match(name) => {
                    let handle = item.field("parameters").and_then(|list| list.identifiers().next());
                    let tripwire =
                        handle.filter(|handle| *handle != "_" && name.starts_with("Test")).map(|handle| {
                            (body.range.start + 1, format!("\n\t{handle}.Error(\"1 + 1 is not 3\");"))
                        });
                    self.push(Role::Test, name, &[item], tripwire);
                    // An example's expected output is a comment.
                    let output = body.text().split_once("Output:").filter(|_| name.starts_with("Example"));
                    if let (Some((_, output)), Some(unit)) = (output, self.units.last_mut()) {
                        unit.facts.tokens.push(Token::Literal(format!(
                            "\"{}",
                            output.split_whitespace().collect::<String>()
                        )));
                    }
                }
                Some(_) => self.push(Role::Support, name, &[item], None),
                None => match item.walk().find_map(|node| node.field("name")) {
                    Some(name) if name.text() != "_" => self.push(Role::Support, name.text(), &[item], None),
                    _ => self.push(Role::Ambient, "", &[item], None),
                },
            }
        }
    }
}
