use proptest::{prelude::*, test_runner::RngSeed};
use vouchsafe_core::inventory::TestOutcome::*;

use super::*;

fn inventory(tests: &[(&str, TestOutcome)]) -> Inventory {
    let tests = tests.iter().map(|(id, outcome)| TestResult::new(Runner::PYTEST, *id, *outcome)).collect();
    Inventory { runners: vec![Runner::PYTEST], tests, ..Inventory::default() }
}

/// The kinds of fault, when each side exits as its tests say.
fn faults(check: &Check, base: &Inventory, now: &Inventory) -> Vec<String> {
    let exit = |inventory: &Inventory| Exit::Code(inventory.failures().next().is_some().into());
    let (base_exit, now_exit) = (exit(base), exit(now));
    let (base, now) =
        (Side { exit: &base_exit, inventory: Some(base) }, Side { exit: &now_exit, inventory: Some(now) });
    let faults = reconcile(&Contract::default(), check, now, Some(base)).faults;
    faults.iter().map(|fault| format!("{fault:?}").split('(').next().unwrap().to_owned()).collect()
}

#[test]
fn a_skip_is_followed_through_a_move_and_up_to_its_file() {
    let base = inventory(&[("a.py::x", Failed), ("b.py::y", Passed)]);
    for skipped in ["a.py::x", "moved.py::x", "a.py"] {
        let now = inventory(&[(skipped, Skipped), ("b.py::y", Passed)]);
        assert_eq!(faults(&Check::default(), &base, &now), ["NowSkipped"], "{skipped}");
    }
}

#[test]
fn a_new_skipped_test_before_one_of_the_same_name_is_no_skip() {
    let (base, now) =
        (inventory(&[("a::doc", Passed)]), inventory(&[("a::doc", Skipped), ("a::doc #2", Passed)]));
    assert!(faults(&Check::default(), &base, &now).is_empty());
}

#[test]
fn a_required_test_has_to_pass_even_where_old_failures_may_stay() {
    let check = Check { no_new_failures: true, required_tests: vec!["x".into()], ..Check::default() };
    let red = inventory(&[("a.py::x", Failed), ("a.py::y", Passed)]);
    assert_eq!(faults(&check, &red, &red), ["Required"]);
}

#[test]
fn a_runner_may_be_replaced_but_not_dropped() {
    let mut base = inventory(&[("a.py::x", Passed)]);
    base.runners.push(Runner::new("jest"));
    base.tests.push(TestResult::new(Runner::new("jest"), "a.js::y", Passed));
    let mut now = inventory(&[("a.py::x", Passed)]);
    assert_eq!(faults(&Check::default(), &base, &now), ["LostReport"]);
    now.runners.push(Runner::new("vitest"));
    now.tests.push(TestResult::new(Runner::new("vitest"), "a.ts::y", Passed));
    assert!(faults(&Check::default(), &base, &now).is_empty());
}

fn any_run() -> impl Strategy<Value = Inventory> {
    prop::collection::vec(prop::sample::select(vec![Passed, Passed, Skipped, Failed, SetupError]), 4)
        .prop_map(|outcomes| {
            inventory(&["f::a", "f::b", "g::c", "g::d"].into_iter().zip(outcomes).collect::<Vec<_>>())
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_run_passes_exactly_when_it_ran_something_and_lost_nothing(base in any_run(), now in any_run(), no_new_failures: bool) {
        let is_fine = |(before, after): (&TestResult, &TestResult)| match after.outcome {
            Passed => true,
            Skipped => before.outcome == Skipped,
            Failed | SetupError => no_new_failures && before.outcome.is_failure(),
        };
        let expected = base.tests.iter().zip(&now.tests).all(is_fine) && now.counts().executed > 0;
        prop_assert_eq!(faults(&Check { no_new_failures, ..Check::default() }, &base, &now).is_empty(), expected);
    }

    #[test]
    fn a_rerun_never_turns_a_failure_into_a_clean_pass(first in any_run(), second in any_run()) {
        let both = after_rerun(&first, second.clone());
        for failed in first.failures().chain(second.failures()) {
            let test = both.by_id()[failed.id.as_str()];
            prop_assert!(test.outcome.is_failure() || test.is_flaky());
        }
    }
}
