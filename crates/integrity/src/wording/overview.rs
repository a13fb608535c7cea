//! Why files count as tests.

use vouchsafe_core::text::code_span;

use crate::{classify::Reason, overview::Overview};

/// Files that count as tests for one reason, or that the setting takes out.
#[derive(Debug, PartialEq, Eq)]
pub struct TestFiles {
    pub are_tests: bool,
    pub why: String,
    pub paths: Vec<String>,
}

pub fn overview(overview: Overview) -> Vec<TestFiles> {
    let tests = overview.tests.into_iter().map(|(reason, paths)| TestFiles {
        are_tests: true,
        why: why(reason),
        paths,
    });
    let excluded =
        |(pattern, paths)| TestFiles { are_tests: false, why: why(Reason::Setting(pattern)), paths };
    tests.chain(overview.excluded.into_iter().map(excluded)).collect()
}

fn why(reason: Reason) -> String {
    let why = match reason {
        Reason::Setting(pattern) => return format!("{} in [project] tests", code_span(&pattern)),
        Reason::TestFolder(folder) => return format!("in the test folder {}", code_span(&folder)),
        Reason::TestName => "named like tests",
        Reason::TestOnly => "compiled for tests only",
        Reason::Reported => "reported by a runner",
        Reason::AssertionHelper => "helpers that only assert",
        Reason::ExpectedOutput => "named like fixtures or expected output",
        Reason::HoldsAnswers => "read by tests as expected values",
        Reason::Named => "named by a command or a runner's config",
        Reason::Hook => "loaded by a runner",
        Reason::RunnerConfig => "runner config",
        Reason::Script => "scripts that a criterion runs",
        Reason::LintConfig => "config of a linter that a criterion runs",
        Reason::EmbeddedTests => "only their inline tests and doc tests",
        Reason::TestKeys => "only their test settings",
        Reason::Recipes => "only the recipes that a criterion runs",
    };
    why.to_owned()
}
