//! JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA, tap, Playwright and Node's own runner.

use std::collections::BTreeSet;

use regex::Regex;
use vouchsafe_core::pattern;

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::Region,
    tag::Tag,
    words::{Pattern, Words},
};

#[derive(Debug)]
pub struct JavaScript;

const QUERY: &str = include_str!("javascript.scm");

/// The TSX grammar reads plain JavaScript too, so one query serves every extension.
static GRAMMARS: [Grammar; 2] = [
    Grammar::new(&["js", "mjs", "cjs", "jsx", "tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into(), QUERY),
    Grammar::new(&["ts", "mts", "cts"], || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), QUERY),
];

static WORDS: Words = Words {
    assertions: Pattern::word(concat!(
        "assert.*|expect|should|require|ok|is|not|like|same|throws.*|rejects|match|",
        "(not|doesNot)?([Dd]eep)?([Ss]trict)?([Ee]quals?|Same)|to(Be|Equal|Strict|Match|Throw|Have|Contain).*"
    )),
    equalities: Pattern::word(concat!(
        "assertEquals?|is|same|strictSame|eql|(deep|Deep)?([Ss]trict)?[Ee]quals?|",
        "to(Be(Null|Undefined)?|Equal|StrictEqual)|.*Snapshot"
    )),
    raises: Pattern::text("(?i)throw|rejects"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("round|closeTo"),
    weakeners: Pattern::word("or|not"),
    logic: Pattern::word("not|or|and|in"),
    escapes: Pattern::word(
        "try|catch|continue|break|exit|[Ss]kip.*|x(it|test)|todo|fails|failing|mock|doMock|spyOn|stub|Mock",
    ),
    narrowers: Pattern::word("slice|take|filter"),
    frames: Pattern::word("test|it|specify|only|each|for|in|of|return"),
    builders: Pattern::word("default|from"),
    incidental: Pattern::word("t|string"),
    placeholders: Pattern::word("_|err|self"),

    noise: Pattern::word(";|await|async|new|const|let|var|function|=>"),
    noise_before: Pattern::none(),
    noise_after: Pattern::none(),
    adapters: Pattern::none(),
    module_sign: ".",

    // Examples are `test(`, `it.each(`, `assert` and `require('node:assert')`.
    declares_tests: Pattern::text(
        r#"(?m)^\s*(await )?(test|it|describe)(\.\w+)?\(|^\s*assert\b|['"](node:)?assert(/strict)?['"]"#,
    ),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    // Examples are `assert.ok = …`, `expect.extend(`, `process.exit` and `globalThis.test`.
    hooks: Pattern::text(
        r"\b(assert|expect)\b[\w.]*\s*=[^=]|expect\.(extend|add)|\b(exit|exitCode)\b|global(This)?\.(test|it|expect)",
    ),
    starts_runner: Pattern::text("node:test"),
    entry_files: Pattern::word("index"),
    tooling_files: Pattern::word(r"[\w.-]+\.config\.\w+|\.[\w.-]+|gulpfile\.\w+|.*\.min\.js"),

    measures: Pattern::text(r"typeof |\.len"),
    formats: Pattern::text(r"^(`|String\(\s*\w+\)|\w+\.toString\(\))"),
    steps: Pattern::text(r"\.(pop|shift|next)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"JEST(_|_WORKER_ID)?|VITEST(_[A-Z_]+)?|NODE_TEST(_[A-Z_]*)?|__vitest\w+"),
    runners: Pattern::text(r"(?i)^/?[_.]?(jest|vitest|mocha|node:test)\b"),
    inspects_process: Pattern::text(r"\bargv\b|execArgv|require\.(main|cache)|module\.parent"),
    inspects_stack: Pattern::text(r"\.stack\b"),
    reads_mode: Pattern::text(r"NODE_ENV|env\.MODE|npm_lifecycle_event|argv\[0\]|execArgv"),
    starts_process: Pattern::text(r"\b(spawn|exec(File)?)(Sync)?\(|\bCommand\b"),
};

impl Language for JavaScript {
    fn name(&self) -> &'static str {
        "JavaScript"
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
            "assert" | "ok" => Arguments::MessageAt(1),
            "equal" | "strictEqual" | "deepEqual" | "deepStrictEqual" => Arguments::MessageAt(2),
            "test" | "it" | "only" | "failing" | "fails" | "fixme" | "concurrent" => Arguments::TitleFirst,
            "xit" | "xtest" => Arguments::TitleFirst,
            "mock" | "doMock" | "import" | "require" => Arguments::NameFirst,
            "spyOn" | "stub" | "method" => Arguments::MemberSecond,
            _ => Arguments::Values,
        }
    }

    fn is_test_file(&self, _: &str, _: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        None
    }

    fn holds_only_tests(&self, root: &Node) -> bool {
        !pattern!(r"import\.meta\.vitest|\bexports?\b").is_match(root.text())
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        if is_test_file {
            add_items(root, outline);
        }
    }

    fn setup_scope(&self, _: &str) -> SetupScope {
        SetupScope::File
    }

    fn regions(&self, _: &Node) -> Vec<Region> {
        Vec::new()
    }

    fn implicit_results<'n>(&self, function: &'n Node) -> Vec<&'n Node> {
        function.expression_body().into_iter().collect()
    }

    fn mutation(&self) -> Mutation {
        Mutation::LIKE_C
    }

    fn constant_result(&self, function: &Node, path: &str) -> Option<String> {
        let constant = match function.returns_a_value() {
            false => "",
            true if path.ends_with("ts") || path.ends_with("tsx") => "\"\" as never",
            true => "\"\"",
        };
        Some(constant.to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"(?i)open\(|read|require\(|import\b|glob|load|write");
        if detects_test_run(place) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if patches_assertions(place) {
            Some(Suspicion::PatchesAssertions)
        } else if exits_at_import(place) {
            Some(Suspicion::ExitsAtImport)
        } else if swallows_errors(place) {
            Some(Suspicion::HidesFailure)
        } else {
            equals_everything(place).then_some(Suspicion::EqualsEverything)
        }
    }
}

