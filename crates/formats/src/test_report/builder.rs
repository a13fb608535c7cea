//! The inventory of one runner process, while it is being read.

use std::collections::HashMap;

use vouchsafe_core::{
    id::digest,
    inventory::{Inventory, Runner, TestOutcome, TestResult},
    text::{clip, printable},
};

pub(super) const MAX_TESTS: usize = 2_000_000;
const MAX_ID_CHARS: usize = 500;
/// Further gaps are grouped in one, which still differs if any of them does.
const MAX_GAPS: usize = 1000;
/// Past this, results are kept without their messages.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) struct InventoryBuilder {
    pub runner: Runner,
    inventory: Inventory,
    uses: HashMap<String, u32>,
    message_bytes: usize,
    /// A digest of the gaps past [`MAX_GAPS`], in any order.
    further_gaps: Option<u64>,
}

impl InventoryBuilder {
    pub fn new(runner: Runner) -> Self {
        let inventory = Inventory { runners: vec![runner], ..Inventory::default() };
        Self { runner, inventory, uses: HashMap::new(), message_bytes: 0, further_gaps: None }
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
        if self.inventory.gaps.contains(&gap) {
            return;
        }
        if self.inventory.gaps.len() < MAX_GAPS {
            return self.inventory.gaps.push(gap);
        }
        let own = u64::from_str_radix(&digest(gap)[..16], 16).unwrap_or_default();
        self.further_gaps = Some(self.further_gaps.unwrap_or_default().wrapping_add(own));
    }

    pub fn tests(&self) -> &[TestResult] {
        &self.inventory.tests
    }

    pub fn finish(mut self) -> Inventory {
        if let Some(digest) = self.further_gaps {
            self.inventory
                .gaps
                .push(format!("{} left more than {MAX_GAPS} gaps ({digest:016x})", self.runner));
        }
        self.inventory
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_gap_shows_however_many_came_before_it() {
        let gaps = |count: usize| {
            let mut builder = InventoryBuilder::new(Runner::GO);
            (0..count).for_each(|number| builder.gap(format!("lost package {number}")));
            builder.finish().gaps
        };
        for count in [20, MAX_GAPS, MAX_GAPS + 5] {
            let base = gaps(count);
            assert!(gaps(count + 1).iter().any(|gap| !base.contains(gap)), "{count}");
        }
    }
}
