//! The four layers that judge a commit.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

mod bench;
pub mod deterministic;
pub mod semantic;

pub use bench::{Bench, Candidate};
