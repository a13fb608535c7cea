//! Finds the scale and the pass mark of a rubric in the sentences in which its author states them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{dialect::number, outline::Outline};
use crate::pattern;

/// This matches a number, with its denominator or per cent sign if it has one, as in `7,5`, `7/10` or `75%`.
const MARK: &str = r"(?<mark>[0-9]+(?:[.,][0-9]+)?)[\s*_`]*(?:(?:/|out of)\s*(?<of>[0-9]+)|(?<percent>%))?";
const AT_LEAST: &str = r"(?:>=|≥|at least|must reach|must be)[\s*_`]*";

static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"pass(?:ing)?[\s_-]+(?:threshold|score|mark|bar)|passes at|^[\s#>*_-]*(?:threshold|seuil|umbral|limiar|schwelle|порог)(?:[^0-9:=：|]{0,30}[:=：|]|[\s*_`]*(?:\([^)]*\))?[\s*_`]*(?:[:=：|]|is|of|$))|通[过過][阈閾门門线線分]|[及合]格[线線分点ラ]|(?:통과|합격)\s*(?:기준|점수)";
    pattern(&format!("(?i){label}"))
});
static STATED: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^[^0-9]{{0,40}}{MARK}")));
/// This matches numbers that are no pass mark, such as `1-10` and `sprint 2`.
static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:[01]\s*(?:[-–—~]|to)\s*(?:100|10|5)|(?:sprint|round|phase) [0-9]+)\b")
});
static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
    let sum = r"weighted|total|overall|final score|总分|總分|총점";
    pattern(&format!(r"(?i)(?:{sum})[^0-9\n]{{0,30}}?{AT_LEAST}{MARK}"))
});
static ANY_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(MARK));
static FLOOR: LazyLock<Regex> = LazyLock::new(|| {
    let axis = r"(?:single |individual )?(?:axis|axes|categor\w+|dimension|criteri\w+|score)s?";
    let (none_below, all_above) = (
        format!(r"\bno {axis}[a-z ]{{0,20}}(?:below|under|less than|<)[\s*_`]*"),
        format!(r"\b(?:every|each|all) {axis}[a-z ]{{0,12}}{AT_LEAST}"),
    );
    pattern(&format!("(?i)(?:{none_below}|{all_above}){MARK}"))
});
static NAMED_FLOOR: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^[\s*_`]*{AT_LEAST}{MARK}")));
static SCALE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[^0-9.])[01]\s*(?:[-–—~]|to)\s*(100|10|5)(?:[^0-9%]|$)"));
static ABOUT_SCORES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:scor|scale|rated?\b|grade)|分|점"));

/// The lines that state terms for the whole rubric, each with its offset.
pub(super) struct Terms<'a> {
    all: Vec<(usize, &'a str)>,
    /// These belong to no row. A row's own text has numbers of its own.
    general: Vec<(usize, &'a str)>,
}

impl<'a> Terms<'a> {
    pub fn new(outline: &'a Outline, is_in_a_row: impl Fn(usize) -> bool) -> Self {
        let is_kept = |(at, line): &(usize, &str)| {
            !(line.trim().is_empty() || (line.starts_with('|') && is_in_a_row(*at)))
        };
        let all: Vec<_> = outline.prose_lines(0..outline.text.len()).filter(is_kept).collect();
        Self { general: all.iter().copied().filter(|(at, _)| !is_in_a_row(*at)).collect(), all }
    }

    /// Returns the top of the scale. Where several are named, 10 is the one that rows are scored on.
    pub fn top_score(&self) -> Option<u32> {
        let lines = self.general.iter().filter(|(_, line)| ABOUT_SCORES.is_match(line));
        let tops =
            lines.flat_map(|(_, line)| SCALE.captures_iter(line)).filter_map(|found| found[1].parse().ok());
        tops.min_by_key(|top| *top != 10)
    }

    /// Returns the pass mark with the offset of its line. A share such as `75%` is converted to the scale that ends
    /// at `top`.
    pub fn pass_mark(&self, top: u32) -> Option<(usize, f64)> {
        let mut labelled = self.all.iter().enumerate().filter_map(|(index, (at, line))| {
            let number_in =
                |text: &str, pattern: &Regex| mark(&pattern.captures(&RANGE.replace_all(text, ""))?, top);
            let below_heading =
                || number_in(self.all.get(index + 1).filter(|_| line.starts_with('#'))?.1, &ANY_MARK);
            Some((*at, number_in(&line[LABELLED.find(line)?.end()..], &STATED).or_else(below_heading)?))
        });
        let general =
            labelled.clone().find(|(at, _)| self.general.binary_search_by_key(at, |(at, _)| *at).is_ok());
        // With no heading of its own, the mark stands in the last row's section.
        let labelled = general.or_else(|| labelled.rfind(|(_, mark)| *mark <= f64::from(top)));
        // "Total coverage >= 80%" is about something else, as is any sum that is off the scale.
        let compared = |(at, line): &(usize, &str)| {
            let found = COMPARED.captures(line).filter(|found| found.name("percent").is_none())?;
            mark(&found, top).filter(|mark| *mark <= f64::from(top)).map(|mark| (*at, mark))
        };
        let says_pass = |(_, line): &&(usize, &str)| line.to_lowercase().contains("pass");
        labelled
            .or_else(|| self.all.iter().filter(says_pass).find_map(compared))
            .or_else(|| self.general.iter().find_map(compared))
    }

    /// Returns the score that the row `name` must reach whatever the sum is, from "no axis below 5", or from "craft
    /// >= 8" beside the pass mark.
    pub fn floor(&self, name: &str, pass_mark_at: Option<usize>, top: u32) -> Option<f64> {
        let beside = self.all.iter().find(|(at, _)| Some(*at) == pass_mark_at);
        let own = beside.and_then(|(_, line)| {
            mark(&NAMED_FLOOR.captures(line.to_lowercase().split_once(&name.to_lowercase())?.1)?, top)
        });
        let common =
            || self.general.iter().chain(beside).find_map(|(_, line)| mark(&FLOOR.captures(line)?, top));
        own.or_else(common).filter(|floor| *floor <= f64::from(top))
    }
}

fn mark(found: &Captures, top: u32) -> Option<f64> {
    let mark = number(found.name("mark")?.as_str())?;
    let whole = found.name("of").and_then(|of| number(of.as_str())).or(found.name("percent").map(|_| 100.0));
    Some(whole.filter(|whole| *whole > 0.0).map_or(mark, |whole| mark * f64::from(top) / whole))
}
