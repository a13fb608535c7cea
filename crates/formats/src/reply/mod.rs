//! Reads an evaluator's reply. Its shape is read leniently; whether it is true is checked elsewhere.

use serde_json::{Value, json};
use vouchsafe_core::{
    finding::{Owner, Severity},
    review::{Confidence, Defect},
    row::Status,
    text::{clip, one_line},
};

use crate::error::ReadError;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_SENTENCE_CHARS: usize = 700;
const MAX_CODE_CHARS: usize = 8000;
const MAX_CITATIONS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub rows: Vec<Answer>,
    /// Each comes with what it cites, and the worst come first.
    pub defects: Vec<(Defect, Vec<Citation>)>,
    pub worries: Vec<String>,
    /// The ids of earlier defects whose reproducer fails for a reason of its own.
    pub faulty_reproducers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub id: String,
    pub status: Option<Status>,
    pub score: Option<f64>,
    /// This is the scale that it names, as in `4/5`.
    pub out_of: Option<f64>,
    pub reason: String,
    pub citations: Vec<Citation>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Citation {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub quote: Option<String>,
    /// The quote is of lines that the change removed.
    pub removed: bool,
    /// This text is said to be nowhere in or under `path`. If it is empty, the path itself is said to be missing.
    pub absent: Option<String>,
    pub check: Option<String>,
}

/// Finds the reply among prose and fences. If there are several, all are kept, so that a quoted one cannot hide the
/// real one.
pub fn read(message: &str) -> Result<Reply, ReadError> {
    read_about(message, |_| false)
}

