//! A fleet's runs are read, steered, stopped and landed from any clone.

use vouchsafe_testkit::{Ran, wait_until};

use crate::setup::{HOLD, let_go, run_of, runs, start, submit, wait_until_held};

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn another_clone_follows_steers_and_lands() {
    let (fleet, submitter) = start();
    submitter.contract("first", "", "grep -q teal colour");
    submitter.contract("second", "depends_on: [first]", "cmp colour copy");
    submitter.write(
        "tasks/reviewed.md",
        "---\nid: reviewed\ndepends_on: [second]\n---\n# Review\n## Acceptance criteria\n- `test -f seen`\n",
    );
    let machine = fleet.machine();
    machine.generator(&[
        &format!("if test -f copy; then echo seen > seen; elif test -f colour; then cp colour copy; else echo thinking aloud >&2; echo red > colour; {HOLD}; fi"),
        "grep -o 'paint it teal' $NOTES/prompt-2 > colour",
    ]);
    machine.approving_evaluator(r#"{"check": "A1"}, {"path": "seen", "line": 1, "quote": "seen"}"#);
    let hook = machine.script("notify", &format!("cat >> {:?}", machine.notes().join("told")));
    machine.config(&format!(
        "[notify.log]\nkind = \"command\"\ncommand = [{hook:?}]\non = [\"pass\", \"queue_end\"]"
    ));
    let _worker = machine.start_worker("painter", &["--slots", "2"]);
    let queue = submit(&submitter, &[]);
    submitter.vouchsafe(&["run", "tasks", "--fleet"]).exits(2).says(&format!("is in queue {queue} already"));
    wait_until_held(&machine);

    let clone = fleet.machine();
    wait_until("the turn shows", || clone.vouchsafe(&["status"]).exits(0).stdout.contains("running: turn 1"));
    clone.vouchsafe(&["status"]).says("first (on painter)").says("second (after first)");
    wait_until("its log arrives", || clone.vouchsafe(&["logs"]).exits(0).stdout.contains("thinking aloud"));
    clone.vouchsafe(&["resume", &run_of(&clone, &queue, "first")]).exits(2).says("is with the fleet");
    clone.vouchsafe(&["steer", "paint it teal"]).exits(0);
    let_go(&machine);
    fleet.wait_for_end(&queue);

    clone.vouchsafe(&["status", "--watch"]).exits(0).says("3 tasks: 3 accepted");
    clone.vouchsafe(&["digest"]).exits(0).says("Task first").says("Task second");
    let first = run_of(&clone, &queue, "first");
    assert!(clone.vouchsafe(&["report", &first]).exits(0).stdout.starts_with("# PASS"));
    clone.vouchsafe(&["diff", &first]).says("+paint it teal");
    clone.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(clone.sh("cat copy seen"), "paint it teal\nseen");
    wait_until("the queue's end is told", || machine.note("told").contains("Queue ended"));
    assert_eq!(machine.note("told").matches(r#""event":"pass""#).count(), 3);

    submitter.vouchsafe(&["run", "tasks", "--fleet", "--wait"]).exits(0).says("3 tasks: 3 skipped");
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_stopped_queue_goes_on_in_the_fleet_and_a_stopped_run_at_home() {
    let (fleet, submitter) = start();
    submitter.contract("halves", "", "test -f left && test -f right");
    submitter.contract("later", "depends_on: [halves]", "test -f right");
    let machine = fleet.machine();
    machine.generator(&[&format!("if test -f left; then touch middle; else touch left; fi; {HOLD}")]);
    let _worker = machine.start_worker("worker", &[]);
    let queue = submit(&submitter, &[]);
    wait_until_held(&machine);
    let clone = fleet.machine();
    clone.vouchsafe(&["stop"]).exits(0).says(&format!("Queue {queue} has stopped"));
    fleet.wait_for_end(&queue);
    clone.vouchsafe(&["status"]).says("1 stopped, 1 held back");
    let run = run_of(&clone, &queue, "halves");

    machine.sh("rm $NOTES/held");
    let sequel = clone.vouchsafe(&["resume", "--json"]).exits(0).field("queue");
    wait_until_held(&machine);
    assert_eq!(run_of(&submitter, &sequel, "halves"), run);
    submitter.vouchsafe(&["stop", &run]).exits(0).says("has stopped");
    fleet.wait_for_end(&sequel);
    assert_eq!(runs(&submitter, &sequel)["halves"]["stop_reason"], "user");

    submitter.agent("mine", "test -f middle && touch right; echo Done");
    submitter.config("generator = \"mine\"");
    assert_eq!(submitter.vouchsafe(&["resume", &run, "--json"]).exits(0).json()["cycles"], 1);
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn temporals_own_settings_and_tools_apply() {
    let (fleet, mut submitter) = start();
    submitter.contract("one", "", "test -f one");
    Ran::of(&mut fleet.temporal(&["operator", "namespace", "create", "--namespace", "night"])).exits(0);
    let in_night = |args: &[&str]| Ran::of(fleet.temporal(args).env("TEMPORAL_NAMESPACE", "night"));
    wait_until("the namespace is ready", || in_night(&["workflow", "count"]).code == 0);

    let submit_with =
        |name: &str, value: &str| Ran::of(submitter.command(&["run", "tasks", "--fleet"]).env(name, value));
    submit_with("TEMPORAL_NAMESPACE", "nowhere").exits(2).says("nowhere").says("TEMPORAL_NAMESPACE");
    // The development server speaks no TLS.
    submit_with("TEMPORAL_TLS", "true").exits(2).says("cannot use the Temporal server");
    let file = submitter.root().join("temporal.toml");
    std::fs::write(&file, "[profile.default]\nnamespace = \"night\"\n").unwrap();
    submitter.set_env("TEMPORAL_CONFIG_FILE", file);
    let queue = submit(&submitter, &[]);
    let workflow = format!("vouchsafe-{queue}");

    in_night(&["workflow", "terminate", "--workflow-id", &workflow]).exits(0);
    submitter.vouchsafe(&["resume", &queue]).exits(0);
    let mut machine = fleet.machine();
    machine.set_env("TEMPORAL_NAMESPACE", "night");
    machine.generator(&[HOLD]);
    let _worker = machine.start_worker("worker", &[]);
    wait_until_held(&machine);
    in_night(&["workflow", "cancel", "--workflow-id", &workflow]).exits(0);
    fleet.wait_for_end(&queue);
    assert_eq!(runs(&submitter, &queue)["one"]["stop_reason"], "user");
}
