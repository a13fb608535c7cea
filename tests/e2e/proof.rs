//! On a green base, a change to the code needs a test that holds it.

use std::fs;

use vouchsafe_testkit::{Ran, World};

const BINARY: &str = env!("CARGO_BIN_EXE_vouchsafe");
const CHANGE: &str = "echo 'greet() { echo \"Hello ${1:-you}\"; }' > greet.sh";
const ADD_TEST: &str = "echo '[ \"$(greet)\" = \"Hello you\" ]' > tests/nobody.sh";
const COUNTED: &str = "- `sh test.sh`\n  - test_report: stdout\n";

/// `test.sh` runs each script in `tests/`, and prints TAP. The contract is `task.md`.
fn greeter(keys: &str, criteria: &str) -> World {
    let world = World::new(BINARY);
    world.write("greet.sh", "greet() { echo \"Hello $1\"; }\n");
    world.write("tests/name.sh", "[ \"$(greet Al)\" = 'Hello Al' ]\n");
    world.write(
        "test.sh",
        ". ./greet.sh; n=0; failed=0\nfor t in tests/*; do n=$((n + 1))\n\
         if . ./$t; then echo ok $n - $t; else echo not ok $n - $t; failed=1; fi; done\necho 1..$n; exit $failed\n",
    );
    world.write("task.md", format!("---\n{keys}\n---\n# Greet nobody\n## Acceptance criteria\n{criteria}"));
    world.commit("Greet");
    world
}

fn run(world: &World, flags: &[&str]) -> Ran {
    world.vouchsafe(&[&["run", "task.md", "--json"], flags].concat())
}

#[test]
fn untested_code_is_sent_back_and_the_verdict_says_what_holds_it() {
    let world = greeter("rubrics: []", COUNTED);
    world.generator(&[CHANGE, ADD_TEST]);
    let line = "1 new test fails without the change";
    world.vouchsafe(&["run", "task.md"]).exits(0).says(&format!("Proof   {line}"));
    assert!(world.prompt(2).contains("no test or command goes from failing to passing"));
    assert!(world.prompt(2).contains("fails on the old code and passes on yours"));

    let result = world.vouchsafe(&["report", "--json"]);
    assert_eq!(result.field("strength"), line);
    world.vouchsafe(&["digest"]).says(line);
    assert!(world.git(&["notes", "--ref", "vouchsafe", "show", &result.field("commit")]).contains(line));
}

#[test]
fn the_contract_or_a_flag_lets_code_go_untested() {
    for (keys, flags) in
        [("require_failing_test: false", &[][..]), ("require_failing_test: true", &["--allow-untested"])]
    {
        let world = greeter(&format!("rubrics: []\n{keys}"), COUNTED);
        world.generator(&[CHANGE]);
        assert_eq!(run(&world, flags).exits(0).field("strength"), "No test tells this change from the base");
    }
}

#[test]
fn a_run_that_ends_unproven_can_be_let_through_without_another_turn() {
    let world = greeter("rubrics: []\nmax_cycles: 1", COUNTED);
    world.generator(&[CHANGE]);
    let ran = run(&world, &[]).exits(1).finds("unproven:tests");
    assert_eq!(
        ran.json()["next"][0]["command"],
        format!("vouchsafe resume {} --allow-untested", ran.field("run"))
    );
    world.vouchsafe(&["resume", "--allow-untested"]).exits(0);
    assert_eq!(world.turns(), 1);
}

#[test]
fn tests_that_are_not_counted_ask_for_nothing() {
    let world = greeter("rubrics: []", "- `sh test.sh`\n");
    world.generator(&[CHANGE]);
    run(&world, &[]).exits(0);
}

#[test]
fn a_held_out_command_that_turns_green_is_proof() {
    let hidden = "- `. ./greet.sh; [ \"$(greet)\" = 'Hello you' ]`\n  - held_out: true\n";
    let world = greeter("rubrics: []", &format!("{COUNTED}{hidden}"));
    world.generator(&[CHANGE]);
    assert_eq!(run(&world, &[]).exits(0).field("strength"), "1 command fails without the change");
}

