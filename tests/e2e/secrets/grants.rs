use vouchsafe_testkit::World;

use super::KEY;
use crate::answer::{FIX, project};

const PEEK: &str = "- `echo \"got:$DEPLOY_TOKEN$COPY\" >> \"$NOTES/seen\"`\n";

fn contract(keys: &str) -> String {
    format!("---\nrubrics: []\n{keys}---\n# Answer\n## Acceptance criteria\n{PEEK}")
}

fn world() -> World {
    let mut world = project();
    world.set_env("DEPLOY_TOKEN", KEY);
    world.generator(&[FIX]);
    world
}

#[test]
fn the_work_that_is_judged_cannot_grant_itself_a_secret() {
    let world = world();
    world.write("task.md", contract(""));
    world.commit("Task");
    let verify = || world.vouchsafe(&["verify", "task.md", "--base", "HEAD^"]);
    world.write("task.md", contract("pass_env: [DEPLOY_TOKEN]\n"));
    world.commit("Ask in the contract");
    verify().exits(2).says("only a person can grant");
    world.write("task.md", contract(""));
    world.write(".vouchsafe/config.toml", "[project.env]\nCOPY = '${DEPLOY_TOKEN}'\n");
    world.commit("Ask in the config");
    verify().exits(2).says("only a person can grant");
    assert_eq!(world.note("seen"), "");

    world.write("answer.txt", "42\n");
    world.commit("Work, on a base that grants it");
    verify().exits(0);
    assert!(world.note("seen").contains(KEY));
}

#[test]
fn a_receipt_and_an_imported_plan_grant_nothing() {
    let world = world();
    world.write("task.md", contract("pass_env: [DEPLOY_TOKEN]\n"));
    world.vouchsafe(&["import", "task.md", "--out", "imported"]).exits(0).says("`pass_env` is left out");
    assert!(!world.sh("cat imported/*.md").contains("pass_env"));

    let commit = world.vouchsafe(&["run", "task.md", "--json"]).exits(0).field("commit");
    world.vouchsafe(&["verify", "--receipt", &commit]).exits(2).says("only a person can grant");
    world.config("[sandbox]\npass_env = ['DEPLOY_TOKEN']");
    world.vouchsafe(&["verify", "--receipt", &commit]).exits(0);
}
