//! Layer 1: the contract's commands, on a clean checkout.

mod baseline;
mod cause;
mod commands;
pub mod counting;
mod criterion;
mod execution;
mod findings;
pub mod held_out;
mod hidden;
mod inventories;
mod kept_result;
pub(crate) mod known_failures;
mod lineage;
pub(crate) mod linting;
mod obstacles;
mod reconcile;
pub(crate) mod web;

pub(crate) use baseline::restored;
pub use baseline::{Refreshed, baseline, baseline_before_work, refresh};
pub use commands::CHECK_SITE;
pub(crate) use commands::check;
pub(crate) use execution::Job;
pub use inventories::inventory_of;
