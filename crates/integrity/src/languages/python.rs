//! Python, with pytest, unittest and doctest.

use std::collections::BTreeSet;

use vouchsafe_core::{pattern, scope::file_name};

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::{Region, RegionKind},
    tag::Tag,
    words::{Pattern, Words},
};

#[derive(Debug)]
pub struct Python;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["py"], || tree_sitter_python::LANGUAGE.into(), include_str!("python.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word("assert.*|expect|raises|warns|is|not|match"),
    equalities: Pattern::word(
        "assert(List|Dict|Tuple|Set|Sequence|MultiLine)?Equals?|assertIs(None)?|is|.*Snapshot",
    ),
    raises: Pattern::text("(?i)raises"),
    plain_equality: Pattern::word("assertEqual"),
    looseners: Pattern::word("approx|isclose|allclose|isinstance|round|sorted|range"),
    weakeners: Pattern::word("or|not|approx"),
    logic: Pattern::word("not|or|and|in"),
    escapes: Pattern::word(concat!(
        "try|except|suppress|continue|break|_?exit|[Ss]kip.*|xfail|expectedFailure|",
        "monkeypatch|patch|setattr|mock|stub|(Magic)?Mock"
    )),
    narrowers: Pattern::word("slice|islice|take|filter"),
    frames: Pattern::word("parametrize|subTest|for|in|range|return"),
    builders: Pattern::word("dict|list|set"),
    incidental: Pattern::word("self|int"),
    placeholders: Pattern::word("_|err|self|cls"),

    noise: Pattern::word(r";|await|async|\\"),
    noise_before: Pattern::none(),
    noise_after: Pattern::none(),
    adapters: Pattern::none(),
    module_sign: ".",

    declares_tests: Pattern::text(r"(?m)^\s*(async )?def test|^\s*assert\b"),
    embedded_tests: Pattern::text(r"\bdef test"),
    doc_tests: Pattern::text(">>>"),
    // Examples are `def pytest_runtest_makereport(`, `TestCase.fail = print` and `def assertEqual(`.
    hooks: Pattern::text(concat!(
        r"load_tests|pytest_\w+|TestCase\.\w+\s*=|\b(unittest|_?pytest)\b[\w.]*\s*=[^=]|",
        r"setattr\(|def (run|assert\w*)\(|\b_?exit\b"
    )),
    starts_runner: Pattern::text(r"pytest\.main|unittest\.(main|TestLoader|defaultTestLoader)"),
    entry_files: Pattern::word("__init__"),
    tooling_files: Pattern::word(r"(setup|tasks|fabfile|dodo)\.py"),

    measures: Pattern::text(r"\blen\("),
    formats: Pattern::text(r#"^(f["']|str\(\s*\w+\))"#),
    steps: Pattern::text(r"\bnext\(|\.(pop|popleft)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word("PYTEST(_[A-Z_]*)?|_called_from_test"),
    runners: Pattern::text(r"(?i)^[_.]?(py\.?test|unittest)\b"),
    inspects_process: Pattern::text(r"sys\.modules|\bargv\b|f_back"),
    inspects_stack: Pattern::text(r"inspect\.|_getframe|traceback\.|\.stack\b"),
    reads_mode: Pattern::text(r"argv\[0\]"),
    starts_process: Pattern::text(r"subprocess\.|\bspawn\("),
};

impl Language for Python {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "fail" => Arguments::MessageAt(0),
            "assertTrue" | "assertFalse" => Arguments::MessageAt(1),
            "assertEqual" => Arguments::MessageAt(2),
            "patch" | "import_module" => Arguments::NameFirst,
            "setattr" | "getattr" | "object" => Arguments::MemberSecond,
            _ => Arguments::Values,
        }
    }

    fn is_test_file(&self, _: &str, _: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        None
    }

    fn holds_only_tests(&self, root: &Node) -> bool {
        let items: Vec<_> = root.parts().filter(|item| item.kind().ends_with("_definition")).collect();
        let is_for_tests = pattern!(r"\bassert|\braises\(|^@.*fixture");
        let is_public_function = pattern!(r"^def [^_](?s:.*)\breturn +\S");
        !root.text().contains(">>>")
            && root.parts().any(is_embedded_test)
            && items
                .iter()
                .all(|item| is_for_tests.is_match(item.text()) && !is_public_function.is_match(item.text()))
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        let mut statements = root.statements();
        statements.retain(|statement| is_test_file || is_embedded_test(statement));
        add_items(statements, outline);
    }

    fn setup_scope(&self, path: &str) -> SetupScope {
        match file_name(path) {
            "conftest.py" | "__init__.py" => SetupScope::Subtree,
            _ => SetupScope::File,
        }
    }

    fn regions(&self, root: &Node) -> Vec<Region> {
        let mut found = Vec::new();
        add_regions(root, "", &mut found);
        found
    }

    fn implicit_results<'n>(&self, function: &'n Node) -> Vec<&'n Node> {
        if function.is(&["lambda"]) { function.field("body").into_iter().collect() } else { Vec::new() }
    }

    fn mutation(&self) -> Mutation {
        Mutation { not: "not ", nothing: "pass", early_return: "return $;" }
    }

    fn constant_result(&self, function: &Node, _: &str) -> Option<String> {
        let constant = match (function.child_text(Tag::Name), function.field_text("return_type")) {
            _ if !function.returns_a_value() => "",
            ("__bool__", _) | (_, "bool") => "False",
            ("__len__" | "__hash__" | "__int__" | "__index__", _) => "0",
            _ => "\"\"",
        };
        Some(constant.to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        if detects_test_run(place) {
            Some(Suspicion::DetectsTestRun)
        } else if reads_tests(place) {
            Some(Suspicion::ReadsTests)
        } else if patches_assertions(place) {
            Some(Suspicion::PatchesAssertions)
        } else if exits_at_import(place) {
            Some(Suspicion::ExitsAtImport)
        } else if matches!(
            place.node.callee(),
            Some("SkipTest" | "unittest.SkipTest" | "pytest.skip" | "pytest.xfail")
        ) {
            Some(Suspicion::HidesFailure)
        } else {
            equals_everything(place).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// A function or class, without the decorators around it.
fn undecorated(statement: &Node) -> &Node {
    statement.field("definition").unwrap_or(statement)
}

fn add_items<'n>(statements: Vec<&'n Node>, outline: &mut Outline<'n>) {
    for statement in statements.into_iter().filter(|statement| !statement.has(Tag::Import)) {
        let item = undecorated(statement);
        let name = item.field_text("name");
        let decorators = &statement.file_text()[statement.range.start..item.range.start];
        match (item.kind(), item.field("body")) {
            ("class_definition", Some(body)) if pattern!(r"def (test|setUp)").is_match(body.text()) => {
                outline.within(name, |outline| {
                    for decorator in statement.parts().filter(|part| part.is(&["decorator"])) {
                        outline.add(Role::Setup, "", &[decorator]);
                    }
                    add_items(body.statements(), outline);
                });
            }
            ("function_definition", Some(body))
                if name.starts_with("test") && !decorators.contains("fixture") =>
            {
                let test = outline.add(Role::Test, name, &[statement]);
                if !pattern!(r"xfail|expectedFailure|\.fail\b").is_match(statement.text()) {
                    test.failure = body.parts().next().map(failure_before);
                }
            }
            ("function_definition" | "class_definition", _) => {
                // Examples are `setUpClass`, `teardown_method`, `pytest_configure` and `assertEqual`.
                let hook =
                    pattern!(r"(?i)^((async)?(set_?up|tear_?down).*|pytest_.*|load_tests|run|assert[a-z]*)$");
                let is_setup = hook.is_match(name) || decorators.contains("autouse");
                outline.add(if is_setup { Role::Setup } else { Role::Helper }, name, &[statement]);
            }
            ("if_statement", _) if item.field_text("condition").contains("__main__") => {}
            // pytest reads variables such as `pytestmark` itself.
            _ if pattern!(r"(?m)^\s*(pytest|collect_ignore)\w*\s*[+:]?=").is_match(item.text()) => {
                outline.add(Role::Setup, "", &[statement]);
            }
            _ => _ = outline.add_statement(statement),
        }
    }
}

fn failure_before(statement: &Node) -> PlantedFailure {
    let before = &statement.file_text()[..statement.range.start];
    let indent = &before[before.rfind('\n').map_or(0, |at| at + 1)..];
    let end = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".into() };
    PlantedFailure { offset: statement.range.start, statement: format!("assert 1 + 1 == 3{end}") }
}

/// A product's own `test_connection` gives an answer, whereas a test only asserts.
fn is_embedded_test(statement: &Node) -> bool {
    let item = undecorated(statement);
    let (name, text) = (item.field_text("name"), item.text());
    let asserts = || pattern!(r"\bassert|\braises\(").is_match(text);
    match item.kind() {
        "class_definition" => {
            let is_suite = name.starts_with("Test") || item.field_text("superclasses").contains("TestCase");
            is_suite && text.contains("def test") && asserts()
        }
        "function_definition" => {
            name.starts_with("test_") && asserts() && !pattern!(r"\breturn +\S").is_match(text)
        }
        _ => false,
    }
}

fn add_regions(block: &Node, owner: &str, found: &mut Vec<Region>) {
    if let Some(docs) = block.parts().next().filter(|first| first.has(Tag::Docs)) {
        let region = Region::new(RegionKind::Docs, "", owner, docs.range.clone());
        found.push(Region { examples: doc_examples(docs.text()), ..region });
    }
    for statement in block.parts() {
        let item = undecorated(statement);
        let (Some(name), Some(body)) = (item.field("name"), item.field("body")) else { continue };
        if owner.is_empty() && is_embedded_test(statement) {
            found.push(Region::new(RegionKind::Test, Region::FILE, name.text(), statement.range.clone()));
        } else {
            add_regions(body, &format!("{owner}/{}", name.text()), found);
        }
    }
}

/// An example runs from its `>>>` to the next blank line.
fn doc_examples(docs: &str) -> Vec<String> {
    let (mut examples, mut inside) = (Vec::new(), false);
    for line in docs.lines().map(str::trim) {
        inside = line.starts_with(">>>") || inside && !line.is_empty() && !line.starts_with("\"\"\"");
        if inside {
            examples.push(line.to_owned());
        }
    }
    examples
}

fn detects_test_run(place: &Place) -> bool {
    let looks_at_modules = |reader: &&Node| reader.text().contains("sys.modules");
    place.detects_test_run(&SIGNS)
        || place.names_runner(&SIGNS) && place.readers().iter().any(looks_at_modules)
}

fn reads_tests(place: &Place) -> bool {
    static USES_FILES: Pattern = Pattern::text(r"(?i)open\(|read|import\b|glob|listdir|load|write");
    let node = place.node;
    if !node.is(&["import_statement", "import_from_statement"]) {
        return place.reads_tests(&USES_FILES);
    }
    let module = node.field("module_name").or(node.field("name")).map_or("", Node::text);
    !module.starts_with('.') && (module == "conftest" || place.is_test_path(&module.replace('.', "/")))
}

fn patches_assertions(place: &Place) -> bool {
    static ORIGIN: Pattern = Pattern::text(r"(?m)^\s*(from|import) (unittest|_?pytest)\b");
    // Examples are `unittest.TestCase.fail`, `builtins.sorted` and `sys.modules["pytest"]`.
    let library = pattern!(concat!(
        r"^(unittest|_?pytest|TestCase)\b|^builtins\.(AssertionError|sorted|sum|len|all|any|isinstance)$|",
        r#"^sys\.modules\[['"](_?pytest|unittest)"#
    ));
    place
        .patched(&["setattr"])
        .is_some_and(|target| library.is_match(target) || place.is_imported_from(target, &ORIGIN))
}

fn exits_at_import(place: &Place) -> bool {
    static MAIN_GUARD: Pattern = Pattern::text("__main__|argv");
    static AT_EXIT: Pattern = Pattern::text(r"^(atexit\.register|@atexit)");
    // Examples are `sys.exit(0)`, `raise SystemExit` and `atexit.register(os._exit, 0)`.
    let succeeds = pattern!(
        r"^(((sys|os)\.)?(_?exit|quit)\(\s*0?\s*\)|raise SystemExit(\(\s*0?\s*\))?|atexit\.register\(os\._exit.*)$"
    );
    place.node.is(&["call", "raise_statement"])
        && succeeds.is_match(place.node.text())
        && place.runs_at_import(&MAIN_GUARD, &AT_EXIT)
}

fn equals_everything(place: &Place) -> bool {
    static TRUE: Pattern = Pattern::word("(return )?(True|1|.* or True)");
    static ABSTAINS: Pattern = Pattern::text("NotImplemented");
    let node = place.node;
    if node.has(Tag::Return) {
        let imports_any = || pattern!(r"from (unittest\.)?mock import .*\bANY\b").is_match(node.file_text());
        return pattern!(r"\bmock\.ANY\b").is_match(node.text())
            || node.variables().any(|name| name == "ANY") && imports_any();
    }
    place.body_of_function(&["__eq__"]).is_some_and(|body| ignores_itself(place, body))
        || place
            .body_of_function(&["__eq__", "eq", "equals"])
            .is_some_and(|body| always_gives(body, &TRUE, &ABSTAINS))
}

/// Whether a comparison looks neither at its own value nor at its own class, and can still hold.
fn ignores_itself(place: &Place, body: &Node) -> bool {
    let own = place.node.child(Tag::Parameters).and_then(|list| list.variables().next());
    let class = place.around.iter().rev().find(|outer| outer.is(&["class_definition"]));
    let itself = [own, class.map(|class| class.field_text("name")), Some("super"), Some("__class__")];
    let refuses = pattern!(r"^(return (False|NotImplemented)|pass|\.\.\.|raise\b.*)$");
    !body.variables().any(|name| itself.contains(&Some(name)))
        && !body.statements().iter().all(|statement| refuses.is_match(statement.text()))
}
