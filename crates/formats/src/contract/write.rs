//! Writes a contract as Markdown that reads back the same.

use serde_json::{Value, json};
use vouchsafe_core::{
    contract::{Check, Contract, Criterion, Scenario},
    text::{code_span, fenced},
};

use super::{criteria, front_matter};
use crate::error::ReadError;

pub fn write(contract: &Contract) -> String {
    let paths = |globs: &[String]| globs.iter().map(|glob| format!("- {}\n", code_span(glob))).collect();
    let sections: [(&str, String); 5] = [
        ("Objective", contract.objective.clone()),
        ("Authorized paths", paths(&contract.authorized)),
        ("Forbidden paths", paths(&contract.forbidden)),
        ("Acceptance criteria", contract.criteria.iter().map(criterion).collect()),
        ("Scenarios", contract.scenarios.iter().map(scenario).collect()),
    ];
    let mut text = format!("{}# {}\n", keys(contract), contract.title);
    for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        text += &format!("\n## {heading}\n{}\n", body.trim_end());
    }
    match contract.context.trim() {
        "" => text,
        context if context.starts_with("## ") => format!("{text}\n{context}\n"),
        context => format!("{text}\n## Notes\n{context}\n"),
    }
}

/// Sets one key of the front matter, or with null removes it, and leaves the rest of `text` as it is.
pub fn with_key(text: &str, key: &str, value: &Value) -> Result<String, ReadError> {
    let (yaml, body) = front_matter::split(&crate::text::as_meant(text))?;
    let mut in_key = false;
    let others = yaml.trim_start_matches('\n').lines().filter(|line| {
        in_key = line.split_once(':').is_some_and(|(name, _)| front_matter::key_name(name) == key)
            || (in_key && (line.is_empty() || line.starts_with([' ', '-'])));
        !in_key
    });
    let others: String = others.map(|line| format!("{line}\n")).collect();
    let own = if value.is_null() { String::new() } else { entry(key, value) };
    Ok(format!("---\n{own}{others}---\n{}\n", body.trim()))
}

fn keys(contract: &Contract) -> String {
    let (own, default) = (json!(contract), json!(Contract::default()));
    let set = front_matter::KEYS.iter().filter(|(key, _)| own[key] != default[key]);
    let entries: String = set.map(|(key, _)| entry(key, &own[key])).collect();
    if entries.is_empty() { entries } else { format!("---\n{entries}---\n") }
}

fn entry(key: &str, value: &Value) -> String {
    match value {
        Value::Object(map) => {
            let set = map.iter().filter(|(_, value)| !value.is_null());
            let inner: String = set.map(|(key, value)| entry(&scalar(&json!(key)), value)).collect();
            format!("{key}:\n{}", indented(&inner, "  "))
        }
        Value::Array(values) => {
            format!("{key}: [{}]\n", values.iter().map(scalar).collect::<Vec<_>>().join(", "))
        }
        _ => format!("{key}: {}\n", scalar(value)),
    }
}

/// A value is written plain where YAML cannot take it for anything else, and otherwise as JSON, which YAML
/// includes.
fn scalar(value: &Value) -> String {
    const YAML_WORDS: &[&str] = &["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = |text: &&str| {
        text.starts_with(char::is_alphabetic)
            && !text.ends_with(' ')
            && text.chars().all(|c| c.is_alphanumeric() || " -_./".contains(c))
            && !YAML_WORDS.contains(&text.to_lowercase().as_str())
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), str::to_owned)
}

fn criterion(criterion: &Criterion) -> String {
    let Criterion { id, text, check, .. } = criterion;
    let (first, details) = text.split_once('\n').unwrap_or((text, ""));
    let plain = format!("{id} {first}");
    let first = if criteria::split_id(&plain).0 == *id { plain } else { format!("{id}: {first}") };
    let mut nested = indented(details, "");
    if let Some(check) = check {
        if criteria::criterion(&first, 0).check.is_none() {
            nested += &run_item(check);
        }
        let (own, default) = (json!(check), json!(Check::default()));
        for (name, _) in criteria::OPTIONS.iter().filter(|(name, _)| own[name] != default[name]) {
            nested += &format!("- {name}: {}\n", option(&own[name]));
        }
    }
    if let Some(needs) = criterion.evidence {
        nested += &format!("- evidence: {needs}\n");
    }
    format!("- [{}] {first}\n{}", if criterion.ticked { 'x' } else { ' ' }, indented(&nested, "  "))
}

fn option(value: &Value) -> String {
    match value {
        Value::String(text) => code_span(text),
        Value::Array(values) if values.is_empty() => "true".to_owned(),
        Value::Array(values) => values.iter().map(option).collect::<Vec<_>>().join(", "),
        _ => value.to_string(),
    }
}

fn run_item(check: &Check) -> String {
    match check.expected_exit {
        0 if check.command.contains('\n') => format!("- run:\n{}", indented(&fenced(&check.command), "  ")),
        0 => format!("- run: {}\n", code_span(&check.command)),
        code => format!("- run: {} exits {code}\n", code_span(&check.command)),
    }
}

fn scenario(scenario: &Scenario) -> String {
    let Scenario { id, title, text, .. } = scenario;
    let persistent = if scenario.persistent { " (persistent)" } else { "" };
    let ruled_out = scenario.not_applicable.as_ref().map(|reason| format!(": N/A — {reason}"));
    format!("\n### {id} {title}{persistent}{}\n{}", ruled_out.unwrap_or_default(), indented(text, ""))
}

fn indented(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{line}\n")).collect()
}