#[test]
fn an_evaluator_must_confirm_that_no_test_could_show_the_task() {
    let world = greeter("rubrics: [code-quality]", COUNTED);
    world.generator(&[CHANGE]);
    world.approving_evaluator(r#"{"path": "greet.sh", "line": 1, "quote": "greet()"}"#);
    let rows = run(&world, &[]).exits(0).json()["rows"].take();
    assert!(rows.as_array().unwrap().iter().any(|row| row["id"] == "unproven:tests"), "{rows}");
    assert!(world.note("review").contains("nothing that this project's tests could show"));
}

#[test]
fn verify_asks_for_a_test_only_when_told_to() {
    for criteria in [COUNTED, "- `sh test.sh`\n"] {
        let world = greeter("rubrics: []", criteria);
        let verify = |flags: &[&str]| {
            world.vouchsafe(&[&["verify", "task.md", "--base", "HEAD", "--json"], flags].concat())
        };
        world.write("README.md", "It greets.\n");
        verify(&["--require-failing-test"]).exits(0);
        world.sh(CHANGE);
        verify(&[]).exits(0);
        verify(&["--require-failing-test"]).exits(1).finds("unproven:tests");
        world.sh(ADD_TEST);
        verify(&["--require-failing-test"]).exits(0);
    }
}

/// The change adds `tip`, which no test calls with nothing to pay, and `TEST` as its test.
fn tipper(test: &str) -> World {
    let world = World::new(BINARY).with_tools();
    world.write("bill.py", "def total(items):\n    return sum(items)\n");
    world.write("test_bill.py", "import bill\n\ndef test_total():\n    assert bill.total([1, 2]) == 3\n");
    world.commit("Add up");
    let tip = "def tip(cents):\n    if cents < 0:\n        return -1\n    return cents // 10\n";
    world.generator(&[&format!(
        "printf '{tip}' >> bill.py; printf 'def test_tip():\n    {test}\n' >> test_bill.py"
    )]);
    world
}

fn run_pytest(world: &World, flags: &[&str]) -> Ran {
    let task =
        ["run", "--task", "Add tip()", "--check", "python3 -m pytest -q", "--max-cycles", "1", "--json"];
    world.vouchsafe(&[&task, flags].concat())
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_survivor_reaches_the_report_and_the_evaluator() {
    let world = tipper("assert bill.tip(250) == 25");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    let ran = run_pytest(&world, &[]).exits(0).finds("mutant-survived:bill.py:5");
    assert_eq!(ran.field("strength"), "1 new test fails without the change; it caught 3 of 4 mutants");
    let survivor = "bill.py:5: no test failed when `-1` became";
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains(survivor));
    assert!(world.note("review").contains(survivor));
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_hollow_test_is_found_unless_mutants_are_off() {
    let world = tipper("assert bill.tip(250) is not None");
    run_pytest(&world, &["--no-review"])
        .exits(1)
        .finds("unproven:tests")
        .says("only because a name is missing");
    run_pytest(&world, &["--no-review", "--mutants", "0", "--fresh"]).exits(0);
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_mutant_meets_the_new_tests_first_and_stops_at_the_first_failure() {
    let world = World::new(BINARY).with_tools();
    let test = |name: &str, value: u32| {
        let note = format!(
            "if 'x - 2' in open('bill.py').read(): open({:?}, 'a').write('{name} ')",
            world.notes().join("ran")
        );
        format!("def test_{name}():\n    {note}\n    assert bill.fee(1) >= {value}\n")
    };
    world.write("bill.py", "def fee(x):\n    return x + 1\n");
    world.write("test_bill.py", format!("import bill\n{}", test("old", 0)));
    world.commit("Charge");
    world.write("bill.py", "def fee(x):\n    return x + 2\n");
    world.write(
        "test_bill.py",
        format!("import bill\n{}{}{}", test("old", 0), test("first", 3), test("second", 3)),
    );
    let args = ["verify", "--check", "python3 -m pytest -q", "--base", "HEAD", "--mutants", "1"];
    world.vouchsafe(&args).exits(0).says("2 new tests fail without the change; they caught 1 of 1 mutant");
    assert_eq!(world.note("ran"), "first ");
}

#[test]
fn taking_a_name_from_another_module_is_a_change_to_the_code() {
    let world = greeter("rubrics: []\nmax_cycles: 1", COUNTED);
    world.write("bill.py", "from old import tip, tax\nfrom new import fee\n");
    world.commit("Add a bill");
    world.generator(&["printf 'from old import tax\\nfrom new import tip, fee\\n' > bill.py"]);
    run(&world, &[]).exits(1).finds("unproven:tests");
}
