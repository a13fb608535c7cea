//! Several small tasks in one repository.

use vouchsafe_testkit::{Ran, World};

fn contract(id: &str, front_matter: &str, check: &str) -> String {
    format!(
        "---\nid: {id}\nrubrics: []\n{front_matter}\n---\n# Task {id}\n\n## Objective\nDo {id}.\n\n\
         ## Acceptance criteria\n- `{check}`\n"
    )
}

/// Writes the contract `id`, and runs it with a generator that runs `turn`.
pub fn attempt(world: &World, id: &str, front_matter: &str, check: &str, turn: &str) -> Ran {
    let path = world.root().join(format!("{id}.md"));
    std::fs::write(&path, contract(id, front_matter, check)).unwrap();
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

/// Runs a queue in which `walls` and then `roof` pass, `cellar` fails, and so `wine` is held back. Returns its id.
pub fn night(world: &World) -> String {
    for (file, id, front_matter) in [
        ("1-roof", "roof", "depends_on: [2-walls]"),
        ("2-walls", "walls", ""),
        ("3-cellar", "cellar", "max_cycles: 1"),
        ("4-wine", "wine", "depends_on: [cellar]"),
    ] {
        world.write(format!("tasks/{file}.md"), contract(id, front_matter, &format!("test -f {id}")));
    }
    world.commit("Plan the night");
    let task = r"$(sed -n 's/.*Do \([a-z]*\)\.$/\1/p' $NOTES/prompt-1 | head -1)";
    world.generator(&[&format!("touch $(echo {task} | sed s/cellar/hole/)")]);
    world.vouchsafe(&["run", "tasks"]).exits(1);
    world.sh("ls $VOUCHSAFE_HOME/queues")
}
