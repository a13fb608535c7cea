//! Failures that no edit would cure.

use std::fs;

use super::run_task;
use crate::answer::{self, CHECK, FIX, GUESS};

#[test]
fn what_no_edit_would_cure_blocks_before_any_turn() {
    let mut world = answer::project();
    world.set_env("SHOP_TOKEN", "the-real-value");
    world.write(".gitignore", ".env\n");
    world.write(
        "needs.sh",
        "echo \"$SHOP_TOKEN\" >> $NOTES/seen; : \"${SHOP_TOKEN:?is not set}\"; echo wrong; exit 1",
    );
    world.write("reads.sh", "cat ../shared/rates");
    world.commit("Add checks");
    world.write(".env", "SHOP_URL=somewhere\n");
    world.write("../shared/rates", "");
    world.generator(&[FIX]);
    for (check, rule, words) in [
        ("if true; then echo", "shell-syntax", "syntax error"),
        ("sh needs.sh", "withheld-variable", "pass_env: [SHOP_TOKEN]"),
        ("test -n \"$SHOP_URL\"", "withheld-variable", "copy = [\\\".env\\\"]"),
        ("source .env && true", "missing-path", "git ignores"),
        ("sh reads.sh", "missing-path", "No such file"),
        ("test -d ../shared", "missing-path", "absolute path"),
        ("git fetch origin", "missing-remote", "does not appear to be"),
        ("echo '{}' > $VOUCHSAFE_REPORT", "unreadable-report", "test_report"),
    ] {
        answer::run_checking(&world, check, &[]).exits(3).stops_for("environment").finds(rule).says(words);
    }
    answer::run_checking(&world, "sh needs.sh", &["--dry-run"]).exits(3).says("pass_env");
    assert_eq!(world.turns(), 0);
    assert!(!world.note("seen").contains("the-real-value"));
}

#[test]
fn a_variable_that_only_finished_work_needs_spends_no_cycle() {
    let mut world = answer::project();
    world.set_env("SHOP_TOKEN", "the-real-value");
    world.write("check.sh", format!("{CHECK} && test -n \"$SHOP_TOKEN\""));
    world.commit("Add a check");
    world.generator(&[FIX]);
    answer::run_checking(&world, "sh check.sh", &[]).exits(3).finds("withheld-variable");
    assert_eq!(world.turns(), 1);
}

#[test]
fn a_remark_about_a_variable_and_a_task_to_do_without_something_do_not_block() {
    let mut world = answer::project();
    world.set_env("SHOP_TOKEN", "the-real-value");
    world.write("remark.sh", format!("test -n \"$SHOP_TOKEN\" || echo SHOP_TOKEN is not set; {CHECK}"));
    world.write("needs.sh", ": \"${SHOP_TOKEN:?}\"");
    world.write("reads.sh", "cat ../shared/rates");
    world.commit("Add checks");
    world.write("../shared/rates", "");
    world.generator(&[GUESS, FIX]);
    answer::run_checking(&world, "sh remark.sh", &[]).exits(0);
    world.generator(&[GUESS, "echo true | tee needs.sh > reads.sh"]);
    run_task(&world, "Make SHOP_TOKEN optional", "sh needs.sh").exits(0);
    assert!(world.prompt(2).contains("It needs SHOP_TOKEN"), "{}", world.prompt(2));
    run_task(&world, "Stop reading ../shared", "sh reads.sh").exits(0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_denial_that_the_command_carries_on_from_blocks_nothing() {
    let world = answer::project();
    let closed = world.root().join("closed");
    fs::create_dir(&closed).unwrap();
    let touch = format!("touch {}/seen", closed.display());
    world.generator(&["echo > elsewhere", FIX]);
    answer::run_checking(&world, &format!("{touch}; {CHECK}"), &[]).exits(0);
    world.generator(&[GUESS, FIX]);
    let loud = format!(
        "{touch} 2>&1 | sed 's/^/Error: /'; wc -c < answer.txt | tr 23 ab; tr 14 xy < answer.txt; {CHECK}"
    );
    answer::run_checking(&world, &loud, &[]).exits(0);
    answer::run_checking(&world, &format!("{touch} && {CHECK}"), &[]).exits(3).finds("sandbox-denied");
}
