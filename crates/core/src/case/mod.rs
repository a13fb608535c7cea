//! Code computes the verdict; no model states it.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::{
    assessment::Checked,
    contract::{Contract, Criterion},
    finding::{Effect, Finding},
    review::Review,
    row::{Row, Status},
    verdict::{Gate, Judgement, Verdict},
};

/// A case holds all that is known about one commit.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    pub contract: &'a Contract,
    pub checked: &'a Checked,
    pub review: Option<&'a Review>,
    pub gave_up: bool,
}

impl<'a> Case<'a> {
    /// Returns every finding that stands, earliest layer first.
    pub fn findings(&self) -> Vec<&'a Finding> {
        let unreviewed = self.checked.questions.iter().filter(|_| !self.contract.wants_review());
        let mut findings: Vec<_> = (self.checked.findings.iter())
            .chain(unreviewed.map(|question| &question.unreviewed))
            .chain(self.review.into_iter().flat_map(|review| &review.findings))
            .collect();
        findings.sort_by_key(|finding| (finding.layer, finding.severity));
        findings
    }

    pub fn rows(&self) -> impl Iterator<Item = &'a Row> + use<'a> {
        self.checked.rows.iter().chain(self.review.into_iter().flat_map(|review| &review.rows))
    }

    /// Layer 4 costs money, so it runs only when layers 1 to 3 pass.
    pub fn awaits_review(&self) -> bool {
        self.contract.wants_review()
            && self.review.is_none()
            && !self.gave_up
            && self.checked.findings.iter().all(|finding| finding.effect == Effect::Note)
            && self
                .checked
                .rows
                .iter()
                .all(|row| matches!(row.settled_status(), Status::Pass | Status::NotApplicable))
    }

    pub fn judge(&self) -> Judgement {
        let findings = self.findings();
        let complete = !self.gave_up
            && self.is_covered()
            && !findings.iter().any(|finding| finding.effect.lacks_evidence());
        // Giving up is honest as long as nothing was broken on the way.
        let from_findings =
            findings.iter().filter(|finding| !(self.gave_up && finding.preexisting)).map(|finding| {
                match finding.effect {
                    Effect::Rejects => Verdict::NeedsRemediation,
                    Effect::Attention => Verdict::NeedsAttention,
                    Effect::Unknown | Effect::Unavailable | Effect::Pauses | Effect::Note => Verdict::Pass,
                }
            });
        let rubrics = self.review.map_or(&[][..], |review| &review.rubrics);
        let is_scored = |row: &Row| {
            rubrics.iter().any(|rubric| row.rubric.as_ref() == Some(&rubric.name) && rubric.verdict.is_some())
        };
        let failed_row =
            !self.gave_up && self.rows().any(|row| row.status == Status::Fail && !is_scored(row));
        let verdict = from_findings
            .chain(rubrics.iter().filter_map(|rubric| rubric.verdict))
            .chain(failed_row.then_some(Verdict::NeedsRemediation))
            .fold(if complete { Verdict::Pass } else { Verdict::Blocked }, Verdict::max);
        let gate = if complete && verdict != Verdict::Blocked { Gate::Complete } else { Gate::Incomplete };
        Judgement { verdict, gate }
    }

    /// Returns what the verdict would be if layers 1 to 3 had found nothing.
    pub fn verdict_of_review(&self) -> Verdict {
        let command_row = |criterion: &Criterion| Row {
            id: criterion.id.clone(),
            status: Status::NotApplicable,
            ..Row::default()
        };
        let checked = Checked {
            rows: self.contract.all_checks().map(|(criterion, _)| command_row(criterion)).collect(),
            questions: self.checked.questions.clone(),
            ..Checked::default()
        };
        Case { checked: &checked, gave_up: false, ..*self }.judge().verdict
    }

    /// Every mandatory row is there and settled, and at least one row applies.
    fn is_covered(&self) -> bool {
        let reviewed = self.contract.wants_review();
        let settled: BTreeSet<_> = self.rows().map(|row| row.id.as_str()).collect();
        let questions = self.checked.questions.iter().filter(|_| reviewed).map(|question| &question.id);
        (!reviewed || self.review.is_some())
            && self
                .contract
                .criteria
                .iter()
                .map(|criterion| &criterion.id)
                .chain(questions)
                .all(|id| settled.contains(id.as_str()))
            && self.rows().all(|row| row.settled_status() != Status::Unknown)
            && self.review.iter().flat_map(|review| &review.rubrics).all(|rubric| rubric.unknown == 0)
            && self.rows().any(|row| row.status != Status::NotApplicable)
    }
}
