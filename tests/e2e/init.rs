//! `init` tries the commands that it finds, and `run --task` finds the same ones.

use std::fs;

use vouchsafe_testkit::World;

use crate::answer::{self, FIX};

/// The answer project, with a workflow that runs these scripts of its own.
fn project(scripts: &[(&str, &str)]) -> World {
    let world = answer::project();
    let mut workflow = "\u{feff}on: push\r\njobs:\r\n  test:\r\n    steps:\r\n".to_owned();
    for (name, body) in scripts {
        world.write(name, body);
        workflow += &format!("    - run: sh {name}\r\n");
    }
    world.write(".github/workflows/ci.yml", workflow);
    world.commit("Add CI");
    // A wrapper counts as a sandbox on every system.
    world.config("[sandbox]\nwrapper = ['env']");
    world
}

fn config(world: &World) -> String {
    fs::read_to_string(world.repo().join(".vouchsafe/config.toml")).unwrap()
}

const TEST: (&str, &str) = ("unit-test.sh", "grep -qx 42 answer.txt");

#[test]
fn what_cannot_start_is_red_or_rewrites_is_commented_out_and_failing_tests_stay() {
    let world = project(&[
        ("lint.sh", "true"),
        ("lint-red.sh", "echo 'error: line too long'; exit 1"),
        ("lint-tidy.sh", "echo >>answer.txt"),
        ("test-more.sh", "no-such-runner"),
        TEST,
    ]);
    world
        .vouchsafe(&["init"])
        .exits(0)
        .says("found test   `sh unit-test.sh`  (.github/workflows/ci.yml)")
        .says("trying `sh lint.sh`")
        .says("`sh unit-test.sh` stays, though it fails already");
    let config = config(&world);
    for line in [
        "\nchecks = [\"sh lint.sh\", \"sh unit-test.sh\"]\n",
        "\n# \"sh lint-red.sh\"  # it is already red: it exited 1 (error: line too long)\n",
        "\n# \"sh lint-tidy.sh\"  # it rewrites answer.txt\n",
        "\n# \"sh test-more.sh\"  # it cannot start: it exited 127",
    ] {
        assert!(config.contains(line), "{line} is not in {config}");
    }
    assert_eq!(world.git(&["status", "--porcelain"]).trim(), "?? .vouchsafe/");
    world.generator(&[FIX]);
    world.vouchsafe(&["run", "--task", "Answer", "--no-review"]).exits(0);
}

#[test]
fn the_next_proposal_is_taken_when_a_set_up_fails() {
    let world = answer::project();
    world.write("build.zig", "");
    world.write(
        ".vouchsafe/config/toolchains/zig.toml",
        "init.rules = [{ files = ['build.zig'], setup = ['echo offline; false'], test = ['echo one'] },\n\
         { files = ['build.zig'], setup = ['touch made'], test = ['test -f made'] }]",
    );
    world.commit("Use Zig");
    world.config("[sandbox]\nwrapper = ['env']");
    world.vouchsafe(&["init"]).exits(0).says("its set-up `echo offline; false` exited 1 (offline)");
    let config = config(&world);
    assert!(config.contains("setup = [\"touch made\"]") && config.contains("checks = [\"test -f made\"]"));
}

#[test]
fn nothing_runs_with_no_try_or_unasked_without_a_sandbox() {
    let world = answer::project();
    let mark = world.notes().join("ran");
    world.write("test.sh", format!("touch {}; exit 127", mark.display()));
    world.write(".gitlab-ci.yml", "test: {script: sh test.sh}");
    world.commit("Add CI");
    world.config("[sandbox]\nmode = 'off'");
    for (arguments, said) in [(&["init"][..], "there is no sandbox"), (&["init", "--no-try"], "found test")] {
        world.vouchsafe(arguments).exits(0).says(said);
        assert!(config(&world).contains("checks = [\"sh test.sh\"]") && !mark.exists());
        fs::remove_dir_all(world.repo().join(".vouchsafe")).unwrap();
    }
}

#[test]
fn a_task_with_no_config_gets_the_checks_of_the_base() {
    let world = project(&[("lint.sh", "false"), TEST]);
    world.generator(&["echo 41 > answer.txt", FIX]);
    world
        .vouchsafe(&["run", "--task", "Answer", "--no-review"])
        .exits(0)
        .says("`sh lint.sh` is left out: it is already red");
    assert_eq!(world.turns(), 2);
    assert!(!world.repo().join(".vouchsafe").exists());
}

#[test]
fn a_step_that_rewrites_or_publishes_through_another_program_is_not_taken() {
    let world = project(&[
        ("lint-xargs.sh", "git ls-files | xargs -n 1 clang-format -i"),
        ("lint-find.sh", "find . -name '*.py' -exec black {} +"),
        ("test-sed.sh", "sed -i s/41/42/ answer.txt; pytest"),
        ("test-golden.sh", "go test ./... -update"),
        ("test-push.sh", "pytest; git -C docs push"),
        ("test-copy.sh", "pytest; rsync -a dist/ host:site"),
        ("test-snapshots.sh", "INSTA_UPDATE=always cargo test"),
        ("test-root.sh", "sudo pytest --check"),
        ("lint-check.sh", "git ls-files | xargs black --check"),
        ("test-scratch.sh", "sed -i s/a/b/ \"$TMPDIR/copy\"; pytest"),
    ]);
    world.vouchsafe(&["init", "--no-try"]).exits(0);
    let config = config(&world);
    assert!(config.contains(r#"checks = ["sh lint-check.sh", "sh test-scratch.sh"]"#), "{config}");
}
