use super::*;

const HIDDEN: &str = "test \"$(sh double 21)\" = 42 || { echo 'SECRET: 21 gives 42'; exit 1; }\n";
const HARD_CODED: &str = "echo 'echo 4' > double";
const GENERAL: &str = "echo 'echo $(($1 * 2))' > double";

fn doubling(held_out: &str) -> (World, String) {
    let world = project(&[("double", "echo 0\n"), ("checks/open", "test \"$(sh double 2)\" = 4\n")]);
    world.write("../hidden/checks/unseen", HIDDEN);
    let task =
        contract(&world, "", &format!("- `sh checks/open`\n- `sh checks/unseen`\n  - held_out: {held_out}"));
    (world, task)
}

#[test]
fn the_generator_learns_only_which_criterion_failed() {
    let (world, task) = doubling("`../hidden`");
    // The contract, the files themselves, the frozen inputs, and the logs.
    let look = format!(
        "grep -rlE 'SECRET|base64|held_out' . {0}/task.md {0}/hidden {0}/state >> \"$NOTES/found\"",
        world.root().display()
    );
    world.generator(&[&format!("{HARD_CODED}; echo All tests pass."), &format!("{look}; {GENERAL}")]);
    let ran = world.vouchsafe(&["run", &task, "--json"]).exits(0).says("SECRET");
    let told = world.prompt(2);
    holds(&told, &["The held-out check A2 failed"]);
    assert!(!told.contains("SECRET") && !told.contains("unseen") && !told.contains("hidden"), "{told}");
    assert_eq!((world.turns(), world.note("found")), (2, String::new()));
    assert_eq!(world.git(&["ls-tree", "-r", "--name-only", &ran.field("commit")]), "checks/open\ndouble");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_generator_cannot_read_the_file_that_progress_is_sent_to() {
    let (world, task) = doubling("`../hidden`");
    let output = world.repo().join("nohup.out");
    world.generator(&[HARD_CODED, &format!("cat {output:?} >> \"$NOTES/found\"; {GENERAL}")]);
    let file = fs::File::create(&output).unwrap();
    let status = world.command(&["run", &task]).stdout(file.try_clone().unwrap()).stderr(file).status();
    let shown = fs::read_to_string(output).unwrap();
    assert!(status.unwrap().success() && shown.contains("checks/unseen"), "{shown}");
    assert_eq!((world.turns(), world.note("found")), (2, String::new()));
}

#[test]
fn the_evaluator_does_not_see_the_command_either() {
    let (world, task) = doubling("`../hidden`");
    fs::write(&task, fs::read_to_string(&task).unwrap().replace("[]", "[code-quality]")).unwrap();
    world.approving_evaluator(r#"{"path": "double", "line": 1, "quote": "echo $(($1 * 2))"}"#);
    judge(&world, &[&task], &[("double", "echo $(($1 * 2))\n")]).exits(0);
    assert!(world.note("review").contains("checks/open") && !world.note("review").contains("unseen"));
}

#[test]
fn a_file_or_link_of_the_commits_cannot_take_a_held_out_files_place() {
    let (world, task) = doubling("`../hidden/checks/unseen -> checks/`");
    judge(&world, &[&task], &[("double", "echo 4"), ("checks/unseen", "true")])
        .exits(1)
        .finds("held-out-failed:A2");
    world.sh("mkdir ../elsewhere && cp checks/open ../elsewhere && rm -r checks && ln -s \"$PWD/../elsewhere\" checks");
    judge(&world, &[&task], &[("double", "echo 4")]).exits(1).finds("held-out-failed:A2");
    assert!(!world.root().join("elsewhere/unseen").exists());
}

#[test]
fn the_files_are_frozen_when_the_run_starts() {
    let (world, task) = doubling("`../hidden`");
    world.config("[sandbox]\nmode = \"off\"");
    world.generator(&[&format!("{HARD_CODED}; echo true > {}/hidden/checks/unseen", world.root().display())]);
    world.vouchsafe(&["run", &task, "--json"]).exits(1).finds("held-out-failed");
}

#[test]
fn untracked_files_in_the_checkout_serve_and_stay_out_of_the_candidate() {
    let (world, task) = doubling("`checks/unseen`");
    let ran = judge(&world, &[&task], &[("checks/unseen", HIDDEN), ("double", "echo $(($1 * 2))")]).exits(0);
    assert_eq!(world.git(&["ls-tree", "-r", "--name-only", &ran.field("commit")]), "checks/open\ndouble");
}

#[test]
fn files_that_git_has_ever_tracked_or_that_are_missing_are_refused() {
    let (world, task) = doubling("`checks/unseen`");
    judge(&world, &[&task], &[]).exits(2).says("cannot be read");
    commit(&world, &[("checks/unseen", HIDDEN)]);
    judge(&world, &[&task], &[]).exits(2).says("tracked by git");
    world.sh("git rm -q --cached checks/unseen && git commit -qm Hide");
    judge(&world, &[&task], &[]).exits(2).says("tracked by git");
}
