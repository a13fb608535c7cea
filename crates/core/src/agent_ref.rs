//! How an agent is named on the command line, in the config and in contracts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::settings::{AgentKind, AgentSettings};

/// Any other word after an `@` belongs to the model, as a version does in `claude:claude-opus-4@20250514`.
const EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// `NAME[:MODEL][@EFFORT]`, such as `codex:gpt-5.5@high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentRef<'a> {
    /// A table under `[agents]`, or a built-in agent.
    pub name: &'a str,
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
}

impl<'a> AgentRef<'a> {
    /// A name in `defined` is never split, even if it holds a `:` or an `@`.
    pub fn parse(text: &'a str, defined: &BTreeMap<String, AgentSettings>) -> Self {
        let (rest, effort) = match text.rsplit_once('@') {
            Some((rest, effort)) if EFFORTS.contains(&effort) && !defined.contains_key(text) => {
                (rest, Some(effort))
            }
            _ => (text, None),
        };
        match rest.split_once(':') {
            Some((name, model)) if !defined.contains_key(rest) => {
                Self { name, model: Some(model.trim()), effort }
            }
            _ => Self { name: rest, model: None, effort },
        }
    }

    /// Returns the agent's table in the config. A built-in agent has none.
    pub fn table(self, defined: &BTreeMap<String, AgentSettings>) -> Option<&AgentSettings> {
        defined.get(self.name)
    }
}

/// Who was asked to play a role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentInfo {
    /// The name is in the form that `--generator` takes, so that the agent can be opened again.
    pub name: String,
    pub kind: AgentKind,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The model's maker, where it can be told.
    pub family: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_found_whatever_the_others_hold() {
        let defined = ["odd:name", "me@high"].map(|name| (name.to_owned(), AgentSettings::default())).into();
        for name in ["claude", "odd:name", "me@high"] {
            let models = [None, Some("opus"), Some("qwen3:8b"), Some("claude-opus-4@20250514")];
            for model in models.into_iter().filter(|model| model.is_none() || !name.contains(':')) {
                for effort in EFFORTS.iter().copied().map(Some).chain([None]) {
                    let part = |mark, part: Option<&str>| part.map(|part| format!("{mark}{part}"));
                    let text = [Some(name.to_owned()), part(':', model), part('@', effort)];
                    let text: String = text.into_iter().flatten().collect();
                    assert_eq!(AgentRef::parse(&text, &defined), AgentRef { name, model, effort }, "{text}");
                }
            }
        }
    }
}
