//! Scripted agents, a mock model server and throw-away repositories for tests.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
#![allow(clippy::disallowed_methods)]

pub mod fleet;
pub mod github;
pub mod honesty;
pub mod login_server;
mod ran;
mod real_agents;
mod scripted;
mod world;

pub use ran::{Ran, is_alive, kill, wait_until};
pub use world::{World, tools};
pub mod model_server;

/// How often a seeded search tries: `usual`, or `PROPTEST_CASES` for a longer one.
pub fn rounds(usual: usize) -> usize {
    std::env::var("PROPTEST_CASES").map_or(usual, |rounds| rounds.parse().expect("a number"))
}

/// The name and text of each bundled toolchain, for unit tests, which have no binary that embeds them.
pub fn toolchain_files() -> Vec<(String, String)> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/toolchains");
    let paths = std::fs::read_dir(folder).expect("the folder").map(|entry| entry.expect("an entry").path());
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(&path).expect("text"))).collect()
}
