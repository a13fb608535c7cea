//! Layer 1: the contract's commands, on a clean checkout.

mod commands;
pub mod counting;
mod execution;
mod findings;
pub mod held_out;
mod lineage;
mod reconcile;
mod shared_baseline;
mod trial;
pub(crate) mod web;

pub use commands::{CHECK_SITE, baseline, check};
pub(crate) use execution::{Execution, Job, inventory_of};
