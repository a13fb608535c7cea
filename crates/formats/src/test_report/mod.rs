//! Test runners' reports, read into an [`Inventory`].
//!
//! No reader fails: what it cannot account for becomes one of the inventory's gaps. Each takes time in
//! proportion to its input, and all but Playwright's keep only what they return.

pub mod bats;
mod builder;
pub mod ctest;
pub mod events;
pub mod go;
pub mod junit;
pub mod libtest;
mod message;
pub mod nextest;
mod nunit;
pub mod playwright;
pub mod tap;
#[cfg(test)]
mod tests;
mod text;
pub mod trx;
mod xml;

use std::{collections::HashMap, io::BufRead};

use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome};

pub use self::text::decoded;

/// Reads a report that arrives line by line.
pub trait LineReader {
    fn line(&mut self, line: &str);
    /// Returns `None` if the lines were no report of a test run.
    fn finish(self: Box<Self>) -> Option<Inventory>;
}

/// Reads JUnit XML, TRX or NUnit XML, whichever `start`, a copy of the input's first part, shows it to be.
pub fn read_xml(start: &str, input: impl BufRead, root: &str) -> Inventory {
    // This finds the first element, after any declarations and comments.
    let first = vouchsafe_core::pattern!(r"(?s)^(?:\s|<\?.*?\?>|<!--.*?-->)*<([\w-]+)").captures(start);
    match first.as_ref().map(|found| &found[1]) {
        Some("TestRun") => trx::read(input, Runner::new("TRX"), root),
        Some("test-run" | "test-results") => nunit::read(input, root),
        _ => junit::read(input, Runner::JUNIT, root),
    }
}

/// `path` as seen from `root`, which it need not be under.
fn relative<'a>(path: &'a str, root: &str) -> &'a str {
    path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

/// One inventory for the reports of several processes.
///
/// A test that several of them hold failed if it failed in any, and was skipped only if it was in all.
pub fn merge(reports: impl IntoIterator<Item = Inventory>) -> Inventory {
    let weight = |outcome| (outcome != TestOutcome::Skipped, outcome);
    let mut merged = Inventory::default();
    let mut places: HashMap<String, usize> = HashMap::new();
    for report in reports {
        merged.runners.extend(report.runners);
        merged.gaps.extend(report.gaps);
        merged.foreign_imports.extend(report.foreign_imports);
        for mut test in report.tests {
            let Some(known) = places.get(&test.id).map(|place| &mut merged.tests[*place]) else {
                places.insert(test.id.clone(), merged.tests.len());
                merged.tests.push(test);
                continue;
            };
            test.retries = test.retries.saturating_add(known.retries);
            known.retries = test.retries;
            if weight(test.outcome) > weight(known.outcome) {
                *known = test;
            }
        }
    }
    merged.runners.sort();
    merged.runners.dedup();
    for list in [&mut merged.gaps, &mut merged.foreign_imports] {
        list.sort();
        list.dedup();
    }
    merged
}
