//! The morning's digest, at the terminal and in a browser.

use std::fs;

use vouchsafe_testkit::{Ran, World, tools};

use crate::{
    answer::{CHECK, project},
    tasks::{add_file, attempt},
};

const SECRET: &str = "hunter2-hunter2-hunter2";

/// One task passes, and one runs out of cycles with a secret in its change and markup in its words.
fn night() -> World {
    let mut world = project();
    world.set_env("DEPLOY_TOKEN", SECRET);
    add_file(&world, "extra");
    let turn =
        format!("echo ${{VOUCHSAFE_CYCLE}}{} {SECRET} > answer.txt; echo '<marquee>'", "0".repeat(200));
    attempt(&world, "answer", "max_cycles: 2", CHECK, &turn).exits(1);
    world
}

#[test]
fn the_digest_names_the_decision_and_holds_the_evidence_without_secrets() {
    let world = night();
    world.vouchsafe(&["digest"]).exits(0).says("1 passed, 1 needs a decision").says("--add-cycles 2");
    let page = fs::read_to_string(world.vouchsafe(&["digest", "--json"]).exits(0).field("html")).unwrap();
    for page in [page, world.vouchsafe(&["report", "--format", "html"]).exits(0).stdout] {
        assert!(
            page.contains("Correction sent for cycle 2") && page.contains("class=\"added\">+2000"),
            "{page}"
        );
        assert!(!page.contains(SECRET) && !page.contains("<marquee>"));
    }
}

#[test]
fn a_queues_digest_names_the_tasks_that_never_started() {
    let world = project();
    let queue = crate::tasks::night(&world);
    for args in [&["digest"][..], &["digest", &queue]] {
        let ran = world.vouchsafe(args).exits(0);
        ran.says("2 passed, 1 needs a decision, 1 without a result")
            .says("wine: held back: it depends on cellar, which was not accepted\n    $ vouchsafe report ")
            .says("1 file, +0 −0");
    }
}

#[test]
fn a_queue_that_ran_out_of_time_says_how_to_go_on() {
    let world = project();
    world.generator(&["sleep 600"]);
    world.vouchsafe(&[
        "run",
        "--task",
        "Wait",
        "--check",
        CHECK,
        "--no-review",
        "--jobs",
        "2",
        "--max-time",
        "1s",
    ]);
    let digest = world.vouchsafe(&["digest", "--json"]).exits(0).json();
    assert!(digest["cut_short"]["command"].as_str().unwrap().ends_with("--max-time 1m"), "{digest}");
    assert!(fs::read_to_string(digest["html"].as_str().unwrap()).unwrap().contains("time ran out"));
}

#[test]
fn a_failed_set_up_shows_its_error_and_a_command_that_works_from_any_folder() {
    let world = project();
    world.write(
        "deep/task.md",
        "---\nrubrics: []\nsetup: ['cat $NOTES/lockfile']\n---\n# Task\n## Done when\n- `true`\n",
    );
    world.generator(&["touch made"]);
    let ran = world.vouchsafe(&["run", "deep/task.md", "--json"]).exits(3).says("Error   cat: ");
    world.vouchsafe(&["digest"]).says("| cat: ");
    world.link("vouchsafe", env!("CARGO_BIN_EXE_vouchsafe").as_ref());
    world.sh(&format!(
        "touch $NOTES/lockfile; cd deep; {}",
        ran.json()["next"][0]["command"].as_str().unwrap()
    ));
}

#[test]
fn a_damaged_run_is_listed_and_hides_no_other() {
    let world = project();
    world.vouchsafe(&["digest"]).exits(0).says("No runs");
    let (damaged, _) = (add_file(&world, "one"), add_file(&world, "two"));
    world.sh(&format!("echo rubbish >> $VOUCHSAFE_HOME/runs/{damaged}/journal.jsonl"));
    world.vouchsafe(&["digest"]).exits(0).says("1 passed, 1 without a result").says("is damaged");
}

#[test]
fn the_digest_covers_the_last_night_however_long_ago() {
    let world = project();
    for (name, time) in [("old", "202001010000"), ("recent", "202001050000")] {
        world.sh(&format!("touch -t {time} $VOUCHSAFE_HOME/runs/{}/journal.jsonl", add_file(&world, name)));
    }
    assert!(!world.vouchsafe(&["digest"]).says("Task recent").stdout.contains("Task old"));
    world.vouchsafe(&["digest", "--since", "1d"]).says("No runs");
}

#[test]
#[ignore = "needs Chromium and Playwright: see .ci/install"]
fn the_page_works_in_a_real_browser() {
    let world = night().with_tools();
    world.vouchsafe(&["digest", "--html", "digest.html"]).exits(0);
    world.write("digest.spec.mjs", include_str!("../browser/digest.spec.mjs"));
    std::os::unix::fs::symlink(tools().join("browser/node_modules"), world.repo().join("node_modules"))
        .unwrap();
    let mut playwright = world.program("playwright");
    playwright
        .args(["test", "--workers=1", "--timeout=120000"])
        .env("CHROMIUM", tools().join("bin/chromium"));
    // Chromium's launcher is a script that needs the system's programs.
    let path = [world.var("PATH").to_str().unwrap(), "/usr/bin", "/bin"].join(":");
    Ran::of(playwright.env("PATH", path)).exits(0).says("6 passed");
}
