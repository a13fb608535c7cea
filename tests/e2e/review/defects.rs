//! How faults are shown, and how they reach the generator and the user.

use super::*;
use crate::answer::FIX;

#[test]
fn work_that_meets_its_criteria_but_not_its_objective_fails() {
    let world = solved("");
    replies(&world, &[approval_but(&[("/rows/5/status", json!("fail"))])]);
    verify(&world).exits(1).finds("row-failed:objective");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(&["verify", "--base", "HEAD", "--task", "Find it", "--check", CHECK]).exits(0);
    assert_eq!(world.note("review").matches("does all that the objective asks").count(), 1);
}

#[test]
fn one_fault_fails_several_rows_and_reaches_the_generator_once() {
    let defect = |row: &str| json!({"row": row, "severity": "WARNING", "summary": "it is hard-coded", "evidence": [quote()]});
    let low_score = [("/defects", json!([defect("correctness"), defect("A2")])), ("/rows/4/score", json!(3))];
    for reply in [
        with_defect(json!({"severity": "WARNING", "also_fails": ["A2", "test_coverage", "no such row"]})),
        approval_but(&[("/defects", json!(["correctness", "A2", "test_coverage"].map(defect)))]),
        approval_but(&low_score),
    ] {
        let world = unsolved("max_cycles: 2");
        world.generator(&[FIX]);
        replies(&world, &[reply]);
        let result = run(&world).exits(1).json();
        assert_eq!(result["verdict"], "NEEDS-REMEDIATION");
        let failed = result["rows"].as_array().unwrap().iter().filter(|row| row["status"] == "FAIL");
        let failed: Vec<_> = failed.map(|row| &row["id"]).collect();
        assert_eq!(failed, ["A2", "code-quality:correctness", "code-quality:test_coverage"]);
        let correction = world.prompt(2);
        assert_eq!(correction.matches("## Layer 4").count(), 1, "{correction}");
        assert!(correction.contains("also fails A2, code-quality:test_coverage"), "{correction}");
    }
}

#[test]
fn an_absence_is_evidence_only_if_it_is_one() {
    for (path, absent, says) in [
        ("tests", json!("test_zero"), Ok("tests lacks: test_zero")),
        (".", json!("test_zero"), Ok(". lacks: test_zero")),
        ("tests/zero.sh", json!(true), Ok("tests/zero.sh is missing")),
        ("tests/", json!("test_one"), Err("`test_one` is in tests")),
        ("tests/one.sh", json!("test_one ()"), Err("is in tests/one.sh")),
        ("tests", json!(true), Err("tests is there")),
        ("spec", json!("test_zero"), Err("there is no spec to search")),
        ("../tests", json!(true), Err("is not a path in the work")),
    ] {
        let world = solved("");
        world.write("tests/one.sh", "test_one() { :; }\n");
        replies(&world, &[with_defect(json!({"evidence": [{"path": path, "absent": absent}]}))]);
        match says {
            Ok(detail) => verify(&world).exits(1).says(detail),
            Err(problem) => verify(&world).exits(0).says(problem),
        };
    }
}

#[test]
fn a_reproducer_is_asked_for_as_a_test_and_worries_reach_the_summary() {
    let world = unsolved("");
    world.generator(&[FIX, "echo why >> answer.txt"]);
    let mut worried = approval(quote());
    worried["worries"] = json!(["The question may change."]);
    replies(&world, &[with_defect(json!({"reproducer": "grep why answer.txt"})), worried]);
    let worry = "The evaluator worries: The question may change.";
    world.vouchsafe(&["run", "task.md"]).exits(0).says(worry);
    world.vouchsafe(&["digest"]).says(worry);
    assert!(world.prompt(2).contains("compute it. Keep the reproducer as a test"), "{}", world.prompt(2));
}

#[test]
fn a_tree_is_checked_once_but_each_turn_is_judged() {
    let world = answer::project();
    world.generator(&[&format!("{FIX}; echo x > forbidden"), "echo 7 > answer.txt", FIX]);
    let check = format!("cat answer.txt >> $NOTES/checked; {CHECK}");
    let ran =
        answer::run_checking(&world, &check, &["--allow", "answer.txt"]).exits(0).finds("already-checked");
    assert_eq!(ran.json()["cycles"], 3);
    assert_eq!(world.note("checked").lines().filter(|line| *line == "42").count(), 1);
}
