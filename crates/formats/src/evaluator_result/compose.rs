//! Combines the results of one phase into one.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use vouchsafe_core::{plugin::Phase, row::EvidenceKind, text::count};

use super::model::{
    EvaluatorResult, Finding, Kind, NO_VERSION, NextAction, Outcome, Routing, SCHEMA_VERSION, Severity,
    Target,
};

const COMPOSED: &str = "composed";
const MAX_TRIGGERS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The worst outcome wins.
    #[default]
    Strict,
    /// The most frequent outcome wins, and a tie goes to the worse.
    Majority,
    /// The mildest outcome wins.
    Optimistic,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub fn is_input(file_name: &str, phase: Phase) -> bool {
    file_name.ends_with(".json")
        && file_name.contains(&format!("-{phase}-"))
        && !file_name.starts_with("composed-")
}

/// `files` holds, by file name, each result or the reason why it is none. An invalid one votes to block.
pub fn compose(
    phase: Phase,
    strategy: Strategy,
    files: &BTreeMap<String, Result<EvaluatorResult, String>>,
) -> EvaluatorResult {
    let valid = || files.values().flatten();
    let mut latest = BTreeMap::new();
    for (file, result) in files.iter().filter_map(|(file, read)| Some((file, read.as_ref().ok()?))) {
        // A call that failed must not go on blocking once the plug-in has answered. Its id opens the file's name.
        if let Some((plugin, _)) = file.split_once(&format!("-{phase}-")) {
            latest.remove(&(plugin, NO_VERSION));
        }
        latest.insert((result.evaluator.id.as_str(), result.evaluator.version.as_str()), result);
    }
    let results: Vec<_> = latest.into_values().collect();
    let invalid: Vec<_> =
        files.iter().filter_map(|(file, read)| Some((file, read.as_ref().err()?))).collect();
    let votes: Vec<_> =
        results.iter().map(|result| result.outcome).chain(invalid.iter().map(|_| Outcome::Block)).collect();
    let outcome = elect(strategy, &votes).unwrap_or(Outcome::Block);

    let mut findings: Vec<_> = results.iter().flat_map(|result| qualified(result)).collect();
    findings.extend(invalid.iter().map(|(file, reason)| {
        Finding::new(&format!("invalid:{file}"), Severity::Critical, Kind::SchemaViolation, file, reason)
    }));
    if files.is_empty() {
        let description = format!("there are no results for {phase}, so nothing was evaluated");
        findings.push(Finding::new(
            "composed:NO-RESULTS",
            Severity::Critical,
            Kind::MissingEvidence,
            &phase.to_string(),
            &description,
        ));
    }
    findings.sort_by(|one, other| (one.severity, &one.id).cmp(&(other.severity, &other.id)));

    let summary = format!(
        "{outcome} by the {strategy} strategy, from {} with {}",
        count(results.len(), "evaluator"),
        count(findings.len(), "finding")
    );
    let mut composed = EvaluatorResult::new(COMPOSED, SCHEMA_VERSION, phase, outcome, &summary);
    let each = results.iter().map(|result| {
        json!({"evaluator_id": result.evaluator.id, "outcome": result.outcome, "findings_count": result.findings.len()})
    });
    let mut note = |key: &str, value: Value| composed.metadata.insert(key.to_owned(), value);
    note("composition_strategy", json!(strategy));
    note("evaluator_count", results.len().into());
    note("evaluator_results", each.collect());
    note("contradictory_findings", contradictions(&findings).into());
    note(
        "invalid_results",
        invalid.iter().map(|(file, reason)| json!({"file": file, "reason": reason})).collect(),
    );
    note("duplicate_results_ignored", (valid().count() - results.len()).into());
    note("gating", (strategy == Strategy::Strict).into());
    if strategy != Strategy::Strict {
        note("non_gating_reason", format!("the {strategy} strategy can outvote a block").into());
    }
    if outcome != Outcome::Block && votes.contains(&Outcome::Block) {
        note("block_overridden", true.into());
    }
    if files.is_empty() {
        note("no_results", true.into());
    }
    let lanes = by_evaluator(&results, |result| result.metadata.get("lanes").cloned());
    if !lanes.is_empty() {
        note("lane_states", lanes.into());
    }
    let target_phase = commonest_target(&results).filter(|_| outcome == Outcome::Iterate);
    EvaluatorResult {
        findings,
        next_action: Some(NextAction { kind: outcome, target_phase, message: None }),
        model_routing: routing(&results),
        state: Some(by_evaluator(&results, |result| result.state.clone().map(Value::from))),
        ..composed
    }
}

