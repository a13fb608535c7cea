//! Decides what happens when an agent in the user's own session wants to stop.

use serde::{Deserialize, Serialize};

use crate::{
    finding::{Effect, Finding, Severity},
    id::TreeId,
    rule::Rule,
};

/// A turn is blocked this often at most.
pub const MAX_BLOCKS: u32 = 3;
const MAX_REMEMBERED: usize = 100;

/// The base and the work.
pub type Trees = [TreeId; 2];

/// What a session's stops have come to so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stops {
    /// How often the current turn was blocked.
    pub blocks: u32,
    judged: Vec<Judged>,
    /// The user has been told how this work stands.
    told: Option<Trees>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Judged {
    trees: Trees,
    result: Judgement,
}

/// The findings' messages, by what they mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judgement {
    /// The agent caused these.
    pub faults: Vec<String>,
    /// These keep the work from counting as checked, and are not the agent's doing.
    pub gaps: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Silent,
    Block,
    Tell(Judgement),
}

/// Whether a finding says that a test of the base was deleted, skipped or edited.
pub fn is_about_old_test(finding: &Finding) -> bool {
    use Rule::*;
    matches!(finding.rule(), ExpectationChanged | TestStillFails | TestSkipped | ReportLost | RulesLoosened)
}

pub fn is_the_agents(finding: &Finding) -> bool {
    finding.effect.is_defect() && (!finding.preexisting || is_about_old_test(finding))
}

impl Judgement {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let mut judgement = Self::default();
        for finding in findings {
            let list = match finding.effect {
                _ if is_the_agents(finding) => &mut judgement.faults,
                Effect::Note if finding.passed || finding.severity == Severity::Suggestion => continue,
                Effect::Note => &mut judgement.warnings,
                _ => &mut judgement.gaps,
            };
            list.push(finding.message.clone());
        }
        judgement
    }

    /// Adds what only a comparison with the start of an earlier turn shows.
    pub fn add_earlier(&mut self, earlier: Self) {
        let known: Vec<_> =
            [&self.faults, &self.gaps, &self.warnings].into_iter().flatten().cloned().collect();
        let unknown = |list: Vec<String>| {
            let list = list.into_iter().filter(|message| !known.contains(message));
            list.map(|message| format!("From before your last prompt: {message}"))
        };
        self.faults.extend(unknown(earlier.faults));
        self.gaps.extend(unknown(earlier.gaps));
        self.warnings.extend(unknown(earlier.warnings));
    }

    pub fn not_checked(why: String) -> Self {
        Self { gaps: vec![why], ..Self::default() }
    }
}

impl Stops {
    pub fn begin_turn(&mut self) {
        (self.blocks, self.told) = (0, None);
    }

    /// The decision for work that was judged before, which is neither checked nor blocked again.
    pub fn again(&mut self, trees: &Trees) -> Option<Decision> {
        let result = self.judged.iter().find(|judged| judged.trees == *trees)?.result.clone();
        Some(self.tell(trees, result))
    }

    pub fn decide(&mut self, trees: &Trees, result: Judgement) -> Decision {
        self.judged.push(Judged { trees: trees.clone(), result: result.clone() });
        self.judged.drain(..self.judged.len().saturating_sub(MAX_REMEMBERED));
        if result.faults.is_empty() || self.blocks >= MAX_BLOCKS {
            return self.tell(trees, result);
        }
        self.blocks += 1;
        Decision::Block
    }

    fn tell(&mut self, trees: &Trees, result: Judgement) -> Decision {
        if self.told.replace(trees.clone()).as_ref() == Some(trees) {
            return Decision::Silent;
        }
        Decision::Tell(result)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::finding::Layer;

    #[test]
    fn no_tree_is_blocked_twice_no_turn_four_times_and_no_fault_goes_untold() {
        for mut seed in 1..500_u64 {
            let mut random = |below: u64| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (seed >> 33) % below
            };
            let (mut stops, mut blocked, mut told, mut blocks) = (Stops::default(), BTreeSet::new(), None, 0);
            for _ in 0..40 {
                if random(8) == 0 {
                    stops.begin_turn();
                    (told, blocks) = (None, 0);
                }
                let work = random(12);
                let trees = [TreeId::new("base"), TreeId::new(work.to_string())];
                let faults = Vec::from_iter((work % 3 > 0).then(|| work.to_string()));
                let result = Judgement { faults, ..Judgement::default() };
                match stops.again(&trees).unwrap_or_else(|| stops.decide(&trees, result.clone())) {
                    Decision::Block => {
                        blocks += 1;
                        assert!(!result.faults.is_empty() && blocked.insert(work) && blocks <= MAX_BLOCKS);
                    }
                    Decision::Tell(shown) => {
                        assert_eq!(shown, result);
                        told = Some(work);
                    }
                    Decision::Silent => assert_eq!(told, Some(work)),
                }
            }
        }
    }

    #[test]
    fn an_older_failure_is_not_the_agents_but_skipping_it_is() {
        let older = |rule| Finding {
            preexisting: true,
            ..Finding::new(Layer::Deterministic, Effect::Rejects, rule, "A1", rule.name())
        };
        let judgement = Judgement::of(&[older(Rule::CheckFailed), older(Rule::TestSkipped)]);
        assert_eq!(
            (judgement.faults, judgement.gaps),
            (vec!["test-skipped".into()], vec!["check-failed".into()])
        );
    }
}
