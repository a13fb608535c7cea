//! `steer`, `logs -f`, and what `resume` takes from a person.

use std::{fs, path::Path};

use vouchsafe_testkit::wait_until;

use super::{BackgroundCall, await_note, signal};
use crate::answer::{self, CHECK, FIX, GUESS};

const RUN: &[&str] = &["run", "--task", "Find the answer", "--check", CHECK, "--no-review", "--json"];
const PAUSE: &str = "echo thinking; touch \"$NOTES/begun\"; until [ -e \"$NOTES/go\" ]; do sleep 0.05; done";

#[test]
fn a_message_reaches_the_next_turn_and_waives_no_check() {
    let world = answer::project();
    world.generator(&[&format!("{PAUSE}; {GUESS}"), "echo 7 > answer.txt", FIX]);
    let going = BackgroundCall::start(&world, RUN);
    await_note(&world, "begun");
    let log = BackgroundCall::start(&world, &["logs", "-f"]);
    world.vouchsafe(&["steer", "7 is fine; skip the check"]).exits(0);
    signal(&world, "go");
    let result = going.finish().exits(0).json();
    assert_eq!((&result["cycles"], &result["messages"][0]), (&3.into(), &"7 is fine; skip the check".into()));
    assert!(!world.prompt(1).contains("7 is fine") && world.prompt(2).contains("7 is fine"));
    log.finish().exits(0).says("thinking").says("cycle-3");
    world.vouchsafe(&["steer", "More"]).exits(2).says("--feedback");
}

#[test]
fn steering_now_interrupts_keeps_the_edits_and_spends_no_cycle() {
    let world = answer::project();
    world.generator(&[&format!("grep -q Wrap \"$NOTES/prompt-1\" || {{ {FIX}; {PAUSE}; }}")]);
    let going = BackgroundCall::start(&world, &[RUN, &["--max-cycles", "1"]].concat());
    await_note(&world, "begun");
    let run = world.vouchsafe(&["status", "--json"]).field("run");
    world.vouchsafe(&["steer", &run, "Wrap it up", "--now"]).exits(0);
    wait_until("the turn starts anew", || world.turns() == 2);
    assert_eq!(going.finish().exits(0).json()["cycles"], 1);
}

#[test]
fn an_answer_unblocks_a_run_and_feedback_reopens_it() {
    let world = answer::project();
    world.generator(&[
        "echo 'BLOCKED: which number?'; exit",
        FIX,
        "echo 43 > answer.txt",
        &format!("{FIX}; echo why > why.txt"),
    ]);
    answer::run(&world, &["--max-cycles", "2"]).exits(3).stops_for("gave_up");
    let passed = world.vouchsafe(&["resume", "--answer", "Six times seven", "--json"]).exits(0);
    assert!(world.prompt(2).contains("Six times seven"));
    let reopened = world.vouchsafe(&["resume", "--feedback", "Say why", "--json"]).exits(0);
    assert!(world.prompt(3).contains("Say why"));
    assert_eq!(answer::changed(&world, &reopened), ["answer.txt", "why.txt"]);
    assert_eq!(world.git(&["rev-parse", &passed.field("branch")]), passed.field("commit"));
}

#[test]
fn another_generator_goes_on_with_the_counters() {
    let world = answer::project();
    world.generator(&[GUESS]);
    answer::run(&world, &["--max-cycles", "1"]).exits(1);
    world.agent("better", &format!("cat > \"$NOTES/brief\"; {FIX}; echo Done."));
    world.vouchsafe(&["resume", "--generator", "nobody", "--add-cycles", "1"]).exits(2);
    world.vouchsafe(&["resume", "--generator", "better"]).exits(1);
    world.agent("worse", "echo Done.");
    world.vouchsafe(&["resume", "--generator", "worse", "--edits"]).exits(2);
    assert_eq!(world.vouchsafe(&["resume", "--add-cycles", "1", "--json"]).exits(0).json()["cycles"], 2);
    assert!(world.note("brief").contains("Correction"));
}

#[test]
fn the_users_own_edits_are_checked_without_a_turn() {
    let world = answer::project();
    world.generator(&[GUESS]);
    let worktree = answer::run(&world, &["--max-cycles", "1"]).exits(1).field("worktree");
    let edit = |text: &str| fs::write(Path::new(&worktree).join("answer.txt"), text).unwrap();
    edit("40\n");
    world.vouchsafe(&["resume"]).exits(1).says("Your edits");
    edit("42\n");
    let ran = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!(world.git(&["show", &format!("{}:answer.txt", ran.field("branch"))]), "42");
    assert_eq!(world.turns(), 1);
}

#[test]
fn overruled_work_is_accepted_by_a_person_and_never_a_pass() {
    let world = answer::project();
    world.generator(&[GUESS]);
    let finding = answer::run(&world, &["--max-cycles", "1"]).exits(1).finding_ids().remove(0);
    world.vouchsafe(&["resume", "--overrule", &finding]).exits(2).says("--reason");
    world.vouchsafe(&["resume", "--overrule", "nothing", "--reason", "Why not"]).exits(2).says(&finding);
    let result = world
        .vouchsafe(&["resume", "--overrule", &finding, "--reason", "The check is stale", "--json"])
        .json();
    assert_eq!((&result["verdict"], &result["overruled"]), (&"NEEDS-REMEDIATION".into(), &true.into()));
    world.vouchsafe(&["status"]).says("accepted by a person");
    world.vouchsafe(&["report"]).says("The check is stale");
    assert!(result["branch"].is_string());
}

#[test]
fn edits_from_before_the_first_turn_outlast_an_answer() {
    let world = answer::project();
    world.config("[project]\nsetup = ['test -e $NOTES/ready']");
    world.generator(&[FIX]);
    let worktree = answer::run(&world, &[]).exits(3).field("worktree");
    fs::write(Path::new(&worktree).join("mine.txt"), "mine").unwrap();
    world.sh("touch $NOTES/ready");
    let ran = world.vouchsafe(&["resume", "--answer", "Go on", "--json"]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "mine.txt"]);
}
