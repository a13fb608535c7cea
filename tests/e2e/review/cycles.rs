//! What a review carries from one cycle or run to the next, and who may judge.

use serde_json::json;

use super::*;
use crate::answer::FIX;

const NEEDS_NOTE: &str = "test -f note.txt || { echo no note; exit 1; }";

#[test]
fn a_failed_row_reaches_the_generator_with_one_next_action() {
    let world = unsolved("");
    world.generator(&[FIX, "echo why > note.txt"]);
    replies(
        &world,
        &[
            approval_but(&[("/rows/0/status", json!("fail")), ("/rows/0/reason", json!("no working shown"))]),
            approval(quote()),
        ],
    );
    assert_eq!(run(&world).exits(0).json()["cycles"], 2);
    let correction = world.prompt(2);
    assert!(
        correction.contains("A2: no working shown") && correction.contains("so that it meets A2"),
        "{correction}"
    );
    assert!(world.note("review").contains("\"id\": \"row-failed:A2\": no working shown"));
}

#[test]
fn a_reproducer_goes_into_the_correction_and_stands_until_it_passes() {
    let world = unsolved("");
    world.generator(&[FIX, "echo x > other.txt", "echo why > note.txt"]);
    replies(&world, &[with_defect(json!({"reproducer": NEEDS_NOTE})), approval(quote())]);
    assert_eq!(run(&world).exits(0).json()["cycles"], 3);
    for cycle in [2, 3] {
        let correction = world.prompt(cycle);
        assert!(
            correction.contains(&format!("$ {NEEDS_NOTE}\nno note")) && correction.contains("compute it"),
            "{correction}"
        );
    }
}

#[test]
fn a_reproducer_that_can_never_pass_may_be_withdrawn_in_the_open() {
    let world = unsolved("");
    world.generator(&[FIX, "echo why > note.txt"]);
    let withdrawal = approval(quote()).to_string().replacen('{', r#"{"faulty_reproducers": ["ID"], "#, 1);
    world.evaluator(&format!(
        "id=$(grep -o 'defect:[a-z:-]*[0-9a-f]*' \"$NOTES/review\")\nif [ -z \"$id\" ]; then\n{}\nelse\nsed \"s/ID/$id/\" <<'END'\n{withdrawal}\nEND\nfi",
        saying(&with_defect(json!({"reproducer": "false"})))
    ));
    run(&world).exits(0).finds("faulty-reproducer:defect:code-quality:correctness");
}

#[test]
fn an_open_defect_keeps_its_id_while_its_row_is_unknown() {
    let world = unsolved("");
    world.generator(&[FIX, "echo why > note.txt"]);
    replies(&world, &[with_defect(json!({})), json!("garbage")]);
    run(&world).exits(3).finds("defect:code-quality:correctness:").says("not known to be fixed");
    assert_eq!(world.turns(), 2);
}

#[test]
fn unchanged_work_is_not_judged_again() {
    let world = unsolved("");
    world.generator(&[FIX]);
    replies(&world, &[with_defect(json!({})), approval(quote())]);
    run(&world).exits(1).stops_for("no_progress").finds("unchanged-work");
    world.write("answer.txt", "42\n");
    verify(&world).exits(1).finds("unchanged-work");
    assert_eq!(calls(&world), 1);
    world.write("note.txt", "why\n");
    verify(&world).exits(0);
}

#[test]
fn on_a_panel_the_worst_confirmed_result_wins_and_the_disagreement_is_shown() {
    let world = solved("panel: [second]");
    replies(&world, &[approval(quote())]);
    verify(&world).exits(2).says("there is no agent named `second`");
    world.agent("second", &saying(&with_defect(json!({}))));
    verify(&world)
        .exits(1)
        .says("disagrees on code-quality:correctness: scripted-evaluator PASS, second FAIL");
    world.script("second", "echo garbage");
    verify(&world).exits(3).says("the evaluator second was asked twice");
}

#[test]
fn another_family_is_demanded_before_any_turn() {
    let world = unsolved("other_family: true");
    world.generator(&[FIX]);
    replies(&world, &[approval(quote())]);
    let with = |evaluator: &str| {
        let evaluator = format!("scripted-evaluator{evaluator}");
        world.vouchsafe(&[
            "run",
            "task.md",
            "--json",
            "--generator",
            "scripted-generator:claude-x",
            "--evaluator",
            &evaluator,
        ])
    };
    with(":opus").exits(3).finds("same-family").says("both are anthropic's");
    with("").exits(3).says("the evaluator's cannot be told");
    assert_eq!(world.turns(), 0);
    with(":gpt-5").exits(0);
}

#[test]
fn a_deliverable_must_exist_and_is_shown_whole() {
    let world = answer::project();
    world.generator(&["echo draft > notes.md", "echo 'The answer is 42.' > report.md"]);
    world.approving_evaluator(r#"{"path": "report.md", "line": 1, "quote": "answer is 42"}"#);
    world
        .vouchsafe(&["run", "--task", "Research the answer", "--deliverable", "report.md"])
        .exits(0)
        .says("rubric prose");
    assert!(world.prompt(2).contains("the deliverable report.md is missing"));
    assert!(world.note("review").contains("`report.md` (whole)") && calls(&world) == 1);
}
