//! The names that a change renamed in the product, found without a grammar so that any language has them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::{Captures, Match, Regex};
use vouchsafe_core::pattern;

fn name() -> &'static Regex {
    pattern!(r"[\p{L}_]\w*")
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    name().find_iter(text).map(|name| name.as_str())
}

/// Each old name with its new one.
#[derive(Debug, Default, PartialEq)]
pub struct Renames(BTreeMap<String, String>);

impl Renames {
    /// `files` has the text of each changed product file, before and after.
    ///
    /// A name is renamed if it is gone, and the line that declared it has a new name in its place.
    pub fn find(files: &[[&str; 2]]) -> Self {
        let [before, after] =
            [0, 1].map(|at| files.iter().flat_map(|file| names(file[at])).collect::<BTreeSet<_>>());
        // A word in a string may be what a test expects, so replacing it would hide a change of behaviour.
        let strings = files.iter().flat_map(|[old, _]| pattern!(r#""[^"\n]*"|'[^'\n]*'"#).find_iter(old));
        let quoted: BTreeSet<_> = strings.flat_map(|text| names(text.as_str())).collect();

        let mut by_shape: HashMap<String, BTreeSet<&str>> = HashMap::new();
        for (shape, name) in files.iter().flat_map(|[_, new]| declarations(new, &before)) {
            by_shape.entry(shape).or_default().insert(name);
        }
        let mut renames = BTreeMap::new();
        for (shape, old) in files.iter().flat_map(|[old, _]| declarations(old, &after)) {
            if let Some(new) = by_shape.get(&shape).filter(|new| new.len() == 1 && !quoted.contains(old)) {
                renames.extend(new.first().map(|new| (old.to_owned(), (*new).to_owned())));
            }
        }
        Self(renames)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, text: &str) -> String {
        // A file often has the name of its function, and keeps it, as in `./first.sh` or `require "first"`.
        let is_path = |found: Match| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            before.ends_with('/')
                || before.ends_with("from ")
                || before.ends_with(['"', '\'']) && after.starts_with(['"', '\'', '.'])
        };
        let renamed = |found: &Captures| match self.0.get(&found[0]) {
            Some(new) if !is_path(found.get_match()) => new.clone(),
            _ => found[0].to_owned(),
        };
        name().replace_all(text, renamed).into_owned()
    }
}

/// Each name that `text` declares and `other` lacks, with the shape of its declaration.
///
/// A shape is the line with the name left out. Each name has two: one that ends with its signature, and one with
/// the whole line, which tells functions with equal signatures apart.
fn declarations<'t>(text: &'t str, other: &BTreeSet<&str>) -> Vec<(String, &'t str)> {
    // Examples are `def share`, `class Bill`, `share(total, n)` and `LIMIT = `.
    let declares = pattern!(
        r"\b(?:def|fn|func|function|sub|class|module|struct|enum|type)\s+(?:self\.)?([\p{L}_]\w*)(\([^)]*\))?|([\p{L}_]\w*)\s*(\([^)]*\)|=[^=])"
    );
    let mut found = Vec::new();
    for line in text.lines().map(str::trim) {
        for declaration in declares.captures_iter(line) {
            let (Some(name), Some(whole)) = (declaration.get(1).or(declaration.get(3)), declaration.get(0))
            else {
                continue;
            };
            if !other.contains(name.as_str()) {
                for end in [whole.end(), line.len()] {
                    found.push((
                        format!("{}\0{}", &line[..name.start()], &line[name.end()..end]),
                        name.as_str(),
                    ));
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(old: &str, new: &str, test: &str) -> String {
        Renames::find(&[[old, new]]).apply(test)
    }

    #[test]
    fn a_declaration_is_followed_in_any_language() {
        for old in [
            "def first(t, n) = t / n",
            "<?php function first($t, $n) { return intdiv($t, $n); }",
            "export const first = (t, n) => t / n;",
            "class Bill { public static int first(int t, int n) { return t / n; } }",
            "first() {\r\n  echo $(($1 / $2))\r\n}",
        ] {
            let new = old.replace("first", "счёт").replace(" / ", " % ");
            assert_eq!(renamed(old, &new, "first(4, 2) first_one"), "счёт(4, 2) first_one", "{old}");
        }
    }

    #[test]
    fn functions_with_one_signature_are_told_apart_by_their_lines() {
        let old = "def a(n) = n + 1\ndef b(n) = n + 2";
        assert_eq!(renamed(old, "def y(n) = n + 2\ndef x(n) = n + 1", "a b"), "x y");
        assert_eq!(renamed("def a(n)\ndef b(n)", "def y(n)\ndef x(n)", "a b"), "a b");
    }

    #[test]
    fn a_file_keeps_its_name() {
        let test = ". ./a.sh; require 'a'; from a import a; a(1)";
        assert_eq!(renamed("def a(n)", "def b(n)", test), ". ./a.sh; require 'a'; from a import b; b(1)");
    }

    #[test]
    fn data_and_names_that_stay_are_not_renamed() {
        assert_eq!(renamed("echo Hello", "echo Hi", "Hello"), "Hello");
        assert_eq!(renamed("total = 1\nputs 'total'", "sum = 1\nputs 'sum'", "total"), "total");
        assert_eq!(renamed("def a(n) = 1", "def b(n) = 1\ndef a(n) = 2", "a"), "a");
    }
}
