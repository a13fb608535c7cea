//! A running queue takes new tasks, and is found by their names. `run -` reads standard input.

use std::fs;

use super::{BackgroundCall, await_note, piped, signal, task, task_checking, turns, worker};
use crate::answer::{CHECK, FIX, project};

const HOLD: &str = "case $name in a|alone) touch \"$NOTES/begun-$name\"; await go;; esac";

#[test]
fn running_a_live_queues_folder_again_adds_its_new_and_edited_tasks() {
    let world = project();
    worker(&world, HOLD);
    task(&world, "a", "");
    task_checking(&world, "b", "", "false");
    let going = BackgroundCall::start(&world, &["run", "tasks"]);
    await_note(&world, "begun-a");
    world.vouchsafe(&["run", "tasks"]).exits(0).says("Nothing was added");
    world.vouchsafe(&["steer", "b", "Hurry"]).exits(2).says("has not started yet");

    task_checking(&world, "a", "", "false");
    task(&world, "b", "");
    task_checking(&world, "c", "depends_on: [a]", "cat a.txt c.txt");
    let added = world.vouchsafe(&["run", "tasks", "--json"]).exits(0).json();
    assert_eq!(
        (added["added"].to_string(), added["left_alone"].to_string()),
        (r#"["b","c"]"#.into(), r#"["a"]"#.into())
    );
    signal(&world, "go");
    going.finish().exits(0).says("3 tasks: 3 accepted");
    assert_eq!(turns(&world), "a b c");

    let queue = world.sh("ls $VOUCHSAFE_HOME/queues");
    world.vouchsafe(&["diff", "tasks/c.md"]).exits(0).says("+++ b/c.txt");
    world.vouchsafe(&["diff", &queue]).exits(2).says("one of its tasks: a, b, c");
    assert_eq!(world.vouchsafe(&["report", &queue, "--json"]).exits(0).stdout.lines().count(), 3);
    world.vouchsafe(&["land", "b"]).exits(0).says("Make b.txt");

    fs::write(
        world.state().join("queues").join(queue).join("placement.v1.json"),
        format!(r#"{{"elsewhere": true, "repository": {:?}}}"#, world.repo()),
    )
    .unwrap();
    world.vouchsafe(&["run", "tasks"]).exits(2).says("the fleet is running that folder");
}

#[test]
fn status_shows_all_that_is_running() {
    let world = project();
    worker(&world, HOLD);
    task(&world, "a", "");
    let queue = BackgroundCall::start(&world, &["run", "tasks"]);
    await_note(&world, "begun-a");
    let start =
        |task| BackgroundCall::start(&world, &["run", "--no-review", "--check", "true", "--task", task]);
    let alone = start("Make alone.txt");
    await_note(&world, "begun-alone");
    start("Make quick.txt").finish().exits(0);
    world
        .vouchsafe(&["status"])
        .exits(0)
        .says("1 task: 1 running")
        .says("RUNNING: Make alone")
        .says("PASS: Make quick");
    world.vouchsafe(&["status", "--all"]).says(&format!("Make quick.txt  [{}]", world.repo().display()));
    world.vouchsafe(&["steer", &world.sh("ls $VOUCHSAFE_HOME/queues"), "Go on"]).exits(0);
    signal(&world, "go");
    queue.finish().exits(0);
    alone.finish().exits(0);
    assert!(world.note("prompt-a").contains("Go on"));
}

#[test]
fn a_task_or_a_contract_comes_from_standard_input() {
    let world = project();
    world.generator(&[FIX]);
    let task = "Find the answer\n\nAcceptance criteria:\n- It is right\n";
    let ran = piped(&world, &["run", "-", "--check", CHECK, "--no-review", "--json"], task).exits(0);
    assert_eq!(ran.field("title"), "Find the answer");

    let contract = |check: &str| {
        format!(
            "\u{feff}---\r\nrubrics: []\r\nmax_cycles: 1\r\n---\r\n# Piped\r\n## ACCEPTANCE CRITERIA\r\n* `{check}`\r\n"
        )
    };
    piped(&world, &["run", "-"], contract("false")).exits(1);
    piped(&world, &["run", "-"], contract(CHECK)).exits(1).says("has spent its 1 cycle");
    world.vouchsafe(&["resume", "piped", "--reload"]).exits(0);
    piped(&world, &["run", "-"], "---\nmax_cyles: 1\n---\n# Piped").exits(2).says("standard input:2");
    world.vouchsafe(&["run", "-"]).exits(2).says("standard input is empty");
}
