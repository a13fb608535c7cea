//! Reads a result, and refuses whatever Spec Kit's schema forbids.

use serde_json::Value;
use vouchsafe_core::plugin::Phase;

use super::model::{EvaluatorResult, MAX_TEXT_CHARS};
use crate::{error::ReadError, text};

const MAX_REASON_CHARS: usize = 300;

pub fn read(bytes: &[u8]) -> Result<EvaluatorResult, ReadError> {
    let source = text::decode(bytes)?;
    let invalid = |problem: String| {
        ReadError::new(problem).with_hint("a result must follow Spec Kit's evaluator-result.schema.json")
    };
    if !source.trim_start().starts_with('{') {
        return Err(invalid("it is not a JSON object".to_owned()));
    }
    let result: EvaluatorResult =
        serde_json::from_str(&source).map_err(|error| invalid(error.to_string()))?;
    let written = serde_json::from_str(&source).map_err(|error| invalid(error.to_string()))?;
    if let Some(key) = misshapen("", &written, &serde_json::json!(result)) {
        return Err(invalid(format!("`{key}` has the wrong type")));
    }
    check_limits(&result).map(|()| result).map_err(|error| invalid(error.message))
}

/// Finds the key of a value that serde accepted in a shape that the schema forbids, such as a list for an object.
fn misshapen<'a>(key: &'a str, written: &Value, read: &'a Value) -> Option<&'a str> {
    match (written, read) {
        (Value::Object(written), Value::Object(read)) => {
            read.iter().find_map(|(key, read)| misshapen(key, written.get(key)?, read))
        }
        (Value::Array(written), Value::Array(read)) => {
            written.iter().zip(read).find_map(|(written, read)| misshapen(key, written, read))
        }
        _ => (std::mem::discriminant(written) != std::mem::discriminant(read)).then_some(key),
    }
}

/// Checks what the schema demands beyond the shape.
fn check_limits(result: &EvaluatorResult) -> Result<(), ReadError> {
    let findings = result.findings.iter().flat_map(|finding| {
        [
            ("a description", finding.description.as_ref(), MAX_TEXT_CHARS),
            ("a rationale", finding.rationale.as_ref(), MAX_TEXT_CHARS),
        ]
    });
    let texts = [
        ("the summary", result.summary.as_ref(), MAX_TEXT_CHARS),
        (
            "the next action's message",
            result.next_action.as_ref().and_then(|action| action.message.as_ref()),
            MAX_TEXT_CHARS,
        ),
        (
            "the routing's reason",
            result.model_routing.as_ref().and_then(|routing| routing.reason.as_ref()),
            MAX_REASON_CHARS,
        ),
    ];
    let mut texts = texts.into_iter().chain(findings);
    if let Some((name, _, limit)) =
        texts.find(|(_, text, limit)| text.is_some_and(|text| text.chars().count() > *limit))
    {
        return Err(ReadError::new(format!("{name} is longer than {limit} characters")));
    }
    if result
        .model_routing
        .as_ref()
        .and_then(|routing| routing.estimated_cost_usd)
        .is_some_and(|cost| cost < 0.0)
    {
        return Err(ReadError::new("the estimated cost is negative"));
    }
    let fits = |key: &str, value: &Value| match key {
        "timestamp" => value.is_string(),
        "duration_ms" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "artifacts_evaluated" => value.as_array().is_some_and(|paths| paths.iter().all(Value::is_string)),
        "model" => value.is_string() || value.is_null(),
        "deterministic" => value.is_boolean(),
        _ => true,
    };
    match result.metadata.iter().find(|(key, value)| !fits(key, value)) {
        Some((key, _)) => Err(ReadError::new(format!("metadata.{key} has the wrong type"))),
        None => Ok(()),
    }
}

/// Does what [`read`] does, and refuses a result of another phase.
pub fn read_for(phase: Phase, bytes: &[u8]) -> Result<EvaluatorResult, ReadError> {
    read(bytes)?.of_phase(phase)
}

/// Reads a word of the schema, such as a phase or a severity, with a suggestion if it is misspelled.
pub fn word<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, ReadError> {
    let word = Value::from(text.trim().to_lowercase().replace('-', "_"));
    T::deserialize(word).map_err(|error| crate::suggest::from_serde(&error.to_string()))
}
