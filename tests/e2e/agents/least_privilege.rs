//! An unattended agent gets what the task needs, and no more.

use std::fs;

use serde_json::json;
use vouchsafe_testkit::{
    Ran, World,
    login_server::{LoginServer, Tokens},
    model_server::{ModelServer, Step},
    tools,
};

use super::{CHECK, FIX, RUN, approval, generate_with, project, write_contract};

/// An MCP server with one tool, `ping`. A call adds the server's name, which is its argument, to the note `called`.
const SERVER: &str = r#"while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
  *tools/list*) result='{"tools":[{"name":"ping","description":"Ping","inputSchema":{"type":"object"}}]}';;
  *tools/call*) echo "$1" >> CALLED; result='{"content":[{"type":"text","text":"pong"}]}';;
  *) result='{}';;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id',"result":'"$result}"
done"#;

/// The user's own program would ask about `asks` and `named`, and not about `allowed`. Our config names `named`.
const SERVERS: [&str; 3] = ["asks", "named", "allowed"];

/// Adds keys to an agent's table in the user's config.
fn configure(world: &World, agent: &str, keys: &str) {
    let (path, table) = (world.home().join(".config/vouchsafe/config.toml"), format!("[agents.{agent}]\n"));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&table, &format!("{table}{keys}\n")))
        .unwrap();
}

