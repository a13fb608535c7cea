//! Reads the names and values of a `.env` file, or of another file of settings.

use serde_json::Value;
use vouchsafe_core::pattern;

/// Returns every value that a program could read from `text`, with its name.
///
/// The dotenv libraries disagree about `$`, `#` and `\`, and we do not know which one the project uses. So each
/// entry is given both as `dotenvy` reads it, with escapes and variables expanded, and as it is written, which is
/// how Node reads it and how `cat` shows it. Entries are read one by one, so a bad one loses no other.
pub(crate) fn read(text: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    if let Ok(json) = serde_json::from_str(text) {
        collect_strings("", &json, &mut found);
        return found;
    }
    // This matches `export A="two\nlines" # note`, `A=plain words`, `# A=old` and `- "a-b": 'c',`.
    let entry = pattern!(
        r#"(?mx) ^ [\ \t-]* (?P<off>\#[\ \t]*)? (?:export[\ \t]+)?
           ["']? (?P<name>[A-Za-z0-9_./:@-]+) ["']? [\ \t]* (?P<sign>=|:[\ \t]) [\ \t]*
           (?P<value> (?P<quoted> "(?:\\(?s:.)|[^"\\])*" | '[^']*' | `[^`]*` ) [\ \t,]* (?:\#.*)? $ | .* )"#
    );
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut start = 0;
    while let Some(parts) = entry.captures_at(&text, start) {
        let (name, value) = (&parts["name"], parts.name("value").expect("every entry has a value"));
        // The next entry may begin inside this one's quotes, if it forgot to close them.
        start = text[value.start()..].find('\n').map_or(text.len(), |end| value.start() + end);
        if parts.name("off").is_some() && &parts["sign"] != "=" {
            continue;
        }
        let mut add = |value: &str| found.push((name.to_owned(), value.to_owned()));
        match parts.name("quoted") {
            Some(quoted) => add(&text[quoted.start() + 1..quoted.end() - 1]),
            None => {
                // Node ends the value at any `#`, and Python only at one that follows a space.
                for comment in ["#", " #"] {
                    let bare = value.as_str().split(comment).next().unwrap_or_default();
                    add(bare.trim().trim_start_matches(['"', '\'']));
                }
            }
        }
        for (_, expanded) in dotenvy::from_read_iter(format!("A={}", value.as_str()).as_bytes()).flatten() {
            add(&expanded);
        }
    }
    found
}

fn collect_strings(name: &str, value: &Value, found: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) => found.push((name.to_owned(), text.clone())),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(name, item, found)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| collect_strings(name, field, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
