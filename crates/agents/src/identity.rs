//! What makes one agent the very same as another, so that a verdict of one can stand for the other.

use std::{fs, path::Path};

use serde_json::{Value, json};
use vouchsafe_core::{
    id::digest,
    settings::{AgentSettings, Settings},
    turn::Role,
};

use crate::{
    OpenError,
    catalog::{known_program, look_up, program},
};

const MAX_SCRIPT_BYTES: u64 = 2 << 20;

/// It covers the agent's settings, its program and scripts, and the model that its program uses by default.
/// Its name and its prices change no answer.
pub fn identity(name: &str, settings: &Settings) -> Result<Value, OpenError> {
    let agent = AgentSettings { prices: None, ..look_up(name, settings)? };
    let program = program(name, &agent).ok().map(|program| program.path);
    let arguments = agent.command.iter().skip(1).map(Path::new).filter(|path| path.is_absolute());
    let files: Vec<_> = program.as_deref().into_iter().chain(arguments).filter_map(file_identity).collect();
    let defaults = known_program(name, &agent)?.map(|known| known.account(Role::Evaluator).default_model);
    Ok(json!([agent, files, defaults]))
}

/// A large file is a compiled program, which is too slow to hash for every review.
fn file_identity(path: &Path) -> Option<String> {
    let meta = path.metadata().ok().filter(|meta| meta.is_file())?;
    if meta.len() <= MAX_SCRIPT_BYTES {
        fs::read(path).ok().map(digest)
    } else {
        Some(format!("{} bytes at {}", meta.len(), path.canonicalize().ok()?.display()))
    }
}
