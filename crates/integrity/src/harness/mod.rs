//! What stands between a criterion and its tests: scripts, recipes, manifests and build files.

pub mod build_files;
pub mod invoked;
pub mod manifests;
pub mod recipes;
