//! Judges a secret by its value: whether it can be masked wherever it appears, and whether code may hold it.

use std::{ops::Range, path::Path};

use serde::{Deserialize, Serialize};
use vouchsafe_core::pattern;

pub(super) const MASK: &str = "[redacted]";
/// No shorter text is searched for.
pub(super) const MIN_NEEDLE_BYTES: usize = 5;
const LONG: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Strength {
    /// Honest code could hold it by chance, like `password123`. It is masked, but it rejects nothing.
    Guessable,
    /// It is a secret unless the project uses it as a name, like `inventory-service-2`.
    Password,
    /// It is long and random.
    Key,
}

/// What a piece of text means when it is found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Meaning {
    pub variable: String,
    pub strength: Strength,
    /// The part to mask. The rest is context, as in `://user:pw@`.
    pub secret: Range<usize>,
}

/// Returns `None` for a value that is masked only beside its name, since masking `postgres`, a number or a path
/// everywhere would garble every log.
pub(super) fn strength_of(value: &str) -> Option<Strength> {
    let is_plain = value.chars().all(char::is_alphabetic) || !value.chars().any(char::is_alphabetic);
    if value.len() < MIN_NEEDLE_BYTES || (is_plain && value.len() < LONG) || is_path(value) {
        return None;
    }
    let is_address =
        value.starts_with("http") && value.split('/').all(|part| part.len() < LONG || is_words(part));
    Some(match (value.len() < LONG, is_words(value)) {
        _ if value.len() < 8 || is_address || is_placeholder(value) => Strength::Guessable,
        (true, true) => Strength::Guessable,
        (true, false) | (false, true) => Strength::Password,
        (false, false) => Strength::Key,
    })
}

/// Whether it reads like `shop_api` or `Summer-2024`: words, each of which may end in a small number.
fn is_words(value: &str) -> bool {
    value.split(['-', '_', '.', ' ']).all(|piece| {
        let word = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        let capitals = word.chars().filter(|c| c.is_uppercase()).count();
        let letters = word.chars().count();
        piece.len() - word.len() <= 4
            && letters <= 24
            && word.chars().all(char::is_alphabetic)
            && (capitals == letters || capitals <= 1 + letters / 4)
    })
}

/// Whether no part of it is random, as with `prod/shop/database` and `https://login.test/oauth2/v2.0/token`.
pub(super) fn is_readable(value: &str) -> bool {
    value.split(['/', ':', '-', '_', '.', ' ']).all(|piece| piece.len() <= 6 || is_words(piece))
}

/// A key in base64 can begin with a slash too, but it has no dot and names no folder.
fn is_path(value: &str) -> bool {
    let mut folders = Path::new(value).ancestors().filter(|folder| folder.parent().is_some());
    // This matches `service-account.json` and `certs/server.key`, but not `my.secret.key`.
    let key_file = pattern!(r"(?:\.(?:json|pem|p8|p12|pfx|jks|crt|ya?ml|txt)|/[^/]+\.key)$");
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || (key_file.is_match(value) && !value.contains(':') && is_readable(value))
        || (value.starts_with('/') && (value.contains('.') || folders.any(Path::exists)))
}

/// Made-up keys in docs and tests announce themselves, or repeat a few characters.
pub(super) fn is_placeholder(key: &str) -> bool {
    const WORDS: &[&str] =
        &["example", "xxxx", "dummy", "fake", "placeholder", "your", "changeme", "change-", "change_"];
    let lower = key.to_ascii_lowercase();
    let mut distinct: Vec<_> = key.bytes().rev().take(16).collect();
    distinct.sort_unstable();
    distinct.dedup();
    distinct.len() < 5 || WORDS.iter().any(|word| lower.contains(word))
}
