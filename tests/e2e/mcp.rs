//! A parent agent delegates through `vouchsafe mcp`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use vouchsafe_testkit::{Ran, World, is_alive, tools, wait_until};

use crate::answer::{CHECK, FIX, project};

struct Session {
    server: Child,
    replies: BufReader<ChildStdout>,
    calls: u32,
}

impl Session {
    fn open(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut session = Self { replies: BufReader::new(server.stdout.take().unwrap()), server, calls: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(session.request("initialize", hello)["serverInfo"]["name"], "vouchsafe");
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    /// The tool's text, as an error if it reported one.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    fn object(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(tool, arguments).unwrap()).unwrap()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Waiting closes its stdin, which is how a client hangs up.
        let _ = self.server.wait();
    }
}

fn task() -> Value {
    json!({"task": "--find the answer", "checks": [CHECK], "no_review": true})
}

/// Delegates to a generator whose first turn never ends by itself, and waits for that turn to begin.
fn stuck(world: &World) -> (Session, Value) {
    world.generator(&[&format!("test -f $NOTES/pid || {{ echo $$ > $NOTES/pid; sleep 600; }}; {FIX}")]);
    let mut session = Session::open(&mut world.command(&["mcp"]));
    let run = session.object("delegate", task())["run"].take();
    wait_until("the turn begins", || !world.note("pid").is_empty());
    (session, run)
}

#[test]
fn a_task_is_delegated_awaited_and_read() {
    let world = project();
    world.generator(&[FIX]);
    let mut session = Session::open(&mut world.command(&["mcp"]));
    assert!(session.call("delegate", json!({"contract": "nowhere.md"})).unwrap_err().contains("cannot read"));
    assert!(session.call("wait", json!({"run": "nothing"})).unwrap_err().contains("there is no run"));
    let run = session.object("delegate", task());
    assert_eq!(session.object("wait", run.clone())["verdict"], "PASS");
    assert!(session.call("report", run.clone()).unwrap().starts_with("# PASS"));
    assert!(session.call("diff", run).unwrap().contains("+42"));
}

#[test]
fn the_agents_own_work_is_verified() {
    let world = project();
    let mut session = Session::open(&mut world.command(&["mcp"]));
    for (answer, verdict) in [("7\n", "NEEDS-REMEDIATION"), ("42\n", "PASS")] {
        world.write("answer.txt", answer);
        assert_eq!(session.object("verify", json!({"checks": [CHECK]}))["verdict"], verdict);
    }
}

#[test]
fn an_agent_cannot_give_checks_a_secret() {
    let mut world = project();
    world.set_env("DEPLOY_TOKEN", "made-up-for-this-test");
    world.generator(&[FIX]);
    world.write(
        "task.md",
        format!("---\nrubrics: []\npass_env: [DEPLOY_TOKEN]\n---\n## Criteria\n- `{CHECK}`\n"),
    );
    let mut session = Session::open(&mut world.command(&["mcp"]));
    for detach in [false, true] {
        let refusal = session.call("delegate", json!({"contract": "task.md", "detach": detach})).unwrap_err();
        assert!(refusal.contains("only a person can grant"), "{refusal}");
    }
    world.write(".vouchsafe/config.toml", "[project.env]\nCOPY = '${DEPLOY_TOKEN}'\n");
    assert!(session.call("delegate", task()).unwrap_err().contains("only a person can grant"));
    world.config("[sandbox]\npass_env = ['DEPLOY_TOKEN']");
    let run = session.object("delegate", json!({"contract": "task.md"}));
    assert_eq!(session.object("wait", run)["verdict"], "PASS");
}

#[test]
fn hanging_up_ends_the_run_and_leaves_it_resumable() {
    let world = project();
    let (mut session, run) = stuck(&world);
    let polled = session.object("wait", json!({"run": run, "timeout_seconds": 0}));
    assert_eq!((&polled["finished"], &polled["running"]), (&json!(false), &json!(true)));
    drop(session);
    assert!(!is_alive(&world.note("pid")));
    world.vouchsafe(&["resume"]).exits(0);
}

#[test]
fn steering_interrupts_the_turn_and_reaches_the_next() {
    let world = project();
    let (mut session, run) = stuck(&world);
    session.call("steer", json!({"run": run, "text": "--try 42", "now": true})).unwrap();
    let result = session.object("wait", json!({"run": run}));
    assert_eq!((&result["verdict"], &result["cycles"]), (&json!("PASS"), &json!(1)));
    assert!(world.prompt(1).contains("--try 42"));
}

#[test]
fn an_agents_message_spends_a_cycle_and_adds_no_row() {
    let world = project();
    world.generator(&[&format!("touch $NOTES/begun; until [ -e $NOTES/go ]; do sleep 0.05; done; {FIX}")]);
    let mut session = Session::open(&mut world.command(&["mcp"]));
    session.object("delegate", task());
    wait_until("the turn begins", || world.notes().join("begun").exists());
    session.call("steer", json!({"run": "find-the-answer", "text": "Be brief"})).unwrap();
    world.sh("touch $NOTES/go");
    let result = session.object("wait", json!({"run": "find-the-answer"}));
    assert_eq!((&result["cycles"], &result["cycles_allowed"]), (&json!(2), &json!(4)));
    assert!(world.prompt(2).contains("Be brief") && !result["findings"].to_string().contains("message-1"));
}

#[test]
fn a_stopped_run_has_no_verdict_and_no_process() {
    let world = project();
    let (mut session, run) = stuck(&world);
    session.call("stop", json!({"run": run})).unwrap();
    let result = session.object("wait", json!({"run": run}));
    assert_eq!((&result["verdict"], &result["stop_reason"]), (&Value::Null, &json!("user")));
    assert!(!is_alive(&world.note("pid")));
}

#[test]
fn a_detached_run_outlives_the_session() {
    let world = project();
    world.generator(&[&format!(
        "for _ in $(seq 1200); do test -f $NOTES/go && break; sleep 0.05; done; {FIX}"
    )]);
    let mut request = task();
    request["detach"] = true.into();
    let run = Session::open(&mut world.command(&["mcp"])).object("delegate", request);
    world.sh("touch $NOTES/go");
    assert_eq!(Session::open(&mut world.command(&["mcp"])).object("wait", run)["verdict"], "PASS");
    world.vouchsafe(&["stop"]).exits(0);
}

#[test]
fn a_contract_is_checked_without_starting_it() {
    let world = project();
    world.write(
        "good.md",
        format!("# Answer\n\n## Objective\nFind it.\n\n## Acceptance criteria\n- `{CHECK}`\n"),
    );
    world.write("bad.md", "---\nmax_cycels: 2\n---\n# Answer\n");
    let mut session = Session::open(&mut world.command(&["mcp"]));
    assert!(session.call("check", json!({"contract": "good.md"})).unwrap().contains(CHECK));
    assert!(session.call("check", json!({"contract": "bad.md"})).unwrap_err().contains("max_cycles"));
    assert!(!world.state().join("runs").exists());
}

#[test]
fn delegation_from_inside_a_run_is_refused() {
    let world = project();
    let nested = format!(
        "{} run --task More --check true --no-review 2> $NOTES/nested",
        env!("CARGO_BIN_EXE_vouchsafe")
    );
    world.generator(&[&format!("{nested}; echo 7 > answer.txt")]);
    let worktree = crate::answer::run(&world, &["--max-cycles", "1"]).exits(1).field("worktree");
    assert!(world.note("nested").contains("from inside a run"), "{}", world.note("nested"));
    // As a client in that worktree would start it, without the run's variables.
    let mut session = Session::open(world.command(&["mcp"]).current_dir(worktree));
    assert!(session.call("delegate", task()).unwrap_err().contains("from inside a run"));
    assert_eq!(world.turns(), 1);
}

#[test]
#[ignore = "needs the MCP SDK: see .ci/install"]
fn the_protocols_own_client_delegates_a_task() {
    let world = project().with_tools();
    world.generator(&[FIX]);
    let script = world.root().join("client.mjs");
    std::fs::write(&script, include_str!("../mcp/client.mjs")).unwrap();
    std::os::unix::fs::symlink(tools().join("reports/node_modules"), world.root().join("node_modules"))
        .unwrap();
    let seen = Ran::of(world.program("node").arg(script).args([env!("CARGO_BIN_EXE_vouchsafe"), CHECK]))
        .exits(0)
        .json();
    assert_eq!(
        seen["tools"],
        json!(["check", "delegate", "diff", "report", "steer", "stop", "verify", "wait"])
    );
    assert_eq!(seen["result"]["verdict"], "PASS");
    assert!(seen["report"]["content"][0]["text"].as_str().unwrap().starts_with("# PASS"));
}
