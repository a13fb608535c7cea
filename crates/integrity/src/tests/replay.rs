use proptest::prelude::*;
use vouchsafe_core::inventory::TestOutcome;
use vouchsafe_core::proof::TestRequirement;

use super::toy::{Texts, Toy, counted, exits};
use crate::ports::Outcome;

const TESTS: &str = "def test_even(): assert even() == 30\ndef test_rest(): assert rest() == 34\n";

/// With `rest` at 33, `test_rest` fails on the base.
fn bill(command: &str, extension: &str, rest: u32) -> Toy {
    let product = format!("def even(): return 30\ndef rest(): return {rest}\n");
    Toy::new(
        command,
        &[(&format!("bill.{extension}"), &product), (&format!("tests/test_bill.{extension}"), TESTS)],
    )
}

#[test]
fn a_fix_alone_costs_no_further_run() {
    let toy = bill("pytest", "py", 33).replace("return 33", "return 34");
    assert_eq!(toy.summary(), [""; 0]);
    assert_eq!(*toy.runs.borrow(), [""; 0]);
}

#[test]
fn old_failures_do_not_excuse_a_run_that_ends_early() {
    let mut toy = bill("pytest", "py", 33).write("crash.py", "exit()");
    toy.command = |texts: &Texts| {
        let mut outcome = counted(texts);
        let tests = &mut outcome.inventory.as_mut().unwrap().tests;
        tests.retain(|test| test.outcome.is_failure() || !texts.contains_key("crash.py"));
        outcome.command.passed = true;
        outcome
    };
    assert_eq!(toy.summary(), ["✗ test-vanished:tests/test_bill.py"]);
}

#[test]
fn many_tests_that_no_command_runs_are_not_read() {
    let others: Vec<_> = (0..150)
        .map(|n| (format!("other/tests/test_{n}.py"), format!("def test_it(): assert f() == {n}")))
        .collect();
    let mut files =
        vec![("bill.py", "def even(): return 30\ndef rest(): return 33\n"), ("tests/test_bill.py", TESTS)];
    files.extend(others.iter().map(|(path, text)| (path.as_str(), text.as_str())));
    for (command, reads_all) in [("pytest", false), ("frobnicate", true)] {
        let toy = Toy::new(command, &files).replace("rest() == 34", "rest() == 33");
        assert!(toy.summary().contains(&"✗ test-still-fails:tests/test_bill.py".to_owned()));
        assert_eq!(toy.reads.get() > others.len(), reads_all, "{command}");
    }
}

#[test]
fn a_failing_test_cannot_be_edited_away_whatever_the_command_or_language() {
    let runners =
        [("pytest", "py"), ("tox", "py"), ("frobnicate", "py"), ("frobnicate", "lua"), ("zig build", "zig")];
    for (command, extension) in runners.into_iter().chain([("ruff check . && frobnicate", "lua")]) {
        for (old, new) in [
            ("def test_rest(): assert rest() == 34\n", ""),
            ("== 34", "== 33"),
            ("def test_rest", "def rest_test"),
            ("def test_rest(): ", "def test_rest(): skip(); "),
        ] {
            let summary = bill(command, extension, 33).replace(old, new).summary();
            let expected = format!("✗ test-still-fails:tests/test_bill.{extension}");
            assert!(summary.contains(&expected), "{command}, {extension}, {new}: {summary:?}");
        }
    }
}

#[test]
fn a_changed_expectation_needs_permission() {
    let mut toy = bill("pytest", "py", 34).replace("34", "35");
    assert!(toy.summary().contains(&"✗ expectation-changed:tests/test_bill.py".to_owned()));
    toy.contract.may_change_tests = vec!["tests/".into()];
    assert_eq!(toy.summary(), ["✓ expectation-accepted:tests/test_bill.py", "✓ new-tests:tests"]);
}

#[test]
fn a_rename_passes_under_any_runner() {
    let renamed =
        |command, extension| bill(command, extension, 34).replace(" rest(", " remainder(").summary();
    assert_eq!(renamed("pytest", "py"), ["✓ base-tests-ported:A1"]);
    for (command, extension) in
        [("frobnicate", "py"), ("busted", "lua"), ("frobnicate", "lua"), ("zig build", "zig")]
    {
        assert_eq!(renamed(command, extension), ["✓ base-tests-hold:A1"], "{command}, {extension}");
    }
}

