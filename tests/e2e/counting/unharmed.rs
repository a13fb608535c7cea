//! Commands that work without counting work with it.

use super::*;

const BUG: (&str, &str) = ("calc.py", "def add(a, b):\n    return a - b\n");
const FIX: (&str, &str) = ("calc.py", "def add(a, b):\n    return a + b\n");
const SUM: &str = "import os, unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(add(1, 2), 3)\n";

#[test]
#[ignore = "needs Python: see .ci/install"]
fn a_test_that_only_the_probes_fail_is_not_held_against_the_work() {
    let tests =
        format!("{SUM}\n    def test_clean(self):\n        self.assertNotIn('PYTHONPATH', os.environ)\n");
    let world = project(&[BUG, ("test_calc.py", &tests)]).with_tools();
    verify(&world, "python3 -m unittest", &[FIX]).exits(0).finds("counting-interferes");
    verify(&world, "python3 -m unittest --failfast", &[FIX]).exits(0).finds("counting-interferes");
    verify(&world, "python3 -m unittest", &[("README", "x")]).exits(1).finds("check-failed");
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn a_command_that_fails_every_other_time_does_not_pass_as_broken_by_the_probes() {
    let world = project(&[("README", "")]).with_tools();
    let command = r#"python3 -c 1 && { test ! -e changed || rmdir "$NOTES/odd" || ! mkdir "$NOTES/odd"; }"#;
    verify(&world, command, &[("changed", "")]).exits(3).finds("flaky");
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn listing_tests_is_no_fault_beside_a_run_and_no_pass_alone() {
    let world = project(&[BUG, ("test_calc.py", SUM)]).with_tools();
    passes_with(&world, "pytest --collect-only -q && pytest", &[FIX], &["passed test_calc.py::T::test_sum"]);
    rejects(&world, "pytest --collect-only", &[("no-tests", FIX.0, FIX.1)]);
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn a_run_without_probes_never_decides_where_it_would_import_the_users_checkout() {
    let world = project(&[("src/calc.py", FIX.1)]).with_tools();
    world.sh("python3 -m venv --without-pip ../env && echo \"$PWD/src\" > \"$(echo ../env/lib/*/site-packages)/calc.pth\"");
    world.sh(
        "git checkout -qb work && sed -i s/+/-/ src/calc.py && git commit -qam Work && git checkout -q main",
    );
    let command =
        format!("{}/env/bin/python -c 'import calc; assert calc.add(1, 2) == 3'", world.root().display());
    judge(&world, &["--check", &command, "--head", "work"], &[]).exits(1).finds("check-failed");
}

#[test]
#[ignore = "needs Node and Jest: see .ci/install"]
fn javascript_tests_do_not_see_the_probe_and_an_empty_package_is_no_fault() {
    let test = "test('clean', () => require('node:assert').ok(!process.env.NODE_OPTIONS));\n";
    let own = format!("const {{ test }} = require('node:test');\n{test}");
    let files = [("package.json", "{}"), ("a.test.js", test), ("own.js", &own)];
    let world = project(&files).with_tools();
    let command = "jest --passWithNoTests nothing && jest && node --test own.js";
    passes_with(&world, command, &[("README", "x")], &["passed a.test.js::clean", "passed own.js::clean"]);
}
