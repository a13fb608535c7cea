//! Reads tox's environments, from INI or TOML.

use std::collections::BTreeMap;

use serde_json::Value;
use vouchsafe_core::pattern;

use super::{project::Folder, yaml};

/// Braces in the list of environments expand to no more than this.
const MAX_ENVS: usize = 200;

pub(super) struct Tox {
    pub file: &'static str,
    /// Those that a bare `tox` runs.
    pub envs: Vec<String>,
    /// By environment. Those that all inherit are under the empty name.
    commands: BTreeMap<String, Vec<String>>,
}

impl Tox {
    pub fn read(folder: Folder) -> Option<Self> {
        let table = |file| toml::from_str::<Value>(&folder.text(file)).unwrap_or_default();
        let in_pyproject = table("pyproject.toml").pointer("/tool/tox").cloned();
        let mut tox = if folder.has("tox.ini") {
            Self::from_ini("tox.ini", &folder.text("tox.ini"))
        } else if folder.text("setup.cfg").contains("[tox:tox]") {
            Self::from_ini("setup.cfg", &folder.text("setup.cfg"))
        } else if let Some(own) = in_pyproject {
            match own["legacy_tox_ini"].as_str() {
                Some(ini) => Self::from_ini("pyproject.toml", ini),
                None => Self::from_toml("pyproject.toml", &own),
            }
        } else {
            Self::from_toml("tox.toml", &table("tox.toml"))
        };
        if !tox.envs.iter().any(|env| has_python(env)) {
            tox.envs.push("py".into());
        }
        // Some projects have a tox.ini only for the settings of flake8.
        (!tox.commands.is_empty()).then_some(tox)
    }

    fn from_ini(file: &'static str, text: &str) -> Self {
        let mut tox = Self { file, envs: Vec::new(), commands: BTreeMap::new() };
        let (mut section, mut key) = ("", "");
        let text = text.replace("\\\n", " ");
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            let mut value = line.trim();
            if let Some(name) = line.strip_prefix('[') {
                (section, key, value) = (name.trim_end().trim_end_matches(']'), "", "");
            } else if !line.starts_with([' ', '\t'])
                && let Some((name, rest)) = line.split_once('=')
            {
                (key, value) = (name.trim(), rest.trim());
            }
            match (section.strip_prefix("testenv"), key) {
                _ if value.is_empty() => {}
                (None, "envlist" | "env_list") => tox.envs.extend(expand(value)),
                (Some(names), "commands" | "commands_pre" | "commands_post") => {
                    let names = names.strip_prefix(':').map_or(vec![String::new()], expand);
                    for name in names {
                        tox.commands.entry(name).or_default().push(value.to_owned());
                    }
                }
                _ => {}
            }
        }
        tox
    }

    fn from_toml(file: &'static str, table: &Value) -> Self {
        let line = |command: &Value| {
            shlex::try_join(yaml::items(command).iter().filter_map(Value::as_str)).unwrap_or_default()
        };
        let own = yaml::entries(&table["env"]).map(|(name, env)| (name.as_str(), env));
        let commands = own.chain([("", &table["env_run_base"])]).filter_map(|(name, env)| {
            Some((name.to_owned(), env["commands"].as_array()?.iter().map(line).collect()))
        });
        let envs = yaml::items(&table["env_list"]).iter().filter_map(Value::as_str).flat_map(expand);
        Self { file, envs: envs.collect(), commands: commands.collect() }
    }

    pub fn commands(&self, env: &str) -> Option<Vec<String>> {
        let factors: Vec<_> = env.split('-').collect();
        let holds = |factor: &str| match factor.strip_prefix('!') {
            Some(absent) => !factors.contains(&absent),
            None => factors.contains(&factor),
        };
        let for_env = |line: &String| {
            // A line such as `lint,!py39: flake8` is only for some environments.
            let command = match pattern!(r"^([-\w.,!{}]+): +(.*)").captures(line) {
                Some(found) if expand(&found[1]).iter().any(|it| it.split('-').all(holds)) => {
                    found.get(2)?.as_str()
                }
                Some(_) => return None,
                None => line,
            };
            let command =
                pattern!(r"\{env_?python\}").replace(command.trim_start_matches(['-', ' ']), "python");
            Some(pattern!(r"\{posargs:?([^}]*)\}").replace_all(&command, "$1").into_owned())
        };
        Some(self.commands.get(env).or(self.commands.get(""))?.iter().filter_map(for_env).collect())
    }

    /// The first environment for a version of Python, and those that are for none.
    pub fn default_envs(&self) -> Vec<String> {
        let first = self.envs.iter().find(|env| has_python(env));
        self.envs.iter().filter(|env| !has_python(env)).chain(first).cloned().collect()
    }
}

/// The environments that tox's arguments name.
pub(super) fn named_envs(arguments: &[&str]) -> Option<Vec<String>> {
    let at = arguments.iter().position(|word| word.starts_with("-e"))?;
    let attached = Some(arguments[at][2..].trim_start_matches('=')).filter(|list| !list.is_empty());
    Some(expand(attached.or(arguments.get(at + 1).copied())?))
}

fn is_python(factor: &str) -> bool {
    pattern!(r"^((py|pypy|cpython)[\d.]*|\d[\d.]*)t?$").is_match(factor)
}

fn has_python(env: &str) -> bool {
    env.split('-').any(is_python)
}

/// An environment for a version of Python is there to test.
pub(super) fn task_name(env: &str) -> &str {
    if env.split('-').next().is_some_and(is_python) { "test" } else { env }
}

/// The same environment with whichever Python the machine has: `py-django5` for `py312-django5`.
pub(super) fn with_any_python(env: &str) -> String {
    env.split('-').map(|factor| if is_python(factor) { "py" } else { factor }).collect::<Vec<_>>().join("-")
}

/// `py{311,312}-a, lint` is three names.
fn expand(list: &str) -> Vec<String> {
    let mut names = Vec::new();
    for written in pattern!(r"(?:[^,{\s]|\{[^}]*\})+").find_iter(list) {
        let mut starts = vec![String::new()];
        for piece in pattern!(r"\{[^}]*\}|[^{]+").find_iter(written.as_str()) {
            let choices = || piece.as_str().trim_matches(['{', '}']).split(',').map(str::trim);
            // Of a range such as `{10-13}`, the start is enough.
            let choices = || choices().map(|choice| pattern!(r"^(\d+)-\d*$").replace(choice, "$1"));
            let longer = starts.iter().flat_map(|start| choices().map(move |end| format!("{start}{end}")));
            starts = longer.take(MAX_ENVS).collect();
        }
        names.extend(starts);
        names.truncate(MAX_ENVS);
    }
    names
}
