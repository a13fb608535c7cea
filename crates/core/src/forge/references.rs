//! Keeps text that we did not write from acting on the forge.

use regex::Regex;

use crate::pattern;

/// It matches `#42`, `GH-42` and `/issues/42`. After a word such as "fixes", each closes that issue.
fn reference() -> &'static Regex {
    pattern!(r"(?i)(#|\bGH-|/issues/|/pull/)([0-9])")
}

/// Puts a word joiner, which does not show, into every reference to an issue.
pub fn without_references(text: &str) -> String {
    reference().replace_all(text, "${1}\u{2060}${2}").into_owned()
}

/// Whether `text` in a commit's message would close no issue, mention nobody and skip no CI.
pub fn is_inert(text: &str) -> bool {
    // It matches `@someone`, `[skip ci]` and `[no ci]`.
    let command = pattern!(r"(?i)\B@\w|\[[^\]]*\b(skip|no ci)\b[^\]]*\]");
    !reference().is_match(text) && !command.is_match(text)
}
