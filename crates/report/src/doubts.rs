//! Says what a verdict leaves open, and so how much the work needs a person's look.

use std::cmp::Reverse;

use serde::Serialize;
use vouchsafe_core::{
    finding::{Effect, Finding, Severity},
    rule::Rule,
    text::one_line,
};

use crate::view::{View, is_expectation};

/// Ordered from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Concern {
    /// It is true of every such run.
    General,
    /// A kind of evidence is missing.
    Gap,
    /// Something in this very change was seen, and not settled.
    Notable,
    /// What the user asked for, or what the tests ask for, is in question.
    Serious,
}

#[derive(Debug, Serialize)]
pub struct Doubt {
    pub concern: Concern,
    pub text: String,
}

impl View<'_> {
    /// Returns all that was not checked or not settled in this run, the most serious first.
    pub fn doubts(self) -> Vec<Doubt> {
        let mut doubts = self.limits();
        doubts.retain(|doubt| doubt.concern != Concern::General);
        // The chief finding is given as the reason for the verdict.
        for finding in self.findings(|finding| Some(finding) != self.chief_finding()) {
            let length = if matches!(finding.rule(), Rule::LeftOut | Rule::Leftover) { 2000 } else { 300 };
            doubts.extend(
                concern(finding).map(|concern| Doubt { concern, text: one_line(&finding.message, length) }),
            );
        }
        doubts.extend(self.worries().iter().map(|worry| Doubt {
            concern: Concern::Notable,
            text: format!("The evaluator worries: {}", one_line(worry, 300)),
        }));
        doubts.sort_by_key(|doubt| Reverse(doubt.concern));
        doubts
    }

    /// The greater this is, the more the work needs a look. Among equals, the larger change does.
    pub fn need_of_a_look(self) -> impl Ord {
        let mut concerns: Vec<_> = self.doubts().iter().map(|doubt| doubt.concern).collect();
        // The line on the strength of the verdict says this already, so it is not among the doubts.
        let strength = self.case().and_then(|case| case.checked.strength);
        let is_unproven = strength.is_some_and(|it| it.changes_code && (it.failing() == 0 || it.is_hollow));
        concerns.extend(is_unproven.then_some(Concern::Notable));
        concerns.sort_by_key(|concern| Reverse(*concern));
        let lines = self.extras.page.size.map(|size| size.added + size.removed);
        (self.state.landed_on().is_none(), concerns, lines)
    }
}

fn concern(finding: &Finding) -> Option<Concern> {
    match finding.rule() {
        _ if is_expectation(finding) || finding.effect.lacks_evidence() => Some(Concern::Serious),
        _ if finding.passed || finding.effect != Effect::Note => None,
        // These leave nothing open, or stand among the limits.
        Rule::Remark | Rule::UnchangedWork | Rule::OtherEvaluator | Rule::MessageUnchecked => None,
        _ if finding.severity == Severity::Suggestion => Some(Concern::Notable),
        _ => Some(Concern::Serious),
    }
}
