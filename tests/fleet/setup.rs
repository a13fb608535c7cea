//! What the fleet's tests share.

use serde_json::Value;
use vouchsafe_testkit::{World, fleet::Fleet, wait_until};

/// This shell line says that a turn has begun, and goes on when the test lets it.
pub const HOLD: &str = "echo held > $NOTES/held; until test -f $NOTES/go; do sleep 0.2; done";

/// A running server, and the machine of a person who has pushed a first commit.
pub fn start() -> (Fleet, World) {
    let mut fleet = Fleet::new(env!("CARGO_BIN_EXE_vouchsafe"));
    fleet.start_server();
    let submitter = fleet.first_machine();
    (fleet, submitter)
}

/// Submits `tasks/`, and returns the queue's id.
pub fn submit(submitter: &World, flags: &[&str]) -> String {
    let args = [&["run", "tasks", "--fleet", "--heartbeat-timeout", "8s", "--json"], flags].concat();
    submitter.vouchsafe(&args).exits(0).field("queue")
}

pub fn wait_until_held(machine: &World) {
    wait_until("a turn is under way", || !machine.note("held").is_empty());
}

pub fn let_go(machine: &World) {
    machine.sh("touch $NOTES/go");
}

/// The object of each run that the queue has, by task.
pub fn runs(machine: &World, queue: &str) -> std::collections::BTreeMap<String, Value> {
    let shown = machine.vouchsafe(&["status", queue, "--json"]).exits(0).stdout;
    let objects = shown.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    objects.map(|run| (run["task"].as_str().unwrap().to_owned(), run)).collect()
}

pub fn run_of(machine: &World, queue: &str, task: &str) -> String {
    wait_until("the run is on the remote", || runs(machine, queue).contains_key(task));
    runs(machine, queue)[task]["run"].as_str().unwrap().to_owned()
}
