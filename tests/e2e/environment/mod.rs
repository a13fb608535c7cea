//! A check means what it means in the user's terminal, and the generator is never charged for the machine.

mod faults;
mod linters;
mod terminal;
mod version_managers;

use vouchsafe_testkit::{Ran, World};

/// Judges the working tree against the last commit.
fn verify(world: &World, check: &str, flags: &[&str]) -> Ran {
    world.vouchsafe(&[&["verify", "--base", "HEAD", "--json", "--check", check], flags].concat())
}

fn run_task(world: &World, task: &str, check: &str) -> Ran {
    world.vouchsafe(&["run", "--task", task, "--check", check, "--no-review", "--json"])
}
