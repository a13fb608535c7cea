//! Layer 1: the contract's commands, on a clean checkout.

mod cause;
mod commands;
pub mod counting;
mod criterion;
mod execution;
mod findings;
pub mod held_out;
mod inventories;
mod lineage;
mod obstacles;
mod reconcile;
mod shared_baseline;
pub(crate) mod web;

pub use commands::{CHECK_SITE, baseline};
pub(crate) use commands::{check, restored};
pub(crate) use execution::Job;
pub(crate) use inventories::inventory_of;
