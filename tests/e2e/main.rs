//! End-to-end tests of the binary. Those that need more than Rust, git and sh are `#[ignore]`d, and CI runs them.

mod agents;
mod answer;
mod contracts;
mod layers;
mod planning;
mod project_environment;
mod stop_rules;
mod test_integrity;
mod the_loop;
mod worktrees;
