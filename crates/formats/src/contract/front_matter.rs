//! Reads the YAML block that may open a contract.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use vouchsafe_core::contract::Contract;

use super::{counting::flag, validate};
use crate::{error::ReadError, limits::check_count, suggest};

/// The newest version of the format.
pub const VERSION: u64 = 1;

/// Stores a key's value, or says what the value should have been.
type Setter = fn(&mut Contract, &Value) -> Result<(), String>;

/// To add a key, add a line. The writer reads the field of the same name.
pub const KEYS: &[(&str, Setter)] = &[
    ("version", |_, value| version(value)),
    ("id", |contract, value| text(value).map(|id| contract.id = Some(id))),
    ("plan", |contract, value| text(value).map(|plan| contract.plan = Some(plan))),
    ("revision", |contract, value| typed(value).map(|revision| contract.revision = Some(revision))),
    ("done", |contract, value| typed(value).map(|done| contract.done = done)),
    ("depends_on", |contract, value| list(value).map(|ids| contract.depends_on = ids)),
    ("rubrics", |contract, value| list(value).map(|names| contract.rubrics = Some(names))),
    ("max_cycles", |contract, value| typed(value).map(|cycles| contract.max_cycles = Some(cycles))),
    ("setup", |contract, value| list(value).map(|commands| contract.setup = Some(commands))),
    ("pass_env", |contract, value| list(value).map(|names| contract.pass_env = names)),
    ("fallback_generator", |contract, value| {
        text(value).map(|name| contract.fallback_generator = Some(name))
    }),
    ("stronger_generator", |contract, value| {
        text(value).map(|name| contract.stronger_generator = Some(name))
    }),
    ("stronger_from_cycle", |contract, value| {
        typed(value).map(|cycle| contract.stronger_from_cycle = Some(cycle))
    }),
    ("may_change_tests", |contract, value| list(value).map(|globs| contract.may_change_tests = globs)),
    ("require_failing_test", |contract, value| {
        typed(value).map(|wanted| contract.require_failing_test = Some(wanted))
    }),
    ("allow_flaky", |contract, value| flaky(value).map(|tests| contract.allow_flaky = tests)),
    ("services", |contract, value| typed(value).map(|services| contract.services = services)),
    ("deliverable", |contract, value| text(value).map(|path| contract.deliverable = Some(path))),
    ("extra_rows", |contract, value| by_row(value).map(|rows| contract.review.extra_rows = rows)),
    ("not_applicable", |contract, value| by_row(value).map(|rows| contract.review.not_applicable = rows)),
    ("adapted_rows", |contract, value| by_row(value).map(|rows| contract.review.adapted_rows = rows)),
    ("guides", |contract, value| list(value).map(|names| contract.review.guides = Some(names))),
    ("other_family", |contract, value| typed(value).map(|wanted| contract.review.other_family = wanted)),
    ("panel", |contract, value| list(value).map(|names| contract.review.panel = names)),
];

/// Returns the rest of the file, with the block blanked so that lines keep their numbers.
pub fn read(text: &str, contract: &mut Contract) -> Result<String, ReadError> {
    let (yaml, body) = split(text)?;
    let yaml = yaml.replace(crate::text::NO_BREAK_SPACES, " ");
    for (key, value) in parse(&yaml)? {
        let is_its_line = |line: &str| line.trim_start_matches([' ', '"', '\'']).starts_with(&key);
        let line = yaml.lines().position(is_its_line).map_or(1, |index| index as u32 + 1);
        let name = key_name(&key);
        let Some((_, set)) = KEYS.iter().find(|(known, _)| *known == name) else {
            let known: Vec<_> = KEYS.iter().map(|(known, _)| *known).collect();
            return Err(suggest::unknown("key", &key, &known).at(line));
        };
        let entries = value.as_array().map(Vec::len).or(value.as_object().map(Map::len));
        check_count(&format!("entries in `{key}`"), entries.unwrap_or(1)).map_err(|error| error.at(line))?;
        if !value.is_null() {
            set(contract, &value)
                .map_err(|problem| ReadError::new(format!("`{key}`: {problem}")).at(line))?;
            validate::keys(contract).map_err(|error| error.at(line))?;
        }
    }
    Ok(body)
}

/// Returns the name that `KEYS` has for a key as it was written: `"Pass-Env"` gives `pass_env`.
pub fn key_name(written: &str) -> String {
    written.trim_end().trim_matches(['"', '\'']).to_lowercase().replace('-', "_")
}

/// Returns the block and the rest, each with the other's lines blank.
pub fn split(text: &str) -> Result<(String, String), ReadError> {
    let lines: Vec<&str> = text.lines().collect();
    let first = lines.iter().position(|line| !line.trim().is_empty());
    let Some(first) = first.filter(|first| lines[*first].trim() == "---") else {
        return Ok((String::new(), text.to_owned()));
    };
    let Some(length) = lines[first + 1..].iter().position(|line| matches!(line.trim_end(), "---" | "..."))
    else {
        return Err(ReadError::new("the front matter is never closed")
            .at(first as u32 + 1)
            .with_hint("end it with a line that holds only ---"));
    };
    let last = first + 1 + length;
    let yaml = "\n".repeat(first + 1) + &lines[first + 1..last].join("\n");
    Ok((yaml, "\n".repeat(last + 1) + &lines[last + 1..].join("\n")))
}

pub fn parse(yaml: &str) -> Result<Map<String, Value>, ReadError> {
    if crate::text::is_blank_yaml(yaml) {
        return Ok(Map::new());
    }
    serde_saphyr::from_str(yaml).map_err(|error| {
        let message = error.without_snippet().to_string();
        ReadError::new(format!(
            "the front matter is not valid YAML: {}",
            message.lines().next().unwrap_or("")
        ))
        .at(error.location().map_or(1, |location| location.line() as u32))
        .with_hint("write each line as `key: value`, and quote values that start with * or hold a colon")
    })
}

fn version(value: &Value) -> Result<(), String> {
    match typed(value)? {
        1..=VERSION => Ok(()),
        other => Err(format!("this vouchsafe reads version {VERSION}, not {other}; a newer one may")),
    }
}

pub fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("expected text, found {value}; put it in quotes if it holds a colon")),
    }
}

/// One value stands for a list of one.
pub fn list(value: &Value) -> Result<Vec<String>, String> {
    match value {
        Value::Array(values) => values.iter().map(text).collect(),
        value => Ok(vec![text(value)?]),
    }
}

/// Reads a map from rubric rows to texts.
fn by_row(value: &Value) -> Result<BTreeMap<String, String>, String> {
    let shape =
        || format!("expected indented lines such as `code-quality:readability: some text`, found {value}");
    let rows = value.as_object().filter(|rows| rows.keys().all(|row| row.contains(':'))).ok_or_else(shape)?;
    rows.iter().map(|(row, value)| Ok((row.clone(), text(value)?))).collect()
}

/// Reads any type that serde can. A number or truth value may be in quotes.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).or_else(|error| {
        value.as_str().and_then(|text| serde_json::from_str(text).ok()).ok_or_else(|| {
            let ReadError { message, hint, .. } = suggest::from_serde(&error.to_string());
            hint.map_or(message.clone(), |hint| format!("{message}; {hint}"))
        })
    })
}

fn flaky(value: &Value) -> Result<Vec<String>, String> {
    let patterns = list(value)?;
    Ok(match patterns.as_slice() {
        [only] => {
            flag(only).map_or(patterns.clone(), |all| all.then(|| "*".to_owned()).into_iter().collect())
        }
        _ => patterns,
    })
}
