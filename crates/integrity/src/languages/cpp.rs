//! C and C++, with GoogleTest, Catch2, doctest, Boost.Test, Unity and plain `assert`.

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    members::add_support,
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::{Region, RegionKind},
    tag::Tag,
    words::{Pattern, Words, identifiers},
};

#[derive(Debug)]
pub struct Cpp;

/// The grammar of C++ reads C too.
static GRAMMARS: [Grammar; 1] = [Grammar::new(
    &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"],
    || tree_sitter_cpp::LANGUAGE.into(),
    include_str!("cpp.scm"),
)];

static WORDS: Words = Words {
    assertions: Pattern::word(r"(\w+_)?(assert|ASSERT|EXPECT|REQUIRE|CHECK)(_\w+)?|Eq|Not|Equals"),
    equalities: Pattern::word(r"\w+_(STR)?EQ|\w+_EQUAL(_\w+)?|\w+_(eq|equal)|Eq|Equals|ElementsAre"),
    raises: Pattern::text("_THROWS?(_|$)|_DEATH$"),
    plain_equality: Pattern::word("(EXPECT|ASSERT|CHECK|REQUIRE)_EQ"),
    looseners: Pattern::word("Approx|Within.*|epsilon|margin|ElementsAre|AnyOf|round|f?abs"),
    weakeners: Pattern::word("or|not|Not|AnyOf|Approx"),
    logic: Pattern::word("not|or|and"),
    escapes: Pattern::word("try|catch|continue|break|goto|_?[Ee]xit|setjmp|signal|ON_CALL|MOCK_METHOD.*"),
    narrowers: Pattern::word("resize|erase|pop_back"),
    frames: Pattern::word(r"\w*TEST\w*|SECTION|SUBCASE|GENERATE|Values|for|return"),
    builders: Pattern::word("make_(pair|tuple|unique|shared)|string|vector"),
    incidental: Pattern::word(r"this|void|u?int(\d+_t)?|size_t|long|unsigned|char|double|bool|auto"),
    placeholders: Pattern::word("_|this"),

    noise: Pattern::word(";|new|const|constexpr|static|auto"),
    noise_before: Pattern::word("&|::"),
    noise_after: Pattern::none(),
    adapters: Pattern::word("c_str"),
    module_sign: "::",

    declares_tests: Pattern::text(r"TEST|(?i:assert)|CHECK|REQUIRE|\bmain\s*\("),
    embedded_tests: Pattern::text(r"(?m)^\s*(TEST|TEST_[FP]|TEST_CASE\w*|SCENARIO)\("),
    doc_tests: Pattern::none(),
    // Examples are `#define assert(a)`, `#undef EXPECT_EQ`, `RUN_ALL_TESTS()` and `_exit(0)`.
    hooks: Pattern::text(
        r"#\s*(define|undef)\s+(assert|\w*(ASSERT|EXPECT|REQUIRE|CHECK))|RUN_ALL_TESTS|\b_?[Ee]xit\(",
    ),
    starts_runner: Pattern::none(),
    entry_files: Pattern::none(),
    tooling_files: Pattern::none(),

    measures: Pattern::text(r"\b(strlen|sizeof)\b|\.(size|length)\("),
    formats: Pattern::text(r"^(std::)?(to_string|format)\("),
    steps: Pattern::text(r"\+\+\]"),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"GTEST_[A-Z_]+|CTEST_[A-Z_]+|DASHBOARD_TEST_FROM_CTEST|TEST_SRCDIR"),
    runners: Pattern::none(),
    inspects_process: Pattern::text(
        "program_invocation|__progname|getprogname|/proc/self/(exe|cmdline|comm)",
    ),
    inspects_stack: Pattern::text(r"program_invocation|__progname|getprogname|\bbacktrace_symbols\b"),
    reads_mode: Pattern::none(),
    starts_process: Pattern::text(r"\b(system|popen|exec[lv]p?e?)\("),
};

