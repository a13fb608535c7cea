//! `land` moves a branch only to a combination that was checked, and harms nothing when it cannot.

use vouchsafe_testkit::{Ran, World};

use crate::{
    answer::{CHECK, FIX, project},
    tasks::{add_file, attempt, pass},
};

/// All that `land` could disturb.
fn picture(world: &World) -> String {
    world.sh("git for-each-ref refs/heads; git status --porcelain --ignored; git diff; git diff --cached; git stash list")
}

#[track_caller]
fn refused(world: &World, args: &[&str]) -> Ran {
    let before = picture(world);
    let ran = world.vouchsafe(&[&["land"], args].concat()).exits(1);
    assert_eq!(picture(world), before);
    ran
}

#[test]
fn work_lands_on_the_branch_as_it_now_is_beside_uncommitted_changes() {
    let world = project();
    let run = pass(&world, "answer", CHECK, FIX);
    world.write("notes.txt", "one\n");
    world.commit("Meanwhile");
    world.sh("echo two > notes.txt; echo staged > staged.txt; git add staged.txt");
    world.vouchsafe(&["land"]).exits(0).says("Landed on main");
    assert_eq!(world.sh("git log --format=%s; cat answer.txt"), "Task answer\nMeanwhile\nStart\n42");
    assert_eq!(world.git(&["status", "--porcelain"]), " M notes.txt\nA  staged.txt");
    assert_eq!(world.vouchsafe(&["report", "--json"]).field("landed_on"), "main");
    world.vouchsafe(&["land", &run]).exits(0).says("Already on main");
    assert_eq!(std::fs::read_dir(world.state().join("work")).unwrap().count(), 1, "only the pool is left");
}

#[test]
fn on_an_unmoved_branch_the_very_commit_that_passed_lands() {
    let world = project();
    let passed = attempt(&world, "answer", "", CHECK, FIX).exits(0);
    world.sh("git switch -qc elsewhere");
    assert_eq!(world.vouchsafe(&["land", "--onto", "main", "--json"]).exits(0).field("result"), "landed");
    assert_eq!(world.git(&["rev-parse", "main"]), passed.field("commit"));
    assert_eq!(world.sh("cat answer.txt"), "41");
}

#[test]
fn a_branch_in_a_linked_worktree_moves_with_its_files() {
    let world = project();
    pass(&world, "answer", CHECK, FIX);
    world.sh("git worktree add -q ../linked -b side");
    world.vouchsafe(&["land", "--onto", "side"]).exits(0);
    assert_eq!(world.sh("cd ../linked; git status --porcelain; cat answer.txt"), "42");
}

#[test]
fn uncommitted_work_is_never_overwritten() {
    let world = project();
    pass(&world, "answer", CHECK, "echo 42 > answer.txt; echo new > new.txt");
    for (mess, undo) in [
        ("echo mine > answer.txt", "git checkout -q answer.txt"),
        ("echo mine > new.txt", "true"),
        ("echo new.txt > .git/info/exclude", "test $(cat new.txt) = mine"),
    ] {
        world.sh(&format!("mkdir -p .git/info; {mess}"));
        refused(&world, &[]).says("would overwrite uncommitted work");
        world.sh(undo);
    }
}

#[test]
fn a_branch_that_moves_during_the_checks_is_left_alone() {
    let world = project();
    world.config("[sandbox]\nmode = \"off\"");
    let meddle = format!("git -C {} commit -q --allow-empty -m Meddling", world.repo().display());
    pass(&world, "answer", &format!("if test -f $NOTES/meddle; then {meddle}; fi; {CHECK}"), FIX);
    world.sh("touch $NOTES/meddle");
    world.vouchsafe(&["land"]).exits(1).says("main moved while the checks ran");
    assert_eq!(world.sh("git show main:answer.txt"), "41");
}

