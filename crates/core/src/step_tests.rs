//! Tables of journals, each with the step that follows it.

use jiff::Timestamp;

use crate::{
    assessment::{Baseline, Checked, Snapshot},
    contract::{Contract, Criterion},
    event::{Event, JOURNAL_VERSION, Record, Resumption},
    finding::{Effect, Finding, Layer},
    id::{CommitId, TreeId},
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
    Step::Generate { cycle, with_baseline: false }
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
        ("the first turn", prepared(), Step::Generate { cycle: 1, with_baseline: true }),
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
