//! Budgets, usage limits and faults that all the tasks of a queue share.

use vouchsafe_testkit::{World, wait_until};

use super::{BackgroundCall, await_note, metered_worker, results, signal, task, turns};
use crate::answer::project;

fn three_tasks(script: &str) -> World {
    let world = project();
    metered_worker(&world, script);
    ["a", "b", "c"].iter().for_each(|name| task(&world, name, "max_cycles: 1"));
    world
}

#[test]
fn the_cost_limit_holds_for_the_whole_queue() {
    let world = three_tasks("");
    world.vouchsafe(&["run", "tasks", "--max-cost", "1.50"]).exits(3).says("budget is spent");
    world.vouchsafe(&["resume"]).exits(3);
    assert_eq!(turns(&world), "a b");
    world.vouchsafe(&["resume", "--max-cost", "10"]).exits(0);
    assert_eq!(turns(&world), "a b c", "a turn that was paid for is checked, not taken again");
}

#[test]
fn a_usage_limit_pauses_all_who_share_the_provider_until_woken() {
    let world = three_tasks(
        "[ -e \"$NOTES/reset\" ] || case $name in a) await b; limit 3600;; b) touch \"$NOTES/b\"; await limited;; esac",
    );
    let going = BackgroundCall::start(&world, &["run", "tasks", "--jobs", "2"]);
    let status = || world.vouchsafe(&["status"]).stdout;
    wait_until("the queue waits", || status().contains("Waiting for a provider"));
    signal(&world, "limited");
    wait_until("the turn under way is accepted", || status().contains("1 accepted"));
    let tasks = results(&world.vouchsafe(&["status", "--json"]));
    assert_eq!([&tasks["a"]["state"], &tasks["a"]["queue_state"]], ["waiting", "waiting"]);
    assert!(status().contains("1 paused"), "{}", status());
    signal(&world, "reset");
    world.vouchsafe(&["resume"]).exits(0).says("tries again now");
    going.finish().exits(0);
    assert_eq!(turns(&world), "a a b c");
}

#[test]
fn a_bad_key_is_found_in_the_evening_and_burns_no_task_at_night() {
    let world = three_tasks("[ -e \"$NOTES/key\" ] || refuse 401");
    world.vouchsafe(&["run", "tasks", "--detach"]).exits(3).says("would block").says("Nothing was started");
    world.vouchsafe(&["run", "tasks"]).exits(3).says("the queue is paused").says("2 paused");
    assert_eq!(turns(&world).trim(), "a");
    signal(&world, "key");
    world.vouchsafe(&["resume"]).exits(0).says("3 accepted");
}

#[test]
fn what_a_turn_used_before_a_crash_stays_counted() {
    let world = project();
    metered_worker(
        &world,
        "[ -e \"$NOTES/begun\" ] || { reply 1; reply 2; touch \"$NOTES/begun\"; await never; }",
    );
    task(&world, "a", "");
    let going = BackgroundCall::start(&world, &["run", "tasks/a.md"]);
    await_note(&world, "begun");
    let tokens = |args: &[&str]| world.vouchsafe(args).json()["usage"]["input_tokens"].clone();
    wait_until("the usage is recorded", || tokens(&["status", "--json"]) == 2000);
    going.kill();
    assert_eq!(tokens(&["resume", "--json"]), 3000);
}
