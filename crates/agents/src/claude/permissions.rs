//! What Claude Code may do while nobody is there to be asked.

use std::path::Path;

use serde_json::{Value, json};
use vouchsafe_core::turn::Role;
use vouchsafe_host::{
    namespaces::can_start_sandboxes,
    process::Spec,
    sandbox::{Confinement, OwnSandbox},
};

use crate::keys::settings_files;

/// These end the turn in order to wait, or start work that outlives it or leaves its worktree.
const DISALLOWED: &str = "ScheduleWakeup,Monitor,CronCreate,Workflow,EnterWorktree,RemoteTrigger";
/// An account's connectors are servers with names such as `claude_ai_Gmail`.
const CONNECTOR_PREFIX: &str = "claude_ai_";
const CONNECTORS_ON: &str = "ENABLE_CLAUDEAI_MCP_SERVERS";

/// `servers` are the MCP servers whose tools a generator may call unasked.
pub(super) fn restrict(spec: &mut Spec, role: Role, servers: &[String]) {
    let servers: Vec<_> = if role == Role::Generator {
        servers.iter().map(|name| normalized(name)).collect()
    } else {
        Vec::new()
    };
    let tools = match role {
        Role::Generator => "Bash,Read,WebFetch,WebSearch,Skill",
        Role::Evaluator => "Read,Grep,Glob,Bash",
        Role::Planner => "Read,Grep,Glob",
    };
    let allowed = servers.iter().fold(tools.to_owned(), |list, server| format!("{list},mcp__{server}"));
    let mut args = vec!["--allowedTools", &allowed, "--disallowedTools", DISALLOWED];
    let mut settings = json!({});
    if role == Role::Generator {
        args.extend(["--permission-mode", "acceptEdits"]);
        settings["hooks"] = json!({"PermissionRequest": protected_file_hooks(spec)});
    } else {
        args.extend(["--permission-mode", "dontAsk", "--tools", tools, "--setting-sources", "user"]);
        args.extend(["--safe-mode", "--strict-mcp-config", "--disable-slash-commands"]);
    }
    if !servers.iter().any(|server| server.starts_with(CONNECTOR_PREFIX)) {
        // The `env` of a settings file overrides the environment, so it is said in both.
        settings["env"][CONNECTORS_ON] = "false".into();
        spec.env.insert(CONNECTORS_ON.into(), "false".into());
    }
    if let Confinement::Landlock(..) = spec.confinement {
        // Its own sandbox mounts file systems, which Landlock forbids, so every command would fail.
        settings["sandbox"] = json!({"enabled": false});
    } else if let Some(sandbox) =
        spec.own_sandbox.as_ref().filter(|sandbox| sandbox.is_wanted && can_start_sandboxes())
    {
        turn_on_sandbox(&mut settings, sandbox);
    }
    let settings = settings.to_string();
    args.extend(["--settings", &settings]);
    spec.args.extend(args.into_iter().map(Into::into));
}

/// A server's name as it is spelled in the names of its tools.
fn normalized(server: &str) -> String {
    server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Claude Code asks before it changes a file such as `.npmrc`, whatever its allow rules say. Within the worktree
/// these hooks say yes, because the contract decides which changes stay.
fn protected_file_hooks(spec: &Spec) -> Vec<Value> {
    let decision = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    let allow = format!("echo '{}'", json!({"hookSpecificOutput": decision}));
    let within_worktree = |tool: &str| {
        let hook = json!({"type": "command", "if": format!("{tool}({}/**)", rule_path(&spec.folder)), "command": allow});
        json!({"matcher": tool, "hooks": [hook]})
    };
    let mut hooks = Vec::from(["Edit", "Write"].map(within_worktree));
    // A question about a command names no path, so it is answered only where our sandbox confines the command.
    // A question that the user asked for, as about `git push`, must stay refused. It has no suggestions, unless the
    // same command also changes a protected file, so with any `ask` rule no command is approved.
    let moved = spec.var("CLAUDE_CONFIG_DIR").map(settings_files).unwrap_or_default();
    let settings = settings_files(".claude") + &moved + &settings_files(spec.folder.join(".claude"));
    if matches!(spec.confinement, Confinement::Landlock(..)) && !has_ask_rule(&settings) {
        let command = format!(r#"case $(cat) in *',"permission_suggestions":'*) {allow};; esac"#);
        hooks.push(json!({"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}));
    }
    hooks
}

/// Whether the text holds something like `"ask": ["Bash(git push:*)"]`.
fn has_ask_rule(settings: &str) -> bool {
    settings.split_whitespace().collect::<String>().contains(r#""ask":[""#)
}

/// In a rule, an absolute path starts with two slashes and is a pattern as in `.gitignore`.
fn rule_path(path: &Path) -> String {
    let mut pattern = String::from("/");
    for c in path.to_string_lossy().chars() {
        if "\\*?[]".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

/// The sandbox confines commands. The file tools are held by permissions, which let them write only in the worktree.
fn turn_on_sandbox(settings: &mut Value, sandbox: &OwnSandbox) {
    let names = |paths: &[std::path::PathBuf]| -> Vec<String> {
        paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
    };
    settings["sandbox"] = json!({
        "enabled": true,
        "allowUnsandboxedCommands": false,
        // Without this, it cannot start inside a container.
        "enableWeakerNestedSandbox": true,
        "network": {"allowedDomains": ["*"], "allowLocalBinding": true, "allowAllUnixSockets": true},
        "filesystem": {
            "allowWrite": names(&sandbox.writable),
            "denyRead": names(&sandbox.hidden),
            "allowRead": names(&sandbox.readable),
        },
    });
    let unreadable = sandbox.hidden.iter().map(|path| {
        let below = if path.is_dir() { "/**" } else { "" };
        format!("Read({}{below})", rule_path(path))
    });
    settings["permissions"] = json!({"deny": unreadable.collect::<Vec<_>>()});
}
