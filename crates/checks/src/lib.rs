//! The four layers that judge a commit.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod bench;
pub mod deterministic;
pub mod environment;
pub mod invariant;
mod layers;
mod output;
mod overlay;
pub mod plugins;
pub mod semantic;
mod syntax;
mod trajectory;

pub use bench::{Bench, Candidate};
pub use layers::check;
