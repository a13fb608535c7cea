//! Finds and reads the layers of the configuration.

use std::path::{Path, PathBuf};

use vouchsafe_formats::config::{Config, ConfigLayer, merge};

use crate::{
    assets,
    context::{Context, read_text},
    failure::{Failure, Result},
};

pub const DEFAULTS: &str = "config/defaults.toml";
pub const PROJECT_FILE: &str = ".vouchsafe/config.toml";

/// `root` is the project's, if there is one; `explicit` is `--config`.
pub fn load(context: &Context, root: Option<&Path>, explicit: Option<&Path>) -> Result<Config> {
    let defaults = assets::bundled().get(DEFAULTS).unwrap_or_default().to_owned();
    let mut layers = vec![ConfigLayer { path: DEFAULTS.into(), text: defaults, from_project: false }];
    let explicit = explicit.map(|path| context.folder.join(path));
    // Naming the project's file with --config is how a user vouches for it.
    let is_implied = |path: &PathBuf| {
        path.exists()
            && explicit.as_ref().is_none_or(|named| named.canonicalize().ok() != path.canonicalize().ok())
    };
    let of_project = |name: &str| (root.map(|root| root.join(name)).filter(is_implied), true);
    let files = [
        of_project(&format!(".vouchsafe/{DEFAULTS}")),
        (context.user_config.clone().filter(is_implied), false),
        of_project(PROJECT_FILE),
        (explicit.clone(), false),
    ];
    for (path, from_project) in files {
        if let Some(path) = path {
            layers.push(ConfigLayer { text: read_text(&path)?, path, from_project });
        }
    }
    merge(&layers).map_err(|error| {
        let text = layers.iter().find(|layer| layer.path == error.path).map_or("", |layer| &layer.text);
        Failure::in_file(&error.path, text, error.error)
    })
}
