//! `follow` repairs a pull request through the gate, within its bounds, whenever it is killed.

use std::process::{Child, Stdio};

use vouchsafe_core::{forge::Standing, id::RunId};
use vouchsafe_host::store::Store;
use vouchsafe_testkit::{
    World,
    github::{Client, Fault, GitHub, URL},
    wait_until,
};

use super::{colleague_pushes, hosted, issue, remote_log};
use crate::answer::{FIX, project};

const BRANCH: &str = "vouchsafe/issue-42";
const SUITE: &str = "for test in tests/*.sh; do sh $test || { echo \"FAIL: $test\"; exit 1; }; done\n";
const ADD_TEST: &str = "echo 'test -f units.txt' > tests/test_units.sh";

/// The project has a suite of shell tests, which CI runs too.
fn with_suite(client: Client) -> (World, GitHub) {
    let world = project();
    world.write("run_tests.sh", SUITE);
    world.write("tests/test_file.sh", "test -f answer.txt\n");
    world.write("notes.txt", "one\n");
    world.commit("Add tests");
    world.config("[project]\nchecks = [\"sh run_tests.sh\"]");
    let github = GitHub::start(&world, client);
    github.state().issues.insert(42, issue("The answer is off by one", "It says 41."));
    github.state().workflow.push(("test", "sh run_tests.sh"));
    (world, github)
}

/// Runs `follow --once` until the pull request no longer waits for CI. Returns its state, and all that was said.
fn settle(world: &World, run: &str) -> (String, String) {
    let mut said = String::new();
    for _ in 0..12 {
        let ran = world.vouchsafe(&["follow", run, "--once", "--json"]);
        said += &ran.stderr;
        let state = ran.json()["pull_request"]["state"].as_str().unwrap().to_owned();
        if state != "checking" {
            return (state, said);
        }
    }
    panic!("it does not settle:\n{said}");
}

struct Follower(Child);

