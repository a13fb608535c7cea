//! Seeded changes to a stream of JSON events, for the property tests of its readers.

use fastrand::Rng;
use serde_json::{Value, json};

/// Words that would mean a provider's fault, if anyone read prose for them.
pub(crate) const ALARMING: &str =
    "status 429 rate limit, usage limit, invalid API key, context window, try again at 1:00 PM";

/// `usual`, or `PROPTEST_CASES` for a longer search.
pub(crate) fn rounds(usual: u32) -> u32 {
    std::env::var("PROPTEST_CASES").map_or(usual, |rounds| rounds.parse().expect("a number"))
}

fn odd_value(random: &mut Rng) -> Value {
    let values = [
        Value::Null,
        json!(true),
        json!(-1),
        json!(u64::MAX),
        json!(i64::MIN),
        json!(1e308),
        json!(-0.5),
        json!(""),
        json!("\u{0}\u{1b}[2J日本\u{202e}"),
        json!("{".repeat(300)),
        json!(ALARMING),
        json!([]),
        json!([null, [1]]),
        json!({}),
    ];
    values[random.usize(..values.len())].clone()
}

fn spoil(value: &mut Value, random: &mut Rng) {
    let mut inner: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if inner.is_empty() || random.u8(..8) == 0 {
        *value = odd_value(random);
    } else {
        spoil(inner.swap_remove(random.usize(..inner.len())), random);
    }
}

/// One event a line, after `prefix`.
pub(crate) fn written(events: &[Value], prefix: &str) -> Vec<u8> {
    events.iter().flat_map(|event| format!("{prefix}{event}\n").into_bytes()).collect()
}

/// With odd values, events lost, doubled or out of order, and arbitrary bytes.
pub(crate) fn damaged(events: &[Value], prefix: &str, random: &mut Rng) -> Vec<u8> {
    let mut events = events.to_vec();
    for _ in 0..random.usize(1..5) {
        let [one, other] = [(); 2].map(|()| random.usize(..events.len()));
        match random.u8(..8) {
            0 => events.swap(one, other),
            1 => events[one] = events[other].clone(),
            _ => spoil(&mut events[one], random),
        }
    }
    let mut bytes = written(&events, prefix);
    if random.u8(..4) == 0 {
        let start = random.usize(..bytes.len());
        let (end, length) = (random.usize(start..bytes.len()), random.usize(..200));
        bytes.splice(start..end, std::iter::repeat_with(|| random.u8(..)).take(length));
    }
    bytes
}

/// With all that a later version or a chatty wrapper may add, and that must change nothing.
pub(crate) fn padded(events: &[Value], prefix: &str, random: &mut Rng) -> Vec<u8> {
    let mut text = String::new();
    for event in events {
        text += &match random.u8(..4) {
            0 => format!(
                "{prefix}{}\n",
                json!({"type": "new_kind", "method": "new/kind", "news": odd_value(random)})
            ),
            1 => format!("warning: {ALARMING}\n\n"),
            _ => String::new(),
        };
        let mut event = event.clone();
        event["new_field"] = odd_value(random);
        text += &format!("{prefix}{event}{}\n", if random.bool() { "\r" } else { "" });
    }
    text.into_bytes()
}
