//! Reads the dialects in which every row has a scale and a threshold: thresholds (1-10) and axes (1-5).

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::{
    rubric::{RubricRow, Rule, Scale},
    text::slug,
};

use super::{
    dialect::{Draft, guidance, number, row_name},
    outline::{Outline, Section, key, plain},
    terms::Terms,
};
use crate::{error::ReadError, pattern};

const TOP_OF_AN_AXIS: u32 = 5;

static THRESHOLD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[\s*_+•-]*threshold[\s*_]*[:：][\s*_]*(.*)$"));
/// This matches `7`, `>= 7.5` and `7 out of 10`.
static OUT_OF_TEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:>=|≥)?\s*([0-9]+(?:[.,][0-9]+)?)(?:[\s*_]*(?:/|out of)\s*10\b|[\s*_.]*$)")
});
static NAMED_WEIGHT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\(\s*weight\W*(?:high|medium|low)\s*\)"));
static ANY_WEIGHT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\(\s*weight[^)]*\)"));

pub(super) fn read_thresholds(outline: &Outline) -> Option<Result<Draft, ReadError>> {
    let section = outline.section("criteria")?;
    let criteria = outline.children(section);
    let in_dialect = |criterion: &&Section| {
        NAMED_WEIGHT.is_match(&criterion.title) || threshold_line(outline, criterion).is_some()
    };
    if !criteria.iter().any(in_dialect) {
        return None;
    }
    let missing =
        ["Applies To", "Scoring Guide"].into_iter().filter(|title| outline.section(&key(title)).is_none());
    let warnings = missing.map(|title| format!("it has no `## {title}` section")).collect();
    let rows = criteria.iter().map(|criterion| threshold_row(outline, criterion)).collect::<Result<_, _>>();
    let guidance = guidance(outline, vec![section.span.clone()]);
    Some(rows.map(|rows| Draft { rule: Rule::Thresholds, rows, guidance, warnings }))
}

fn threshold_line<'a>(outline: &'a Outline, criterion: &Section) -> Option<(usize, &'a str)> {
    (outline.prose_lines(criterion.body()))
        .find_map(|(at, line)| Some((at, THRESHOLD.captures(line)?.get(1)?.as_str())))
}

fn threshold_row(outline: &Outline, criterion: &Section) -> Result<(usize, RubricRow), ReadError> {
    let hint = "give each criterion a line such as `Threshold: 7/10`";
    let title = ANY_WEIGHT.replace(&criterion.title, "");
    let name = row_name(&title);
    let (at, value) = threshold_line(outline, criterion).ok_or_else(|| {
        outline
            .error_at(criterion.span.start, format!("the criterion {name} has no threshold"))
            .with_hint(hint)
    })?;
    let threshold = (OUT_OF_TEN.captures(value).and_then(|found| number(&found[1])))
        .filter(|threshold| (1.0..=10.0).contains(threshold))
        .ok_or_else(|| {
            let message = format!("the threshold of {name} is `{}`, not 1/10 to 10/10", value.trim());
            outline.error_at(at, message).with_hint(hint)
        })?;
    let lines = outline.body(criterion).lines().map(str::trim_end);
    let prose: Vec<_> = lines.filter(|line| !line.is_empty() && !THRESHOLD.is_match(line)).collect();
    let row = RubricRow {
        id: slug(name),
        text: format!("{name}. {}", prose.join("\n")).trim().to_owned(),
        scale: Some(Scale { min: 1, max: 10, threshold: Some(threshold) }),
        ..RubricRow::default()
    };
    Ok((criterion.span.start, row))
}

/// A threshold in the file itself wins over the project's `threshold`.
pub(super) fn read_axes(outline: &Outline, threshold: f64) -> Option<Result<Draft, ReadError>> {
    let table = outline.tables.iter().find(|table| table.column(&["axis", "axes"]) == Some(0))?;
    let terms = Terms::new(outline, |at| table.span.contains(&at));
    if terms.top_score().is_some_and(|top| top != TOP_OF_AN_AXIS) {
        return None;
    }
    let threshold = match terms.pass_mark(TOP_OF_AN_AXIS) {
        None => threshold,
        Some((_, own)) if (1.0..=f64::from(TOP_OF_AN_AXIS)).contains(&own) => own,
        Some((at, own)) => {
            let error =
                outline.error_at(at, format!("the pass threshold {own} is not from 1 to {TOP_OF_AN_AXIS}"));
            return Some(Err(error.with_hint("write it as `pass_threshold: 4`")));
        }
    };
    if table.rows.is_empty() {
        let error = outline.error_at(table.span.start, "the table of axes has no rows");
        return Some(Err(error.with_hint("add a row for each axis")));
    }
    let row = |(at, cells): &(usize, Vec<String>)| {
        let row = RubricRow {
            id: plain(&cells[0]).split_whitespace().collect::<Vec<_>>().join("_"),
            text: cells[1..].join(" "),
            scale: Some(Scale { min: 1, max: TOP_OF_AN_AXIS, threshold: Some(threshold) }),
            ..RubricRow::default()
        };
        (*at, row)
    };
    Some(Ok(Draft {
        rule: Rule::Axes,
        rows: table.rows.iter().map(row).collect(),
        guidance: guidance(outline, vec![table.span.clone()]),
        warnings: Vec::new(),
    }))
}
