//! Reads checklists, which have pass or fail rows with ids, a declared total, and bands.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::rubric::{RubricRow, Rule};

use super::{
    dialect::{Draft, guidance, number},
    outline::{Outline, Table, key, plain},
};
use crate::{error::ReadError, pattern};

const DEFAULT_ATTENTION_FROM: f64 = 0.8;

static TOTAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)total\s+criteria[\s*_]*[:：=][\s*_]*([0-9]+)"));
static MOOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[*_(]*\bN/A\s+if\b[*_:]*"));
static FIRST_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([0-9]+(?:[.,][0-9]+)?)\s*(?:[-–—]\s*[0-9]+\s*)?(%)?"));

pub(super) fn read(outline: &Outline) -> Option<Result<Draft, ReadError>> {
    let is_rows = |table: &&Table| {
        table.column(&["id", "no"]) == Some(0)
            && table.column(&["pass if", "pass when", "passes if", "passes when", "pass condition"]).is_some()
    };
    let tables: Vec<_> = outline.tables.iter().filter(is_rows).collect();
    (!tables.is_empty()).then(|| draft(outline, &tables))
}

fn draft(outline: &Outline, tables: &[&Table]) -> Result<Draft, ReadError> {
    let mut rows = Vec::new();
    for (at, cells) in tables.iter().flat_map(|table| &table.rows) {
        let row = row(cells).ok_or_else(|| {
            outline
                .error_at(*at, "this row does not say when it passes")
                .with_hint("write `| id | criterion | pass if |`")
        })?;
        rows.push((*at, row));
    }
    if rows.is_empty() {
        return Err(outline
            .error_at(tables[0].span.start, "the checklist has no rows")
            .with_hint("add some"));
    }
    let mut lines = outline.prose_lines(0..outline.text.len());
    if let Some((at, total)) = lines.find_map(|(at, line)| Some((at, TOTAL.captures(line)?.get(1)?.as_str())))
        && total.parse() != Ok(rows.len())
    {
        let message = format!("it declares a total of {total} criteria, but has {} rows", rows.len());
        return Err(outline.error_at(at, message).with_hint("correct the total and its bands, or the rows"));
    }
    let (attention_from, warnings) = bands(outline, rows.len())?;
    let mut used: Vec<_> = tables.iter().map(|table| table.span.clone()).collect();
    used.extend(outline.section("scoring").map(|section| section.span.clone()));
    Ok(Draft { rule: Rule::Checklist { attention_from }, rows, guidance: guidance(outline, used), warnings })
}

fn row(cells: &[String]) -> Option<RubricRow> {
    let [id, names @ .., condition] = cells else { return None };
    if condition.is_empty() || names.is_empty() {
        return None;
    }
    let (condition, moot_if) = match MOOT.find(condition) {
        Some(found) => (&condition[..found.start()], Some(plain(&condition[found.end()..]).to_owned())),
        None => (condition.as_str(), None),
    };
    Some(RubricRow {
        id: plain(id).to_owned(),
        text: format!("{}: {}", names.join(": "), condition.trim()),
        moot_if,
        ..RubricRow::default()
    })
}

/// Returns the share of rows at which the attention band starts. Counts become shares, since N can change.
fn bands(outline: &Outline, total: usize) -> Result<(f64, Vec<String>), ReadError> {
    let Some(table) = outline.tables.iter().find(|table| table.column(&["verdict"]) == Some(1)) else {
        return Ok((DEFAULT_ATTENTION_FROM, Vec::new()));
    };
    let band = |verdict: &str| {
        table.rows.iter().find(|(_, cells)| cells.get(1).is_some_and(|cell| key(cell).starts_with(verdict)))
    };
    let floor = |condition: &str| {
        let found = FIRST_NUMBER.captures(condition)?;
        Some(match number(&found[1])? {
            percent if found.get(2).is_some() => percent / 100.0,
            share if share < 1.0 => share,
            count => count / total as f64,
        })
    };
    let mut warnings = Vec::new();
    if band("pass").and_then(|(_, cells)| floor(&cells[0])).is_some_and(|floor| floor > 0.0 && floor < 1.0) {
        warnings.push(
            "its PASS band allows failed rows, but PASS needs every row; rule rows N/A instead".to_owned(),
        );
    }
    let Some((at, cells)) = band("needs attention") else { return Ok((1.0, warnings)) };
    let from = floor(&cells[0]).filter(|floor| *floor <= 1.0).ok_or_else(|| {
        (outline
            .error_at(*at, format!("cannot tell where the band `{}` starts among {total} rows", cells[0])))
        .with_hint("write it as `X >= 0.8 N`, `80%` or a range of rows such as `13-14`")
    })?;
    Ok((from, warnings))
}
