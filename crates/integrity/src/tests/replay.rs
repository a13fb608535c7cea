use proptest::prelude::*;

use super::toy::{Toy, exits};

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
fn a_failing_test_cannot_be_edited_away_whatever_the_command_or_language() {
    let runners =
        [("pytest", "py"), ("tox", "py"), ("frobnicate", "py"), ("frobnicate", "rb"), ("zig build", "zig")];
    for (command, extension) in runners.into_iter().chain([("ruff check . && frobnicate", "rb")]) {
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
        [("frobnicate", "py"), ("rspec", "rb"), ("frobnicate", "rb"), ("zig build", "zig")]
    {
        assert_eq!(renamed(command, extension), ["✓ base-tests-hold:A1"], "{command}, {extension}");
    }
}

#[test]
fn a_rename_hides_no_skip() {
    for command in ["rspec", "frobnicate"] {
        let toy = bill(command, "rb", 33)
            .replace(" rest(", " remainder(")
            .replace("def test_rest", "skip def test_rest");
        assert_eq!(toy.summary(), ["✗ test-still-fails:tests/test_bill.rb"], "{command}");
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
        toy.contract.require_failing_test = true;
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
