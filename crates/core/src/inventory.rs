//! An inventory holds the result of each test in one execution of a command.

use std::{collections::HashMap, fmt};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::command::TestCounts;

pub const INVENTORY_VERSION: u32 = 1;
/// [`TestCounts`] names at most this many failures.
const NAMED_FAILURES: usize = 20;

/// Identifies a test runner or a report format. Each runner chooses its own id, so none has to be listed here.
///
/// It is held inline, since each of up to millions of results has one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Runner([u8; Runner::MAX_BYTES]);

impl Runner {
    const MAX_BYTES: usize = 16;

    // The readers of their report formats need these.
    pub const CARGO: Self = Self::new("cargo");
    pub const GO: Self = Self::new("go");
    pub const NEXTEST: Self = Self::new("nextest");
    pub const PLAYWRIGHT: Self = Self::new("playwright");
    pub const PYTEST: Self = Self::new("pytest");
    /// The results come from a JUnit XML report that the contract names.
    pub const JUNIT: Self = Self::new("junit");
    /// The results come from a TAP report that the contract names.
    pub const TAP: Self = Self::new("tap");

    /// Panics if the id is longer than 16 bytes.
    pub const fn new(id: &str) -> Self {
        let mut bytes = [0; Self::MAX_BYTES];
        bytes.split_at_mut(id.len()).0.copy_from_slice(id.as_bytes());
        Self(bytes)
    }

    pub fn id(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl Default for Runner {
    fn default() -> Self {
        Self::JUNIT
    }
}

impl TryFrom<String> for Runner {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -_".contains(&byte));
        if is_plain && (1..=Self::MAX_BYTES).contains(&id.len()) {
            Ok(Self::new(&id))
        } else {
            Err("no id of a runner")
        }
    }
}

impl From<Runner> for String {
    fn from(runner: Runner) -> Self {
        runner.id().to_owned()
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl fmt::Display for Runner {
    /// A runner is shown by its id, except for these, whose ids were stored before that was the rule.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.id() {
            "cargo" => "cargo test",
            "go" => "go test",
            "node" => "node --test",
            "playwright" => "Playwright",
            "junit" => "JUnit XML",
            "tap" => "TAP",
            id => id,
        })
    }
}

/// The outcomes are ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    /// It was skipped, ignored, deselected, or expected to fail, so it proves nothing.
    #[default]
    Skipped,
    Failed,
    /// It could not be imported, compiled or set up. The entry may stand for a whole file or package.
    SetupError,
}

impl TestOutcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::SetupError)
    }

    pub fn was_executed(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    /// The id joins the test's container (a file, package or target) and its names with `::`. It is the same in
    /// every worktree.
    pub id: String,
    pub runner: Runner,
    pub outcome: TestOutcome,
    /// The path is from the repository's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// This says why the test failed or was skipped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// This many attempts failed before `outcome`.
    pub retries: u32,
    /// These are the screenshots and the trace of its last attempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<std::path::PathBuf>,
}

impl TestResult {
    pub fn new(runner: Runner, id: impl Into<String>, outcome: TestOutcome) -> Self {
        Self { id: id.into(), runner, outcome, ..Self::default() }
    }

    /// Returns the last part of the id, which survives a move to another file, module or class.
    pub fn name(&self) -> &str {
        let parameters = self.id.find('[').filter(|_| self.runner == Runner::PYTEST).unwrap_or(self.id.len());
        self.id[..parameters].rfind("::").map_or(&self.id, |at| &self.id[at + 2..])
    }

    /// Returns whether it passed, but not at the first attempt.
    pub fn is_flaky(&self) -> bool {
        self.outcome == TestOutcome::Passed && self.retries > 0
    }
}

/// Removes the number that tells tests of one name apart, so `adds #2` becomes `adds`.
pub fn without_number(id: &str) -> &str {
    id.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(id, |(name, _)| name)
}

/// Names tests by whole parts of their ids: a name, a class, a file, a folder, or all of it. `*` is any text.
#[derive(Clone, Debug)]
pub struct TestPattern(Option<GlobSet>);

