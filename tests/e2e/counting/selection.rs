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
