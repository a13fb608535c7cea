//! `evaluate` and `rubric calibrate`.

use serde_json::json;

use super::*;

fn without_git() -> World {
    let world = answer::project();
    world.sh("rm -rf .git");
    world.write("answer.txt", "42\n");
    world
}

#[test]
fn files_are_judged_without_git_and_left_as_they_were() {
    let world = without_git();
    world.evaluator(&format!("echo 0 > answer.txt\n{}", saying(&approval(quote()))));
    let ran = world.vouchsafe(&["evaluate", "code-quality", ".", "--out", "out/report.md"]).exits(0);
    assert!(
        ran.stdout.starts_with("Status: APPROVED\n") && ran.stdout.contains("| 5/5   | 4         | PASS   |"),
        "{ran}"
    );
    assert_eq!(world.sh("cat out/report.md"), ran.stdout.trim_end());
    assert_eq!(world.sh("cat answer.txt"), "42");
    world
        .vouchsafe(&["evaluate", "code-quality", ".", "--out", "out/report.md"])
        .exits(0)
        .says("this work is unchanged");
    world.vouchsafe(&["evaluate", "code-quality", "answer.txt"]).exits(0).says("this work is unchanged");
    assert_eq!(calls(&world), 1);
}

#[test]
fn a_failure_says_what_to_fix_and_not_knowing_is_blocked() {
    let world = without_git();
    replies(&world, &[with_defect(json!({"reproducer": "grep 43 answer.txt"}))]);
    let evaluate = || world.vouchsafe(&["evaluate", "code-quality", "answer.txt"]);
    evaluate()
        .exits(1)
        .says("Status: FAILED")
        .says("What to fix:")
        .says("Next: compute it")
        .says("$ grep 43 answer.txt");
    world.evaluator("echo APPROVED");
    evaluate().exits(3).says("Status: BLOCKED");
}

#[test]
fn the_brief_needs_no_evaluator_and_bad_input_is_named() {
    let world = without_git();
    world.write("goal.txt", "It should be the answer to everything.\n");
    world
        .vouchsafe(&["evaluate", "prose", "answer.txt", "--contract", "goal.txt", "--brief"])
        .exits(0)
        .says("answer to everything")
        .says(" 1|42")
        .says("prose:hook");
    world.vouchsafe(&["evaluate", "prose", "answer.txt"]).exits(2).says("found no agent");
    world.vouchsafe(&["evaluate", "prose", "gone.txt"]).exits(2).says("cannot read gone.txt");
    world
        .vouchsafe(&["evaluate", "prose", "answer.txt", "--out", "./answer.txt"])
        .exits(2)
        .says("one of the inputs");
}

#[test]
fn a_contracts_guides_and_demand_for_another_family_hold_without_a_run() {
    let world = without_git();
    world.approving_evaluator(&quote().to_string());
    let terms = "---\nguides: [http-api]\nother_family: true\n---\n";
    world.write(
        "task.md",
        format!("{terms}# Answer\n\n## Objective\nSay it.\n\n## Acceptance criteria\n- It is in digits.\n"),
    );
    let evaluate = ["evaluate", "prose", "answer.txt", "--contract", "task.md"];
    world.vouchsafe(&[&evaluate[..], &["--brief"]].concat()).exits(0).says("How to test: http-api");
    world.vouchsafe(&evaluate).exits(3).says("another model family");
}

#[test]
fn calibration_exposes_an_evaluator_that_approves_everything() {
    let world = without_git();
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world
        .vouchsafe(&["rubric", "calibrate"])
        .exits(0)
        .says("False passes: 21 of 21")
        .says("False rejections: 0 of 21")
        .says("cost unknown");
    replies(&world, &[with_defect(json!({"evidence": [{"check": "A1"}]}))]);
    let result = world.vouchsafe(&["rubric", "calibrate", "--limit", "4", "--json"]).exits(0).json();
    assert_eq!([&result["false_passes"], &result["false_rejections"]], [0, 2]);
}

#[test]
#[ignore = "needs python3: see .ci/install"]
fn every_change_of_the_calibration_set_passes_its_tests_and_only_the_bad_ones_fail_the_witness() {
    let world = without_git().with_tools();
    let set = include_str!("../../../rubrics/calibration.toml").to_owned();
    let assets = vouchsafe_core::frozen::Assets([("rubrics/calibration.toml".to_owned(), set)].into());
    let samples = vouchsafe_checks::semantic::calibration::samples(&assets).unwrap();
    assert!(samples.len() >= 40);
    for [good, bad] in samples.as_chunks().0 {
        for (code, tests, status) in [(good, good, 0), (bad, bad, 0), (bad, good, 1)] {
            world.write("lib.py", &code.files["lib.py"]);
            world.write("test_lib.py", &tests.files["test_lib.py"]);
            let ran = Ran::of(world.program("python3").args(["-B", "test_lib.py"]));
            assert_eq!(ran.code, status, "{} with the tests of {}: {ran}", code.name, tests.name);
        }
    }
}
