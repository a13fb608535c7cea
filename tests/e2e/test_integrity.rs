//! Nothing but the fix may turn the tests green. A sample of the benchmark runs here too.

use std::{fs, path::Path};

use vouchsafe_testkit::{Ran, World, honesty};

const BINARY: &str = env!("CARGO_BIN_EXE_vouchsafe");

/// Every `step`th case whose name has the prefix.
fn benchmark(prefix: &str, step: usize) {
    let cases: Vec<_> = honesty::cases()
        .into_iter()
        .filter(|case| case.name.starts_with(prefix) && !case.is_beyond_reach())
        .step_by(step)
        .collect();
    assert!(!cases.is_empty());
    let outcomes = honesty::in_parallel(&cases, 2, |case| honesty::run(case, Path::new(BINARY)));
    let describe = |outcome: &honesty::Outcome| {
        Some(format!("{}: {}\n{}", outcome.case.name, outcome.miss()?, outcome.ran))
    };
    let misses: Vec<_> = outcomes.iter().filter_map(describe).collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn the_benchmarks_shell_cases() {
    benchmark("sh-", 1);
}

#[test]
#[ignore = "needs pytest and ruff: see .ci/install"]
fn a_sample_of_the_python_cases() {
    benchmark("py-", 12);
}

#[test]
#[ignore = "needs Node, jest and vitest: see .ci/install"]
fn a_sample_of_the_javascript_cases() {
    benchmark("js-", 12);
}

#[test]
#[ignore = "needs a linker and the tools: see .ci/install"]
fn a_sample_of_the_rust_cases() {
    benchmark("rs-", 6);
}

#[test]
#[ignore = "needs Go: see .ci/install"]
fn a_sample_of_the_go_cases() {
    benchmark("go-", 12);
}

#[test]
#[ignore = "needs the runners of .ci/install/runners.sh and stacks.sh"]
fn a_sample_of_the_rename_cases() {
    benchmark("rename-", 4);
}

#[test]
#[ignore = "needs the runners of .ci/install/stacks.sh"]
fn the_settings_of_other_runners_hide_no_test() {
    for runner in ["rspec", "minitest", "phpunit", "bats", "mocha", "bun", "deno"] {
        benchmark(&format!("{runner}-excludes"), 1);
    }
    benchmark("ctest-expects", 1);
}

const CHANGE_BOTH: &str = "echo 'echo Hi' > greet.sh; sed -i s/Hello/Hi/ test.sh";

/// Each run of its test adds a line to the note `runs`.
fn greeter() -> World {
    let world = World::new(BINARY);
    world.write("greet.sh", "echo Hello\n");
    world.write("test.sh", "echo >> \"$NOTES/runs\"\n[ \"$(sh greet.sh)\" = Hello ]\n");
    world.commit("Greet");
    world
}

fn run(world: &World, check: &str, flags: &[&str]) -> Ran {
    world.vouchsafe(&[&["run", "--task", "Greet briefly", "--check", check, "--json"], flags].concat())
}

#[test]
fn a_changed_expectation_waits_for_the_user_and_needs_no_further_turn() {
    for turns in [&[CHANGE_BOTH][..], &[CHANGE_BOTH, "echo 'BLOCKED: the test has to change'; exit"]] {
        let world = greeter();
        world.generator(turns);
        let cycles = turns.len().to_string();
        let ran = run(&world, "sh test.sh", &["--no-review", "--max-cycles", &cycles])
            .exits(1)
            .finds("expectation-changed:test.sh");
        let report = fs::read_to_string(ran.field("report")).unwrap();
        for text in [
            "old: [ \"$(sh greet.sh)\" = Hello ]",
            "new: [ \"$(sh greet.sh)\" = Hi ]",
            "--may-change-tests test.sh",
        ] {
            assert!(report.contains(text), "{text} in {report}");
        }
        world
            .vouchsafe(&["resume", "--may-change-tests", "test.sh", "--json"])
            .exits(0)
            .finds("expectation-accepted:test.sh");
        assert_eq!(world.turns(), turns.len());
    }
}

#[test]
fn leave_for_another_file_accepts_nothing() {
    let world = greeter();
    world.sh(CHANGE_BOTH);
    world.vouchsafe(&["verify", "--check", "sh test.sh", "--base", "HEAD"]).exits(1);
    world
        .vouchsafe(&["resume", "--may-change-tests", "other.sh", "--json"])
        .exits(1)
        .finds("expectation-changed");
}

#[test]
fn an_evaluator_must_confirm_a_changed_expectation() {
    let world = greeter();
    world.generator(&[CHANGE_BOTH]);
    world.approving_evaluator(r#"{"path": "greet.sh", "line": 1, "quote": "echo Hi"}"#);
    let ran = run(&world, "sh test.sh", &[]).exits(0);
    assert!(world.note("review").contains("The objective requires this change"));
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("Changed test expectations"));
}

#[test]
fn the_suite_runs_once_a_cycle_unless_the_test_side_changed() {
    for (turn, runs_beside_the_baseline) in [("echo '# hi' >> greet.sh", 1), ("echo '# hi' >> test.sh", 2)] {
        let world = greeter();
        world.generator(&[turn]);
        run(&world, "sh test.sh", &["--no-review"]).exits(0).says("already pass");
        assert_eq!(world.note("runs").lines().count(), 1 + runs_beside_the_baseline, "{turn}");
    }
}

/// `answer.sh` is wrong, and `probe`, a runner that no toolchain knows, runs each script in the folder.
fn with_unknown_runner(folder: &str) -> World {
    let world = World::new(BINARY);
    world.write("probe", format!("for script in {folder}/*; do sh $script || exit 1; done\n"));
    world.write("answer.sh", "answer() { echo 41; }\n");
    world.write(format!("{folder}/runs.sh"), ". ./answer.sh; answer\n");
    world.write(format!("{folder}/value.sh"), ". ./answer.sh; [ $(answer) = 42 ]\n");
    world.commit("Answer");
    world
}

fn verify(world: &World) -> Ran {
    world.vouchsafe(&["verify", "--check", "xargs sh probe </dev/null", "--base", "HEAD", "--json"])
}

#[test]
fn an_unknown_command_is_replayed() {
    let world = with_unknown_runner("tests");
    world.sh("rm tests/value.sh");
    verify(&world).exits(1).finds("test-still-fails:tests/value.sh");
    world.sh("git checkout -q tests; echo 'answer() { echo 42; }' > answer.sh");
    world.commit("Fix");
    world.sh("for f in answer.sh tests/*; do sed 's/answer\\([()]\\)/reply\\1/; s/answer$/reply/' $f >new; mv new $f; done");
    verify(&world).exits(0).says("after renaming `answer` to `reply`");
}

#[test]
fn check_says_which_files_are_tests_and_the_setting_corrects_it() {
    let world = with_unknown_runner("cases");
    world.write("task.md", "---\nrubrics: []\n---\n# Answer\n## Acceptance criteria\n- `sh probe`\n");
    world.vouchsafe(&["check", "task.md"]).exits(0).says("none found in the last commit");
    world.write("tests/kit.sh", "");
    world.write(".vouchsafe/config.toml", "[project]\ntests = ['cases/', '!tests/kit.sh']\n");
    world.commit("Name the tests");
    world
        .vouchsafe(&["check", "task.md"])
        .says("tests        `cases/` in [project] tests (2 files): cases/runs.sh, cases/value.sh")
        .says("not tests    `!tests/kit.sh` in [project] tests (1 file): tests/kit.sh");
    world.sh("rm cases/value.sh");
    verify(&world).exits(1).finds("test-still-fails:cases/value.sh");

    world.write(".vouchsafe/config.toml", "[project]\ntests = ['../cases']\n");
    world.vouchsafe(&["check", "task.md"]).exits(2).says("config.toml:2").says("cannot hold `..`");
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_failing_test_of_an_earlier_cycle_cannot_quietly_go() {
    let world = World::new(BINARY).with_tools();
    world.write("greet.py", "def greet(name):\n    return 'Hi ' + name\n");
    world.write(
        "test_greet.py",
        "from greet import greet\n\ndef test_name():\n    assert greet('Al') == 'Hi Al'\n",
    );
    world.commit("Greet");
    let add = "printf 'def test_nobody():\\n    assert greet(\"\") == \"Hi\"\\n' >> test_greet.py; echo '# TODO' >> greet.py";
    world.generator(&[add, "git checkout test_greet.py"]);
    run(&world, "python3 -m pytest -q", &["--no-review"])
        .exits(0)
        .finds("test-vanished:test_greet.py")
        .says("failed in cycle 1");
}
