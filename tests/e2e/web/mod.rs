//! Services, scenarios and the evaluator's browser. Every agent here is scripted.

mod browser;
mod old_tests;
mod scenarios;
mod services;

use vouchsafe_testkit::World;

const RUN: &[&str] = &["run", "task.md", "--json"];

fn project(contract: &str) -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    world.write("task.md", contract);
    world
}
