//! What stands between a criterion and its tests: scripts, recipes and manifests.

pub mod invoked;
pub mod manifests;
pub mod recipes;
