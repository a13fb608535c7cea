//! Small text helpers that every crate needs.

/// Returns at most `max` characters of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, max: usize) -> String {
    match text.char_indices().nth(max.saturating_sub(1)) {
        Some((cut, _)) if text[cut..].chars().nth(1).is_some() => format!("{}…", &text[..cut]),
        _ => text.to_owned(),
    }
}

/// Returns JSON with comments and trailing commas, as in `deno.jsonc`, without them.
pub fn plain_json(text: &str) -> String {
    // Strings are matched first, so that what they hold stays.
    let bare = crate::pattern!(r#"(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/"#).replace_all(text, "$1");
    crate::pattern!(r#"("(?:\\.|[^"\\])*")|,(\s*[\]}])"#).replace_all(&bare, "$1$2").into_owned()
}

/// Returns `text` on one line, safe for a terminal, and clipped to `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    clip(&printable(text).split_whitespace().collect::<Vec<_>>().join(" "), max)
}

/// Drops escape sequences, and control characters other than line feed and tab.
pub fn printable(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => match chars.next() {
                Some('[') => _ = chars.find(|c| ('@'..='~').contains(c)),
                Some(']') => {
                    let terminator = chars.find(|c| matches!(c, '\x07' | '\x1b' | '\n'));
                    if terminator == Some('\x1b') {
                        chars.next();
                    }
                }
                _ => {}
            },
            '\n' | '\t' => kept.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            c if c.is_control() => {}
            c => kept.push(c),
        }
    }
    kept
}

/// Returns lower-case words joined by hyphens, fit for a branch or file name. It is empty if `text` has no words.
pub fn slug(text: &str) -> String {
    const MAX_CHARS: usize = 48;
    let mut slug = String::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.is_empty() {
            slug.extend(word.chars().take(MAX_CHARS));
        } else if slug.chars().count() + word.chars().count() < MAX_CHARS {
            slug = format!("{slug}-{word}");
        } else {
            break;
        }
    }
    slug
}

/// Returns a text such as "1 file" or "3 files".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Lists the first `max` items, and says how many more there are.
pub fn list<T: AsRef<str>>(items: &[T], max: usize) -> String {
    let shown = items.iter().take(max).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(max) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Makes a Markdown code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Makes a Markdown code span that nothing in `text` can close.
pub fn code_span(text: &str) -> String {
    match longest_backtick_run(text) {
        0 => format!("`{text}`"),
        longest => format!("{ticks} {text} {ticks}", ticks = "`".repeat(longest + 1)),
    }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The last part of a path that is written with slashes.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clip_counts_characters() {
        assert_eq!(clip("äöü", 3), "äöü");
        assert_eq!(clip("äöüß", 3), "äö…");
    }

    #[test]
    fn escape_sequences_do_not_reach_the_terminal() {
        assert_eq!(printable("\x1b[31mred\x1b[0m \x1b]0;title\x07ok\r\n\u{9b}"), "red ok\n");
    }

    #[test]
    fn slugs_are_valid_ref_names_in_any_script() {
        assert_eq!(slug("Fix: ../the @{bug}.lock"), "fix-the-bug-lock");
        assert_eq!(slug("Исправить счёт"), "исправить-счёт");
    }

    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n```\nb\n"), "````\na\n```\nb\n````");
        assert_eq!(code_span("a`b"), "`` a`b ``");
    }
}
