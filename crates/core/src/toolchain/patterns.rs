//! The patterns with which toolchains name files and commands.

use globset::{Glob, GlobBuilder};

use crate::text::file_name;

/// A glob that matches at any depth, or from the repository's root if it starts with `/`.
pub fn file_glob(pattern: &str) -> Result<Glob, globset::Error> {
    let anchored = pattern.strip_prefix('/').map_or_else(|| format!("**/{pattern}"), str::to_owned);
    GlobBuilder::new(&anchored).literal_separator(true).empty_alternates(true).build()
}

/// Whether `word` fits `pattern`, in which one `*` stands for any text.
pub(super) fn fits(pattern: &str, word: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => word.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == word,
    }
}

/// The name of the tool that a word starts: `jest` for `node_modules/jest/bin/jest.js` and for `jest@29`.
fn tool_name(word: &str) -> &str {
    let name = file_name(word);
    let name = name.split_once('@').map_or(name, |(name, _version)| name);
    [".js", ".cjs", ".mjs", ".phar"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

/// If the command starts as `pattern` says, the words that follow.
///
/// Options may come between the pattern's words, and `...` stands for any words. So `cargo test` fits
/// `cargo +nightly -q test --lib`, and `node ... --test` fits `node --import tsx --test`.
pub fn after<'a, S: AsRef<str>>(pattern: &str, words: &'a [S]) -> Option<&'a [S]> {
    let mut wanted = pattern.split_whitespace();
    let (program, mut rest) = words.split_first()?;
    if !fits(wanted.next()?, tool_name(program.as_ref())) {
        return None;
    }
    let mut skips_any = false;
    for wanted in wanted {
        if wanted == "..." {
            skips_any = true;
            continue;
        }
        let at = rest.iter().position(|word| fits(wanted, word.as_ref()))?;
        if !skips_any && !rest[..at].iter().all(|word| word.as_ref().starts_with(['-', '+'])) {
            return None;
        }
        (rest, skips_any) = (&rest[at + 1..], false);
    }
    Some(rest)
}
