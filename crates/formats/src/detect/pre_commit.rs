//! Reads the hooks of a pre-commit config.

use super::{project::Folder, yaml};

pub(super) const FILE: &str = ".pre-commit-config.yaml";

pub(super) struct Hook {
    pub id: String,
    /// What it runs. For a hook of another repository, its id stands for its program.
    pub command: String,
}

/// The hooks that run before a commit.
pub(super) fn hooks(folder: Folder) -> Vec<Hook> {
    let config = yaml::parse(&folder.text(FILE)).unwrap_or_default();
    let all = yaml::items(&config["repos"]).iter().flat_map(|repo| yaml::items(&repo["hooks"]));
    let mut hooks = Vec::new();
    for hook in all {
        let stages = yaml::texts(&hook["stages"]);
        if !stages.is_empty() && !stages.iter().any(|stage| stage == "commit" || stage == "pre-commit") {
            continue;
        }
        let id = yaml::text(&hook["id"]);
        let program = match (hook["entry"].as_str(), id.as_str()) {
            (Some(entry), _) => entry,
            (None, "ruff-check") => "ruff check",
            (None, "clippy") => "cargo clippy",
            // These have the option that fixes files in their own entry.
            (None, "prettier" | "golangci-lint" | "rubocop" | "standard") => &format!("{id} --fix"),
            (None, id) => id,
        };
        hooks.push(Hook { command: format!("{program} {}", yaml::texts(&hook["args"]).join(" ")), id });
    }
    hooks
}
