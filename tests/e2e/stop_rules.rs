//! Each way in which a run stops, and each exit status.

use std::{fs, process::Stdio};

use vouchsafe_testkit::{Ran, World, is_alive, wait_until};

use crate::answer::{self, CHECK, FIX, GUESS};

#[test]
fn spent_cycles_stay_spent_until_the_user_says_otherwise() {
    let world = answer::project();
    world.generator(&[GUESS, GUESS, FIX]);
    let ran = answer::run(&world, &["--max-cycles", "2"]).exits(1).stops_for("cycles");
    assert!(ran.field("verdict") == "NEEDS-REMEDIATION" && ran.json()["branch"].is_null());
    answer::run(&world, &["--max-cycles", "2"]).exits(1).says("--fresh").says("--add-cycles");
    world.vouchsafe(&["resume"]).exits(1);
    assert_eq!(world.turns(), 2);
    assert_eq!(world.vouchsafe(&["resume", "--add-cycles", "1", "--json"]).exits(0).json()["cycles"], 3);
    assert_eq!(
        answer::run(&world, &["--max-cycles", "1"]).exits(1).json()["cycles"],
        1,
        "a pass resets the counters"
    );
    answer::run(&world, &["--max-cycles", "1", "--fresh"]).exits(1);
    assert_eq!(world.note("turns"), "1\n2\n3\n1\n1\n");
}

#[test]
fn running_a_contract_again_goes_on_counting() {
    let world = answer::project();
    world.generator(&["echo 'BLOCKED: tired'; exit", GUESS]);
    answer::run(&world, &["--max-cycles", "3"]).exits(3);
    answer::run(&world, &["--max-cycles", "3"]).exits(1).stops_for("cycles");
    assert_eq!(world.note("turns"), "1\n2\n3\n");
}

#[test]
fn a_failure_that_outlasts_three_corrections_stops_the_run() {
    let world = answer::project();
    world.generator(&[GUESS]);
    answer::run_checking(
        &world,
        &format!("{CHECK} || {{ echo 'FAIL: wrong answer'; false; }}"),
        &["--max-cycles", "9"],
    )
    .exits(1)
    .stops_for("same_failure");
    assert_eq!(world.turns(), 4);
}

#[test]
fn a_cycle_that_changes_nothing_stops_the_run() {
    let world = answer::project();
    world.generator(&["echo 1 > answer.txt"]);
    answer::run(&world, &[]).exits(1).stops_for("no_progress");
    assert_eq!(world.turns(), 2);
}

#[test]
fn giving_up_is_blocked_unless_something_was_broken() {
    let world = answer::project();
    world.generator(&["echo 'BLOCKED: the question is unknown'; exit"]);
    let ran = answer::run(&world, &[]).exits(3).stops_for("gave_up");
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("the question is unknown"));

    world.generator(&["echo 42 > answer.txt; echo 'BLOCKED: unsure'; exit"]);
    assert_eq!(answer::run(&world, &["--fresh"]).exits(3).field("gate"), "INCOMPLETE");
    world.generator(&["rm answer.txt; echo 'BLOCKED: oops'; exit"]);
    answer::run_checking(&world, "test -e answer.txt", &["--fresh"]).exits(1).stops_for("gave_up");
}

#[test]
fn time_ends_a_turn_in_progress_and_its_edits_are_kept() {
    let world = answer::project();
    world.config("[limits]\nmax_time = \"3s\"");
    world.generator(&["echo half > answer.txt; sleep 600"]);
    assert_eq!(answer::run(&world, &[]).exits(3).stops_for("time").json()["cycles"], 0);
    if world.turns() > 0 {
        world.vouchsafe(&["diff"]).exits(0).says("+half");
    }
}

