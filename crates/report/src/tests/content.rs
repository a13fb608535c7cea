use serde_json::{Value, json};
use vouchsafe_core::{
    contract::Criterion,
    finding::{Effect, Finding, Layer, Owner},
    id::CommitId,
    rule::Rule,
    run::RunSpec,
    span::Span,
    verdict::StopReason,
};

use super::runs::{Run, failure, passed, spec, spent};
use crate::{Extras, markdown, summary, text};

#[track_caller]
pub fn assert_in_order(report: &str, parts: &[&str]) {
    let mut rest = report;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{report}")).1;
    }
}

#[test]
fn a_pass_says_what_was_fixed_and_what_it_rests_on() {
    let report = markdown(&passed(), &Extras::default());
    let parts = [
        "# PASS: Keep",
        "exit status only",
        "vouchsafe land r1",
        "Rejected: `pytest -q`",
        "| fixed |",
        "all we have",
    ];
    assert_in_order(&report, &parts);
}

#[test]
fn an_escalation_puts_the_decision_first() {
    let parts = [
        "# NEEDS-REMEDIATION",
        "All 2 cycles are spent. `pytest -q` exited 1.",
        "Failing tests, cycle by cycle: 1, 1.",
        "## Your decision",
        "vouchsafe resume r1 --add-cycles 2",
        "vouchsafe diff r1 --cycle 2",
        "vouchsafe run 'tasks/split bill.md' --fresh",
        "assert 99 == 100",
        "lasted 2 cycles",
        "“One.”",
        "refs/vouchsafe/r1/cycle-2",
        "2 passed, 1 failed | broken by this change",
    ];
    assert_in_order(&markdown(&spent(failure()), &Extras::default()), &parts);
}

#[test]
fn a_fault_of_the_plan_names_its_revision() {
    let state = spent(Finding { owner: Owner::Plan, ..failure() });
    assert_in_order(
        &summary(&state, &Extras::default()),
        &["blames the plan", "Next    Revise the plan: vouchsafe plan --revise r1"],
    );
}

#[test]
fn changed_expectations_stand_near_the_top_of_a_pass() {
    let note = Finding::new(
        Layer::Invariant,
        Effect::Note,
        Rule::ExpectationAccepted,
        "t",
        "test_split now expects 34",
    );
    let state = Run::start(spec()).cycle("Done.", vec![note]).finish();
    assert_in_order(&markdown(&state, &Extras::default()), &["now expects 34", "## What each cycle tried"]);
    assert_in_order(&summary(&state, &Extras::default()), &["PASS", "now expects 34"]);
}

#[test]
fn good_news_is_a_passed_check_in_every_format() {
    let news =
        Finding::new(Layer::Invariant, Effect::Note, Rule::CanaryFailed, "A1", "Failing tests still fail.");
    let (state, extras) =
        (Run::start(spec()).cycle("Done.", vec![news.passed()]).finish(), Extras::default());
    let sarif = crate::sarif(&state, &extras);
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!((result["kind"].as_str(), result["level"].as_str()), (Some("pass"), Some("none")));
    let pages =
        [markdown(&state, &extras), text(&state, &extras), crate::html(&state, &extras), sarif.to_string()];
    for page in pages {
        assert_in_order(&page, &["✓", "Failing tests still fail."]);
        assert!(!page.contains("SUGGESTION"), "{page}");
    }
}

#[test]
fn a_run_that_is_blocked_before_any_cycle_gives_the_cure() {
    let missing = Finding::new(
        Layer::Deterministic,
        Effect::Unavailable,
        Rule::MissingProgram,
        "A1",
        "pytest is not installed",
    )
    .with_action("Install pytest.");
    let state = Run::start(spec()).halt(StopReason::Environment, vec![missing]);
    let parts = ["BLOCKED", "pytest is not installed.", "Install pytest.", "vouchsafe resume r1"];
    assert_in_order(&summary(&state, &Extras::default()), &parts);
    assert_in_order(&text(&state, &Extras::default()), &["Unverified:\n    - A1: UNKNOWN. not run"]);
}

