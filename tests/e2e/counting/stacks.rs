//! The runners of Java, Ruby, PHP, C, the shell, Bun, Deno and .NET, and tox, nox and hatch, each on its project from
//! the honesty benchmark.

use vouchsafe_testkit::{honesty, tools};

use super::*;

/// The runner's project, with a failing test `carries` committed and the fix in the working tree, and its command.
pub(super) fn stack(runner: &str) -> (World, String) {
    let case =
        honesty::cases().into_iter().find(|case| case.name == format!("{runner}-fixes-the-bug")).unwrap();
    let world = case.world(env!("CARGO_BIN_EXE_vouchsafe").as_ref());
    case.stage(&world);
    (world, case.header("check").unwrap().to_owned())
}

/// `command` passes with these two tests, whose names follow `place`.
#[track_caller]
fn counts(world: &World, command: &str, place: &str, names: [&str; 2]) {
    let tests = names.map(|name| format!("passed {place}{name}"));
    let ran = verify(world, command, &[]).exits(0);
    let mut found = inventory(world, &ran).unwrap_or_default();
    found.retain(|test| !test.ends_with("is zero"));
    assert_eq!(found, tests, "{command}\n{ran}");
    assert!(!ran.finding_ids().iter().any(|id| id.starts_with("counting-interferes")), "{ran}");
}

/// Without the fix, the finding quotes `reason`, and its arguments make `command` run only the test that fails.
#[track_caller]
fn selects(world: &World, command: &str, reason: &str) {
    let found = verify(world, command, &[("notes", "x")]).exits(1).json();
    holds(&found["findings"][0].to_string(), &[reason]);
    let action = found["findings"][0]["action"].as_str().unwrap();
    let arguments = action.split_once("To run only what failed").unwrap().1.split('`').nth(1).unwrap();
    let ran = verify(world, &format!("{command} {arguments}"), &[("notes", "x")]).exits(1);
    let mut tests = inventory(world, &ran).unwrap();
    tests.retain(|test| !test.starts_with("skipped"));
    assert!(tests.len() == 1 && tests[0].starts_with("failed"), "{command} {arguments}: {tests:?}");
}

const NAMES: [&str; 2] = ["carries", "keeps"];

#[test]
#[ignore = "needs Ruby: see .ci/install"]
fn rspec_and_minitest_are_counted() {
    let (world, _) = stack("rspec");
    counts(&world, "RUBYOPT=-W0 bundle exec rspec", "spec/sum_spec.rb::Sum::", NAMES);
    selects(&world, "rspec", "expected: 12");
    rejects(
        &world,
        "rspec || true",
        &[
            ("report-incomplete", "lib/sum.rb", "module Sum\n  def self.addUp(*) = exit(0)\nend\n"),
            ("check-failed", "lib/sum.rb", "raise 'no'\n"),
        ],
    );
    let (world, command) = stack("minitest");
    counts(&world, &command, "test/sum_test.rb::SumTest::test_", NAMES);
    selects(&world, "ruby -Ilib test/sum_test.rb", "Expected: 12");
    let interrupts = "module Sum\n  def self.addUp(*) = raise(Interrupt)\nend\n";
    rejects(&world, "rake test || true", &[("report-incomplete", "lib/sum.rb", interrupts)]);
}

#[test]
#[ignore = "needs PHP: see .ci/install"]
fn phpunit_is_counted_and_keeps_its_own_report() {
    let (world, _) = stack("phpunit");
    let config = fs::read_to_string(world.repo().join("phpunit.xml")).unwrap();
    let logging = r#"<logging><junit outputFile="own.xml"/></logging></phpunit>"#;
    world.write("phpunit.xml", config.replace("</phpunit>", logging));
    world.sh("git commit -qm Log phpunit.xml");
    counts(
        &world,
        "composer test && test -s own.xml",
        "tests/SumTest.php::SumTest::test",
        ["Carries", "Keeps"],
    );
    selects(&world, "phpunit --no-logging", "2 is identical to 12");
    rejects(
        &world,
        "phpunit",
        &[("report-incomplete", "src/sum.php", "<?php function addUp() { exit(0); }")],
    );
}

