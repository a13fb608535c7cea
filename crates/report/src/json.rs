//! Writes the result as one JSON object. Its fields are a public interface: add, but rename nothing.

use std::borrow::Cow;

use jiff::Timestamp;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Serialize;
use serde_json::{Value, json};
use vouchsafe_core::{
    command::{Exit, TestCounts, Trend},
    finding::Finding,
    id::CommitId,
    intervention::Overruling,
    proof::Strength,
    review::RubricScore,
    row::Row,
    state::RunState,
    usage::Usage,
    verdict::{Gate, StopReason, Verdict},
};

use crate::{Extras, document::NextStep, view::View};

pub const SCHEMA_VERSION: u32 = 1;

/// What `--json` prints for a run. Later releases may add fields.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "vouchsafe result")]
struct RunResult<'a> {
    #[schemars(extend("const" = SCHEMA_VERSION))]
    schema_version: u32,
    run: &'a str,
    title: String,
    /// The contract's path. Null for a `--task`.
    contract: Option<&'a str>,
    contract_hash: &'a str,
    finished: bool,
    /// It is running now.
    running: bool,
    verdict: Option<Verdict>,
    gate: Gate,
    /// An open set, with `passed`, `cycles`, `environment` and `user` among it.
    #[schemars(with = "Option<String>")]
    stop_reason: Option<StopReason>,
    /// A person accepted the run, which keeps its verdict.
    overruled: bool,
    overrulings: &'a [Overruling],
    /// What a person told the generator.
    messages: Vec<&'a str>,
    cycles: u32,
    cycles_allowed: u32,
    base: &'a str,
    /// The commit that the verdict is about.
    commit: Option<&'a str>,
    best_commit: Option<&'a str>,
    branch: Option<&'a str>,
    landed_on: Option<&'a str>,
    pull_request: Option<&'a crate::PullRequestLink>,
    /// The path of the Markdown report.
    report: Cow<'a, str>,
    worktree: Option<Cow<'a, str>>,
    why: String,
    /// One line on what tells the change from the base. Null while a command fails.
    strength: Option<String>,
    /// The counts behind that line.
    strength_counts: Option<Strength>,
    /// The question that waits for a person.
    decision: Option<String>,
    next: Vec<NextStep>,
    findings: Vec<&'a Finding>,
    commands: Vec<Command<'a>>,
    rows: Vec<Row>,
    rubrics: &'a [RubricScore],
    /// What the evaluator suspects and could not show. It fails nothing.
    worries: &'a [String],
    #[schemars(with = "String")]
    started_at: Timestamp,
    duration_ms: u64,
    usage: Spent,
    usage_by_role: SpentByRole,
    /// What this run does not show.
    acceptance_limits: Vec<String>,
    notices: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Command<'a> {
    id: &'a str,
    command: &'a str,
    exit: &'a Exit,
    passed: bool,
    duration_ms: u64,
    log: Cow<'a, str>,
    /// Null when the exit status is all there is.
    tests: Option<&'a TestCounts>,
    against_base: Option<Trend>,
}

/// What an agent did not report is null, never zero.
#[derive(Serialize, JsonSchema)]
struct Spent {
    cost_usd: Option<f64>,
    input_tokens: Option<u64>,
    cached_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct SpentByRole {
    generator: Spent,
    evaluator: Spent,
}

impl From<Usage> for Spent {
    fn from(usage: Usage) -> Self {
        let tokens = |number: u64| (!usage.tokens_unknown).then_some(number);
        Self {
            cost_usd: usage.cost(),
            input_tokens: tokens(usage.input_tokens),
            cached_tokens: tokens(usage.cached_tokens),
            output_tokens: tokens(usage.output_tokens),
        }
    }
}

pub fn json(state: &RunState, extras: &Extras) -> Value {
    let view = View { state, extras };
    let (spec, advice) = (&state.spec, view.advice());
    let commands = view.commands().iter().map(|run| Command {
        id: &run.id,
        command: &run.command,
        exit: &run.exit,
        passed: run.passed,
        duration_ms: run.duration_ms,
        log: run.log.to_string_lossy(),
        tests: run.tests.as_ref(),
        against_base: view.trend(run),
    });
    let best = state.best_cycle().and_then(|cycle| cycle.snapshot.as_ref());
    let result = RunResult {
        schema_version: SCHEMA_VERSION,
        run: spec.id.as_str(),
        title: view.title(),
        contract: spec.contract_path.as_deref(),
        contract_hash: &spec.contract_hash,
        finished: state.outcome.is_some(),
        running: extras.running,
        verdict: view.verdict(),
        gate: view.gate(),
        stop_reason: view.stop_reason(),
        overruled: state.is_overruled(),
        overrulings: &state.interventions.overrulings,
        messages: state.interventions.messages.iter().map(|message| message.text.as_str()).collect(),
        cycles: state.cycle_number(),
        cycles_allowed: state.cycles_allowed(),
        base: spec.base.as_str(),
        commit: view.commit().map(CommitId::as_str),
        best_commit: best.map(|snapshot| snapshot.commit.as_str()),
        branch: view.branch(),
        landed_on: state.landed_on(),
        pull_request: extras.pull_request.as_ref(),
        report: extras.report_path.to_string_lossy(),
        worktree: extras.worktree.as_ref().map(|path| path.to_string_lossy()),
        why: advice.why,
        strength: view.strength(),
        strength_counts: view.case().and_then(|case| case.checked.strength),
        decision: advice.decision,
        next: advice.next_steps,
        findings: state.findings(),
        commands: commands.collect(),
        rows: view.rows().into_iter().map(|row| Row { status: row.settled_status(), ..row }).collect(),
        rubrics: view.case().and_then(|case| case.review).map_or(&[][..], |review| &review.rubrics),
        worries: view.worries(),
        started_at: state.started_at,
        duration_ms: state.active_ms,
        usage: state.usage().into(),
        usage_by_role: SpentByRole {
            generator: state.generator_usage.into(),
            evaluator: state.evaluator_usage.into(),
        },
        acceptance_limits: view.acceptance_limits(),
        notices: &spec.notices,
    };
    json!(result)
}

pub fn json_schema() -> Value {
    SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<RunResult>().to_value()
}

pub fn usage(usage: Usage) -> Value {
    json!(Spent::from(usage))
}
