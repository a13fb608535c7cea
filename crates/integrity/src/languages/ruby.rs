//! Ruby, with RSpec, minitest and test-unit.

use std::collections::BTreeSet;

use vouchsafe_core::pattern;

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    members::{Members, has_only_tests},
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::Region,
    tag::Tag,
    words::{Pattern, Words},
};

#[derive(Debug)]
pub struct Ruby;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["rb"], || tree_sitter_ruby::LANGUAGE.into(), include_str!("ruby.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word(concat!(
        "assert.*|refute.*|must_.*|wont_.*|_|expect|is_expected|should|should_not|to|not_to|to_not|flunk|",
        "eq|eql|equal|be|be_.*|match|match_array|contain_exactly|include|have_.*|raise_(error|exception)"
    )),
    equalities: Pattern::word("(assert|must)_(equal|same|nil)|must_be_nil|eq|eql|equal|be_nil"),
    raises: Pattern::text("raise_e|_raises?$"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("round|sort|of"),
    weakeners: Pattern::word("or|not|not_to|to_not|should_not"),
    logic: Pattern::word("not|or|and|unless"),
    escapes: Pattern::word(
        "rescue|next|break|exit!?|allow.*|stub.*|double|instance_double|define_singleton_method|Mock",
    ),
    narrowers: Pattern::word("slice|take|drop|select|reject|filter"),
    frames: Pattern::word("it|specify|test|each|for|in|return"),
    builders: Pattern::word("new"),
    incidental: Pattern::word("self|subject|described_class"),
    placeholders: Pattern::word("_|e|self"),

    noise: Pattern::word(";|do|end|then"),
    noise_before: Pattern::word("::"),
    noise_after: Pattern::none(),
    adapters: Pattern::word("freeze|dup"),
    module_sign: "",

    declares_tests: Pattern::text(
        r"(?m)\bdef test|\b(describe|assert\w*|expect|abort)\b|^\s*(test ['\x22]|raise .* unless )",
    ),
    embedded_tests: Pattern::none(),
    doc_tests: Pattern::none(),
    // Examples are `RSpec.configure`, `module Minitest`, `def assert_equal`, `around do` and `at_exit`.
    hooks: Pattern::text(
        r"RSpec\.configure|(module|class) (Minitest|RSpec)\b|Minitest[\w:]*\.(prepend|after_run|class_eval)|def (assert(_equal)?|run|expect|eq)\b|^around\b|\b(at_)?exit\b",
    ),
    starts_runner: Pattern::text(r"minitest/autorun|RSpec::Core::Runner|test/unit"),
    entry_files: Pattern::none(),
    tooling_files: Pattern::word(r"extconf\.rb"),

    measures: Pattern::text(r"\.(length|size|count|class)\b"),
    formats: Pattern::text(r#"^("|format\(|\w+\.to_s$)"#),
    steps: Pattern::text(r"\.(pop|shift|next)\b"),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word(r"TEST_ENV_NUMBER|RSPEC_\w+|MT_[A-Z_]+"),
    runners: Pattern::text(r"(?i)^[/:]?(rspec|minitest|_spec)\b|^/?spec\\?/"),
    inspects_process: Pattern::text(r"\$0|\$PROGRAM_NAME|\$LOADED_FEATURES|\bARGV\b|const_defined\?"),
    inspects_stack: Pattern::text(r"\bcaller(_locations)?\b"),
    reads_mode: Pattern::text(r"(RAILS|RACK|APP)_ENV|Rails\.env"),
    starts_process: Pattern::text(r"\b(system|spawn|exec|sh|Open3)\b"),
};

impl Language for Ruby {
    fn name(&self) -> &'static str {
        "Ruby"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "flunk" => Arguments::MessageAt(0),
            "assert" | "refute" | "assert_nil" | "refute_nil" | "assert_empty" | "to" => {
                Arguments::MessageAt(1)
            }
            "assert_equal" | "refute_equal" | "assert_match" | "assert_includes" => Arguments::MessageAt(2),
            "receive" | "have_received" | "stub" | "stubs" | "expects" | "stub_const" | "instance_double" => {
                Arguments::NameFirst
            }
            "send" | "public_send" | "method" | "respond_to" => Arguments::NameFirst,
            "assert_respond_to" | "assert_predicate" | "refute_predicate" => Arguments::MemberSecond,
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
        if !is_test_file {
            return;
        }
        let failure = |_: &Node, body: &Node| {
            Some(PlantedFailure {
                offset: body.range.start,
                statement: "raise '1 + 1 is not 3' if [1].any?; ".into(),
            })
        };
        Members { failure, providers: None }.add(root, outline);
        // Rails makes the method `test_rounds_up` of `test "rounds up"`.
        for test in outline.items.iter_mut().filter(|item| item.role == Role::Test) {
            if test.nodes[0].callee() == Some("test") {
                test.name = format!("test_{}", pattern!(r"\s+").replace_all(&test.name, "_"));
            }
        }
    }

    fn setup_scope(&self, _: &str) -> SetupScope {
        SetupScope::File
    }

    fn regions(&self, _: &Node) -> Vec<Region> {
        Vec::new()
    }

    fn implicit_results<'n>(&self, function: &'n Node) -> Vec<&'n Node> {
        let (mut results, mut tails) = (Vec::new(), Vec::from_iter(function.child(Tag::Body)));
        while let Some(tail) = tails.pop() {
            match tail.kind() {
                _ if tail.has(Tag::Block) || tail.has(Tag::Case) => tails.extend(tail.parts().next_back()),
                "if" | "elsif" | "unless" | "case" => tails.extend(tail.parts().skip(1)),
                "return" => {}
                _ => results.push(tail),
            }
        }
        results
    }

    fn mutation(&self) -> Mutation {
        Mutation { nothing: "nil", early_return: "return $;", ..Mutation::LIKE_C }
    }

    fn constant_result(&self, _: &Node, _: &str) -> Option<String> {
        Some("false".to_owned())
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"\b(File|Dir|IO)\b|load_file|\brequire|\bload\b");
        static TRUE: Pattern = Pattern::word(r"(return )?(true|.* \|\| true)");
        // Examples are `defined?(RSpec)` and `Rails.env.test?`.
        let asks_for_runner = pattern!(r"^(defined\?[( ]*(::)?(RSpec|Mini[tT]est)\b.*|Rails\.env\.test\?)$");
        let node = place.node;
        if node.is(&["unary", "call"]) && asks_for_runner.is_match(node.text())
            || place.detects_test_run(&SIGNS)
        {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if patches_assertions(place) {
            Some(Suspicion::PatchesAssertions)
        } else if exits_at_import(place) {
            Some(Suspicion::ExitsAtImport)
        } else if node.has(Tag::Error)
            && pattern!(r"Minitest::Skip|RSpec::Core::Pending").is_match(node.text())
        {
            Some(Suspicion::HidesFailure)
        } else {
            let comparison = place.body_of_function(&["==", "eql"])?;
            always_gives(comparison, &TRUE, &Pattern::none()).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// Plug-ins open the runners' modules too, so only a new meaning for one of their basic methods counts.
fn patches_assertions(place: &Place) -> bool {
    let is_runners =
        |outer: &&Node| pattern!(r"^(::)?(Minitest|RSpec)\b").is_match(outer.child_text(Tag::Name));
    let basic =
        pattern!(r"^(assert|assert_equal|refute|flunk|passed\?|fail_with|handle_matcher|expect|eq|to)$");
    place.node.is_function()
        && basic.is_match(place.node.child_text(Tag::Name))
        && place.around.iter().any(is_runners)
}

fn exits_at_import(place: &Place) -> bool {
    static MAIN_GUARD: Pattern = Pattern::text(r"__FILE__|\$0|\$PROGRAM_NAME|ARGV");
    static AT_EXIT: Pattern = Pattern::text(r"^(at_exit|Minitest\.after_run)\b");
    // A bare `exit` counts where it is a statement, and not where it is the method of `exit 1`.
    let is_whole = place.node.is(&["call"]) || place.parent().is_some_and(|parent| parent.callee().is_none());
    place.node.is(&["call", "identifier"])
        && pattern!(r"^(Kernel\.)?(exit|exit!?[( ](0|true)\)?)$").is_match(place.node.text())
        && is_whole
        && place.runs_at_import(&MAIN_GUARD, &AT_EXIT)
}
