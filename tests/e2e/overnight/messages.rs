//! Every message gets a turn and a check, and `--remember` keeps it for later runs.

use std::fs;

use super::{BackgroundCall, await_note, piped, signal};
use crate::answer::{self, CHECK, FIX};

const RUN: &[&str] = &["run", "--task", "Find the answer", "--check", CHECK, "--max-cycles", "1", "--json"];
const PAUSE: &str = "touch \"$NOTES/begun\"; until [ -e \"$NOTES/go\" ]; do sleep 0.05; done";

#[test]
fn a_steer_during_a_turn_that_passes_gets_a_free_turn_and_a_row() {
    let world = answer::project();
    world.generator(&[&format!("{PAUSE}; {FIX}"), "echo why > why.txt"]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    let going = BackgroundCall::start(&world, RUN);
    await_note(&world, "begun");
    world.vouchsafe(&["steer", "find-the-answer", "Say why, in why.txt"]).exits(0);
    signal(&world, "go");
    let ran = going.finish().exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "why.txt"]);
    assert!(world.prompt(2).contains("Say why") && world.note("review").contains("Say why, in why.txt"));
    let rows = ran.json()["rows"].clone();
    let row = rows.as_array().unwrap().iter().find(|row| row["id"] == "message-1");
    assert_eq!(row.unwrap()["status"], "PASS");
}

#[test]
fn feedback_that_the_evaluator_does_not_settle_is_no_pass() {
    let world = answer::project();
    world.generator(&[FIX]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(RUN).exits(0);
    // The work is unchanged, and this evaluator answers every row but the message's.
    world.sh(r"sed -i 's/^match(/!\/message-1\/ \&\& match(/' ../scripts/scripted-evaluator");
    let ran = piped(&world, &["resume", "--feedback", "-", "--json"], "Blank titles are still accepted\r\n");
    ran.exits(3).says("message-1");
    assert!(world.prompt(2).contains("Blank titles are still accepted"));
}

#[test]
fn a_run_that_ends_names_what_is_unread_and_what_was_not_checked() {
    let world = answer::project();
    world.generator(&[&format!("{PAUSE}; echo 'I looked.'; echo; echo 'BLOCKED: which number?'; exit"), FIX]);
    let going = BackgroundCall::start(&world, &[RUN, &["--no-review"]].concat());
    await_note(&world, "begun");
    world.vouchsafe(&["steer", "It is 42"]).exits(0);
    signal(&world, "go");
    going
        .finish()
        .exits(3)
        .stops_for("gave_up")
        .says("Unread  No turn has had the user's message “It is 42”");
    let ran = world.vouchsafe(&["resume", "--add-cycles", "1", "--json"]).exits(0);
    ran.says("review was off, so your message was not checked").finds("message-unchecked");
}

#[test]
fn messages_follow_work_that_is_sent_back() {
    let world = answer::project();
    world.generator(&[FIX]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(RUN).exits(0);
    world.vouchsafe(&["resume", "--feedback", "Keep it in digits"]).exits(0);
    world.write("answer.txt", "forty-one\n");
    world.commit("Spell it out");
    world.sh("rm $NOTES/review");
    world.vouchsafe(&["land", "--send-back"]).exits(1).says("PASS");
    assert!(
        world.prompt(1).contains("Keep it in digits") && world.note("review").contains("Keep it in digits")
    );
}

#[test]
fn remembered_words_join_the_projects_rules() {
    let mut world = answer::project();
    world.set_env("DEPLOY_TOKEN", "hunter2-hunter2-hunter2");
    world.generator(&["echo 'BLOCKED: how?'; exit", FIX]);
    answer::run(&world, &[]).exits(3);
    let rules = || fs::read_to_string(world.repo().join(".vouchsafe/rules.md")).unwrap();
    world.vouchsafe(&["resume", "--remember"]).exits(2).says("--answer");
    world.vouchsafe(&["steer", "--remember", "Never use hunter2-hunter2-hunter2"]).exits(0).says("rules.md");
    assert!(rules().starts_with("- Never use ") && !rules().contains("hunter2"));

    let utf16: Vec<_> = "\u{feff}* Größe zählt\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write(".vouchsafe/rules.md", utf16);
    world.vouchsafe(&["resume", "--answer", "Use digits", "--remember"]).exits(0);
    assert_eq!(rules(), "* Größe zählt\r\n- Use digits\r\n");
    answer::run(&world, &[]).exits(3);
    assert!(world.prompt(1).contains("Use digits"));
}
