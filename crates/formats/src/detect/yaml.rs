//! Loose reading of other tools' YAML, in which most keys take a value or a list of them.

use serde_json::Value;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    if crate::text::is_blank_yaml(text) {
        return Ok(Value::Null);
    }
    serde_saphyr::from_str(text).map_err(|error| error.to_string().lines().next().unwrap_or_default().into())
}

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A list's items, or a single value as a list of one.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
