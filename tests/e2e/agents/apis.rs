//! The built-in agent, against the habits of real providers.

use std::fs;

use serde_json::{Value, json};
use vouchsafe_testkit::{
    World,
    model_server::{ModelServer, Provider, Step},
};

use super::{FIX, RUN, approval, project, write_contract};

const DEPLOYMENT: &str = "/openai/deployments/prod?api-version=2024-10-21";

/// A wrong attempt, and then the right one in the same session.
fn two_cycles() -> [Step; 4] {
    [Step::shell("echo 40 > answer.txt"), Step::say("First try."), Step::shell(FIX), Step::say("Done.")]
}

fn world_with(server: &ModelServer, path: &str, model: &str) -> World {
    let world = project();
    world.config("generator = 'gen'");
    let url = server.url();
    world.config(&format!("[agents.gen]\nkind = 'openai'\nbase_url = '{url}{path}'\nmodel = '{model}'"));
    world
}

fn last_body(server: &ModelServer) -> Value {
    server.requests().pop().unwrap().body
}

#[test]
fn responses_are_spoken_where_they_are_needed_and_reasoning_goes_back() {
    for (provider, path, model, refusals) in [
        (Provider::Azure, DEPLOYMENT, "gpt-5.5", 0),
        (Provider::Azure, "/openai/v1/responses", "prod", 0),
        // It is told in each of the two turns.
        (Provider::OpenAi, "/v1", "m", 2),
    ] {
        let server = ModelServer::imitating(provider, two_cycles());
        let ran = world_with(&server, path, model).vouchsafe(RUN).exits(0);
        assert_eq!(server.objections().len(), refusals, "{path}: {:?}", server.objections());
        let body = last_body(&server);
        assert_eq!((body.to_string().matches("sealed-").count(), &body["store"]), (3, &json!(false)));
        assert_eq!(ran.json()["usage"]["input_tokens"], 4000);
    }
}

#[test]
fn azure_without_responses_gets_chat_completions_as_before() {
    let server = ModelServer::imitating(Provider::AzureWithoutResponses, two_cycles());
    world_with(&server, DEPLOYMENT, "gpt-5.5").vouchsafe(RUN).exits(0);
    assert_eq!(server.requests()[3].path, "/openai/deployments/prod/chat/completions?api-version=2024-10-21");
}

#[test]
fn an_evaluator_sees_images_and_is_held_to_the_schema_through_responses() {
    let script = [Step::call("read", json!({"path": "shot.png"})), Step::say("It looks fine."), approval()];
    let server = ModelServer::imitating(Provider::OpenAi, script);
    let world = world_with(&server, "/v1/responses", "m");
    world.agent("script", &format!("{FIX}; echo Done."));
    world.write("shot.png", "pixels");
    write_contract(&world, "");
    world.commit("Add a task");
    world.vouchsafe(&["run", "task.md", "--generator", "script", "--evaluator", "gen"]).exits(0);
    let body = last_body(&server);
    assert!(body["text"]["format"]["schema"].is_object() && body.to_string().contains("input_image"));
    assert_eq!(server.objections(), [] as [Value; 0]);
}

#[test]
fn chat_reasoning_goes_back_and_only_claude_is_asked_to_cache() {
    for (provider, model, marks) in
        [(Provider::DeepSeek, "deepseek-v4-pro", 0), (Provider::OpenRouter, "anthropic/claude-sonnet-5", 3)]
    {
        let server = ModelServer::imitating(provider, two_cycles());
        world_with(&server, "/v1", model).vouchsafe(RUN).exits(0);
        assert_eq!(server.objections(), [] as [Value; 0]);
        let body = last_body(&server).to_string();
        assert_eq!(
            [body.matches("Let me think.").count(), body.matches("cache_control").count()],
            [3, marks]
        );
    }
}

#[test]
fn reasoning_or_cache_marks_that_a_server_refuses_are_left_out() {
    let refusal = |message| Step::json(400, json!({"error": {"message": message}}));
    let script =
        [Step::shell(FIX), refusal("The encrypted content could not be verified"), Step::say("Done.")];
    let server = ModelServer::imitating(Provider::OpenAi, script);
    world_with(&server, "/v1/responses", "m").vouchsafe(RUN).exits(0);
    let body = last_body(&server).to_string();
    assert!(!body.contains("sealed-") && body.contains("function_call_output"), "{body}");

    let server =
        ModelServer::start([refusal("Unknown field: cache_control"), Step::shell(FIX), Step::say("Done.")]);
    world_with(&server, "/v1", "claude").vouchsafe(RUN).exits(0);
    assert!(!last_body(&server).to_string().contains("cache_control"));
}

#[test]
fn a_session_that_the_first_release_stored_goes_on_in_either_api() {
    for provider in [Provider::DeepSeek, Provider::OpenAi] {
        let server = ModelServer::imitating(provider, two_cycles());
        let world = world_with(&server, "/v1", "m");
        let run = world.vouchsafe(&[RUN, &["--max-cycles", "1"]].concat()).exits(1).field("run");
        let sessions = fs::read_dir(world.state().join("runs").join(run).join("sessions")).unwrap().flatten();
        for file in sessions.filter(|file| file.file_name().to_string_lossy().starts_with("session-")) {
            fs::write(file.path(), include_str!("../../fixtures/sessions/openai-v1.json")).unwrap();
        }
        world.vouchsafe(&["resume", "--add-cycles", "1"]).exits(0);
        assert!(server.requests()[3].text().contains("Stored by the first release."));
    }
}

#[test]
fn a_server_that_cuts_its_context_never_gets_to_act_without_the_brief() {
    let steps = std::sync::atomic::AtomicUsize::new(0);
    let script = Step::then(move |request| {
        if !request.text().contains("Find the answer") {
            return Step::shell("touch $NOTES/lost");
        }
        match steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            // The step that overflows must cost more than the 15% by which honest counts may differ.
            0..6 => Step::shell("yes one two three | head -n 560"),
            6 => Step::shell(FIX),
            _ => Step::say("Done."),
        }
    });
    let server = ModelServer::imitating(Provider::Ollama(4096), [script]);
    let world = world_with(&server, "/v1", "m");
    world.vouchsafe(RUN).exits(0).says("silently cuts its context").says("OLLAMA_CONTEXT_LENGTH");
    assert!(!world.notes().join("lost").exists());

    let task = format!("Find the answer{}", " and more".repeat(4000));
    let ran =
        world.vouchsafe(&["run", "--task", &task, "--check", "false", "--no-review", "--json"]).exits(3);
    assert_eq!(ran.says("the task does not fit").json()["cycles"], 0);
}

#[test]
fn a_request_too_large_for_the_rate_limit_is_made_smaller_not_repeated() {
    let message = "Request too large for m on tokens per min (TPM): Limit 3000, Requested 9000.";
    let refusal = Step::json(429, json!({"error": {"code": "rate_limit_exceeded", "message": message}}));
    let server = ModelServer::start([Step::shell("seq 9000"), refusal, Step::shell(FIX), Step::say("Done.")]);
    let ran = world_with(&server, "/v1", "m").vouchsafe(RUN).exits(0);
    let [refused, smaller] = [1, 2].map(|index| server.requests()[index].text().len());
    assert!(smaller < refused / 2 && !ran.stderr.contains("waiting"), "{ran}");
}
