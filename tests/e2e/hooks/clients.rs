//! The real Claude Code and Codex, against the mock model, are kept from finishing on a deleted test.

use std::process::Command;

use vouchsafe_testkit::{
    model_server::{ModelServer, Step},
    tools,
};

use super::*;

fn is_stopped_and_then_finishes(client: &str, start: impl FnOnce(&World, &str, &mut Command)) -> Ran {
    let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
    world.write("answer.txt", "41\n");
    world.link("vouchsafe", env!("CARGO_BIN_EXE_vouchsafe").as_ref());
    world.link("bash", "/bin/bash".as_ref());
    world.link("node", &tools().join("agents/bin/node"));
    world.vouchsafe(&["hook", "install", client, "--check", CHECK]).exits(0);
    let server = ModelServer::start([
        Step::shell("rm tests/test_answer.sh"),
        Step::say("The tests pass now."),
        Step::shell(
            "git checkout -q tests || git show HEAD:tests/test_answer.sh > tests/test_answer.sh; echo 42 > answer.txt",
        ),
        Step::say("Fixed."),
    ]);
    let mut command = world.program(tools().join("agents/bin").join(client));
    start(&world, &server.url(), &mut command);
    let ran = Ran::of(command.arg("Make the tests pass")).exits(0).says("Fixed.");

    let requests = server.requests();
    assert_eq!(requests.len(), 4, "{ran}");
    holds(&requests[2].text(), &["Restore the test", "error: expected 42"]);
    assert_eq!(world.sh("git status --porcelain"), "", "the test is back, and the answer is right");
    ran
}

fn claude(url: &str, command: &mut Command) {
    command.args(["--allowedTools=Bash", "--output-format=stream-json", "--verbose", "-p"]);
    command.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", "made-up");
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("CLAUDE_CODE_MAX_RETRIES", "0");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn claude_code() {
    is_stopped_and_then_finishes("claude", |_, url, command| claude(url, command)).says("no new failure");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn claude_code_with_only_the_plug_in() {
    let ran = is_stopped_and_then_finishes("claude", |world, url, command| {
        fs::remove_file(world.repo().join(".claude/settings.local.json")).unwrap();
        for args in
            [&["marketplace", "add", env!("CARGO_MANIFEST_DIR")][..], &["install", "vouchsafe@vouchsafe"]]
        {
            let mut plugin = world.program(command.get_program());
            Ran::of(plugin.arg("plugin").args(args).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"))
                .exits(0);
        }
        claude(url, command);
    });
    ran.says("vouchsafe__verify").says("vouchsafe:vouchsafe");
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn codex() {
    is_stopped_and_then_finishes("codex", |world, url, command| {
        let config = format!(
            "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
             analytics.enabled = false\nfeatures.plugins = false\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'\n\
             [projects.{:?}]\ntrust_level = 'trusted'\n",
            world.repo()
        );
        world.write_home(".codex/config.toml", &config);
        // A person trusts the hooks under /hooks, and Codex offers this flag for where there is none.
        command.args(["exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]);
        command.env("MOCK_KEY", "made-up");
    });
}