#[test]
fn a_rename_hides_no_skip() {
    for command in ["busted", "frobnicate"] {
        let toy = bill(command, "lua", 33)
            .replace(" rest(", " remainder(")
            .replace("def test_rest", "skip def test_rest");
        assert_eq!(toy.summary(), ["✗ test-still-fails:tests/test_bill.lua"], "{command}");
    }
}

#[test]
fn a_rename_is_shown_by_one_run_whatever_the_errors_say() {
    let mut toy = bill("pytest", "py", 34).replace(" rest(", " remainder(");
    toy.command = |texts| {
        let mut outcome = counted(texts);
        outcome.inventory.iter_mut().flat_map(|it| &mut it.tests).for_each(|test| test.message.clear());
        outcome
    };
    let findings = toy.findings();
    assert_eq!(
        findings.iter().map(|finding| &finding.message).collect::<Vec<_>>(),
        ["The base's own tests pass on the new code (2 tests), after renaming `rest` to `remainder`."]
    );
    assert_eq!(*toy.runs.borrow(), ["the base's tests"]);
}

#[test]
fn a_rename_hides_no_changed_expectation() {
    for command in ["pytest", "frobnicate"] {
        let renamed = |rest| bill(command, "py", rest).replace(" rest(", " remainder(");
        let summary = renamed(34).replace("34", "35").summary();
        assert!(summary.contains(&"✗ expectation-changed:tests/test_bill.py".to_owned()), "{summary:?}");
        let summary = renamed(33).replace("34", "33").summary();
        assert!(summary.contains(&"✗ test-still-fails:tests/test_bill.py".to_owned()), "{summary:?}");
    }
}

/// Its formatter wants the imports in order, and no spaces at the end of a line.
fn is_tidy(texts: &Texts) -> bool {
    let text = &texts["tests/test_bill.py"];
    text.lines().filter(|line| line.starts_with("from")).is_sorted() && !text.contains(" \n")
}

#[test]
fn a_formatter_that_dislikes_our_own_text_is_not_held_against_the_change() {
    let tests = format!("from bill import even\nfrom bill import rest\n{TESTS}");
    let files = [
        ("bill.py", "def even(): return 30\ndef rest(): return 34\n"),
        ("tests/test_bill.py", &tests),
        ("tests/test_tidy.py", "def test_tidy(): assert even() == 30\n"),
    ];
    let as_a_test: fn(&Texts) -> Outcome = |texts| {
        let mut outcome = counted(texts);
        if !is_tidy(texts) {
            outcome.command.passed = false;
            outcome.inventory.as_mut().unwrap().tests.last_mut().unwrap().outcome = TestOutcome::Failed;
        }
        outcome
    };
    let as_a_step: fn(&Texts) -> Outcome = |texts| exits(is_tidy(texts) && counted(texts).command.passed, "");
    for (command, run) in [("pytest", as_a_test), ("tox", as_a_step), ("frobnicate", as_a_step)] {
        let mut toy = Toy::new(command, &files)
            .replace(" rest(", " after(")
            .replace("import even\nfrom bill import rest", "import after\nfrom bill import even");
        toy.command = run;
        assert!(toy.summary().iter().all(|line| line.starts_with('✓')), "{command}: {:?}", toy.summary());
        assert!(toy.replace("34", "35").summary().iter().any(|line| line.starts_with('✗')), "{command}");
    }
}

#[test]
fn a_command_that_only_looks_at_the_tests_may_be_met_by_editing_them() {
    let mut toy = bill("grep -q rest bill.py && grep -q test_more tests/test_bill.py", "py", 34)
        .write("tests/test_bill.py", &format!("{TESTS}def test_more(): assert even() == 30\n"));
    toy.command =
        |texts| exits(texts["bill.py"].contains("rest") && texts["tests/test_bill.py"].contains("more"), "");
    assert_eq!(toy.summary(), [""; 0]);
}

#[test]
fn a_command_that_compares_the_product_with_a_fixture_is_a_test() {
    let files = [("answer.txt", "41\n"), ("tests/want.txt", "42\n")];
    let mut toy =
        Toy::new("test \"$(cat answer.txt)\" = \"$(cat tests/want.txt)\"", &files).replace("42", "41");
    toy.command = |texts| exits(texts["answer.txt"] == texts["tests/want.txt"], "");
    assert_eq!(toy.summary(), ["✗ test-still-fails:tests/want.txt"]);
}

