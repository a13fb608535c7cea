//! Worktrees go when the work is safe, and unlanded work only on request.

use vouchsafe_testkit::World;

use crate::{
    answer::{CHECK, project},
    tasks::{add_file, attempt},
};

fn branches(world: &World) -> String {
    world.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads"])
}

#[test]
fn clean_shows_first_and_keeps_unlanded_work() {
    let world = project();
    let failed = attempt(&world, "answer", "max_cycles: 1", CHECK, "echo 7 > answer.txt").exits(1);
    let (landed, waiting) = (add_file(&world, "landed"), add_file(&world, "waiting"));
    let work = |run: &str| world.state().join("work").join(run);
    assert!(!work(&waiting).exists(), "an accepted run's worktrees go at once");
    world.vouchsafe(&["land", &landed]).exits(0);

    let listing = || world.sh("find $VOUCHSAFE_HOME | sort; git for-each-ref");
    let before = listing();
    world.vouchsafe(&["clean"]).exits(0).says("would free").says("work of 2 runs is kept");
    world
        .vouchsafe(&["clean", "--yes", "--unlanded", "--older-than", "1d"])
        .exits(0)
        .says("Nothing to remove");
    assert_eq!(listing(), before);

    world.vouchsafe(&["clean", "--yes"]).exits(0).says("Freed");
    assert_eq!(branches(&world), "main\nvouchsafe/waiting");
    world.vouchsafe(&["report", &landed]).exits(0).says("# PASS");
    let run = failed.field("run");
    assert!(!work(&run).join("check").exists() && work(&run).join("generator/answer.txt").exists());
    world.generator(&["grep -qx 7 answer.txt && echo 42 > answer.txt"]);
    world.vouchsafe(&["resume", &run, "--add-cycles", "1"]).exits(0);
}

#[test]
fn unlanded_work_goes_on_request_but_not_a_branch_that_the_user_took_up() {
    let world = project();
    for name in ["dropped", "extended", "open"] {
        add_file(&world, name);
    }
    world.sh(
        "git switch -q vouchsafe/extended; git commit -q --allow-empty -m Mine; git switch -q vouchsafe/open",
    );
    world.vouchsafe(&["clean", "--unlanded", "--yes"]).exits(0).says("NOT landed");
    assert_eq!(branches(&world), "main\nvouchsafe/extended\nvouchsafe/open");
    assert_eq!(world.sh("git for-each-ref refs/vouchsafe; ls $VOUCHSAFE_HOME/runs"), "");
}

#[test]
fn work_that_was_landed_and_then_undone_counts_as_unlanded() {
    let world = project();
    add_file(&world, "extra");
    world.vouchsafe(&["land"]).exits(0);
    world.git(&["reset", "-q", "--hard", "HEAD~"]);
    world.vouchsafe(&["clean", "--yes"]).exits(0).says("work of 1 run is kept");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("Landed and then undone");
    world.vouchsafe(&["land"]).exits(0).says("Landed");
}

#[test]
fn a_running_run_is_left_alone() {
    let world = project();
    world.generator(&[
        "touch $NOTES/began; until test -f $NOTES/go; do sleep 0.05; done; echo 42 > answer.txt",
    ]);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| crate::answer::run(&world, &[]));
        vouchsafe_testkit::wait_until("the turn begins", || world.notes().join("began").exists());
        let cleaned = world.vouchsafe(&["clean", "--unlanded", "--yes"]);
        world.sh("touch $NOTES/go");
        cleaned.exits(0).says("still running");
        running.join().unwrap().exits(0);
    });
}

#[test]
fn a_queue_goes_only_with_its_unlanded_work() {
    let world = project();
    let (queue, stray) = (crate::tasks::night(&world), add_file(&world, "stray"));
    world.vouchsafe(&["clean", "--yes"]).exits(0);
    world.vouchsafe(&["digest", &queue]).exits(0).says("2 passed");
    world.vouchsafe(&["clean", &queue, "--unlanded", "--yes"]).exits(0).says("cannot be resumed");
    assert_eq!(world.sh("ls $VOUCHSAFE_HOME/queues; ls $VOUCHSAFE_HOME/runs"), stray);
    world.vouchsafe(&["status"]).exits(0);
}

