//! Tables of journals, each with the step that follows it.

use jiff::Timestamp;

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    contract::{Contract, Criterion},
    event::{Event, JOURNAL_VERSION, Record, Resumption},
    finding::{Effect, Finding, Layer},
    id::{CommitId, TreeId},
    intervention::{Message, Overruling, Revision},
    review::Review,
    row::{Evidence, EvidenceKind, Row, Status},
    rule::Rule,
    run::{Counters, RunSpec},
    span::Span,
    state::RunState,
    step::{Step, next_step},
    turn::{Turn, TurnEnd},
    usage::Usage,
    verdict::StopReason,
};

/// A run's history so far. Each event comes one minute after the last.
#[derive(Clone)]
struct History(RunState);

fn started(change: impl FnOnce(&mut RunSpec)) -> History {
    let criteria = vec![Criterion::command("A1", "make test")];
    let contract = Contract { criteria, rubrics: Some(Vec::new()), ..Contract::default() };
    let mut spec = RunSpec { contract, ..RunSpec::default() };
    spec.limits.max_cycles = 5;
    change(&mut spec);
    let event = Event::Started(Box::new(spec));
    History(
        RunState::fold([&Record {
            version: JOURNAL_VERSION,
            at: Timestamp::UNIX_EPOCH,
            suspended_ms: None,
            event,
        }])
        .unwrap(),
    )
}

fn ready(change: impl FnOnce(&mut RunSpec)) -> History {
    started(change).then(Event::Prepared {}).then(Event::Baselined(Baseline::default()))
}

fn finding(effect: Effect, subject: &str) -> Finding {
    Finding::new(Layer::Deterministic, effect, Rule::CheckFailed, subject, "It failed.")
}

impl History {
    fn then(self, event: Event) -> Self {
        self.then_as_version(JOURNAL_VERSION, event)
    }

    fn then_as_version(mut self, version: u32, event: Event) -> Self {
        self.0.apply(&Record {
            version,
            at: self.0.updated_at + Span::minutes(1).0,
            suspended_ms: None,
            event,
        });
        self
    }

    fn turn(self, turn: Turn) -> Self {
        let cycle = self.0.cycle_number() + 1;
        self.then(Event::TurnStarted { cycle }).then(Event::TurnEnded { cycle, turn: Box::new(turn) })
    }

    fn snapshot(self, tree: &str) -> Self {
        self.then(Event::SnapshotTaken(Snapshot { tree: TreeId::new(tree), ..Snapshot::default() }))
    }

    fn checked(self, findings: Vec<Finding>) -> Self {
        let is_defective = findings.iter().any(|finding| finding.effect.is_defect());
        let status = if is_defective { Status::Fail } else { Status::Pass };
        let evidence = vec![Evidence { kind: EvidenceKind::Observed, ..Evidence::default() }];
        let rows = vec![Row { id: "A1".into(), status, evidence, ..Row::default() }];
        self.then(Event::Checked(Checked { rows, findings, files_changed: 1, ..Checked::default() }))
    }

    fn cycle(self, tree: &str, findings: Vec<Finding>) -> Self {
        self.turn(Turn::default()).snapshot(tree).checked(findings)
    }

    fn failing(self, trees: &[&str], tests: &[&str]) -> Self {
        let tests = tests.iter().map(ToString::to_string).collect();
        let failure = Finding { tests, ..finding(Effect::Rejects, "A1") };
        trees.iter().fold(self, |history, tree| history.cycle(tree, vec![failure.clone()]))
    }

    fn steered(self, from_agent: bool) -> Self {
        let id = self.0.interventions.messages.len().to_string();
        self.then(Event::Steered(Message { id, text: "Name it detail.".into(), from_agent }))
    }

    fn finished_as_version(self, version: u32) -> Self {
        let Step::Finish(outcome) = next_step(&self.0) else { panic!("the run is not over") };
        self.then_as_version(version, Event::Finished(outcome))
    }

    fn resumed(self, resumption: Resumption) -> Self {
        let ended = self.finished_as_version(JOURNAL_VERSION).then(Event::Concluded {});
        ended.then(Event::Resumed(resumption)).then(Event::Prepared {})
    }
}

fn generate(cycle: u32) -> Step {
    Step::Generate { cycle }
}

