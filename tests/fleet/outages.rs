//! The server, the remote or a provider cannot be reached.

use std::fs::rename;

use vouchsafe_testkit::{
    fleet::Fleet,
    model_server::{ModelServer, Step},
};

use crate::setup::{HOLD, let_go, run_of, runs, start, submit, wait_until_held};

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_submitter_is_told_and_a_worker_waits_and_loses_nothing() {
    let mut fleet = Fleet::new(env!("CARGO_BIN_EXE_vouchsafe"));
    let (submitter, machine) = (fleet.first_machine(), fleet.machine());
    submitter.contract("one", "", "test -f one");
    machine.generator(&[&format!("touch one; {HOLD}")]);
    let attempt = || submitter.vouchsafe(&["run", "tasks", "--fleet"]).exits(2);
    attempt().says("cannot use the Temporal server at 127.0.0.1").says("temporal server start-dev");
    let worker = machine.start_worker("worker", &[]);
    worker.wait_for("cannot use the Temporal server at 127.0.0.1");
    fleet.start_server();
    worker.wait_for("serving the task queue");

    let (remote, away) = (fleet.remote(), fleet.remote().with_extension("away"));
    rename(&remote, &away).unwrap();
    attempt().says("cannot use the git remote `origin`").says("nothing was started");
    rename(&away, &remote).unwrap();
    let queue = submit(&submitter, &[]);
    wait_until_held(&machine);
    run_of(&submitter, &queue, "one");

    rename(&remote, &away).unwrap();
    let_go(&machine);
    worker.wait_for("the work is kept here, and is sent once the remote is back");
    submitter.vouchsafe(&["status"]).exits(0).says("shown as they last were").says("running");
    assert_ne!(submitter.vouchsafe(&["stop"]).says("cannot use the git remote `origin`").code, 0);
    rename(&away, &remote).unwrap();
    fleet.wait_for_end(&queue);
    assert_eq!((runs(&submitter, &queue)["one"]["verdict"].as_str(), machine.turns()), (Some("PASS"), 1));
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_task_moves_on_from_workers_whose_providers_fail() {
    let (fleet, submitter) = start();
    submitter.write("tasks/one.md", "---\nid: one\n---\n# One\n## Acceptance criteria\n- `test -f one`\n");
    submitter.config("[limits]\nretries = 1\nretry_delay = \"1s\"");
    let (overloaded, keyless) =
        (ModelServer::start(vec![Step::Refuse(503); 2]), ModelServer::start([Step::Refuse(401)]));
    let machines = [fleet.machine(), fleet.machine(), fleet.machine()];
    for machine in &machines {
        machine.generator(&["echo one > one"]);
        machine.approving_evaluator(r#"{"check": "A1"}, {"path": "one", "line": 1, "quote": "one"}"#);
    }
    let [first, second, third] = &machines;
    first.config(&overloaded.config("mock"));
    second.config(&keyless.config("mock"));
    let queue = submit(&submitter, &[]);

    let without_generator = first.start_worker("first", &["--generator", "mock"]);
    without_generator.wait_for("taking no tasks for");
    let without_evaluator = second.start_worker("second", &["--evaluator", "mock"]);
    without_evaluator.wait_for("taking no tasks for");
    submitter.vouchsafe(&["status"]).says("second gave it back").says("401");
    let _worker = third.start_worker("third", &[]);
    fleet.wait_for_end(&queue);
    let run = &runs(&submitter, &queue)["one"];
    assert_eq!((run["verdict"].as_str(), run["cycles"].as_u64()), (Some("PASS"), Some(1)), "{run}");
    assert_eq!((second.turns(), third.turns()), (1, 0));
}
