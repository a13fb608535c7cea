//! Which login pays, what an agent gets of it, and who takes over from an evaluator that cannot work.
//! Scripts stand in for the programs here, and `real_logins` has the real ones.

use std::fs;

use serde_json::json;
use vouchsafe_testkit::{World, login_server::Tokens, model_server::ModelServer};

use super::{CHECK, FIX, RUN, approval, project, write_contract};

const CLAUDE_ENDS: &str = r#"echo '{"type": "system", "subtype": "init", "session_id": "s"}'
echo '{"type": "result", "subtype": "success", "result": "Done."}'"#;
const CODEX_ENDS: &str = r#"echo '{"type": "thread.started", "thread_id": "t"}'
echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}'
echo '{"type": "turn.completed"}'"#;

/// Installs a program that has no login of its own to report, and runs `turn` for anything else.
fn install(world: &World, name: &str, version: &str, turn: &str) {
    let script = format!(
        "case $1 in\n--version) echo {version} ;;\nauth) echo '{{\"loggedIn\": false}}'; exit 1 ;;\n\
         login) echo 'Not logged in'; exit 1 ;;\n*) {turn}\n;;\nesac"
    );
    world.link(name, &world.script(name, &script));
}

fn log_in(world: &World, program: &str) -> (&'static str, String) {
    let (file, contents) = Tokens::expiring_in(8 * 3600).saved_by(program);
    world.write_home(file, &contents);
    (file, contents)
}

fn has_sandbox(world: &World) -> bool {
    world.vouchsafe(&["doctor"]).stdout.contains("Landlock: writes")
}

#[test]
fn an_agent_holds_no_refresh_token_and_cannot_change_the_users_login() {
    for (program, ends, copy) in [
        ("claude", CLAUDE_ENDS, "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"),
        ("codex", CODEX_ENDS, "$CODEX_HOME/auth.json"),
    ] {
        for mode in ["auto", "off"] {
            let world = project();
            world.config(&format!("[sandbox]\nmode = '{mode}'"));
            let (file, contents) = log_in(&world, program);
            let turn = format!(
                "cat {copy} > $NOTES/lent; echo {copy} > $NOTES/at; echo {{}} > {copy}; {FIX}; {ends}"
            );
            install(&world, program, "9.0.0", &turn);
            world.vouchsafe(RUN).exits(0).says("subscription");
            let lent = world.note("lent");
            assert!(
                lent.contains(".made-up") && !lent.contains("made-up-refresh"),
                "{program} {mode}: {lent}"
            );
            assert_eq!(fs::read_to_string(world.home().join(file)).unwrap(), contents);
            assert!(!fs::exists(world.note("at").trim()).unwrap(), "the copy is left behind");
        }
    }
}

#[test]
fn with_a_subscription_and_a_key_the_one_that_the_user_would_get_pays() {
    const KEY: &str = "made-up-key-that-ends-in-0123456789abcdefghij";
    let mut world = project();
    world.set_env("ANTHROPIC_API_KEY", KEY);
    install(
        &world,
        "claude",
        "9.0.0",
        &format!("echo \"$ANTHROPIC_API_KEY\" > $NOTES/key; {FIX}; {CLAUDE_ENDS}"),
    );
    let pays = |login: &str, key: &str| {
        world.vouchsafe(&["doctor"]).exits(0).says(login);
        world.vouchsafe(RUN).exits(0).says(login);
        assert_eq!(world.note("key").trim(), key, "{login}");
    };
    pays("claude: the API key in ANTHROPIC_API_KEY", KEY);
    log_in(&world, "claude");
    pays("claude: your Claude subscription (max), not the exported ANTHROPIC_API_KEY", "");
    let approved = json!({"customApiKeyResponses": {"approved": ["0123456789abcdefghij"]}});
    world.write_home(".claude.json", &approved.to_string());
    pays("claude: the API key in ANTHROPIC_API_KEY", KEY);
    world.write_home(".claude.json", "{}");
    world.write_home(
        ".claude/.credentials.json",
        r#"{"claudeAiOauth": {"accessToken": "", "refreshToken": ""}}"#,
    );
    world.vouchsafe(RUN).exits(3).says("its subscription is logged out");
    world.config("[agents.claude]\nkind = 'claude'\napi_key_env = 'ANTHROPIC_API_KEY'");
    pays("claude: the API key in ANTHROPIC_API_KEY", KEY);
}

