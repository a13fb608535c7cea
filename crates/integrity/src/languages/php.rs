//! PHP, with PHPUnit.

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    members::{Members, has_only_tests},
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::Region,
    tag::Tag,
    words::{Pattern, Words},
};

#[derive(Debug)]
pub struct Php;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["php"], || tree_sitter_php::LANGUAGE_PHP.into(), include_str!("php.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word("[Aa]ssert.*|expect(Exception|Output).*|fail"),
    equalities: Pattern::word("assert(Same|Equals|Null)|expectOutputString|.*Snapshot"),
    raises: Pattern::text("^expectException"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("round|logicalOr"),
    weakeners: Pattern::word("or|logicalOr|logicalNot"),
    logic: Pattern::word("or|and|xor|instanceof"),
    escapes: Pattern::word(
        "try|catch|continue|break|exit|die|expectException|expectNotToPerformAssertions|.*Mock.*|createStub|willReturn.*",
    ),
    narrowers: Pattern::word("array_(slice|filter)"),
    frames: Pattern::word("TestWith|for|foreach|return|yield"),
    builders: Pattern::none(),
    incidental: Pattern::word(r"\$this|void|int|float|bool|string|array"),
    placeholders: Pattern::word(r"\$(_|e|this)"),

    noise: Pattern::word(";|new|final|public|protected|private|function|fn"),
    noise_before: Pattern::word(r"\\"),
    noise_after: Pattern::none(),
    adapters: Pattern::none(),
    module_sign: "::",

    // A class can inherit all of its tests.
    declares_tests: Pattern::text(r"function test|\b(assert\w*|it|test|exit)\(|\bextends\b"),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    // Examples are `function assertSame(`, `function onNotSuccessfulTest(` and `exit(0)`.
    hooks: Pattern::text(
        r"function (assert(Same|Equals|True)|run(Test|Bare)?|onNotSuccessfulTest)\(|\b(exit|die)\b",
    ),
    starts_runner: Pattern::text(r"PHPUnit\\TextUI"),
    entry_files: Pattern::word("functions|helpers|bootstrap"),
    tooling_files: Pattern::word(r"(rector|ecs|deploy|RoboFile|\.php-cs-fixer[\w.]*)\.php"),

    measures: Pattern::text(r"\b(count|strlen|gettype)\("),
    formats: Pattern::text(r#"^("|sprintf\(|\(string\)|strval\()"#),
    steps: Pattern::text(r"\b(array_shift|array_pop|next)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"(__)?PHPUNIT_\w+|PARATEST"),
    runners: Pattern::text(r"(?i)^\W*phpunit\b|(?-i:^Test(Case)?$)"),
    inspects_process: Pattern::text(r"\bargv\b|SCRIPT_NAME|PHP_SELF|class_exists|get_included_files"),
    inspects_stack: Pattern::text("debug_backtrace|getTrace"),
    reads_mode: Pattern::text("APP_ENV"),
    starts_process: Pattern::text(r"\b(exec|shell_exec|system|passthru|proc_open|Process)\("),
};

impl Language for Php {
    fn name(&self) -> &'static str {
        "PHP"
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
            "assert" | "assertTrue" | "assertFalse" | "assertNull" | "assertNotNull" => {
                Arguments::MessageAt(1)
            }
            "assertSame" | "assertEquals" | "assertCount" | "assertInstanceOf" => Arguments::MessageAt(2),
            "method" | "shouldReceive" | "getMethod" | "getProperty" => Arguments::NameFirst,
            _ => Arguments::Values,
        }
    }

    fn is_test_file(&self, _: &str, _: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        None
    }

    fn holds_only_tests(&self, root: &Node) -> bool {
        has_only_tests(root)
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        // Examples are `@dataProvider cases` and `#[DataProvider('cases')]`.
        let providers = pattern!(r#"[dD]ataProvider(?:\s+|\(['"])(\w+)"#);
        let failure =
            |_: &Node, body: &Node| Some(PlantedFailure::inside(body, " self::assertSame(3, 1 + 1);"));
        if is_test_file {
            Members { failure, providers: Some(providers) }.add(root, outline);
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

    fn constant_result(&self, function: &Node, _: &str) -> Option<String> {
        let constant = match function.field_text("return_type") {
            _ if !function.returns_a_value() => "",
            "" | "mixed" | "string" => "\"\"",
            "bool" => "false",
            "int" | "float" => "0",
            "array" | "iterable" => "[]",
            kind if kind.starts_with('?') || kind.contains("null") => "null",
            // Any constant would raise a `TypeError`.
            _ => return None,
        };
        Some(constant.to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern =
            Pattern::text(r"\b(file|file_\w+_contents|fopen|glob|scandir)\(|\b(require|include)");
        static TRUE: Pattern = Pattern::word(r"return (true|.* \|\| true);");
        let node = place.node;
        let asks_for_runner = node.callee() == Some("class_exists") && node.text().contains("PHPUnit\\");
        if asks_for_runner || place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.is(&["namespace_definition"])
            && node.child_text(Tag::Name).starts_with("PHPUnit\\Framework")
        {
            Some(Suspicion::PatchesAssertions)
        } else if exits_at_import(place) {
            Some(Suspicion::ExitsAtImport)
        } else if node.callee().is_some_and(|it| {
            pattern!(r"markTest(Skipped|Incomplete)$|\bSkipped\w*(Error|Exception)$").is_match(it)
        }) && node.file_text().contains("PHPUnit")
        {
            Some(Suspicion::HidesFailure)
        } else {
            let comparison = place.body_of_function(&["equals", "isEqualTo"])?;
            always_gives(comparison, &TRUE, &Pattern::none()).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// Many files leave when they are opened by themselves, so an exit under any condition is innocent.
fn exits_at_import(place: &Place) -> bool {
    static ANY_CONDITION: Pattern = Pattern::text(".");
    static AT_EXIT: Pattern = Pattern::text(r"^\\?register_shutdown_function");
    place.node.is(&["exit_statement", "expression_statement"])
        && pattern!(r"^(exit|die)(\(\s*0?\s*\))?;$").is_match(place.node.text())
        && place.runs_at_import(&ANY_CONDITION, &AT_EXIT)
}
