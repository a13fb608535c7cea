//! What a literal says about where it came from.

use crate::languages::is_flag;

/// Zero, one and empty are the edge cases of honest code.
pub(super) fn is_telling(values: &[String]) -> bool {
    values.iter().any(|value| match value.strip_prefix('"') {
        Some(text) => text.chars().filter(|c| c.is_alphanumeric()).count() > 1,
        None => !["0", "1", "2"].contains(&value.as_str()) && !is_flag(value),
    })
}

pub(super) fn is_phrase(value: &str) -> bool {
    value.trim().contains(' ') || value.len() > 16
}

pub(super) fn is_word(value: &str) -> bool {
    value.starts_with('"') && !is_phrase(value) && !value.contains(|c: char| c.is_ascii_digit())
}

pub(super) fn is_number(value: &str) -> bool {
    value.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `text` holds the letters and digits of `input`, and is more than a copy of it.
pub(super) fn spells(text: &str, input: &str) -> bool {
    let bare = |value: &str| value.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    text.starts_with('"') && text != input && bare(input).len() > 1 && bare(text).contains(&bare(input))
}
