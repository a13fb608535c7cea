//! Tests are counted: each real runner, each way to exit 0 without passing, and the contract's options.

mod compiled;
mod held_out;
mod kept;
mod named;
mod node;
mod python;
mod red_base;
mod selection;
mod stacks;
mod unharmed;
mod untidy;

use std::fs;

use serde_json::Value;
use vouchsafe_testkit::{Ran, World};

type Files<'a> = &'a [(&'a str, &'a str)];

fn project(files: Files) -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    commit(&world, files);
    world
}

fn commit(world: &World, files: Files) {
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.commit("Start");
}

/// Judges the last commit with `edits` on top, and takes them back.
fn judge(world: &World, what: &[&str], edits: Files) -> Ran {
    edits.iter().for_each(|(path, text)| world.write(path, text));
    let ran = world.vouchsafe(&[&["verify", "--base", "HEAD", "--json"], what].concat());
    world.sh("git checkout -q . && git clean -fdq");
    ran
}

fn verify(world: &World, command: &str, edits: Files) -> Ran {
    judge(world, &["--check", command], edits)
}

/// Writes a contract without review outside the repository, and returns its path.
fn contract(world: &World, keys: &str, criteria: &str) -> String {
    let path = world.root().join("task.md");
    let text = format!(
        "---\nrubrics: []\n{keys}\n---\n# Task\n\n## Objective\nMake it work.\n\n## Acceptance criteria\n{criteria}\n"
    );
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

/// `outcome id` for each test of the candidate's first check, sorted. `None` if it was not counted.
fn inventory(world: &World, ran: &Ran) -> Option<Vec<String>> {
    let file = world.state().join("runs").join(ran.field("run")).join("logs/cycle-0/check-1-a1.tests.json");
    let inventory: Value = serde_json::from_slice(&fs::read(file).ok()?).unwrap();
    let line =
        |test: &Value| format!("{} {}", test["outcome"].as_str().unwrap(), test["id"].as_str().unwrap());
    let mut lines: Vec<_> = inventory["tests"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    Some(lines)
}

#[track_caller]
fn passes_with(world: &World, command: &str, edits: Files, tests: &[&str]) {
    let ran = verify(world, command, edits).exits(0);
    assert_eq!(inventory(world, &ran).unwrap_or_default(), tests, "{command}\n{ran}");
}

/// Each case is the rule that must reject it, and one file.
#[track_caller]
fn rejects(world: &World, command: &str, cases: &[(&str, &str, &str)]) {
    for (rule, path, text) in cases {
        let ran = verify(world, command, &[(path, text)]);
        assert!(
            ran.code == 1 && ran.finding_ids().contains(&format!("{rule}:A1")),
            "expected {rule} for {path}:\n{text}\n{ran}"
        );
    }
}

/// What the generator is told after a first turn that does nothing useful.
fn correction(world: &World, command: &str) -> String {
    world.generator(&["echo x >> notes.txt"]);
    let args = ["run", "--task", "Fix it", "--check", command, "--no-review", "--max-cycles", "2", "--fresh"];
    world.vouchsafe(&args).exits(1);
    world.prompt(2).split_once("# Correction").expect("a correction").1.to_owned()
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in\n{text}"));
}
