//! A generator's files are delivered, or else named and kept.

use std::fs;

use super::{RUN, task};
use crate::answer::{self, CHECK, FIX, GUESS};

#[test]
fn a_new_file_in_a_folder_that_set_up_made_is_work() {
    let world = answer::project();
    world.config("[project]\nsetup = ['mkdir -p migrations node_modules; touch migrations/seed']");
    world.generator(&[
        "echo 1 > migrations/001.sql; touch node_modules/x.js",
        &format!("mkdir migrations/more; echo 2 > migrations/more/002.sql; {FIX}"),
    ]);
    let check = format!("{CHECK} && cat migrations/seed migrations/001.sql migrations/more/002.sql");
    let ran = answer::run_checking(&world, &check, &[]).exits(0);
    assert_eq!(
        answer::changed(&world, &ran),
        ["answer.txt", "migrations/001.sql", "migrations/more/002.sql"]
    );
    assert!(!ran.stdout.contains("left-out"), "{ran}");
}

#[test]
fn a_folder_that_goes_with_its_last_file_is_set_up_again() {
    let world = answer::project();
    world.write("install.sh", "mkdir -p uploads\n");
    world.commit("Set up");
    world.config("[project]\nsetup = ['sh install.sh']");
    world.generator(&[&format!("touch uploads/a; {GUESS}"), &format!("rm uploads/a; {FIX}")]);
    answer::run_checking(&world, CHECK, &["--check", "test -d uploads"]).exits(0);
}

#[test]
fn files_that_stay_out_are_named_beside_the_verdict_and_kept() {
    let world = answer::project();
    world.write(".gitignore", "obj\n*.local\nnotes\n");
    world.commit("Ignore");
    world.config("[project]\nsetup = ['mkdir -p obj; touch obj/theirs; echo 1 > settings.ini']");
    world.generator(&[&format!(
        "mkdir notes empty __pycache__; touch __pycache__/a.pyc; echo mine | tee notes/a obj/mine my.local settings.ini; {FIX}"
    )]);
    let named = "Not in the commit: `my.local`, `notes`, `obj/mine`, `settings.ini`.";
    world.vouchsafe(&RUN[..RUN.len() - 1]).exits(0).says(named);
    world.vouchsafe(&["report"]).says("my.local");
    let run = world.vouchsafe(&["status", "--json"]).says(named).field("run");
    for path in ["notes/a", "obj/mine", "my.local", "settings.ini"] {
        let kept = world.state().join("runs").join(&run).join("left-out").join(path);
        assert_eq!(fs::read_to_string(kept).unwrap(), "mine\n");
    }
}

#[test]
fn a_new_file_in_a_copied_folder_is_named() {
    let world = answer::project();
    world.write("data/given", "");
    world.config("[project]\ncopy = ['data']");
    world.generator(&[&format!("touch data/mine; {FIX}")]);
    answer::run(&world, &[]).exits(0).says("Not in the commit: `data/mine`.");
}

#[test]
fn a_failed_task_takes_its_files_in_set_ups_folders_out_of_the_pool() {
    let world = answer::project();
    world.config("[project]\nsetup = ['mkdir -p migrations; touch migrations/seed']");
    world.generator(&["echo 1 > migrations/001.sql", FIX]);
    task(&world, "a", "max_cycles: 1", CHECK);
    let run = world.vouchsafe(&["run", "tasks", "--jobs", "1", "--json"]).exits(1).field("run");
    let ran = world.vouchsafe(&["resume", &run, "--add-cycles", "1", "--json"]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "migrations/001.sql"]);
}

#[test]
fn a_file_that_git_cannot_stage_is_a_correction() {
    for (spoil, path, fix) in [
        (
            "echo '*.md working-tree-encoding=UTF-16' > .gitattributes; echo x > a.md",
            "a.md",
            "rm .gitattributes",
        ),
        ("rm old.txt; mkfifo old.txt", "old.txt", "rm old.txt"),
        ("echo x > locked; chmod 0 locked", "locked", "chmod 644 locked"),
        ("echo x > old.txt; chmod 0 old.txt", "old.txt", "chmod 644 old.txt"),
        ("mkfifo .gitignore", ".gitignore", "touch .gitignore"),
    ] {
        let world = answer::project();
        world.write("old.txt", "old\n");
        world.commit("Add a file");
        world.generator(&[&format!("{FIX}; mkdir closed; touch closed/a; chmod 0 closed; {spoil}"), fix]);
        let ran = world.vouchsafe_unprivileged(RUN).exits(0);
        assert!(
            world.prompt(2).contains(&format!("Git cannot add `{path}`")),
            "{spoil}: {}",
            world.prompt(2)
        );
        assert!(answer::changed(&world, &ran).contains(&"closed/a".to_owned()));
    }
}

#[test]
fn a_file_that_git_cannot_check_out_is_a_correction() {
    let world = answer::project();
    world.write(".gitattributes", "*.dat filter=strict\n");
    world.commit("Filter");
    for (key, value) in [("clean", "cat"), ("smudge", "grep -v bad"), ("required", "true")] {
        world.git(&["config", &format!("filter.strict.{key}"), value]);
    }
    world.generator(&[&format!("{FIX}; echo bad > a.dat"), "echo good > a.dat"]);
    let ran = answer::run(&world, &[]).exits(0);
    assert!(world.prompt(2).contains("a.dat: smudge filter strict failed"), "{}", world.prompt(2));
    assert_eq!(answer::changed(&world, &ran), ["a.dat", "answer.txt"]);
}
