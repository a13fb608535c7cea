//! A correction says how to run only the tests that failed, and the real runners agree.

use super::*;

#[test]
#[ignore = "needs pytest, Node, Go and cargo: see .ci/install"]
fn the_advised_arguments_run_what_failed_and_no_more() {
    let world = project(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    def test_good(self): pass\n    def test_bad(self): self.fail()\n"),
        ("a.test.js", "const { test } = require('node:test');\ntest('good', () => {});\ntest(\"it's bad (1+1) - #1\", () => { throw 1; });\n"),
        ("go.mod", "module a\n"),
        ("a_test.go", "package a\nimport \"testing\"\nfunc TestGood(t *testing.T) {}\nfunc TestBad(t *testing.T) { t.Fail() }\n"),
        ("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n"),
        ("src/lib.rs", "#[test]\nfn good() {}\n#[test]\nfn bad() { panic!() }\n"),
    ])
    .with_tools();
    for command in ["pytest", "python3 -m unittest", "node --test", "go test", "cargo test --lib"] {
        let found = verify(&world, command, &[("notes", "x")]).exits(1).json();
        let action = found["findings"][0]["action"].as_str().unwrap();
        let arguments = action.split_once("To run only what failed").unwrap().1.split('`').nth(1).unwrap();
        let ran = verify(&world, &format!("{command} {arguments}"), &[("notes", "x")]).exits(1);
        let mut tests = inventory(&world, &ran).unwrap();
        tests.retain(|test| !test.starts_with("skipped"));
        assert!(tests.len() == 1 && tests[0].starts_with("failed"), "{command} {arguments}: {tests:?}");
    }
}

#[test]
#[ignore = "needs pytest, Jest, Vitest, Node, Go and cargo: see .ci/install"]
fn only_new_tests_and_old_failures_are_run_again_on_the_base() {
    let python = (
        "test_a.py",
        "import os, unittest\nclass T(unittest.TestCase):\n",
        "    def test_NAME(self): os.system('echo NAME >> $NOTES/ran'); assert 'WANT' in open('value').read()\n",
    );
    let script = "test('NAME (1+1)', () => { const fs = require('fs'); fs.appendFileSync(process.env.NOTES + '/ran', 'NAME\\n'); if (!fs.readFileSync('value', 'utf8').includes('WANT')) throw new Error('no'); });\n";
    let go = (
        "a_test.go",
        "package a\nimport (\"os\"; \"os/exec\"; \"strings\"; \"testing\")\n",
        "func Test_NAME(t *testing.T) { exec.Command(\"sh\", \"-c\", \"echo NAME >> $NOTES/ran\").Run(); if v, _ := os.ReadFile(\"value\"); !strings.Contains(string(v), \"WANT\") { t.Fail() } }\n",
    );
    let rust = (
        "tests/a.rs",
        "",
        "#[test]\nfn NAME() { std::process::Command::new(\"sh\").args([\"-c\", \"echo NAME >> $NOTES/ran\"]).status().unwrap(); assert!(std::fs::read_to_string(\"value\").unwrap().contains(\"WANT\")); }\n",
    );
    for (command, (path, head, test)) in [
        ("pytest", python),
        ("python3 -m unittest", python),
        ("node --test", ("a.test.js", "const { test } = require('node:test');\n", script)),
        ("jest", ("a.test.js", "", script)),
        ("vitest run --globals", ("a.test.js", "", script)),
        ("go test", go),
        ("cargo test --test a -- --nocapture", rust),
    ] {
        let test = |name: &str, want: &str| test.replace("NAME", name).replace("WANT", want);
        let tests = [head, &test("green", "one"), &test("red", "two")].concat();
        let manifest = "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n";
        let manifests =
            [("go.mod", "module a\n"), ("package.json", "{}"), ("Cargo.toml", manifest), ("src/lib.rs", "")];
        let own = [(".gitignore", "target\nCargo.lock\n"), ("value", "one"), (path, &tests)];
        let world = project(&[&manifests[..], &own].concat()).with_tools();
        verify(&world, command, &[("value", "one two")]).exits(0);
        fs::write(world.notes().join("ran"), "").unwrap();

        let edits = [("value", "one two three"), (path, &(tests + &test("added", "three")))];
        let ran = verify(&world, command, &edits).exits(0);
        let times = |name| world.note("ran").matches(name).count();
        // All run on the change and in the replay. The new one runs on the base, and by itself on the change.
        assert_eq!([times("green"), times("red"), times("added")], [2, 3, 3], "{command}\n{ran}");
    }
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_new_test_that_fails_only_by_itself_proves_nothing() {
    let old = "seen = []\ndef test_first(): seen.append(1)\n";
    let world = project(&[("test_a.py", old), ("a.py", "")]).with_tools();
    let task = contract(&world, "require_failing_test: true", "- A1 `pytest`");
    let tests = format!("{old}def test_second(): assert seen\n");
    judge(&world, &[&task], &[("a.py", "x = 1\n"), ("test_a.py", &tests)]).exits(1);
}
