//! Writes the lines of `--events`. Their small public vocabulary is apart from the journal's, which is free to
//! grow.

use serde_json::{Value, json};
use vouchsafe_core::{event::Event, state::RunState};

use crate::{
    Extras,
    json::{SCHEMA_VERSION, usage},
};

/// `state` includes `event`. Returns `None` for an internal event, and for the end, which is [`finished_event`].
pub fn event(state: &RunState, event: &Event) -> Option<Value> {
    let cycle = state.cycle_number();
    let (kind, fields) = match event {
        Event::Started(spec) => (
            "started",
            json!({"title": spec.contract.title, "contract": spec.contract_path, "base": spec.base}),
        ),
        Event::Resumed(_) => ("resumed", json!({})),
        Event::Baselined(baseline) => {
            let commands = baseline.commands.iter().map(|run| json!({"id": run.id, "passed": run.passed}));
            ("baseline", json!({"commands": commands.collect::<Vec<_>>()}))
        }
        Event::TurnStarted { cycle } => ("turn_started", json!({"cycle": cycle})),
        Event::Waiting { until, reason } => ("waiting", json!({"until": until, "reason": reason})),
        Event::TurnEnded { cycle, turn } => (
            "turn_ended",
            json!({"cycle": cycle, "duration_ms": turn.duration_ms, "usage": usage(turn.usage)}),
        ),
        Event::Steered(message) => ("steered", json!({"text": message.text})),
        Event::SnapshotTaken(snapshot) => ("snapshot", json!({"cycle": cycle, "commit": snapshot.commit})),
        Event::Checked(checked) => ("checked", json!({"cycle": cycle, "findings": checked.findings})),
        Event::Reviewed(review) => {
            ("reviewed", json!({"cycle": cycle, "findings": review.findings, "usage": usage(review.usage)}))
        }
        _ => return None,
    };
    Some(line(state, kind, fields))
}

pub fn finished_event(state: &RunState, extras: &Extras) -> Value {
    line(state, "finished", json!({"result": crate::json(state, extras)}))
}

fn line(state: &RunState, kind: &str, mut line: Value) -> Value {
    line["schema_version"] = json!(SCHEMA_VERSION);
    line["type"] = json!(kind);
    line["run"] = json!(state.spec.id);
    line["at"] = json!(state.updated_at);
    line
}