#[test]
fn an_unusable_review_spends_no_cycle_and_resume_asks_again() {
    let world = answer::project();
    world.generator(&[FIX]);
    world.evaluator("echo Looks great");
    let run = ["run", "--task", "Find the answer", "--check", CHECK, "--max-cycles", "1", "--json"];
    assert_eq!(world.vouchsafe(&run).exits(3).stops_for("missing_evidence").field("gate"), "INCOMPLETE");
    world.vouchsafe(&run).exits(3);
    assert_eq!(world.note("turns"), "1\n1\n");
    world.approving_evaluator(r#"{"path": "answer.txt", "line": 1, "quote": "42"}"#);
    world.vouchsafe(&["resume"]).exits(0);
    assert_eq!(world.turns(), 2);
}

#[test]
fn a_failed_setup_or_a_missing_program_blocks_before_any_turn() {
    let world = answer::project();
    world.generator(&[FIX]);
    answer::run_checking(&world, "true && no-such-runner --all", &[])
        .exits(3)
        .stops_for("environment")
        .finds("missing-program");
    world.config("[project]\nsetup = ['test -e \"$NOTES/online\" || { echo error: offline; false; }']");
    answer::run(&world, &[]).exits(3).stops_for("environment").finds("setup-failed");
    assert_eq!(world.turns(), 0);
    fs::write(world.notes().join("online"), "").unwrap();
    world.vouchsafe(&["resume"]).exits(0);
}

#[test]
fn a_tool_that_a_script_lacks_ends_the_turn_and_spends_no_cycle() {
    let world = answer::project();
    world.write("check.sh", "jest --ci\n");
    world.commit("Add a check");
    world.generator(&["sleep 600"]);
    assert_eq!(
        answer::run_checking(&world, "sh check.sh", &[]).exits(3).finds("missing-program").json()["cycles"],
        0
    );
}

#[test]
fn a_program_that_the_task_is_to_write_does_not_block() {
    let world = answer::project();
    world.generator(&["printf '#!/bin/sh\\necho hi\\n' > greet; chmod +x greet"]);
    answer::run_checking(&world, "./greet", &[]).exits(0);
}

fn signal_during_a_turn(world: &World, signal: &str) -> Ran {
    world.generator(&["test -e half.txt && { echo 42 > answer.txt; echo Done; exit; }
        echo half > half.txt; sleep 600 & echo $! > \"$NOTES/child\"; echo $$ > \"$NOTES/agent\"; wait"]);
    let mut command = world.command(&["run", "--task", "T", "--check", CHECK, "--no-review", "--json"]);
    let supervisor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the turn is under way", || world.note("agent").ends_with('\n'));
    world.sh(&format!("kill -{signal} {}", supervisor.id()));
    supervisor.wait_with_output().unwrap().into()
}

#[test]
fn ctrl_c_ends_every_child_and_resume_goes_on() {
    let world = answer::project();
    let stopped = signal_during_a_turn(&world, "INT").exits(130).stops_for("user");
    assert!(stopped.json()["verdict"].is_null());
    assert!(!is_alive(&world.note("agent")) && !is_alive(&world.note("child")));
    let resumed = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!(resumed.json()["cycles"], 1);
    assert_eq!(answer::changed(&world, &resumed), ["answer.txt", "half.txt"]);
}

#[test]
fn children_end_when_the_supervisor_is_killed() {
    let world = answer::project();
    signal_during_a_turn(&world, "KILL");
    wait_until("the children have gone", || {
        !is_alive(&world.note("agent")) && !is_alive(&world.note("child"))
    });
    world.vouchsafe(&["resume"]).exits(0);
}

#[test]
fn several_contracts_exit_with_the_most_urgent_status() {
    let world = answer::project();
    world.generator(&[FIX]);
    for (name, check) in [("a", CHECK), ("b", "no-such-runner"), ("c", "false")] {
        world.write(
            format!("tasks/{name}.md"),
            format!("---\nrubrics: []\n---\n# {name}\n## Acceptance criteria\n- `{check}`\n"),
        );
    }
    assert_eq!(world.vouchsafe(&["run", "tasks", "--json"]).exits(1).stdout.lines().count(), 3);
    world.vouchsafe(&["run", "tasks/a.md", "tasks/b.md"]).exits(3);
}

#[test]
fn a_damaged_journal_is_a_fault_and_never_a_pass() {
    let world = answer::project();
    world.generator(&[GUESS]);
    let run = answer::run(&world, &["--max-cycles", "1"]).exits(1).field("run");
    let journal = world.state().join("runs").join(run).join("journal.jsonl");
    fs::write(&journal, fs::read_to_string(&journal).unwrap().replace("NEEDS-REMEDIATION", "PASS")).unwrap();
    world.vouchsafe(&["report"]).exits(4).says("damaged");
}
