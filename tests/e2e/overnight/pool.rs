//! A queue's tasks share warm worktrees and baselines, and nothing else.

use std::fs;

use super::{results, signal, task_checking, worker};
use crate::answer::project;

const SET_UP: &str = "setup: ['echo once >> $NOTES/set-ups; mkdir -p deps; echo fresh > deps/library']";

#[test]
fn set_up_and_the_baseline_do_not_grow_with_the_tasks() {
    let world = project();
    worker(&world, "ls > \"$NOTES/found-$name\"; touch done");
    let check = "git rev-parse HEAD >> $NOTES/checked; test -f done";
    ["a", "b", "c", "d"].iter().for_each(|name| task_checking(&world, name, SET_UP, check));
    let base = world.git(&["rev-parse", "HEAD"]);
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(0);

    assert_eq!(world.note("set-ups").lines().count(), 2, "one for the generator, and one for the checks");
    assert_eq!(world.note("checked").matches(&base).count(), 1);
    assert_eq!(world.note("found-d"), "answer.txt\ndeps\n");
    assert_eq!(fs::read_dir(world.state().join("work")).unwrap().count(), 1, "only the pool is left");
}

#[test]
fn what_one_task_did_to_the_dependencies_does_not_reach_the_next() {
    let world = project();
    worker(&world, "cat deps/library > \"$NOTES/found-$name\"; echo patched > deps/library");
    ["a", "b"].iter().for_each(|name| task_checking(&world, name, SET_UP, &format!("test -f {name}.txt")));
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(0);
    assert_eq!(world.note("found-b"), "fresh\n");
}

#[test]
fn a_task_that_failed_keeps_its_files_when_the_next_takes_its_place() {
    let world = project();
    worker(&world, "echo $VOUCHSAFE_CYCLE >> $name.log; [ ! -e \"$NOTES/mended\" ] || touch mended");
    task_checking(&world, "a", &format!("max_cycles: 1\n{SET_UP}"), "cat mended deps/library");
    task_checking(&world, "b", SET_UP, "test -f b.txt && test ! -e a.log");
    let ran = results(&world.vouchsafe(&["run", "tasks", "--jobs", "1", "--json"]).exits(1));
    assert_eq!(ran["b"]["verdict"], "PASS");

    signal(&world, "mended");
    let run = ran["a"]["run"].as_str().unwrap();
    let commit = world.vouchsafe(&["resume", run, "--add-cycles", "1", "--json"]).exits(0).field("commit");
    assert_eq!(world.git(&["show", &format!("{commit}:a.log")]), "1\n2");
}

#[test]
fn what_set_up_installs_in_its_home_is_there_for_every_task() {
    let world = project();
    worker(&world, "");
    let set_up = "setup: ['mkdir -p ~/.local/lib; echo 1 > ~/.local/lib/library']";
    for name in ["a", "b"] {
        task_checking(&world, name, set_up, &format!("cat ~/.local/lib/library {name}.txt"));
    }
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(0);
}

#[test]
fn a_task_that_never_began_does_not_inherit_the_files_of_the_one_before() {
    let world = project();
    worker(&world, "");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    task_checking(&world, "a", "", "test -f a.txt");
    world.write(
        "tasks/b.md",
        "---\nid: b\nother_family: true\n---\n# Make b.txt\n## Acceptance criteria\n- `true`\n",
    );
    let ran = results(&world.vouchsafe(&["run", "tasks", "--jobs", "1", "--json"]).exits(3));
    let again = world.vouchsafe(&["resume", ran["b"]["run"].as_str().unwrap()]).exits(3);
    assert!(!again.stderr.contains("Your edits"), "{again}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn held_out_files_are_hidden_from_the_generators_of_other_tasks() {
    let world = project();
    let unseen = world.script("unseen/check.sh", "test -f b.txt");
    worker(&world, &format!("cat {} >> \"$NOTES/seen\"", unseen.display()));
    task_checking(&world, "a", "", "test -f a.txt");
    let criteria =
        format!("- `true`\n- `sh check.sh`\n  - held_out: `{}`\n", unseen.parent().unwrap().display());
    world.write(
        "tasks/b.md",
        format!("---\nrubrics: []\n---\n# Make b.txt\n## Acceptance criteria\n{criteria}"),
    );
    world.vouchsafe(&["run", "tasks"]).exits(0);
    assert_eq!(world.note("seen"), "");
}

#[test]
fn a_baseline_is_not_shared_once_a_copied_file_has_changed() {
    let world = project();
    world.write(".gitignore", "local.conf\n");
    world.commit("Ignore");
    let real = world.notes().join("local.conf");
    fs::write(&real, "one").unwrap();
    fs::hard_link(&real, world.repo().join("local.conf")).unwrap();
    world.config("[project]\ncopy = ['local.conf']");
    // The edit waits for this task's baseline, and stands for one that the user makes while the queue runs.
    worker(
        &world,
        "until test -s $NOTES/checked; do sleep 0.05; done; echo $name > $NOTES/local.conf; touch done",
    );
    let check = "git rev-parse HEAD >> $NOTES/checked; test -f done";
    ["a", "b"].iter().for_each(|name| task_checking(&world, name, "", check));
    let base = world.git(&["rev-parse", "HEAD"]);
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(0);
    assert_eq!(world.note("checked").matches(&base).count(), 2);
}
