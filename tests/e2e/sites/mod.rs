//! Worktrees and processes: what a command leaves behind, which files are work, and a machine that misbehaves.

mod left_out;
mod leftovers;
mod limits;
mod reuse;
mod signals;

use std::{
    path::Path,
    process::{Child, Command, Stdio},
};

use vouchsafe_testkit::{Ran, World, wait_until};

const RUN: &[&str] = &["run", "--task", "T", "--no-review", "--check", crate::answer::CHECK, "--json"];

/// Writes `tasks/NAME.md`.
fn task(world: &World, name: &str, front_matter: &str, check: &str) {
    let body = format!("# Task {name}\n\n## Acceptance criteria\n- `{check}`\n");
    world.write(
        format!("tasks/{name}.md"),
        format!("---\nid: {name}\nrubrics: []\n{front_matter}\n---\n{body}"),
    );
}

/// Vouchsafe, started by a shell after `prelude`. The `wrapper` is put around that shell.
fn after(world: &World, wrapper: &[&str], prelude: &str, args: &[&str]) -> Command {
    let script = format!("{prelude} && exec \"$@\"");
    let words = [wrapper, &["/bin/sh", "-c", &script, "sh", env!("CARGO_BIN_EXE_vouchsafe")], args].concat();
    let mut command = world.program(Path::new(words[0]));
    command.args(&words[1..]);
    command
}

/// A call in the background. It is killed if the test fails.
struct Started(Option<Child>);

impl Started {
    /// Returns once a script has written `note`.
    fn until(world: &World, mut command: Command, note: &str) -> Self {
        let started = Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
        wait_until(note, || !world.note(note).is_empty());
        started
    }

    fn signal(&self, world: &World, name: &str) {
        world.sh(&format!("kill -{name} {}", self.0.as_ref().unwrap().id()));
    }

    fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
