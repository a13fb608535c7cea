//! Holds the configuration, after its layers are merged.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{contract::MAX_CYCLES, notify::Notifier, plugin::PluginSettings, span::Span, web::Services};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The version of the config format.
    pub version: Option<u32>,
    pub generator: Option<String>,
    pub evaluator: Option<String>,
    /// This agent takes a turn when a provider's fault or a usage limit keeps the generator from it.
    pub fallback_generator: Option<String>,
    /// This agent takes the later cycles.
    pub stronger_generator: Option<String>,
    /// The stronger generator takes over in this cycle. The default is 3.
    pub stronger_from_cycle: Option<u32>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub plugins: BTreeMap<String, PluginSettings>,
    pub notify: BTreeMap<String, Notifier>,
    pub project: Project,
    pub services: Services,
    #[serde(skip_serializing_if = "LandingSettings::is_unset")]
    pub landing: LandingSettings,
    pub limits: Limits,
    pub sandbox: Sandbox,
}

impl Settings {
    /// Returns the variables that hold keys, whatever they are called.
    pub fn key_names(&self) -> Vec<String> {
        let of_agents = self.agents.values().map(|agent| &agent.api_key_env);
        let of_plugins = self.plugins.values().map(|plugin| &plugin.api_key_env);
        let of_notifiers = self.notify.values().flat_map(|notifier| [&notifier.url_env, &notifier.token_env]);
        of_agents.chain(of_plugins).chain(of_notifiers).flatten().cloned().collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Command,
    Openai,
    Claude,
    Codex,
    Acp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub kind: AgentKind,
    /// The program and its arguments. A relative program is made absolute when the config is read.
    #[serde(default)]
    pub command: Vec<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The variable that holds the key. Without it, none is sent.
    pub api_key_env: Option<String>,
    /// The header that carries the key, such as Azure's `api-key`. Default: `Authorization: Bearer`.
    pub api_key_header: Option<String>,
    /// More variables for the agent's program.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The model can read this many tokens.
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u32>,
    /// One turn may make this many requests to the model.
    pub max_steps: Option<u32>,
    pub prices: Option<Prices>,
    /// The user's files and folders that this agent may read and write in the sandbox.
    #[serde(default)]
    pub state: Vec<String>,
    /// Secret variables that this agent gets beside its provider's keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    /// MCP servers whose tools this agent may call as a generator, although its program would ask first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<String>,
}

/// Prices are in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    /// The default is the price of `input`.
    pub cached_input: Option<f64>,
    pub output: f64,
}

/// These settings make a fresh checkout runnable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
    /// Paths that count as tests beside the usual ones, or with `!` before them, that do not. The last match decides.
    #[serde(deserialize_with = "test_patterns", skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// Ignored files that a checkout needs. They never enter a snapshot or a prompt.
    pub copy: Vec<String>,
    /// Values may name other variables as `${NAME}`.
    pub env: BTreeMap<String, String>,
    /// Names of resources, such as a test database, that only one worktree may use at a time.
    #[serde(deserialize_with = "resource_names")]
    #[schemars(extend("type" = ["array", "string", "boolean"]))]
    pub exclusive: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[schemars(range(min = *MAX_CYCLES.start(), max = *MAX_CYCLES.end()))]
    pub max_cycles: u32,
    pub turn_timeout: Span,
    pub idle_timeout: Span,
    pub check_timeout: Span,
    pub max_time: Option<Span>,
    /// The cost is in US dollars.
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    /// A change may not add a file larger than this.
    pub max_file_mib: u64,
    /// A provider's temporary fault is retried this many times in a row.
    pub retries: u32,
    /// The first pause between retries. Each one after it is twice as long.
    pub retry_delay: Span,
    /// One turn waits at most this long for usage limits to reset.
    pub max_wait: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_cycles: 4,
            turn_timeout: Span::minutes(45),
            idle_timeout: Span::minutes(15),
            check_timeout: Span::minutes(20),
            max_time: None,
            max_cost: None,
            max_tokens: None,
            max_file_mib: 10,
            retries: 8,
            retry_delay: Span(std::time::Duration::from_secs(2)),
            max_wait: Span::minutes(12 * 60),
        }
    }
}

/// These settings shape the commits that land, and pull requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LandingSettings {
    /// The name of a pull request's branch, in which `{name}` is the task's. The default is `vouchsafe/{name}`.
    pub branch: Option<String>,
    /// Commits get a `Signed-off-by` line with your name.
    pub sign_off: Option<bool>,
    /// A pull request gets this many repairs. The default is 5.
    pub max_repairs: Option<u32>,
}

impl LandingSettings {
    fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Fills in what is not set from `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self {
            branch: self.branch.clone().or(other.branch.clone()),
            sign_off: self.sign_off.or(other.sign_off),
            max_repairs: self.max_repairs.or(other.max_repairs),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub mode: SandboxMode,
    /// More paths that can be written. Here and below, `~` is the home folder.
    pub write: Vec<String>,
    /// Paths that can be read although they would be hidden.
    pub read: Vec<String>,
    /// More paths that cannot be read.
    pub hide: Vec<String>,
    /// Variables that checks and agents get although they look like secrets.
    pub pass_env: Vec<String>,
    /// A program and its arguments to run every command in, in place of Landlock.
    pub wrapper: Vec<String>,
}

/// The modes are ordered from loosest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Off,
    #[default]
    Auto,
    Required,
}

fn test_patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let patterns = Vec::<String>::deserialize(deserializer)?;
    for glob in patterns.iter().map(|pattern| pattern.trim_start_matches('!')) {
        if glob.trim().is_empty() {
            return Err(de::Error::custom(
                "`tests` has an empty pattern; write it like \"t/\" or \"!src/testing/\"",
            ));
        }
        crate::scope::PathGlobs::new(&[glob]).map_err(de::Error::custom)?;
    }
    Ok(patterns)
}

/// Reads a list of names, one name, or `true` for a resource that needs no name.
fn resource_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Names;
    impl<'de> de::Visitor<'de> for Names {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("true, a name or a list of names")
        }

        fn visit_bool<E>(self, on: bool) -> Result<Vec<String>, E> {
            Ok(on.then(|| "default".to_owned()).into_iter().collect())
        }

        fn visit_str<E>(self, name: &str) -> Result<Vec<String>, E> {
            Ok(vec![name.to_owned()])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, names: A) -> Result<Vec<String>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(names))
        }
    }
    deserializer.deserialize_any(Names)
}
