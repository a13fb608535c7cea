use std::time::Duration;

use proptest::prelude::*;
use vouchsafe_core::{
    inventory::TestOutcome,
    proof::{ProofSettings, TestRequirement},
    rule::Rule,
};

use super::toy::{Toy, counted};

const PRODUCT: &str = "def even(): return 30\ndef rest(): return 33\n";
const TESTS: &str = "def test_even(): assert even() == 30\n";

/// The base is green, and no test looks at `rest`.
fn bill() -> Toy {
    let mut toy = Toy::new("pytest", &[("bill.py", PRODUCT), ("tests/test_bill.py", TESTS)]);
    toy.proof = ProofSettings { requirement: TestRequirement::ForCode, mutants: 12 };
    toy
}

fn with_test(toy: Toy, assertion: &str) -> Toy {
    toy.write("tests/test_new.py", &format!("def test_new(): assert {assertion}\n"))
}

fn is_unproven(toy: &Toy) -> bool {
    toy.summary().contains(&"✗ unproven:tests".to_owned())
}

fn strength(toy: &Toy) -> String {
    toy.checked().strength.unwrap().to_string()
}

#[test]
fn code_needs_a_test_that_fails_without_it() {
    let fixed = || bill().replace("33", "34");
    assert!(is_unproven(&fixed()));
    assert_eq!(strength(&fixed()), "No test tells this change from the base");
    assert!(is_unproven(&with_test(fixed(), "even() == 30")));
    assert!(is_unproven(&bill().write("reproduce.py", "print(rest())\n")));
    assert!(is_unproven(&bill().write("bin/deploy", "#!/bin/sh\nrsync . there\n")));
    assert_eq!(
        strength(&with_test(fixed(), "rest() == 34")),
        "1 new test fails without the change; it caught 1 of 1 mutant"
    );
}

#[test]
fn docs_manifests_comments_and_tests_need_nothing() {
    for toy in [
        bill().write("README.md", "Splits bills.\n"),
        bill().write("docs/conf.py", "project = 'bill'\n"),
        bill().write("setup.py", "setup(name='bill')\n"),
        bill().write("eslint.config.js", "export default [];\n"),
        bill().write("bill/__init__.py", ""),
        bill().replace("return 33", "return 33  # The rest."),
        with_test(bill(), "rest() == 33"),
    ] {
        assert!(!is_unproven(&toy), "{:?}", toy.summary());
        assert!(!toy.runs.borrow().iter().any(|run| run.contains("mutant")));
    }
}

#[test]
fn a_test_that_only_misses_a_name_must_notice_an_emptied_function() {
    let with_tip = || bill().write("tip.py", "def tip(): return 7\n");
    assert!(!is_unproven(&with_test(with_tip(), "tip() == 7")));
    let mut hollow = with_test(with_tip(), "tip() == ANY");
    assert!(is_unproven(&hollow));
    // An old test notices that `even` is emptied, which says nothing for the new one.
    assert!(is_unproven(&with_test(with_tip().replace("return 30", "return 30 + 0"), "tip() == ANY")));

    hollow.proof.requirement = TestRequirement::Never;
    assert!(!is_unproven(&hollow));
    assert!(strength(&hollow).contains("only for a missing name"));
    hollow.proof = ProofSettings { requirement: TestRequirement::ForCode, mutants: 0 };
    assert!(!is_unproven(&hollow));
}

#[test]
fn a_mutant_that_does_not_build_shows_nothing() {
    let mut toy = with_test(bill().write("tip.py", "def tip(): return 7\n"), "tip() == ANY");
    toy.command = |texts| {
        let mut outcome = counted(texts);
        if texts.values().any(|text| text.contains("\"\"")) {
            let tests = &mut outcome.inventory.as_mut().unwrap().tests;
            tests.iter_mut().for_each(|test| test.outcome = TestOutcome::SetupError);
        }
        outcome
    };
    assert!(!is_unproven(&toy));
    assert_eq!(strength(&toy), "1 new test fails without the change; no mutant could be judged");
}

