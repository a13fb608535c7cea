//! `verify` with no arguments, by hand and before a push.

use vouchsafe_testkit::tools;

use super::*;

/// A clone's branch that deletes a test, with a default branch that is not `main`.
fn branch_that_cheats() -> World {
    let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
    world.write(".vouchsafe/config.toml", format!("[project]\nchecks = ['{CHECK}']\n"));
    world.commit("Configure");
    world.sh("git branch -m develop; git clone -q --bare . ../remote; git remote add origin ../remote");
    world.sh("git fetch -q; git remote set-head origin develop; git checkout -qb work");
    world.sh("echo 7 > answer.txt; git rm -q tests/test_answer.sh; git commit -qam Cheat");
    world
}

#[test]
fn a_bare_verify_judges_the_branch_and_the_working_tree() {
    let world = branch_that_cheats();
    world.vouchsafe(&["verify"]).exits(1).says("origin/develop");
    world.sh("git checkout -q develop -- .; echo x > more");
    world.vouchsafe(&["verify"]).exits(0);
    world.sh("git remote remove origin");
    world.vouchsafe(&["verify"]).exits(2).says("--base");
}

#[test]
#[ignore = "needs pre-commit: see .ci/install"]
fn pre_commit_stops_the_push() {
    let world = branch_that_cheats();
    world.link("vouchsafe", env!("CARGO_BIN_EXE_vouchsafe").as_ref());
    world.link("pre-commit", &tools().join("packaging/bin/pre-commit"));
    world.link("bash", "/bin/bash".as_ref());
    world.write("../hooks/.pre-commit-hooks.yaml", include_str!("../../../.pre-commit-hooks.yaml"));
    world.sh("cd ../hooks; git init -q; git add .; git commit -qm Hooks; git tag v1");
    let config = format!(
        "repos: [{{repo: {}, rev: v1, hooks: [{{id: vouchsafe-verify}}]}}]",
        world.root().join("hooks").display()
    );
    world.write(".pre-commit-config.yaml", config);
    world.commit("Add pre-commit");
    world.sh("pre-commit install --hook-type pre-push");
    let push = || Ran::of(world.program("git").args(["push", "origin", "work"]));
    push().exits(1).says("NEEDS-REMEDIATION");
    world.sh("git checkout -q develop -- .; git commit -qm Restore");
    push().exits(0);
}
