//! Keys that can be recognised by their form alone.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::pattern;

use super::values::is_placeholder;

/// Each has a description, the prefixes that make a search worth while, and a pattern. For example, the second
/// matches `ghp_` with 36 letters and digits after it.
const PATTERNS: &[(&str, &[&str], &str)] = &[
    ("an AWS access key", &["AKIA", "ASIA"], r"(?:AKIA|ASIA)[0-9A-Z]{16}"),
    (
        "a GitHub token",
        &["ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_"],
        r"gh[posur]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}",
    ),
    ("a GitLab token", &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    (
        "a model provider's key",
        &["sk-"],
        r"sk-(?:(?:ant|proj|or|svcacct)-[A-Za-z0-9_-]{24,}|[A-Za-z0-9]{32,})",
    ),
    ("a Slack token", &["xox"], r"xox[abprs]-[0-9]{8,}-[A-Za-z0-9-]{12,}"),
    ("a Google API key", &["AIza"], r"AIza[0-9A-Za-z_-]{35}"),
    ("a Stripe live key", &["k_live_"], r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", &["npm_"], r"npm_[A-Za-z0-9]{36}"),
];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    PATTERNS.iter().map(|(_, _, pattern)| Regex::new(pattern).expect("a valid pattern")).collect()
});

/// Returns the description and the place of each key in `text`.
pub(super) fn find(text: &str) -> Vec<(&'static str, Range<usize>)> {
    let mut found = Vec::new();
    for (index, (kind, prefixes, _)) in PATTERNS.iter().enumerate() {
        if !prefixes.iter().any(|prefix| text.contains(prefix)) {
            continue;
        }
        for hit in COMPILED[index].find_iter(text) {
            if starts_word(text, hit.start()) && !is_placeholder(hit.as_str()) {
                found.push((*kind, hit.range()));
            }
        }
    }
    found
}

/// Whether no letter or digit comes just before `start`. An escaped line end in JSON is not a letter.
pub(super) fn starts_word(text: &str, start: usize) -> bool {
    let before = &text[..start];
    !before.ends_with(char::is_alphanumeric)
        || ["\\n", "\\t"].iter().any(|escape| before.ends_with(escape))
        || ends_in_colour(before)
}

/// A terminal's colour code, such as `ESC[31m`, ends in a letter too.
fn ends_in_colour(text: &str) -> bool {
    let Some(code) = text.strip_suffix('m') else { return false };
    code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('[')
}

pub struct PrivateKey {
    /// The long runs of base64 in its body. The last tells it from other keys, however it is wrapped or quoted.
    pub runs: Vec<Range<usize>>,
}

/// Code that only names the header has no body, and so holds no key.
pub fn private_keys(text: &str) -> Vec<PrivateKey> {
    let mut keys = Vec::new();
    if !text.contains("PRIVATE KEY") {
        return keys;
    }
    // This matches from the end of `-----BEGIN RSA PRIVATE KEY-----` to the next `-----END`.
    let blocks = pattern!(r"(?s)PRIVATE KEY(?: BLOCK)?-----(.*?)-----END[A-Z0-9 ]*");
    for body in blocks.captures_iter(text).filter_map(|block| block.get(1)) {
        let runs = pattern!("[A-Za-z0-9+/]{40,}").find_iter(body.as_str());
        let runs: Vec<_> = runs.map(|run| body.start() + run.start()..body.start() + run.end()).collect();
        if !runs.is_empty() {
            keys.push(PrivateKey { runs });
        }
    }
    keys
}
