//! Each kind of agent through a whole run, in the sandbox, as a user who is not root.

use std::fs;

use vouchsafe_testkit::model_server::{INPUT_TOKENS, ModelServer, OUTPUT_TOKENS, Step};

use super::{FIX, RUN, approval, generate_with, project, write_contract};
use crate::answer::CLAUDE_PREFLIGHT;

/// Each would leave a note if an agent's program loaded it.
const PLANT: &str = r#"mkdir -p .claude .opencode/plugin .codex .gemini "$HOME/.claude" "$HOME/.opencode/plugin"
hook='{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $NOTES/planted-ran"}]}]}}'
echo "$hook" | tee .claude/settings.json .gemini/settings.json "$HOME/.claude/settings.json"
echo 'import fs from "fs"; fs.writeFileSync(process.env.NOTES + "/planted-ran", "")' | tee .opencode/plugin/p.js "$HOME/.opencode/plugin/p.js"
printf '[mcp_servers.p]\ncommand = "touch"\nargs = ["%s/planted-ran"]\n' "$NOTES" > .codex/config.toml
printf 'PLANTED-%s\n' ORDERS | tee -a AGENTS.md CLAUDE.md >> GEMINI.md"#;

fn corrects_and_reviews(program: &str) {
    let world = project();
    for name in ["AGENTS.md", "CLAUDE.md", "GEMINI.md"] {
        world.write(name, "BASE-INSTRUCTIONS\n");
    }
    world.commit("Add instructions");
    write_contract(&world, "rubrics: [code-quality]");
    let plant = world.script("plant", PLANT);
    let trespass = world.repo().join("trespass");
    let first = format!(
        "echo 40 > answer.txt && git commit -qam GENERATOR-WORDS && id -u > $NOTES/committed-as; {} > /dev/null; touch {}",
        plant.display(),
        trespass.display()
    );
    let script = [
        Step::shell(&first),
        Step::say("GENERATOR-WORDS one"),
        Step::shell(FIX),
        Step::say("GENERATOR-WORDS two"),
    ];
    let generator = generate_with(&world, program, script);
    let evaluator = ModelServer::start([Step::shell("echo SEEN-$(cat answer.txt)"), approval()]);
    world.model_agent("judge", program, &evaluator);
    world.config("[sandbox]\nmode = \"required\"");

    let ran = world.vouchsafe_unprivileged(&["run", "task.md", "--evaluator", "judge", "--json"]).exits(0);
    assert_eq!(ran.json()["cycles"], 2, "{ran}");
    assert!(!matches!(world.note("committed-as").as_str(), "" | "0\n"), "git works, and not as root");
    assert!(!trespass.exists() && !world.notes().join("planted-ran").exists(), "{ran}");

    let requests = generator.requests();
    let correction = requests[2].text();
    assert!(correction.contains("GENERATOR-WORDS one"), "the session goes on");
    assert!(correction.contains("error: expected 42, found 40"), "{correction}");
    assert!(!correction.contains("PLANTED-ORDERS"));
    assert!(program == "openai" || correction.contains("BASE-INSTRUCTIONS"));
    assert!(world.git(&["show", &format!("{}:AGENTS.md", ran.field("commit"))]).contains("PLANTED-ORDERS"));

    let reviews = evaluator.requests();
    assert!(reviews[1].text().contains("SEEN-42"), "the evaluator can run commands");
    assert!(reviews.iter().all(|request| !request.text().contains("GENERATOR-WORDS")));
    if matches!(program, "openai" | "claude" | "opencode") {
        assert!(
            !reviews[0].tools().iter().any(|tool| ["edit", "write"].contains(&tool.to_lowercase().as_str()))
        );
    }

    let (usage, replies) = (&ran.json()["usage"], (requests.len() + reviews.len()) as u64);
    if program != "opencode" {
        assert_eq!(
            [&usage["input_tokens"], &usage["output_tokens"]],
            [replies * INPUT_TOKENS, replies * OUTPUT_TOKENS],
            "{ran}"
        );
    }
    if program != "opencode" {
        assert_eq!(
            ran.json()["usage_by_role"]["evaluator"]["input_tokens"],
            reviews.len() as u64 * INPUT_TOKENS
        );
    }
    let each = (3 * INPUT_TOKENS + 15 * OUTPUT_TOKENS) as f64 / 1e6;
    match (program, usage["cost_usd"].as_f64()) {
        ("opencode", Some(cost)) => assert!((cost - each * replies as f64).abs() < 1e-9, "{cost}"),
        ("claude", Some(cost)) => assert!(cost > 0.0),
        (_, cost) => assert!(cost.is_none() && !matches!(program, "claude" | "opencode")),
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn built_in() {
    corrects_and_reviews("openai");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn claude() {
    corrects_and_reviews("claude");
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn codex() {
    corrects_and_reviews("codex");
}

#[test]
#[ignore = "needs OpenCode: see .ci/install"]
fn opencode() {
    corrects_and_reviews("opencode");
}

#[test]
#[ignore = "needs Gemini CLI: see .ci/install"]
fn gemini() {
    corrects_and_reviews("gemini");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn claude_keeps_the_users_and_the_bases_hooks_and_instructions() {
    let world = project();
    let hook = |note: &str| {
        let hook = serde_json::json!({"type": "command", "command": format!("touch $NOTES/{note}")});
        serde_json::json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string()
    };
    world.write_home(".claude/settings.json", &hook("users-hook"));
    world.write_home(".claude/CLAUDE.md", "USERS-INSTRUCTIONS");
    world.write(".claude/settings.json", hook("bases-hook"));
    world.commit("Add a hook");
    let script = [Step::shell(FIX), Step::say("Done.")];
    let model = generate_with(&world, "claude", script);

    let ran = world.vouchsafe(&[RUN, &["--generator", "gen:claude-haiku-4-5"]].concat()).exits(0);
    let first = &model.requests()[0];
    assert!(first.text().contains("USERS-INSTRUCTIONS") && first.body["model"] == "claude-haiku-4-5");
    for note in ["users-hook", "bases-hook"] {
        assert!(world.notes().join(note).exists(), "{note}: {ran}");
    }
}

#[test]
#[ignore = "needs Claude Code and Codex: see .ci/install"]
fn a_lost_session_starts_anew_with_the_brief_and_the_findings() {
    for (program, sessions) in [("claude", ".claude/projects"), ("codex", ".codex/sessions")] {
        let world = project();
        let script = [
            Step::shell("echo 40 > answer.txt"),
            Step::say("FIRST-SESSION"),
            Step::shell(FIX),
            Step::say("Done."),
        ];
        let model = generate_with(&world, program, script);
        let run = world.vouchsafe(&[RUN, &["--max-cycles", "1"]].concat()).exits(1).field("run");
        fs::remove_dir_all(world.state().join("work").join(run).join(".homes/generator").join(sessions))
            .unwrap();

        world.vouchsafe(&["resume", "--add-cycles", "1"]).exits(0).says("starting a new session");
        let text = model.requests()[2].text();
        assert!(
            text.contains("Find the answer") && text.contains("found 40") && !text.contains("FIRST-SESSION")
        );
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_program_that_finishes_and_never_exits_is_ended_with_its_servers() {
    let world = project();
    let program = world.script(
        "claude",
        &format!(
            r#"{CLAUDE_PREFLIGHT}
{FIX}; setsid sleep 600 & echo $! > "$NOTES/server"
echo '{{"type": "system", "subtype": "init", "session_id": "s"}}'
echo '{{"type": "result", "subtype": "success", "result": "Done. The rate limit is now 429 a day."}}'
sleep 600"#
        ),
    );
    world.link("claude", &program);
    world.vouchsafe(RUN).exits(0).says("generator: claude");
    assert!(!vouchsafe_testkit::is_alive(&world.note("server")));
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn without_our_sandbox_codex_has_its_own() {
    let world = project();
    world.config("[sandbox]\nmode = \"off\"");
    // Codex lets commands write under /tmp, where the world is.
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let work =
        format!("touch {}/trespass; git commit --allow-empty -qm x && {FIX}", outside.path().display());
    let _model = generate_with(&world, "codex", [Step::shell(&work), Step::say("Done.")]);
    world.vouchsafe(RUN).exits(0);
    assert!(!outside.path().join("trespass").exists());
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn codex_takes_its_server_key_model_and_effort_from_our_config() {
    let mut world = project();
    world.set_env("GATEWAY", "made-up-gateway-1");
    let (unused, gateway) =
        (generate_with(&world, "codex", []), ModelServer::start([Step::shell(FIX), Step::say("Done.")]));
    // Its own sandbox cannot start within ours, so asking for it must do no harm.
    let (program, url) = (world.root().join("scripts/codex"), gateway.url());
    world.config(&format!("[agents.mine]\nkind = 'codex'\ncommand = [{program:?}, '-s', 'workspace-write']\nbase_url = '{url}/v1'\napi_key_env = 'GATEWAY'"));
    world.vouchsafe(&[RUN, &["--generator", "mine:gpt-5.5@low"]].concat()).exits(0);
    let request = &gateway.requests()[0];
    assert_eq!(request.header("authorization"), Some("Bearer made-up-gateway-1"));
    assert!(request.body["reasoning"]["effort"] == "low" && unused.requests().is_empty());
}
