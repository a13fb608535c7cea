//! A run's state is a fold over its journal.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    case::Case,
    event::{Event, Record, Resumption},
    finding::{Effect, Finding, Layer},
    handover::Handover,
    id::CommitId,
    intervention::{Interventions, Message},
    review::Review,
    row::Status,
    rule::{FindingId, Rule},
    run::{Counters, Landing, Outcome, RunSpec},
    turn::{Role, Turn, TurnEnd},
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
}

impl Cycle {
    pub fn gave_up(&self) -> Option<&str> {
        self.turn.as_ref()?.gave_up().filter(|_| !self.answered)
    }
}

impl RunState {
    /// Returns `None` unless the first record starts a run.
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<Self> {
        let mut records = records.into_iter();
        let Record { at, event: Event::Started(spec), .. } = records.next()? else { return None };
        let mut state = Self {
            spec: (**spec).clone(),
            started_at: *at,
            updated_at: *at,
            active_ms: 0,
            prepared: false,
            baseline: None,
            cycles: spec.head.iter().map(|_| Cycle::default()).collect(),
            turn_unfinished: false,
            session: None,
            waiting: None,
            generator_usage: Usage::default(),
            evaluator_usage: Usage::default(),
            unsettled: None,
            cycles_added: spec.carried.cycles_added,
            cycles_acknowledged: 0,
            interventions: Interventions::default(),
            halt: None,
            outcome: None,
            concluded: false,
            landing: None,
            earlier_branch: None,
            seed: None,
            worker: None,
        };
        records.for_each(|record| state.apply(record));
        Some(state)
    }

    pub fn apply(&mut self, record: &Record) {
        if self.outcome.is_none() && !matches!(record.event, Event::Resumed(_) | Event::Steered(_)) {
            self.active_ms +=
                u64::try_from(record.at.duration_since(self.updated_at).as_millis()).unwrap_or(0);
            self.active_ms = self.active_ms.saturating_sub(record.suspended_ms.unwrap_or(0));
        }
        if !matches!(record.event, Event::Landed(_) | Event::Steered(_) | Event::Concluded {}) {
            self.updated_at = record.at;
        }
        if !matches!(record.event, Event::Baselined(_) | Event::Steered(_)) {
            self.waiting = None;
        }
        if let (Event::Resumed(_) | Event::Finished(_), Some((role, usage))) = (&record.event, self.unsettled)
        {
            self.settle(role, usage);
        }
        if matches!(record.event, Event::Finished(_) | Event::Overruled { .. }) {
            // Version 1 did not record the conclusion, so there it is taken to have followed.
            self.concluded = record.version == 1;
        }
        match &record.event {
            Event::Started(_) | Event::Woken {} => {}
            Event::Prepared {} => self.prepared = true,
            Event::Baselined(baseline) => self.baseline = Some(baseline.clone()),
            Event::TurnStarted { .. } => {
                self.turn_unfinished = true;
                self.interventions.told = self.interventions.messages.len();
            }
            Event::SessionOpened { id } => self.session = Some(id.clone()),
            Event::Used { role, usage } => self.unsettled = Some((*role, *usage)),
            Event::Waiting { until, reason } => self.waiting = Some((*until, reason.clone())),
            Event::TurnEnded { cycle, turn } => self.end_turn(*cycle, turn),
            Event::SnapshotTaken(snapshot) => self.amend(|cycle| cycle.snapshot = Some(snapshot.clone())),
            Event::Checked(checked) => self.amend(|cycle| cycle.checked = Some(checked.clone())),
            Event::Reviewed(review) => {
                self.settle(Role::Evaluator, review.usage);
                self.amend(|cycle| cycle.review = Some(review.clone()));
            }
            Event::Halted { reason, findings } => self.halt = Some((*reason, findings.clone())),
            Event::Finished(outcome) => self.outcome = Some(outcome.clone()),
            Event::Concluded {} => self.concluded = true,
            Event::Seeded { commit } => self.seed = Some(commit.clone()),
            Event::Landed(landing) => self.landing = Some(landing.clone()),
            Event::Resumed(resumption) => {
                let was_accepted = self.outcome.as_ref().is_some_and(Outcome::is_accepted);
                self.resume(resumption);
                self.intervene(resumption, was_accepted);
            }
            Event::Steered(message) => self.interventions.receive(message),
            Event::Overruled { overrulings, accepted, branch } => {
                self.interventions.overrulings.extend_from_slice(overrulings);
                if let Some(outcome) = self.outcome.as_mut().filter(|_| *accepted) {
                    (outcome.overruled, outcome.branch) = (true, branch.clone());
                }
            }
        }
    }