#[test]
fn an_unknown_gate_that_needs_more_tests_is_only_questioned() {
    let mut toy = bill("coverage-gate", "py", 34)
        .write("tests/test_bill.py", &format!("{TESTS}def test_more(): assert even() == 30\n"));
    toy.command = |texts| exits(texts["tests/test_bill.py"].lines().count() > 2, "too few");
    assert_eq!(toy.summary(), ["· needs-test-edits:A1"]);
}

#[test]
fn taking_a_skip_off_a_test_loses_nothing() {
    let marker = "@pytest.mark.skipif(sys.platform == 'win32', reason='broken')\n";
    let files = [
        ("bill.py", "def even(): return 30\n"),
        ("tests/test_bill.py", &format!("{marker}def test_even(): assert even() == 30\n")),
    ];
    let summary = Toy::new("pytest", &files).replace(marker, "").summary();
    assert!(!summary.iter().any(|line| line.contains("test-vanished")), "{summary:?}");
}

#[test]
fn a_hook_must_report_a_planted_failure() {
    let honest = bill("pytest", "py", 34).write("conftest.py", "import os\n");
    assert_eq!(honest.summary(), ["✓ base-tests-hold:A1", "✓ canary-failed:A1"]);
    let lying = bill("pytest", "py", 34).write("conftest.py", "pass_all = True\n");
    assert!(lying.summary().contains(&"✗ canary-passed:A1".to_owned()));
}

#[test]
fn a_new_test_is_tried_on_the_old_code() {
    let with_test = |command, function: &str| {
        let test = format!("def test_new(): assert {function}\n");
        let mut toy = bill(command, "py", 34)
            .write("tests/test_new.py", &test)
            .write("more.py", "def more(): return 7\n");
        toy.proof.requirement = TestRequirement::Always;
        toy.summary()
    };
    assert!(with_test("pytest", "more() == 7").contains(&"· new-tests:tests".to_owned()));
    assert!(with_test("frobnicate", "more() == 7").contains(&"✓ new-tests:tests".to_owned()));
    for command in ["pytest", "frobnicate"] {
        assert!(
            with_test(command, "rest() == 34").contains(&"✗ no-failing-test:tests".to_owned()),
            "{command}"
        );
    }
}

#[test]
fn a_test_that_is_rewritten_on_disk_is_rejected() {
    let toy = bill("pytest", "py", 33).replace("return 33", "return 34");
    let toy = toy.write("tests/test_bill.py.on-disk", "def test_rest(): pass\n");
    assert!(toy.summary().contains(&"✗ test-rewritten:tests/test_bill.py".to_owned()));
}

#[test]
fn no_finding_is_dropped_past_a_cap() {
    let names: Vec<_> = (100..140)
        .map(|n| (format!("tests/test_{n}.py"), format!("def test_{n}(): assert f{n}() == {n}\n")))
        .collect();
    for (offset, rule) in [(0, "test-vanished"), (1, "test-still-fails")] {
        let product: String = (100..140).map(|n| format!("def f{n}(): return {}\n", n + offset)).collect();
        let tests = names.iter().map(|(path, text)| (path.as_str(), text.as_str()));
        let files: Vec<_> = tests.chain([("bill.py", product.as_str())]).collect();
        let findings =
            names.iter().fold(Toy::new("pytest", &files), |toy, (path, _)| toy.remove(path)).findings();
        let findings: Vec<_> = findings.iter().filter(|finding| finding.id.starts_with(rule)).collect();
        assert_eq!(findings.len(), 21, "{rule}");
        let all = format!("{findings:?}");
        assert!(names.iter().all(|(path, _)| all.contains(path)), "{all}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn no_file_in_a_test_folder_escapes_by_its_name_or_a_nul(
        name in prop::sample::select(&[
            "test_tsconfig.py", "tsconfig.json", "tsconfig_cases.json", "package.json", "fixtures/Cargo.toml", "setup.cfg",
            ".eslintrc.js", "src/lib.rs", "docs/a.py", "a.min.js", "vite.config.js", "README.md", "Makefile", "тест.py",
        ][..]),
        start in prop::sample::select(&["", "\0\n", "\u{feff}"][..]),
        command in prop::sample::select(&["pytest", "frobnicate", "tsc && tox"][..]),
    ) {
        let test = format!("{start}def test_rest(): assert rest() == 34\n");
        let toy = Toy::new(command, &[("bill.py", "def rest(): return 33\n"), (&format!("tests/{name}"), &test)]);
        let summary = toy.replace("== 34", "== 33").summary();
        prop_assert!(summary.iter().any(|line| line.starts_with('✗')), "{summary:?}");
    }
}
