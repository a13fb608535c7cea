use std::{collections::BTreeMap, fs, path::Path};

use proptest::prelude::*;
use serde_json::Value;
use serde_json::json;
use vouchsafe_core::plugin::Phase;

use super::{
    compose::{Strategy, compose},
    *,
};

const PHASE: Phase = Phase::AfterPlan;
const OUTCOMES: [&str; 6] = ["pass", "warn", "clarify", "iterate", "gather_evidence", "block"];

fn result(id: &str, outcome: &str, more: Value) -> Result<EvaluatorResult, String> {
    let mut result = json!({"schema_version": "1.0", "evaluator": {"id": id, "version": "1"}, "phase": PHASE, "outcome": outcome, "findings": []});
    result.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    read_for(PHASE, result.to_string().as_bytes()).map_err(|error| error.message)
}

fn composed(strategy: Strategy, results: Vec<Result<EvaluatorResult, String>>) -> EvaluatorResult {
    let files = results.into_iter().enumerate().map(|(index, result)| (format!("{index}.json"), result));
    compose(PHASE, strategy, &files.collect())
}

fn voted(strategy: Strategy, outcomes: &[&str]) -> EvaluatorResult {
    composed(
        strategy,
        outcomes
            .iter()
            .enumerate()
            .map(|(id, outcome)| result(&id.to_string(), outcome, json!({})))
            .collect(),
    )
}

#[test]
fn what_the_schema_forbids_is_refused_by_name() {
    for (more, cause) in [
        (json!({"extra": 1}), "unknown field `extra`"),
        (json!({"outcome": "ok"}), "unknown variant `ok`"),
        (json!({"phase": "after_tasks"}), "for the phase after_tasks"),
        (json!({"summary": "é".repeat(501)}), "the summary is longer"),
        (json!({"findings": [{"id": "X", "severity": "low", "kind": "other"}]}), "missing field `subject`"),
        (json!({"outcome": {"pass": null}}), "`outcome` has the wrong type"),
        (json!({"evaluator": ["a", "1", null, null]}), "`evaluator` has the wrong type"),
        (json!({"metadata": {"deterministic": "yes"}}), "metadata.deterministic"),
    ] {
        let problem = result("a", "pass", more).unwrap_err();
        assert!(problem.contains(cause), "{problem}");
    }
    let nulls = json!({"summary": "é".repeat(500), "next_action": {"kind": "pass", "target_phase": null}, "metadata": {"model": null}});
    assert!(!result("a", "pass", nulls).unwrap().to_json().contains("target_phase"));
}

