//! Work that conflicts is combined by the generator, in a queue and in `land`.

use vouchsafe_testkit::World;

use super::{task_checking, turns, worker};
use crate::answer::project;

/// Appends the task's name to `answer.txt`, or in a merge drops the markers.
pub const APPEND: &str = r#"if grep -q '^<<<<<<<' answer.txt; then sed -i '/^[<=>|]\{7\}/d' answer.txt
else grep -qx $name answer.txt || echo $name >> answer.txt; fi"#;
/// In a merge, keeps only the task's own side.
const SELFISH: &str = r#"! grep -q 'Earlier work' "$TMPDIR/prompt" || echo "$VOUCHSAFE_CYCLE" > answer.txt"#;

pub fn appending(world: &World, name: &str, front_matter: &str) {
    task_checking(world, name, front_matter, &format!("grep -qx {name} answer.txt"));
}

#[test]
fn conflicting_dependencies_are_combined_once_and_land_that_way() {
    let world = project();
    worker(&world, APPEND);
    appending(&world, "a", "");
    appending(&world, "b", "");
    appending(&world, "c", "depends_on: [a, b]");
    task_checking(&world, "d", "depends_on: [a, b]", "grep -qx a answer.txt && grep -qx b answer.txt");
    world.sh(r"sed -i 's/^if grep/[ $name = d ] || if grep/' ../scripts/worker");
    world.vouchsafe(&["run", "tasks", "--jobs", "2"]).exits(0).says("4 accepted").says("Combine: Make b.txt");
    assert_eq!(turns(&world), "a b b c d");
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.sh("cat answer.txt"), "41\na\nb\nc");
    assert!(!world.vouchsafe(&["digest"]).stdout.contains("land --passed"));
}

#[test]
fn a_combination_that_loses_a_side_gets_two_cycles_and_then_a_person() {
    let world = project();
    worker(&world, &format!("{SELFISH}\n{APPEND}"));
    appending(&world, "a", "");
    appending(&world, "b", "");
    appending(&world, "c", "depends_on: [a, b]");
    let conflict = "the work of b conflicts with that of a in answer.txt";
    world.vouchsafe(&["run", "tasks"]).exits(3).says(conflict).says("grep -qx a answer.txt");
    world.vouchsafe(&["run", "tasks"]).exits(3).says(conflict);
    assert_eq!(turns(&world), "a b b b");

    let next = world.vouchsafe(&["digest", "--json"]).json()["unstarted"][0]["next"]["command"].clone();
    let run = next.as_str().unwrap().rsplit(' ').next().unwrap();
    let worktree = world.vouchsafe(&["report", run, "--json"]).field("worktree");
    std::fs::write(format!("{worktree}/answer.txt"), "a\nb\n").unwrap();
    world.vouchsafe(&["resume", run]).exits(0).says("Free to start now: c");
    world.vouchsafe(&["resume"]).exits(0);
    assert_eq!(turns(&world), "a b b b c");
}

#[test]
fn one_command_lands_a_night_of_conflicting_work() {
    let world = project();
    worker(&world, APPEND);
    ["a", "b", "c"].iter().for_each(|name| appending(&world, name, ""));
    world.vouchsafe(&["run", "tasks"]).exits(0);
    let queue = world.sh("ls $VOUCHSAFE_HOME/queues");
    world.vouchsafe(&["land", &queue, "--send-back"]).exits(0).says("Sending back Make c.txt");
    assert_eq!(world.sh("cat answer.txt"), "41\na\nb\nc");
    world.vouchsafe(&["run", "tasks"]).exits(0).says("3 skipped");
}

#[test]
fn landing_gives_a_conflict_two_cycles_however_often_it_is_asked() {
    let world = project();
    worker(&world, &format!("{SELFISH}\n{APPEND}"));
    ["a", "b"].iter().for_each(|name| appending(&world, name, ""));
    world.vouchsafe(&["run", "tasks"]).exits(0);
    for _ in 0..2 {
        world.vouchsafe(&["land", "--passed", "--send-back"]).exits(1).says("Not landed: Make b.txt");
    }
    assert_eq!((turns(&world), world.sh("cat answer.txt")), ("a b b b".into(), "41\na".into()));
}

#[test]
fn a_dry_run_warns_of_parallel_tasks_whose_paths_overlap() {
    let world = project();
    worker(&world, "");
    for (name, front_matter, paths) in
        [("a", "", "*.txt"), ("b", "", "answer.*"), ("c", "depends_on: [a, b]", "*.txt")]
    {
        appending(&world, name, front_matter);
        world.sh(&format!("printf '## Authorized paths\\n- `{paths}`\\n' >> tasks/{name}.md"));
    }
    world
        .vouchsafe(&["run", "tasks", "--dry-run"])
        .exits(0)
        .says("the paths of a, b overlap in `answer.txt`");
}
