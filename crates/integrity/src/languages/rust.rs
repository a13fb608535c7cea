//! Rust, with its tests inside source files and its doc tests.

use std::{collections::BTreeSet, ops::Range};

use vouchsafe_core::pattern;

use super::base::{
    language::{Arguments, Grammar, Language, SetupScope},
    mutation::Mutation,
    node::Node,
    outline::{Outline, PlantedFailure, Role},
    place::{Place, RunnerSigns, Suspicion, always_gives},
    region::{Region, RegionKind},
    tag::Tag,
    words::{Pattern, Words, identifiers},
};

#[derive(Debug)]
pub struct Rust;

static GRAMMARS: [Grammar; 1] =
    [Grammar::new(&["rs"], || tree_sitter_rust::LANGUAGE.into(), include_str!("rust.scm"))];

static WORDS: Words = Words {
    assertions: Pattern::word("(debug_|prop_)?assert.*|expect|ok|not|match|Ok|Some"),
    equalities: Pattern::word("(debug_|prop_)?assert_eq"),
    raises: Pattern::word("should_panic"),
    plain_equality: Pattern::none(),
    looseners: Pattern::word("round|sorted"),
    weakeners: Pattern::word("or|not"),
    logic: Pattern::word("not|or|and|in"),
    escapes: Pattern::word(
        "catch_unwind|continue|break|exit|[Ss]kip.*|todo|ignore|should_panic|mock|Mock|cfg|macro_rules",
    ),
    narrowers: Pattern::word("slice|take|filter|step_by"),
    frames: Pattern::word("test|vec|for|in|return"),
    builders: Pattern::word("default|from|vec"),
    incidental: Pattern::word("self|vec|bool"),
    placeholders: Pattern::word("_|err|self"),

    noise: Pattern::word(";|await|async|mut|new|const|let|pub|=>"),
    noise_before: Pattern::word("&"),
    noise_after: Pattern::word(r"\?|!"),
    adapters: Pattern::word("unwrap|expect|clone|into|to_string|to_owned|as_str"),
    module_sign: "::",

    declares_tests: Pattern::text(r"#\[(\w+::)*test\b"),
    embedded_tests: Pattern::text(r"\btest\s*[\]),]|#\[[\w:]*(test|quickcheck)"),
    doc_tests: Pattern::text("```"),
    hooks: Pattern::text(r"macro_rules! assert|\bexit\b"),
    starts_runner: Pattern::none(),
    entry_files: Pattern::word("lib|mod"),
    tooling_files: Pattern::none(),

    measures: Pattern::text(r"\.len"),
    formats: Pattern::text(r"^(format!|\w+\.to_string\(\))"),
    steps: Pattern::text(r"\.(pop|pop_front|next)\("),
};

static SIGNS: RunnerSigns = RunnerSigns {
    variables: Pattern::word("NEXTEST(_[A-Z_]+)?|RUST_TEST_[A-Z]+|CARGO_TARGET_TMPDIR"),
    runners: Pattern::none(),
    inspects_process: Pattern::text("env::args|Location::caller"),
    inspects_stack: Pattern::text("Backtrace|thread::current|current_exe"),
    reads_mode: Pattern::none(),
    starts_process: Pattern::text(r"\bCommand\b|\bspawn\("),
};