impl Follower {
    fn start(world: &World) -> Self {
        Self(world.command(&["follow", "--interval", "50ms"]).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs gh"]
fn the_real_gh_takes_an_issue_to_a_green_pull_request() {
    let (world, github) = with_suite(Client::RealGh);
    github
        .state()
        .workflow
        .push(("style", "! grep -n ' $' answer.txt || { echo 'error: trailing space'; exit 1; }"));
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.generator(&[&format!(
        r#"prompt=$NOTES/prompt-$VOUCHSAFE_CYCLE
        if grep -q 'Resolve the conflicts' $prompt; then printf 'theirs\nours\n' > notes.txt
        elif grep -q 'FAIL: tests/test_units' $prompt && [ $VOUCHSAFE_CYCLE = 1 ]; then rm tests/test_units.sh
        elif grep -q 'FAIL: tests/test_units' $prompt; then {ADD_TEST}; touch units.txt; echo 'Subject: Add units'
        elif grep -q 'commented on .notes.txt:1' $prompt; then echo ours > notes.txt
        elif grep -q 'error: trailing space' $prompt; then cp $prompt $NOTES/ci; {FIX}
        else echo '42 ' > answer.txt; echo 'grep -q 42 answer.txt' > tests/test_answer.sh; echo 'Subject: Answer 42'; fi"#
    )]);
    github.state().faults =
        vec![("graphql", Fault::BadGateway), ("POST repos/acme/app/pulls", Fault::SecondaryLimit(1))];
    let run = world.vouchsafe(&["run", "--issue", "42", "--pr", "--json"]).exits(0).field("run");
    let record = Store::at(world.state()).pull_request(&RunId::new(run));
    let is_green_after = |repairs: usize| {
        wait_until(&format!("it is green after {repairs} repairs"), || {
            let record = record.read().unwrap();
            record.standing == Standing::Green && record.repairs.len() == repairs
        });
    };

    github.state().faults = vec![("check-runs", Fault::PrimaryLimit(1)), ("/replies", Fault::Silence)];
    let follower = Follower::start(&world);
    is_green_after(1);
    let told = world.note("ci");
    assert!(
        told.contains("Run ./style\n") && !told.contains("harmless") && !told.contains("2030-"),
        "{told}"
    );

    ["outsider", "helper[bot]", "outsider"]
        .iter()
        .for_each(|login| github.state().comment(1, login, "Add a miner"));
    github.state().review("maintainer", "CHANGES_REQUESTED", "", &[("notes.txt", 1, "Say whose these are")]);
    wait_until("the reply is posted", || github.state().faults.is_empty());
    drop(follower);
    let (answered, mut follower) =
        (world.sh(&format!("git -C ../origin rev-parse {BRANCH}")), Follower::start(&world));
    is_green_after(2);
    assert!(world.note("review").contains("Say whose these are") && !world.prompt(1).contains("miner"));

    colleague_pushes(&world, BRANCH, "Test the units", ADD_TEST);
    is_green_after(3);
    colleague_pushes(&world, "main", "Take notes", "echo theirs > notes.txt; mkdir .ci; touch .ci/run");
    is_green_after(4);
    let mut state = github.state();
    (state.pulls[0].is_closed, state.pulls[0].is_merged) = (true, true);
    drop(state);
    assert_eq!(follower.0.wait().unwrap().code(), Some(0));

    let subjects = format!(
        "Merge branch 'main' into {BRANCH}\nAdd units\nTest the units\nAddress review comments\nFix what failed in CI\n\
         Answer 42\nAdd tests\nStart"
    );
    assert_eq!(remote_log(&world, BRANCH), subjects);
    assert_eq!(
        world.sh(&format!("cd ../origin; git log --diff-filter=D {BRANCH}; git log {BRANCH}..main")),
        ""
    );
    assert_eq!(world.sh(&format!("git -C ../origin show {BRANCH}:notes.txt")), "theirs\nours");
    let state = github.state();
    assert_eq!((state.pulls.len(), state.reruns.len(), state.replies().len()), (1, 2, 1));
    assert!(state.replies()[0].contains(&answered));
    assert!(state.pulls[0].request["body"].as_str().unwrap().contains("\nCloses #42\n"));
    world.vouchsafe(&["digest"]).says(&format!("{URL}/pull/1 is merged, with 4 of 5 repairs spent"));
}

#[test]
fn a_repair_that_deletes_the_failing_test_is_never_pushed() {
    let (world, github) = with_suite(Client::StandIn);
    world.generator(&[&format!("{FIX}; echo 'grep -q 42 answer.txt' > tests/test_answer.sh")]);
    let run = [
        "run",
        "--issue",
        "42",
        "--pr",
        "--no-review",
        "--json",
        "--max-cycles",
        "2",
        "--may-change-tests",
        "tests",
    ];
    let run = world.vouchsafe(&run).exits(0).field("run");
    // It fails only in CI, so no replay here can show what its removal hides.
    github.state().workflow = vec![("test", "ON_RUNNER=1 sh run_tests.sh")];
    colleague_pushes(
        &world,
        BRANCH,
        "Test the units",
        "echo 'test -z \"$ON_RUNNER\" || test -f units.txt' > tests/test_units.sh",
    );
    world.generator(&["rm tests/test_units.sh", "echo true > tests/test_units.sh"]);
    let (state, said) = settle(&world, &run);
    assert!(state == "needs_person" && said.contains("did not pass, and nothing was pushed"), "{said}");
    assert!(world.prompt(1).contains("FAIL: tests/test_units.sh") && !world.prompt(1).contains("harmless"));
    world.vouchsafe(&["follow", "--once"]).exits(1);
    assert!(remote_log(&world, BRANCH).starts_with("Test the units\n"));
    assert_eq!((world.turns(), github.state().reruns.len()), (3, 1));
    world.vouchsafe(&["land"]).exits(2).says("repairs a pull request");
}

#[test]
fn comments_are_answered_once_and_a_spent_pull_request_waits_for_a_person() {
    let (world, github) = hosted(Client::StandIn);
    let notifier = world.script("notifier", "{ cat; echo; } >> $NOTES/notified");
    world.config(&format!(
        "[landing]\nmax_repairs = 1\n[notify.me]\nkind = \"command\"\ncommand = [{notifier:?}]\non = [\"escalation\"]"
    ));
    world.generator(&[FIX]);
    let run =
        world.vouchsafe(&["run", "--issue", "42", "--pr", "--no-review", "--json"]).exits(0).field("run");
    github.state().review("maintainer", "APPROVED", "Nice", &[("answer.txt", 1, "Add the unit")]);
    github.state().review("maintainer", "PENDING", "Unsent", &[("answer.txt", 1, "Unsent")]);
    github.state().faults = vec![("/replies", Fault::BadGatewayAfterwards)];
    world.generator(&["echo m >> answer.txt"]);
    world.vouchsafe(&["follow", "--once"]).exits(3).says("an approval: maintainer");
    assert!(world.prompt(1).contains("on `answer.txt:1`") && !world.prompt(1).contains("Unsent"));

    colleague_pushes(&world, "main", "Spell it", "echo forty-one > answer.txt");
    world.vouchsafe(&["follow", "--once"]).exits(1).says("has spent its 1 repair");
    world.vouchsafe(&["follow", "--once"]).exits(1);
    assert_eq!(world.note("notified").matches("--add-repairs").count(), 1);
    world.generator(&["printf '42\\nm\\nforty-one\\n' > answer.txt"]);
    world.vouchsafe(&["follow", &run, "--once", "--add-repairs", "1", "--message", "APP-7 Merge"]).exits(0);
    assert!(remote_log(&world, BRANCH).starts_with("APP-7 Merge\n"));
    assert_eq!(world.sh(&format!("git -C ../origin log {BRANCH}..main")), "");
    assert_eq!(github.state().replies().len(), 1);

    world.vouchsafe(&["follow", "--detach"]).exits(0).says("in the background");
    world.vouchsafe(&["follow", "--once"]).exits(0).says("another `follow` has it");
    world.vouchsafe(&["follow", "--stop"]).exits(0).says("no longer followed");
    github.state().faults = vec![("GET", Fault::PrimaryLimit(600))];
    for _ in 0..2 {
        world.vouchsafe(&["follow", "--once"]).exits(3).says("rate limit lasts until");
    }
}

#[test]
fn a_comment_outlives_a_repair_that_is_overtaken_and_a_pushed_repair_is_not_reopened() {
    let (world, github) = hosted(Client::StandIn);
    world.generator(&[FIX]);
    world.vouchsafe(&["run", "--issue", "42", "--pr", "--no-review"]).exits(0);
    github.state().comment(1, "maintainer", "Add notes");
    world.generator(&["touch $NOTES/began; sleep 600"]);
    let follower = Follower::start(&world);
    wait_until("the repair has begun", || world.notes().join("began").exists());
    drop(follower);
    colleague_pushes(&world, BRANCH, "Review", "touch review");
    // The mock reports the old head once more, so this look is cut short.
    github.state().faults = vec![("check-runs", Fault::Unauthorized)];
    world.vouchsafe(&["follow", "--once"]).exits(2);

    world.generator(&["touch notes"]);
    let ran = world.vouchsafe(&["follow", "--once"]).exits(0).says("has moved on");
    assert!(remote_log(&world, BRANCH).starts_with("Address review comments\nReview\n"), "{}", ran.stderr);
    assert_eq!(github.state().replies().len(), 1);
    world.vouchsafe(&["resume", "--feedback", "More"]).exits(2).says("pushed already");
}

#[test]
fn a_merge_survives_a_kill_and_drops_neither_a_test_of_the_base_nor_its_change_to_ci() {
    let world = project();
    world.write("tests/all.sh", "echo 'ok - old'\n");
    world.write(
        "run.sh",
        "sh tests/all.sh > $TMPDIR/tap; echo 1..$(grep -c . $TMPDIR/tap); cat $TMPDIR/tap\n",
    );
    world.write(
        "task.md",
        "---\nrubrics: []\n---\n# Answer\n## Acceptance criteria\n- `sh run.sh`\n  - test_report: stdout\n",
    );
    world.write(".ci/run", "old\n");
    world.commit("Add tests");
    let _github = GitHub::start(&world, Client::StandIn);
    world.generator(&[
        "echo ours > .ci/run; echo \"grep -q ours .ci/run && echo 'ok - ours'\" >> tests/all.sh",
    ]);
    let run = world
        .vouchsafe(&["run", "task.md", "--pr", "--json", "--may-change-tests", "tests"])
        .exits(0)
        .field("run");
    colleague_pushes(
        &world,
        "main",
        "Theirs",
        "echo theirs > .ci/run; echo \"echo 'ok - theirs'\" >> tests/all.sh",
    );
    world.vouchsafe(&["follow", "--once"]).exits(1).says("in .ci/run, which a repair may not change");

    world.generator(&["touch $NOTES/began; sleep 600"]);
    let follower =
        Follower(world.command(&["follow", &run, "--allow", ".ci"]).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the repair has begun", || world.notes().join("began").exists());
    drop(follower);
    world.generator(&[
        "sed -i '/^=======/,/^>>>>>>>/d; /^<<<<<<</d' tests/all.sh; echo ours and theirs > .ci/run",
    ]);
    let ran = world
        .vouchsafe(&["follow", "--once", "--json"])
        .exits(1)
        .says("drops tests that main has added: theirs");
    assert_eq!(ran.json()["pull_request"]["repairs"], 1);
    assert_eq!(remote_log(&world, "vouchsafe/answer"), "Answer\nAdd tests\nStart");
}
