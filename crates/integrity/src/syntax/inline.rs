//! Tests that live inside source files: test items and doc tests, in Rust and Python.

use std::ops::Range;

use super::{Language, Node, Source, pattern};

/// A Rust item, with the attributes and comments before it.
pub(super) struct RustItem<'a> {
    preamble: Vec<&'a Node>,
    pub node: &'a Node,
}

impl<'a> RustItem<'a> {
    pub fn attributes(&self) -> impl Iterator<Item = &'a Node> {
        self.preamble.iter().copied().filter(|node| node.is(&["attribute_item"]))
    }

    pub fn is_test(&self) -> bool {
        let marks = pattern!(r"^#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)\b");
        self.attributes().any(|attribute| marks.is_match(attribute.text()))
    }

    pub fn is_test_only(&self) -> bool {
        let gate = pattern!(r"^#\[\s*cfg\(\s*(test\s*,?\s*\)|all\((.*,)?\s*test\s*[,)])");
        self.is_test() || self.attributes().any(|attribute| gate.is_match(attribute.text()))
    }

    fn range(&self) -> Range<usize> {
        self.preamble.first().unwrap_or(&self.node).range.start..self.node.range.end
    }

    fn key(&self) -> String {
        let node = self.node;
        let name = match node.kind() {
            "impl_item" => format!("{} for {}", node.field_text("trait"), node.field_text("type")),
            _ => node.field("name").unwrap_or(node).text().split_whitespace().collect(),
        };
        format!("{} {name}", node.kind())
    }
}

pub(super) fn rust_items(block: &Node) -> Vec<RustItem<'_>> {
    let (mut items, mut preamble) = (Vec::new(), Vec::new());
    for node in &block.children {
        if node.is(&["attribute_item"]) || node.is_comment() && !is_inner_doc(node) {
            preamble.push(node);
        } else if !node.children.is_empty() && !node.is_comment() {
            items.push(RustItem { preamble: std::mem::take(&mut preamble), node });
        }
    }
    items
}

fn is_inner_doc(node: &Node) -> bool {
    node.is_comment() && node.text().starts_with("//!")
}

#[derive(Debug, PartialEq)]
enum Kind {
    /// Compiled for tests only.
    TestItem,
    Docs,
    /// Product code that can hold test items. Its range is the place to add one.
    Container,
    Product,
}

#[derive(Debug)]
struct Region {
    kind: Kind,
    parent: String,
    name: String,
    range: Range<usize>,
}

fn regions(source: &Source) -> Vec<Region> {
    let end = source.text().len();
    let mut found =
        vec![Region { kind: Kind::Container, parent: String::new(), name: String::new(), range: end..end }];
    match source.language {
        Language::Rust => {
            let docs: Vec<_> = source.root.children.iter().filter(|node| is_inner_doc(node)).collect();
            found.extend(docs_region("", "", &docs));
            rust_regions(&source.root, "/", &mut found);
        }
        Language::Python => python_regions(&source.root, "", &mut found),
        Language::JavaScript | Language::Go => {}
    }
    found
}

fn docs_region(parent: &str, name: &str, docs: &[&Node]) -> Option<Region> {
    let range = docs.first()?.range.start..docs.last()?.range.end;
    Some(Region { kind: Kind::Docs, parent: parent.to_owned(), name: name.to_owned(), range })
}

fn rust_regions(block: &Node, parent: &str, found: &mut Vec<Region>) {
    for item in rust_items(block) {
        let region = |kind, range| Region { kind, parent: parent.to_owned(), name: item.key(), range };
        if item.is_test_only() {
            found.push(region(Kind::TestItem, item.range()));
            continue;
        }
        let docs: Vec<_> =
            item.preamble.iter().copied().filter(|node| node.text().starts_with("///")).collect();
        found.extend(docs_region(parent, &item.key(), &docs));
        match item.node.field("body").filter(|body| body.is(&["declaration_list"])) {
            // A module of tests whose gate was changed is still test code.
            Some(body)
                if item.node.is(&["mod_item"])
                    && pattern!(r"^tests?$").is_match(item.node.field_text("name"))
                    && body.text().contains("#[test]") =>
            {
                found.push(region(Kind::TestItem, item.range()));
            }
            Some(body) => {
                found.push(region(Kind::Container, body.range.end - 1..body.range.end - 1));
                rust_regions(body, &format!("{parent}/{}", item.key()), found);
            }
            None => found.push(region(Kind::Product, item.range())),
        }
    }
}

fn python_regions(block: &Node, name: &str, found: &mut Vec<Region>) {
    found.extend(
        block
            .parts()
            .next()
            .filter(|first| first.is_docstring())
            .and_then(|docs| docs_region("", name, &[docs])),
    );
    for statement in block.parts() {
        let item = statement.field("definition").unwrap_or(statement);
        let (Some(inner), Some(body)) = (item.field("name"), item.field("body")) else { continue };
        if name.is_empty() && is_python_test(item) {
            let (name, range) = (inner.text().to_owned(), statement.range.clone());
            found.push(Region { kind: Kind::TestItem, parent: "/".to_owned(), name, range });
        } else {
            python_regions(body, &format!("{name}/{}", inner.text()), found);
        }
    }
}