#[test]
fn a_landed_run_takes_feedback_after_clean_and_gc() {
    let world = project();
    let suite = "printf '1..1\\nok 1 - a\\n' > results.tap; grep -qx 42 answer.txt";
    world.write("../task.md", format!("---\nrubrics: []\n---\n# Answer\n## Acceptance criteria\n- `{suite}`\n  - test_report: results.tap\n"));
    world.generator(&["echo 42 > answer.txt", "grep -qx 42 answer.txt && touch more"]);
    world.vouchsafe(&["run", "../task.md"]).exits(0);
    world.commit("Meanwhile");
    world.vouchsafe(&["land"]).exits(0);
    world.vouchsafe(&["clean", "--yes"]).exits(0).says("Freed");
    world.vouchsafe(&["clean"]).exits(0).says("Nothing to remove");
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    world.vouchsafe(&["resume", "--feedback", "Add more"]).exits(0);
    world.vouchsafe(&["land"]).exits(0);
    assert_eq!(world.sh("git ls-files; git fsck --no-dangling"), "answer.txt\nmore");
}

#[test]
fn caches_go_once_no_run_needs_them() {
    let world = project();
    attempt(&world, "answer", "max_cycles: 1", CHECK, "echo 7 > answer.txt").exits(1);
    world.sh("cd $VOUCHSAFE_HOME/caches/*; touch package");
    let cached = || world.sh("find $VOUCHSAFE_HOME/caches -name package");
    world.vouchsafe(&["clean", "--yes"]).exits(0);
    assert_ne!(cached(), "");
    world.sh("rm -rf .git");
    world.vouchsafe(&["clean", "--all", "--unlanded", "--yes"]).exits(0).says("package caches");
    assert_eq!(world.sh("cd $VOUCHSAFE_HOME; find . -type f ! -path './locks/*'"), "");
}

#[test]
fn what_a_dry_run_made_goes_only_once_it_is_dead() {
    let world = project();
    world.generator(&["true"]);
    world.config("[project]\nsetup = [\"touch $NOTES/began; sleep 600\"]");
    let args = ["run", "--task", "Answer", "--check", CHECK, "--no-review", "--dry-run"];
    let mut dry_run = world.command(&args).spawn().unwrap();
    vouchsafe_testkit::wait_until("set-up begins", || world.notes().join("began").exists());
    let while_alive = world.vouchsafe(&["clean", "--yes"]);
    dry_run.kill().and_then(|()| dry_run.wait()).unwrap();
    while_alive.exits(0).says("Nothing to remove");
    world.vouchsafe(&["clean", "--yes"]).exits(0).says("was killed");
    assert_eq!(world.sh("ls $VOUCHSAFE_HOME/work; ls $TMPDIR/vs-*"), "");
}

#[test]
fn everything_that_was_written_can_go() {
    let world = project();
    crate::tasks::night(&world);
    world.vouchsafe(&["land", "--passed"]).exits(0);
    world.vouchsafe(&["clean", "--everything", "--yes"]).exits(0);
    assert_eq!(world.sh("cd $VOUCHSAFE_HOME; find . -type f ! -path './locks/*'"), "");
    assert_eq!(world.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main\nrefs/notes/vouchsafe");
}

#[test]
fn a_landed_run_goes_with_its_earlier_branches_and_the_files_that_stayed_out() {
    let world = project();
    world.write(".gitignore", "*.local\n");
    world.commit("Ignore");
    let turn = "echo more >> extra; echo mine > my.local";
    let run = attempt(&world, "extra", "", "test -f extra", turn).exits(0).field("run");
    world.generator(&[turn, turn]);
    world.vouchsafe(&["resume", &run, "--feedback", "Add more"]).exits(0);
    let left_out = world.state().join("runs").join(&run).join("left-out");
    world.vouchsafe(&["clean", "--yes"]).exits(0);
    assert_eq!(branches(&world), "main\nvouchsafe/extra\nvouchsafe/extra-2");
    assert!(left_out.join("my.local").exists());

    world.vouchsafe(&["land"]).exits(0);
    world.vouchsafe(&["clean", "--yes"]).exits(0).says("stayed out of its commit");
    assert_eq!(branches(&world), "main");
    assert!(!left_out.exists());
}

#[test]
fn a_queues_debug_log_goes_once_no_run_of_it_is_unlanded() {
    let world = project();
    let queue = crate::tasks::night(&world);
    let log = world.state().join("queues").join(&queue).join("debug.log");
    world.vouchsafe(&["land", "--passed"]).exits(0);
    world.vouchsafe(&["clean", "--yes"]).exits(0);
    assert!(log.exists());

    world.generator(&["touch cellar", "touch cellar"]);
    let failed = world.sh("cd $VOUCHSAFE_HOME/runs; dirname $(grep -l '^# .*Task cellar' */report.md)");
    world.vouchsafe(&["resume", &failed, "--add-cycles", "1"]).exits(0);
    world.vouchsafe(&["land", &failed]).exits(0);
    world.vouchsafe(&["clean", "--yes"]).exits(0).says("debug logs");
    assert!(!log.exists());
    world.vouchsafe(&["digest", &queue]).exits(0);
}
