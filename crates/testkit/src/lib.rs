//! Scripted agents, a mock model server and throw-away repositories for tests.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
#![allow(clippy::disallowed_methods)]

pub mod fleet;
pub mod honesty;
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
