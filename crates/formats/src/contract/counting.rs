//! Reads the options that say how a criterion's tests are counted.

use vouchsafe_core::contract::{Check, ReportSource};

use crate::outline::code_spans;

/// The values are each in backticks, or else have commas between them.
pub fn values(text: &str) -> Result<Vec<String>, String> {
    let mut values = code_spans(text);
    if values.is_empty() {
        let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        values = inner.split(',').map(|value| value.trim().trim_matches(['"', '\'']).to_owned()).collect();
    }
    values.retain(|value| !value.trim().is_empty());
    if values.is_empty() {
        Err("expected one or more values on this line, each in backticks".to_owned())
    } else {
        Ok(values)
    }
}

pub fn test_report(check: &mut Check, text: &str) -> Result<(), String> {
    for value in values(text)? {
        if !stays_inside(&value) {
            return Err(format!(
                "`{value}` is outside the repository; give a path from its root, or write to $VOUCHSAFE_REPORT"
            ));
        }
        check.test_report.push(value.into());
    }
    if check.test_report.len() > 1 && check.test_report.contains(&ReportSource::Off) {
        return Err("`none` turns counting off, so it cannot stand beside a report".to_owned());
    }
    Ok(())
}

pub fn held_out(check: &mut Check, text: &str) -> Result<(), String> {
    if let Ok(wanted) = flag(text) {
        check.held_out = wanted.then(|| check.held_out.take().unwrap_or_default());
        return Ok(());
    }
    let arrows_inside = text.replace("` -> `", " -> ").replace("` → `", " -> ");
    for entry in values(&arrows_inside)? {
        if let Some((_, to)) = entry.split_once(" -> ").filter(|(_, to)| !stays_inside(to.trim())) {
            return Err(format!("`{to}` is outside the repository; after `->` give a path from its root"));
        }
        check.held_out.get_or_insert_default().push(entry);
    }
    Ok(())
}

fn stays_inside(path: &str) -> bool {
    !path.starts_with('/') && !path.split('/').any(|part| part == ".." || part == ".git")
}

pub fn flag(value: &str) -> Result<bool, String> {
    match value.trim_matches(['`', '.']).to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(format!("expected true or false, found `{value}`")),
    }
}
