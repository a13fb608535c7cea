mod mutations;
mod stacks;

use proptest::{prelude::*, test_runner::RngSeed};
use vouchsafe_core::inventory::{Runner, TestOutcome::*, TestResult};

use super::{events::Events, go::Go, libtest::Libtest, nextest::Nextest, tap::Tap, *};

fn feed(mut reader: Box<dyn LineReader>, text: &str) -> Option<Inventory> {
    text.lines().for_each(|line| reader.line(line));
    reader.finish()
}

fn read<R: LineReader + Default + 'static>(text: &str) -> Inventory {
    feed(Box::<R>::default(), text).expect("a report")
}

fn xml(text: &str) -> Inventory {
    junit::read(text.as_bytes(), Runner::JUNIT, "/repo")
}

fn outcomes(inventory: &Inventory) -> Vec<(&str, TestOutcome)> {
    inventory.tests.iter().map(|test| (test.id.as_str(), test.outcome)).collect()
}

const CARGO: &str = "     Running unittests src/lib.rs (target/debug/deps/calc-7a3dc1c7412f43dd)

running 4 tests
test tests::slow ... ignored, takes an hour
noise from a childtest tests::adds ... more noise
ok
test tests::splits ... FAILED
test tests::rejects - should panic ... ok

failures:

---- tests::splits stdout ----
test inner ... FAILED
thread 'tests::splits' (7) panicked at src/lib.rs:5:75:
assertion `left == right` failed
stack backtrace:
   0: rust_begin_unwind

failures:
    tests::splits

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.10s

error: test failed, to rerun pass `--lib`
   Doc-tests calc

running 2 tests
test src/lib.rs - add (line 12) ... ignored
test src/lib.rs - add (line 9) - compile fail ... ok

test result: ok. 1 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.10s
";

#[test]
fn cargo_results_survive_output_in_their_lines() {
    let inventory = read::<Libtest>(CARGO);
    let expected = [
        ("calc::tests::adds", Passed),
        ("calc::tests::rejects", Passed),
        ("calc::tests::slow", Skipped),
        ("calc::tests::splits", Failed),
        ("src/lib.rs::add (doc)", Passed),
        ("src/lib.rs::add (doc) #2", Skipped),
    ];
    assert_eq!(outcomes(&inventory), expected);
    assert!(inventory.is_complete());
    assert!(inventory.tests[3].message.ends_with("5:75:\nassertion `left == right` failed"));
}

#[test]
fn a_cargo_target_without_its_summary_is_a_gap() {
    let cut =
        "     Running tests/it.rs (target/debug/deps/it-bcf4c161a629aff1)\nrunning 2 tests\ntest quits ... ";
    let inventory = read::<Libtest>(cut);
    assert_eq!(inventory.gaps, ["cargo test stopped after 0 of the 2 tests of tests/it.rs, during quits"]);
    assert!(inventory.tests.is_empty());
}

#[test]
fn a_child_harness_that_is_meant_to_fail_does_not_fail_its_parent() {
    let child = "running 1 test\ntest dies ... FAILED\nfailures:\n---- dies stdout ----\nboom\nfailures:\n    dies\n\
        test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured\n";
    for (count, others) in [(1, ""), (2, "test [ui] a b   ... ok\n")] {
        let inventory = read::<Libtest>(&format!(
            "     Running tests/it.rs (target/debug/deps/it-bcf4c161a629aff1)\nrunning {count} tests\n{child}\
            test dies ... ok\n{others}test result: ok. {count} passed; 0 failed; 0 ignored; 0 measured"
        ));
        assert_eq!((inventory.counts().passed, inventory.counts().discovered), (count, count));
        assert!(inventory.is_complete());
    }
}

#[test]
fn a_harness_of_the_projects_own_is_not_an_empty_run() {
    let own = "     Running tests/bdd.rs (target/debug/deps/bdd-bcf4c161a629aff1)\n3 scenarios passed";
    assert_eq!(feed(Box::<Libtest>::default(), own), None);
}

