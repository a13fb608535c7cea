//! The test runners whose tests can be counted: one file each, behind [`TestRunner`].

mod ava;
mod bats;
mod bun;
mod cargo;
mod ctest;
mod deno;
mod dotnet;
mod go;
mod gradle;
mod jest;
mod maven;
mod minitest;
mod mocha;
mod nextest;
mod node_test;
mod phpunit;
mod playwright;
mod pytest;
mod rspec;
pub mod support;
mod unittest;
mod vitest;

use vouchsafe_core::inventory::{Runner, TestResult};

use self::support::runner::{TestRunner, title};

pub const ALL: &[&dyn TestRunner] = &[
    &ava::Ava,
    &bats::Bats,
    &bun::Bun,
    &cargo::Cargo,
    &ctest::Ctest,
    &deno::Deno,
    &dotnet::Dotnet,
    &go::Go,
    &gradle::Gradle,
    &jest::Jest,
    &maven::Maven,
    &minitest::Minitest,
    &mocha::Mocha,
    &nextest::Nextest,
    &node_test::NodeTest,
    &phpunit::Phpunit,
    &playwright::Playwright,
    &pytest::Pytest,
    &rspec::Rspec,
    &unittest::Unittest,
    &vitest::Vitest,
];

const MAX_SELECTED: usize = 500;

/// `None` for a report that the contract names, whose writer is unknown.
pub fn find(id: Runner) -> Option<&'static dyn TestRunner> {
    ALL.iter().copied().find(|runner| runner.id() == id)
}

/// The name of a test as its source spells it.
pub fn declared_name(test: &TestResult) -> &str {
    find(test.runner).map_or_else(|| title(test), |runner| runner.declared_name(test))
}

/// The declared names of these tests, if there are not too many for a command line and each has one.
pub fn names<'t>(tests: &[&'t TestResult]) -> Option<Vec<&'t str>> {
    let mut names: Vec<_> = tests.iter().map(|test| declared_name(test)).collect();
    names.sort_unstable();
    names.dedup();
    let can_be_named = !names.contains(&"") && tests.iter().all(|test| find(test.runner).is_some());
    (can_be_named && (1..=MAX_SELECTED).contains(&names.len())).then_some(names)
}

/// The runner of these tests, and the arguments with which it runs only them, if they have one runner.
pub fn selection(tests: &[&TestResult]) -> Option<(Runner, Vec<String>)> {
    let runner = find(tests.first()?.runner)?;
    if tests.iter().any(|test| test.runner != runner.id()) {
        return None;
    }
    Some((runner.id(), runner.select(&names(tests)?)))
}

#[cfg(test)]
mod tests {
    use std::ffi::{OsStr, OsString};

    use vouchsafe_core::inventory::TestOutcome;
    use vouchsafe_host::process::Spec;

    use super::*;

    /// The arguments with which the command runs, if a runner takes it for a test run.
    fn adapted(command: &str) -> Option<String> {
        let mut words = command.split(' ').map(OsString::from);
        let spec = Spec { program: words.next()?, args: words.collect(), ..Spec::default() };
        let reports = tempfile::tempdir().unwrap();
        ALL.iter().find_map(|runner| {
            let mut spec = spec.clone();
            runner.intercept(&mut spec, reports.path())?;
            Some(spec.args.join(OsStr::new(" ")).to_string_lossy().into_owned())
        })
    }

    #[test]
    fn test_runs_are_made_to_name_every_test() {
        for (command, expected) in [
            ("cargo +stable -q test -p a -- --format terse", "+stable test --no-fail-fast -p a --"),
            ("cargo nextest -P ci run --status-level=fail --max-fail 2", "nextest -P ci run --max-fail 2"),
            ("dotnet test a.dll -- A=1", "test a.dll --logger:trx;LogFilePrefix=vouchsafe -- A=1"),
            ("dotnet test -l trx;LogFileName=a", "test -l trx;LogFileName=a"),
            ("deno test --junit-path a.xml", "test --junit-path a.xml"),
            ("go test -C sub -count=3 ./...", "test -C sub -json -count=1 -count=3 ./..."),
        ] {
            assert_eq!(adapted(command).as_deref(), Some(expected));
        }
    }

    #[test]
    fn builds_and_listings_are_not_test_runs() {
        for command in [
            "cargo test --no-run",
            "cargo test -- --list",
            "cargo clippy --profile test",
            "cargo test --message-format json",
            "cargo nextest list",
            "go test -c",
            "go test -run=^$ -bench=. ./...",
            "go vet test",
            "bun --filter=a test",
            "ctest --show-only=json-v1",
            "deno test --no-run",
            "dotnet test --list-tests",
        ] {
            assert_eq!(adapted(command), None, "{command}");
        }
    }

    #[test]
    fn each_runner_selects_tests_by_their_declared_names() {
        for (runner, ids, expected) in [
            ("pytest", ["t.py::T::test_a[1]", "t.py::test_b"], "-k,test_a or test_b"),
            ("unittest", ["t.py::T::test_a", "t.py::T::test_b"], "-k,test_a,-k,test_b"),
            ("cargo", ["m::tests::a", "src/lib.rs::b (doc)"], "--,a,b"),
            ("nextest", ["m::a", "n::a"], "a"),
            ("go", ["p::TestA/x", "p::TestB"], "-run,^(TestA|TestB)$"),
            ("jest", ["a.js::g::adds (1+1)", "a.js::b #2"], r"-t,adds \(1\+1\)|b"),
            ("vitest", ["a.js::a", "a.js::b"], "-t,a|b"),
            ("node", ["a.js::a", "a.js::b"], "--test-name-pattern,a|b"),
            ("Gradle", ["A.java::A::a[1]", "A::b"], "--tests,*.a*,--tests,*.b*"),
            ("deno test", ["a::step", "b #2"], "--filter=/a|b/"),
            (
                "dotnet test",
                ["N.T::A(x: 1)", "N.T::B [title]"],
                "--filter,FullyQualifiedName~A|FullyQualifiedName~B",
            ),
            ("playwright", ["a.ts::a [chromium]", "a.ts::a [webkit]"], "--grep,a"),
        ] {
            let tests = ids.map(|id| TestResult::new(Runner::new(runner), id, TestOutcome::Failed));
            assert_eq!(selection(&tests.each_ref()).unwrap().1.join(","), expected);
        }
    }
}
