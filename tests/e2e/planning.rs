//! The planner. Its agents are scripted, so these prove the supervisor and not a model's planning.

use std::{fs, io::Write, process::Stdio};

use vouchsafe_testkit::{Ran, World};

const SOUND: &str = "# Greet\n## Objective\nSay hello.\n## Acceptance criteria\n- A1 `grep -q hello greeting`\n- A2 It is polite\n";
const FILE: &str = ".vouchsafe/contracts/greet.md";

/// As a planner, the agent gives one of `drafts` in each round and then repeats the last. As a generator it greets.
fn world(drafts: &[&str]) -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    world.write("greeting", "");
    world.commit("Start");
    plans(&world, drafts);
    let script = r#"if [ "$VOUCHSAFE_ROLE" = planner ]; then
        cat > "$NOTES/brief-$VOUCHSAFE_CYCLE"; echo scribble > greeting; cat "$NOTES/draft-$VOUCHSAFE_CYCLE"
        else echo hello > greeting; echo Done.; fi"#;
    world.agent("both", script);
    world.config("generator = \"both\"");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world
}

fn plans(world: &World, drafts: &[&str]) {
    for round in 0..3 {
        fs::write(world.notes().join(format!("draft-{}", round + 1)), drafts[round.min(drafts.len() - 1)])
            .unwrap();
    }
}

#[test]
fn a_plan_is_fixed_then_approved_by_running_it() {
    let world = world(&[&SOUND.replace("A2", "A1"), &SOUND.replace("grep", "no-such-grep"), SOUND]);
    world
        .vouchsafe(&["plan", "Greet people"])
        .exits(0)
        .says("on the base: `grep -q hello greeting` exited 1");
    assert!(world.note("brief-2").contains("two criteria have the ID A1"));
    assert!(world.note("brief-3").contains("needs `no-such-grep`, which is not installed"));
    assert_eq!(world.git(&["status", "--porcelain", "-uall"]), format!("?? {FILE}"));
    assert!(world.sh(&format!("cat {FILE}")).starts_with("---\nid: greet\nrevision: 1\n---\n# Greet"));
    assert_eq!(world.vouchsafe(&["run", FILE, "--json"]).exits(0).field("verdict"), "PASS");
}

#[test]
fn objections_go_back_within_a_bound_and_are_then_shown() {
    let world = world(&[SOUND]);
    world.evaluator(
        r#"echo '{"rows": [{"id": "wrong-work-fails", "status": "fail", "reason": "othello would match"}]}'"#,
    );
    world
        .vouchsafe(&["plan", "Greet people"])
        .exits(0)
        .says("warning: A reviewer objects (wrong-work-fails): othello");
    assert!(world.note("brief-2").contains("othello would match"));
    assert_eq!(world.note("reviews").lines().count(), 3);
}

#[test]
fn a_planner_cannot_give_checks_a_secret_however_it_asks() {
    let command = r#"- `echo "got:$DEPLOY_TOKEN" >> "$NOTES/seen"`"#;
    let mut world = world(&[
        &format!("---\n\"pass\\x5fenv\": [DEPLOY_TOKEN]\n---\n{SOUND}{command}\n"),
        &format!("{SOUND}{command}\n  - held_out: ~/.gitconfig\n"),
        &format!("---\nPass-Env: [DEPLOY_TOKEN]\n---\n{SOUND}{command}\n"),
    ]);
    world.set_env("DEPLOY_TOKEN", "made-up-for-this-test");
    world
        .vouchsafe(&["run", "--task", "Greet", "--plan", "--yes"])
        .exits(0)
        .says("add `pass_env: [DEPLOY_TOKEN]`");
    assert!(world.note("brief-2").contains("only the user sets `pass_env`"));
    assert!(world.note("brief-3").contains("only the user can name such files"));
    assert_eq!(world.note("seen").replace("got:\n", ""), "");
    assert!(
        world.note("seen").starts_with("got:")
            && !world.sh(&format!("cat {FILE}")).contains("[DEPLOY_TOKEN]")
    );
}