    fn amend(&mut self, change: impl FnOnce(&mut Cycle)) {
        if let Some(cycle) = self.cycles.last_mut() {
            change(cycle);
        }
    }

    fn settle(&mut self, role: Role, usage: Usage) {
        let total =
            if role == Role::Generator { &mut self.generator_usage } else { &mut self.evaluator_usage };
        (*total, self.unsettled) = (*total + usage, None);
    }

    fn end_turn(&mut self, number: u32, turn: &Turn) {
        self.settle(Role::Generator, turn.usage);
        self.session = turn.session.clone().or(self.session.take());
        if turn.end.spends_cycle() {
            self.turn_unfinished = false;
            (self.interventions.heard, self.interventions.owes_turn) = (self.interventions.told, false);
            self.cycles.push(Cycle { number, turn: Some(turn.clone()), ..Cycle::default() });
        }
        match &turn.end {
            TurnEnd::OverBudget { reason } => self.halt = Some((*reason, Vec::new())),
            TurnEnd::Fault { fault } => {
                let finding = Finding::new(
                    Layer::Trajectory,
                    Effect::Unavailable,
                    Rule::AgentUnavailable,
                    "generator",
                    &fault.detail,
                );
                self.halt = Some((
                    StopReason::Environment,
                    vec![Finding { action: fault.hint.clone(), ..finding.with_cause(fault.cause) }],
                ));
            }
            _ => {}
        }
    }

    fn resume(&mut self, resumption: &Resumption) {
        self.cycles_added += resumption.add_cycles;
        self.prepared = false;
        self.allow_test_changes(&resumption.may_change_tests);
        resumption.handover.iter().for_each(|handover| self.hand_over(handover));
        // After a crash nobody has seen a result, so the stop rules apply as they would have.
        let Some(outcome) = self.outcome.take() else { return };
        self.earlier_branch = outcome.branch.or(self.earlier_branch.take());
        self.halt = None;
        if outcome.stop_reason == StopReason::User {
            return;
        }
        self.cycles_acknowledged = self.cycles.len();
        let lacks_evidence =
            |findings: &[Finding]| findings.iter().any(|finding| finding.effect.lacks_evidence());
        if self.baseline.as_ref().is_some_and(|baseline| lacks_evidence(&baseline.findings)) {
            self.baseline = None;
        }
        // Missing evidence is gathered again, without another turn.
        let undecided = self.cycles.last().is_some_and(|cycle| self.is_undecided(cycle));
        if undecided && !self.turn_unfinished {
            self.amend(|cycle| {
                if cycle.review.take().is_none() {
                    cycle.checked = None;
                }
            });
        }
    }

    /// The session, and whatever halted the last worker, stay behind on its machine.
    fn hand_over(&mut self, handover: &Handover) {
        (self.session, self.halt) = (None, None);
        self.worker.clone_from(&handover.worker);
        self.spec.generator.clone_from(&handover.generator);
        self.spec.evaluator.clone_from(&handover.evaluator);
        self.spec.sandbox.clone_from(&handover.sandbox);
    }

    fn intervene(&mut self, resumption: &Resumption, was_accepted: bool) {
        let limits = &mut self.spec.limits;
        limits.max_time = resumption.max_time.or(limits.max_time);
        limits.max_cost = resumption.max_cost.or(limits.max_cost);
        limits.max_tokens = resumption.max_tokens.or(limits.max_tokens);
        // Acceptance resets a contract's counters, so a reopened run has all its cycles again.
        if was_accepted {
            self.cycles_added = self.cycle_number() + resumption.add_cycles;
        }
        if let Some(generator) = &resumption.generator {
            (self.spec.generator, self.session) = (Some(generator.clone()), None);
            self.interventions.chose_generator = true;
        }
        if let Some(text) = &resumption.message {
            self.interventions.messages.push(Message { id: String::new(), text: text.clone() });
            self.interventions.owes_turn = true;
        }
        if resumption.edits && self.cycles.last().is_none_or(|cycle| cycle.snapshot.is_some()) {
            self.cycles.push(Cycle { number: self.cycle_number() + 1, ..Cycle::default() });
            self.cycles_added += 1;
            (self.turn_unfinished, self.interventions.owes_turn) = (false, false);
        }
    }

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

    fn allow_test_changes(&mut self, globs: &[String]) {
        self.spec.contract.may_change_tests.extend_from_slice(globs);
        if !globs.is_empty() && !self.turn_unfinished {
            let is_answered = !self.disputed_tests().is_empty();
            self.amend(|cycle| (cycle.checked, cycle.review, cycle.answered) = (None, None, is_answered));
        }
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
        self.spec.limits.max_cycles.saturating_add(self.cycles_added)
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
