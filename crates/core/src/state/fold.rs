//! Applies the records of a journal to a run's state.

use super::{Cycle, RunState};
use crate::{
    event::{Event, Record, Resumption},
    finding::{Effect, Finding, Layer},
    handover::Handover,
    intervention::{Interventions, Message, Overruling, Revision},
    rule::Rule,
    run::Outcome,
    turn::{Role, Turn, TurnEnd},
    usage::Usage,
    verdict::{StopReason, Verdict},
};

impl RunState {
    /// Returns `None` unless the first record starts a run.
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<Self> {
        let mut records = records.into_iter();
        let Record { at, event: Event::Started(spec), .. } = records.next()? else { return None };
        let earlier_work = spec.earlier_work.as_ref();
        let messages = earlier_work.map(|earlier| earlier.messages.clone()).unwrap_or_default();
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
            interventions: Interventions { messages, ..Interventions::default() },
            halt: None,
            outcome: None,
            concluded: false,
            landing: None,
            earlier_branch: None,
            seed: earlier_work.map(|earlier| earlier.seed.clone()),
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
            Event::SnapshotTaken(snapshot) => {
                self.amend(|cycle| {
                    (cycle.snapshot, cycle.is_snapshot_stale) = (Some(snapshot.clone()), false)
                });
            }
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
                self.overrule_before_review(&resumption.overrulings);
                self.resume(resumption);
                self.intervene(resumption, was_accepted);
                resumption.revision.iter().for_each(|revision| self.revise(revision, resumption));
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
            let Interventions { messages, heard, told, .. } = &self.interventions;
            let is_free = self.is_turn_free(&messages[*heard..*told]);
            self.cycles_added += u32::from(is_free);
            (self.interventions.heard, self.interventions.owes_turn) = (self.interventions.told, false);
            self.interventions.has_unread_revision = false;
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
        if self.keeps_overruling() {
            return;
        }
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

    fn overrule_before_review(&mut self, overrulings: &[Overruling]) {
        if !overrulings.is_empty() {
            let reason = self.outcome.as_ref().map(|outcome| outcome.stop_reason);
            self.interventions.overrulings.extend_from_slice(overrulings);
            self.interventions.owes_turn = false;
            self.amend(|cycle| cycle.overruled_after = reason);
        }
    }

    /// Overruled work waits for its review until that gives a verdict. After a rejection, the loop goes on as usual.
    fn keeps_overruling(&mut self) -> bool {
        let overruled = self.cycles.last().filter(|cycle| cycle.overruled_after.is_some());
        let Some(case) = overruled.and_then(|cycle| self.case(cycle)) else { return false };
        let is_open = case.verdict_of_review() == Verdict::Blocked;
        self.amend(|cycle| if is_open { cycle.review = None } else { cycle.overruled_after = None });
        is_open
    }

    /// The work, the session and the counters stay. Whatever the earlier contract decided is decided again.
    fn revise(&mut self, revision: &Revision, resumption: &Resumption) {
        let earlier = std::mem::replace(&mut self.spec.contract, revision.contract.clone());
        let spec = &mut self.spec;
        spec.contract.may_change_tests.extend_from_slice(&resumption.may_change_tests);
        spec.contract_hash.clone_from(&revision.contract_hash);
        spec.frozen_hash.clone_from(&revision.frozen_hash);
        spec.evaluator.clone_from(&revision.evaluator);
        spec.limits.max_cycles = revision.max_cycles;
        self.baseline = None;
        self.interventions.overrulings.clear();
        self.interventions.has_unread_revision = true;
        self.interventions.cycles_before_revision = self.cycles.len().saturating_sub(1);
        if self.turn_unfinished {
            self.interventions.owes_turn = true;
            self.interventions.cycles_before_revision = self.cycles.len();
            return;
        }
        self.amend(|cycle| {
            (cycle.checked, cycle.review, cycle.overruled_after) = (None, None, None);
            cycle.is_snapshot_stale = true;
        });
        // Without a review, only the generator can act on new prose.
        let contract = &self.spec.contract;
        let is_reworded = (&earlier.objective, &earlier.context) != (&contract.objective, &contract.context);
        let has_cycle = self.cycle_number() < self.cycles_allowed();
        self.interventions.owes_turn |= is_reworded && !contract.wants_review() && has_cycle;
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
            self.interventions.messages.push(Message { text: text.clone(), ..Message::default() });
            self.interventions.owes_turn = true;
        }
        if resumption.edits && self.cycles.last().is_none_or(|cycle| cycle.snapshot.is_some()) {
            self.cycles.push(Cycle { number: self.cycle_number() + 1, ..Cycle::default() });
            self.cycles_added += 1;
            (self.turn_unfinished, self.interventions.owes_turn) = (false, resumption.message.is_some());
        }
    }

    fn allow_test_changes(&mut self, globs: &[String]) {
        self.spec.contract.may_change_tests.extend_from_slice(globs);
        if !globs.is_empty() && !self.turn_unfinished {
            let is_answered = !self.disputed_tests().is_empty();
            self.amend(|cycle| {
                (cycle.checked, cycle.review, cycle.answered) = (None, None, is_answered);
                cycle.overruled_after = None;
            });
        }
    }
}
