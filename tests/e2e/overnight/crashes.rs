//! What a dead supervisor leaves, and what `resume` makes of it.

use std::fs;

use vouchsafe_testkit::{World, is_alive, kill};

use super::{BackgroundCall, await_note, journals, task_checking, turns, worker};
use crate::answer::project;

/// A run in the middle of its only turn, which has made an edit and started a server.
fn in_a_turn() -> (World, BackgroundCall) {
    let world = project();
    worker(
        &world,
        r#"if [ ! -e "$NOTES/begun" ]; then
            echo half > half.txt
            sleep 300 & echo $! > "$NOTES/server"
            echo $PPID > "$NOTES/reaper"
            touch "$NOTES/begun"; wait
        fi"#,
    );
    task_checking(&world, "a", "max_cycles: 1", "cat half.txt a.txt");
    let going = BackgroundCall::start(&world, &["run", "tasks/a.md"]);
    await_note(&world, "begun");
    (world, going)
}

#[test]
fn resume_keeps_the_edits_and_clears_our_locks_alone() {
    let (world, going) = in_a_turn();
    let status = world.vouchsafe(&["status", "--json"]);
    assert_eq!(status.field("state"), "running");
    world.vouchsafe(&["resume"]).exits(2).says("still going");
    going.kill();
    assert_eq!(world.vouchsafe(&["status", "--json"]).field("state"), "dead");

    let ours = [
        format!("vouchsafe/{}/cycle-1", status.field("run")),
        "heads/vouchsafe/a".into(),
        "notes/vouchsafe".into(),
    ];
    ours.iter().for_each(|name| world.write(format!(".git/refs/{name}.lock"), ""));
    world.write(".git/index.lock", "");
    let ran = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!((ran.field("branch").as_str(), &ran.json()["cycles"]), ("vouchsafe/a", &1.into()));
    assert_eq!(world.sh("find .git -name '*.lock'"), ".git/index.lock");
    assert!(!is_alive(&world.note("server")));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn resume_ends_orphans_whose_reaper_died_too() {
    let (world, going) = in_a_turn();
    // Frozen, neither can clean up after the other.
    let pids = format!("{} {}", going.0.as_ref().unwrap().id(), world.note("reaper").trim());
    world.sh(&format!("kill -STOP {pids}"));
    kill(&world.note("reaper"));
    going.kill();
    assert!(is_alive(&world.note("server")));
    world.vouchsafe(&["resume"]).exits(0);
    assert!(!is_alive(&world.note("server")));
}

#[test]
fn a_torn_line_is_tolerated_and_other_damage_is_never_a_pass() {
    let (world, going) = in_a_turn();
    going.kill();
    let journal = &journals(&world)[0];
    fs::write(journal, fs::read_to_string(journal).unwrap() + "{\"version\":1,\"at\":\"20\0\0").unwrap();
    world.vouchsafe(&["resume"]).exits(0);

    let whole = fs::read_to_string(journal).unwrap();
    fs::write(journal, whole.replacen("\"cycle\":1", "\"cycle\":2", 1)).unwrap();
    for command in ["status", "resume", "report", "land"] {
        let ran = world.vouchsafe(&[command]).exits(4).says("journal.jsonl").says("was changed");
        assert!(!ran.to_string().contains("PASS"), "{ran}");
    }
    world.vouchsafe(&["run", "tasks"]).exits(3).says("--fresh");
    assert_eq!(turns(&world), "a a");
}

#[test]
fn a_run_that_died_before_its_contract_knew_of_it_still_counts() {
    let world = crate::answer::project();
    world.generator(&[crate::answer::GUESS]);
    let run = || crate::answer::run(&world, &["--max-cycles", "1"]).exits(1);
    run();
    world.sh("rm $VOUCHSAFE_HOME/repositories/*/contracts/*");
    world.vouchsafe(&["resume"]).exits(1);
    run().says("nothing was started");
}
