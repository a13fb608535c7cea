//! A provider's fault reaches the tasks that it would fail, and no others.

use std::{
    net::TcpListener,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::json;
use vouchsafe_testkit::{
    World,
    model_server::{ModelServer, Step},
};

use super::{FIX, RUN, approval, generate_with, project};

/// Three tasks. The provider answers the first with `fault`, and does the others.
fn queue_whose_first_task_meets(fault: Step) -> (World, ModelServer) {
    let world = project();
    world.config("[limits]\nretries = 1\nretry_delay = \"1ms\"");
    for name in ["a", "b", "c"] {
        let contract =
            format!("---\nrubrics: []\n---\n# Task {name}\n## Acceptance criteria\n- `test -f done`\n");
        world.write(format!("tasks/{name}.md"), contract);
    }
    world.commit("Add tasks");
    let script = Step::then(move |request| match request.text() {
        text if text.contains("Task a") => fault.clone(),
        text if text.contains("[exit status") => Step::say("Done."),
        _ => Step::shell("touch done"),
    });
    let server = generate_with(&world, "openai", [script]);
    (world, server)
}

#[test]
fn what_fails_one_task_blocks_that_task_alone() {
    let filtered = json!({"choices": [{"message": {"content": null}, "finish_reason": "content_filter"}]});
    let too_large = json!({"error": {"code": "context_length_exceeded", "message": "Too long"}});
    for fault in [Step::Refuse(400), Step::json(200, filtered), Step::json(400, too_large), Step::Refuse(500)]
    {
        let (world, _server) = queue_whose_first_task_meets(fault);
        let ran = world.vouchsafe(&["run", "tasks"]).exits(3).says("1 BLOCKED, 2 accepted");
        assert!(!ran.stdout.contains("paused"), "{ran}");
    }
}

#[test]
fn what_would_fail_every_task_pauses_the_queue() {
    let unsupported = json!({"error": {"code": "unsupported_value", "message": "No such effort"}});
    for fault in [Step::Refuse(402), Step::Refuse(404), Step::json(400, unsupported)] {
        let (world, server) = queue_whose_first_task_meets(fault);
        world.vouchsafe(&["run", "tasks"]).exits(3).says("1 BLOCKED, 2 paused");
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_refused_connection_gets_every_retry() {
    let world = project();
    // The client's end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    world.config("generator = 'gen'\n[limits]\nretries = 5\nretry_delay = \"1ms\"");
    let address = held.local_addr().unwrap();
    world.config(&format!("[agents.gen]\nkind = 'openai'\nbase_url = 'http://{address}/v1'\nmodel = 'm'"));
    let ran = world.vouchsafe(RUN).exits(3).says("check the network");
    assert_eq!(ran.json()["findings"][0]["cause"], "unreachable");
    assert_eq!(ran.stderr.matches("waiting").count(), 5, "{ran}");
}

#[test]
fn the_real_cause_is_shown_and_the_network_is_not_blamed() {
    let world = project();
    world.config("[limits]\nretries = 1\nretry_delay = \"1ms\"");
    let raw = json!({"error": {"type": "overloaded_error", "message": "Overloaded upstream"}}).to_string();
    let error =
        json!({"error": {"code": 502, "message": "Provider returned error", "metadata": {"raw": raw}}});
    let _server = generate_with(&world, "openai", [Step::json(502, error)]);
    let ran = world.vouchsafe(RUN).exits(3).says("Overloaded upstream");
    assert!(
        ran.json()["findings"][0]["cause"] == "overloaded" && !ran.stdout.contains("the network"),
        "{ran}"
    );
}

#[test]
fn a_session_whose_history_is_refused_is_not_sent_for_ever() {
    let world = project();
    let steps = AtomicUsize::new(0);
    let script = Step::then(move |request| {
        if request.text().contains("OBJECTIONABLE") {
            return Step::Refuse(400);
        }
        match steps.fetch_add(1, Ordering::Relaxed) {
            0 => Step::shell("echo OBJECTIONABLE"),
            1 => Step::shell(FIX),
            _ => Step::say("Done."),
        }
    });
    let _server = generate_with(&world, "openai", [script]);
    world.vouchsafe(RUN).exits(3);
    world.vouchsafe(&["resume"]).exits(0).says("starting a new session");
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn codex_waits_out_a_model_at_capacity_and_a_business_plans_limit() {
    let world = project();
    world.config("[limits]\nretries = 4\nretry_delay = \"1ms\"");
    let at_capacity =
        Step::json(503, json!({"error": {"code": "server_is_overloaded", "message": "overloaded"}}));
    let out_of_credits = Step::Raw {
        status: 429,
        headers: vec![("x-codex-rate-limit-reached-type".into(), "workspace_member_credits_depleted".into())],
        body: json!({"error": {"type": "usage_limit_reached", "plan_type": "team"}}).to_string(),
    };
    let faults = std::iter::repeat_n(at_capacity, 3).chain(std::iter::repeat_n(out_of_credits, 3));
    let _server = generate_with(&world, "codex", faults.chain([Step::shell(FIX), Step::say("Done.")]));
    world.vouchsafe(RUN).exits(0).says("at capacity").says("out of credits");
}

#[test]
fn a_model_that_one_task_names_wrongly_holds_up_no_other() {
    let script = Step::then(|request| match request.body["model"] == "typo" {
        true => Step::Refuse(404),
        false => Step::say("Done."),
    });
    let (world, _server) = queue_whose_first_task_meets(script);
    let keys = "rubrics: []\nstronger_generator: gen:typo\nstronger_from_cycle: 2";
    world.write(
        "tasks/a.md",
        format!("---\n{keys}\n---\n# Task a\n## Acceptance criteria\n- `test -f done`\n"),
    );
    world.commit("Name a model");
    let ran = world.vouchsafe(&["run", "tasks"]).exits(3).says("1 BLOCKED, 2 accepted");
    assert!(!ran.stdout.contains("paused"), "{ran}");
}

#[test]
fn beside_a_panel_the_evaluators_fault_pauses_the_queue_and_a_members_does_not() {
    for (broken, working, summary) in
        [("judge", "member", "1 BLOCKED, 1 paused"), ("member", "judge", "1 BLOCKED, 1 accepted")]
    {
        let world = project();
        world.generator(&[FIX]);
        let refusing = ModelServer::start([Step::then(|_| Step::Refuse(402))]);
        let approving = ModelServer::start([approval()]);
        world.config(&refusing.config(broken));
        world.config(&approving.config(working));
        for (name, panel) in [("a", "panel: [member]\n"), ("b", "")] {
            let head = format!("---\nrubrics: [code-quality]\n{panel}---\n# Task {name}\n");
            let criteria = "## Acceptance criteria\n- `grep -qx 42 answer.txt`\n";
            world.write(format!("tasks/{name}.md"), head + criteria);
        }
        world.commit("Add tasks");
        world.vouchsafe(&["run", "tasks", "--evaluator", "judge"]).exits(3).says(summary);
    }
}
