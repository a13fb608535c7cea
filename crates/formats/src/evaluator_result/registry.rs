//! Spec Kit's `evaluators.yml`.

use serde::Deserialize;
use vouchsafe_core::plugin::{DEFAULT_PRIORITY, Phase, Plugin, PluginKind, PluginSettings, is_plugin_id};

use crate::{error::ReadError, text};

pub const EXTENSION: &str = ".specify/extensions/evaluator";

#[derive(Deserialize)]
struct Registry {
    evaluators: Option<Vec<Entry>>,
}

/// No schema says which other keys there are, so they are passed over.
#[derive(Deserialize)]
struct Entry {
    id: String,
    script: String,
    #[serde(default, rename = "type")]
    kind: PluginKind,
    priority: Option<i64>,
    phases: Option<Vec<Phase>>,
}

/// Each plug-in's command is its script's path from the project's root. One with no `phases` runs at `phase`.
pub fn read(source: &str, phase: Phase) -> Result<Vec<Plugin>, ReadError> {
    let source = text::normalize(source);
    if source.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return Ok(Vec::new());
    }
    let registry: Registry = serde_saphyr::from_str(&source).map_err(|error| {
        ReadError::new(error.without_snippet().to_string().lines().next().unwrap_or_default()).with_hint(
            "list each under `evaluators:` with an id and a script; type, priority and phases are optional",
        )
    })?;
    let mut plugins = Vec::<Plugin>::new();
    for Entry { id, script, kind, priority, phases } in registry.evaluators.unwrap_or_default() {
        if !is_plugin_id(&id) || plugins.iter().any(|plugin| plugin.id == id) {
            return Err(ReadError::new(format!(
                "the id `{id}` is repeated, or cannot be part of a file name"
            ))
            .with_hint("use letters, digits and hyphens, and not `composed`"));
        }
        if script.starts_with('/') || script.split('/').any(|part| part == "..") {
            return Err(ReadError::new(format!(
                "the script of {id} leaves the extension's folder: {script}"
            ))
            .with_hint(format!("give its path from {EXTENSION}/")));
        }
        let script = format!("{EXTENSION}/{}", script.trim_start_matches("./"));
        let settings = PluginSettings {
            command: vec![script.clone()],
            kind,
            priority: priority.unwrap_or(DEFAULT_PRIORITY),
            phases: phases.unwrap_or_else(|| vec![phase]),
            api_key_env: None,
        };
        plugins.push(Plugin { id, settings, from_registry: true, script: Some(script), ..Plugin::default() });
    }
    Ok(plugins)
}
