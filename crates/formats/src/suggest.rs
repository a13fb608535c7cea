//! Suggests what people meant by a name that they mistyped.

use crate::error::ReadError;

/// Returns the known name that `name` is most likely a typo of.
pub fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase().replace(['-', ' '], "_");
    let scored = known.iter().map(|known| (strsim::jaro_winkler(&name, known), *known));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

/// `what` is the kind of name, such as "key".
pub fn unknown(what: &str, name: &str, known: &[&str]) -> ReadError {
    let hint = match closest(name, known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    ReadError::new(format!("unknown {what} `{name}`")).with_hint(hint)
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" with a suggestion, and Rust's types in words.
pub fn from_serde(message: &str) -> ReadError {
    let what = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ => {
            return ReadError::new(message.replace("u32", "a whole number").replace("u64", "a whole number"));
        }
    };
    match message.split('`').skip(1).step_by(2).collect::<Vec<_>>().split_first() {
        Some((name, known)) => unknown(what, name, known),
        None => ReadError::new(message),
    }
}