impl TestPattern {
    pub fn new(pattern: &str) -> Self {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/').replace("**/", "*");
        let pieces: Vec<_> = pattern.split('*').map(globset::escape).collect();
        let mut set = GlobSetBuilder::new();
        for start in ["", "*::", "*/"] {
            for end in ["", "::*", "/*", "[[]*", " [[]*", " #*"] {
                let mut glob = format!("{start}{}{end}", pieces.join("*"));
                while glob.contains("**") {
                    glob = glob.replace("**", "*");
                }
                GlobBuilder::new(&glob)
                    .backslash_escape(false)
                    .build()
                    .into_iter()
                    .for_each(|glob| _ = set.add(glob));
            }
        }
        Self(set.build().ok())
    }

    pub fn matches_text(&self, id: &str) -> bool {
        self.0.as_ref().is_some_and(|set| set.is_match(id))
    }

    pub fn matches(&self, test: &TestResult) -> bool {
        self.matches_text(&test.id) || test.file.as_ref().is_some_and(|file| self.matches_text(file))
    }
}

/// Merges the reports of every runner process that a command started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub version: u32,
    /// These runners started, whether or not they found tests.
    pub runners: Vec<Runner>,
    /// Ids are unique.
    pub tests: Vec<TestResult>,
    /// Each gap says why `tests` is incomplete, as when a report was cut off. A complete report has none.
    pub gaps: Vec<String>,
    /// The tests imported this project code from somewhere other than the checked commit.
    pub foreign_imports: Vec<String>,
}

impl Default for Inventory {
    fn default() -> Self {
        Self {
            version: INVENTORY_VERSION,
            runners: Vec::new(),
            tests: Vec::new(),
            gaps: Vec::new(),
            foreign_imports: Vec::new(),
        }
    }
}

impl Inventory {
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    pub fn by_id(&self) -> HashMap<&str, &TestResult> {
        self.tests.iter().map(|test| (test.id.as_str(), test)).collect()
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.outcome.is_failure())
    }

    /// `required` is left at 0: only the contract knows it.
    pub fn counts(&self) -> TestCounts {
        let count = |outcome| self.tests.iter().filter(|test| test.outcome == outcome).count() as u64;
        let (passed, failed, skipped) =
            (count(TestOutcome::Passed), count(TestOutcome::Failed), count(TestOutcome::Skipped));
        let setup_errors = count(TestOutcome::SetupError);
        TestCounts {
            required: 0,
            discovered: passed + failed + skipped + setup_errors,
            executed: passed + failed,
            passed,
            failed,
            skipped,
            retries: self.tests.iter().map(|test| u64::from(test.retries)).sum(),
            setup_errors,
            failures: self.failures().take(NAMED_FAILURES).map(|test| test.id.clone()).collect(),
        }
    }
}

/// Says whether the tests of one execution could be counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Count {
    Counted(Inventory),
    /// The exit status is all we have, for this reason.
    Uncounted(String),
}

impl Count {
    pub fn inventory(&self) -> Option<&Inventory> {
        match self {
            Self::Counted(inventory) => Some(inventory),
            Self::Uncounted(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_parts_of_an_id() {
        let test = TestResult::new(
            Runner::PYTEST,
            "tests/test_bill.py::TestSplit::test_rest[a::{b}]",
            TestOutcome::Passed,
        );
        assert_eq!(test.name(), "test_rest[a::{b}]");
        for pattern in [
            "test_rest",
            "TestSplit::test_rest[a::{b}]",
            "test_bill.py",
            "tests/",
            "tests/**",
            "**/test_b*.py",
            "*",
        ] {
            assert!(TestPattern::new(pattern).matches(&test), "{pattern}");
        }
        for pattern in ["test_res", "rest", "test_rest[a]", "bill.py", "src/**"] {
            assert!(!TestPattern::new(pattern).matches(&test), "{pattern}");
        }
    }
}
