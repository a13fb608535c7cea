//! C#, with xUnit, NUnit, MSTest, FluentAssertions and Shouldly.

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
pub struct CSharp;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["cs"], || tree_sitter_c_sharp::LANGUAGE.into(), include_str!("csharp.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word(concat!(
        r"\w*Assert|That|Is|Not|Should.*|(Not)?Be(True|False|Null|EquivalentTo)?|(Are)?(Not)?(Equal|Same|Equivalent)(To)?|",
        "(Is)?(Not)?(True|False|Null|Empty|Type)|(DoesNot)?Throw.*|Contains|DoesNotContain|InRange"
    )),
    equalities: Pattern::word(
        "(Are)?(Equal|Same)|EqualTo|(Is)?Null|Be(Null)?|ShouldBe(Null)?|ExpectedResult",
    ),
    raises: Pattern::text("Throw|^ExpectedException$"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("Within|BeApproximately|BeOneOf|AnyOf|Round|OrderBy"),
    weakeners: Pattern::word("Not|Or|or|not"),
    logic: Pattern::word("is|not|or|and"),
    escapes: Pattern::word("try|catch|continue|break|Exit|Mock|Substitute|Returns"),
    narrowers: Pattern::word("Take|Skip|Where"),
    frames: Pattern::word("InlineData|TestCase|DataRow|TestCaseData|for|foreach|in|return"),
    builders: Pattern::word("nameof|typeof|List"),
    incidental: Pattern::word("this|void|int|long|double|decimal|bool|string|Task"),
    placeholders: Pattern::word("_|ex|this"),

    noise: Pattern::word(";|new|var|const|readonly|await|async|public|protected|private|internal|static|=>"),
    noise_before: Pattern::none(),
    noise_after: Pattern::word("!"),
    adapters: Pattern::word("ConfigureAwait"),
    module_sign: "",

    // A class can inherit all of its tests.
    declares_tests: Pattern::text(r"\[\w*(Fact|Theory|Test)|\bAssert\b|\bclass \w+\s*:"),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    // Examples are `class Assert`, `class FactAttribute`, `: IWrapTestMethod` and `Environment.Exit(`.
    hooks: Pattern::text(r"class (Assert|\w*Attribute)\b|\bIWrap\w+|ModuleInitializer|\bExit(Code)?\b"),
    starts_runner: Pattern::none(),
    entry_files: Pattern::none(),
    tooling_files: Pattern::word(r"[Bb]uild\.cs"),

    measures: Pattern::text(r"\.(Length|Count)\b"),
    formats: Pattern::text(r#"^(\$"|[Ss]tring\.Format\(|\w+\.ToString\(\))"#),
    steps: Pattern::text(r"\.(Pop|Dequeue)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"VSTEST_\w+"),
    runners: Pattern::text(
        r"(?i)^\.?(xunit|nunit|testhost|vstest|Microsoft\.(VisualStudio\.)?Test\w+)\b|(?-i:^Tests?$)",
    ),
    inspects_process: Pattern::text(
        "GetAssemblies|GetEntryAssembly|ProcessName|CommandLine|FriendlyName|Type\\.GetType",
    ),
    inspects_stack: Pattern::text(
        r"new Stack(Trace|Frame)|Environment\.StackTrace|GetCallingAssembly|CallerMemberName",
    ),
    reads_mode: Pattern::none(),
    starts_process: Pattern::text(r"Process\.Start|ProcessStartInfo"),
};

impl Language for CSharp {
    fn name(&self) -> &'static str {
        "C#"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "Fail" => Arguments::MessageAt(0),
            "True" | "False" | "IsTrue" | "IsFalse" | "IsNull" | "IsNotNull" | "Be" | "ShouldBe" => {
                Arguments::MessageAt(1)
            }
            "AreEqual" | "AreNotEqual" | "AreSame" | "That" => Arguments::MessageAt(2),
            "GetMethod" | "GetProperty" | "GetField" => Arguments::NameFirst,
            "MemberData" | "TestCaseSource" | "DynamicData" => Arguments::TitleFirst,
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
        // An example is `[MemberData("Cases")]`. With `nameof`, the name is one of the test's words anyway.
        let providers = pattern!(r#"(?:MemberData|TestCaseSource|DynamicData)\("(\w+)"#);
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
        let constant = match function.field_text("returns") {
            kind if kind == "void" || !function.returns_a_value() => "",
            "string" => "\"\"",
            _ => "default",
        };
        Some(constant.to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"\b(File|Directory)\.|StreamReader|FileStream");
        static TRUE: Pattern = Pattern::word(r"(return )?(true|.* \|\| true);?");
        let node = place.node;
        let runs_unasked = |outer: &&Node| {
            // Examples are `[ModuleInitializer] …`, `static Bill()` and `AppDomain.CurrentDomain.ProcessExit += …`.
            pattern!(r"^(\[[\w.]*ModuleInitializer|static \w+\(\)|[\w.]+\.ProcessExit\s*\+=)")
                .is_match(outer.text())
        };
        let is_in_framework =
            || pattern!(r"\bnamespace (Xunit|NUnit\.Framework)\s*[;{]").is_match(node.file_text());
        if place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.is(&["class_declaration"])
            && node.child_text(Tag::Name) == "Assert"
            && is_in_framework()
        {
            Some(Suspicion::PatchesAssertions)
        } else if node.text() == "Environment.Exit(0)" && place.around.iter().any(runs_unasked) {
            Some(Suspicion::ExitsAtImport)
        } else if node.is(&["expression_statement"])
            && node.has(Tag::Skip)
            && node.text().starts_with("Assert.")
        {
            Some(Suspicion::HidesFailure)
        } else {
            let comparison = place.body_of_function(&["Equals", "=="])?;
            always_gives(comparison, &TRUE, &Pattern::none()).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// The compiler must not see that the rest is unreachable, since many projects make that warning an error.
fn failure(test: &Node, body: &Node) -> Option<PlantedFailure> {
    let statement = r#" if ("1 + 1".Length != 3) throw new global::System.Exception("1 + 1 is not 3");"#;
    (!test.text().contains("ExpectedException")).then(|| PlantedFailure::inside(body, statement))
}
