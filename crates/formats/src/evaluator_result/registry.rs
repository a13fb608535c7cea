//! Reads Spec Kit's `evaluators.yml`.

use serde::Deserialize;
use vouchsafe_core::plugin::{DEFAULT_PRIORITY, Phase, Plugin, PluginSettings, is_plugin_id};

use super::reading::word;
use crate::{error::ReadError, text};

pub const EXTENSION: &str = ".specify/extensions/evaluator";

#[derive(Deserialize)]
struct Registry {
    evaluators: Option<Vec<Entry>>,
}

/// No schema says which other keys there are, so they are ignored.
#[derive(Deserialize)]
struct Entry {
    id: String,
    script: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    priority: Option<String>,
    phases: Option<Vec<String>>,
}

/// Each plug-in's command is its script's path from the project's root. One with no `phases` runs at `phase`.
pub fn read(source: &str, phase: Phase) -> Result<Vec<Plugin>, ReadError> {
    let source = text::normalize(source).replace(text::NO_BREAK_SPACES, " ");
    if text::is_blank_yaml(&source) {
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
        let under =
            |key: &str, error: ReadError| ReadError { message: format!("`{key}` of {id}: {error}"), ..error };
        let whole_number = |text: &str| {
            text.trim().parse().map_err(|_| {
                ReadError::new(format!("`{text}` is not a whole number")).with_hint("write it as 10")
            })
        };
        let phases = phases.map_or(Ok(vec![phase]), |phases| phases.iter().map(|name| word(name)).collect());
        let settings = PluginSettings {
            command: vec![script.clone()],
            kind: kind
                .as_deref()
                .map(word)
                .transpose()
                .map_err(|error| under("type", error))?
                .unwrap_or_default(),
            priority: priority
                .as_deref()
                .map_or(Ok(DEFAULT_PRIORITY), whole_number)
                .map_err(|error| under("priority", error))?,
            phases: phases.map_err(|error| under("phases", error))?,
            api_key_env: None,
        };
        plugins.push(Plugin { id, settings, from_registry: true, script: Some(script), ..Plugin::default() });
    }
    Ok(plugins)
}
