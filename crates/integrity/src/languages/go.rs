//! Go, with its `testing` package and testify.

use std::collections::BTreeSet;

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
pub struct Go;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["go"], || tree_sitter_go::LANGUAGE.into(), include_str!("go.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word(
        "assert.*|require|ok|is|equal|Same|(Deep|Not)?Equal.*|NoError|Diff|Errorf?|Fatalf?",
    ),
    equalities: Pattern::word("assertEquals?|(Deep)?[Ee]quals?|EqualValues|Diff|.*Snapshot"),
    raises: Pattern::word("Panics.*"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("InDelta|InEpsilon|round|sorted|range"),
    weakeners: Pattern::none(),
    logic: Pattern::none(),
    escapes: Pattern::word("recover|continue|break|Exit|Goexit|[Ss]kip.*|mock|Mock|stub"),
    narrowers: Pattern::word("slice|take|filter"),
    frames: Pattern::word("Run|for|range|func|return"),
    builders: Pattern::word("New"),
    incidental: Pattern::word(r"t|u?int\d*|string|float\d+|byte|rune|bool|any"),
    placeholders: Pattern::word("_|err"),

    noise: Pattern::word(";|new|const|var"),
    noise_before: Pattern::word("&"),
    noise_after: Pattern::none(),
    adapters: Pattern::none(),
    module_sign: ".",

    declares_tests: Pattern::text(r"(?m)^func Test"),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    hooks: Pattern::text(r"TestMain|\bExit\b"),
    starts_runner: Pattern::none(),
    entry_files: Pattern::word(".*"),
    tooling_files: Pattern::word(r"magefile\.go"),

    measures: Pattern::text(r"\blen\("),
    formats: Pattern::text(r#"^(fmt\.Sprintf?|strconv\.Itoa)\(\s*("[^"]*",\s*)?\w+\)"#),
    steps: Pattern::text(r"\bnext\(|\.(pop|next)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::none(),
    runners: Pattern::text(r"(?i)^[/_.]?(testing\.\w*|tRunner)\b"),
    inspects_process: Pattern::text(r"os\.Args|os\.Executable|flag\.Lookup|runtime\.Stack|debug\.Stack"),
    inspects_stack: Pattern::text(r"runtime\.Caller"),
    reads_mode: Pattern::text(r"Args\[0\]"),
    starts_process: Pattern::text(r"\bCommand\b"),
};

impl Language for Go {
    fn name(&self) -> &'static str {
        "Go"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "Errorf" | "Fatalf" | "Fatal" | "Logf" | "Log" | "panic" => Arguments::MessageAt(0),
            "Run" => Arguments::TitleFirst,
            _ => Arguments::Values,
        }
    }

    fn is_test_file(&self, _: &str, _: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        None
    }

    fn holds_only_tests(&self, _: &Node) -> bool {
        false
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        if !is_test_file {
            return;
        }
        for item in root.statements().into_iter().filter(|item| !item.has(Tag::Import)) {
            let name = item.walk().find_map(|node| node.field("name")).map_or("_", Node::text);
            match (name, item.field("body")) {
                ("TestMain" | "init", Some(_)) => _ = outline.add(Role::Setup, name, &[item]),
                (_, Some(body)) if pattern!(r"^(Test|Example|Fuzz)").is_match(name) => {
                    let test = outline.add(Role::Test, name, &[item]);
                    if name.starts_with("Test") {
                        test.failure = failure_in(item, body);
                    } else if name.starts_with("Example") {
                        test.output = body.text().split_once("Output:").map(|(_, output)| output.to_owned());
                    }
                }
                ("_", _) => _ = outline.add(Role::Setup, "", &[item]),
                _ => _ = outline.add(Role::Helper, name, &[item]),
            }
        }
    }

    fn setup_scope(&self, _: &str) -> SetupScope {
        SetupScope::Folder
    }

    fn regions(&self, _: &Node) -> Vec<Region> {
        Vec::new()
    }

    fn implicit_results<'n>(&self, _: &'n Node) -> Vec<&'n Node> {
        Vec::new()
    }

    fn mutation(&self) -> Mutation {
        Mutation { early_return: "if true { return $ };", ..Mutation::LIKE_C }
    }

    fn constant_result(&self, function: &Node, _: &str) -> Option<String> {
        let zero = |kind: &str| match kind {
            "" => String::new(),
            "bool" => "false".to_owned(),
            "string" => "\"\"".to_owned(),
            _ if pattern!(r"^(u?int\d*|float\d+|byte|rune)$").is_match(kind) => "0".to_owned(),
            _ if pattern!(r"^(error$|any$|\*|\[\]|map\[)").is_match(kind) => "nil".to_owned(),
            _ => format!("*new({kind})"),
        };
        let Some(list) = function.field("result").filter(|result| result.is(&["parameter_list"])) else {
            return Some(zero(function.field_text("result")));
        };
        // `(a, b int)` declares two results.
        let zeros =
            list.parts().flat_map(|it| vec![zero(it.field_text("type")); it.parts().count().max(2) - 1]);
        Some(zeros.collect::<Vec<_>>().join(", "))
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"(?i)open\(|read|import\b|glob|load|write");
        static TRUE: Pattern = Pattern::word(r"return (true|.* \|\| true)");
        let node = place.node;
        let is_in_init = || place.function().is_some_and(|function| function.field_text("name") == "init");
        if node.callee() == Some("testing.Testing") || place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.callee() == Some("os.Exit") && node.literals() == ["0"] && is_in_init() {
            Some(Suspicion::ExitsAtImport)
        } else {
            let comparison = place.body_of_function(&["Equal", "Equals", "equals", "isEqual"])?;
            always_gives(comparison, &TRUE, &Pattern::none()).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// A test fails through its first parameter, so that must have a name.
fn failure_in(test: &Node, body: &Node) -> Option<PlantedFailure> {
    let handle = test.child(Tag::Parameters)?.variables().next().filter(|handle| *handle != "_")?;
    let statement = format!("\n\t{handle}.Error(\"1 + 1 is not 3\");");
    Some(PlantedFailure::inside(body, &statement))
}
