//! A run's state is a fold over its journal.

mod fold;

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    case::Case,
    finding::{Effect, Finding},
    id::CommitId,
    intervention::{Interventions, Message},
    review::Review,
    row::Status,
    rule::{FindingId, Rule},
    run::{Counters, Landing, Outcome, RunSpec},
    turn::{Role, Turn},
    usage::Usage,
    verdict::{StopReason, Verdict},
};

#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    pub spec: RunSpec,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    /// This counts only the time in which the run was running, and not the pause before a `resume`.
    pub active_ms: u64,
    pub prepared: bool,
    pub baseline: Option<Baseline>,
    pub cycles: Vec<Cycle>,
    /// A turn began and spent no cycle yet, so the worktree may hold unfinished edits.
    pub turn_unfinished: bool,
    pub session: Option<String>,
    pub waiting: Option<(Timestamp, String)>,
    pub generator_usage: Usage,
    pub evaluator_usage: Usage,
    /// This is what the call under way has used so far.
    pub unsettled: Option<(Role, Usage)>,
    pub cycles_added: u32,
    /// The user had seen this many of `cycles` when they last resumed. Those do not stop the run a second time.
    pub cycles_acknowledged: usize,
    pub interventions: Interventions,
    pub halt: Option<(StopReason, Vec<Finding>)>,
    pub outcome: Option<Outcome>,
    /// The outcome has been reported.
    pub concluded: bool,
    /// This is the latest landing. The run may have been reopened since.
    pub landing: Option<Landing>,
    /// This branch holds the work that was accepted before the run was last reopened.
    pub earlier_branch: Option<String>,
    pub seed: Option<CommitId>,
    /// In a fleet, this machine was the last to take the run.
    pub worker: Option<String>,
}

/// A cycle is one attempt. `verify` has a single one, numbered 0, without a turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cycle {
    pub number: u32,
    pub turn: Option<Turn>,
    pub snapshot: Option<Snapshot>,
    pub checked: Option<Checked>,
    pub review: Option<Review>,
    /// The user has since allowed the changes to tests that stood in the way.
    pub answered: bool,
    /// The contract was revised since the snapshot, so other edits may be allowed or forbidden now.
    pub is_snapshot_stale: bool,
    /// The run had stopped for this reason when a person overruled all that kept the cycle from its review.
    pub overruled_after: Option<StopReason>,
}

impl Cycle {
    pub fn gave_up(&self) -> Option<&str> {
        self.turn.as_ref()?.gave_up().filter(|_| !self.answered)
    }
}

impl RunState {
    /// Returns the findings that keep the latest checked commit from passing, and that nobody has overruled.
    pub fn objections(&self) -> Vec<&Finding> {
        let findings = self.cases().next_back().into_iter().flat_map(|(_, case)| case.findings());
        findings
            .filter(|finding| finding.effect != Effect::Note && !self.interventions.overrules(finding))
            .collect()
    }

