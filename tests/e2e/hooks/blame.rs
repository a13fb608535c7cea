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

/// The other branch drops a test with its feature, adds a test, and conflicts in `both`.
fn diverged() -> World {
    let mut world = project();
    world.sh("export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
        git checkout -qb other; echo 7 > answer.txt; git rm -q tests/test_answer.sh
        echo theirs > both; echo 'grep -q theirs both' > tests/test_theirs.sh; git add .; git commit -qm Other
        git checkout -q main; echo ours > both; git add .; git commit -qm Ours");
    world.set_env("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z");
    prompt(&world);
    world
}

#[test]
fn in_a_merge_with_conflicts_only_the_resolution_is_the_agents() {
    let world = diverged();
    holds(&stop_after(&world, "git merge -q other || echo ours > both"), &["block: ", CHECK]);
    holds(&stop_after(&world, "rm tests/test_theirs.sh"), &["block: ", "Restore the test"]);
    holds(&stop_after(&world, "git checkout tests/test_theirs.sh; echo ours theirs > both"), &[PASSED]);
    holds(&stop_after(&world, "echo more >> both; git commit -qam Merge"), &[PASSED]);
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
    world.write("test_value.py", "import value\ndef test_older(): assert value.N == 2\n");
    world.write("test_other.py", "def test_other(): pass\n");
    world.commit("Start");
    let with_check = |check: &str| {
        world.vouchsafe(&["hook", "install", "claude", "--check", check]).exits(0);
        prompt(&world);
    };
    with_check("pytest");
    let adds_one = "echo 'N = 1' > value.py; echo 'def test_new(): assert 0' > test_new.py";
    holds(&stop_after(&world, adds_one), &["block: ", "test_new"]);
    holds(&stop_after(&world, "rm test_new.py"), &["tell: vouchsafe: NOT CHECKED", "test_older"]);

    world.sh("echo 'N = 2' > value.py; touch unformatted");
    with_check("pytest && test ! -e unformatted");
    holds(&stop_after(&world, "echo x > more"), &["tell: vouchsafe: NOT CHECKED"]);
    holds(&stop_after(&world, "echo 'N = 33' > value.py"), &["block: ", "test_older"]);

    world.sh("rm unformatted");
    prompt(&world);
    holds(&stop_after(&world, "touch unformatted"), &["block: "]);
    holds(&stop_after(&world, "echo 'N = 2' > value.py"), &["block: "]);
}
