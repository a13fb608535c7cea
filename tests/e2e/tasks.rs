//! Several small tasks in one repository.

use vouchsafe_testkit::{Ran, World};

/// Writes the contract `id`, and runs it with a generator that runs `turn`.
pub fn attempt(world: &World, id: &str, front_matter: &str, check: &str, turn: &str) -> Ran {
    let contract = format!(
        "---\nid: {id}\nrubrics: []\n{front_matter}\n---\n# Task {id}\n\n## Objective\nDo {id}.\n\n\
         ## Acceptance criteria\n- `{check}`\n"
    );
    let path = world.root().join(format!("{id}.md"));
    std::fs::write(&path, contract).unwrap();
    world.generator(&[turn]);
    world.vouchsafe(&["run", path.to_str().unwrap(), "--json"])
}

/// The id of a run that passed.
pub fn pass(world: &World, id: &str, check: &str, turn: &str) -> String {
    attempt(world, id, "", check, turn).exits(0).field("run")
}

/// A task that adds the file `name`.
pub fn add_file(world: &World, name: &str) -> String {
    pass(world, name, &format!("test -f {name}"), &format!("echo {name} > {name}"))
}