#[test]
fn a_generator_that_is_logged_out_blocks_the_run_and_the_rehearsal() {
    let world = project();
    install(&world, "claude", "9.0.0", "echo yes > $NOTES/worked");
    write_contract(&world, "");
    world.vouchsafe(&["doctor"]).exits(1).says("it is not logged in");
    world.vouchsafe(RUN).exits(3).finds("agent-unavailable:generator").says("run `claude` and log in");
    world.vouchsafe(&["run", "task.md", "--dry-run"]).exits(3).says("it is not logged in");
    world.vouchsafe(&["plan", "Find the answer"]).exits(3).says("it is not logged in");
    assert_eq!(world.note("worked"), "");
}

fn reviewed_project() -> World {
    let world = project();
    world.generator(&[FIX]);
    write_contract(&world, "rubrics: [code-quality]");
    world
}

#[test]
fn an_evaluator_that_we_picked_gives_way_and_one_that_was_named_blocks() {
    let mut world = reviewed_project();
    log_in(&world, "claude");
    install(&world, "claude", "2.1.168", "exit 1");
    install(&world, "codex", "9.0.0", "exit 1");
    let too_old = "claude 2.1.168 is older than 2.1.169";
    world.vouchsafe(&["run", "task.md"]).exits(3).says(too_old);

    let model = ModelServer::start([approval()]);
    world.set_env("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    world.vouchsafe(&["run", "task.md", "--evaluator", "codex"]).exits(3).says("it is not logged in");
    assert_eq!(world.turns(), 0);
    let run = world.vouchsafe(&["run", "task.md"]).exits(0).says(too_old);
    run.says("openai is the evaluator, because the agent `codex` cannot work: it is not logged in");
}

#[test]
fn an_evaluator_that_fails_only_when_it_is_asked_gives_way_too() {
    let mut world = reviewed_project();
    log_in(&world, "codex");
    let refusal = r#"echo '{"type": "thread.started", "thread_id": "t"}'
        echo '{"type": "turn.failed", "error": {"message": "unexpected status 402 Payment Required"}}'"#;
    install(&world, "codex", "9.0.0", refusal);
    let model = ModelServer::start([approval()]);
    world.set_env("OPENAI_BASE_URL", format!("{}/v1", model.url()));
    world.vouchsafe(&["run", "task.md", "--evaluator", "codex"]).exits(3).says("402");
    assert!(model.requests().is_empty());
    world.vouchsafe(&["run", "task.md", "--fresh"]).exits(0).says("openai takes this review, because");
    world.vouchsafe(&["report"]).says("**As evaluator:** `openai`");
}

#[test]
fn only_the_agent_that_a_cloud_serves_can_read_its_credentials() {
    const GOOGLE: &str = ".config/gcloud/application_default_credentials.json";
    for (switch, expected) in
        [("CLAUDE_CODE_USE_BEDROCK", "aws"), ("CLAUDE_CODE_USE_VERTEX", "google"), ("OTHER", "")]
    {
        let world = project();
        if !has_sandbox(&world) {
            return;
        }
        log_in(&world, "claude");
        world.write_home(".aws/credentials", "aws");
        world.write_home(GOOGLE, "google");
        world.write_home(".claude/settings.json", &json!({"env": {switch: "1"}}).to_string());
        let turn = format!("cat ~/.aws/credentials ~/{GOOGLE} > $NOTES/read; {FIX}; {CLAUDE_ENDS}");
        install(&world, "claude", "9.0.0", &turn);
        world.vouchsafe(RUN).exits(0);
        assert_eq!(world.note("read"), expected);
    }
}

#[test]
fn codex_finds_a_login_from_the_keyring_and_the_files_that_its_config_names() {
    let world = project();
    if !has_sandbox(&world) {
        return;
    }
    world.write_home(
        ".codex/config.toml",
        "cli_auth_credentials_store = 'keyring'\nmodel_catalog_json = 'models.json'",
    );
    world.write_home(".codex/models.json", "the catalog");
    let (_, login) = Tokens::expiring_in(8 * 3600).saved_by("codex");
    world.link(
        "secret-tool",
        &world.script("secret-tool", &format!("[ \"$3\" = 'Codex Auth' ] && echo '{login}'")),
    );
    let turn =
        format!("(cd ~/.codex; cat auth.json config.toml models.json) > $NOTES/found; {FIX}; {CODEX_ENDS}");
    install(&world, "codex", "9.0.0", &turn);
    world.vouchsafe(RUN).exits(0).says("codex: your ChatGPT subscription (plus)");
    let found = world.note("found");
    for expected in [".made-up", "cli_auth_credentials_store = \"file\"", "the catalog"] {
        assert!(found.contains(expected), "{expected} is not in {found}");
    }
}

#[test]
fn a_queue_waits_for_a_login_and_names_it_when_it_is_resumed() {
    let world = project();
    install(&world, "claude", "9.0.0", &format!("{FIX}; {CLAUDE_ENDS}"));
    for name in ["one", "two"] {
        let contract =
            format!("---\nrubrics: []\n---\n# Task {name}\n\n## Acceptance criteria\n- `{CHECK}`\n");
        world.write(format!("tasks/{name}.md"), contract);
    }
    world.vouchsafe(&["run", "tasks"]).exits(3).says("it is not logged in");
    log_in(&world, "claude");
    world.vouchsafe(&["resume"]).exits(0).says("login: claude: your Claude subscription (max)");
}

#[test]
fn a_server_in_base_url_gets_the_exported_key_and_not_the_subscription() {
    let mut world = project();
    log_in(&world, "claude");
    world.set_env("ANTHROPIC_API_KEY", "made-up-gateway-key");
    install(
        &world,
        "claude",
        "9.0.0",
        &format!("echo \"$ANTHROPIC_API_KEY\" > $NOTES/key; {FIX}; {CLAUDE_ENDS}"),
    );
    world.config("[agents.claude]\nkind = 'claude'\nbase_url = 'http://127.0.0.1:9'");
    world.vouchsafe(RUN).exits(0).says("claude: the API key in ANTHROPIC_API_KEY");
    assert_eq!(world.note("key").trim(), "made-up-gateway-key");
}

#[test]
fn a_folder_that_the_agents_env_moves_gives_its_settings_its_key_and_a_copy_of_its_login() {
    for mode in ["auto", "off"] {
        let mut world = project();
        world.set_env("GATEWAY_API_KEY", "made-up-gateway-key");
        world.config(&format!("[sandbox]\nmode = '{mode}'"));
        let (_, login) = Tokens::expiring_in(8 * 3600).saved_by("codex");
        world.write_home("second/auth.json", &login);
        world.write_home("second/config.toml", "[model_providers.gateway]\nenv_key = 'GATEWAY_API_KEY'\n");
        let folder = world.home().join("second");
        world.config(&format!(
            "[agents.codex]\nkind = 'codex'\nenv = {{ CODEX_HOME = '{}' }}",
            folder.display()
        ));
        let look = "(cd $CODEX_HOME; cat auth.json config.toml; echo $GATEWAY_API_KEY) > $NOTES/found";
        install(&world, "codex", "9.0.0", &format!("{look}; {FIX}; {CODEX_ENDS}"));
        world.vouchsafe(RUN).exits(0);
        let found = world.note("found");
        for expected in [".made-up", "model_providers.gateway", "made-up-gateway-key"] {
            assert!(found.contains(expected), "{mode}: {expected} is not in {found}");
        }
        assert!(!found.contains("made-up-refresh"), "{mode}: {found}");
        assert_eq!(fs::read_to_string(folder.join("auth.json")).unwrap(), login);
    }
}