const NEXTEST: &str = "    Starting 2 tests across 2 binaries (1 test skipped)
        SKIP [         ] (───) calc tests::slow
  TRY 1 FAIL [   0.080s] (───) calc::it wobbles
    no connection
  TRY 2 PASS [   0.005s] (1/2) calc::it wobbles
        PASS [   0.006s] (2/2) calc::it quits
    running 1 test
            FAIL [   0.006s] (1/1) inner child
     Summary [   0.196s] 2 tests run: 2 passed (1 flaky), 1 skipped
   FLAKY 2/2 [   0.005s] (1/2) calc::it wobbles";

#[test]
fn nextest_counts_retries_and_sees_an_early_exit() {
    let inventory = read::<Nextest>(NEXTEST);
    let expected =
        [("calc::it::quits", Passed), ("calc::it::wobbles", Passed), ("calc::tests::slow", Skipped)];
    assert_eq!(outcomes(&inventory), expected);
    assert_eq!((inventory.tests[1].retries, inventory.tests[1].message.as_str()), (1, "no connection"));
    assert!(inventory.gaps[0].contains("calc::it::quits"));
}

const GO: &str = r#"{"ImportPath":"m/b [m/b.test]","Action":"build-output","Output":"b_test.go:3: undefined: x\n"}
{"Action":"fail","Package":"m/b","FailedBuild":"m/b [m/b.test]"}
{"Action":"run","Package":"m/a","Test":"TestA"}
{"Action":"output","Package":"m/a","Test":"TestA","Output":"a_test.go:3: got 1\n"}
{"Action":"fail","Package":"m/a","Test":"TestA"}
{"Action":"pass","Package":"m/a"}"#;

#[test]
fn go_believes_the_test_over_its_package() {
    let inventory = read::<Go>(GO);
    assert_eq!(outcomes(&inventory), [("m/b", SetupError), ("m/a::TestA", Failed)]);
    assert_eq!(inventory.tests[0].message, "b_test.go:3: undefined: x");
    assert_eq!(inventory.tests[1].message, "a_test.go:3: got 1");
}

const JUNIT: &str = r#"<?xml version="1.0"?>
<testsuites tests="99"><testsuite name="Bill">
  <testcase classname="app.Bill" name="splits &amp; rounds"><failure message="1 &lt; 2">at Bill.java:4 &gt;</failure></testcase>
  <testcase name="todo"><skipped/><failure/></testcase>
  <testcase name="wobbles"><flakyFailure message="timeout"/><system-out>noise</system-out></testcase>
  <testcase name="off" status="notrun"/>
</testsuite><testcase name="bare"/></testsuites>"#;

#[test]
fn junit_counts_cases_and_ignores_headers() {
    let inventory = xml(JUNIT);
    let expected = [
        ("app.Bill::splits & rounds", Failed),
        ("Bill::todo", Failed),
        ("Bill::wobbles", Passed),
        ("Bill::off", Skipped),
        ("bare", Passed),
    ];
    assert_eq!(outcomes(&inventory), expected);
    assert_eq!(inventory.tests[0].message, "1 < 2\nat Bill.java:4 >");
    assert!(inventory.tests[2].is_flaky() && inventory.is_complete());
    assert_eq!(xml(&format!("\u{feff}{}", JUNIT.replace('\n', "\r\n"))), inventory);
}

#[test]
fn junit_reads_the_same_in_any_encoding() {
    let text = JUNIT.replace("bare", "café");
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [utf16, text.replace("1.0\"", "1.0\" encoding='ISO-8859-1'").chars().map(|c| c as u8).collect()]
    {
        assert_eq!(junit::read(decoded(&bytes[..]), Runner::JUNIT, "/repo"), xml(&text));
    }
    assert_eq!(xml(&text).tests[4].id, "café");
}

#[test]
fn a_flood_inside_junit_is_passed_over() {
    let flood = "é]-> ".repeat(30_000);
    for piece in [
        flood.clone(),
        format!("<![CDATA[<a>{flood}]]>"),
        format!("<!--'{flood}-->"),
        format!("<a b='{flood}'/>"),
    ] {
        let text = JUNIT.replace("noise", &piece);
        assert_eq!(xml(&text), xml(JUNIT));
        assert!(std::io::read_to_string(text::clipped_xml(text.as_bytes())).unwrap().len() < text.len() / 2);
    }
}

