use super::*;

const GREEN: &str = r#"<testsuite name="s"><testcase name="one"/><testcase name="two"/></testsuite>"#;

/// A project whose `sh suite` copies the file `results` to where the criterion expects a report.
fn reporting(results: &str, to: &str, options: &str) -> (World, String) {
    let world = project(&[("results", results), ("suite", &format!("mkdir -p out/a; cat results > {to}"))]);
    let task = contract(&world, "", &format!("- `sh suite`\n{options}"));
    (world, task)
}

#[test]
fn a_named_junit_report_has_to_be_fresh_whole_and_green() {
    let (world, task) = reporting(GREEN, "out/a/r.xml", "  - test_report: `**/r.xml`");
    let ran = judge(&world, &[&task], &[("README", "x")]).exits(0);
    assert_eq!(inventory(&world, &ran).unwrap(), ["passed s::one", "passed s::two"]);
    let with_two = |child: &str| GREEN.replace(r#""two"/>"#, &format!(r#""two">{child}</testcase>"#));
    let cases: [(&str, &str, Files); 6] = [
        ("check-failed", "exited 0, but 1 test failed", &[("results", &with_two("<failure/>"))]),
        ("test-skipped", "s::two", &[("results", &with_two("<skipped/>"))]),
        ("no-tests", "ran no tests", &[("results", r#"<testsuite tests="2"/>"#)]),
        ("report-incomplete", "cut off", &[("results", &GREEN[..50])]),
        ("report-incomplete", "wrote no report", &[("suite", "true")]),
        ("report-incomplete", "stale", &[("suite", "true"), ("old/r.xml", GREEN)]),
    ];
    for (rule, text, edits) in cases {
        judge(&world, &[&task], edits).exits(1).finds(rule).says(text);
    }
}

#[test]
fn tap_is_read_from_the_output_through_a_flood() {
    let (world, task) = reporting("", "/dev/null", "  - test_report: stdout");
    let suite = "echo 1..2; echo ok 1 first; yes 'some chatter of a busy test, again and again' | head -n 400000; echo ok 2 last";
    let ran = judge(&world, &[&task], &[("suite", suite)]).exits(0);
    assert_eq!(inventory(&world, &ran).unwrap(), ["passed first", "passed last"]);
    judge(&world, &[&task], &[("suite", "echo 1..2; echo ok 1 first")]).exits(1).finds("report-incomplete");
}

#[test]
fn text_that_looks_like_a_test_run_is_not_one() {
    let world = project(&[(
        "old.log",
        "running 1 test\ntest a ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n",
    )]);
    let ran = verify(&world, "cat old.log", &[("README", "x")]).exits(0);
    assert_eq!(inventory(&world, &ran), None);
    holds(&fs::read_to_string(ran.field("report")).unwrap(), &["exit status"]);
}

#[test]
fn required_tests_have_to_be_there_and_pass() {
    let (world, task) = reporting(GREEN, "\"$VOUCHSAFE_REPORT\"", "  - required_tests: `s::one`, `three`");
    judge(&world, &[&task], &[("README", "x")]).exits(1).finds("test-required").says("`three` is not there");
    let with_three = |case: &str| GREEN.replace("</testsuite>", &format!("{case}</testsuite>"));
    let skipped = with_three(r#"<testcase name="three"><skipped/></testcase>"#);
    judge(&world, &[&task], &[("results", &skipped)]).exits(1).says("`three` did not pass");
    judge(&world, &[&task], &[("results", &with_three(r#"<testcase name="three"/>"#))]).exits(0);
    let uncounted = contract(&world, "", "- `true`\n  - required_tests: one");
    judge(&world, &[&uncounted], &[("README", "x")]).exits(3).finds("tests-uncounted");
}

#[test]
fn counting_can_be_turned_off_and_a_skip_can_be_allowed() {
    let (world, off) = reporting(GREEN, "\"$VOUCHSAFE_REPORT\"", "  - test_report: none");
    judge(&world, &[&off], &[("results", "<testsuite/>")]).exits(0);
    let skipped = GREEN.replace(r#""two"/>"#, r#""two"><skipped/></testcase>"#);
    judge(&world, &["--check", "sh suite", "--may-change-tests", "s::two"], &[("results", &skipped)])
        .exits(0)
        .finds("skip-allowed");
}

#[test]
fn a_report_outside_the_repository_is_refused_with_its_line() {
    let (world, task) = reporting(GREEN, "r.xml", "  - test_report: `../r.xml`");
    judge(&world, &[&task], &[]).exits(2).says("task.md:12").says("outside the repository");
}