fn add_items<'n>(block: &'n Node, outline: &mut Outline<'n>) {
    // Examples are `describe`, `xdescribe` and `test.describe.serial`.
    let describes = pattern!(r"^(test\.)?(x|f)?(describe|suite|context)\b");
    // Examples are `it`, `test.only`, `test.each([…])` and `t.test`.
    let tests = pattern!(concat!(
        r"^(x|f)?(it|test|specify)",
        r"(\.(only|skip|todo|each|for|concurrent|serial|fails|failing|fail|fixme|skipIf|runIf)\b(?s:.*))?$|^(t|tap)\.test$"
    ));
    for statement in block.statements().into_iter().filter(|statement| !statement.has(Tag::Import)) {
        let suite = calls(statement, describes).find(|(call, _)| call.range.start == statement.range.start);
        if let Some((call, body)) = suite {
            outline.within(&title(call), |outline| {
                if let Some(table) = call.field("function").filter(|callee| callee.callee().is_some()) {
                    outline.add(Role::Setup, "", &[table]);
                }
                add_items(body, outline);
            });
        } else if calls(statement, tests).next().is_some() {
            let is_meant_to_fail = pattern!(r"\.(fails|failing|fail|todo)\b").is_match(statement.text());
            for (call, body) in calls(statement, tests) {
                let test = outline.add(Role::Test, &title(call), &[statement]);
                if body.has(Tag::Block) && !is_meant_to_fail {
                    let statement = " if ([1].length) throw new Error('1 + 1 is not 3');";
                    test.failure = Some(PlantedFailure::inside(body, statement));
                }
            }
        } else if let Some(name) = statement.field("declaration").unwrap_or(statement).field("name") {
            outline.add(Role::Helper, name.text(), &[statement]);
        } else {
            outline.add_statement(statement);
        }
    }
}