fn elect(strategy: Strategy, votes: &[Outcome]) -> Option<Outcome> {
    let outcomes = votes.iter().copied();
    match strategy {
        Strategy::Strict => outcomes.max(),
        Strategy::Majority => outcomes.max_by_key(|outcome| (frequency(votes, outcome), *outcome)),
        Strategy::Optimistic => outcomes.min(),
    }
}

fn frequency<T: PartialEq>(all: &[T], one: &T) -> usize {
    all.iter().filter(|other| *other == one).count()
}

fn qualified(result: &EvaluatorResult) -> impl Iterator<Item = Finding> {
    result
        .findings
        .iter()
        .map(|finding| Finding { id: format!("{}:{}", result.evaluator.id, finding.id), ..finding.clone() })
}

fn by_evaluator(
    results: &[&EvaluatorResult],
    part: impl Fn(&EvaluatorResult) -> Option<Value>,
) -> Map<String, Value> {
    results.iter().filter_map(|result| Some((result.evaluator.id.clone(), part(result)?))).collect()
}

fn commonest_target(results: &[&EvaluatorResult]) -> Option<Target> {
    let iterating = results.iter().filter(|result| result.outcome == Outcome::Iterate);
    let targets: Vec<_> = iterating.filter_map(|result| result.next_action.as_ref()?.target_phase).collect();
    targets.iter().copied().max_by_key(|target| (frequency(&targets, target), Reverse(*target)))
}

/// The highest tier supplies the estimates.
fn routing(results: &[&EvaluatorResult]) -> Option<Routing> {
    let routings = || results.iter().filter_map(|result| result.model_routing.as_ref());
    let winner = routings().rev().max_by_key(|routing| routing.recommended_tier)?;
    let mut escalation_triggers: Vec<_> =
        routings().flat_map(|routing| routing.escalation_triggers.clone()).collect();
    escalation_triggers.sort();
    escalation_triggers.dedup();
    escalation_triggers.truncate(MAX_TRIGGERS);
    Some(Routing { escalation_triggers, ..winner.clone() })
}

/// Returns the subjects on which findings disagree. All of those findings are kept.
fn contradictions(findings: &[Finding]) -> Vec<Value> {
    let mut by_subject = BTreeMap::<_, Vec<_>>::new();
    findings.iter().for_each(|finding| by_subject.entry(&finding.subject).or_default().push(finding));
    let doubts_support = |finding: &&Finding| {
        use Kind::*;
        matches!(
            finding.kind,
            UnsupportedClaim
                | Contradiction
                | MissingEvidence
                | UnverifiedAssertion
                | ProvenanceGap
                | CoverageGap
                | TraceabilityGap
        )
    };
    let conflict = |(subject, group): (&String, Vec<&Finding>)| {
        let mut kinds = group.iter().flat_map(|finding| &finding.evidence_refs).map(|evidence| evidence.kind);
        let description = if kinds.clone().any(EvidenceKind::is_verified)
            && kinds.any(|kind| matches!(kind, EvidenceKind::Contradicted | EvidenceKind::Unsupported))
        {
            "the evidence on this subject points both ways"
        } else if group.iter().any(doubts_support) && !group.iter().all(doubts_support) {
            "one finding doubts the support for this subject, and another does not"
        } else {
            return None;
        };
        let ids: Vec<_> = group.iter().map(|finding| &finding.id).collect();
        Some(json!({"subject": subject, "finding_ids": ids, "description": description}))
    };
    by_subject.into_iter().filter(|(_, group)| group.len() > 1).filter_map(conflict).collect()
}