    pub fn is_overruled(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.overruled)
    }

    /// Returns what `may_change_tests` would have to name, when changed tests are the only obstacle.
    pub fn disputed_tests(&self) -> Vec<&str> {
        let findings = self.findings();
        let is_disputed =
            |finding: &&&Finding| matches!(finding.rule(), Rule::ExpectationChanged | Rule::TestStillFails);
        // The evaluator is asked about a changed expectation under the id of that finding.
        let is_about_disputed_tests =
            |finding: &Finding| FindingId::from(finding.subject.clone()).rule() == Rule::ExpectationChanged;
        let is_other_obstacle = |finding: &&Finding| {
            finding.effect != Effect::Note && !is_disputed(&finding) && !is_about_disputed_tests(finding)
        };
        if findings.iter().any(is_other_obstacle)
            || findings.iter().all(|finding| finding.effect == Effect::Note)
        {
            return Vec::new();
        }
        findings.iter().filter(is_disputed).map(|finding| finding.subject.as_str()).collect()
    }

    /// Returns what is known about a cycle, once layers 1 to 3 have run.
    pub fn case<'a>(&'a self, cycle: &'a Cycle) -> Option<Case<'a>> {
        Some(Case {
            contract: &self.spec.contract,
            checked: cycle.checked.as_ref()?,
            review: cycle.review.as_ref(),
            gave_up: cycle.gave_up().is_some(),
        })
    }

    /// Returns the cycles that were checked, oldest first.
    pub fn cases(&self) -> impl DoubleEndedIterator<Item = (&Cycle, Case<'_>)> {
        self.cycles.iter().filter_map(|cycle| Some((cycle, self.case(cycle)?)))
    }

    /// Returns the current findings: first what halted the run, then those of the latest checked cycle.
    pub fn findings(&self) -> Vec<&Finding> {
        let halt = self.halt.iter().flat_map(|(_, findings)| findings);
        halt.chain(self.cases().next_back().into_iter().flat_map(|(_, case)| case.findings())).collect()
    }

    /// Returns the cycle that came closest. It prefers the mildest verdict, then the furthest layer, the fewest
    /// faults and the latest cycle.
    pub fn best_cycle(&self) -> Option<&Cycle> {
        let shortfall = |case: &Case| {
            let defects: Vec<_> =
                case.findings().into_iter().filter(|finding| finding.effect.is_defect()).collect();
            let failed_rows = case.checked.rows.iter().filter(|row| row.status != Status::Pass).count();
            let faults: usize = defects.iter().map(|finding| finding.tests.len().max(1)).sum();
            (case.judge().verdict, case.review.is_none(), failed_rows, faults)
        };
        self.cases().rev().min_by_key(|(_, case)| shortfall(case)).map(|(cycle, _)| cycle)
    }

    pub fn latest_snapshot(&self) -> Option<&CommitId> {
        self.cycles.iter().rev().find_map(|cycle| Some(&cycle.snapshot.as_ref()?.commit))
    }

    /// Returns the base until there is a snapshot.
    pub fn latest_commit(&self) -> &CommitId {
        self.latest_snapshot().unwrap_or(&self.spec.base)
    }

    /// Returns the commit that was delivered on a branch.
    pub fn accepted(&self) -> Option<&CommitId> {
        self.outcome.as_ref().filter(|outcome| outcome.branch.is_some())?.commit.as_ref()
    }

    /// Returns whether the run ended with a verdict that no further evidence would change.
    pub fn is_decided(&self) -> bool {
        self.outcome
            .as_ref()
            .and_then(|outcome| outcome.verdict)
            .is_some_and(|verdict| verdict != Verdict::Blocked)
    }

    /// Returns the user's branch that holds the run's result.
    pub fn landed_on(&self) -> Option<&str> {
        let commit = self.outcome.as_ref()?.commit.as_ref()?;
        self.landing.as_ref().filter(|landing| landing.work == *commit).map(|landing| landing.branch.as_str())
    }

    pub fn usage(&self) -> Usage {
        self.unsettled
            .iter()
            .fold(self.generator_usage + self.evaluator_usage, |all, (_, usage)| all + *usage)
    }

    /// Returns the number of the latest cycle, counting those of earlier runs of the contract.
    pub fn cycle_number(&self) -> u32 {
        self.cycles.last().map_or(self.spec.carried.cycles_spent, |cycle| cycle.number)
    }

    pub fn cycles_allowed(&self) -> u32 {
        let free = self.is_turn_free(self.interventions.unheard());
        self.spec.limits.max_cycles.saturating_add(self.cycles_added).saturating_add(free.into())
    }

    /// A turn spends no cycle if the work had passed, and only a person's message calls for it.
    fn is_turn_free(&self, messages: &[Message]) -> bool {
        let latest = self.cycles.last().and_then(|cycle| self.case(cycle));
        messages.iter().any(|message| !message.from_agent)
            && !self.interventions.owes_turn
            && !self.outcome.as_ref().is_some_and(Outcome::is_accepted)
            && latest.is_some_and(|case| case.judge().verdict == Verdict::Pass)
    }

    /// Returns the counters that the next run of this contract starts from.
    pub fn counters(&self) -> Counters {
        if self.outcome.as_ref().is_some_and(Outcome::is_accepted) {
            return Counters::default();
        }
        let mut corrections = self.spec.carried.corrections.clone();
        let corrected = &self.cycles[..self.cycles.len().saturating_sub(1)];
        for case in corrected.iter().filter_map(|cycle| self.case(cycle)) {
            for test in failing_tests(&case) {
                *corrections.entry(test.to_owned()).or_default() += 1;
            }
        }
        let is_blocked = matches!(self.halt, Some((StopReason::Environment, _)));
        let refund = self
            .cycles
            .last()
            .is_some_and(|cycle| self.is_undecided(cycle) || (is_blocked && cycle.checked.is_none()));
        Counters {
            cycles_spent: self.cycle_number().saturating_sub(refund.into()),
            cycles_added: self.cycles_added,
            corrections,
        }
    }

    /// A cycle whose result is unknown does not count against the limit.
    fn is_undecided(&self, cycle: &Cycle) -> bool {
        self.case(cycle).is_some_and(|case| !case.gave_up && case.judge().verdict == Verdict::Blocked)
    }
}

pub(crate) fn failing_tests<'a>(case: &Case<'a>) -> BTreeSet<&'a str> {
    let defects = case.findings().into_iter().filter(|finding| finding.effect.is_defect());
    defects.flat_map(|finding| &finding.tests).map(String::as_str).collect()
}
