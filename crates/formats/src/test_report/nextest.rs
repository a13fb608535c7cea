//! The output of `cargo nextest run` at status level `all`, with every test's output shown at once.
//!
//! Unlike its JUnit report this holds the skipped tests, and shows when a test ended its process early.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::{
    inventory::{Inventory, Runner, TestOutcome, TestResult},
    text::printable,
};

use super::{LineReader, builder::InventoryBuilder, libtest::BuildErrors, message::Message};
use crate::pattern;

/// It matches `TRY 2 PASS [   0.004s] (1/3) bill tests::rest`.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ *(?:TRY ([0-9]+) )?([A-Z][A-Z0-9+/ -]*?) \[[ >0-9.s]*\] (?:\([ 0-9/─-]*\) )?(\S+) (\S.*)$")
});
/// It matches `Summary [   0.010s] 2/3 tests run`.
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ +Summary \[[^\]]*\] ([0-9]+)(?:/([0-9]+))? tests? run"));
/// A status is right-aligned in this many columns. In a test's indented output it stands further right.
const STATUS_WIDTH: usize = 13;

#[derive(Default)]
struct Attempts {
    outcome: TestOutcome,
    retries: u32,
    message: Message,
    harness_started: bool,
    harness_ended: bool,
}

#[derive(Default)]
pub struct Nextest {
    tests: BTreeMap<String, Attempts>,
    /// The test whose output follows.
    latest: Option<String>,
    started: bool,
    /// How many tests were run, and how many should have been.
    summary: Option<(usize, usize)>,
    build: BuildErrors,
}

impl Nextest {
    /// Whether the latest line was the output of a test that passed.
    pub fn is_quoting_a_pass(&self, line: &str) -> bool {
        let passed = self.latest.as_ref().and_then(|id| self.tests.get(id));
        passed.is_some_and(|test| test.outcome == TestOutcome::Passed) && !STATUS.is_match(&printable(line))
    }

    fn status(&mut self, found: &regex::Captures) {
        self.latest = None;
        let outcome = match &found[2] {
            "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" | "SLOW+TMPASS" => TestOutcome::Passed,
            "SKIP" => TestOutcome::Skipped,
            "START" | "SLOW" | "TERMINATING" | "TRMNTG" | "KILLING" => return,
            word if ["RETRY", "DELAY", "SETUP"].iter().any(|other| word.starts_with(other)) => return,
            _ => TestOutcome::Failed,
        };
        let id = format!("{}::{}", &found[3], &found[4]);
        let attempt: u32 = found.get(1).and_then(|n| n.as_str().parse().ok()).unwrap_or(1);
        let earlier = self.tests.remove(&id).filter(|_| outcome == TestOutcome::Passed).unwrap_or_default();
        let retries = attempt.saturating_sub(1);
        self.tests.insert(
            id.clone(),
            Attempts { outcome, retries, message: earlier.message, ..Attempts::default() },
        );
        self.latest = Some(id);
    }
}

impl LineReader for Nextest {
    fn line(&mut self, line: &str) {
        if line.contains('\x1b') {
            return self.line(&printable(line));
        }
        if self.summary.is_some() {
            return;
        }
        if !self.started {
            self.started = line.starts_with("    Starting ");
            return self.build.line(line);
        }
        let is_aligned = |word: &str| line.find(word).is_some_and(|at| at <= STATUS_WIDTH + 1);
        if let Some(found) = is_aligned(" [").then(|| SUMMARY.captures(line)).flatten() {
            let number = |index| found.get(index).and_then(|n| n.as_str().parse().ok());
            self.summary = number(1).map(|run| (run, number(2).unwrap_or(run)));
            self.latest = None;
        } else if let Some(found) = is_aligned(" [").then(|| STATUS.captures(line)).flatten() {
            self.status(&found);
        } else if let Some(test) = self.latest.as_ref().and_then(|id| self.tests.get_mut(id)) {
            let bare = line.trim();
            test.harness_started |= bare == "running 1 test";
            test.harness_ended |= bare.contains("test result: ");
            if test.outcome.is_failure() && !bare.ends_with("───") {
                test.message.push(line.strip_prefix("    ").unwrap_or(line));
            }
        }
    }

    fn finish(mut self: Box<Self>) -> Option<Inventory> {
        let mut builder = InventoryBuilder::new(Runner::NEXTEST);
        std::mem::take(&mut self.build).record(&mut builder);
        let seen = self.tests.values().filter(|test| test.outcome.was_executed()).count();
        match self.summary {
            Some((run, all)) if run < all => builder.gap(format!("stopped after {run} of {all} tests")),
            // Its output has changed shape, which says nothing against the tests.
            Some((run, _)) if run != seen => return None,
            None if self.started => builder.gap("stopped before the end of its run"),
            None if builder.tests().is_empty() => return None,
            _ => {}
        }
        for (id, test) in self.tests {
            if test.outcome == TestOutcome::Passed && test.harness_started && !test.harness_ended {
                builder.gap(format!("counted {id} as passed, but its process exited before the test's end"));
            }
            let result = TestResult::new(Runner::NEXTEST, id, test.outcome);
            builder.add(TestResult { retries: test.retries, message: test.message.text(), ..result });
        }
        Some(builder.finish())
    }
}
