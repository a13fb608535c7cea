//! `Testing/Temporary/LastTest.log`, which ctest writes on every run.

use std::collections::{HashMap, HashSet};

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestOutcome, TestResult},
    pattern,
};

use super::{LineReader, builder::InventoryBuilder, message::Message};

pub const RUNNER: Runner = Runner::new("ctest");

pub struct Ctest {
    root: String,
    failed: HashSet<String>,
    not_run: HashSet<String>,
    tests: Vec<TestResult>,
    /// The place in `tests` of each test's number. A test that is repeated has several entries in the log.
    places: HashMap<String, usize>,
    open: Option<Entry>,
    ended: bool,
}

struct Entry {
    number: String,
    name: String,
    output: Message,
    in_output: bool,
}

impl Ctest {
    /// The log calls a test that did not run passed. So this takes ctest's lists of the tests that failed and that
    /// it did not run, with lines such as `2:name`.
    pub fn new(root: &str, failed: &str, not_run: &str) -> Self {
        let numbers =
            |list: &str| list.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect();
        Self {
            root: format!("{root}/"),
            failed: numbers(failed),
            not_run: numbers(not_run),
            tests: Vec::new(),
            places: HashMap::new(),
            open: None,
            ended: false,
        }
    }

    fn close(&mut self, entry: Entry, has_passed: bool) {
        let outcome = if self.not_run.contains(&entry.number) {
            TestOutcome::Skipped
        } else if has_passed && !self.failed.contains(&entry.number) {
            TestOutcome::Passed
        } else {
            TestOutcome::Failed
        };
        let message = if outcome == TestOutcome::Failed { entry.output.text() } else { String::new() };
        let test = TestResult { message, ..TestResult::new(RUNNER, entry.name, outcome) };
        let place = *self.places.entry(entry.number).or_insert(self.tests.len());
        match self.tests.get_mut(place) {
            Some(earlier) if earlier.outcome == TestOutcome::Failed => {
                (earlier.outcome, earlier.retries) = (outcome, earlier.retries.saturating_add(1));
            }
            Some(earlier) => *earlier = test,
            None => self.tests.push(test),
        }
    }
}

impl LineReader for Ctest {
    fn line(&mut self, line: &str) {
        let Some(entry) = &mut self.open else {
            // An entry starts with a line such as `2/8 Testing: name`.
            self.open = pattern!(r"^(\d+)/\d+ Testing: (.+)").captures(line).map(|found| Entry {
                number: found[1].to_owned(),
                name: found[2].to_owned(),
                output: Message::default(),
                in_output: false,
            });
            self.ended = self.open.is_none() && (self.ended || line.starts_with("End testing:"));
            return;
        };
        let has_passed = match line {
            "<end of output>" => return entry.in_output = false,
            _ if entry.in_output && line.bytes().all(|byte| byte == b'-') => return,
            _ if entry.in_output => return entry.output.push(&line.replace(&self.root, "")),
            "Output:" => return entry.in_output = true,
            "Test Passed." | "Test Pass Reason:" => true,
            "Test Failed." | "Test Fail Reason:" => false,
            _ => return,
        };
        if let Some(entry) = self.open.take() {
            self.close(entry, has_passed);
        }
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        let mut builder = InventoryBuilder::new(RUNNER);
        self.tests.into_iter().for_each(|test| builder.add(test));
        if !self.ended {
            builder.gap("stopped before the end of its run");
        }
        Some(builder.finish())
    }
}