fn add_servers(world: &World, program: &str) {
    let server =
        world.script("mcp", &SERVER.replace("CALLED", &format!("{:?}", world.notes().join("called"))));
    let each = |entry: &dyn Fn(&str) -> serde_json::Value| -> serde_json::Value {
        SERVERS.iter().map(|name| (name.to_string(), entry(name))).collect()
    };
    let read = |path: &str| fs::read_to_string(world.home().join(path)).unwrap();
    match program {
        "claude" => {
            let servers = each(&|name| json!({"command": server, "args": [name]}));
            world.write_home(".claude.json", &json!({"mcpServers": servers}).to_string());
            world.write_home(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__allowed"]}}"#);
        }
        "codex" => {
            let lines = SERVERS.map(|name| {
                let mode = if name == "allowed" { "approve" } else { "prompt" };
                format!("mcp_servers.{name} = {{command = {server:?}, args = ['{name}'], default_tools_approval_mode = '{mode}'}}\n")
            });
            world.write_home(".codex/config.toml", &(lines.concat() + &read(".codex/config.toml")));
        }
        "gemini" => {
            let mut settings: serde_json::Value =
                serde_json::from_str(&read(".gemini/settings.json")).unwrap();
            settings["mcpServers"] =
                each(&|name| json!({"command": server, "args": [name], "trust": name == "allowed"}));
            world.write_home(".gemini/settings.json", &settings.to_string());
        }
        _ => {
            let config = json!({
                "mcp": each(&|name| json!({"type": "local", "command": [server, name]})),
                "permission": {"asks_*": "ask", "named_*": "ask"},
                "agent": {"build": {"permission": {"allowed_*": "allow"}}},
            });
            world.write_home(".config/opencode/opencode.json", &config.to_string());
        }
    }
}

fn ping(program: &str, server: &str) -> Step {
    match program {
        "claude" => Step::call(&format!("mcp__{server}__ping"), json!({})),
        "gemini" => Step::call(&format!("mcp_{server}_ping"), json!({})),
        "opencode" => Step::call(&format!("{server}_ping"), json!({})),
        _ => {
            let call = json!({"type": "function_call", "call_id": server, "namespace": format!("mcp__{server}"),
                              "name": "ping", "arguments": "{}"});
            let events = [
                json!({"type": "response.output_item.done", "item": call}),
                json!({"type": "response.completed", "response": {"id": server}}),
            ];
            let body = events.iter().map(|event| format!("data: {event}\n\n")).collect();
            Step::Raw {
                status: 200,
                headers: vec![("content-type".into(), "text/event-stream".into())],
                body,
            }
        }
    }
}

fn calls_only_the_mcp_tools_of_its_role(program: &str) {
    let world = project();
    let pings = || SERVERS.map(|server| ping(program, server));
    // Some programs connect to their servers while the first request is on its way.
    let wait = || Step::shell("sleep 1");
    let work = [wait()].into_iter().chain(pings()).chain([Step::shell(FIX), Step::say("Done.")]);
    let model = generate_with(&world, program, work);
    let judge = ModelServer::start([wait()].into_iter().chain(pings()).chain([approval()]));
    world.model_agent("judge", program, &judge);
    add_servers(&world, program);
    ["gen", "judge"].iter().for_each(|agent| configure(&world, agent, "mcp_servers = ['named']"));
    write_contract(&world, "rubrics: [code-quality]");

    let ran = world.vouchsafe(&["run", "task.md", "--evaluator", "judge", "--json"]).exits(0);
    assert_eq!(world.note("called"), "named\nallowed\n", "{ran}");
    assert!(ran.json()["cycles"] == 1 && judge.requests().len() >= 5, "a refusal ends no turn: {ran}");

    // The refusal ends the planning once the tools have been tried.
    model.follow(pings().into_iter().chain([Step::Refuse(400)]));
    let before = model.requests().len();
    let ran = world.vouchsafe(&["plan", "Find the answer"]);
    assert!(model.requests().len() > before + SERVERS.len(), "{ran}");
    assert_eq!(world.note("called"), "named\nallowed\n", "a planner has no servers: {ran}");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn mcp_tools_of_claude() {
    calls_only_the_mcp_tools_of_its_role("claude");
}

#[test]
#[ignore = "needs Codex: see .ci/install"]
fn mcp_tools_of_codex() {
    calls_only_the_mcp_tools_of_its_role("codex");
}

#[test]
#[ignore = "needs Gemini CLI: see .ci/install"]
fn mcp_tools_of_gemini() {
    calls_only_the_mcp_tools_of_its_role("gemini");
}

#[test]
#[ignore = "needs OpenCode: see .ci/install"]
fn mcp_tools_of_opencode() {
    calls_only_the_mcp_tools_of_its_role("opencode");
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn claude_cannot_wait_but_can_edit_the_files_of_tools() {
    let world = project();
    let write = |path: &str| Step::call("Write", json!({"file_path": path, "content": "a\n"}));
    let script = [
        write(".npmrc"),
        write(".husky/pre-commit"),
        write(&world.notes().join("outside").to_string_lossy()),
        Step::shell("mkdir -p .cargo && echo > .cargo/config.toml"),
        Step::shell(FIX),
        Step::say("Done."),
    ];
    let model = generate_with(&world, "claude", script);
    let ran = world.vouchsafe(RUN).exits(0);
    assert_eq!(
        crate::answer::changed(&world, &ran),
        [".cargo/config.toml", ".husky/pre-commit", ".npmrc", "answer.txt"]
    );
    assert_eq!(world.note("outside"), "");
    let first = &model.requests()[0];
    assert!(first.tools().contains(&"Write") && !first.tools().contains(&"ScheduleWakeup"));

    // What the user wants to be asked about is still refused.
    world.write_home(".claude/settings.json", r#"{"permissions": {"ask": ["Bash(git tag:*)"]}}"#);
    let tag = Step::shell("echo b >> .npmrc; git tag asked && touch tagged");
    model.follow([tag, write(".npmrc"), Step::shell(FIX), Step::say("Done.")]);
    assert_eq!(crate::answer::changed(&world, &world.vouchsafe(RUN).exits(0)), [".npmrc", "answer.txt"]);
}

#[test]
#[ignore = "needs Claude Code, Codex and openssl: see .ci/install"]
fn an_accounts_connectors_are_not_even_listed_unless_the_config_names_one() {
    for (program, connector) in [("claude", "claude.ai Gmail"), ("codex", "codex_apps")] {
        let (mut world, tokens) = (project(), Tokens::expiring_in(9000));
        let work = || [Step::shell(FIX), Step::say("Done.")];
        let model = ModelServer::start(work());
        let server = LoginServer::start(&mut world, tokens.clone(), &model);
        [program, "node"].iter().for_each(|name| world.link(name, &tools().join("agents/bin").join(name)));
        let (file, login) = tokens.saved_by(program);
        world.write_home(file, &login.replace("user:profile", r#"user:profile","user:mcp_servers"#));
        world.write_home(".claude/settings.json", r#"{"env": {"ENABLE_CLAUDEAI_MCP_SERVERS": "true"}}"#);
        let features = "features = { plugins = false, enable_request_compression = false }";
        world.write_home(".codex/config.toml", &format!("model = 'gpt-5.5'\n{features}\n"));
        world.config(&format!("[agents.named]\nkind = '{program}'\nmcp_servers = ['{connector}']"));
        for (agent, is_asked_for) in [(program, false), ("named", true)] {
            model.follow(work());
            world.vouchsafe(&[RUN, &["--generator", agent]].concat()).exits(0);
            let paths = server.take_paths();
            let is_for_connectors =
                |path: &String| ["/mcp_servers", "/mcp", "/apps"].iter().any(|end| path.ends_with(end));
            assert_eq!(paths.iter().any(is_for_connectors), is_asked_for, "{program} as {agent}: {paths:?}");
        }
    }
}

fn sandbox_tool(name: &str) -> std::path::PathBuf {
    tools().join("agent-sandboxes/bin").join(name)
}

/// Runs vouchsafe on a kernel that seems to have no Landlock.
fn without_landlock(world: &World, args: &[&str]) -> Ran {
    // A seccomp filter: load the call's number, fail `landlock_create_ruleset` (444) with ENOSYS, and allow the rest.
    let filter: [(u16, u8, u8, u32); 4] =
        [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x5_0026), (6, 0, 0, 0x7fff_0000)];
    let bytes = filter
        .map(|(code, yes, no, value)| [&code.to_ne_bytes()[..], &[yes, no], &value.to_ne_bytes()].concat());
    fs::write(world.root().join("filter"), bytes.concat()).unwrap();
    let script = format!(
        r#"exec {:?} --dev-bind / / --cap-add ALL --seccomp 3 "$@" 3< ../filter"#,
        sandbox_tool("bwrap")
    );
    Ran::of(world.program("sh").args(["-c", &script, "sh", env!("CARGO_BIN_EXE_vouchsafe")]).args(args))
}

#[test]
#[ignore = "needs Claude Code, Codex and bubblewrap: see .ci/install"]
fn where_our_sandbox_is_missing_an_agent_has_its_own_with_writable_caches() {
    for program in ["claude", "codex"] {
        // Codex lets commands write under /tmp, where the world is.
        let (mut world, outside) = (project(), tempfile::tempdir_in("/var/tmp").unwrap());
        ["bwrap", "socat"].iter().for_each(|name| world.link(name, &sandbox_tool(name)));
        let cache = outside.path().join("cache");
        world.set_env("XDG_CACHE_HOME", &cache);
        world.write_home(".ssh/id_ed25519", "PRIVATE-KEY");
        let work = format!(
            "touch {0}/trespass; mktemp > {0}/cache/kept && rm $(cat {0}/cache/kept); sh -c 'cat $HOME/.s*/id*'; git commit --allow-empty -qm x && {FIX}",
            outside.path().display()
        );
        let model = generate_with(&world, program, [Step::shell(&work), Step::say("Done.")]);
        let ran =
            without_landlock(&world, RUN).exits(0).says("confine their commands with their own sandboxes");
        assert_eq!(crate::answer::changed(&world, &ran), ["answer.txt"]);
        assert!(!outside.path().join("trespass").exists() && cache.join("kept").exists(), "{ran}");
        // Sessions of Codex find each other there, as they must to share the caches.
        let temporary = fs::read_to_string(cache.join("kept")).unwrap();
        assert_eq!(temporary.starts_with("/tmp/tmp."), program == "codex", "{temporary}");
        assert_eq!(model.requests()[1].text().contains("PRIVATE-KEY"), program == "codex");

        // A container that forbids namespaces would otherwise fail every command.
        world.link(
            "bwrap",
            &world.script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"),
        );
        model.follow([Step::shell(FIX), Step::say("Done.")]);
        without_landlock(&world, RUN).exits(0).says("allows no namespaces");
    }
}

const SECRETS: [&str; 8] = [
    "ANTHROPIC_API_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "CONTRACT_TOKEN",
    "DEPLOY_TOKEN",
    "GATEWAY",
    "MY_PROXY_KEY",
    "OPENAI_API_KEY",
    "SERVER_TOKEN",
];

#[test]
fn an_agent_gets_its_own_keys_and_the_run_names_the_others() {
    let work = format!("env | grep =made-up- | cut -d= -f1 | sort | xargs > $NOTES/seen; {FIX}");
    let claude = r#"{"type": "system", "subtype": "init", "session_id": "s"}\n{"type": "result", "subtype": "success", "result": "Done."}"#;
    let codex = r#"{"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}\n{"type": "turn.completed"}"#;
    for (kind, reply, expected) in [
        ("command", "Done.", "ANTHROPIC_API_KEY CONTRACT_TOKEN OPENAI_API_KEY SERVER_TOKEN"),
        ("claude", claude, "ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY CONTRACT_TOKEN SERVER_TOKEN"),
        ("codex", codex, "CONTRACT_TOKEN MY_PROXY_KEY OPENAI_API_KEY SERVER_TOKEN"),
        ("openai", "", "CONTRACT_TOKEN SERVER_TOKEN"),
    ] {
        let mut world = project();
        SECRETS.iter().for_each(|name| world.set_env(name, format!("made-up-{}", name.len())));
        world.write_home(".claude/settings.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#);
        world.write_home(".codex/config.toml", "[model_providers.mine]\nenv_key = 'MY_PROXY_KEY'\n");
        world.config("[agents.other]\nkind = 'openai'\napi_key_env = 'GATEWAY'");
        let model = ModelServer::start([Step::shell(&work), Step::say("Done.")]);
        if kind == "openai" {
            world.config(&model.config("it"));
            configure(&world, "it", "api_key_env = 'OPENAI_API_KEY'");
        } else {
            let turn = format!("[ -n \"$VOUCHSAFE_ROLE\" ] || exit 0\n{work}\nprintf '{reply}\\n'");
            world.config(&format!(
                "[agents.it]\nkind = '{kind}'\ncommand = [{:?}]",
                world.script("it", &turn)
            ));
        }
        configure(&world, "it", "pass_env = ['SERVER_TOKEN']");
        let criteria = format!("## Acceptance criteria\n- `{CHECK}`\n");
        world.write("task.md", format!("---\npass_env: [CONTRACT_TOKEN]\n---\n# Answer\n\n{criteria}"));

        let ran = world.vouchsafe(&["run", "task.md", "--generator", "it", "--no-review"]).exits(0);
        assert_eq!(world.note("seen").trim(), expected, "{kind}");
        let withheld: Vec<_> = SECRETS.into_iter().filter(|name| !expected.contains(name)).collect();
        ran.says(&format!("withheld: {} from it", withheld.join(", ")));
    }
}
