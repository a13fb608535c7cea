//! End-to-end tests of the binary. Those that need more than Rust, git and sh are `#[ignore]`d, and CI runs them.

mod agents;
mod answer;
mod ci;
mod clean;
mod command_reference;
mod contracts;
mod counting;
mod digest;
mod fleet;
mod landing;
mod layers;
mod mcp;
mod overnight;
mod planning;
mod project_environment;
mod receipts;
mod review;
mod schemas;
mod secrets;
mod sites;
mod stop_rules;
mod tasks;
mod test_integrity;
mod the_loop;
mod web;
mod worktrees;