#[test]
fn each_state_has_its_next_step() {
    let plain = || ready(|_| {});
    let prepared = || started(|_| {}).then(Event::Prepared {});
    let verifying = || started(|spec| spec.head = Some(CommitId::new("head"))).then(Event::Prepared {});
    let missing_tool = vec![finding(Effect::Unavailable, "make")];
    let blocked_base =
        || Event::Baselined(Baseline { findings: missing_tool.clone(), ..Baseline::default() });
    let reviewed = ready(|spec| spec.contract.rubrics = None);
    let passed = || plain().cycle("a", vec![]);
    let spent = || ready(|spec| spec.limits.max_cycles = 1).failing(&["a"], &[]);
    let feedback = Resumption { message: Some("Shorter, please.".into()), ..Resumption::default() };
    let table = [
        ("a new run", started(|_| {}), Step::Prepare),
        ("the first turn", prepared(), Step::Generate { cycle: 1 }),
        ("the baseline came first", plain(), generate(1)),
        ("the turn came first", prepared().turn(Turn::default()).snapshot("a"), Step::Baseline),
        ("a turn ended", plain().turn(Turn::default()), Step::Snapshot),
        (
            "a turn was interrupted",
            plain().turn(Turn { end: TurnEnd::Interrupted, ..Turn::default() }),
            generate(1),
        ),
        ("a snapshot was taken", plain().turn(Turn::default()).snapshot("a"), Step::Check),
        ("the base lacks a tool", prepared().then(blocked_base()), Step::Halt(missing_tool.clone())),
        ("verify has no turn", verifying(), Step::Snapshot),
        ("verify needs a baseline", verifying().snapshot("a"), Step::Baseline),
        ("verified work may fix the base", verifying().snapshot("a").then(blocked_base()), Step::Check),
        ("layers 1 to 3 passed", reviewed.clone().cycle("a", vec![]), Step::Review),
        ("a failure is not reviewed", reviewed.failing(&["a"], &[]), generate(2)),
        (
            "earlier runs spent cycles",
            ready(|spec| spec.carried = Counters { cycles_spent: 2, ..Counters::default() }),
            generate(3),
        ),
        ("a crash, then resume", plain().then(Event::Resumed(Resumption::default())), Step::Prepare),
        (
            "cycles were added",
            spent().resumed(Resumption { add_cycles: 1, ..Resumption::default() }),
            generate(2),
        ),
        ("feedback after a pass", passed().resumed(feedback), generate(2)),
        (
            "evidence was missing",
            plain().cycle("a", missing_tool.clone()).resumed(Resumption::default()),
            Step::Check,
        ),
        ("an outcome with no report", passed().finished_as_version(JOURNAL_VERSION), Step::Conclude),
        (
            "an outcome with its report",
            passed().finished_as_version(JOURNAL_VERSION).then(Event::Concluded {}),
            Step::Done,
        ),
        ("an outcome of version 1", passed().finished_as_version(1), Step::Done),
    ];
    for (name, history, expected) in table {
        assert_eq!(next_step(&history.0), expected, "{name}");
    }
}

#[test]
fn each_stop_rule_ends_the_run() {
    let plain = || ready(|_| {});
    let gave_up = Turn { message: "BLOCKED: there is no key.".into(), ..Turn::default() };
    let costly = Turn { usage: Usage { output_tokens: 10, ..Usage::default() }, ..Turn::default() };
    let failure = || vec![finding(Effect::Rejects, "A1")];
    let table = [
        (plain().cycle("a", vec![]), StopReason::Passed),
        (plain().turn(gave_up).snapshot("a").checked(failure()), StopReason::GaveUp),
        (plain().cycle("a", vec![finding(Effect::Pauses, "A1")]), StopReason::NeedsDecision),
        (plain().cycle("a", vec![finding(Effect::Unavailable, "A1")]), StopReason::Environment),
        (plain().cycle("a", vec![finding(Effect::Unknown, "A1")]), StopReason::MissingEvidence),
        (
            ready(|spec| spec.head = Some(CommitId::new("head"))).snapshot("a").checked(failure()),
            StopReason::Rejected,
        ),
        (plain().failing(&["a", "a"], &[]), StopReason::NoProgress),
        (plain().failing(&["a", "b", "c", "d", "e"], &[]), StopReason::Cycles),
        (plain().failing(&["a", "b", "c", "d"], &["test_split"]), StopReason::SameFailure),
        (
            ready(|spec| spec.limits.max_tokens = Some(10)).turn(costly).snapshot("a").checked(failure()),
            StopReason::Cost,
        ),
        (ready(|spec| spec.limits.max_time = Some(Span::minutes(3))).failing(&["a"], &[]), StopReason::Time),
        (plain().then(Event::Halted { reason: StopReason::User, findings: vec![] }), StopReason::User),
    ];
    for (history, expected) in table {
        let step = next_step(&history.0);
        assert!(
            matches!(&step, Step::Finish(outcome) if outcome.stop_reason == expected),
            "{expected:?}: {step:?}"
        );
    }
    assert_eq!(next_step(&plain().failing(&["a", "b", "c"], &["test_split"]).0), generate(4));
}

