//! The reports of .NET, ctest, bats and PHPUnit.

use super::*;

pub const TRX: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<!-- <testsuite> -->
<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
<UnitTestResult testId="1" testName="Shop.Bill.Splits(total: 1.5)" outcome="Passed"><Output><StdOut>x</StdOut></Output></UnitTestResult>
<UnitTestResult testId="2" testName="keeps the rest" outcome="Failed"><Output><ErrorInfo><Message>1 &lt; 2</Message>
<StackTrace>at Shop.Bill.Rest() in /repo/Bill.cs:line 9</StackTrace></ErrorInfo></Output></UnitTestResult>
<UnitTestResult testId="3" testName="Slow" outcome="NotExecuted"/><UnitTestResult testName="Hangs" outcome="Timeout"/>
</Results><TestDefinitions>
<UnitTest id="2"><TestMethod className="Shop.Bill" name="Rest"/></UnitTest>
<UnitTest id="1"><TestMethod className="Shop.Bill" name="Splits"/></UnitTest>
<UnitTest id="3"><TestMethod className="Shop.Bill, Shop, Version=1.0" name="Slow"/></UnitTest>
</TestDefinitions><ResultSummary outcome="Failed"><RunInfos>
<RunInfo outcome="Error"><Text>[xUnit.net 00:00:00.31] keeps the rest [FAIL]</Text></RunInfo>
</RunInfos></ResultSummary></TestRun>"#;

pub const NUNIT: &str = r#"<test-run><test-suite name="Shop" result="Failed" site="Child"><failure><message>A child failed</message></failure>
<test-case name="Splits(1.5)" classname="Shop.Bill" result="Passed"><output>x</output></test-case>
<test-case name="Rest" classname="Shop.Bill" result="Failed" label="Error"><failure><message><![CDATA[1 < 2]]></message>
<stack-trace>at /repo/Bill.cs:9</stack-trace></failure></test-case>
<test-case name="Slow" classname="Shop.Bill" result="Skipped" label="Ignored"/>
</test-suite><test-suite name="Tax.dll" result="Failed" label="Invalid"/></test-run>"#;

pub const CTEST: &str = "Start testing: Dec 31 00:42 UTC
1/4 Testing: splits
Output:
----------------------------------------------------------
Test Failed.
<end of output>
Test Pass Reason:
2/4 Testing: keeps the rest
Output:
/repo/bill.c:9: no
<end of output>
Test Failed.
2/4 Testing: keeps the rest
Output:
<end of output>
Test Passed.
3/4 Testing: disabled
Output:
<end of output>
Test Passed.
4/4 Testing: missing
Output:
<end of output>
Test Passed.
End testing: Dec 31 00:42 UTC";

fn any_xml(text: &str) -> Inventory {
    read_xml(text, text.as_bytes(), "/repo")
}

#[test]
fn trx_names_each_result_by_its_definition() {
    let report = any_xml(TRX);
    let expected = [
        ("Shop.Bill::Splits(total: 1.5)", Passed),
        ("Shop.Bill::Rest [keeps the rest]", Failed),
        ("Shop.Bill::Slow", Skipped),
        ("Hangs", Failed),
    ];
    assert_eq!((outcomes(&report), report.is_complete()), (expected.to_vec(), true));
    assert_eq!(report.tests[1].message, "1 < 2\nat Shop.Bill.Rest() in Bill.cs:line 9");
    assert!(!any_xml(&TRX.replace("keeps the rest [FAIL]", "Test host process crashed")).is_complete());
}

#[test]
fn nunit_is_read_in_both_versions() {
    let report = any_xml(NUNIT);
    let expected =
        [("Shop.Bill::Splits(1.5)", Passed), ("Shop.Bill::Rest", Failed), ("Shop.Bill::Slow", Skipped)];
    assert_eq!(outcomes(&report), [&expected[..], &[("Tax.dll", SetupError)]].concat());
    assert_eq!(report.tests[1].message, "1 < 2\nat Bill.cs:9");
    let old = r#"<test-results><test-case name="Shop.Bill.Splits(1.5)" executed="True" success="True"/>
<test-case name="Shop.Bill.Rest" executed="True" result="Error"/><test-case name="Shop.Bill.Slow" executed="False"/></test-results>"#;
    assert_eq!(outcomes(&any_xml(old)), expected);
}

#[test]
fn ctests_lists_correct_its_log() {
    let report = feed(Box::new(ctest::Ctest::new("/repo", "4:missing\n", "3:disabled\n")), CTEST).unwrap();
    let expected =
        [("splits", Passed), ("keeps the rest", Passed), ("disabled", Skipped), ("missing", Failed)];
    assert_eq!((outcomes(&report), report.is_complete()), (expected.to_vec(), true));
    assert!(report.tests[1].is_flaky() && report.tests[1].message == "bill.c:9: no");
}

#[test]
fn bats_tests_are_named_by_file_and_without_their_times() {
    let stream =
        "1..3\nsuite /repo/a.bats\nbegin 1 adds\nok 1 adds in 3ms\nnot ok 2 waits in 9ms # timeout after 1s
suite /repo/b.bats\nok 3 adds in 0ms # skip slow";
    let report = feed(Box::new(bats::Bats::new("/repo")), stream).unwrap();
    assert_eq!(
        outcomes(&report),
        [("a.bats::adds", Passed), ("a.bats::waits", Failed), ("b.bats::adds", Skipped)]
    );
    assert!(report.is_complete());
}

#[test]
fn a_test_that_phpunit_calls_risky_has_not_failed() {
    let report = r#"<testsuite><testcase name="a"><error type="PHPUnit\Framework\RiskyTestError"/></testcase>
<testcase name="b"><error type="PHPUnit\Framework\ExceptionWrapper"/></testcase></testsuite>"#;
    assert_eq!(outcomes(&xml(report)), [("a", Passed), ("b", Failed)]);
}
