//! Builds runs to report on, from events as the supervisor would record them.

use jiff::{SignedDuration, Timestamp};
use vouchsafe_core::{
    assessment::{Baseline, Checked, Snapshot},
    command::{CommandRun, Exit, TestCounts},
    contract::{Contract, Criterion},
    event::{Event, JOURNAL_VERSION, Record},
    finding::{Effect, Finding, Layer},
    id::{CommitId, RunId},
    row::{Evidence, Row, Status},
    rule::Rule,
    run::{Outcome, RunSpec},
    state::RunState,
    step::{Step, next_step},
    turn::Turn,
    usage::Usage,
    verdict::StopReason,
};

pub struct Run(pub RunState);

pub fn spec() -> RunSpec {
    let contract = Contract {
        title: "Keep the remainder".into(),
        criteria: vec![Criterion::command("A1", "pytest -q")],
        rubrics: Some(Vec::new()),
        ..Contract::default()
    };
    RunSpec {
        id: RunId::new("r1"),
        base: CommitId::new("b".repeat(40)),
        contract,
        contract_path: Some("tasks/split bill.md".into()),
        contract_hash: "c".repeat(64),
        ..RunSpec::default()
    }
}

pub fn command(passed: bool) -> CommandRun {
    let exit = Exit::Code((!passed).into());
    CommandRun { id: "A1".into(), command: "pytest -q".into(), exit, passed, ..CommandRun::default() }
}

pub fn failure() -> Finding {
    Finding::new(Layer::Deterministic, Effect::Rejects, Rule::CheckFailed, "A1", "`pytest -q` exited 1")
        .with_detail("assert 99 == 100")
        .at("billing/money.py", Some(4))
}

/// The command passes unless a finding of layer 1 rejects it.
pub fn checked(findings: Vec<Finding>) -> Checked {
    let passed = !findings.iter().any(|f| f.layer == Layer::Deterministic && f.effect == Effect::Rejects);
    let status = if passed { Status::Pass } else { Status::Fail };
    let tests = (!passed).then(|| TestCounts { passed: 2, failed: 1, ..TestCounts::default() });
    Checked {
        commands: vec![CommandRun { tests, ..command(passed) }],
        rows: vec![Row {
            id: "A1".into(),
            status,
            evidence: vec![Evidence::observed_check("A1")],
            ..Row::default()
        }],
        findings,
        files_changed: 1,
        changed: vec!["billing/money.py".into()],
        ..Checked::default()
    }
}

impl Run {
    pub fn start(spec: RunSpec) -> Self {
        let at: Timestamp = "2026-03-01T22:00:00Z".parse().unwrap();
        let started = Record {
            version: JOURNAL_VERSION,
            suspended_ms: None,
            at,
            event: Event::Started(Box::new(spec)),
        };
        Self(RunState::fold([&started]).unwrap()).then(Event::Prepared {})
    }

    pub fn then(mut self, event: Event) -> Self {
        let at = self.0.updated_at + SignedDuration::from_secs(30);
        self.0.apply(&Record { version: JOURNAL_VERSION, suspended_ms: None, at, event });
        self
    }

    pub fn baseline(self, passed: bool) -> Self {
        self.then(Event::Baselined(Baseline { commands: vec![command(passed)], ..Baseline::default() }))
    }

    pub fn cycle(self, message: &str, findings: Vec<Finding>) -> Self {
        let cycle = self.0.cycle_number() + 1;
        let turn = Turn { message: message.into(), usage: Usage::unknown(), ..Turn::default() };
        self.then(Event::TurnEnded { cycle, turn: Box::new(turn) }).check(findings)
    }

    pub fn check(self, findings: Vec<Finding>) -> Self {
        let oid = CommitId::new(self.0.cycle_number().to_string().repeat(40));
        self.then(Event::SnapshotTaken(Snapshot {
            tree: vouchsafe_core::id::TreeId::new(oid.as_str()),
            commit: oid,
            ..Snapshot::default()
        }))
        .then(Event::Checked(checked(findings)))
    }

    pub fn halt(self, reason: StopReason, findings: Vec<Finding>) -> RunState {
        self.then(Event::Halted { reason, findings }).finish()
    }

    pub fn finish(self) -> RunState {
        let Step::Finish(outcome) = next_step(&self.0) else { panic!("the run is not over") };
        let delivered = outcome.stop_reason == StopReason::Passed && !self.0.spec.is_verify();
        let branch = delivered.then(|| "vouchsafe/keep-the-remainder".into());
        self.then(Event::Finished(Outcome { branch, ..outcome })).0
    }
}

pub fn passed() -> RunState {
    Run::start(spec())
        .baseline(false)
        .cycle("First try.", vec![failure()])
        .cycle("Fixed.", Vec::new())
        .finish()
}

pub fn spent(finding: Finding) -> RunState {
    let mut spec = spec();
    spec.limits.max_cycles = 2;
    Run::start(spec).baseline(true).cycle("One.", vec![finding.clone()]).cycle("Two.", vec![finding]).finish()
}

/// Returns a run in which every field that an agent or a user writes holds `words`.
pub fn saying(words: &str) -> RunState {
    let mut spec = spec();
    spec.contract.title = format!("T {words}");
    spec.contract_path = Some(words.into());
    spec.notices = vec![words.into()];
    spec.contract.criteria.push(Criterion { id: words.into(), text: words.into(), ..Criterion::default() });
    let finding = Finding::new(Layer::Invariant, Effect::Rejects, Rule::Secret, words, words)
        .with_detail(format!("D {words}"))
        .with_action(words)
        .at(words, Some(1));
    Run::start(spec).cycle(&format!("BLOCKED: {words}"), vec![finding]).finish()
}
