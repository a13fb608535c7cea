//! The four layers that judge a commit.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod checked_trees;
mod checkout;
mod context;
pub mod deterministic;
pub mod environment;
pub mod invariant;
mod layers;
pub mod left_out;
mod output;
mod overlay;
pub mod plugins;
mod runners;
pub mod semantic;
mod text_file;
mod trajectory;

pub use checked_trees::CheckedTrees;
pub use context::{Candidate, CheckContext};
pub use layers::{check, layer_one};