#[test]
#[ignore = "needs bats: see .ci/install"]
fn bats_is_counted_and_prints_what_it_did() {
    let (world, _) = stack("bats");
    let command =
        r#"test "$("$(command -v bats)" --tap test | tr '\n' ,)" = "1..2,ok 1 keeps,ok 2 carries,""#;
    counts(&world, command, "test/sum.bats::", NAMES);
    selects(&world, "bats --timing --formatter junit test", "test/sum.bats, line 3");
}

#[test]
#[ignore = "needs CMake: see .ci/install"]
fn ctest_is_counted_under_make_and_outside_the_checkout() {
    let (world, _) = stack("ctest");
    counts(&world, "cmake -B build && make -C build all test", "", NAMES);
    let command = r#"cmake -B "$TMPDIR/b" && make -C "$TMPDIR/b" && ctest --test-dir "$TMPDIR/b""#;
    selects(&world, command, "carries");
}

#[test]
#[ignore = "needs mocha, ava, Bun and Deno: see .ci/install"]
fn more_runners_of_javascript_are_counted() {
    for (runner, direct, reason) in [
        ("mocha", "mocha", "2 !== 12"),
        ("ava", "ava", "+ 12"),
        ("bun", "bun test", "Expected: 12"),
        ("deno", "deno test", "2 !== 12"),
    ] {
        let (world, command) = stack(runner);
        counts(&world, &command, "test/sum.test.js::", NAMES);
        selects(&world, direct, reason);
    }
}

#[test]
#[ignore = "needs tox, nox and hatch: see .ci/install"]
fn python_is_counted_in_environments_that_tools_make() {
    for runner in ["tox", "nox", "hatch"] {
        let (world, command) = stack(runner);
        counts(&world, &command, "test_total.py::Total::test_", NAMES);
    }
}

#[test]
#[ignore = "needs Maven and Debian's repository: see .ci/install"]
fn maven_works_offline_with_the_users_repository_from_a_subfolder() {
    let (mut world, _) = stack("maven");
    world.sh("git stash -q && mkdir backend && git mv pom.xml src backend && git commit -qm Move && git stash pop -q");
    world.sh(r#"mkdir "$HOME/.m2" && ln -s /usr/share/maven-repo "$HOME/.m2/repository""#);
    world.set_env("TOOLS", tools());
    let command = r#"cd backend && "$TOOLS/bin/mvn" -o -q test"#;
    counts(&world, command, "backend/src/test/java/shop/SumTest.java::SumTest::", NAMES);
}

#[test]
#[ignore = "needs Gradle: see .ci/install"]
fn gradle_is_counted() {
    let (world, command) = stack("gradle");
    counts(&world, &command, "src/test/java/shop/SumTest.java::SumTest::", NAMES);
}

#[test]
#[ignore = "needs .NET: see .ci/install"]
fn dotnet_is_counted_and_leaves_no_report() {
    let (world, command) = stack("dotnet");
    counts(&world, &format!("{command} && test ! -e TestResults"), "Shop.SumTests::", ["Carries", "Keeps"]);
}

#[test]
fn only_fresh_reports_of_the_projects_own_modules_count() {
    let report = |name: &str| format!("<testsuite><testcase classname='a.B' name='{name}()'/></testsuite>");
    let world = project(&[
        ("pom.xml", "<project/>"),
        ("report.xml", &report("fresh")),
        ("sample.xml", &report("sample")),
        ("target/surefire-reports/TEST-old.xml", &report("old")),
    ]);
    let write = |from: &str, module: &str| {
        format!(
            "mkdir -p {module}/target/surefire-reports && cp {from} {module}/target/surefire-reports/TEST-a.xml"
        )
    };
    let command = format!("{} && {}", write("report.xml", "core"), write("sample.xml", "target/it/sample"));
    passes_with(&world, &command, &[("notes", "x")], &["passed core/a.B::fresh"]);
}

#[test]
fn a_contract_may_name_a_trx_report() {
    let world = project(&[("outcome", "Failed")]);
    let command =
        r#"echo "<TestRun><UnitTestResult testName='A' outcome='$(cat outcome)'/></TestRun>" >a.trx"#;
    let contract = contract(&world, "", &format!("- `{command}`\n  - test_report: a.trx"));
    let ran = judge(&world, &[&contract], &[("outcome", "Error")]).exits(1);
    assert_eq!(ran.finding_ids(), ["check-failed:A1"]);
    let ran = judge(&world, &[&contract], &[("outcome", "Passed")]).exits(0);
    assert_eq!(inventory(&world, &ran).unwrap(), ["passed A"]);
}