/// Does what [`read`] does, but ignores an object that the message only quotes from the work.
pub fn read_about(message: &str, is_in_the_work: impl Fn(&str) -> bool) -> Result<Reply, ReadError> {
    if message.len() > MAX_BYTES {
        return Err(ReadError::new(format!("the reply is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let thought = message.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let message = thought.map_or(message, |(_, reply)| reply);
    let objects = parts_of_reply(message, |text| text != message.trim() && is_in_the_work(text))?;
    if !objects.iter().any(|object| object["rows"].is_array()) {
        return Err(ReadError::new(match message.trim() {
            "" => "the reply is empty".to_owned(),
            text => format!(
                "the reply holds no complete JSON object with `rows`; it starts: {}",
                one_line(text, 80)
            ),
        }));
    }
    let all = |key| objects.iter().flat_map(move |object| listed(&object[key]));
    let in_rows = all("rows")
        .flat_map(|row| listed(&row["defects"]).iter().map(|value| defect(value, first(row, &["id"]))));
    let mut defects: Vec<_> = ["defects", "findings", "issues"]
        .into_iter()
        .flat_map(all)
        .map(|value| defect(value, None))
        .chain(in_rows)
        .collect();
    defects.sort_by_key(|(defect, _)| (defect.older, defect.severity));
    Ok(Reply {
        rows: all("rows").map(answer).collect(),
        defects,
        worries: all("worries").filter_map(sentence).collect(),
        faulty_reproducers: all("faulty_reproducers").filter_map(sentence).collect(),
    })
}

fn parts_of_reply(message: &str, is_quoted: impl Fn(&str) -> bool) -> Result<Vec<Value>, ReadError> {
    let (mut found, mut rest) = (Vec::new(), message);
    while let Some(start) = rest.find('{') {
        // Whatever is still whole in a broken reply must not be taken for all of it.
        if rest[..start].replace(char::is_whitespace, "").ends_with("\"defects\":[") {
            return Err(ReadError::new("the reply lists defects outside a complete JSON object"));
        }
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(object)) => {
                let (text, object) = (&rest[start..][..values.byte_offset()], with_plain_keys(object));
                let is_part = object["rows"].is_array() || object["defects"].is_array();
                found.extend((is_part && !is_quoted(text)).then_some(object));
                values.byte_offset()
            }
            Some(Err(error)) if error.is_eof() => break,
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    Ok(found)
}

/// Normalises keys, so that a defect under `"Defects"` counts too.
fn with_plain_keys(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_plain_keys).collect(),
        Value::Object(fields) => {
            let mut plain = serde_json::Map::new();
            for (key, value) in fields {
                let key = key.to_lowercase().replace(char::is_whitespace, "");
                match (plain.entry(key).or_insert(Value::Null), with_plain_keys(value)) {
                    (Value::Array(known), Value::Array(more)) => known.extend(more),
                    (known, value) => *known = value,
                }
            }
            Value::Object(plain)
        }
        other => other,
    }
}

fn listed(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn sentence(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => one_line(text, MAX_SENTENCE_CHARS),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

fn first(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| sentence(&object[key]))
}

fn word(object: &Value, keys: &[&str]) -> String {
    first(object, keys).unwrap_or_default().to_lowercase()
}

fn verbatim(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(|text| clip(text, MAX_CODE_CHARS))
}

fn answer(row: &Value) -> Answer {
    let status = match word(row, &["status"]).as_str() {
        "pass" | "passed" => Some(Status::Pass),
        "fail" | "failed" => Some(Status::Fail),
        "n/a" | "na" | "not_applicable" | "not applicable" => Some(Status::NotApplicable),
        "unknown" => Some(Status::Unknown),
        _ => None,
    };
    let score = word(row, &["score"]);
    let mut score = score.splitn(2, '/');
    Answer {
        id: first(row, &["id"]).unwrap_or_default(),
        status,
        score: score.next().and_then(|score| score.trim().parse().ok()),
        out_of: score.next().map(|top| top.trim().parse().unwrap_or(f64::NAN)),
        reason: first(row, &["reason"]).unwrap_or_default(),
        citations: citations(row),
    }
}

/// Reads the first line number of `4` or `4-6`.
fn line_number(text: &str) -> Option<u32> {
    text.split(['-', '.']).next()?.parse().ok()
}

/// Splits a place such as `src/a.py:4`.
fn place(text: &str) -> Option<(String, u32)> {
    let (path, rest) = text.trim().split_once(':')?;
    Some((path.to_owned(), line_number(rest.split([':', ' ']).next()?)?))
}

fn citation(cited: &Value) -> Citation {
    let named = ["path", "file", "location"].iter().find_map(|key| verbatim(&cited[key]));
    let (path, line) = named.clone().or_else(|| verbatim(cited)).and_then(|text| place(&text)).unzip();
    let bare_id = verbatim(cited).filter(|text| path.is_none() && !text.contains(['/', '.', ' ']));
    Citation {
        path: path.or(named),
        line: first(cited, &["line"]).and_then(|line| line_number(&line)).or(line),
        quote: verbatim(&cited["quote"]),
        removed: cited["removed"] == true,
        absent: match &cited["absent"] {
            // A model may give the missing text as the quote.
            Value::Bool(true) => Some(verbatim(&cited["quote"]).unwrap_or_default()),
            text => verbatim(text),
        },
        check: verbatim(&cited["check"]).or_else(|| verbatim(&cited["command"])).or(bare_id),
    }
}

/// Returns what `holder` cites, under `evidence` and with keys of its own.
fn citations(holder: &Value) -> Vec<Citation> {
    let all = listed(&holder["evidence"]).iter().chain([holder]).map(citation);
    all.filter(|citation| citation.path.is_some() || citation.check.is_some()).take(MAX_CITATIONS).collect()
}

fn defect(value: &Value, row: Option<String>) -> (Defect, Vec<Citation>) {
    let text = |keys: &[&str]| first(value, keys).unwrap_or_default();
    let summary = sentence(value)
        .or_else(|| first(value, &["summary", "message", "description", "title", "reason", "actual"]));
    let others = ["row", "rows", "also_fails"].into_iter().flat_map(|key| listed(&value[key]));
    let mut defect = Defect {
        id: text(&["id"]),
        row: first(value, &["row", "criterion", "row_id", "subject"]).or(row),
        severity: match word(value, &["severity"]).as_str() {
            "critical" | "blocker" | "high" => Severity::Critical,
            "suggestion" | "nit" | "nitpick" | "note" | "style" | "trivial" | "minor" | "low" | "info" => {
                Severity::Suggestion
            }
            _ => Severity::Warning,
        },
        confidence: match word(value, &["confidence"]).as_str() {
            "high" => Confidence::High,
            "low" => Confidence::Low,
            _ => Confidence::Medium,
        },
        owner: match word(value, &["owner"]).as_str() {
            "test" => Owner::Test,
            "plan" => Owner::Plan,
            _ => Owner::Implementation,
        },
        older: value["older"] == true || word(value, &["older"]) == "true",
        summary: summary.unwrap_or_else(|| "a defect that the evaluator did not describe".to_owned()),
        trigger: text(&["trigger"]),
        expected: text(&["expected"]),
        actual: text(&["actual"]),
        impact: text(&["impact"]),
        fix: text(&["fix"]),
        reproducer: verbatim(&value["reproducer"]),
        ..Defect::default()
    };
    others.filter_map(sentence).for_each(|row| defect.add_row(&row));
    (defect, citations(value))
}

/// Returns the JSON Schema of a reply to `rows`, which are ids with their top scores.
///
/// Every key is required, as strict providers demand. Keys are named so that in alphabetical order a model
/// describes before it judges.
pub fn schema(rows: &[(&str, Option<u32>)]) -> Value {
    let object = |properties: Value| {
        let required: Vec<_> =
            properties.as_object().into_iter().flat_map(|keys| keys.keys().cloned()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let array = |items: Value| json!({"type": "array", "items": items});
    let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
    let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let optional_text = json!({"type": ["string", "null"]});
    let evidence = array(json!({"anyOf": [
        object(json!({"path": text, "line": {"type": "integer"}, "quote": text, "removed": flag})),
        object(json!({"path": text, "absent": {"type": ["string", "boolean"]}})),
        object(json!({"check": text})),
    ]}));
    let scales: std::collections::BTreeSet<_> = rows.iter().map(|(_, max)| *max).collect();
    let row = |scale: Option<u32>| {
        let ids: Vec<_> = rows.iter().filter(|(_, max)| *max == scale).map(|(id, _)| *id).collect();
        let mut row = json!({"id": one_of(&ids), "reason": text, "evidence": evidence});
        match scale {
            Some(max) => row["score"] = json!({"type": "integer", "enum": (0..=max).collect::<Vec<_>>()}),
            None => row["status"] = one_of(&["pass", "fail", "unknown"]),
        }
        object(row)
    };
    let defect = object(json!({
        "id": optional_text, "row": text, "also_fails": array(text.clone()),
        "summary": text, "trigger": text, "expected": text, "actual": text,
        "impact": text, "fix": text, "evidence": evidence, "reproducer": optional_text, "older": flag,
        "severity": one_of(&["CRITICAL", "WARNING", "SUGGESTION"]),
        "confidence": one_of(&["HIGH", "MEDIUM", "LOW"]),
        "owner": one_of(&["implementation", "test", "plan"]),
    }));
    object(json!({
        "asked": text, "built": text, "defects": array(defect), "faulty_reproducers": array(text.clone()),
        "rows": array(json!({"anyOf": scales.into_iter().map(row).collect::<Vec<_>>()})),
        "worries": array(text.clone()),
    }))
}

#[cfg(test)]
mod tests;
