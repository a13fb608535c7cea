//! The inventory of one runner process, while it is being read.

use std::collections::HashMap;

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestOutcome, TestResult},
    text::{clip, printable},
};

const MAX_TESTS: usize = 2_000_000;
const MAX_ID_CHARS: usize = 500;
const MAX_GAPS: usize = 20;
/// Past this, results are kept without their messages.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) struct Sheet {
    pub runner: Runner,
    inventory: Inventory,
    uses: HashMap<String, u32>,
    message_bytes: usize,
}

impl Sheet {
    pub fn new(runner: Runner) -> Self {
        let inventory = Inventory { runners: vec![runner], ..Inventory::default() };
        Self { runner, inventory, uses: HashMap::new(), message_bytes: 0 }
    }

    pub fn record(&mut self, id: impl Into<String>, outcome: TestOutcome, message: String) {
        self.add(TestResult { message, ..TestResult::new(self.runner, id, outcome) });
    }

    /// Tests that share a name stay apart: the second is `name #2`.
    pub fn add(&mut self, mut test: TestResult) {
        if self.inventory.tests.len() >= MAX_TESTS {
            return self.gap(format!("holds more than {MAX_TESTS} tests"));
        }
        test.id = clip(&printable(&test.id).replace(['\n', '\t'], " "), MAX_ID_CHARS);
        // A test may be called `name #2` itself.
        loop {
            let uses = self.uses.entry(test.id.clone()).or_default();
            *uses += 1;
            if *uses == 1 {
                break;
            }
            test.id = format!("{} #{uses}", test.id);
        }
        self.message_bytes += test.message.len();
        if self.message_bytes > MAX_MESSAGE_BYTES {
            test.message = String::new();
        }
        self.inventory.tests.push(test);
    }

    /// `what` continues a sentence that starts with the runner's name.
    pub fn gap(&mut self, what: impl AsRef<str>) {
        let gap = format!("{} {}", self.runner, clip(&printable(what.as_ref()), MAX_ID_CHARS));
        if self.inventory.gaps.len() < MAX_GAPS && !self.inventory.gaps.contains(&gap) {
            self.inventory.gaps.push(gap);
        }
    }

    pub fn tests(&self) -> &[TestResult] {
        &self.inventory.tests
    }

    pub fn finish(self) -> Inventory {
        self.inventory
    }
}
