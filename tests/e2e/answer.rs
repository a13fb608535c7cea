//! The smallest project with a bug: `answer.txt` should hold 42.

use vouchsafe_testkit::{Ran, World};

/// A script that stands in for Claude Code starts with this, to answer the questions that come before a turn.
pub const CLAUDE_PREFLIGHT: &str = r#"case "$*" in
--version) echo '2.1.358 (Claude Code)'; exit;;
'auth status'*) echo '{"loggedIn": true}'; exit;;
esac"#;
pub const FIX: &str = "echo 42 > answer.txt";
/// A different wrong answer in each cycle.
pub const GUESS: &str = "echo $VOUCHSAFE_CYCLE > answer.txt";
pub const CHECK: &str = "grep -qx 42 answer.txt";

pub fn project() -> World {
    project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")))
}

pub fn project_in(world: World) -> World {
    world.write("answer.txt", "41\n");
    world.commit("Start");
    world
}

/// Runs the task with no review, and `check` as its one command.
pub fn run_checking(world: &World, check: &str, flags: &[&str]) -> Ran {
    world.vouchsafe(
        &[&["run", "--task", "Find the answer", "--check", check, "--no-review", "--json"], flags].concat(),
    )
}

pub fn run(world: &World, flags: &[&str]) -> Ran {
    run_checking(world, CHECK, flags)
}

/// The paths that differ between the base and the commit of a run.
pub fn changed(world: &World, ran: &Ran) -> Vec<String> {
    let names =
        world.git(&["diff", "--name-only", "--no-renames", "-z", &ran.field("base"), &ran.field("commit")]);
    names.split_terminator('\0').map(str::to_owned).collect()
}