#[test]
fn a_conflict_changes_nothing_and_can_go_back_to_the_generator() {
    let world = project();
    let run = pass(&world, "answer", CHECK, FIX);
    world.write("answer.txt", "forty-one\n");
    world.commit("Spell it out");
    refused(&world, &[]).says("conflicts with main in answer.txt").says(&format!("land {run} --send-back"));

    world.generator(&["cp answer.txt $NOTES/found; printf 'forty-one\\n42\\n' > answer.txt"]);
    world.vouchsafe(&["land", "--send-back"]).exits(1).says("PASS");
    assert!(world.note("found").contains("forty-one\n=======\n42"), "{}", world.note("found"));
    assert!(world.prompt(1).contains("Resolve the conflicts in:\n```\nanswer.txt"));
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.sh("cat answer.txt"), "forty-one\n42");
}

#[test]
fn work_that_passes_alone_and_fails_together_does_not_land() {
    let world = project();
    let lonely = pass(&world, "lonely", "test -f lonely && test ! -f crowd", "touch lonely");
    let (crowd, other) = (add_file(&world, "crowd"), add_file(&world, "other"));
    refused(&world, &[&lonely, &crowd]).says("the checks of `lonely` fail");

    world.generator(&["test -f crowd && touch $NOTES/seeded"]);
    let ran = world.vouchsafe(&["land", "--passed", "--send-back"]).exits(1);
    ran.says("Not landed: Task crowd").says(&format!("Task other ({other})"));
    assert_eq!(world.git(&["ls-files"]), "answer.txt\nlonely\nother");
    assert!(world.notes().join("seeded").exists());
    assert!(world.prompt(1).contains("LANDED1: `test -f lonely && test ! -f crowd`"), "{}", world.prompt(1));
}

#[test]
fn dependencies_land_first_and_hold_back_what_needs_them() {
    let world = project();
    add_file(&world, "walls");
    world.sh("git switch -q --detach vouchsafe/walls");
    let roof = attempt(&world, "roof", "depends_on: [walls]", "cat walls roof", "touch roof");
    world.sh("git switch -q main");
    let roof = roof.exits(0).field("run");
    refused(&world, &[&roof]).says("depends on `walls`, which has not landed");
    world.commit("Meanwhile");
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.git(&["log", "--format=%s"]), "Task roof\nTask walls\nMeanwhile\nStart");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("No accepted work");
}

#[test]
fn work_for_another_branch_lands_only_by_name() {
    let world = project();
    world.sh("git switch -qc feature; echo draft > draft; git add draft; git commit -qm Draft");
    let run = add_file(&world, "extra");
    world.sh("git switch -q main");
    refused(&world, &["--passed"]).says("started from commits that main does not have");
    world.vouchsafe(&["land", &run]).exits(0);
    assert_eq!(world.git(&["ls-files"]), "answer.txt\nextra");
}

#[test]
fn only_accepted_work_lands_and_only_on_a_branch() {
    let world = project();
    attempt(&world, "answer", "max_cycles: 1", CHECK, "echo 7 > answer.txt").exits(1);
    refused(&world, &[]).says("has not passed");
    add_file(&world, "extra");
    world.vouchsafe(&["land", "--onto", "mian"]).exits(2).says("there is no branch `mian`");
    world.sh("git switch -q --detach");
    world.vouchsafe(&["land"]).exits(2).says("--onto");
}

#[test]
fn work_may_not_break_what_landed_after_it_began() {
    let world = project();
    let lonely = pass(&world, "lonely", "test -f lonely && test ! -f crowd", "touch lonely");
    let crowd = add_file(&world, "crowd");
    world.vouchsafe(&["land", &lonely]).exits(0);
    refused(&world, &[&crowd]).says("the checks of `lonely` fail");

    // Checks that the branch itself no longer meets hold nothing back.
    world.sh("git rm -q lonely; git commit -qm Retire");
    world.vouchsafe(&["land", &crowd]).exits(0);
}