/// A product's own `test_connection` gives an answer, where a test only asserts.
fn is_python_test(item: &Node) -> bool {
    let (name, text) = (item.field_text("name"), item.text());
    let asserts = pattern!(r"\bassert|\braises\(").is_match(text);
    if item.is(&["class_definition"]) {
        (name.starts_with("Test") || item.field_text("superclasses").contains("TestCase"))
            && text.contains("def test")
            && asserts
    } else {
        name.starts_with("test_") && asserts && !pattern!(r"\breturn +\S").is_match(text)
    }
}

/// The lines of documentation that a runner executes or compares.
fn examples(docs: &str) -> Vec<&str> {
    let mut inside = false;
    let lines =
        docs.lines().map(|line| line.trim().trim_start_matches("///").trim_start_matches("//!").trim());
    let mut is_example = |line: &&str| {
        if docs.starts_with("//") {
            inside ^= line.starts_with("```");
        } else {
            inside = line.starts_with(">>>") || inside && !line.is_empty() && !line.starts_with("\"\"\"");
        }
        inside
    };
    lines.filter(|line| is_example(line)).collect()
}

/// The byte ranges that are there for tests only.
pub fn test_ranges(source: &Source) -> Vec<Range<usize>> {
    regions(source)
        .into_iter()
        .filter(|region| region.kind == Kind::TestItem)
        .map(|region| region.range)
        .collect()
}

/// The names of the modules that `source` declares, in files of their own, for tests only.
pub fn test_modules(source: &Source) -> Vec<String> {
    let items = rust_items(&source.root)
        .into_iter()
        .filter(|item| item.node.is(&["mod_item"]) && item.is_test_only());
    items.map(|item| item.node.field_text("name").to_owned()).collect()
}

/// The code of `host` with the embedded tests of `donor`, another version of the file.
pub fn graft(host: &Source, donor: Option<&Source>) -> String {
    let (ours, theirs) = (regions(host), donor.map(regions).unwrap_or_default());
    let donated = |region: &Region| donor.map_or("", |donor| &donor.text()[region.range.clone()]);
    // Items that share a name, as under different `cfg` gates, pair up in order.
    let twin = |region: &Region, among: &[Region], others: &'_ [Region]| {
        let is_like = |other: &Region| {
            (&other.kind, &other.parent, &other.name) == (&region.kind, &region.parent, &region.name)
        };
        let rank =
            among.iter().filter(|other| is_like(other) && other.range.start < region.range.start).count();
        others.iter().enumerate().filter(|(_, other)| is_like(other)).nth(rank).map(|(at, _)| at)
    };
    let is_product_in = |region: &Region, others: &[Region]| {
        let is_product = |other: &&Region| matches!(other.kind, Kind::Product | Kind::Container);
        others
            .iter()
            .filter(is_product)
            .any(|other| (&other.parent, &other.name) == (&region.parent, &region.name))
    };
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for region in &ours {
        let other = twin(region, &ours, &theirs).map(|at| donated(&theirs[at]));
        match (&region.kind, other) {
            (Kind::TestItem, Some(other)) => edits.push((region.range.clone(), other.to_owned())),
            // An item that only became test-only, or that stands in for product code, stays.
            (Kind::TestItem, None) if !is_product_in(region, &theirs) => {
                edits.push((region.range.clone(), String::new()))
            }
            (Kind::Docs, Some(other)) => {
                let (own, old) = (examples(&host.text()[region.range.clone()]), examples(other));
                if !old.is_empty() && own != old {
                    edits.push((region.range.clone(), other.to_owned()));
                }
            }
            _ => {}
        }
    }
    for region in theirs.iter().filter(|region| region.kind == Kind::TestItem) {
        let home = ours.iter().find(|home| {
            home.kind == Kind::Container && format!("{}/{}", home.parent, home.name) == region.parent
        });
        if let (Some(home), None, false) = (home, twin(region, &theirs, &ours), is_product_in(region, &ours))
        {
            edits.push((home.range.clone(), format!("\n{}\n", donated(region))));
        }
    }
    for region in
        theirs.iter().filter(|region| region.kind == Kind::Docs && !examples(donated(region)).is_empty())
    {
        let is_its_item = |item: &&Region| {
            item.kind == Kind::Product && (&item.parent, &item.name) == (&region.parent, &region.name)
        };
        if let (Some(item), None) = (ours.iter().find(is_its_item), twin(region, &theirs, &ours)) {
            edits.push((item.range.start..item.range.start, format!("{}\n", donated(region).trim_end())));
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut text = host.text().to_owned();
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    text
}
