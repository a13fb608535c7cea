//! Every child obeys a stop and the time limits, and a closed terminal or a suspension harms no run.

use std::{fs, thread, time::Duration};

use vouchsafe_testkit::{World, is_alive, wait_until};

use super::{RUN, Started, after, task};
use crate::answer::{self, FIX};

const AWAIT_GO: &str = "echo yes > $NOTES/begun; until [ -e $NOTES/go ]; do sleep 0.05; done";

/// A project whose `smudge` or `clean` filter never ends.
fn with_stalled_filter(kind: &str) -> World {
    let world = answer::project();
    world.write(".gitattributes", "*.bin filter=slow\n");
    world.write(if kind == "smudge" { "a.bin" } else { "a.txt" }, "1\n");
    world.commit("Filter");
    world.git(&["config", &format!("filter.slow.{kind}"), "echo $$ > $NOTES/filter; exec sleep 600"]);
    world.generator(&[&format!("touch new.bin; {FIX}")]);
    world
}

fn await_end_of_filter(world: &World) {
    wait_until("the filter ends", || !is_alive(&world.note("filter")));
}

#[test]
fn a_stalled_git_ends_with_stop_and_the_run_can_be_resumed() {
    let world = with_stalled_filter("clean");
    let started = Started::until(&world, world.command(RUN), "filter");
    world.vouchsafe(&["stop"]);
    started.finish().exits(130);
    await_end_of_filter(&world);
    world.git(&["config", "--unset", "filter.slow.clean"]);
    let ran = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "new.bin"]);
}

#[test]
fn a_stalled_merge_of_dependencies_ends_with_stop_and_the_queue_can_be_resumed() {
    let world = answer::project();
    world.write(".gitattributes", "list merge=slow\n");
    world.write("list", "1\n2\n3\n4\n5\n");
    world.commit("Add a list");
    world.git(&["config", "merge.slow.driver", "echo $$ > $NOTES/filter; exec sleep 600"]);
    let edit =
        "case $(cat) in *'Task c'*) touch c;; *'Task b'*) sed -i s/5/b/ list;; *) sed -i s/1/a/ list;; esac";
    world.agent("worker", &format!("{edit}; echo Done."));
    world.config("generator = 'worker'");
    task(&world, "a", "", "grep a list");
    task(&world, "b", "", "grep b list");
    task(&world, "c", "depends_on: [a, b]", "test -f c");
    let started = Started::until(&world, world.command(&["run", "tasks"]), "filter");
    world.vouchsafe(&["stop"]);
    started.finish().exits(130);
    await_end_of_filter(&world);
    world.git(&["config", "--unset", "merge.slow.driver"]);
    world.vouchsafe(&["resume"]).exits(0);
}

#[test]
fn a_stalled_git_ends_with_a_signal() {
    let world = with_stalled_filter("smudge");
    let started = Started::until(&world, world.command(RUN), "filter");
    started.signal(&world, "TERM");
    started.finish().exits(130);
    await_end_of_filter(&world);
}

#[test]
fn a_stalled_git_or_set_up_ends_when_the_runs_time_is_up() {
    let world = with_stalled_filter("smudge");
    answer::run(&world, &["--max-time", "1s"]).stops_for("time");
    world.git(&["config", "--unset", "filter.slow.smudge"]);
    world.config("[project]\nsetup = ['sleep 600']");
    answer::run(&world, &["--max-time", "1s", "--fresh"]).stops_for("time");
}

#[test]
#[ignore = "needs ten seconds"]
fn a_stalled_git_blocks_the_run_at_the_check_timeout() {
    let world = with_stalled_filter("smudge");
    world.config("[limits]\ncheck_timeout = '1s'");
    answer::run(&world, &[]).exits(3).finds("git-timeout");
    await_end_of_filter(&world);
}

#[test]
fn a_closed_terminal_stops_a_run_unless_hangups_are_ignored() {
    for (prelude, code) in [("trap '' HUP", 0), ("true", 130)] {
        let world = answer::project();
        world.generator(&[&format!("{AWAIT_GO}; {FIX}")]);
        let started = Started::until(&world, after(&world, &[], prelude, RUN), "begun");
        started.signal(&world, "HUP");
        fs::write(world.notes().join("go"), "").unwrap();
        started.finish().exits(code);
    }
}

#[test]
#[ignore = "needs twenty seconds"]
fn time_spent_suspended_counts_against_no_turn_check_or_run() {
    let world = answer::project();
    world.config("[limits]\nturn_timeout = '8s'\nidle_timeout = '8s'\ncheck_timeout = '8s'");
    world.generator(&["until [ -e $NOTES/go ]; do sleep 0.05; done; echo 1 > answer.txt", FIX]);
    // The baseline's check is slow, so it runs beside the first turn, and both wait until the suspension is over.
    let check = format!("{AWAIT_GO}; echo done >> $NOTES/checks");
    let args = [RUN, &["--check", &check, "--max-time", "15s"]].concat();
    let started = Started::until(&world, world.command(&args), "begun");
    wait_until("the turn starts", || world.turns() == 1);
    started.signal(&world, "STOP");
    thread::sleep(Duration::from_secs(16));
    started.signal(&world, "CONT");
    thread::sleep(Duration::from_millis(300));
    fs::write(world.notes().join("go"), "").unwrap();
    started.finish().exits(0);
    assert_eq!(world.note("checks").lines().count(), 3, "the baseline and two cycles");
    assert!(!world.prompt(2).contains("trajectory"), "{}", world.prompt(2));
}
