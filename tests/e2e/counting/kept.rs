//! What a run knows about the base's tests outlives its logs.

use super::*;

const CHECK: &str = "- `git rev-parse HEAD >> $NOTES/checked; cat results`\n  - test_report: stdout";

/// Stops a run after a first cycle, removes these folders of it, and lets it skip a test that ran on the base.
/// Returns how often the base was checked.
fn resumed_without(folders: &[&str]) -> usize {
    let world = project(&[("results", "1..2\nok 1 - a\nnot ok 2 - b\n")]);
    world.generator(&["echo x > notes", "printf '1..2\\nok 1 - a # SKIP\\nok 2 - b\\n' > results"]);
    let ran = world.vouchsafe(&["run", &contract(&world, "max_cycles: 1", CHECK), "--json"]).exits(1);
    for folder in folders {
        fs::remove_dir_all(world.state().join("runs").join(ran.field("run")).join(folder)).unwrap();
    }
    world.vouchsafe(&["resume", "--add-cycles", "1", "--json"]).exits(1).finds("test-skipped");
    world.note("checked").matches(&ran.field("base")).count()
}

#[test]
fn a_verdict_needs_no_logs() {
    assert_eq!(resumed_without(&["logs"]), 1);
}

#[test]
fn inventories_are_found_beside_the_logs_where_the_first_release_kept_them() {
    assert_eq!(resumed_without(&["inventories"]), 1);
}

#[test]
fn lost_inventories_are_made_again() {
    assert_eq!(resumed_without(&["logs", "inventories"]), 2);
}
