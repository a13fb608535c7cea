//! Reads and merges the layers of the configuration.

mod rules;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use toml::{Table, Value, de::DeTable};
use vouchsafe_core::settings::Settings;

pub use self::rules::VERSION;
use self::rules::{Problem, check_project, check_user_only, check_values, check_version};
use crate::{error::ReadError, suggest, text};

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigLayer {
    /// The path is absolute, since relative programs resolve against it.
    pub path: PathBuf,
    pub text: String,
    pub from_project: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub settings: Settings,
    /// The file that set each dotted key.
    pub sources: BTreeMap<String, PathBuf>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: {error}", path.display())]
pub struct ConfigError {
    pub path: PathBuf,
    pub error: ReadError,
}

/// `layers` come lowest priority first. Tables merge by key; a list, an agent or a service replaces the one below it whole.
pub fn merge(layers: &[ConfigLayer]) -> Result<Config, ConfigError> {
    let mut merged = Table::new();
    let mut config = Config::default();
    for layer in layers {
        let in_layer = |error| ConfigError { path: layer.path.clone(), error };
        let table = read_layer(layer, &config.settings).map_err(in_layer)?;
        overlay(&mut merged, table, "", &layer.path, &mut config.sources);
        let settings = merged.clone().try_into();
        config.settings = settings.map_err(|error| in_layer(suggest::from_serde(error.message())))?;
    }
    Ok(config)
}

fn read_layer(layer: &ConfigLayer, below: &Settings) -> Result<Table, ReadError> {
    let text = text::as_meant(&layer.text);
    let placed = |error: toml::de::Error| {
        let line = error.span().map(|span| text::line_of(&text, span.start));
        let source = line.and_then(|line| text.lines().nth(line as usize - 1)).unwrap_or_default();
        let error = ReadError { line, ..explain(error.message()) };
        if error.hint.is_none() && source.contains(text::NO_BREAK_SPACES) {
            return error.with_hint("this line holds a no-break space: type a plain one in its place");
        }
        error
    };
    let locate = |Problem { key, error }| ReadError { line: line_of_key(&text, &key), ..error };
    let mut table: Table = toml::from_str(&text).map_err(placed)?;
    check_version(&table).map_err(locate)?;
    if layer.from_project {
        check_user_only(&table).map_err(locate)?;
    }
    let own: Settings = toml::from_str(&text).map_err(placed)?;
    check_values(&own).map_err(locate)?;
    if layer.from_project {
        check_project(&table, &own, below).map_err(locate)?;
    }
    resolve_programs(&mut table, layer.path.parent().unwrap_or(Path::new("")));
    Ok(table)
}

pub(crate) fn explain(message: &str) -> ReadError {
    let error = suggest::from_serde(message);
    match message {
        _ if message.ends_with("expected a sequence") => {
            error.with_hint("write a list, such as [\"a\", \"b\"]")
        }
        _ if message.ends_with("expected a string") => {
            error.with_hint("write text in quotes, and times like \"45m\"")
        }
        _ => error,
    }
}

/// Makes paths absolute in every `command` list: the program, and a script that it is given as `./name`.
fn resolve_programs(table: &mut Table, folder: &Path) {
    for (key, value) in table {
        match value {
            Value::Array(words) if key == "command" => {
                for (index, word) in words.iter_mut().enumerate().take(2) {
                    let Value::String(word) = word else { continue };
                    let is_script = word.starts_with("./") || word.starts_with("../");
                    if is_script || (index == 0 && word.contains('/')) {
                        *word = folder.join(word.trim_start_matches("./")).to_string_lossy().into_owned();
                    }
                }
            }
            Value::Table(table) => resolve_programs(table, folder),
            _ => {}
        }
    }
}

fn overlay(
    below: &mut Table,
    above: Table,
    prefix: &str,
    path: &Path,
    sources: &mut BTreeMap<String, PathBuf>,
) {
    for (key, value) in above {
        let dotted = format!("{prefix}{key}");
        let Value::Table(inner) = value else {
            sources.insert(dotted, path.to_owned());
            below.insert(key, value);
            continue;
        };
        let prefix_within = format!("{dotted}.");
        // Half of one definition and half of another could send a key to the wrong server.
        if matches!(prefix, "agents." | "notify." | "plugins." | "services.") {
            below.remove(&key);
            sources.retain(|key, _| !key.starts_with(&prefix_within));
        }
        if let Value::Table(target) = below.entry(key).or_insert_with(|| Table::new().into()) {
            overlay(target, inner, &prefix_within, path, sources);
        }
    }
}

fn line_of_key(text: &str, key: &[String]) -> Option<u32> {
    let root = DeTable::parse(text).ok()?;
    let (mut table, mut start) = (Some(root.get_ref()), None);
    for part in key {
        let (name, value) = table?.iter().find(|(name, _)| name.get_ref() == part)?;
        (table, start) = (value.get_ref().as_table(), Some(name.span().start));
    }
    Some(text::line_of(text, start?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(user: &str, project: &str) -> Result<Config, ConfigError> {
        let layer = |path: &str, text: &str, from_project| ConfigLayer {
            path: path.into(),
            text: text.into(),
            from_project,
        };
        merge(&[layer("/home/config.toml", user, false), layer("/repo/config.toml", project, true)])
    }

    #[test]
    fn higher_layers_win_key_by_key() {
        let user = "[limits]\nmax_cycles = 2\nturn_timeout = '1h'\n[agents.a]\nkind = 'command'\ncommand = ['./a.sh', 'x/y']";
        let Config { settings, sources } =
            merged(user, "generator = 'a'\nlimits.max_cycles = 3\nproject.exclusive = 'db'").unwrap();
        assert_eq!((settings.limits.max_cycles, settings.limits.turn_timeout.to_string()), (3, "1h".into()));
        assert_eq!(settings.agents["a"].command, ["/home/a.sh", "x/y"]);
        assert_eq!(settings.project.exclusive, ["db"]);
        assert_eq!(sources["limits.max_cycles"], Path::new("/repo/config.toml"));
        assert_eq!(sources["limits.turn_timeout"], Path::new("/home/config.toml"));
        assert_eq!(merged("", "project.exclusive = true").unwrap().settings.project.exclusive.len(), 1);
    }

    #[test]
    fn a_project_may_tighten_the_sandbox_only() {
        assert!(merged("", "sandbox.mode = 'required'").is_ok());
        assert!(merged("sandbox.mode = 'off'", "").is_ok());
        assert!(merged("sandbox.mode = 'required'", "sandbox.mode = 'auto'").is_err());
    }

    #[test]
    fn refusals_name_the_file_the_line_and_the_way_out() {
        for (text, expected) in [
            (
                "\n[limits]\nturn_timout = '1m'",
                "line 3: unknown key `turn_timout` | did you mean `turn_timeout`?",
            ),
            ("sandbox.mode = 'requried'", "line 1: unknown value `requried` | did you mean `required`?"),
            ("\n[agents.a]\nkind = 'claude'", "line 2: `agents` cannot be defined"),
            ("[sandbox]\nmode = 'off'", "line 2: `sandbox.mode` could loosen"),
            ("[project.env]\nOPENAI_BASE_URL = 'x'", "line 2: `project.env.OPENAI_BASE_URL` could send"),
            ("[project]\ncopy = ['../.env']", "line 2: `project.copy` names a path outside"),
            ("[limits]\nmax_cycles = 0", "line 2: `limits.max_cycles` is out of range | use 1 to 10"),
            ("\u{1b}[1mversion\u{1b}[0m = 2", "line 1: `version` is 2"),
            ("new_key = 1\nversion = 2", "line 2: `version` is 2"),
        ] {
            let error = merged("", text).unwrap_err();
            let said = format!("{error} | {}", error.error.hint.clone().unwrap_or_default());
            assert!(said.starts_with(&format!("/repo/config.toml: {expected}")), "{said}");
        }
    }
}
