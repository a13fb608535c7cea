//! The user changes the contract, or overrules a finding, and keeps the work.

use std::fs;

use super::{BackgroundCall, await_note, metered_worker, piped, signal, task, task_checking, turns, worker};
use crate::answer::{self, CHECK, FIX, GUESS, project};

#[test]
fn a_reloaded_contract_goes_on_from_the_same_work_session_and_counters() {
    let world = project();
    metered_worker(&world, r#"echo "$*" > "$NOTES/arguments"; echo x > "turn-$VOUCHSAFE_CYCLE""#);
    task_checking(&world, "a", "max_cycles: 1", "test -f wrong.txt");
    let before = world.vouchsafe(&["run", "tasks/a.md", "--json"]).exits(1);
    task_checking(&world, "a", "max_cycles: 2", "test -f turn-1 -a -f turn-2");
    world.vouchsafe(&["resume"]).exits(1).says("tasks/a.md has been edited").says("--reload");

    let ran = world.vouchsafe(&["resume", "a", "--reload", "--json"]).exits(0);
    let ran = ran.says("revision 2").says("- max_cycles: 1").says("+ max_cycles: 2");
    assert_eq!((ran.field("run"), &ran.json()["cycles"]), (before.field("run"), &2.into()));
    assert!(world.note("arguments").contains("--resume session-a"));
    assert!(
        world.note("prompt-a").contains("has changed the task") && world.note("prompt-a").contains("turn-2")
    );
    let message = world.git(&["log", "-1", "--format=%B", &ran.field("branch")]);
    assert!(message.contains(&ran.field("contract_hash")) && !message.contains("wrong.txt"), "{message}");
    world.vouchsafe(&["resume", "--reload"]).exits(0).says("has not changed");
    world.vouchsafe(&["run", "tasks"]).exits(0).says("1 skipped");
    world.vouchsafe(&["land"]).exits(0);
}

#[test]
fn a_revision_that_cannot_be_used_changes_nothing() {
    let world = project();
    worker(&world, "");
    task_checking(&world, "a", "max_cycles: 1", "false");
    let run = world.vouchsafe(&["run", "tasks/a.md", "--json"]).exits(1).field("run");
    let journal = world.state().join("runs").join(&run).join("journal.jsonl");
    let before = fs::read(&journal).unwrap();
    task(&world, "a", "max_cyles: 2");
    world.vouchsafe(&["resume", "--reload"]).exits(2).says("a.md:4");
    task(&world, "a", "depends_on: [b]");
    world.vouchsafe(&["resume", "--reload"]).exits(2).says("now depends on `b`");
    world.vouchsafe(&["resume", "--allow", "docs/"]).exits(2).says("--reload");
    fs::write(journal.with_file_name("placement.v1.json"), "{}").unwrap();
    world.vouchsafe(&["resume", "--reload"]).exits(2).says("is a fleet's");
    assert_eq!(fs::read(&journal).unwrap(), before);
}

#[test]
fn allowing_a_path_brings_back_the_edit_that_was_undone() {
    let world = project();
    world.generator(&[&format!("{FIX}; echo why > why.txt")]);
    answer::run(&world, &["--allow", "answer.txt", "--max-cycles", "1"]).exits(1).says("--allow why.txt");
    world.vouchsafe(&["resume", "--reload"]).exits(2).says("--allow");
    let ran = world.vouchsafe(&["resume", "--allow", "why.txt", "--json"]).exits(0);
    assert_eq!(
        (answer::changed(&world, &ran), world.turns()),
        (vec!["answer.txt".into(), "why.txt".into()], 1)
    );
}

#[test]
fn a_forbidden_path_that_the_generator_asks_for_is_moved_by_a_reload() {
    let world = project();
    world.generator(&["echo 'BLOCKED: I need answer.txt'; exit", FIX]);
    let write = |list: &str| {
        task_checking(&world, "a", "", CHECK);
        world.sh(&format!("printf '## {list} paths\\n- answer.txt\\n' >> tasks/a.md"));
    };
    write("Forbidden");
    world.vouchsafe(&["run", "tasks/a.md"]).exits(3).says("Next    Edit `tasks/a.md`");
    write("Authorized");
    world.vouchsafe(&["resume", "--reload"]).exits(0).says("Authorized paths:\n  + - `answer.txt`");
}

#[test]
fn a_disputed_check_is_corrected_by_the_first_suggested_command() {
    let world = project();
    world.generator(&[&format!("{FIX}; echo 'BLOCKED: the check wants 43, which is wrong'; exit"), "true"]);
    let ran = answer::run_checking(&world, "grep -qx 43 answer.txt", &["--max-cycles", "1"]).exits(3);
    let command = ran.json()["next"][0]["command"].as_str().unwrap().to_owned();
    let words: Vec<_> = command.split(' ').skip(1).collect();
    world.vouchsafe(&words).exits(2).says("standard input is empty");
    piped(&world, &words, CHECK).exits(0).says("grep -qx 42");
}

#[test]
fn a_run_that_passes_later_frees_its_dependants() {
    let world = project();
    worker(&world, "[ $name != slow ] || { touch \"$NOTES/begun\"; await go; }");
    for (name, dependant) in [("a", "b"), ("c", "d")] {
        task_checking(&world, name, "max_cycles: 1", "false");
        task(&world, dependant, &format!("depends_on: [{name}]"));
    }
    task(&world, "slow", "");
    let going = BackgroundCall::start(&world, &["run", "tasks"]);
    await_note(&world, "begun");
    task(&world, "a", "max_cycles: 1");
    world.vouchsafe(&["resume", "a", "--reload"]).exits(0);
    signal(&world, "go");
    going.finish().exits(1).says("3 accepted, 1 NEEDS-REMEDIATION, 1 held back");

    task(&world, "c", "max_cycles: 1");
    let queue = world.sh("ls $VOUCHSAFE_HOME/queues");
    world.vouchsafe(&["resume", &queue]).exits(1).says("edited since: tasks/c.md");
    world
        .vouchsafe(&["resume", "c", "--reload"])
        .exits(0)
        .says(&format!("d. To go on: vouchsafe resume {queue}"));
    world.vouchsafe(&["status"]).says("4 accepted, 1 not started");
    world.vouchsafe(&["resume"]).exits(0);
    assert_eq!(turns(&world), "a b c d slow");
}

#[test]
fn overruling_a_failed_check_lets_the_review_run() {
    let world = project();
    world.generator(&[GUESS]);
    world.evaluator("echo nonsense");
    world.vouchsafe(&["run", "--task", "Find the answer", "--check", CHECK, "--max-cycles", "1"]).exits(1);
    let overrule = ["resume", "--overrule", "A1", "--reason", "The check is stale", "--json"];
    let result = world.vouchsafe(&overrule).exits(1).stops_for("missing_evidence").json();
    assert!(result["overruled"] == false && result["branch"].is_null(), "{result}");

    world.approving_evaluator(r#"{"path": "answer.txt", "line": 1, "quote": "1"}"#);
    let result = world.vouchsafe(&["resume", "--json"]).exits(1).json();
    assert!(result["overruled"] == true && result["branch"].is_string(), "{result}");
    assert_eq!(world.turns(), 1);
}
