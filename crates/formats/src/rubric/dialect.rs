//! Holds what the readers of all dialects share.

use vouchsafe_core::rubric::{RubricRow, Rule};

use super::outline::{self, Outline, Section};
use crate::error::ReadError;

const MAX_ROWS: usize = 200;

/// What the reader of one dialect found.
pub(super) struct Draft {
    pub rule: Rule,
    /// Each row comes with its offset in the file.
    pub rows: Vec<(usize, RubricRow)>,
    pub guidance: String,
    pub warnings: Vec<String>,
}

pub(super) fn check_row_count(rows: usize) -> Result<(), ReadError> {
    if rows > MAX_ROWS {
        return Err(ReadError::new(format!("the rubric has {rows} rows, and the limit is {MAX_ROWS}"))
            .with_hint("split it, and name only the parts that a task needs"));
    }
    Ok(())
}

pub(super) fn critical_section(outline: &Outline) -> Option<&Section> {
    ["critical failure", "disqualif", "automatic fail", "auto fail", "hard gate"]
        .iter()
        .find_map(|name| outline.section(name))
}

/// Returns all that the file says outside its rows, its title and the sections that code acts on.
pub(super) fn guidance(outline: &Outline, mut used: Vec<std::ops::Range<usize>>) -> String {
    let acted_on = [critical_section(outline), outline.section("applies to")];
    used.extend(acted_on.into_iter().flatten().map(|section| section.span.clone()));
    let rest = outline.without(&used);
    let Ok(rest) = Outline::new(&rest) else { return rest };
    let bare = rest.sections.iter().filter(|section| section.level == 1 || rest.body(section).is_empty());
    rest.without(&bare.map(|section| section.span.start..section.body().start).collect::<Vec<_>>())
}

/// Returns a row's name without its number and emphasis.
pub(super) fn row_name(title: &str) -> &str {
    let title = outline::plain(title);
    let unnumbered = title.trim_start_matches(|c: char| c.is_ascii_digit());
    outline::plain(unnumbered.strip_prefix(['.', ')']).unwrap_or(title))
}

/// Reads `7`, `7.5` and `7,5`.
pub(super) fn number(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}
