//! Order, dependencies, limits on parallel work, and `--detach`.

use vouchsafe_testkit::wait_until;

use super::{BackgroundCall, await_note, processes, results, signal, task, task_checking, turns, worker};
use crate::answer::project;

#[test]
fn every_contract_is_validated_before_any_starts() {
    let world = project();
    worker(&world, "");
    task(&world, "a", "");
    task(&world, "b", "max_cycles: 99");
    task(&world, "c", "max_cyles: 2");
    world.vouchsafe(&["run", "tasks"]).exits(2).says("tasks/b.md").says("tasks/c.md");
    task(&world, "b", "depends_on: [c]");
    task(&world, "c", "depends_on: [b]");
    world.vouchsafe(&["run", "tasks"]).exits(2).says("b → c → b");
    task(&world, "c", "depends_on: [d]");
    world.vouchsafe(&["run", "tasks"]).exits(2).says("tasks/c.md depends on `d`");
    assert_eq!(turns(&world), "");
}

#[test]
fn tasks_build_on_accepted_work_and_a_failure_holds_back_only_its_dependants() {
    let world = project();
    worker(&world, "");
    task_checking(&world, "a", "depends_on: [b, c]", "cat a.txt b.txt c.txt");
    task(&world, "b", "");
    task(&world, "c", "");
    task_checking(&world, "d", "max_cycles: 1", "false");
    task(&world, "e", "depends_on: [d]");
    let ran = world.vouchsafe(&["run", "tasks", "--jobs", "2", "--json"]).exits(1);
    let ran = ran.says("3 accepted, 1 NEEDS-REMEDIATION, 1 held back");
    assert_eq!(results(&ran)["a"]["verdict"], "PASS");
    assert_eq!(turns(&world), "a b c d");
    world.vouchsafe(&["status"]).exits(0).says("it depends on d, which was not accepted");

    // What builds on changed work is stale too.
    task_checking(&world, "b", "", "grep b b.txt");
    let again = results(&world.vouchsafe(&["run", "tasks", "--json"]).exits(1));
    assert_eq!(again["c"]["skipped"], true);
    assert_eq!(turns(&world), "a a b b c d");
}

#[test]
fn a_contract_run_alone_starts_from_its_dependencies_or_not_at_all() {
    let world = project();
    worker(&world, "");
    task(&world, "a", "");
    task_checking(&world, "b", "depends_on: [a]", "cat a.txt b.txt");
    world.vouchsafe(&["run", "tasks/b.md"]).exits(2).says("depends on `a`");
    world.vouchsafe(&["run", "tasks/a.md"]).exits(0);
    assert_eq!(world.vouchsafe(&["run", "tasks/b.md", "--json"]).exits(0).field("task"), "b");
    assert_eq!(turns(&world), "a b");
}

#[test]
fn turns_run_side_by_side_and_checks_one_at_a_time() {
    let world = project();
    worker(&world, "touch \"$NOTES/$name\"; await a; await b; await c");
    let alone = "mkdir $NOTES/checking || touch $NOTES/overlap; sleep 0.1; rmdir $NOTES/checking";
    for name in ["a", "b", "c"] {
        task_checking(&world, name, "", &format!("{alone}; test -f {name}.txt"));
    }
    world.vouchsafe(&["run", "tasks", "--jobs", "3", "--check-jobs", "1", "--max-time", "2m"]).exits(0);
    assert!(!world.notes().join("overlap").exists());
}

#[test]
fn the_deadline_ends_the_queue_and_resume_goes_on() {
    let world = project();
    worker(&world, "await morning");
    task(&world, "a", "max_cycles: 1");
    task(&world, "b", "max_cycles: 1");
    world
        .vouchsafe(&["run", "tasks", "--max-time", "1s"])
        .exits(3)
        .says("time ran out")
        .says("--max-time 1m");
    assert!(!turns(&world).contains('b'));
    signal(&world, "morning");
    world.vouchsafe(&["resume"]).exits(0).says("2 accepted");
}

#[test]
fn stop_ends_a_queue_and_keeps_its_edits() {
    let world = project();
    worker(
        &world,
        "[ -e \"$NOTES/begun\" ] || { echo half > half.txt; touch \"$NOTES/begun\"; await never; }",
    );
    task_checking(&world, "a", "max_cycles: 1", "cat half.txt a.txt");
    task(&world, "b", "");
    let going = BackgroundCall::start(&world, &["run", "tasks"]);
    await_note(&world, "begun");
    world.vouchsafe(&["resume"]).exits(2).says("still going");
    world.vouchsafe(&["stop"]).exits(0);
    going.finish().exits(130);
    assert_eq!(processes(&world), [""; 0]);
    world.vouchsafe(&["resume"]).exits(0);
    assert_eq!(turns(&world), "a a b");
}

#[test]
fn a_dry_run_lists_what_would_block_and_starts_nothing() {
    let world = project();
    worker(&world, "");
    task(&world, "a", "setup: ['echo once >> $NOTES/set-ups']");
    task(&world, "b", "setup: ['echo once >> $NOTES/set-ups']");
    task(&world, "c", "setup: ['echo no network; false']");
    task(&world, "d", "depends_on: [c]");
    task_checking(&world, "e", "", "no-such-runner --all");
    let ran = world.vouchsafe(&["run", "tasks", "--dry-run", "--json"]).exits(3);
    let ran = ran.says("no network").says("no-such-runner").says("spending cap");
    let forecasts: Vec<_> = results(&ran).into_values().map(|task| task["prospect"].clone()).collect();
    assert_eq!(forecasts, ["ready", "ready", "would_block", "would_block", "would_block"]);
    assert_eq!((world.note("set-ups").as_str(), turns(&world).as_str()), ("once\n", ""));
    world.vouchsafe(&["status"]).exits(2).says("no runs");
}

#[test]
fn a_detached_queue_outlives_its_terminal_and_keeps_the_machine_awake() {
    let world = project();
    worker(&world, "touch \"$NOTES/begun\"; await go");
    world.link("caffeinate", &world.script("caffeinate", "echo $$ > \"$NOTES/awake\"; shift 2; exec \"$@\""));
    task(&world, "a", "");
    let ran = world.vouchsafe(&["run", "tasks", "--detach", "--max-time", "3m", "--json"]).exits(0);
    let queue = ran.says("keeps the machine awake").field("queue");
    await_note(&world, "begun");
    assert!(vouchsafe_testkit::is_alive(&world.note("awake")));
    assert_eq!(world.vouchsafe(&["status", "--json"]).field("state"), "running");
    let (watch, log) = (
        BackgroundCall::start(&world, &["status", "--watch"]),
        BackgroundCall::start(&world, &["logs", &queue, "-f"]),
    );
    signal(&world, "go");
    watch.finish().exits(0).says("1 accepted");
    log.finish().exits(0).says("a: accepted");
    wait_until("nothing is left running", || processes(&world).is_empty());
}

#[test]
fn a_deadline_that_passes_before_a_queue_is_detached_still_holds() {
    let world = project();
    worker(&world, "");
    world.config("[project]\nsetup = ['sleep 1.1']");
    task(&world, "a", "");
    world.vouchsafe(&["run", "tasks", "--detach", "--max-time", "1s"]);
    world.vouchsafe(&["status", "--watch"]);
    wait_until("nothing is left running", || processes(&world).is_empty());
    assert_eq!(turns(&world), "");
}