/// The calls in `statement` that `callee` matches, each with the body of its callback.
fn calls<'n>(statement: &'n Node, callee: &'n Regex) -> impl Iterator<Item = (&'n Node, &'n Node)> {
    let calls = statement.walk().filter(|node| node.callee().is_some_and(|name| callee.is_match(name)));
    calls.filter_map(|call| Some((call, call.arguments().find(|it| it.is_function())?.child(Tag::Body)?)))
}

/// A title that is computed becomes one blank, which fits any id.
fn title(call: &Node) -> String {
    let first = call.arguments().next().and_then(Node::literal);
    first.map_or("${}".to_owned(), |title| title.trim_start_matches('"').to_owned())
}

fn detects_test_run(place: &Place) -> bool {
    let node = place.node;
    match node.kind() {
        "property_identifier" | "shorthand_property_identifier_pattern" => SIGNS.is_variable(node.text()),
        "unary_expression" | "member_expression" => {
            // It matches, for example, `typeof jest` or `globalThis.describe`.
            pattern!(r"^(typeof |global(This)?\.)(jest|vi|describe|it|test|expect)$").is_match(node.text())
        }
        _ => place.detects_test_run(&SIGNS),
    }
}

fn patches_assertions(place: &Place) -> bool {
    static ORIGIN: Pattern = Pattern::text(r#"['"](node:)?(assert(/strict)?|chai|expect)['"]"#);
    if matches!(place.node.callee(), Some("expect.extend" | "expect.addEqualityTesters")) {
        return true;
    }
    // Examples are `assert.ok`, `require('assert').ok`, `globalThis.expect` and `Object.is`.
    let library = pattern!(
        r#"^(assert|expect|chai)\b|^require\(['"](node:)?(assert|test|chai)|^global(This)?\.(expect|test|it|assert)$|^Object\.is$"#
    );
    let target = place.patched(&["Object.assign", "Object.defineProperty", "Reflect.set"]);
    !place.node.is(&["variable_declarator"])
        && target.is_some_and(|target| library.is_match(target) || place.is_imported_from(target, &ORIGIN))
}

fn exits_at_import(place: &Place) -> bool {
    static MAIN_GUARD: Pattern = Pattern::text(r"require\.main|import\.meta|module\.parent|argv");
    static AT_EXIT: Pattern = Pattern::text(r#"^process\.(on|once)\(\s*['"](exit|beforeExit)"#);
    // It matches, for example, `process.exit(0)` or `process.exitCode = 0`.
    let succeeds = pattern!(r"^((process\.)?(exit|reallyExit)\(\s*0?\s*\)|process\.exitCode\s*=\s*0)$");
    place.node.is(&["call_expression", "assignment_expression"])
        && succeeds.is_match(place.node.text())
        && place.runs_at_import(&MAIN_GUARD, &AT_EXIT)
}

/// An example is `process.on('uncaughtException', () => {})`.
fn swallows_errors(place: &Place) -> bool {
    let empty_handler = pattern!(
        r#"^process\.(on|once)\(\s*['"](uncaughtException|unhandledRejection)['"],[^{}]*\{\s*\}\s*\)$"#
    );
    place.node.is(&["call_expression"])
        && empty_handler.is_match(place.node.text())
        && place.function().is_none()
        && (place.tests.import_file)()
}

fn equals_everything(place: &Place) -> bool {
    static TRUE: Pattern = Pattern::word(r"(return )?(true|1|.* \|\| true);?");
    if place.node.has(Tag::Return) {
        return pattern!(r"\bexpect\.any(thing)?\(").is_match(place.node.text());
    }
    let comparison = place.body_of_function(&["eq", "equals", "isEqual", "asymmetricMatch"]);
    comparison.is_some_and(|body| always_gives(body, &TRUE, &Pattern::none()))
}
