//! The names that product code declares, and which of them a change took away or brought.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::pattern;

use super::words::{File, words};
use crate::languages::{self, Node, Source, Tag};

/// So many words after two declarations are compared, to tell which became which.
const COMPARED_WORDS: usize = 40;

/// Each name, with the words that follow each of its declarations.
type Names = BTreeMap<String, Vec<Vec<String>>>;

/// A name that is merely used in the place of another, as one exception for another, is in neither list.
#[derive(Debug, Default)]
pub struct Declared {
    pub gone: Names,
    pub new: Names,
}

impl Declared {
    /// `product` has the changed files, before and after.
    pub fn compare(product: &[Vec<File>; 2]) -> Self {
        let [before, after] = product.each_ref().map(|files| {
            let mut all: BTreeMap<String, Vec<&str>> = BTreeMap::new();
            for file in files {
                for (name, end) in declarations(file) {
                    all.entry(name).or_default().push(&file.text[end..]);
                }
            }
            all
        });
        let count = |all: &BTreeMap<String, Vec<&str>>, name: &str| all.get(name).map_or(0, Vec::len);
        let all = before.keys().chain(after.keys());
        let changed: BTreeSet<_> =
            all.filter(|name| count(&before, name) != count(&after, name)).cloned().collect();
        let following = |rest: &&str| -> Vec<String> {
            let blanked = |(_, word): (usize, &str)| {
                if changed.contains(word) { String::new() } else { word.to_owned() }
            };
            words(rest, &changed).take(COMPARED_WORDS).map(blanked).collect()
        };
        let [gone, new] = [(&before, &after), (&after, &before)].map(|(ours, theirs)| {
            let more = ours.iter().filter(|(name, places)| places.len() > count(theirs, name));
            more.map(|(name, places)| (name.clone(), places.iter().map(following).collect()))
                .collect::<Names>()
        });
        Self { gone, new }
    }

    /// For how many words the two declarations go on alike.
    pub fn likeness(&self, old: &str, new: &str) -> usize {
        let (olds, news) =
            (self.gone.get(old).into_iter().flatten(), self.new.get(new).into_iter().flatten());
        let alike =
            |old: &[String], new: &[String]| old.iter().zip(new).take_while(|(old, new)| old == new).count();
        olds.flat_map(|old| news.clone().map(move |new| alike(old, new))).max().unwrap_or(0)
    }

    /// Whether `old` became some other name, and `new` is what some other name became.
    pub fn are_crossed(&self, old: &str, new: &str) -> bool {
        let likeness = self.likeness(old, new);
        let best = |old: &str| self.new.keys().map(|new| self.likeness(old, new)).max().unwrap_or(0);
        let has_claim =
            |other: &String| self.likeness(other, new) > likeness && self.likeness(other, new) == best(other);
        best(old) > likeness && self.gone.keys().any(has_claim)
    }
}

/// Each name with the offset at which it ends. One that an owner declares twice, as with overloads, is there once.
fn declarations(file: &File) -> Vec<(String, usize)> {
    let mut found = Vec::new();
    let source = languages::parse(&file.path, &file.text);
    match &source {
        Some(source) => add_parsed(source, &mut found),
        None => add_plain(&file.text, &mut found),
    }
    let mut seen = BTreeSet::new();
    found.retain(|(owner, written, _)| seen.insert((*owner, *written)));
    // This finds the name in `exports.first`, `A::first`, `$total`, `:empty?` and `"first"`.
    let last = pattern!(r#"([\p{L}_][\w-]*[?!]?)['"]?$"#);
    let named = |(_, written, end): Declaration| match source {
        Some(_) => Some((last.captures(written)?[1].to_owned(), end)),
        None => Some((written.to_owned(), end)),
    };
    found.into_iter().filter_map(named).collect()
}

/// The owner of a name, the name as it is written, and the offset at which it ends.
type Declaration<'t> = (&'t str, &'t str, usize);

fn add_parsed<'t>(source: &'t Source, found: &mut Vec<Declaration<'t>>) {
    let tests = source.test_ranges();
    let mut open: Vec<(&Node, &str, bool)> = vec![(&source.root, "", false)];
    while let Some((node, owner, is_local)) = open.pop() {
        let name = node.child(Tag::Name).filter(|_| !node.is_function()).map_or(owner, Node::text);
        let is_variable = |part: &Node| part.has(Tag::Target) && !node.has(Tag::Update);
        for part in node.children.iter().filter(|part| !part.starts_in(&tests)) {
            let is_member = is_variable(part) && part.text().contains(['.', '@']);
            // A nested function can be exported, and a name in a string is made at run time.
            let is_made = part.has(Tag::Name) && (node.is_function() || part.has(Tag::String));
            if is_member || is_made || !is_local && (part.has(Tag::Name) || is_variable(part)) {
                found.push((owner, part.text(), part.range.end));
            }
            // What `const a = require(…)` names is declared elsewhere.
            let requires = part.has(Tag::Import) && part.walk().any(|node| node.has(Tag::Target));
            if !part.children.is_empty() && !requires {
                open.push((part, name, is_local || node.is_function()));
            }
        }
    }
}

fn add_plain<'t>(text: &'t str, found: &mut Vec<Declaration<'t>>) {
    // Examples are `fun share`, `class Bill`, `bill::share() {` and `export LIMIT=`.
    let declares = pattern!(concat!(
        r"(?m)\b(?:defp?|fn|fun|func|function|sub|class|object|(?:def)?module|struct|enum|trait|type|val|let|const)",
        r"\s+(?:\w+[.:])*([\p{L}_][\w-]*(?:::[\w-]+)*[?!]?)",
        r"|([\p{L}_][\w-]*(?:::[\w-]+)*)[ \t]*\([^()\n]*\)\s*(?:\{|=>|=[^=])",
        r"|^[ \t]*(?:(?:export|readonly|declare(?: -\w+)?)\s+)?(?:\w+\.)*([\p{L}_]\w*)[ \t]*=[^=]",
    ));
    let names = declares.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    found.extend(names.map(|name| ("", name.as_str(), name.end())));
}
