//! A linter that is red on the base.

use vouchsafe_testkit::World;

use super::verify;
use crate::answer::{self, CHECK, FIX};

const OLD_ONLY: &[&str] = &["--no-new-failures"];

fn linted_project() -> World {
    let world = answer::project();
    world.write(
        "lint.sh",
        "test -e crash && exit 2\n! grep -Hn TODO *.txt | sed 's/:TODO.*/: T1 unfinished/' | grep .",
    );
    world.write("old.txt", "TODO one\n");
    world.commit("Add a linter");
    world
}

#[test]
fn the_user_is_told_before_the_first_turn_and_by_a_dry_run() {
    let world = linted_project();
    world.generator(&[FIX]);
    let flags = ["--check", "sh lint.sh", "--max-cycles", "1"];
    answer::run_checking(&world, CHECK, &[&flags[..], &["--dry-run"]].concat())
        .exits(0)
        .says("--no-new-failures");
    let ran = answer::run_checking(&world, CHECK, &flags).exits(1);
    let (before, _) = ran.stderr.split_once("is working").unwrap();
    assert!(before.contains("already fails on the base") && before.contains("--no-new-failures"), "{ran}");
}

#[test]
fn only_new_diagnostics_reject_and_reach_the_generator() {
    let world = linted_project();
    world.generator(&[
        "echo TODO two > new.txt",
        "rm new.txt; { echo first; cat old.txt; } > moved.txt; rm old.txt; touch test_it.sh",
    ]);
    let ran = answer::run_checking(&world, "sh lint.sh", OLD_ONLY).exits(0).finds("old-failures");
    assert!(!ran.stderr.contains("(fixed)") && !ran.stderr.contains("has to fix all"), "{ran}");
    let prompt = world.prompt(2);
    let correction = prompt.split_once("# Correction").unwrap().1;
    assert!(correction.contains("new.txt:1 T1") && !correction.contains("old.txt"), "{correction}");
}

#[test]
fn old_diagnostics_excuse_no_crash_and_no_command_that_they_kept_from_running() {
    let world = linted_project();
    verify(&world, "sh lint.sh && false", OLD_ONLY).exits(1);
    verify(&world, "sh lint.sh | tail -1", OLD_ONLY).exits(1);
    world.write("crash", "");
    verify(&world, "sh lint.sh", OLD_ONLY).exits(1);
}

#[test]
#[ignore = "needs ruff, mypy, eslint, tsc, clippy, go and shellcheck: see .ci/install"]
fn real_linters_tell_a_moved_diagnostic_from_a_new_one() {
    let world = answer::project().with_tools();
    world.write("eslint.config.mjs", "export default [{ rules: { 'no-unused-vars': 'error' } }];\n");
    world.write("go.mod", "module example.test/app\n\ngo 1.21\n");
    world.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    // Each has a file with one fault, and a line that adds another.
    let cases = [
        ("ruff check --select F a.py", "a.py", "import os\n", "import sys\n"),
        ("mypy b.py", "b.py", "a: int = ''\n", "b: int = ''\n"),
        ("eslint a.js", "a.js", "let a;\n", "let longer;\n"),
        ("tsc --noEmit --lib es5 b.ts", "b.ts", "let a: number = '';\n", "let b: number = '';\n"),
        ("go vet .", "a.go", "package a\nfunc F(a int) { a = a }\n", "func G(b int) { b = b }\n"),
        ("cargo clippy -- -D warnings", "src/lib.rs", "fn a() {}\n", "fn b() {}\n"),
        ("shellcheck -s sh a.sh", "a.sh", "echo $1\n", "echo $2\n"),
    ];
    cases.iter().for_each(|(_, path, old, _)| world.write(path, old));
    world.commit("Add old faults");
    let mut flags: Vec<_> = cases.iter().flat_map(|case| ["--check", case.0]).collect();
    flags.extend(OLD_ONLY);
    cases.iter().for_each(|(_, path, old, _)| world.write(path, format!("\n\n{old}")));
    verify(&world, "true", &flags).exits(0);
    cases.iter().for_each(|(_, path, old, new)| world.write(path, format!("\n\n{old}{new}")));
    let ran = verify(&world, "true", &flags).exits(1);
    for (command, ..) in cases {
        ran.clone().says(&format!("`{command}` reports 1 diagnostic that the base lacks"));
    }
}
