//! Reads rubrics in four dialects, and testing guides.

mod checklist;
mod dialect;
mod outline;
mod scaled;
mod terms;
#[cfg(test)]
mod tests;
mod weighted;

use std::collections::BTreeSet;

use vouchsafe_core::{
    id::digest,
    rubric::{Guide, Rubric, RubricRow, Rule},
};

pub use self::outline::MAX_BYTES;
use self::{
    dialect::{Draft, check_row_count, critical_section, number},
    outline::{Outline, key},
};
use crate::error::ReadError;

/// Every axis must reach this, unless the project says otherwise.
pub const DEFAULT_AXIS_THRESHOLD: f64 = 4.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub rubric: Rubric,
    pub warnings: Vec<String>,
}

pub fn read(name: &str, source: &str, axis_threshold: f64) -> Result<Reading, ReadError> {
    let outline = Outline::new(source)?;
    if outline.text.trim().is_empty() {
        return Err(ReadError::new("the rubric is empty")
            .with_hint("`vouchsafe rubric show code-quality --source` prints an example"));
    }
    let mut draft = (checklist::read(&outline))
        .or_else(|| scaled::read_thresholds(&outline))
        .or_else(|| weighted::read(&outline))
        .or_else(|| scaled::read_axes(&outline, axis_threshold))
        .unwrap_or_else(|| Ok(whole(&outline)))?;
    if draft.rule != Rule::Whole {
        draft.rows.extend(critical_rows(&outline));
    }
    check_row_count(draft.rows.len())?;
    let mut seen = BTreeSet::new();
    for (at, row) in &draft.rows {
        if row.id.is_empty() {
            return Err(outline.error_at(*at, "this row has no id or name").with_hint("give it one"));
        }
        if !seen.insert(row.id.to_lowercase()) {
            let error = outline.error_at(*at, format!("the row id {} is repeated", row.id));
            return Err(error.with_hint("give each row its own id"));
        }
    }
    let rubric = Rubric {
        name: name.to_owned(),
        source: None,
        hash: digest(&outline.text),
        applies_to: outline.body_of("applies to"),
        guidance: draft.guidance,
        rule: draft.rule,
        rows: draft.rows.into_iter().map(|(_, row)| row).collect(),
    };
    Ok(Reading { rubric, warnings: draft.warnings })
}

fn whole(outline: &Outline) -> Draft {
    let text = "The work meets every requirement of this rubric.".to_owned();
    Draft {
        rule: Rule::Whole,
        rows: vec![(0, RubricRow { id: "whole".to_owned(), text, ..RubricRow::default() })],
        guidance: outline.text.trim().to_owned(),
        warnings: vec!["it is in no known dialect, so the evaluator gets it whole, as one row".to_owned()],
    }
}

fn critical_rows(outline: &Outline) -> Vec<(usize, RubricRow)> {
    let Some(section) = critical_section(outline) else { return Vec::new() };
    // A gate's items may be worded as what must hold, or as what must not.
    let lead = if key(&section.title).starts_with("hard") {
        "The work clears this gate"
    } else {
        "This does not occur"
    };
    let row = |(index, item): (usize, String)| RubricRow {
        id: format!("critical-{}", index + 1),
        text: format!("{lead}: {item}"),
        critical: true,
        ..RubricRow::default()
    };
    let tables = outline.tables.iter().filter(|table| section.span.contains(&table.span.start));
    let mut items = outline.items(section);
    items.extend(tables.flat_map(|table| &table.rows).map(|(_, cells)| cells.join(": ")));
    let prose = outline.body(section).split_whitespace().collect::<Vec<_>>().join(" ");
    if items.is_empty() && !["", "none"].contains(&key(&prose).as_str()) {
        items.push(prose);
    }
    items.into_iter().enumerate().map(|item| (section.span.start, row(item))).collect()
}

pub fn read_guide(name: &str, source: &str) -> Result<Guide, ReadError> {
    let outline = Outline::new(source)?;
    let required = |title: &str| match outline.body_of(&key(title)) {
        body if body.is_empty() => {
            Err(ReadError::new(format!("the guide has no `## {title}` section, or it is empty"))
                .with_hint("a guide needs Applies To, How To Use and What To Check; Setup is optional"))
        }
        body => Ok(body),
    };
    Ok(Guide {
        name: name.to_owned(),
        source: None,
        hash: digest(&outline.text),
        applies_to: required("Applies To")?,
        setup: outline.body_of("setup"),
        how_to_use: required("How To Use")?,
        what_to_check: required("What To Check")?,
    })
}

/// Tells a guide from a rubric, for a file that could be either.
pub fn is_guide(source: &str) -> bool {
    Outline::new(source).is_ok_and(|outline| {
        ["how to use", "what to check"].iter().any(|name| outline.section(name).is_some())
            && ["criteria", "axes", "scoring"].iter().all(|name| outline.section(name).is_none())
    })
}

/// Reads `pass_threshold` from `.claude/evaluator-library.json`.
pub fn read_axis_threshold(source: &str) -> Result<f64, ReadError> {
    let hint = r#"write it as {"pass_threshold": 4}"#;
    let settings: serde_json::Value = serde_json::from_str(source)
        .map_err(|error| ReadError::new(format!("it is not JSON: {error}")).with_hint(hint))?;
    if !settings.is_object() {
        return Err(ReadError::new("it is not a JSON object").with_hint(hint));
    }
    match &settings["pass_threshold"] {
        serde_json::Value::Null => Ok(DEFAULT_AXIS_THRESHOLD),
        value => (value.as_f64().or_else(|| number(value.as_str()?)))
            .filter(|threshold| (1.0..=5.0).contains(threshold))
            .ok_or_else(|| {
                ReadError::new(format!("pass_threshold is {value}, not a number from 1 to 5")).with_hint(hint)
            }),
    }
}
