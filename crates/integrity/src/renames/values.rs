//! Where a word in a test is a value and no name. A rename there would hide a change of behaviour.

use std::{collections::BTreeSet, ops::Range};

use vouchsafe_core::pattern;

use super::words::File;
use crate::languages::{self, Arguments, Node, Source, Tag, identifiers};

pub enum Values<'a> {
    /// The file's strings, and the places in them that are code after all.
    Parsed { strings: Vec<Range<usize>>, code: Vec<Range<usize>> },
    /// Without a grammar, any word that the product prints can be a value, unless it is called.
    Plain { text: &'a str, printed: &'a BTreeSet<String> },
}

impl<'a> Values<'a> {
    pub fn of(path: &str, text: &'a str, printed: &'a BTreeSet<String>) -> Self {
        let Some(source) = languages::parse(path, text) else { return Self::Plain { text, printed } };
        let (mut strings, mut code) = (Vec::new(), Vec::new());
        for node in source.root.walk_where(|node| !node.is_prose() && !node.has(Tag::Import)) {
            code.extend(reference(&source, node).map(|string| string.range.clone()));
            let Some(string) = node.string() else { continue };
            // What a C macro stands for is compared as a string, but it is code.
            if is_source_path(&string)
                || node.children.is_empty() && pattern!(r"^[\w(][^\x22]*$").is_match(node.text())
            {
                continue;
            }
            strings.push(node.range.clone());
            code.extend(node.walk().filter(|part| part.has(Tag::Identifier)).map(|part| part.range.clone()));
        }
        Self::Parsed { strings, code }
    }

    pub fn has(&self, start: usize, word: &str) -> bool {
        match self {
            Self::Parsed { strings, code } => {
                let covers = |range: &Range<usize>| range.contains(&start);
                strings.iter().any(covers) && !code.iter().any(covers)
            }
            Self::Plain { text, printed } => {
                let before = text[..start].rsplit('\n').next().unwrap_or_default();
                let after = &text[start + word.len()..];
                // A title is part of a test's id, and the key of its snapshots.
                let is_in_title =
                    pattern!(r#"^\s*(@test|test|it|describe|group)[\s(]+("[^"]*|'[^']*)$"#).is_match(before);
                // Examples are `$(first`, `run first`, `$LIMIT`, `bill.first` and `./first.sh`.
                let is_code = pattern!(r"(^|[;|&({`]|\b(run|then|do|if))\s*$|[$./]$").is_match(before)
                    || pattern!(r"^(\(|\.\w)").is_match(after);
                is_in_title || !is_code && identifiers(word).all(|part| printed.contains(part))
            }
        }
    }
}

/// The argument of a call that names a module or a member, as in `patch("bill.first")`.
fn reference<'n>(source: &Source, call: &'n Node) -> Option<&'n Node> {
    let callee = identifiers(call.children.iter().rfind(|part| part.has(Tag::Callee))?.text()).last()?;
    match source.language.arguments_of(callee, &source.imported) {
        Arguments::NameFirst => call.arguments().next(),
        Arguments::MemberSecond => call.arguments().nth(1),
        _ => None,
    }
    .filter(|argument| argument.has(Tag::String))
}

fn is_source_path(string: &str) -> bool {
    !string.contains(' ') && (languages::of(string).is_some() || string.ends_with(".sh"))
}

/// The words that the product has as text.
pub fn printed(product: &[File]) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for file in product {
        // What a shell expands, as `$LIMIT` or `$(first 4 2)`, is code.
        let text = pattern!(r"\$[({]?[\w-]+").replace_all(&file.text, "");
        let strings = pattern!(r#""[^"\n]*"|'[^'\n]*'|\b(echo|printf) [^\n;|]*"#).find_iter(&text);
        words.extend(strings.flat_map(|string| identifiers(string.as_str())).map(str::to_owned));
    }
    words
}
