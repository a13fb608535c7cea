//! Later runs reuse worktrees and baselines, and what has gone stale decides nothing.

use std::fs;

use vouchsafe_testkit::{Ran, World};

use crate::answer::{FIX, project, run_checking};

const SET_UP: &str =
    "[project]\nsetup = ['echo x >> $NOTES/installs; touch $NOTES/database; mkdir -p deps; touch deps/a']";

fn warm_project() -> World {
    let world = project();
    world.config(SET_UP);
    world
}

fn verify(world: &World, check: &str, edit: &str) -> Ran {
    world.sh(edit);
    let check = format!("git log -1 --format=%s >> $NOTES/checked; {check}");
    world.vouchsafe(&["verify", "--base", "HEAD", "--json", "--check", &check])
}

/// How often set-up ran, and how often the check ran on the base, since the last call.
fn work_done(world: &World) -> (usize, usize) {
    let done = (world.note("installs").lines().count(), world.note("checked").matches("Start").count());
    ["installs", "checked"].iter().for_each(|name| fs::write(world.notes().join(name), "").unwrap());
    done
}

#[test]
fn a_second_run_installs_nothing_and_keeps_a_green_baseline() {
    let world = warm_project();
    world.generator(&[FIX]);
    let check = "git log -1 --format=%s >> $NOTES/checked; test -f deps/a";
    run_checking(&world, check, &[]).exits(0);
    assert_eq!(work_done(&world), (2, 1));
    run_checking(&world, check, &["--fresh"]).exits(0);
    verify(&world, "test -f deps/a", "echo 7 > answer.txt").exits(0);
    assert_eq!(work_done(&world), (0, 0));

    world.vouchsafe(&["clean", "--yes"]).exits(0).says("warm worktrees");
    verify(&world, "test -f deps/a", "true").exits(0);
    assert_eq!(work_done(&world).0, 1);
}

#[test]
fn work_that_passed_is_the_next_baseline() {
    let world = warm_project();
    verify(&world, "true", "echo 7 > answer.txt").exits(0);
    world.commit("Start again");
    work_done(&world);
    verify(&world, "true", "echo 8 > answer.txt").exits(0);
    assert_eq!(work_done(&world), (0, 0));
}

#[test]
fn a_kept_baseline_is_taken_again_before_it_blames_the_change() {
    let world = project();
    let check = "test ! -e $NOTES/broken";
    verify(&world, check, "echo 7 > answer.txt").exits(0);
    let ran = verify(&world, check, "echo 8 > answer.txt; touch $NOTES/broken");
    assert_eq!(work_done(&world).1, 2);
    assert_ne!(ran.code, 0);
    world.vouchsafe(&["report", &ran.field("run")]).says("was already failing");
}

#[test]
fn a_kept_failure_neither_proves_a_fix_nor_excuses_a_failure() {
    let world = project();
    let tests = "echo 1..2; echo ok 1 - other; if test -e $NOTES/mended && grep -q 4 answer.txt; \
                 then echo ok 2 - answer; else echo not ok 2 - answer; exit 1; fi";
    world.write("tests.sh", tests);
    let criterion = "- A1 `sh tests.sh`\n  - test_report: stdout\n  - no_new_failures: true";
    world.write("task.md", format!("---\nrubrics: []\n---\n# Task\n## Acceptance criteria\n{criterion}\n"));
    world.commit("Add tests");
    world.write("answer.txt", "7\n");
    let verify = || world.vouchsafe(&["verify", "task.md", "--base", "HEAD", "--json"]);
    verify().exits(0);
    world.sh("touch $NOTES/mended");
    verify().exits(1);
}

#[test]
fn set_up_runs_again_when_what_it_did_outside_the_worktree_is_gone() {
    let world = warm_project();
    let check = "test -e $NOTES/database";
    verify(&world, check, "echo 7 > answer.txt").exits(0);
    work_done(&world);
    verify(&world, check, "echo 8 > answer.txt; rm $NOTES/database").exits(0);
    assert_eq!(work_done(&world).0, 1);
}

#[test]
fn an_old_failure_causes_no_new_set_up_unless_another_joins_it() {
    let world = warm_project();
    let check = "{ echo 1..2; echo not ok 1 - old; test -e $NOTES/database || printf 'not '; echo ok 2 - stores; } \
                 > $VOUCHSAFE_REPORT; exit 1";
    let installs_after = |edit: &str| {
        world.sh(&format!("{edit}; git commit -qam Base; echo 0 > answer.txt"));
        let flags = ["verify", "--base", "HEAD", "--json", "--no-new-failures", "--check", check];
        world.vouchsafe(&flags).exits(0).says("1 test failed, as on the base");
        work_done(&world).0
    };
    assert_eq!(installs_after("echo 7 > answer.txt"), 1);
    assert_eq!(installs_after("echo 8 > answer.txt"), 0);
    assert_eq!(installs_after("echo 9 > answer.txt; rm $NOTES/database"), 1);
}

#[test]
fn a_failure_beside_the_replay_is_not_held_against_the_change() {
    let world = project();
    // Like two suites that want the same port, neither passes while the other runs.
    let suite = "echo 1..1; mkdir $NOTES/port || { echo $PWD >> $NOTES/collided; echo not ok 1 - a; sleep 1; exit 1; }\n\
                 trap 'rmdir $NOTES/port' EXIT TERM; sleep 2; . ./tests/a.sh";
    world.write("suite.sh", suite);
    world.write("tests/a.sh", "echo ok 1 - a\n");
    let criterion = "- A1 `sh suite.sh`\n  - test_report: stdout";
    world.write("task.md", format!("---\nrubrics: []\n---\n# Task\n## Acceptance criteria\n{criterion}\n"));
    world.commit("Add tests");
    world.write("tests/a.sh", "echo 'ok 1 - a'\n");
    world.vouchsafe(&["verify", "task.md", "--base", "HEAD", "--json"]).exits(0);
    let has_spare_core = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(world.note("collided").lines().count(), usize::from(has_spare_core));
}
