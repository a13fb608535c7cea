//! Reads test code in a language that has no grammar here.

use vouchsafe_core::pattern;

/// The text of a file without its imports, its comments and the paths of scripts.
pub fn code(text: &str) -> String {
    let text = pattern!(r"[\w./-]*[\w-]\.(sh|bash|py|rb|js|pl|php)\b").replace_all(text, "");
    let skipped = pattern!(r"^\s*((import|package|using|use|require\w*|source|\.)\s|#($|[^\[])|//)");
    text.lines().filter(|line| !skipped.is_match(line)).collect::<Vec<_>>().join("\n")
}

/// The strings, numbers, comparisons and words of assertion in some code.
pub fn values(code: &str) -> Vec<String> {
    let value = pattern!(
        r#""[^"]*"|'[^']*'|\b\d+\b|(?i:\b(assert\w*|expect\w*|exit|return|skip\w*|true|false)\b)|[=!]=|-eq|-ne"#
    );
    code.lines()
        .flat_map(|line| value.find_iter(line))
        .map(|found| found.as_str().replace('\'', "\""))
        .collect()
}
