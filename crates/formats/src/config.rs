//! Merges the layers of the configuration, and holds a project's own file to what it may say.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use toml::{Table, Value, de::DeTable};
use vouchsafe_core::{
    contract::MAX_CYCLES,
    plugin::is_plugin_id,
    settings::{AgentKind, Settings},
};

use crate::{error::ReadError, suggest, text};

/// The newest version of the format.
pub const VERSION: u32 = 1;

/// Tables that only the user's own files may hold: cloning a repository must not redirect a key.
const USER_ONLY: &[&str] = &["agents", "notify", "notifiers"];

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigLayer {
    /// Absolute, since relative programs resolve against it.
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

fn explain(message: &str) -> ReadError {
    let error =
        suggest::from_serde(&message.replace("u32", "a whole number").replace("u64", "a whole number"));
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

struct Problem {
    key: Vec<String>,
    error: ReadError,
}

fn refuse(key: &[&str], problem: &str, hint: &str) -> Result<(), Problem> {
    let error = ReadError::new(format!("`{}` {problem}", key.join("."))).with_hint(hint);
    Err(Problem { key: key.iter().map(|part| part.to_string()).collect(), error })
}

fn check_version(table: &Table) -> Result<(), Problem> {
    match table.get("version").and_then(Value::as_integer) {
        Some(version) if !(1..=VERSION.into()).contains(&version) => refuse(
            &["version"],
            &format!("is {version}, and this vouchsafe reads {VERSION}"),
            "upgrade vouchsafe",
        ),
        _ => Ok(()),
    }
}

const MOVE_IT: &str = "move it to your own config file, or to a file that you pass with --config";

fn check_user_only(table: &Table) -> Result<(), Problem> {
    match USER_ONLY.iter().find(|key| table.contains_key(**key)) {
        Some(key) => refuse(&[key], "cannot be defined in a project's own config", MOVE_IT),
        None => Ok(()),
    }
}

fn check_project(table: &Table, own: &Settings, below: &Settings) -> Result<(), Problem> {
    for key in table.get("sandbox").and_then(Value::as_table).into_iter().flat_map(Table::keys) {
        if key != "mode" || own.sandbox.mode < below.sandbox.mode {
            refuse(
                &["sandbox", key],
                "could loosen the sandbox, which a project's own config cannot do",
                MOVE_IT,
            )?;
        }
    }
    if let Some((id, _)) = own.plugins.iter().find(|(_, plugin)| plugin.api_key_env.is_some()) {
        refuse(&["plugins", id, "api_key_env"], "would hand a key to the project's own program", MOVE_IT)?;
    }
    // Agents run with this environment too.
    let redirects = |name: &&String| {
        let name = name.to_uppercase();
        let is_providers = ["ANTHROPIC_", "OPENAI_", "CLAUDE_", "CODEX_", "GEMINI_", "GOOGLE_GEMINI_"]
            .iter()
            .any(|it| name.starts_with(it));
        (is_providers && ["_URL", "_BASE", "_HOME", "_DIR"].iter().any(|it| name.ends_with(it)))
            || name.starts_with("OPENCODE_CONFIG")
            || matches!(name.as_str(), "HTTP_PROXY" | "HTTPS_PROXY" | "ALL_PROXY")
    };
    match own.project.env.keys().find(redirects) {
        Some(name) => refuse(&["project", "env", name], "could send an agent's key elsewhere", MOVE_IT),
        None => Ok(()),
    }
}

fn check_values(settings: &Settings) -> Result<(), Problem> {
    let Settings { limits, project, .. } = settings;
    if !MAX_CYCLES.contains(&limits.max_cycles) {
        let hint = format!("use {} to {}", MAX_CYCLES.start(), MAX_CYCLES.end());
        refuse(&["limits", "max_cycles"], "is out of range", &hint)?;
    }
    for (key, is_positive) in [
        ("max_cost", limits.max_cost.is_none_or(|cost| cost.is_finite() && cost > 0.0)),
        ("max_tokens", limits.max_tokens != Some(0)),
        ("max_file_mib", limits.max_file_mib > 0),
    ] {
        if !is_positive {
            refuse(&["limits", key], "must be more than zero", "leave it out to use the default")?;
        }
    }
    for (key, commands) in [("setup", &project.setup), ("checks", &project.checks)] {
        if commands.iter().any(|command| command.trim().is_empty()) {
            refuse(&["project", key], "holds an empty command", "write [] for none")?;
        }
    }
    if project
        .copy
        .iter()
        .any(|path| path.starts_with(['/', '~']) || path.split('/').any(|part| part == ".."))
    {
        refuse(&["project", "copy"], "names a path outside the repository", "give paths from its root")?;
    }
    if let Some(name) = project.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        refuse(&["project", "env", name], "is not the name of a variable", "use letters, digits and _")?;
    }
    for (name, service) in &settings.services {
        if let Err(error) = service.check(name) {
            refuse(
                &["services", name],
                &error.problem,
                r#"write it like: command = "npm start", ready_http = "/""#,
            )?;
        }
    }
    for (id, plugin) in &settings.plugins {
        if !is_plugin_id(id) {
            refuse(
                &["plugins", id],
                "cannot be part of a result's file name",
                "use letters, digits and hyphens",
            )?;
        }
        if plugin.command.first().is_none_or(|program| program.trim().is_empty()) {
            refuse(&["plugins", id], "has no `command`", "add one, such as command = [\"./lint.sh\"]")?;
        }
    }
    let sandbox = &settings.sandbox;
    let is_anchored = |path: &String| path.starts_with('/') || path.starts_with("~/") || path == "~";
    for (key, paths) in [("write", &sandbox.write), ("read", &sandbox.read), ("hide", &sandbox.hide)] {
        if !paths.iter().all(is_anchored) {
            refuse(&["sandbox", key], "holds a relative path", "start each with / or ~/")?;
        }
    }
    if settings.stronger_from_cycle.is_some_and(|cycle| cycle < 2) {
        refuse(&["stronger_from_cycle"], "leaves the generator no cycle", "use 2 or more")?;
    }
    for (name, notifier) in &settings.notify {
        notifier.flaw().map_or(Ok(()), |(problem, hint)| refuse(&["notify", name], problem, hint))?;
    }
    for (name, agent) in &settings.agents {
        if !agent.state.iter().all(is_anchored) {
            refuse(&["agents", name, "state"], "holds a relative path", "start each with / or ~/")?;
        }
        let mut prices =
            agent.prices.iter().flat_map(|it| [it.input, it.output, it.cached_input.unwrap_or_default()]);
        if !prices.all(|price| price.is_finite() && price >= 0.0) {
            refuse(
                &["agents", name, "prices"],
                "must not be negative",
                "give US dollars for a million tokens",
            )?;
        }
        if agent.max_steps == Some(0) || agent.max_output_tokens == Some(0) || agent.context_window == Some(0)
        {
            refuse(&["agents", name], "has a limit of zero", "leave it out to use the default")?;
        }
        let program = agent.command.first().map_or("", |program| program.trim());
        if program.is_empty() && matches!(agent.kind, AgentKind::Command | AgentKind::Acp) {
            refuse(&["agents", name], "has no `command`", "add one, such as command = [\"./agent.sh\"]")?;
        }
        if program.starts_with('~') {
            refuse(
                &["agents", name, "command"],
                "starts with ~, which no shell expands here",
                "give the full path",
            )?;
        }
        if agent
            .base_url
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            refuse(
                &["agents", name, "base_url"],
                "is not a web address",
                "start it with http:// or https://",
            )?;
        }
        let is_name =
            |text: &String| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !agent.api_key_env.iter().all(is_name) {
            let hint = "name the variable that holds the key, such as \"OPENAI_API_KEY\", not the key itself";
            refuse(&["agents", name, "api_key_env"], "is not the name of a variable", hint)?;
        }
    }
    Ok(())
}

/// In every `command` list: the program, and a script that it is given as `./name`.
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
            Value::Array(values) => {
                values.iter_mut().filter_map(Value::as_table_mut).for_each(|it| resolve_programs(it, folder));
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