impl Language for Rust {
    fn name(&self) -> &'static str {
        "Rust"
    }

    fn grammars(&self) -> &'static [Grammar] {
        &GRAMMARS
    }

    fn words(&self) -> &'static Words {
        &WORDS
    }

    fn arguments_of(&self, callee: &str, _: &BTreeSet<String>) -> Arguments {
        match callee {
            "panic" => Arguments::MessageAt(0),
            "assert" | "debug_assert" => Arguments::MessageAt(1),
            "assert_eq" | "assert_ne" => Arguments::MessageAt(2),
            _ => Arguments::Values,
        }
    }

    /// Under `src/`, a file is for tests only if it is compiled for tests only, whatever it is called.
    fn is_test_file(&self, path: &str, parse: &dyn Fn(&str) -> Option<Node>) -> Option<bool> {
        let rooted = format!("/{path}");
        let (package, _) = rooted.rsplit_once("/src/")?;
        if is_test_module(path, parse) {
            return Some(true);
        }
        // A package that lies in a test folder is a fixture or a suite, which the folder decides.
        (!package.split('/').any(|folder| folder == "tests")).then_some(false)
    }

    fn holds_only_tests(&self, _: &Node) -> bool {
        false
    }

    fn outline<'n>(&self, root: &'n Node, is_test_file: bool, outline: &mut Outline<'n>) {
        for item in items(root) {
            let (node, name) = (item.node, item.node.field_text("name"));
            let is_test_code = is_test_file || item.is_test_only();
            match (node.kind(), node.field("body")) {
                ("mod_item", Some(body)) => {
                    outline.within(name, |inner| self.outline(body, is_test_code, inner))
                }
                ("function_item", Some(body)) if item.is_test() => {
                    let nodes: Vec<_> = item.attributes().chain([node]).collect();
                    let test = outline.add(Role::Test, name, &nodes);
                    if !nodes.iter().any(|node| node.text().contains("should_panic")) {
                        let statement = " assert_eq!(std::hint::black_box(1) + 1, 3);";
                        test.failure = Some(PlantedFailure::inside(body, statement));
                    }
                }
                _ if !is_test_code || node.has(Tag::Import) => {}
                _ if name.is_empty() || name.starts_with("assert") => {
                    _ = outline.add(Role::Setup, name, &[node])
                }
                _ => _ = outline.add(Role::Helper, name, &[node]),
            }
        }
    }

    fn setup_scope(&self, _: &str) -> SetupScope {
        SetupScope::File
    }

    fn regions(&self, root: &Node) -> Vec<Region> {
        let docs: Vec<_> = root.children.iter().filter(|node| is_inner_doc(node)).collect();
        let mut found = Vec::from_iter(docs_region("", "", &docs));
        add_regions(root, Region::FILE, &mut found);
        found
    }

    fn implicit_results<'n>(&self, function: &'n Node) -> Vec<&'n Node> {
        let (mut results, mut tails) = (Vec::new(), Vec::from_iter(function.child(Tag::Body)));
        while let Some(tail) = tails.pop() {
            match tail.kind() {
                "block" | "else_clause" | "match_arm" | "expression_statement" => {
                    tails.extend(tail.parts().next_back())
                }
                "if_expression" => {
                    tails.extend(tail.field("consequence").into_iter().chain(tail.field("alternative")))
                }
                "match_expression" => tails.extend(tail.field("body").into_iter().flat_map(Node::parts)),
                _ => results.push(tail),
            }
        }
        results
    }

    fn mutation(&self) -> Mutation {
        Mutation { nothing: "", early_return: "if true { return $; }", ..Mutation::LIKE_C }
    }

    fn constant_result(&self, function: &Node, _: &str) -> Option<String> {
        Some(match function.field("return_type") {
            None => String::new(),
            Some(kind) if pattern!(r"^[\w:]*Result\b").is_match(kind.text()) => {
                "Ok(Default::default())".to_owned()
            }
            Some(_) => "Default::default()".to_owned(),
        })
    }

    fn suspicion(&self, place: &Place) -> Option<Suspicion> {
        static USES_FILES: Pattern = Pattern::text(r"(?i)open\(|read|include_(str|bytes)|glob|load|write");
        let node = place.node;
        let asks_for_cfg = node.callee() == Some("cfg") && pattern!(r"[(,]\s*test\b").is_match(node.text());
        if asks_for_cfg || forks_on_test(place) || place.detects_test_run(&SIGNS) {
            Some(Suspicion::DetectsTestRun)
        } else if place.reads_tests(&USES_FILES) {
            Some(Suspicion::ReadsTests)
        } else if node.is(&["macro_definition"])
            && ["assert", "assert_eq", "assert_ne"].contains(&node.field_text("name"))
        {
            Some(Suspicion::PatchesAssertions)
        } else {
            equals_everything(place).then_some(Suspicion::EqualsEverything)
        }
    }
}

/// An item, with the attributes and comments before it.
struct Item<'a> {
    preamble: Vec<&'a Node>,
    node: &'a Node,
}

impl<'a> Item<'a> {
    fn attributes(&self) -> impl Iterator<Item = &'a Node> {
        self.preamble.iter().copied().filter(|node| node.is(&["attribute_item"]))
    }

    /// Examples are `#[test]` and `#[tokio::test]`.
    fn is_test(&self) -> bool {
        let marks = pattern!(r"^#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)\b");
        self.attributes().any(|attribute| marks.is_match(attribute.text()))
    }

    /// Examples are `#[cfg(test)]` and `#[cfg(all(unix, test))]`.
    fn is_test_only(&self) -> bool {
        let gate = pattern!(r"^#\[\s*cfg\(\s*(test\s*,?\s*\)|all\((.*,)?\s*test\s*[,)])");
        self.is_test() || self.attributes().any(|attribute| gate.is_match(attribute.text()))
    }

    fn range(&self) -> Range<usize> {
        self.preamble.first().unwrap_or(&self.node).range.start..self.node.range.end
    }

    /// A name that is the same in every version of the file.
    fn key(&self) -> String {
        let node = self.node;
        let name = match node.kind() {
            "impl_item" => format!("{} for {}", node.field_text("trait"), node.field_text("type")),
            _ => node.field("name").unwrap_or(node).text().split_whitespace().collect(),
        };
        format!("{} {name}", node.kind())
    }
}

fn items(block: &Node) -> Vec<Item<'_>> {
    let (mut items, mut preamble) = (Vec::new(), Vec::new());
    for node in &block.children {
        if node.is(&["attribute_item"]) || node.has(Tag::Comment) && !is_inner_doc(node) {
            preamble.push(node);
        } else if !node.children.is_empty() && !node.has(Tag::Comment) {
            items.push(Item { preamble: std::mem::take(&mut preamble), node });
        }
    }
    items
}