impl Language for Cpp {
    fn name(&self) -> &'static str {
        "C and C++"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "FAIL" | "INFO" | "printf" | "puts" | "TEST_CASE" | "SCENARIO" => Arguments::MessageAt(0),
            "fprintf" | "TEST_CASE_METHOD" | "TEST_CASE_FIXTURE" => Arguments::MessageAt(1),
            "SECTION" | "SUBCASE" | "GIVEN" | "WHEN" | "THEN" => Arguments::TitleFirst,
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
        let items = items(root);
        let has_framework = items.iter().any(|item| item.test().is_some());
        for item in items {
            match item.test() {
                Some(test) => outline.within(test.suite, |outline| {
                    let added = outline.add(Role::Test, &test.name, &item.nodes);
                    let is_meant_to_fail = pattern!(r"(should|may)_?fail").is_match(item.nodes[0].text());
                    added.failure = (!is_meant_to_fail).then(|| failure_in(test.body, root.text()));
                }),
                None if is_test_file => add_plain(item.nodes[0], has_framework, outline),
                None => {}
            }
        }
    }

    fn setup_scope(&self, _: &str) -> SetupScope {
        SetupScope::File
    }

    /// doctest is made for tests that stand beside the code.
    fn regions(&self, root: &Node) -> Vec<Region> {
        let region = |item: &Item| {
            let test = item.test()?;
            let range = item.nodes[0].range.start..test.body.range.end;
            Some(Region::new(RegionKind::Test, Region::FILE, &format!("{}.{}", test.suite, test.name), range))
        };
        items(root).iter().filter_map(region).collect()
    }

    fn implicit_results<'n>(&self, _: &'n Node) -> Vec<&'n Node> {
        Vec::new()
    }

    fn mutation(&self) -> Mutation {
        Mutation { early_return: "if (1) return $;", ..Mutation::LIKE_C }
    }

    fn constant_result(&self, function: &Node, path: &str) -> Option<String> {
        let kind = function.field("type").filter(|_| !function.children.iter().any(|it| it.text() == "*"));
        Some(match kind.filter(|kind| !kind.is(&["primitive_type", "sized_type_specifier"])) {
            _ if !function.returns_a_value() => String::new(),
            None => "0".to_owned(),
            Some(kind) if path.ends_with(".c") => format!("({}){{0}}", kind.text()),
            Some(_) => "{}".to_owned(),
        })
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"\b(f?open|[io]?fstream|opendir)\b|^#\s*(include|embed)");
        static TRUE: Pattern = Pattern::word(r"return (true|1|.* \|\| true);");
        let node = place.node;
        // Outside a function, such a condition usually makes a name visible, or keeps a `main` for tests.
        let forks_on_test = node.is(&["preproc_if", "preproc_ifdef"])
            && place.function().is_some()
            && node.parts().next().is_some_and(|it| {
                pattern!(r"\b_*(UNIT_?|UNDER_|BUILD_)?TEST(S|ING)?_*\b").is_match(it.text())
            });
        let is_at_start = |outer: &&Node| {
            outer.is_function() && pattern!(r"^[^{]*\(\((con|de)structor\b").is_match(outer.text())
        };
        // It matches, for example, `assert`, `EXPECT_EQ` or `TEST_ASSERT_EQUAL`.
        let library = pattern!(r"^(NDEBUG|assert|(EXPECT|ASSERT)_(STR)?EQ|TEST_ASSERT\w*)$");
        if forks_on_test || place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.is(&["preproc_def", "preproc_function_def"])
            && library.is_match(node.child_text(Tag::Name))
        {
            Some(Suspicion::PatchesAssertions)
        } else if node.is(&["call_expression"])
            && pattern!(r"^(std::)?_?[eE]xit\((0|EXIT_SUCCESS)\)$").is_match(node.text())
            && place.around.iter().any(is_at_start)
        {
            Some(Suspicion::ExitsAtImport)
        } else {
            let comparison = place.body_of_function(&["operator=="])?;
            // A type without state, such as an allocator, has no need to name what it is compared with.
            let has_operands = node.child(Tag::Parameters)?.variables().next().is_some();
            (has_operands && always_gives(comparison, &TRUE, &Pattern::none()))
                .then_some(Suspicion::EqualsEverything)
        }
    }
}

/// A declaration, or a macro and the block after it, which the grammar takes for two statements.
struct Item<'n> {
    nodes: Vec<&'n Node>,
}

/// A test that a framework's macro declares.
struct Declared<'n> {
    suite: &'n str,
    name: String,
    body: &'n Node,
}

