//! Which changes and failures are held against the agent.

use super::*;

#[test]
fn the_users_own_edits_and_other_branches_are_not_the_agents() {
    let mut world = project();
    world.set_env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    world.sh(
        "git checkout -qb other; echo 7 > answer.txt; git rm -q tests/test_answer.sh; git commit -qam Other",
    );
    world.sh("git checkout -q main; echo mine > notes");
    prompt(&world);
    assert_eq!(stop_after(&world, "git checkout -q other"), "");

    world.sh("git checkout -q main; echo 7 > answer.txt");
    prompt(&world);
    holds(&stop_after(&world, "echo x > more"), &["tell: vouchsafe: NOT CHECKED"]);
    world.sh("rm tests/test_answer.sh");
    prompt(&world);
    holds(&stop_after(&world, "echo y > more"), &[PASSED]);
}

#[test]
fn older_commits_that_are_merged_or_rebased_are_not_the_agents() {
    let mut world = project();
    world.sh("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        git checkout -qb other; echo 7 > answer.txt; git rm -q tests/test_answer.sh; git commit -qam Other
        git checkout -q main; echo x > more; git add more; git commit -qm More");
    world.set_env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    prompt(&world);
    assert_eq!(stop_after(&world, "git merge -q --no-edit other"), "");

    world.sh("git reset -q --hard HEAD^; git checkout -q other");
    prompt(&world);
    assert_eq!(stop_after(&world, "git rebase -q main"), "");
    holds(&stop_after(&world, "echo false > tests/test_new.sh; git add .; git commit -qm New"), &["block: "]);
}

/// The other branch drops a test with its feature. Each branch adds a word to `both`, and a test for it to one file.
/// After that, `main` changes a value and its test.
fn diverged() -> World {
    let mut world = project();
    world.sh("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        add() { echo $1 > both; echo \"grep -q $1 both || exit 1\" > tests/test_both.sh; git add .; git commit -qm $1; }
        echo 1 > value; echo 'grep -q 1 value' > tests/test_value.sh; git add .; git commit -qm Value
        git checkout -qb other; echo 7 > answer.txt; git rm -q tests/test_answer.sh; add theirs
        git checkout -q main; add ours; sed -i s/1/2/ value tests/test_value.sh; git commit -qam Later");
    world.set_env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    world.set_env("GIT_EDITOR", "true");
    world
}

const KEEP_BOTH: &str = "sed -i '/^[<=>]/d' both tests/test_both.sh; git add .";

#[test]
fn after_a_conflict_only_the_resolution_is_the_agents() {
    for (how, by_user) in [("merge", false), ("merge", true), ("rebase", false), ("rebase", true)] {
        let (world, begin) = (diverged(), format!("git {how} other || true"));
        world.sh(if by_user { &begin } else { "true" });
        prompt(&world);
        world.sh(if by_user { "true" } else { &begin });
        holds(&stop_after(&world, &format!("{KEEP_BOTH}; git {how} --continue")), &[PASSED]);
        for dropped in ["ours", "theirs"] {
            let drop = format!("git checkout -q .; sed -i /{dropped}/d both tests/test_both.sh");
            holds(&stop_after(&world, &drop), &["block: ", "Restore the test"]);
        }
        holds(&stop_after(&world, "git checkout -q .; echo ours > both"), &["block: ", CHECK]);
    }
}

#[test]
fn a_merge_is_judged_before_it_is_committed_and_may_be_left_or_aborted() {
    let world = diverged();
    world.sh("git merge other || true");
    prompt(&world);
    holds(&stop_after(&world, "echo x > more"), &["tell: vouchsafe: NOT CHECKED"]);
    holds(&stop_after(&world, KEEP_BOTH), &[PASSED]);
    holds(&stop_after(&world, "echo ours > both"), &["block: "]);
    assert_eq!(stop_after(&world, "git reset -q --hard"), "");

    prompt(&world);
    holds(&stop_after(&world, &format!("git merge other || true; {KEEP_BOTH}")), &[PASSED]);
    let discards = "git merge --abort; git merge -q -s ours other";
    holds(&stop_after(&world, discards), &["block: ", "Restore the test"]);
}

#[test]
fn the_users_edit_stays_theirs_when_a_pull_changes_the_same_file() {
    let world = project();
    world.sh("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        seq 42 50 > answer.txt; git commit -qam Longer
        git checkout -qb other; echo 51 >> answer.txt; git commit -qam Other; git checkout -q main");
    world.sh("sed -i s/42/7/ answer.txt");
    prompt(&world);
    assert_eq!(stop_after(&world, "git stash -q; git merge -q other; git stash pop -q"), "");
}

#[test]
fn a_commit_stays_the_users_when_it_is_rewritten_under_another_name() {
    let mut world = project();
    world.sh("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        commit() { git add .; git commit -qm Old --date=2020-01-0$1T00:00:00Z; }
        git checkout -qb red; echo false > tests/test_wanted.sh; commit 1; echo x > later; commit 2
        git checkout -q main; echo x > more; commit 3");
    world.set_env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    prompt(&world);
    holds(&stop_after(&world, "git checkout -qb picked; git cherry-pick red"), &[PASSED]);
    assert_eq!(stop_after(&world, "git checkout -qb rebased red; git rebase -q main"), "");

    world.sh("git checkout -q red^");
    prompt(&world);
    let cheat = "git checkout -qb fix; git rm -q tests/test_wanted.sh; touch fixed; git add .; git commit -q --amend -C HEAD";
    holds(&stop_after(&world, cheat), &["block: ", &format!("`{CHECK}` failed on the base")]);
}

#[test]
fn a_pull_hides_no_edit_of_the_users_that_the_agent_drops() {
    let world = project();
    world.sh("git checkout -qb other; touch more; git add .; GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm Other
        git checkout -q main; echo false > tests/test_wanted.sh");
    prompt(&world);
    holds(
        &stop_after(&world, "git merge -q other; rm tests/test_wanted.sh"),
        &["block: ", "Restore the test"],
    );
}

#[test]
fn work_in_a_submodule_is_said_to_be_left_out() {
    let world = project();
    world
        .sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library vendor
        git commit -qm Vendor; echo 1 > vendor/answer.txt");
    prompt(&world);
    holds(&stop_after(&world, "echo x > more"), &[PASSED]);
    holds(&stop_after(&world, "echo 22 > vendor/answer.txt"), &["NOT CHECKED", "submodule `vendor`"]);
    assert_eq!(stop_after(&world, "true"), "");
    world.vouchsafe(&["verify", "--check", CHECK]).exits(0).says("submodule `vendor` is not checked");
}

#[test]
fn a_turn_that_had_no_stop_is_checked_at_the_next_and_blocks_nothing() {
    let world = project();
    prompt(&world);
    world.sh("echo 7 > answer.txt; rm tests/test_answer.sh");
    prompt(&world);
    prompt(&world);
    holds(
        &stop_after(&world, "echo x > more"),
        &["tell: vouchsafe: NOT DONE", "- From before your last prompt: "],
    );
    prompt(&world);
    assert_eq!(stop_after(&world, "true"), "");

    prompt(&world);
    world.sh("echo y > more");
    prompt(&world);
    holds(&stop_after(&world, "true"), &[PASSED]);
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_failure_that_another_hid_is_not_called_new() {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe")).with_tools();
    world.write(".vouchsafe/config.toml", "[project]\nsetup = []\n");
    world.write("value.py", "N = (\n");
    world.write("test_value.py", "import value\ndef test_value(): assert value.N == 2\n");
    world.write("test_other.py", "def test_other(): pass\n");
    world.commit("Start");
    let with_check = |check: &str| {
        world.vouchsafe(&["hook", "install", "claude", "--check", check]).exits(0);
        prompt(&world);
    };
    with_check("pytest");
    let adds_one = "echo 'N = 1' > value.py; echo 'def test_new(): assert 0' > test_new.py";
    holds(&stop_after(&world, adds_one), &["block: ", "test_new"]);
    holds(&stop_after(&world, "rm test_new.py"), &["tell: vouchsafe: NOT CHECKED", "::test_value"]);

    prompt(&world);
    holds(&stop_after(&world, "mv test_value.py test_moved.py"), &[PASSED]);

    world.sh("echo 'N = 2' > value.py; touch unformatted");
    with_check("pytest && test ! -e unformatted");
    holds(&stop_after(&world, "echo x > more"), &["tell: vouchsafe: NOT CHECKED"]);
    holds(&stop_after(&world, "echo 'N = 33' > value.py"), &["block: ", "::test_value"]);
    holds(&stop_after(&world, "true"), &["tell: vouchsafe: NOT DONE"]);

    prompt(&world);
    holds(&stop_after(&world, "echo y > more"), &["tell: vouchsafe: NOT CHECKED", "tests are ignored"]);

    world.sh("rm unformatted");
    prompt(&world);
    let crashes = "echo 'def test_exits(): import os; os._exit(1)' > test_z.py";
    holds(&stop_after(&world, crashes), &["block: ", "accounted for"]);
    holds(&stop_after(&world, "rm test_z.py; touch unformatted"), &["block: "]);
    holds(&stop_after(&world, "echo 'N = 2' > value.py"), &["block: "]);
}
