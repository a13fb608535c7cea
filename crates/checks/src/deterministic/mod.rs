//! Layer 1: the contract's commands, on a clean checkout.

pub mod counting;
mod execution;
pub mod held_out;

pub use execution::{Execution, Job, inventory_of};