#[test]
fn junit_that_nests_without_end_is_refused() {
    assert!(xml(&"<testsuite>".repeat(100_000)).gaps[0].contains("nests deeper"));
}

const TAP: &str = "TAP version 14
1..4
# Subtest: bill
    not ok 1 - splits
      ---
      expected: 3
      ok 9 inside yaml
      ...
    1..1
not ok 1 - bill
ok 2 - slow # SKIP no network
not ok 3 later # todo
ok 4
";

#[test]
fn tap_reads_subtests_and_directives() {
    let inventory = read::<Tap>(TAP);
    let expected = [
        ("bill::splits", Failed),
        ("bill", Failed),
        ("slow", Skipped),
        ("later", Skipped),
        ("test 4", Passed),
    ];
    assert_eq!(outcomes(&inventory), expected);
    assert!(inventory.is_complete() && inventory.tests[0].message.contains("expected: 3"));
    assert_eq!(read::<Tap>(&format!("\u{feff}{}", TAP.replace('\n', "\r\n"))), inventory);
}

#[test]
fn tap_streams_each_answer_to_their_own_plan() {
    assert!(read::<Tap>("ok 1 a\n1..1\nok 1 b\nok 2 c\n1..2").is_complete());
    assert!(read::<Tap>("1..1\nok 1 a\n1..1\nok 1 b").is_complete());
    assert_eq!(read::<Tap>("1..2\nok 1 a\n1..1\nok 1 b").gaps, ["TAP report plans 2 tests and holds 1"]);
    assert!(!read::<Tap>("ok 1 a").is_complete());
    assert!(!read::<Tap>("1..1\nok 1 a\nBail out! no database").is_complete());
    assert_eq!(feed(Box::<Tap>::default(), "ok  \texample.com/m\t0.1s"), None);
}

const EVENTS: &str = r#"{"start":"pytest"}
{"test":{"file":"/repo/t/a.py","name":"test_x[/repo/data/1]","outcome":"passed"}}
{"running":"t/a.py::test_y"}"#;

#[test]
fn probe_events_lose_the_checkouts_path_and_name_an_unfinished_test() {
    let inventory = feed(Box::new(Events::new("/repo")), EVENTS).unwrap();
    assert_eq!(outcomes(&inventory), [("t/a.py::test_x[data/1]", Passed)]);
    assert_eq!(inventory.gaps, ["pytest stopped before the end of its run, during t/a.py::test_y"]);
}

#[test]
fn a_hundred_thousand_tests_of_one_name_stay_apart() {
    let text = format!("<testsuite>{}</testsuite>", r#"<testcase name="same"/>"#.repeat(100_000));
    assert_eq!(merge([xml(&text)]).counts().passed, 100_000);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn junit_cut_anywhere_is_incomplete(cut in 0..JUNIT.len()) {
        prop_assert!(!xml(&JUNIT[..cut]).is_complete());
    }

    #[test]
    fn readers_take_their_lines_in_any_order(
        lines in Just([CARGO, TAP, JUNIT].concat().lines().map(str::to_owned).collect::<Vec<_>>()).prop_shuffle(),
        noise in "\\PC{0,40}",
    ) {
        let text = lines.join(&format!("\n{noise}\n"));
        let readers: [Box<dyn LineReader>; 4] =
            [Box::<Libtest>::default(), Box::<Nextest>::default(), Box::<Tap>::default(), Box::<Go>::default()];
        for inventory in readers.into_iter().filter_map(|reader| feed(reader, &text)).chain([xml(&text)]) {
            prop_assert_eq!(inventory.by_id().len(), inventory.tests.len());
        }
    }

    #[test]
    fn merging_hides_no_failure_and_no_pass(seen in prop::collection::vec(prop::sample::select(vec![Passed, Skipped, Failed]), 1..5)) {
        let report = |outcome: &TestOutcome| Inventory { tests: vec![TestResult::new(Runner::GO, "t", *outcome)], ..Inventory::default() };
        let expected = [Failed, Passed, Skipped].into_iter().find(|outcome| seen.contains(outcome)).unwrap();
        let merged = merge(seen.iter().map(report));
        prop_assert_eq!(outcomes(&merged), [("t", expected)]);
    }
}
