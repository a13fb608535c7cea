//! The agents that need no config, and what we know of each one's program.

use std::path::Path;

use serde_json::json;
use vouchsafe_core::{
    settings::{AgentKind, AgentSettings},
    turn::Role,
};
use vouchsafe_host::process::Spec;

use crate::lodging::Belongings;

pub struct Preset {
    pub name: &'static str,
    pub kind: AgentKind,
    pub command: &'static [&'static str],
    /// Its package on npm.
    pub package: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    pub(crate) reports_cost: bool,
    /// Whether the tokens that it reports cover the whole turn, and not just the last request.
    pub(crate) counts_whole_turn: bool,
    pub(crate) belongings: Belongings,
    pub(crate) adjust: fn(&mut Spec, Role),
}

pub const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        kind: AgentKind::Claude,
        command: &["claude"],
        package: "@anthropic-ai/claude-code",
        tested: "2.1.358",
        belongings: Belongings {
            folder: ".claude",
            settings: &[
                "settings.json",
                "skills",
                "agents",
                "commands",
                "hooks",
                "rules",
                "plugins",
                "output-styles",
                "scripts",
            ],
            sessions: &["projects", "todos", "tasks", "plans"],
            copied: &[".claude.json", ".claude/.claude.json"],
            login: ".claude/.credentials.json",
        },
        reports_cost: true,
        counts_whole_turn: true,
        adjust: |_, _| {},
    },
    Preset {
        name: "codex",
        kind: AgentKind::Codex,
        command: &["codex"],
        package: "@openai/codex",
        tested: "0.177.3",
        belongings: Belongings {
            folder: ".codex",
            settings: &["hooks.json", "hooks", "skills", "rules", "prompts", "agents", "plugins", ".env"],
            sessions: &["sessions", "state_", "thread_"],
            copied: &[],
            login: ".codex/auth.json",
        },
        reports_cost: false,
        counts_whole_turn: true,
        adjust: |_, _| {},
    },
    Preset {
        name: "opencode",
        kind: AgentKind::Acp,
        command: &["opencode", "acp"],
        package: "opencode-ai",
        tested: "1.19.5",
        belongings: Belongings {
            folder: ".config/opencode",
            settings: &[
                "opencode.json",
                "opencode.jsonc",
                "config.json",
                "agent",
                "agents",
                "command",
                "commands",
                "plugin",
                "plugins",
                "skill",
                "skills",
                "tool",
                "tools",
            ],
            sessions: &[],
            copied: &[".config/opencode/package.json"],
            login: ".local/share/opencode/auth.json",
        },
        reports_cost: true,
        counts_whole_turn: false,
        adjust: opencode,
    },
    Preset {
        name: "gemini",
        kind: AgentKind::Acp,
        command: &["gemini", "--acp"],
        package: "@google/gemini-cli",
        tested: "0.72.0",
        belongings: Belongings {
            folder: ".gemini",
            settings: &["settings.json", "commands", "extensions", "skills", "hooks", "agents", "policies"],
            sessions: &["tmp", "history", "projects.json"],
            copied: &[".gemini/.env", ".gemini/google_accounts.json"],
            login: ".gemini/oauth_creds.json",
        },
        reports_cost: false,
        counts_whole_turn: true,
        adjust: gemini,
    },
];

/// The preset whose program this agent runs. For ACP, the program's name tells.
pub(crate) fn of(agent: &AgentSettings) -> Option<&'static Preset> {
    let runs = |preset: &Preset| {
        let is_it = |word: &String| word.contains(preset.package) || Path::new(word).ends_with(preset.name);
        agent.command.iter().any(is_it)
    };
    PRESETS.iter().find(|preset| preset.kind == agent.kind && (agent.kind != AgentKind::Acp || runs(preset)))
}

/// OpenCode edits and runs commands without asking, and a refusal ends its turn. So other roles lose the tools.
fn opencode(spec: &mut Spec, role: Role) {
    spec.env.insert("OPENCODE_DISABLE_AUTOUPDATE".into(), "1".into());
    if role != Role::Generator {
        let shell = if role == Role::Evaluator { "allow" } else { "deny" };
        let permission =
            json!({"edit": "deny", "task": "deny", "bash": shell, "external_directory": "allow"});
        spec.env.insert("OPENCODE_PERMISSION".into(), permission.to_string().into());
        spec.env.insert("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into());
    }
}

/// Only in a trusted folder does it load the project's hooks and servers.
fn gemini(spec: &mut Spec, role: Role) {
    spec.args.push("--skip-trust".into());
    if role == Role::Generator {
        spec.env.insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
    }
}