#[test]
fn each_strategy_elects_its_own_outcome() {
    let votes = ["pass", "warn", "warn", "block"];
    assert_eq!(voted(Strategy::Strict, &votes).outcome, Outcome::Block);
    assert_eq!(voted(Strategy::Optimistic, &votes).outcome, Outcome::Pass);
    let majority = voted(Strategy::Majority, &votes);
    assert_eq!(majority.outcome, Outcome::Warn);
    assert_eq!(
        (&majority.metadata["gating"], &majority.metadata["block_overridden"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(voted(Strategy::Majority, &["iterate", "clarify"]).outcome, Outcome::Iterate);
}

#[test]
fn nothing_and_nonsense_both_block() {
    let nothing = composed(Strategy::Optimistic, vec![]);
    assert_eq!((nothing.outcome, nothing.findings[0].id.as_str()), (Outcome::Block, "composed:NO-RESULTS"));
    let nonsense = composed(Strategy::Strict, vec![result("a", "pass", json!({})), Err("cut short".into())]);
    assert_eq!((nonsense.outcome, nonsense.findings[0].id.as_str()), (Outcome::Block, "invalid:1.json"));
}

#[test]
fn the_last_result_of_an_evaluator_counts_and_its_state_and_contradictions_are_kept() {
    let finding = |severity, evidence| json!([{"id": "F", "severity": severity, "kind": "other", "subject": "plan.md", "evidence_refs": [{"ref": "r", "kind": evidence}]}]);
    let back_to = |target| json!({"kind": "iterate", "target_phase": target});
    let routing = |tier, tokens| json!({"recommended_tier": tier, "estimated_tokens": tokens});
    let all = composed(
        Strategy::Strict,
        vec![
            result("a", "block", json!({})),
            result(
                "a",
                "iterate",
                json!({"findings": finding("low", "observed"), "state": {"k": [1]}, "next_action": back_to("specify"), "model_routing": routing("standard", 1)}),
            ),
            result(
                "b",
                "iterate",
                json!({"findings": finding("high", "contradicted"), "next_action": back_to("plan"), "model_routing": routing("portfolio", 2)}),
            ),
        ],
    );
    assert_eq!((all.outcome, all.next_action.unwrap().target_phase), (Outcome::Iterate, Some(Target::Plan)));
    assert_eq!(all.metadata["contradictory_findings"][0]["finding_ids"], json!(["b:F", "a:F"]));
    assert_eq!(
        (json!(all.state), &all.metadata["duplicate_results_ignored"]),
        (json!({"a": {"k": [1]}}), &json!(1))
    );
    assert_eq!(all.model_routing.unwrap().estimated_tokens, Some(1));
}

#[test]
fn a_failed_call_stops_blocking_once_its_plug_in_answers_under_any_id() {
    let finding = Finding::new("X", Severity::Critical, Kind::SchemaViolation, "lint", "it crashed");
    let failed = ("lint-after_plan-2.json".to_owned(), Ok(EvaluatorResult::blocked("lint", PHASE, finding)));
    for (answered, outcome) in
        [("lint-after_plan-3.json", Outcome::Pass), ("lint-after_plan-1.json", Outcome::Block)]
    {
        let files = [failed.clone(), (answered.to_owned(), result("acme.lint", "pass", json!({})))];
        assert_eq!(compose(PHASE, Strategy::Strict, &files.into()).outcome, outcome);
    }
}

#[test]
fn a_finding_cannot_forge_an_annotation() {
    let findings = json!([{"id": "A:1,x", "severity": "high", "kind": "other", "subject": "src/a.py:7", "description": "5%\n::error::forged"},
        {"id": "B", "severity": "info", "kind": "other", "subject": "FR-1.2"}]);
    let result = result("a", "warn", json!({"findings": findings})).unwrap();
    assert_eq!(
        report::annotations(&result, Severity::Low),
        "::error file=src/a.py,line=7,title=A%3A1%2Cx::[other] 5%25 ::error::forged\n"
    );
    assert!(report::annotations(&result, Severity::Info).ends_with("::warning title=B::[other] FR-1.2\n"));
}

#[test]
fn a_registry_may_not_point_outside_its_folder() {
    let read = |entry: &str| registry::read(&format!("evaluators:\n  - {entry}\n"), PHASE);
    assert_eq!(read("{id: a, version: 1.0, script: a.sh}").unwrap()[0].settings.phases, [PHASE]);
    assert!(read("{id: a, script: ../../a.sh}").unwrap_err().message.contains("leaves"));
    assert!(read("{id: ../a, script: a.sh}").unwrap_err().message.contains("file name"));
    assert_eq!(registry::read("evaluators:\n", PHASE), Ok(vec![]));
}

#[test]
fn a_registry_reads_as_people_type_it_and_a_slip_is_named() {
    let read =
        |keys: &str| registry::read(&format!("evaluators:\n  - {{id: a, script: a.sh, {keys}}}\n"), PHASE);
    let clean = read("type: model, priority: 3, phases: [after_tasks]").unwrap();
    assert_eq!(read("type:\u{a0}Model, priority: '3', phases: [AFTER-TASKS]").unwrap(), clean);
    let slip = read("phases: [after_taks]").unwrap_err();
    assert_eq!(slip.message, "`phases` of a: unknown value `after_taks`");
    assert_eq!(slip.hint.unwrap(), "did you mean `after_tasks`?");
}

#[test]
#[ignore = "needs the public samples in ../shared/samples"]
fn public_results_and_the_public_registry_are_read() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    let files = |folder: &str| fs::read_dir(samples.join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let read =
        |path: std::path::PathBuf| (path.display().to_string(), Ok(read(&fs::read(path).unwrap()).unwrap()));
    let results: BTreeMap<_, _> = files("evaluator-result").map(read).collect();
    let all = compose(Phase::AfterSpecify, Strategy::Strict, &results);
    assert_eq!(
        (results.len(), all.outcome, &all.metadata["evaluator_count"]),
        (4, Outcome::Block, &json!(3))
    );
    assert!(all.metadata["lane_states"]["aee"]["lane_1"].is_object());
    let listed =
        registry::read(&fs::read_to_string(files("evaluators-yml").next().unwrap()).unwrap(), PHASE).unwrap();
    assert_eq!((listed[0].id.as_str(), listed[0].settings.phases.len()), ("spec-structure", 3));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn strict_is_never_milder_and_every_composition_is_a_valid_result(votes in prop::collection::vec(prop::sample::select(&OUTCOMES[..]), 0..7)) {
        let all = [Strategy::Optimistic, Strategy::Majority, Strategy::Strict].map(|strategy| voted(strategy, &votes));
        prop_assert!(all.is_sorted_by_key(|composed| composed.outcome));
        for composed in all {
            prop_assert_eq!(read(composed.to_json().as_bytes()), Ok(composed));
        }
    }
}
