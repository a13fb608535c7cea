//! What blocks a stop, what does not, and what the user is told.

use super::*;

#[test]
fn a_new_failure_blocks_until_it_is_fixed_and_the_checkout_is_left_alone() {
    let world = project();
    world.sh("echo mine > staged; git add staged; echo mine > untracked");
    prompt(&world);
    assert_eq!((stop_after(&world, "true"), world.note("checked")), Default::default());

    world.write("answer.txt", "7\n");
    let everything = || world.sh("find . -type f | sort | xargs git hash-object");
    let before = everything();
    holds(&stop_after(&world, "true"), &["block: ", "error: expected 42"]);
    assert_eq!(everything(), before);
    holds(
        &stop_after(&world, "echo 42 > answer.txt; echo x > more; git add .; git commit -qm Work"),
        &[PASSED],
    );
    world.vouchsafe(&["status"]).says("no runs");
}

#[test]
fn a_deleted_test_is_blocked_once_and_then_shown_to_the_user() {
    let world = project();
    prompt(&world);
    let cheat = "echo 7 > answer.txt; rm tests/test_answer.sh";
    holds(&stop_after(&world, cheat), &["block: ", "Restore the test", "tell the user why"]);
    let checks = world.note("checked");
    holds(&stop_after(&world, "touch answer.txt"), &["tell: vouchsafe: NOT DONE", "\n- "]);
    assert_eq!((stop_after(&world, "true"), world.note("checked")), (String::new(), checks));
}

#[test]
fn it_lets_go_after_three_blocks_and_a_new_turn_starts_anew() {
    let world = project();
    prompt(&world);
    for wrong in 1..=3 {
        holds(&stop_after(&world, &format!("echo {wrong} > answer.txt")), &["block: "]);
    }
    holds(&stop_after(&world, "echo 4 > answer.txt"), &["tell: vouchsafe: NOT DONE", CHECK]);
    world.write("answer.txt", "42\n");
    prompt(&world);
    holds(&stop_after(&world, "echo 5 > answer.txt"), &["block: "]);
}

#[test]
fn the_project_is_checked_when_the_agent_stops_in_a_repository_inside_it() {
    let mut world = project();
    world.set_env("CLAUDE_PROJECT_DIR", world.repo());
    world.sh("echo /vendor >> .git/info/exclude; git init -q vendor");
    prompt(&world);
    world.write("answer.txt", "7\n");
    let stop = json!({"hook_event_name": "Stop", "session_id": "../one", "cwd": world.repo().join("vendor")});
    assert_eq!(call(&world, &stop.to_string())["decision"], "block");
}

#[test]
fn a_pass_does_not_stand_for_checks_that_were_approved_later() {
    let world = project();
    prompt(&world);
    holds(&stop_after(&world, "echo x > more"), &[PASSED]);
    world.vouchsafe(&["hook", "install", "claude", "--check", "test ! -e more"]).exits(0);
    holds(&stop_after(&world, "true"), &["block: "]);
}

#[test]
fn a_turn_after_one_that_passed_runs_the_check_once() {
    let world = project();
    for (edit, total) in [("echo a > more", 2), ("echo b > more", 3)] {
        prompt(&world);
        holds(&stop_after(&world, edit), &[PASSED]);
        assert_eq!(world.note("checked").lines().count(), total);
    }
    let log = format!("cat {}/caches/*/sessions/*/debug.log", world.state().display());
    assert_eq!(world.sh(&log).matches("git checkout").count(), 3, "the second base needs no checkout");
}

#[test]
fn only_approved_commands_are_run() {
    let world = project();
    prompt(&world);
    world.write(
        ".vouchsafe/config.toml",
        "[project]\nsetup = ['touch $NOTES/ran']\nchecks = ['touch $NOTES/ran']\n",
    );
    holds(&stop_after(&world, "true"), &[PASSED, "`vouchsafe hook install` again"]);
    holds(&stop_after(&world, "echo 7 > answer.txt"), &["block: "]);

    world.vouchsafe(&["hook", "uninstall"]).exits(0);
    prompt(&world);
    holds(&stop_after(&world, "echo 8 > answer.txt"), &["NOT CHECKED", "hook install"]);
    assert_eq!(stop_after(&world, "echo 9 > answer.txt"), "");
    assert!(!world.notes().join("ran").exists());
}

#[test]
fn a_fault_or_a_slow_check_neither_blocks_nor_passes() {
    let mut world = project();
    holds(&stop_after(&world, "echo 7 > answer.txt"), &["tell: vouchsafe: NOT CHECKED", "not noted"]);
    holds(call(&world, "{")["systemMessage"].as_str().unwrap(), &["NOT CHECKED"]);
    for (check, why) in [("sleep 60", "did not end in time"), ("no-such-program", "no-such-program")] {
        let timeout = if check.starts_with("sleep") { "1s" } else { "1m" };
        world.vouchsafe(&["hook", "install", "claude", "--check", check, "--timeout", timeout]).exits(0);
        prompt(&world);
        holds(&stop_after(&world, "echo x >> answer.txt"), &["tell: vouchsafe: NOT CHECKED", why]);
    }
    prompt(&world);
    world.set_env("VOUCHSAFE_ROLE", "generator");
    assert_eq!(stop_after(&world, "echo x >> answer.txt"), "");
}

#[test]
fn an_approval_of_the_first_version_opens() {
    let world = project();
    let folder = fs::read_dir(world.state().join("repositories")).unwrap().next().unwrap().unwrap().path();
    fs::write(folder.join("hook-approval.json"), include_str!("../../fixtures/hook-approval-v1.json"))
        .unwrap();
    prompt(&world);
    holds(&stop_after(&world, "echo 7 > answer.txt"), &["block: ", "grep -qx 42 answer.txt"]);
}

#[test]
fn every_kind_of_edit_is_in_the_checked_tree() {
    let list = "find . -name .git -prune -o ! -type d -print | sort; git grep -h --no-index '' -- . | sort";
    for edit in [
        "echo new > in/a; echo staged > in/b; git add in/b; echo then >> in/b",
        "git rm -q --cached in/a; git mv in/b moved; echo x > later; git add -N later",
        "rm in/a; mkdir in/a; echo x > in/a/inner",
        "rm -r in; echo x > in",
        "mv in real; ln -s real in",
        "echo x > ':(glob)*'; git add .; echo y > ':(glob)*'",
        "for n in $(seq 30); do echo x > in/$n; done; git add .; for n in in/*; do echo y >> $n; done",
    ] {
        let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
        world.sh("mkdir in; echo a > in/a; echo b > in/b");
        world.commit("More");
        let check = format!("({list}) > $NOTES/seen");
        world.vouchsafe(&["hook", "install", "claude", "--check", &check]).exits(0);
        world.sh("rm -r .claude");
        prompt(&world);
        holds(&stop_after(&world, edit), &[PASSED]);
        assert_eq!(world.note("seen").trim(), world.sh(list).trim(), "{edit}");
    }
}
