//! Scores each rubric by its own rule.

use std::fmt::Write;

use super::{Change, Rubric, RubricRow, Rule};
use crate::{
    review::RubricScore,
    row::{Row, Status},
    verdict::Verdict,
};

/// Keeps sums of decimal weights from missing a threshold that they meet on paper.
const ROUNDING: f64 = 1e-9;

/// A score this far below its threshold, as a share of the scale, is still in the attention band.
const ATTENTION_SHORTFALL: f64 = 0.2;

/// Pairs a row of the rubric with the evaluator's answer.
struct Answered<'a> {
    row: &'a RubricRow,
    status: Status,
    score: Option<f64>,
}

impl Rubric {
    /// Scores `results`, which may hold other rows too. A row that is not there is UNKNOWN.
    pub fn score(&self, results: &[Row]) -> RubricScore {
        let (critical, counted): (Vec<_>, Vec<_>) =
            self.answered(results).partition(|answer| answer.row.critical);
        let with = |rows: &[Answered], status| rows.iter().filter(|answer| answer.status == status).count();
        let (n, failed) = (counted.len(), with(&counted, Status::Fail));
        let critical_failures = with(&critical, Status::Fail);
        let unknown = with(&counted, Status::Unknown) + with(&critical, Status::Unknown);
        let mean = self.weighted_mean(results);

        let band = match self.rule {
            _ if critical_failures > 0 => Verdict::NeedsRemediation,
            Rule::Weighted { pass_at } if mean.is_some_and(|mean| mean + ROUNDING < pass_at) => {
                Verdict::NeedsRemediation
            }
            _ if failed == 0 => Verdict::Pass,
            // UNKNOWN rows are not failures, so they do not push the result into a lower band.
            Rule::Checklist { attention_from }
                if (n - failed) as f64 + ROUNDING >= attention_from * n as f64 =>
            {
                Verdict::NeedsAttention
            }
            Rule::Checklist { .. } => Verdict::NeedsRemediation,
            _ if counted.iter().all(|answer| answer.status != Status::Fail || answer.is_near_miss()) => {
                Verdict::NeedsAttention
            }
            _ => Verdict::NeedsRemediation,
        };
        let verdict = band.max(if unknown > 0 { Verdict::Blocked } else { Verdict::Pass });

        let mut arithmetic = self.count_of_rows();
        let _ = match (unknown, n) {
            (0, 0) => write!(arithmetic, "; N/A"),
            (0, _) => write!(arithmetic, "; {}/{n} passed", n - failed),
            _ => write!(arithmetic, "; {unknown} UNKNOWN and {failed} failed, so no score"),
        };
        if let (Rule::Weighted { pass_at }, Some(mean)) = (self.rule, mean) {
            let _ = write!(arithmetic, "; weighted sum {mean:.2}, needs {pass_at}");
        }
        if critical_failures > 0 {
            let _ = write!(arithmetic, "; {}", crate::text::count(critical_failures, "critical failure"));
        }
        RubricScore {
            name: self.name.clone(),
            hash: self.hash.clone(),
            verdict: (n > 0 || verdict != Verdict::Pass).then_some(verdict),
            unknown,
            arithmetic,
        }
    }

    /// Returns the ids of the rows that pull a weighted sum below its threshold.
    pub fn dragging_rows(&self, results: &[Row]) -> Vec<String> {
        let Rule::Weighted { pass_at } = self.rule else { return Vec::new() };
        if self.weighted_mean(results).is_none_or(|mean| mean + ROUNDING >= pass_at) {
            return Vec::new();
        }
        let low = self.answered(results).filter(|answer| answer.score.is_some_and(|score| score < pass_at));
        low.map(|answer| self.row_id(answer.row)).collect()
    }

    /// Explains how N was counted.
    fn count_of_rows(&self) -> String {
        let counted = || self.rows.iter().filter(|row| !row.critical);
        let extra = counted().filter(|row| row.change == Some(Change::Added)).count();
        let ruled_out = counted().filter(|row| row.ruled_out().is_some()).count();
        let all = counted().count();
        format!("N = {} rows - {ruled_out} N/A + {extra} extra = {}", all - extra, all - ruled_out)
    }

    fn answered<'a>(&'a self, results: &'a [Row]) -> impl Iterator<Item = Answered<'a>> {
        self.rows.iter().filter(|row| row.ruled_out().is_none()).map(|row| {
            let id = self.row_id(row);
            let result = results.iter().find(|result| result.id == id);
            let score = result.and_then(|result| result.score).map(|score| score.value);
            let status = match (result.map(Row::settled_status), row.scale) {
                (Some(Status::Fail), _) => Status::Fail,
                (Some(Status::Pass), None) => Status::Pass,
                (Some(Status::Pass), Some(scale)) => match score.filter(|score| scale.holds(*score)) {
                    Some(score) if scale.threshold.is_some_and(|needed| score < needed) => Status::Fail,
                    Some(_) => Status::Pass,
                    None => Status::Unknown,
                },
                // Only the contract rules a row out.
                (Some(Status::Unknown | Status::NotApplicable) | None, _) => Status::Unknown,
            };
            Answered { row, status, score: score.filter(|_| status != Status::Unknown) }
        })
    }

    /// Returns `None` while a weighted row has no score. Rows that are ruled out give up their weight.
    fn weighted_mean(&self, results: &[Row]) -> Option<f64> {
        let (mut sum, mut weights) = (0.0, 0.0);
        for answer in self.answered(results) {
            if let Some(weight) = answer.row.weight {
                sum += weight * answer.score?;
                weights += weight;
            }
        }
        (weights > 0.0).then(|| sum / weights)
    }
}

impl Answered<'_> {
    fn is_near_miss(&self) -> bool {
        self.row.scale.zip(self.score).is_some_and(|(scale, score)| {
            scale.threshold.unwrap_or(0.0) - score <= ATTENTION_SHORTFALL * f64::from(scale.max) + ROUNDING
        })
    }
}
