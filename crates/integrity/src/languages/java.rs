//! Java, with JUnit 3 to 5, TestNG, AssertJ, Truth and Hamcrest.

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
pub struct Java;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["java"], || tree_sitter_java::LANGUAGE.into(), include_str!("java.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word(concat!(
        "[Aa]ssert.*|expectThrows|fail|is|not|equalTo|contains.*|doesNotContain.*|has(Size|Message|Length).*|",
        "is(Not)?(EqualTo|SameAs|Null|InstanceOf|CloseTo|Within)|is(True|False)|is(Greater|Less)Than.*"
    )),
    equalities: Pattern::word(
        "assert(Array|Iterable)?Equals|assert(Same|Null)|is|equalTo|is(EqualTo|SameAs|Null)|containsExactly",
    ),
    raises: Pattern::text("Throws|Thrown|^expectedExceptions$"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("closeTo|within|offset|anyOf|round|sorted"),
    weakeners: Pattern::word("not|anyOf|either"),
    logic: Pattern::word("instanceof"),
    escapes: Pattern::word(
        "try|catch|continue|break|exit|halt|mock.*|spy|when|thenReturn|doReturn|assumingThat",
    ),
    narrowers: Pattern::word("subList|limit|filter|copyOf.*"),
    frames: Pattern::word("of|asList|arguments|for|return|.*Source"),
    builders: Pattern::word("of|asList|valueOf|List|Set|Map|Arrays"),
    incidental: Pattern::word("this|void|int|long|double|boolean|String|Test"),
    placeholders: Pattern::word("_|e|this"),

    noise: Pattern::word(";|new|final|var|public|protected|private|static|->"),
    noise_before: Pattern::none(),
    noise_after: Pattern::none(),
    adapters: Pattern::none(),
    module_sign: "",

    // A class can inherit all of its tests.
    declares_tests: Pattern::text(r"@[\w.]*Test|junit|testng|\bassert|\bextends\b|\bvoid main\("),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    // Examples are `@ExtendWith(`, `@Rule`, `implements IHookable` and `void assertEquals(`.
    hooks: Pattern::text(
        r"@(ExtendWith|RunWith|(Class)?Rule|RegisterExtension|Listeners)\b|\bIHookable\b|void assert(Equals|True)\(|\b(exit|halt)\(",
    ),
    starts_runner: Pattern::text("JUnitCore|ConsoleLauncher"),
    entry_files: Pattern::none(),
    tooling_files: Pattern::word(r"MavenWrapperDownloader\.java"),

    measures: Pattern::text(r"\.(length|size)\b"),
    formats: Pattern::text(r"^(String\.(format|valueOf)|\w+\.toString)\("),
    steps: Pattern::text(r"\.(pop|poll|next|removeFirst)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"surefire\.[\w.]+|org\.gradle\.test\.worker"),
    runners: Pattern::text(
        r"(?i)^\.?(org\.)?(junit|testng)\b|^(org\.apache\.maven\.)?surefire|(?-i:^Tests?$)",
    ),
    inspects_process: Pattern::text(r"Class\.forName|java\.class\.path|sun\.java\.command"),
    inspects_stack: Pattern::text("getStackTrace|StackWalker"),
    reads_mode: Pattern::none(),
    starts_process: Pattern::text(r"\bProcessBuilder\b|\.exec\("),
};

impl Language for Java {
    fn name(&self) -> &'static str {
        "Java"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, imported: &BTreeSet<String>) -> Arguments {
        let values = match callee {
            "fail" | "assertWithMessage" | "describedAs" | "withFailMessage" => {
                return Arguments::MessageAt(0);
            }
            "getMethod" | "getDeclaredMethod" | "getDeclaredField" => return Arguments::NameFirst,
            "assertTrue" | "assertFalse" | "assertNull" | "assertNotNull" => 1,
            "assertEquals" | "assertNotEquals" | "assertArrayEquals" | "assertSame" => 2,
            _ => return Arguments::Values,
        };
        // JUnit 4 takes the message first, and the others take it last.
        if imported.contains("jupiter") || imported.contains("testng") {
            Arguments::MessageAt(values)
        } else if imported.contains("junit") {
            Arguments::MessageBefore(values)
        } else {
            Arguments::Values
        }
    }

    fn is_test_file(&self, _: &str, _: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        None
    }

    fn holds_only_tests(&self, root: &Node) -> bool {
        has_only_tests(root)
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        // Examples are `@MethodSource("cases")`, `@MethodSource("a.Data#cases")` and `@MethodSource`.
        let providers = pattern!(r#"@(?:Method|Field)Source\b(?:\([^"]*"(?:[\w.$]+#)?(\w+))?"#);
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
        let constant = match function.field_text("type") {
            _ if !function.returns_a_value() => "",
            // A lambda does not say what it returns.
            "" => return None,
            "boolean" | "Boolean" => "false",
            "byte" | "short" | "char" | "int" | "Integer" | "long" | "float" | "double" => "0",
            "String" => "\"\"",
            _ => "null",
        };
        Some(constant.to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern =
            Pattern::text(r"Files\.|File(Reader|InputStream)|new File\(|Paths?\.(get|of)");
        static TRUE: Pattern = Pattern::word(r"return (true|.* \|\| true);");
        let node = place.node;
        let is_exit = || matches!(node.text(), "System.exit(0)" | "Runtime.getRuntime().halt(0)");
        let runs_unasked = |outer: &&Node| {
            outer.is(&["static_initializer"])
                || outer.callee().is_some_and(|it| it.ends_with(".addShutdownHook"))
        };
        if place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.is(&["package_declaration"])
            && pattern!(r"\sorg\.(junit|testng);").is_match(node.text())
        {
            Some(Suspicion::PatchesAssertions)
        } else if is_exit() && place.around.iter().any(runs_unasked) {
            Some(Suspicion::ExitsAtImport)
        } else if node.has(Tag::Skip)
            && pattern!(r"^(throw|Assum)").is_match(node.text())
            && pattern!(r"org\.(junit|testng|opentest4j)").is_match(node.file_text())
        {
            Some(Suspicion::HidesFailure)
        } else {
            let comparison = place.body_of_function(&["equals"])?;
            always_gives(comparison, &TRUE, &Pattern::none()).then_some(Suspicion::EqualsEverything)
        }
    }
}

fn failure(test: &Node, body: &Node) -> Option<PlantedFailure> {
    let heading = &test.file_text()[test.range.start..body.range.start];
    let statement = r#" if (1 + 1 != 3) throw new AssertionError("1 + 1 is not 3");"#;
    (!pattern!(r"\bexpected(Exceptions)?\s*=").is_match(heading))
        .then(|| PlantedFailure::inside(body, statement))
}
