//! Weighted sums. Models write these files, so weights and the threshold are found in many shapes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::{
    rubric::{RubricRow, Rule, Scale},
    text::slug,
};

use super::{
    Draft, guidance, number,
    outline::{Outline, key, plain},
    row_name,
};
use crate::error::ReadError;

const DEFAULT_PASS_AT: f64 = 7.0;
const WEIGHT_WORDS: [&str; 5] = ["weight", "权重", "權重", "가중치", "重み"];

static WEIGHT: LazyLock<Regex> = LazyLock::new(|| {
    let words = WEIGHT_WORDS.join("|");
    Regex::new(&format!(r"(?i)(?:{words})[\s*_:：=×x]*([0-9]*[.,]?[0-9]+)|[(（]\s*([0-9]+)\s*%"))
        .expect("valid")
});
static PASS_AT: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"pass(?:ing)?[\s_-]*(?:threshold|score|mark)|^[\s#*_-]*threshold|通过阈值|通过线|及格线";
    Regex::new(&format!(r"(?i)(?:{label})[^0-9\n]{{0,40}}([0-9]+(?:[.,][0-9]+)?)?")).expect("valid")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]*[.,]?[0-9]+").expect("valid"));
static FROM_ZERO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[^0-9.])0\s*(?:[-–—~]|to)\s*[0-9]").expect("valid"));

struct Axis {
    name: String,
    weight: f64,
    text: String,
    span: Range<usize>,
}

pub(super) fn read(outline: &Outline) -> Option<Result<Draft, ReadError>> {
    let axes = [from_headings(outline), from_table(outline)].into_iter().rev().max_by_key(Vec::len)?;
    (axes.len() >= 2).then(|| draft(outline, axes))
}

fn draft(outline: &Outline, axes: Vec<Axis>) -> Result<Draft, ReadError> {
    let mut warnings = Vec::new();
    let total: f64 = axes.iter().map(|axis| axis.weight).sum();
    if total <= 0.0 {
        return Err(outline
            .error_at(axes[0].span.start, "every weight is 0")
            .with_hint("make them add up to 1"));
    }
    if (total - 1.0).abs() > 0.011 && (total - 100.0).abs() > 1.1 {
        warnings.push(format!("its weights add up to {total:.2}, so each is divided by that"));
    }
    let pass_at = match pass_at(outline) {
        Some((_, pass_at)) if (1.0..=10.0).contains(&pass_at) => pass_at,
        Some((at, pass_at)) => {
            let error =
                outline.error_at(at, format!("the pass threshold {pass_at} is not on the scale of 1 to 10"));
            return Err(error.with_hint("write it as `Pass threshold: 7.5`"));
        }
        None => {
            warnings.push(format!("it names no pass threshold, so {DEFAULT_PASS_AT} is used"));
            DEFAULT_PASS_AT
        }
    };
    let scale = Scale { min: (!FROM_ZERO.is_match(&outline.text)).into(), max: 10, threshold: None };
    let guidance = guidance(outline, axes.iter().map(|axis| axis.span.clone()).collect());
    let row = |axis: Axis| {
        let row = RubricRow {
            id: slug(&axis.name),
            text: format!("{}. {}", axis.name, axis.text).trim().to_owned(),
            scale: Some(scale),
            weight: Some(axis.weight / total),
            ..RubricRow::default()
        };
        (axis.span.start, row)
    };
    Ok(Draft {
        rule: Rule::Weighted { pass_at },
        rows: axes.into_iter().map(row).collect(),
        guidance,
        warnings,
    })
}

/// The number follows its label, or is on the next line when the label is a heading.
fn pass_at(outline: &Outline) -> Option<(usize, f64)> {
    let lines: Vec<_> =
        outline.prose_lines(0..outline.text.len()).filter(|(_, line)| !line.trim().is_empty()).collect();
    lines.iter().enumerate().find_map(|(index, (at, line))| {
        let value = match PASS_AT.captures(line)?.get(1) {
            None if line.starts_with('#') => NUMBER.find(lines.get(index + 1)?.1),
            value => value,
        };
        Some((*at, number(value?.as_str())?))
    })
}

fn from_headings(outline: &Outline) -> Vec<Axis> {
    let mut axes = Vec::<Axis>::new();
    for section in &outline.sections {
        let Some(found) = WEIGHT.captures(&section.title) else { continue };
        let weight = found.get(1).or(found.get(2)).and_then(|weight| number(weight.as_str()));
        let is_nested = axes.last().is_some_and(|outer| outer.span.contains(&section.span.start));
        if let Some(weight) = weight.filter(|_| !is_nested) {
            let before = &section.title[..found.get_match().start()];
            let name = before.split(['(', '（']).next().unwrap_or(before);
            let name = row_name(name.trim_end_matches([' ', '-', '–', '—', ':', ','])).to_owned();
            axes.push(Axis {
                name,
                weight,
                text: outline.body(section).to_owned(),
                span: section.span.clone(),
            });
        }
    }
    axes
}

fn from_table(outline: &Outline) -> Vec<Axis> {
    let found = outline.tables.iter().find_map(|table| Some((table, table.column(&WEIGHT_WORDS)?)));
    let Some((table, weight_column)) = found else { return Vec::new() };
    let name_column = usize::from(table.header[0] == "id" || weight_column == 0);
    let axis = |(at, cells): &(usize, Vec<String>)| {
        let name = row_name(cells.get(name_column)?).to_owned();
        let weight = number(NUMBER.find(cells.get(weight_column)?)?.as_str())?;
        let title = key(&name);
        if matches!(title.as_str(), "" | "total" | "sum") {
            return None;
        }
        let section = outline.section(&title).filter(|section| !section.span.contains(at));
        let others =
            cells.iter().enumerate().filter(|(column, _)| *column > name_column && *column != weight_column);
        let parts = others.map(|(_, cell)| plain(cell)).chain(section.map(|section| outline.body(section)));
        let span = section.map_or(*at..at + 1, |section| section.span.clone());
        Some(Axis { name, weight, text: parts.collect::<Vec<_>>().join("\n"), span })
    };
    table.rows.iter().filter_map(axis).collect()
}
