//! The result as one JSON object. Its fields are a public interface: add, but rename nothing.

use serde_json::{Value, json};
use vouchsafe_core::{command::Trend, row::Row, state::RunState, usage::Usage};

use crate::{Extras, view::View};

pub const SCHEMA_VERSION: u32 = 1;

pub fn json(state: &RunState, extras: &Extras) -> Value {
    let view = View { state, extras };
    let (spec, advice) = (&state.spec, view.advice());
    let rows: Vec<_> =
        view.rows().into_iter().map(|row| Row { status: row.settled_status(), ..row }).collect();
    let commands = view.commands().iter().map(|run| {
        json!({
            "id": run.id,
            "command": run.command,
            "exit": run.exit,
            "passed": run.passed,
            "duration_ms": run.duration_ms,
            "log": run.log.to_string_lossy(),
            "tests": run.tests,
            "against_base": view.trend(run).map(|trend| match trend {
                Trend::Fixed => "fixed",
                Trend::Broken => "broken",
                Trend::StillFailing => "still_failing",
                Trend::StillPassing => "still_passing",
            }),
        })
    });
    let next = advice.ways.iter().map(|way| json!({"purpose": way.purpose, "command": way.command}));
    let best = state.best_cycle().and_then(|cycle| cycle.snapshot.as_ref());
    json!({
        "schema_version": SCHEMA_VERSION,
        "run": spec.id,
        "title": view.title(),
        "contract": spec.contract_path,
        "contract_hash": spec.contract_hash,
        "finished": state.outcome.is_some(),
        "running": extras.running,
        "verdict": view.verdict(),
        "gate": view.gate(),
        "stop_reason": view.stop_reason(),
        "overruled": state.is_overruled(),
        "overrulings": state.interventions.overrulings,
        "messages": state.interventions.messages.iter().map(|message| &message.text).collect::<Vec<_>>(),
        "cycles": state.cycle_number(),
        "cycles_allowed": state.cycles_allowed(),
        "base": spec.base,
        "commit": view.commit(),
        "best_commit": best.map(|snapshot| &snapshot.commit),
        "branch": view.branch(),
        "landed_on": state.landed_on(),
        "report": extras.report_path.to_string_lossy(),
        "worktree": extras.worktree.as_ref().map(|path| path.to_string_lossy()),
        "why": advice.why,
        "decision": advice.decision,
        "next": next.collect::<Vec<_>>(),
        "findings": state.findings(),
        "commands": commands.collect::<Vec<_>>(),
        "rows": rows,
        "rubrics": view.case().and_then(|case| case.review).map_or(&[][..], |review| &review.rubrics),
        "started_at": state.started_at,
        "duration_ms": state.active_ms,
        "usage": usage(state.usage()),
        "usage_by_role": {"generator": usage(state.generator_usage), "evaluator": usage(state.evaluator_usage)},
        "acceptance_limits": view.acceptance_limits(),
        "notices": spec.notices,
    })
}

/// What an agent did not report is null, never zero.
pub fn usage(usage: Usage) -> Value {
    let tokens = |number: u64| (!usage.tokens_unknown).then_some(number);
    json!({
        "cost_usd": usage.cost(),
        "input_tokens": tokens(usage.input_tokens),
        "cached_tokens": tokens(usage.cached_tokens),
        "output_tokens": tokens(usage.output_tokens),
    })
}
