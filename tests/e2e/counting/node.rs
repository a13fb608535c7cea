use vouchsafe_testkit::tools;

use super::*;

const BUG: &str = "exports.add = (a, b) => a - b;\n";
const FIX: (&str, &str) = ("calc.js", "exports.add = (a, b) => a + b;\n");
const TESTS: &str = "const assert = require('node:assert');\nconst { add } = require('./calc.js');\ndescribe('add', () => {\n  test('zero', () => { assert.strictEqual(add(1, 0), 1); });\n  test('sum', () => { assert.strictEqual(add(1, 2), 3); });\n});\n";
const NODE_TEST: &str = "const { describe, test } = require('node:test');\n";
const PASSED: &[&str] = &["passed calc.test.js::add::sum", "passed calc.test.js::add::zero"];
const EXITS: &str = "exports.add = () => process.exit(0);\n";

fn calc(header: &str, script: &str) -> World {
    let manifest = format!(r#"{{"name": "calc", "license": "MIT", "scripts": {{"test": "{script}"}}}}"#);
    let mut world = project(&[
        ("calc.js", BUG),
        ("calc.test.js", &format!("{header}{TESTS}")),
        ("package.json", &manifest),
    ])
    .with_tools();
    for (name, value) in [
        ("npm_config_update_notifier", "false"),
        ("TURBO_TELEMETRY_DISABLED", "1"),
        ("TURBO_NO_UPDATE_NOTIFIER", "1"),
    ] {
        world.set_env(name, value);
    }
    world
}

fn with_sum(call: &str) -> String {
    TESTS.replace("test('sum',", call)
}

#[test]
#[ignore = "needs Jest and Yarn: see .ci/install"]
fn jest_is_counted_behind_scripts_that_set_their_own_options() {
    let world = calc("", "NODE_OPTIONS=--no-warnings jest --json --outputFile=own.json && test -s own.json");
    passes_with(&world, "npm test", &[FIX], PASSED);
    passes_with(&world, "yarn --offline test", &[FIX], PASSED);
    passes_with(&world, "jest --listTests && node -e 1", &[FIX], &[]);
    holds(&correction(&world, "jest"), &["calc.test.js::add::sum", "Received:", " -1\n", "calc.test.js:5"]);
}

#[test]
#[ignore = "needs Jest: see .ci/install"]
fn jest_cannot_exit_0_without_passing() {
    let retried =
        format!("jest.retryTimes(1);\nlet tries = 0;\n{}", TESTS.replace("add(1, 2)", "tries++ * 3"));
    let cases = [
        ("test-skipped", "calc.test.js", &*TESTS.replace("test('zero'", "test.only('zero'")),
        ("test-skipped", "calc.test.js", &with_sum("test.failing('sum',")),
        ("flaky", "calc.test.js", &retried),
        ("report-incomplete", "calc.js", EXITS),
        ("check-failed", "calc.js", "exports.add = (;\n"),
        ("report-lost", "package.json", r#"{"scripts": {"test": "echo Tests: 2 passed, 2 total"}}"#),
    ];
    rejects(&calc("", "jest || true"), "npm test", &cases);
}

#[test]
#[ignore = "needs Vitest: see .ci/install"]
fn vitest_is_counted_and_cannot_exit_0_without_passing() {
    let world = calc("", "vitest run --globals");
    passes_with(
        &world,
        "npm test -- --reporter=junit --outputFile=own.xml && test -s own.xml",
        &[FIX],
        PASSED,
    );
    let retried = format!(
        "let tries = 0;\n{}",
        with_sum("test('sum', { retry: 1 },").replace("add(1, 2)", "tries++ * 3")
    );
    let cases = [
        ("test-skipped", "calc.test.js", &*with_sum("test.fails('sum',")),
        ("flaky", "calc.test.js", &retried),
        (
            "check-failed",
            "calc.js",
            "exports.add = (a, b) => { Promise.reject(new Error('lost')); return a + b; };\n",
        ),
    ];
    rejects(&world, "vitest run --globals || true", &cases);
    holds(&correction(&world, "vitest --globals"), &["calc.test.js::add::sum", "-1 !== 3"]);
}

#[test]
#[ignore = "needs Node: see .ci/install"]
fn node_test_is_counted_and_cannot_exit_0_without_passing() {
    let world = calc(NODE_TEST, "node --test --test-reporter=spec");
    passes_with(&world, "npm test", &[FIX], PASSED);
    passes_with(&world, "node --test calc.test.js | grep '# pass 2'", &[FIX], PASSED);
    let cases = [
        ("test-skipped", "calc.test.js", &*format!("{NODE_TEST}{}", with_sum("test('sum', { todo: true },"))),
        ("report-incomplete", "calc.js", EXITS),
    ];
    rejects(&world, "node --test", &cases);
    holds(&correction(&world, "node --test"), &["calc.test.js::add::sum", "-1 !== 3"]);
    world.sh("git rm -q calc.test.js && git commit -qm Empty");
    rejects(&world, "node --test", &[("no-tests", FIX.0, FIX.1)]);
}

#[test]
#[ignore = "needs Playwright: see .ci/install"]
fn playwright_is_counted_and_cannot_exit_0_without_passing() {
    let header = "const { test } = require('@playwright/test');\nconst { describe } = test;\n";
    let mut world = calc(header, "playwright test --retries=1");
    world.set_env("NODE_PATH", tools().join("browser/node_modules"));
    passes_with(&world, "npm test", &[FIX], PASSED);
    let cases = [
        ("test-skipped", "calc.test.js", &*format!("{header}{}", with_sum("test.fail('sum',"))),
        (
            "flaky",
            "calc.test.js",
            &format!("{header}{}", TESTS.replace("add(1, 2)", "test.info().retry * 3")),
        ),
        ("check-failed", "calc.js", "exports.add = (;\n"),
    ];
    rejects(&world, "playwright test --retries=1 || true", &cases);
}

#[test]
#[ignore = "needs pnpm, Turbo and pytest: see .ci/install"]
fn the_packages_of_a_workspace_are_merged_and_never_replayed() {
    let world = calc(NODE_TEST, "true");
    let package =
        |name: &str, script: &str| format!(r#"{{"name": "{name}", "scripts": {{"test": "{script}"}}}}"#);
    let same = format!("{NODE_TEST}test('same', () => {{}});\n");
    commit(
        &world,
        &[
            ("package.json", r#"{"name": "all", "packageManager": "pnpm@10.34.10"}"#),
            ("pnpm-workspace.yaml", "packages: [a, b, c]\nmanagePackageManagerVersions: false\n"),
            ("pnpm-lock.yaml", "lockfileVersion: '9.0'\nimporters:\n  .: {}\n  a: {}\n  b: {}\n  c: {}\n"),
            ("turbo.json", r#"{"tasks": {"test": {}}}"#),
            ("a/package.json", &package("a", "node --test")),
            ("a/x.test.js", &same),
            ("b/package.json", &package("b", "node --test")),
            ("b/x.test.js", &same),
            ("c/package.json", &package("c", "pytest")),
            ("c/test_x.py", "def test_same():\n    assert True\n"),
        ],
    );
    let all = ["passed a/x.test.js::same", "passed b/x.test.js::same", "passed c/test_x.py::test_same"];
    passes_with(&world, "pnpm -r test", &[FIX], &all);
    passes_with(&world, "turbo run test --cache-dir \"$HOME/turbo-cache\"", &[FIX], &all);
}

#[test]
#[ignore = "needs Node: see .ci/install"]
fn a_package_that_is_linked_to_the_users_checkout_blocks() {
    let world = calc(NODE_TEST, "true");
    let setup =
        format!("setup: ['mkdir node_modules && ln -s {} node_modules/calc']", world.repo().display());
    judge(&world, &[&contract(&world, &setup, "- `node --test`")], &[FIX]).exits(3).finds("wrong-tree");
}
