//! Exports each of a run's four layers as a result.

use serde_json::json;
use vouchsafe_core::{
    case::Case,
    finding::{self, Effect, Layer},
    plugin::Phase,
    row::{EvidenceKind, Status},
    state::RunState,
    text::{clip, count},
};

use super::model::{
    Action, EvaluatorResult, EvidenceRef, Finding, Kind, MAX_TEXT_CHARS, NextAction, Outcome, Severity,
    Target, Uncertainty,
};

/// The results are for the latest commit that was checked. A layer that the run did not call for has none.
pub fn layers(state: &RunState) -> Vec<EvaluatorResult> {
    let latest = state.cases().next_back();
    let is_called_for = |layer: &Layer| match layer {
        Layer::Trajectory => !state.spec.is_verify(),
        Layer::Semantic => {
            let is_a_plug_ins =
                |finding: &&finding::Finding| finding.layer == *layer && finding.effect != Effect::Note;
            state.spec.contract.wants_review() || state.findings().iter().any(is_a_plug_ins)
        }
        Layer::Deterministic | Layer::Invariant => true,
    };
    let export = |layer| {
        let findings: Vec<_> =
            state.findings().into_iter().filter(|finding| finding.layer == layer).collect();
        let outcomes =
            findings.iter().filter(|finding| !finding.passed).map(|finding| outcome_of(finding.effect));
        let outcome = outcomes.fold(coverage(layer, latest.as_ref().map(|(_, case)| case)), Outcome::max);
        let summary = format!(
            "Layer {} ({layer}) of run {}: {}",
            layer.number(),
            state.spec.id,
            count(findings.len(), "finding")
        );
        let id = format!("vouchsafe-{layer}");
        let mut result =
            EvaluatorResult::new(&id, env!("CARGO_PKG_VERSION"), Phase::AfterImplement, outcome, &summary);
        result.findings = findings.into_iter().map(translate).collect();
        let target_phase = (outcome == Outcome::Iterate).then_some(Target::Implement);
        result.next_action = Some(NextAction { kind: outcome, target_phase, message: None });
        let cycle = latest.as_ref().map(|(cycle, _)| cycle);
        let model = cycle
            .and_then(|cycle| cycle.review.as_ref()?.observed_model.as_ref())
            .filter(|_| layer == Layer::Semantic);
        let metadata = [
            ("timestamp", json!(state.updated_at)),
            ("deterministic", json!(layer != Layer::Semantic)),
            ("artifacts_evaluated", json!(latest.as_ref().map(|(_, case)| &case.checked.changed))),
            ("model", json!(model)),
            ("run", json!(state.spec.id)),
            (
                "commit",
                json!(cycle.and_then(|cycle| cycle.snapshot.as_ref()).map(|snapshot| &snapshot.commit)),
            ),
        ];
        result.metadata.extend(
            metadata
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.to_owned(), value)),
        );
        result
    };
    Layer::ALL.into_iter().filter(is_called_for).map(export).collect()
}

/// Returns a layer's result before its findings count. A layer that has not run does not pass.
fn coverage(layer: Layer, case: Option<&Case>) -> Outcome {
    let Some(case) = case else { return Outcome::GatherEvidence };
    let rows = match (layer, case.review) {
        (Layer::Deterministic, _) => &case.checked.rows[..],
        (Layer::Semantic, Some(review)) => &review.rows,
        // The review waits for the earlier layers, so their next step is its next step too.
        (Layer::Semantic, None) if case.findings().iter().any(|finding| finding.effect.is_defect()) => {
            return Outcome::Iterate;
        }
        (Layer::Semantic, None) => return Outcome::GatherEvidence,
        (Layer::Trajectory, _) if case.gave_up => return Outcome::Block,
        (Layer::Invariant | Layer::Trajectory, _) => &[],
    };
    let outcomes = rows.iter().map(|row| match row.settled_status() {
        Status::Pass | Status::NotApplicable => Outcome::Pass,
        Status::Fail => Outcome::Iterate,
        Status::Unknown => Outcome::GatherEvidence,
    });
    outcomes.fold(Outcome::Pass, Outcome::max)
}

fn outcome_of(effect: Effect) -> Outcome {
    match effect {
        Effect::Rejects | Effect::Attention => Outcome::Iterate,
        Effect::Unknown | Effect::Unavailable => Outcome::GatherEvidence,
        Effect::Pauses => Outcome::Clarify,
        Effect::Note => Outcome::Warn,
    }
}

fn translate(ours: &finding::Finding) -> Finding {
    let severity = match (ours.effect, ours.severity) {
        _ if ours.passed => Severity::Info,
        (Effect::Note, _) | (_, finding::Severity::Suggestion) => Severity::Low,
        (_, finding::Severity::Critical) => Severity::Critical,
        (_, finding::Severity::Warning) => Severity::High,
    };
    let (kind, action) = match (ours.effect, ours.layer) {
        (Effect::Unknown | Effect::Unavailable, _) => (Kind::MissingEvidence, Action::GatherEvidence),
        (Effect::Pauses, _) => (Kind::AmbiguousRequirement, Action::Clarify),
        (Effect::Note, _) => (Kind::Other, Action::None),
        (_, Layer::Invariant) => (Kind::PolicyViolation, Action::Revise),
        _ => (Kind::Other, Action::Revise),
    };
    let reference = match (&ours.path, ours.line) {
        (Some(path), Some(line)) => format!("{path}:{line}"),
        (path, _) => path.clone().unwrap_or_else(|| ours.subject.clone()),
    };
    let basis = if ours.layer == Layer::Semantic { EvidenceKind::Inferred } else { EvidenceKind::Observed };
    Finding {
        rationale: ours.action.as_ref().map(|action| clip(action, MAX_TEXT_CHARS)),
        evidence_refs: vec![EvidenceRef { reference, kind: basis, description: ours.detail.clone() }],
        uncertainty: ours.effect.lacks_evidence().then_some(Uncertainty::InsufficientEvidence),
        recommended_action: Some(action),
        ..Finding::new(&ours.id, severity, kind, &ours.subject, &ours.message)
    }
}