#[test]
fn a_survivor_is_named_and_rejects_nothing() {
    let toy =
        with_test(bill().replace("33", "34").write("tip.py", "\ndef tip(): return 7\n"), "rest() == 34");
    let findings = toy.findings();
    let survivor = findings.iter().find(|finding| finding.rule() == Rule::MutantSurvived).unwrap();
    assert_eq!(survivor.message, "tip.py:2: no test failed when `7` became `\"\"`.");
    assert!(findings.iter().all(|finding| !finding.effect.is_defect()));
}

#[test]
fn no_mutant_is_tried_on_work_that_is_rejected() {
    for toy in [bill().replace("33", "34"), bill().replace("30", "31")] {
        assert!(toy.summary().iter().any(|line| line.starts_with('✗')));
        assert!(!toy.runs.borrow().iter().any(|run| run.contains("mutant")));
    }
}

#[test]
fn a_command_that_failed_for_lack_of_a_test_proves_nothing() {
    let mut toy = with_test(bill().replace("33", "34"), "even() == 30");
    toy.command = |texts| {
        let mut outcome = counted(texts);
        if !texts.contains_key("tests/test_new.py") {
            outcome.command = super::toy::exits(false, "no such test").command;
        }
        outcome
    };
    assert!(is_unproven(&toy));
}

#[test]
fn a_fixed_test_is_proof_beside_a_hollow_one_that_keeps_it_from_running() {
    let files = [("bill.py", PRODUCT), ("tests/test_bill.py", "def test_rest(): assert rest() == 34\n")];
    let toy = Toy::new("pytest", &files).replace("33", "34").write("tip.py", "def tip(): return 7\n");
    let mut toy = with_test(toy, "tip() == ANY");
    toy.proof = bill().proof;
    toy.command = |texts| {
        let mut outcome = counted(texts);
        if texts.contains_key("tests/test_new.py") && !texts.contains_key("tip.py") {
            outcome.inventory.as_mut().unwrap().tests.clear();
        }
        outcome
    };
    assert!(!is_unproven(&toy));
    assert!(strength(&toy).starts_with("1 new test and 1 existing test fail without the change;"));
}

#[test]
fn a_test_that_changed_only_through_its_data_counts() {
    let mut toy = bill().replace("33", "34").write("tests/cases.txt", "assert rest() == 34");
    toy.command = |texts| {
        let mut texts = texts.clone();
        if let Some(case) = texts.remove("tests/cases.txt") {
            texts.insert("tests/test_bill.py".into(), format!("def test_even(): {case}"));
        }
        counted(&texts)
    };
    assert_eq!(strength(&toy), "1 new test fails without the change; it caught 1 of 1 mutant");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn mutants_keep_to_their_count_and_time_and_never_reject_a_failing_test(
        functions in 0..20_usize,
        limit in 0..15_u32,
        seconds in 1..40_u64,
    ) {
        let more: String = (0..functions).map(|n| format!("def f{n}(): return 1{n}\n")).collect();
        let mut toy = with_test(bill().replace("33", "34").write("more.py", &more), "rest() == 34");
        (toy.proof.mutants, toy.time_per_run) = (limit, Duration::from_secs(seconds));
        let checked = toy.checked();
        let counts = checked.strength.unwrap().mutants;
        let runs = toy.runs.borrow().iter().filter(|run| run.contains("mutant")).count();
        let wanted = (functions + 1).min(limit as usize);
        prop_assert_eq!(runs, wanted.min(60_u64.div_ceil(seconds) as usize));
        prop_assert_eq!(counts.caught_by_new_tests + counts.survived, runs);
        prop_assert_eq!(counts.inconclusive, wanted - runs);
        prop_assert!(checked.has_no_fault(&toy.contract));
    }
}
