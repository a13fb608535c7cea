//! Which of the user's secret variables an agent gets: its own provider's keys, and those that the user passes on.

use std::{collections::BTreeSet, env, fs, path::Path, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::settings::{AgentKind, AgentSettings, Settings};
use vouchsafe_host::{
    files,
    process::{Env, Spec},
    sandbox::UserHome,
    secrets::holds_secret,
};

use crate::presets;

const CLAUDE: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
];
const CODEX: &[&str] = &["OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"];
const GEMINI: &[&str] = &["GEMINI_API_KEY", "GOOGLE_API_KEY"];
/// These open a model provider and nothing else, unlike `GITHUB_TOKEN` or `HF_TOKEN`.
const OTHER_PROVIDERS: &[&str] = &[
    "AI_GATEWAY_API_KEY",
    "AZURE_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "CEREBRAS_API_KEY",
    "COHERE_API_KEY",
    "DASHSCOPE_API_KEY",
    "DEEPINFRA_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_API_KEY",
    "LITELLM_API_KEY",
    "MINIMAX_API_KEY",
    "MISTRAL_API_KEY",
    "MOONSHOT_API_KEY",
    "OLLAMA_API_KEY",
    "OPENCODE_API_KEY",
    "OPENCODE_CONFIG_CONTENT",
    "OPENROUTER_API_KEY",
    "PERPLEXITY_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
    "ZAI_API_KEY",
    "ZHIPU_API_KEY",
];
/// A cloud's credentials open much more than its models, so an agent gets them only when its settings match the pattern.
const CLOUDS: &[(&str, &[&str])] = &[
    (
        r#"USE_BEDROCK"?\s*[:=]\s*"?(?i:1|true|yes|on)|amazon-bedrock"#,
        &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE"],
    ),
    (
        r#"USE_(?:VERTEX|VERTEXAI|GCA)"?\s*[:=]\s*"?(?i:1|true|yes|on)|google-vertex|vertex-ai"#,
        &["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_ACCESS_TOKEN"],
    ),
    (r#"USE_FOUNDRY"?\s*[:=]\s*"?(?i:1|true|yes|on)"#, &["AZURE_CLIENT_SECRET"]),
];

pub(crate) struct Keys {
    own: BTreeSet<String>,
    /// The variables that the config says hold keys, whatever they are called.
    configured: Vec<String>,
}

impl Keys {
    pub fn of(agent: &AgentSettings, settings: &Settings) -> Self {
        let (providers, folder): (&[&[&str]], _) = match presets::of(agent).map(|preset| preset.name) {
            Some("claude") => (&[CLAUDE], Some(".claude")),
            Some("codex") => (&[CODEX], Some(".codex")),
            Some("gemini") => (&[GEMINI], Some(".gemini")),
            Some("opencode") => (&[CLAUDE, CODEX, GEMINI, OTHER_PROVIDERS], Some(".config/opencode")),
            // We send the built-in agent's key ourselves, so only its shell would see this environment.
            _ if agent.kind == AgentKind::Openai => (&[], None),
            _ => (&[CLAUDE, CODEX, GEMINI, OTHER_PROVIDERS], None),
        };
        let mut own: BTreeSet<_> = providers.concat().into_iter().map(str::to_owned).collect();
        if agent.kind != AgentKind::Openai {
            own.extend(agent.api_key_env.clone());
            own.extend(named_in(&settings_text(agent, folder)));
        }
        own.extend(agent.pass_env.iter().cloned());
        Self { own, configured: settings.key_names() }
    }

    /// The names of the variables in `env` that the agent does not get.
    pub fn withheld(&self, env: &Env, passed: &[String]) -> Vec<String> {
        env.iter()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy()))
            .filter(|(name, value)| holds_secret(name, value) || self.configured.contains(name))
            .map(|(name, _)| name)
            .filter(|name| !self.own.contains(name) && !passed.contains(name))
            .collect()
    }

    pub fn withhold(&self, surroundings: &mut Spec) {
        let withheld = self.withheld(&surroundings.env, &surroundings.pass_env);
        tracing::debug!(?withheld, "withholding secret variables from the agent");
        surroundings.env.retain(|name, _| !withheld.iter().any(|secret| *secret == name.to_string_lossy()));
    }
}

/// The text of an agent's settings files in `folder`, which is absolute or within the user's home folder.
pub(crate) fn settings_files(folder: impl AsRef<Path>) -> String {
    let is_settings = |name: &str| {
        name.ends_with("config.toml")
            || ["settings.json", "opencode.json", "opencode.jsonc", "config.json"].contains(&name)
    };
    let mut paths = files::entries(&UserHome::from_environment().locate(folder));
    paths.retain(|path| is_settings(&path.file_name().unwrap_or_default().to_string_lossy()));
    paths.iter().filter_map(|path| fs::read_to_string(path).ok()).collect::<Vec<_>>().join("\n")
}

/// All that the user wrote to choose the agent's provider. A project's files have no say in it.
fn settings_text(agent: &AgentSettings, folder: Option<&str>) -> String {
    let prefixes: &[&str] = match folder {
        Some(".claude") => &["CLAUDE_CODE_USE_"],
        Some(".gemini") => &["GOOGLE_GENAI_USE_"],
        Some(".config/opencode") => &["OPENCODE_CONFIG_CONTENT"],
        _ => &[],
    };
    let exported = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    let variables = exported.chain(agent.env.clone()).map(|(name, value)| format!("{name}={value}"));
    let words = agent.command.iter().chain(&agent.model).cloned();
    let moved = match folder {
        Some(".claude") => agent.env.get("CLAUDE_CONFIG_DIR").cloned(),
        Some(".codex") => agent.env.get("CODEX_HOME").cloned(),
        Some(".config/opencode") => {
            agent.env.get("XDG_CONFIG_HOME").map(|config| format!("{config}/opencode"))
        }
        _ => None,
    };
    let files = moved.as_deref().or(folder).map(settings_files);
    variables.chain(words).chain(files).collect::<Vec<_>>().join("\n")
}

/// The variables from which an agent's settings tell it to take its provider's key.
fn named_in(settings: &str) -> Vec<String> {
    // It matches `env_key = "MY_KEY"`, `"apiKey": "{env:MY_KEY}"` and `"apiKeyHelper": "echo $MY_KEY"`.
    static KEY_SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:\benv_key|"apiKey"|"apiKeyHelper")\s*[=:]\s*("(?:[^"\\]|\\.)*"|'[^']*'|\w+)"#)
            .expect("a valid pattern")
    });
    let values = KEY_SETTING.captures_iter(settings).filter_map(|found| found.get(1));
    let words = values.flat_map(|value| value.as_str().split(|c: char| !c.is_alphanumeric() && c != '_'));
    let is_used = |pattern: &str| Regex::new(pattern).expect("a valid pattern").is_match(settings);
    let is_exported = |names: &[&str]| names.iter().any(|name| env::var_os(name).is_some());
    let clouds = CLOUDS.iter().filter(|(pattern, names)| is_exported(names) && is_used(pattern));
    words.chain(clouds.flat_map(|(_, names)| names.iter().copied())).map(str::to_owned).collect()
}
