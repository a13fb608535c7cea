//! The user's repository is never left worse, and its runs follow it wherever it goes.

use vouchsafe_testkit::{Ran, World};

use crate::{
    answer::{CHECK, FIX, project},
    landing_safety::intercept_git,
    tasks::{add_file, attempt},
};

const KEY: &str = "zq81MadeUp55xkwPLN07a";

/// Whether any object of the repository holds `text`, whether or not a ref reaches it.
fn stores(world: &World, text: &str) -> bool {
    world.sh(&format!("git cat-file --batch-all-objects --batch | grep -ac {text} || true")) != "0"
}

fn in_folder(world: &World, folder: &str, args: &[&str]) -> Ran {
    Ran::of(world.command(args).current_dir(world.root().join(folder)))
}

#[test]
fn a_rejected_secret_or_huge_file_never_enters_the_repository() {
    let mut world = project();
    world.set_env("PAYMENT_API_KEY", KEY);
    world.config("[limits]\nmax_file_mib = 1");
    world.generator(&[
        &format!("echo 'key = \"{KEY}\"' > settings.py"),
        "rm settings.py; yes bulky | head -c 1200000 > data",
        "rm data; echo 7 > answer.txt",
        FIX,
    ]);
    let run = crate::answer::run(&world, &[]).exits(0).field("run");
    assert!(!stores(&world, KEY) && !stores(&world, "bulky"));
    let refs =
        || world.git(&["for-each-ref", "--format=%(refname:lstrip=3)", &format!("refs/vouchsafe/{run}")]);
    assert_eq!(refs(), "base\ncycle-3\ncycle-4");
    world.vouchsafe(&["diff", "--cycle", "1", "--stat"]).exits(0).says("settings.py");

    world.vouchsafe(&["land"]).exits(0);
    world.vouchsafe(&["clean", "--yes"]).exits(0);
    assert_eq!(refs(), "base");
    world.vouchsafe(&["diff", "--cycle", "2"]).exits(2).says("has been removed");
    world.git(&["fsck", "--strict"]);
}

#[test]
fn verify_stores_no_secret_from_uncommitted_changes() {
    let mut world = project();
    world.set_env("PAYMENT_API_KEY", KEY);
    world.write("settings.py", format!("key = \"{KEY}\"\n"));
    world.vouchsafe(&["verify", "--base", "main", "--check", "true", "--json"]).exits(1).finds("secret");
    assert!(!stores(&world, KEY));
}

#[test]
fn a_huge_file_that_a_person_accepts_is_delivered() {
    let world = project();
    world.config("[limits]\nmax_file_mib = 1");
    attempt(&world, "data", "max_cycles: 1", "test -f data", "yes bulky | head -c 1200000 > data").exits(1);
    world.vouchsafe(&["report"]).says("stays out of the repository");
    world.vouchsafe(&["resume", "--overrule", "all", "--reason", "It is needed"]);
    world.vouchsafe(&["land"]).exits(0);
    assert_eq!(world.git(&["cat-file", "-s", "main:data"]), "1200000");
}

#[test]
fn git_in_a_worktree_reads_the_snapshot() {
    let world = project();
    attempt(&world, "answer", "max_cycles: 1", "git show HEAD:answer.txt | grep -qx 42", FIX).exits(0);
}

#[test]
fn pruning_at_the_worst_moment_leaves_no_ref_to_missing_objects() {
    for moment in ["*commit-tree*", "*pack-objects*--revs*", "*update-ref*refs/heads/vouchsafe*"] {
        let world = project();
        let prune = format!("env -i HOME=$HOME $GIT -C {:?} gc -q --prune=now </dev/null >&2", world.repo());
        intercept_git(&world, moment, &prune);
        add_file(&world, "extra");
        assert!(world.notes().join("intercepted").exists(), "{moment}");
        assert_eq!(world.sh("git gc -q; git show vouchsafe/extra:extra"), "extra", "{moment}");
    }
}

#[test]
fn runs_follow_a_repository_that_is_moved_but_not_one_that_is_copied() {
    let world = project();
    add_file(&world, "extra");
    let failed =
        attempt(&world, "answer", "max_cycles: 1", CHECK, "echo 7 > answer.txt").exits(1).field("run");
    world.sh("cp -R . ../copy");
    in_folder(&world, "copy", &["land", "--passed"]).exits(0).says("No accepted work");

    // Another repository takes the old path.
    world.sh("cd ..; mv repo moved; git clone -q moved repo");
    in_folder(&world, "moved", &["diff", &failed]).exits(0).says("+7");
    in_folder(&world, "moved", &["run", "../answer.md"]).exits(1).says("nothing was started");
    world.generator(&["git diff HEAD | grep -qx +7 && echo 42 > answer.txt"]);
    in_folder(&world, "moved", &["resume", "--add-cycles", "1"]).exits(0);
    in_folder(&world, "moved", &["land", "--passed"]).exits(0);
    assert_eq!(world.sh("cd ../moved; cat answer.txt extra"), "42\nextra");
}

#[test]
fn a_run_outlives_the_linked_worktree_that_it_started_in() {
    // Version 0.1.0 kept neither file, so its runs are found only from within the repository.
    for (loss, resumed_in) in
        [("true", "home"), ("rm runs/*/location.v1.json; rm -f repositories/*/checkouts.v1.json", "repo")]
    {
        let world = project();
        world.sh("git worktree add -q ../linked -b side");
        world.generator(&["echo 7 > answer.txt", FIX]);
        let args =
            ["run", "--task", "Answer", "--check", CHECK, "--no-review", "--max-cycles", "1", "--json"];
        let run = in_folder(&world, "linked", &args).exits(1).field("run");
        world.sh(&format!("git worktree remove ../linked; cd $VOUCHSAFE_HOME; {loss}"));
        in_folder(&world, resumed_in, &["resume", &run, "--add-cycles", "1"]).exits(0);
        world.vouchsafe(&["land"]).exits(0);
    }
}

#[test]
fn an_attempt_that_stays_private_costs_the_next_task_no_install() {
    let world = project();
    world.config("[limits]\nmax_file_mib = 1\n[project]\nsetup = ['echo >> $NOTES/installs', 'true build']");
    for name in ["a", "b", "c"] {
        let text =
            "---\nrubrics: []\nmax_cycles: 1\n---\n# Add data\n## Acceptance criteria\n- `test -f data`\n";
        world.write(format!("../tasks/{name}.md"), text);
    }
    world.generator(&["yes $VOUCHSAFE_RUN | head -c 1200000 > data"]);
    world.vouchsafe(&["run", "../tasks"]).exits(1);
    assert_eq!(world.turns(), 3);
    // The queue's trial of set-up, the generator's worktree and the checking worktree have one each.
    assert!(world.note("installs").len() <= 3, "{} installs", world.note("installs").len());
}
