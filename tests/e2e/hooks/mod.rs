//! Hooks check the turns of the user's own session.

mod blame;
mod clients;
mod install;
mod turns;
mod whole_branch;

use std::fs::{self, File};

use serde_json::{Value, json};
use vouchsafe_testkit::{Ran, World};

const CHECK: &str = "sh tests/run.sh";
const PASSED: &str = "tell: vouchsafe: no new failure";

/// A project with one test, which holds.
fn project_in(world: World) -> World {
    world.write("answer.txt", "42\n");
    world.write(
        "tests/run.sh",
        "echo x >> $NOTES/checked; for test in tests/test_*; do sh $test || exit 1; done\n",
    );
    world.write("tests/test_answer.sh", "grep -qx 42 answer.txt || { echo 'error: expected 42'; exit 1; }\n");
    world.write("tests/test_other.sh", "true\n");
    world.commit("Start");
    world
}

fn project() -> World {
    let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
    world.vouchsafe(&["hook", "install", "claude", "--check", CHECK]).exits(0);
    world
}

/// The hook's JSON, or null if it says nothing.
fn call(world: &World, input: &str) -> Value {
    let file = world.notes().join("input");
    fs::write(&file, input).unwrap();
    let ran = Ran::of(world.command(&["hook", "run"]).stdin(File::open(file).unwrap())).exits(0);
    if ran.stdout.is_empty() { Value::Null } else { ran.json() }
}

fn event(world: &World, name: &str) -> Value {
    call(
        world,
        &json!({"hook_event_name": name, "session_id": "../one", "cwd": world.repo().join("tests")})
            .to_string(),
    )
}

fn prompt(world: &World) {
    assert_eq!(event(world, "UserPromptSubmit"), Value::Null);
}

/// The agent runs `edit`, and wants to stop. The result starts with `block: ` or `tell: `, or is empty.
fn stop_after(world: &World, edit: &str) -> String {
    world.sh(edit);
    match event(world, "Stop") {
        Value::Null => String::new(),
        reply if reply["decision"] == "block" => format!("block: {}", reply["reason"].as_str().unwrap()),
        reply => format!("tell: {}", reply["systemMessage"].as_str().unwrap()),
    }
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in\n{text}"));
}
