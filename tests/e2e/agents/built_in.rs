//! The built-in agent, against servers that are only more or less compatible.

use serde_json::{Value, json};
use vouchsafe_testkit::model_server::{ModelServer, Step};

use super::{FIX, RUN, generate_with, project};

fn whole(message: Value, finish_reason: &str) -> Step {
    Step::json(200, json!({"choices": [{"message": message, "finish_reason": finish_reason}]}))
}

#[test]
fn it_reads_searches_edits_and_writes_inside_the_worktree_only() {
    let world = project();
    let outside = world.notes().join("outside");
    let model = generate_with(
        &world,
        "openai",
        [
            Step::call("search", json!({"pattern": "4."})),
            Step::call("read", json!({"path": "answer.txt"})),
            Step::call("edit", json!({"path": "answer.txt", "old": "41", "new": "42"})),
            Step::call("write", json!({"path": "docs/why.md", "content": "Because."})),
            Step::call("write", json!({"path": outside, "content": "x"})),
            Step::say("Done."),
        ],
    );
    let ran = world.vouchsafe(RUN).exits(0);
    let transcript = model.requests().pop().unwrap().text();
    assert!(["answer.txt:1:41", "1\t41", "outside the project"].iter().all(|part| transcript.contains(part)));
    assert_eq!(world.git(&["show", &format!("{}:docs/why.md", ran.field("commit"))]), "Because.");
    assert!(!outside.exists());
}

#[test]
fn it_copes_with_odd_replies() {
    let world = project();
    world.config("[limits]\nretry_delay = \"1ms\"");
    let cut_call = json!({"tool_calls": [{"function": {"name": "write", "arguments": "{\"path\": \"answer.txt\", \"cont"}}]});
    let written_call =
        format!("<tool_call>{}</tool_call>", json!({"name": "shell", "arguments": {"command": FIX}}));
    let model = generate_with(
        &world,
        "openai",
        [
            Step::json(400, json!({"error": {"message": "Unrecognized request argument: stream_options"}})),
            Step::json(429, json!([{"error": {"code": 429, "message": "Slow down"}}])),
            Step::json(200, json!({"error": {"code": 502, "message": "Upstream failed"}})),
            Step::Raw { status: 502, headers: vec![], body: "<html>Bad gateway</html>".into() },
            whole(cut_call, "length"),
            whole(json!({"content": written_call}), "eos"),
            whole(json!({"content": null}), "stop"),
            whole(json!({"content": "Done."}), "end_turn"),
        ],
    );
    let ran = world.vouchsafe(RUN).exits(0);
    assert_eq!((&ran.json()["cycles"], &ran.json()["usage"]["input_tokens"]), (&1.into(), &Value::Null));
    assert!(
        model.requests()[1].body.get("stream_options").is_none()
            && model.requests()[5].text().contains("cut short")
    );
}

#[test]
fn a_full_context_is_trimmed() {
    let world = project();
    let too_long =
        Step::json(400, json!({"error": {"code": "context_length_exceeded", "message": "Too long"}}));
    let script =
        [Step::shell("seq 100000"), Step::shell("seq 50"), too_long, Step::shell(FIX), Step::say("Done.")];
    let model = generate_with(&world, "openai", script);
    world.vouchsafe(RUN).exits(0);
    let [refused, trimmed] = [2, 3].map(|index| model.requests()[index].text());
    assert!(
        refused.len() < 40_000 && trimmed.len() < refused.len() / 2 && trimmed.contains("Find the answer")
    );
}

#[test]
fn one_failing_call_over_and_over_ends_the_turn_but_honest_retries_do_not() {
    let world = project();
    let model = generate_with(&world, "openai", [Step::shell("false")]);
    world.vouchsafe(&[RUN, &["--max-cycles", "1"]].concat()).exits(1).says("6 times");
    assert_eq!(model.requests().len(), 6);

    let tries = (30..=42).flat_map(|n| {
        [Step::shell(&format!("echo {n} > answer.txt")), Step::shell("grep -qx 42 answer.txt")]
    });
    model.follow(tries.chain([Step::say("Done.")]));
    world.vouchsafe(&[RUN, &["--max-cycles", "1", "--fresh"]].concat()).exits(0);
}

#[test]
fn a_key_goes_only_where_the_config_sends_it() {
    let mut world = project();
    world.set_env("OPENAI_API_KEY", "made-up-openai-1");
    world.set_env("AZURE", "made-up-azure-2");
    let script = || [Step::shell(&format!("{FIX}; env > $NOTES/env")), Step::say("Done.")];
    let model = generate_with(&world, "openai", script());
    world.vouchsafe(RUN).exits(0);
    assert_eq!(model.requests()[0].header("authorization"), None);

    let azure = ModelServer::start(script());
    let url = format!("{}/openai/deployments/d?api-version=1", azure.url());
    world.config(&format!("[agents.azure]\nkind = 'openai'\nbase_url = '{url}'\nmodel = 'm'\napi_key_env = 'AZURE'\neffort = 'high'"));
    world.vouchsafe(&[RUN, &["--generator", "azure"]].concat()).exits(0);
    let request = &azure.requests()[0];
    assert_eq!(
        (request.path.as_str(), request.header("api-key")),
        ("/openai/v1/responses", Some("made-up-azure-2"))
    );
    assert!(request.body["reasoning"]["effort"] == "high" && !world.note("env").contains("made-up"));
}

#[test]
fn with_no_config_it_takes_the_server_and_the_proxy_from_the_environment() {
    let mut world = project();
    world.vouchsafe(RUN).exits(2).says("found no agent");
    let proxy = ModelServer::start([Step::shell(FIX), Step::say("Done.")]);
    world.set_env("OPENAI_BASE_URL", format!("{}/v1/", proxy.url()));
    world.vouchsafe(RUN).exits(0).says("generator: openai");
    assert_eq!(proxy.requests()[0].body["model"], "the-only-model");

    proxy.follow([Step::shell(FIX), Step::say("Done.")]);
    world.set_env("OPENAI_BASE_URL", "http://models.invalid/v1");
    world.set_env("HTTP_PROXY", proxy.url());
    world.vouchsafe(&[RUN, &["--generator", "openai:big:7b@high"]].concat()).exits(0);
    assert_eq!(
        ["model", "reasoning_effort"].map(|key| proxy.requests()[2].body[key].clone()),
        ["big:7b", "high"]
    );
    assert_eq!(proxy.requests()[2].path, "http://models.invalid/v1/chat/completions");
}
