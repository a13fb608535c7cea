//! A queue's limits hold for all workers together.

use vouchsafe_testkit::model_server::{ModelServer, Step};

use crate::setup::{HOLD, runs, start, submit};

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn tokens_are_counted_across_runs_and_across_a_resume() {
    let (fleet, submitter) = start();
    submitter.contract("first", "", "test $(wc -l < tally) -ge 1");
    submitter.contract("second", "depends_on: [first]", "test $(wc -l < tally) -ge 2");
    submitter.contract("third", "depends_on: [second]", "test $(wc -l < tally) -ge 3");
    let turn = || [Step::shell("echo line >> tally"), Step::say("Done.")];
    let model = ModelServer::start([turn(), turn(), turn()].concat());
    let machine = fleet.machine();
    machine.config(&model.config("mock"));
    let _worker = machine.start_worker("worker", &["--generator", "mock"]);

    // One turn uses 2,100 tokens.
    let queue = submit(&submitter, &["--max-tokens", "2100"]);
    fleet.wait_for_end(&queue);
    submitter.vouchsafe(&["status"]).says("budget is spent");
    let unchanged = submitter.vouchsafe(&["resume", "--json"]).exits(0).field("queue");
    fleet.wait_for_end(&unchanged);
    assert_eq!(model.requests().len(), 2);
    let raised = submitter.vouchsafe(&["resume", "--max-tokens", "10000", "--json"]).exits(0).field("queue");
    fleet.wait_for_end(&raised);
    assert!(runs(&submitter, &raised).values().all(|run| run["verdict"] == "PASS"));
    assert_eq!(model.requests().len(), 6);
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_deadline_ends_the_run_under_way_and_starts_no_other() {
    let (fleet, submitter) = start();
    submitter.contract("first", "", "false");
    submitter.contract("second", "", "false");
    let machine = fleet.machine();
    machine.generator(&[HOLD]);
    let worker = machine.start_worker("worker", &[]);
    worker.wait_for("serving");
    let queue = submit(&submitter, &["--max-time", "15s"]);
    fleet.wait_for_end(&queue);
    submitter.vouchsafe(&["status"]).says("the queue's time ran out").says("not started");
    assert!(
        machine.turns() <= 1 && runs(&submitter, &queue).values().all(|run| run["stop_reason"] == "time")
    );
}
