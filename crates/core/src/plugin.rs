//! An evaluator plug-in is a program that prints a result in the shape of Spec Kit's evaluator contract.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const DEFAULT_PRIORITY: i64 = 10;

/// Names the step of Spec Kit's workflow that an evaluation follows. A run is `after_implement`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    AfterConstitution,
    AfterSpecify,
    AfterClarify,
    AfterPlan,
    AfterChecklist,
    AfterTasks,
    AfterTaskstoissues,
    AfterAnalyze,
    #[default]
    AfterImplement,
    AfterConverge,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kinds run in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PluginKind {
    #[default]
    Deterministic,
    Model,
}

/// Holds a `[plugins.ID]` table of the config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginSettings {
    pub command: Vec<String>,
    #[serde(rename = "type")]
    pub kind: PluginKind,
    /// A lower number runs first.
    pub priority: i64,
    pub phases: Vec<Phase>,
    /// This names the one key that it gets. A project's own file cannot set this.
    pub api_key_env: Option<String>,
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            kind: PluginKind::default(),
            priority: DEFAULT_PRIORITY,
            phases: vec![Phase::AfterImplement],
            api_key_env: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plugin {
    pub id: String,
    pub settings: PluginSettings,
    /// It is listed in Spec Kit's registry, and takes `--feature-dir` and `--phase`.
    pub from_registry: bool,
    /// If its script lies in the repository, this is its path, which is then a word of the command.
    pub script: Option<String>,
    /// This holds the frozen script and the files beside it, by their paths in the repository.
    pub files: BTreeMap<String, String>,
}

/// An id becomes part of a file name.
pub fn is_plugin_id(id: &str) -> bool {
    (1..=100).contains(&id.len())
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && id != "composed"
        && !id.starts_with("composed-")
}
