//! Layer 1: the contract's commands, on a clean checkout.

mod commands;
pub mod counting;
mod execution;
pub mod held_out;

pub use commands::{CHECK_SITE, baseline, check};
pub use execution::{Execution, Job, inventory_of};