#[test]
fn a_later_task_may_replace_what_an_earlier_one_did() {
    let world = project();
    pass(&world, "answer", CHECK, FIX);
    world.vouchsafe(&["land"]).exits(0);
    pass(&world, "more", "grep -qx 43 answer.txt", "echo 43 > answer.txt");
    world.commit("Meanwhile");
    world.vouchsafe(&["land"]).exits(0);
}

#[test]
fn what_a_person_overruled_does_not_stop_the_landing_but_a_new_failure_does() {
    let world = project();
    world.generator(&["echo 7 > answer.txt"]);
    crate::answer::run(&world, &["--check", "test ! -f poison", "--max-cycles", "1"]).exits(1);
    world.vouchsafe(&["resume", "--overrule", "all", "--reason", "7 will do"]);
    world.vouchsafe(&["digest"]).says("1 accepted by a person").says("land --passed");
    world.sh("touch poison; git add poison; git commit -qm Poison");
    refused(&world, &[]).says("poison");
    world.sh("git rm -q poison; git commit -qm Cure");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("accepted by a person");
    world.vouchsafe(&["verify", "--receipt"]).exits(1).says("accepted by a person");
}

#[test]
fn work_that_was_merged_by_hand_stops_waiting() {
    let world = project();
    add_file(&world, "extra");
    world.sh("git merge -q --squash vouchsafe/extra; git commit -qm Squashed");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("Already on main");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("No accepted work");
    world.vouchsafe(&["clean"]).says("the branch vouchsafe/extra");
}

#[test]
fn a_queue_lands_in_dependency_order_and_the_rest_is_listed() {
    let world = project();
    let stray = add_file(&world, "stray");
    let queue = crate::tasks::night(&world);
    world.commit("Meanwhile");
    let ran = world.vouchsafe(&["land", &queue]).exits(0);
    ran.says("Task cellar");
    assert_eq!(world.git(&["log", "-3", "--format=%s"]), "Task roof\nTask walls\nMeanwhile");
    world.vouchsafe(&["land", "--passed"]).exits(0).says(&stray).says("Task cellar");
}

#[test]
fn a_landed_check_still_holds_when_another_of_its_contract_is_retired() {
    let world = project();
    world.generator(&["touch lonely"]);
    let lonely =
        crate::answer::run_checking(&world, "test -f lonely", &["--check", "test ! -f crowd"]).exits(0);
    let crowd = add_file(&world, "crowd");
    world.vouchsafe(&["land", &lonely.field("run")]).exits(0);
    world.sh("git rm -q lonely; git commit -qm Retire");
    refused(&world, &[&crowd]).says("test ! -f crowd");
}

#[test]
fn what_the_user_decided_when_resuming_holds_for_landing_and_sending_back() {
    let world = project();
    let suite = "printf '1..2\\nok 1 - a\\nok 2 - b%s\\n' \"$(cat skip)\" > results.tap";
    world.write("skip", "");
    world.write("task.md", format!("---\nrubrics: []\nmax_cycles: 1\n---\n# Skip\n## Acceptance criteria\n- `{suite}`\n  - test_report: results.tap\n"));
    world.commit("Add a suite");
    world.generator(&["echo ' # SKIP' > skip; echo 42 > answer.txt"]);
    world.vouchsafe(&["run", "task.md", "--json"]).exits(1).finds("test-skipped");
    world.agent("later", "echo 42 > answer.txt; echo Done.");
    world.vouchsafe(&["resume", "--may-change-tests", "b", "--generator", "later"]).exits(0);
    world.write("answer.txt", "forty-one\n");
    world.commit("Conflict");
    world.vouchsafe(&["land", "--send-back"]).exits(1).says("PASS");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("Landed on main");
}

#[test]
fn a_run_that_fails_after_feedback_names_the_branch_that_passed() {
    let world = project();
    attempt(&world, "answer", "max_cycles: 1", CHECK, FIX).exits(0);
    world.generator(&["echo 7 > answer.txt"]);
    world.vouchsafe(&["resume", "--feedback", "More"]).exits(1);
    refused(&world, &[]).says("before it was reopened is on vouchsafe/answer");
}