fn stop_reason(history: &History) -> Option<StopReason> {
    match next_step(&history.0) {
        Step::Finish(outcome) => Some(outcome.stop_reason),
        _ => None,
    }
}

#[test]
fn an_unread_message_gets_a_turn_that_only_an_agent_pays_for() {
    let passed = |cycles| ready(|spec| spec.limits.max_cycles = cycles).cycle("a", vec![]);
    let by_person = passed(1).steered(false);
    assert_eq!(next_step(&by_person.0), generate(2));
    let heard = by_person.cycle("b", vec![]);
    assert_eq!((stop_reason(&heard), heard.0.cycles_allowed()), (Some(StopReason::Passed), 2));
    assert_eq!(heard.0.interventions.questions().len(), 1);

    assert_eq!(stop_reason(&passed(1).steered(true)), Some(StopReason::Passed));
    let by_agent = passed(2).steered(true);
    assert_eq!(next_step(&by_agent.0), generate(2));
    let heard = by_agent.cycle("b", vec![]);
    assert_eq!((heard.0.cycles_allowed(), heard.0.interventions.questions().len()), (2, 0));

    let late = ready(|spec| spec.limits.max_time = Some(Span::minutes(3))).cycle("a", vec![]);
    assert_eq!(stop_reason(&late.clone().steered(false)), Some(StopReason::Time));
    assert_eq!(stop_reason(&late.steered(true)), Some(StopReason::Passed));
    let failed = ready(|spec| spec.limits.max_cycles = 1).failing(&["a"], &[]);
    assert_eq!(stop_reason(&failed.steered(false)), Some(StopReason::Cycles));
}

#[test]
fn a_revision_judges_the_same_work_again_and_keeps_the_counters() {
    let spent = ready(|spec| spec.limits.max_cycles = 2).failing(&["a", "b"], &[]);
    let revision = Revision { contract: spent.0.spec.contract.clone(), max_cycles: 2, ..Revision::default() };
    let revised = spent.resumed(Resumption { revision: Some(revision.into()), ..Resumption::default() });
    assert_eq!(next_step(&revised.0), Step::Snapshot);
    let revised = revised.snapshot("b");
    assert_eq!(next_step(&revised.0), Step::Baseline);
    let revised = revised.then(Event::Baselined(Baseline::default()));
    assert_eq!(stop_reason(&revised.clone().checked(vec![])), Some(StopReason::Passed));
    assert_eq!(stop_reason(&revised.checked(vec![finding(Effect::Rejects, "A1")])), Some(StopReason::Cycles));
}

#[test]
fn overruled_work_is_accepted_only_after_its_review() {
    let spent =
        ready(|spec| (spec.limits.max_cycles, spec.contract.rubrics) = (1, None)).failing(&["a"], &[]);
    let overrulings = vec![Overruling { finding: "check-failed:A1".into(), reason: "Stale.".into() }];
    let overruled = spent.resumed(Resumption { overrulings, ..Resumption::default() });
    assert_eq!(next_step(&overruled.0), Step::Review);
    let reviewed = |status| {
        let rows = vec![Row { status, evidence: vec![Evidence::observed_check("A1")], ..Row::default() }];
        overruled.clone().then(Event::Reviewed(Review { rows, ..Review::default() }))
    };
    for (status, is_accepted) in [(Status::Pass, true), (Status::Fail, false), (Status::Unknown, false)] {
        let Step::Finish(outcome) = next_step(&reviewed(status).0) else { panic!("{status} ends the run") };
        assert_eq!((outcome.is_accepted(), outcome.overruled), (is_accepted, is_accepted), "{status}");
    }
    assert_eq!(next_step(&reviewed(Status::Unknown).resumed(Resumption::default()).0), Step::Review);
    let steered = reviewed(Status::Pass).steered(false);
    assert!(matches!(next_step(&steered.0), Step::Generate { .. }), "a person's message gets its turn first");
}
