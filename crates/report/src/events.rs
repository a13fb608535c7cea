//! The lines of `--events`: a small public vocabulary, apart from the journal's, which is free to grow.

use serde_json::{Value, json};
use vouchsafe_core::{
    event::{Event, Record},
    state::RunState,
};

use crate::{
    Extras,
    json::{SCHEMA_VERSION, usage},
};

/// `state` has `record` applied. `None` for a record that is ours alone.
pub fn event(state: &RunState, record: &Record, extras: &Extras) -> Option<Value> {
    let cycle = state.cycle_number();
    let (kind, mut line) = match &record.event {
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
        Event::SnapshotTaken(snapshot) => ("snapshot", json!({"cycle": cycle, "commit": snapshot.commit})),
        Event::Checked(checked) => ("checked", json!({"cycle": cycle, "findings": checked.findings})),
        Event::Reviewed(review) => {
            ("reviewed", json!({"cycle": cycle, "findings": review.findings, "usage": usage(review.usage)}))
        }
        Event::Finished(_) => ("finished", json!({"result": crate::json(state, extras)})),
        _ => return None,
    };
    line["schema_version"] = json!(SCHEMA_VERSION);
    line["type"] = json!(kind);
    line["run"] = json!(state.spec.id);
    line["at"] = json!(record.at);
    Some(line)
}
