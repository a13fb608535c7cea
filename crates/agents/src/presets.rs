//! The agents that need no config, and what we know of each one's program.

use std::path::Path;

use vouchsafe_core::{
    settings::{AgentKind, AgentSettings},
    turn::Role,
};
use vouchsafe_host::process::Spec;

use crate::{
    agent_home::HomeFiles,
    login::{self, account::Account},
};

pub struct Preset {
    pub name: &'static str,
    pub kind: AgentKind,
    pub command: &'static [&'static str],
    /// Its package on npm.
    pub package: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    /// The oldest version that has every flag that a generator is given.
    pub(crate) oldest_generator: Option<&'static str>,
    /// The oldest version that has every flag that an evaluator or a planner is given.
    pub(crate) oldest_reviewer: Option<&'static str>,
    pub(crate) account: fn(&Spec, &AgentSettings, Role) -> Account,
    pub(crate) reports_cost: bool,
    /// Whether the tokens that it reports cover the whole turn, and not just the last request.
    pub(crate) counts_whole_turn: bool,
    pub(crate) home_files: HomeFiles,
}

pub const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        kind: AgentKind::Claude,
        command: &["claude"],
        package: "@anthropic-ai/claude-code",
        tested: "2.1.358",
        oldest_generator: None,
        // That version added `--safe-mode`.
        oldest_reviewer: Some("2.1.169"),
        account: login::claude::account,
        home_files: HomeFiles {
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
        },
        reports_cost: true,
        counts_whole_turn: true,
    },
    Preset {
        name: "codex",
        kind: AgentKind::Codex,
        command: &["codex"],
        package: "@openai/codex",
        tested: "0.177.3",
        oldest_generator: None,
        // That version added `--ignore-rules`.
        oldest_reviewer: Some("0.122.0"),
        account: login::codex::account,
        home_files: HomeFiles {
            folder: ".codex",
            settings: &["hooks.json", "hooks", "skills", "rules", "prompts", "agents", "plugins", ".env"],
            sessions: &["sessions", "state_", "thread_"],
            copied: &[],
        },
        reports_cost: false,
        counts_whole_turn: true,
    },
    Preset {
        name: "opencode",
        kind: AgentKind::Acp,
        command: &["opencode", "acp"],
        package: "opencode-ai",
        tested: "1.19.5",
        oldest_generator: None,
        oldest_reviewer: None,
        account: login::opencode::account,
        home_files: HomeFiles {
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
        },
        reports_cost: true,
        counts_whole_turn: false,
    },
    Preset {
        name: "gemini",
        kind: AgentKind::Acp,
        command: &["gemini", "--acp"],
        package: "@google/gemini-cli",
        tested: "0.72.0",
        // That version added `--skip-trust`.
        oldest_generator: Some("0.39.1"),
        oldest_reviewer: Some("0.39.1"),
        account: login::gemini::account,
        home_files: HomeFiles {
            folder: ".gemini",
            settings: &["settings.json", "commands", "extensions", "skills", "hooks", "agents", "policies"],
            sessions: &["tmp", "history", "projects.json"],
            copied: &[
                ".gemini/.env",
                ".gemini/google_accounts.json",
                ".gemini/oauth_creds.json",
                ".gemini/gemini-credentials.json",
            ],
        },
        reports_cost: false,
        counts_whole_turn: true,
    },
];

/// An agent that runs the program of a preset.
pub(crate) struct KnownProgram {
    pub preset: &'static Preset,
    pub agent: AgentSettings,
    /// The program as the user would run it: in their own environment, and with no subcommand.
    pub spec: Spec,
}

impl KnownProgram {
    /// It is read anew each time, since the user may log in or out at any moment.
    pub fn account(&self, role: Role) -> Account {
        (self.preset.account)(&self.spec, &self.agent, role)
    }

    /// Under another name it is probably a script of the user's around the program.
    pub fn has_usual_name(&self) -> bool {
        is_named_in(self.preset, &self.agent)
    }
}

/// Returns the preset whose program this agent runs. For ACP, the program's name tells.
pub(crate) fn of(agent: &AgentSettings) -> Option<&'static Preset> {
    let is_run = |preset: &Preset| agent.kind != AgentKind::Acp || is_named_in(preset, agent);
    PRESETS.iter().find(|preset| preset.kind == agent.kind && is_run(preset))
}

fn is_named_in(preset: &Preset, agent: &AgentSettings) -> bool {
    agent.command.iter().any(|word| word.contains(preset.package) || Path::new(word).ends_with(preset.name))
}