#[test]
fn an_unfinished_run_has_no_verdict() {
    let state = Run::start(spec()).cycle("Done.", Vec::new()).0;
    assert!(markdown(&state, &Extras::default()).starts_with("# INTERRUPTED"));
    assert!(summary(&state, &Extras { running: true, ..Extras::default() }).starts_with("RUNNING"));
    let result = crate::json(&state, &Extras::default());
    assert_eq!((&result["verdict"], &result["gate"]), (&Value::Null, &json!("INCOMPLETE")));
}

#[test]
fn verify_has_no_trajectory_and_no_cycles_to_add() {
    let state =
        Run::start(RunSpec { head: Some(CommitId::new("h")), ..spec() }).check(vec![failure()]).finish();
    let report = markdown(&state, &Extras::default());
    assert_in_order(&report, &["| FAIL | PASS | N/A | N/A |"]);
    assert!(!report.contains("--add-cycles"));
}

#[test]
fn json_has_the_public_fields_and_no_made_up_cost() {
    let result = crate::json(&spent(failure()), &Extras { report_path: "/r.md".into(), ..Extras::default() });
    let expected = json!({
        "schema_version": 1, "run": "r1", "verdict": "NEEDS-REMEDIATION", "gate": "COMPLETE", "stop_reason": "cycles",
        "cycles": 2, "base": "b".repeat(40), "commit": "2".repeat(40), "branch": null, "report": "/r.md",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(result.get(key), Some(value), "{key}");
    }
    let finding =
        ["id", "layer", "severity", "subject"].map(|key| result["findings"][0][key].as_str().unwrap());
    assert_eq!(finding, ["check-failed:A1", "deterministic", "CRITICAL", "A1"]);
    assert_eq!(result["usage"].get("cost_usd"), Some(&Value::Null));
}

#[test]
fn a_spent_budget_names_the_flag_that_raises_it() {
    let mut limited = spec();
    (limited.limits.max_time, limited.limits.max_cost) = (Some(Span::minutes(45)), Some(5.0));
    for (spec, reason, command) in [
        (limited.clone(), StopReason::Time, "vouchsafe resume r1 --max-time 1h30m"),
        (limited, StopReason::Cost, "vouchsafe resume r1 --max-cost 10.00"),
        (spec(), StopReason::Time, "vouchsafe resume r1"),
    ] {
        let state = Run::start(spec).cycle("One.", vec![failure()]).halt(reason, Vec::new());
        assert_eq!(crate::json(&state, &Extras::default())["next"][0]["command"], command);
    }
}

#[test]
fn the_plan_is_named_with_its_revision() {
    let mut spec = spec();
    spec.contract.revision = Some(3);
    assert!(text(&Run::start(spec).0, &Extras::default()).contains("; revision 3; hash c"));
}

#[test]
fn a_generator_that_disputes_the_contract_has_its_change_offered_first() {
    let mut task = RunSpec { contract_path: None, ..spec() };
    task.contract.authorized = vec!["billing/".into()];
    task.contract.criteria.push(Criterion::command("A2", "make lint"));
    for (spec, reason, flags) in [
        (spec(), "the check expects 99, which is wrong", "--reload"),
        (spec(), "which currency, e.g. EUR?", "--answer -"),
        (
            task.clone(),
            "billing/a.py needs `lib/tax.py` and setup.cfg.",
            "--allow lib/tax.py --allow setup.cfg",
        ),
        (task.clone(), "A2 cannot pass, see lib/tax.py", "--check 'pytest -q' --check -"),
        (task, "which currency, e.g. in version 1.20?", "--answer -"),
    ] {
        let state = Run::start(spec).cycle(&format!("BLOCKED: {reason}"), vec![failure()]).finish();
        let first = &crate::json(&state, &Extras::default())["next"][0]["command"];
        assert_eq!(first, &json!(format!("vouchsafe resume r1 {flags}")), "{reason}");
    }
}