#[test]
fn a_revision_keeps_the_users_grant_and_their_edits_of_meanwhile() {
    let world = world(&[&format!("---\npass_env: [MINE, THEIRS]\n---\n{SOUND}")]);
    world.write("greet.md", format!("---\npass_env: [MINE]\n---\n{}", SOUND.replace("-q hello", "-q hullo")));
    world.vouchsafe(&["run", "greet.md", "--max-cycles", "1"]).exits(1);
    // The planner's script stands in for a user who saves the file while it works.
    world.allow_writing(&world.repo());
    let file = world.repo().join("greet.md");
    world.script("both", &format!("echo 'Typed meanwhile.' >> {file:?}; cat \"$NOTES/draft-1\""));
    let ran = world.vouchsafe(&["plan", "--revise"]).exits(0).says("was edited while the planner worked");
    let kept = ran.stderr.lines().find_map(|line| line.split_once("is kept in ")).unwrap().1;
    assert!(fs::read_to_string(kept).unwrap().contains("Typed meanwhile."));
    assert!(world.sh("cat greet.md").contains("pass_env: [MINE]\n"));
}

#[test]
fn a_planner_that_gives_no_contract_writes_nothing() {
    let world = world(&["Sounds good!"]);
    world.vouchsafe(&["plan", "Greet people"]).exits(1).says("no valid contract");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_blocking_question_stays_a_question_even_with_yes() {
    let world = world(&[&format!("{SOUND}## Open questions\n- Q1 [BLOCKING] In which language?\n"), SOUND]);
    world.vouchsafe(&["run", "--task", "Greet", "--plan", "--yes"]).exits(3).says("In which language?");
    world.vouchsafe(&["run", FILE]).exits(2).says("a question is still open");
    assert_eq!(world.note("brief-2"), "");
}

#[test]
fn run_with_plan_asks_first_unless_told_yes() {
    let world = world(&[SOUND]);
    let args = ["run", "--task", "Greet", "--plan", "--json"];
    world.vouchsafe(&args).exits(3).says("not approved");
    assert_eq!(world.git(&["branch", "--list", "vouchsafe/*"]), "");

    let mut asking = world
        .command(&args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_eq!(Ran::from(asking.wait_with_output().unwrap()).exits(0).stdout.lines().count(), 1);
    world.vouchsafe(&[&args[..], &["--yes"]].concat()).exits(0).stops_for("passed");
}

#[test]
fn a_large_goal_becomes_a_folder_of_chained_contracts() {
    let second = SOUND.replace("# Greet", "---\ndepends_on: [greet]\n---\n# Wave");
    let world = world(&[&format!("=== contract ===\n{SOUND}=== contract ===\n{second}")]);
    world.vouchsafe(&["plan", "Greet and wave"]).exits(0).says("vouchsafe run .vouchsafe/contracts/greet\n");
    world.vouchsafe(&["check", ".vouchsafe/contracts/greet/02-wave.md"]).exits(0).says("depends on   greet");
}

#[test]
fn a_plan_warns_of_parallel_tasks_whose_paths_overlap() {
    let first = format!("{SOUND}## Authorized paths\n- greeting\n");
    let second = first.replace("# Greet", "# Wave");
    let world = world(&[&format!("=== contract ===\n{first}=== contract ===\n{second}")]);
    world
        .vouchsafe(&["plan", "Greet and wave"])
        .exits(0)
        .says("the paths of greet, wave overlap in `greeting`");
}

#[test]
fn a_revision_keeps_ids_and_counters() {
    let world =
        world(&[&SOUND.replace("A2", "A3"), &format!("---\nid: other\nmax_cycles: 10\n---\n{SOUND}")]);
    world.write("greet.md", SOUND.replace("-q hello", "-q hullo"));
    world.vouchsafe(&["run", "greet.md", "--max-cycles", "1"]).exits(1);
    world.vouchsafe(&["plan", "--revise"]).exits(0).says("+ - [ ] A1 `grep -q hello greeting`");
    assert!(world.note("brief-1").contains("`grep -q hullo greeting` exited 1"));
    assert!(world.note("brief-2").contains("A3 was A2, and must keep that ID"));
    assert!(world.sh("cat greet.md").starts_with("---\nrevision: 2\n---\n"));
    world.vouchsafe(&["run", "greet.md"]).exits(0).says("earlier runs of this contract spent 1 cycle");
}