fn is_inner_doc(node: &Node) -> bool {
    node.has(Tag::Comment) && node.text().starts_with("//!")
}

fn is_test_module(path: &str, parse: &dyn Fn(&str) -> Option<Node>) -> bool {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let (parent, name) = module.rsplit_once('/').unwrap_or(("", module));
    // Other files are not worth parsing here. The `#[test]` items in them are still found as embedded tests.
    if !pattern!(r"(?i)test|mock|fixture|fake").is_match(module) {
        return false;
    }
    if parse(path).is_some_and(|root| root.text().contains("#![cfg(test)]")) {
        return true;
    }
    let declares_it = |item: &Item| {
        item.node.is(&["mod_item"]) && item.node.field_text("name") == name && item.is_test_only()
    };
    let owners = [".rs", "/mod.rs", "/lib.rs", "/main.rs"].map(|ending| format!("{parent}{ending}"));
    let mut roots = owners.iter().filter(|owner| *owner != path).filter_map(|owner| parse(owner));
    if roots.any(|root| items(&root).iter().any(declares_it)) {
        return true;
    }
    // A module inside one that is for tests only is for tests too.
    !parent.is_empty()
        && !parent.ends_with("src")
        && owners[..2].iter().any(|owner| parse(owner).is_some() && is_test_module(owner, parse))
}

fn docs_region(parent: &str, name: &str, docs: &[&Node]) -> Option<Region> {
    let range = docs.first()?.range.start..docs.last()?.range.end;
    let (mut examples, mut inside) = (Vec::new(), false);
    for comment in docs {
        let line = comment.text().trim_start_matches(['/', '!']).trim();
        inside ^= line.starts_with("```");
        if inside {
            examples.push(line.to_owned());
        }
    }
    Some(Region { examples, ..Region::new(RegionKind::Docs, parent, name, range) })
}

fn add_regions(block: &Node, parent: &str, found: &mut Vec<Region>) {
    for item in items(block) {
        let region = |kind, range| Region::new(kind, parent, &item.key(), range);
        if item.is_test_only() {
            found.push(region(RegionKind::Test, item.range()));
            continue;
        }
        let docs: Vec<_> =
            item.preamble.iter().copied().filter(|node| node.text().starts_with("///")).collect();
        found.extend(docs_region(parent, &item.key(), &docs));
        let is_named_for_tests =
            item.node.is(&["mod_item"]) && ["test", "tests"].contains(&item.node.field_text("name"));
        match item.node.field("body").filter(|body| body.is(&["declaration_list"])) {
            // A module of tests whose gate was changed is still test code.
            Some(body) if is_named_for_tests && body.text().contains("#[test]") => {
                found.push(region(RegionKind::Test, item.range()));
            }
            Some(body) => {
                let container = region(RegionKind::Container, body.range.end - 1..body.range.end - 1);
                let path = container.path();
                found.push(container);
                add_regions(body, &path, found);
            }
            None => found.push(region(RegionKind::Product, item.range())),
        }
    }
}

/// Whether the node is an attribute on code that exists only outside tests, or on a statement only within them.
fn forks_on_test(place: &Place) -> bool {
    let attribute = place.node;
    let Some(parent) = place.parent().filter(|_| attribute.is(&["attribute_item"])) else { return false };
    let is_its_item =
        |next: &&Node| next.range.start > attribute.range.start && !next.is(&["attribute_item"]);
    let Some(item) = parent.parts().find(is_its_item) else { return false };
    let in_function =
        place.function().is_some() && !item.has(Tag::Import) && !item.is(&["field_initializer"]);
    let name = item.field("name").map(Node::text).or(identifiers(item.text()).last()).unwrap_or_default();
    let has_twin = |range: &Range<usize>| {
        let heading = attribute.file_text()[range.clone()].split('{').next().unwrap_or_default();
        identifiers(heading).any(|word| word == name)
    };
    match attribute.text().split_whitespace().collect::<String>().as_str() {
        "#[cfg(test)]" => in_function && !parent.kind().contains("field"),
        "#[cfg(not(test))]" => in_function || place.embedded_tests.iter().any(has_twin),
        other => other.starts_with("#[cfg_attr(test,path"),
    }
}

fn equals_everything(place: &Place) -> bool {
    static TRUE: Pattern = Pattern::word(r"(return )?(true|.* \|\| true);?");
    let Some(body) = place.body_of_function(&["eq", "equals"]) else { return false };
    // A type without fields has nothing to compare.
    let is_for_unit_type =
        place.around.iter().rev().find(|outer| outer.is(&["impl_item"])).is_some_and(|owner| {
            !owner.field_text("trait").contains('<')
                && body.file_text().contains(&format!("struct {};", owner.field_text("type")))
        });
    !is_for_unit_type && always_gives(body, &TRUE, &Pattern::none())
}
