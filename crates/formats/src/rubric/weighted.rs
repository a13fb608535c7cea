//! Reads rubrics that are weighted sums. Models write these files, so weights are found in many shapes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::{
    rubric::{RubricRow, Rule, Scale},
    text::slug,
};

use super::{
    dialect::{Draft, check_row_count, guidance, number, row_name},
    outline::{Outline, key, plain},
    terms::Terms,
};
use crate::{error::ReadError, pattern};

const DEFAULT_TOP_SCORE: u32 = 10;
const DEFAULT_PASS_PERCENT: u32 = 70;
const WEIGHT_WORDS: [&str; 10] =
    ["weight", "poids", "peso", "gewicht", "вес", "权重", "權重", "가중치", "重み", "比重"];

/// This matches a number after the word, as in `weight: 0.3`, or a share in brackets or at the end, as in `(30%)`.
static WEIGHT: LazyLock<Regex> = LazyLock::new(|| {
    let named = format!(r"(?:{})[\s*_:：=×x]*([0-9]*[.,]?[0-9]+)", WEIGHT_WORDS.join("|"));
    let bare = r"[(（]\s*([0-9]+)\s*%|[(（][\s×x]*(0[.,][0-9]+)\s*[)）]|[-–—:]\s*([0-9]+)\s*%[\s*_]*$";
    pattern(&format!("(?i){named}|{bare}"))
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]*[.,]?[0-9]+"));
static FROM_ZERO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[^0-9.])0\s*(?:[-–—~]|to)\s*[0-9]"));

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
    check_row_count(axes.len())?;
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
    let terms = Terms::new(outline, |at| axes.iter().any(|axis| axis.span.contains(&at)));
    let max = terms.top_score().unwrap_or(DEFAULT_TOP_SCORE);
    let mark = terms.pass_mark(max);
    let pass_at = match mark {
        Some((_, pass_at)) if (1.0..=f64::from(max)).contains(&pass_at) => pass_at,
        Some((at, pass_at)) => {
            let message = format!("the pass threshold {pass_at} is not on the scale of 1 to {max}");
            return Err(outline.error_at(at, message).with_hint("write it as `Pass threshold: 7.5/10`"));
        }
        None => {
            let pass_at = f64::from(max * DEFAULT_PASS_PERCENT) / 100.0;
            warnings.push(format!("found no pass threshold in it, so {pass_at} is used"));
            pass_at
        }
    };
    let min = (!FROM_ZERO.is_match(&outline.text)).into();
    let guidance = guidance(outline, axes.iter().map(|axis| axis.span.clone()).collect());
    let row = |axis: Axis| {
        let row = RubricRow {
            id: slug(&axis.name),
            text: format!("{}. {}", axis.name, axis.text).trim().to_owned(),
            scale: Some(Scale { min, max, threshold: terms.floor(&axis.name, mark.map(|(at, _)| at), max) }),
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

fn from_headings(outline: &Outline) -> Vec<Axis> {
    let mut axes = Vec::<Axis>::new();
    for section in &outline.sections {
        let Some(found) = WEIGHT.captures(&section.title) else { continue };
        let weight = found.iter().skip(1).flatten().find_map(|weight| number(weight.as_str()));
        let is_nested = axes.last().is_some_and(|outer| outer.span.contains(&section.span.start));
        if let Some(weight) = weight.filter(|weight| !is_nested && *weight != 100.0) {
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