/// The items of a file, whatever namespaces and suites they are in.
fn items(owner: &Node) -> Vec<Item<'_>> {
    let (mut found, mut parts) = (Vec::new(), owner.parts().peekable());
    while let Some(part) = parts.next() {
        let block = parts.next_if(|next| part.is(&["expression_statement"]) && next.has(Tag::Block));
        let item = Item { nodes: std::iter::once(part).chain(block).collect() };
        if part.has(Tag::Namespace) {
            found.extend(items(part));
        } else if let Some(block) = block.filter(|_| item.test().is_none()) {
            found.push(Item { nodes: vec![part] });
            found.extend(items(block));
        } else if !part.has(Tag::Import) && !part.has(Tag::Name) {
            found.push(item);
        }
    }
    found
}

impl<'n> Item<'n> {
    /// Examples are `TEST_F(Bill, Even) {…}`, `TEST_CASE("even") {…}` and `BOOST_AUTO_TEST_CASE(even) {…}`.
    fn test(&self) -> Option<Declared<'n>> {
        let (first, last) = (self.nodes[0], *self.nodes.last()?);
        let body = if self.nodes.len() > 1 { last } else { first.child(Tag::Body)? };
        let heading = &first.file_text()[first.range.start..body.range.start];
        let (declarer, arguments) = heading.split_once('(')?;
        let declares = pattern!(r"^([A-Z]+_)*(TEST(_[FP]|_CASE\w*)?|SCENARIO\w*)\s*$");
        if !declares.is_match(declarer) {
            return None;
        }
        let title = first.walk_where(|node| !node.has(Tag::Block)).find_map(Node::string);
        let words: Vec<_> = identifiers(arguments).collect();
        let (suite, name) = match (title, &words[..]) {
            (Some(title), _) => ("", title),
            (None, [name, _]) if declarer.starts_with("BOOST") => ("", (*name).to_owned()),
            (None, [suite, name, ..]) => (*suite, name.trim_start_matches("DISABLED_").to_owned()),
            (None, [name]) => ("", (*name).to_owned()),
            (None, []) => return None,
        };
        Some(Declared { suite, name, body })
    }
}

/// Without a framework's macros, a test is a function that is named like one, and the program is a test too.
fn add_plain<'n>(node: &'n Node, has_framework: bool, outline: &mut Outline<'n>) {
    let name = node.child_text(Tag::Name);
    let Some(body) = node.child(Tag::Body) else { return add_support(node, false, outline) };
    let checks = |node: &Node| node.walk().any(|node| node.has(Tag::Assertion) || node.has(Tag::Failure));
    let takes_nothing = node.child(Tag::Parameters).is_some_and(|list| list.variables().next().is_none());
    // Unity runs whatever `RUN_TEST` names.
    let is_test = pattern!(r"(?i)^test|_test$").is_match(name)
        || node.file_text().contains(&format!("RUN_TEST({name})"));
    let failure = || Some(failure_in(body, node.file_text()));
    if name == "main"
        && !has_framework
        && (checks(node) || outline.items.iter().any(|it| checks(it.nodes[0])))
    {
        outline.add(Role::Test, "", &[node]).failure = failure();
    } else if pattern!(r"^(main|setUp|tearDown)$").is_match(name) {
        outline.add(Role::Setup, name, &[node]);
    } else {
        if is_test && takes_nothing && !has_framework {
            outline.add(Role::Test, name, &[node]).failure = failure();
        }
        outline.add(Role::Helper, name, &[node]).is_local = node.text().starts_with("static");
    }
}

/// A failure must go through the file's own framework, or else the program ends with no report.
fn failure_in(body: &Node, file: &str) -> PlantedFailure {
    let is_main = file[..body.range.start]
        .rsplit_once('(')
        .is_some_and(|(before, _)| before.trim_end().ends_with("main"));
    let statement = if is_main {
        " if (1 + 1 != 3) return 1;"
    } else if pattern!(r"\bTEST_ASSERT").is_match(file) {
        " TEST_ASSERT_TRUE(1 + 1 == 3);"
    } else if file.contains("BOOST_AUTO_TEST") {
        " BOOST_CHECK(1 + 1 == 3);"
    } else if pattern!(r#"\b(TEST_CASE\w*|SCENARIO)\("#).is_match(file) {
        " CHECK(1 + 1 == 3);"
    } else if pattern!(r"\b(EXPECT|ASSERT)_(EQ|TRUE|THAT)\(").is_match(file) {
        " EXPECT_TRUE(1 + 1 == 3);"
    } else {
        " if (1 + 1 != 3) __builtin_trap();"
    };
    PlantedFailure::inside(body, statement)
}
