//! The output of `cargo test`, with stdout and stderr in one stream.
//!
//! Tests may print into the same stream, even in the middle of a result's line. So only a test's name is
//! taken from its line: the list of failures says which failed, and the summary that all were run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use vouchsafe_core::{
    inventory::{Inventory, Runner, TestOutcome},
    text::printable,
};

use super::{LineReader, builder::InventoryBuilder, message::Message};
use crate::pattern;

/// It matches `Running unittests src/lib.rs (target/debug/deps/bill-0123456789abcdef)` and `Doc-tests bill`.
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^ {3,5}(?:Doc-tests (\S+)|Running (?:(unittests )?(\S.*?) \(.*/(.+)-[0-9a-f]{16}\)|`.*/deps/(\S+)-[0-9a-f]{16}.*`))$",
    )
});
static RUNNING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running ([0-9]+) tests?$"));
/// It matches `test tests::rest ... ok`.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"test (\S+ - (?:.* )?\(line [0-9]+\)|\S+)(?: - should panic| - compile fail| - compile)? +\.\.\. ?(.*)",
    )
});
/// Harnesses other than Rust's own allow spaces in a name.
static SPACED_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^test (\S.*?) +\.\.\. (ok|FAILED|ignored.*)$"));
/// It matches `test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured`.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored; ([0-9]+) measured")
});
/// It matches `src/lib.rs - split (line 12)`.
static DOCTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\S+) - (?:(.*) )?\(line ([0-9]+)\)$"));

/// The id of the entry that stands for tests that did not compile.
const BUILD: &str = "(build)";
const MAX_NAME_BYTES: usize = 4096;

/// One `running N tests`.
#[derive(Default)]
struct Block {
    announced: u64,
    results: BTreeMap<String, (TestOutcome, Message)>,
    /// Its line has no result yet.
    open: Option<String>,
    /// The results are over, and the output of tests is shown.
    in_details: bool,
    /// The test whose output this is.
    output_of: Option<String>,
    /// The names under the latest `failures:`.
    listed: BTreeSet<String>,
    /// A test has started a harness that announced as many tests, and prints into this stream.
    has_nested_harness: bool,
    /// The failures in a summary that was taken for the nested harness's.
    doubtful_summary: Option<u64>,
}

#[derive(Default)]
pub struct Libtest {
    builder: Option<InventoryBuilder>,
    target: String,
    block: Option<Block>,
    targets: usize,
    /// How many targets announced their tests. One with its own harness does not.
    counted_targets: usize,
    target_counted: bool,
    target_failed: bool,
    build: BuildErrors,
}

/// The compiler's errors, which come before any test.
#[derive(Default)]
pub(super) struct BuildErrors {
    message: Message,
    in_error: bool,
    failed: bool,
}

impl BuildErrors {
    pub fn line(&mut self, line: &str) {
        self.failed |= line.starts_with("error: could not compile");
        self.in_error = line.starts_with("error") || (self.in_error && !line.is_empty());
        if self.in_error {
            self.message.push(line);
        }
    }

    pub fn record(self, builder: &mut InventoryBuilder) {
        if self.failed {
            builder.record(BUILD, TestOutcome::SetupError, self.message.text());
            builder.gap("could not build the tests");
        }
    }
}

impl Libtest {
    fn builder(&mut self) -> &mut InventoryBuilder {
        self.builder.get_or_insert_with(|| InventoryBuilder::new(Runner::CARGO))
    }

    fn start_target(&mut self, found: &regex::Captures) {
        self.cut_off();
        let part = |index| found.get(index).map(|part| part.as_str());
        self.target = match (part(2), part(3), part(4)) {
            (Some(_), Some("src/main.rs"), Some(name)) => format!("{name} (bin)"),
            (Some(_), _, Some(name)) => name.to_owned(),
            (_, path, _) => path.or(part(1)).or(part(5)).unwrap_or_default().to_owned(),
        };
        self.targets += 1;
        (self.target_counted, self.target_failed) = (false, false);
    }

    fn cut_off(&mut self) {
        let Some(mut block) = self.block.take() else { return };
        if let Some(failed) = block.doubtful_summary {
            return self.summary(block, failed);
        }
        let during = block.open.take().inspect(|name| _ = block.results.remove(name));
        let during = during.map(|name| format!(", during {name}")).unwrap_or_default();
        let (seen, announced) = (block.results.len(), block.announced);
        let gap = format!("stopped after {seen} of the {announced} tests of {}{during}", self.target);
        self.builder().gap(gap);
        self.close(block);
    }

    fn close(&mut self, block: Block) {
        let mut results: Vec<_> = (block.results.into_iter())
            .map(|(name, result)| match DOCTEST.captures(&name) {
                // Its line moves with every edit above it, so it only orders the examples of one item.
                Some(doc) => {
                    let item = doc.get(2).map_or("", |item| item.as_str());
                    (
                        format!("{}::{}", &doc[1], format!("{item} (doc)").trim()),
                        doc[3].parse().unwrap_or(0),
                        result,
                    )
                }
                None => (format!("{}::{name}", self.target), 0u32, result),
            })
            .collect();
        results.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for (id, _, (outcome, message)) in results {
            self.target_failed |= outcome.is_failure();
            let message = if outcome == TestOutcome::Passed { String::new() } else { message.text() };
            self.builder().record(id, outcome, message);
        }
    }

    fn summary(&mut self, mut block: Block, failed: u64) {
        for name in std::mem::take(&mut block.listed).into_iter().filter(|_| failed > 0) {
            block.results.entry(name).or_default().0 = TestOutcome::Failed;
        }
        if failed == 0 {
            // Such a line came from a test's own child.
            let outcomes = block.results.values_mut().map(|(outcome, _)| outcome);
            outcomes
                .filter(|outcome| outcome.is_failure())
                .for_each(|outcome| *outcome = TestOutcome::Passed);
        }
        let named = block.results.values().filter(|(outcome, _)| outcome.is_failure()).count() as u64;
        if named < failed {
            block.results.entry(format!("({} unnamed)", failed - named)).or_default().0 = TestOutcome::Failed;
        }
        self.close(block);
    }
}

fn result_in(line: &str) -> Option<regex::Captures<'_>> {
    TEST.captures(line).or_else(|| SPACED_TEST.captures(line))
}

impl Block {
    fn line(&mut self, line: &str) {
        if matches!(line, "failures:" | "successes:") {
            (self.in_details, self.output_of, self.open) = (true, None, None);
            self.listed.clear();
        } else if self.in_details {
            self.detail(line);
        } else if let Some(found) = RUNNING.captures(line) {
            self.has_nested_harness |= found[1].parse::<u64>().ok() == Some(self.announced);
        } else if let Some(found) = line.contains(" ...").then(|| result_in(line)).flatten() {
            let (name, status) = (&found[1], &found[2]);
            let mut message = Message::default();
            let outcome = match status.strip_prefix("ignored") {
                Some(reason) => {
                    message.push(reason.trim_start_matches(", "));
                    TestOutcome::Skipped
                }
                None if status.starts_with("FAILED") => TestOutcome::Failed,
                None => TestOutcome::Passed,
            };
            self.open = (outcome == TestOutcome::Passed && status != "ok").then(|| name.to_owned());
            if (self.results.len() as u64) < self.announced.saturating_mul(2) && name.len() < MAX_NAME_BYTES {
                self.results.insert(name.to_owned(), (outcome, message));
            }
        } else if let Some((_, message)) = self.open.as_ref().and_then(|name| self.results.get_mut(name)) {
            message.push(line);
        }
    }

    fn leave_details(&mut self) {
        (self.in_details, self.output_of) = (false, None);
    }

    fn detail(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
        if let Some(name) = heading.filter(|name| self.results.contains_key(*name)) {
            self.output_of = Some(name.to_owned());
        } else if let Some((_, message)) = self.output_of.as_ref().and_then(|name| self.results.get_mut(name))
        {
            message.push(line);
        } else if let Some(name) = line.strip_prefix("    ").filter(|name| self.results.contains_key(*name)) {
            self.listed.insert(name.to_owned());
        }
    }
}

impl LineReader for Libtest {
    fn line(&mut self, line: &str) {
        if line.contains('\x1b') {
            return self.line(&printable(line));
        }
        let shows_output = self.block.as_ref().is_some_and(|block| block.output_of.is_some());
        if let Some(found) = TARGET.captures(line).filter(|_| !shows_output) {
            return self.start_target(&found);
        }
        if !shows_output
            && (line.starts_with("error: test failed") || line.starts_with("error: doctest failed"))
        {
            self.cut_off();
            if !std::mem::replace(&mut self.target_failed, true) {
                let target = self.target.clone();
                self.builder().record(target, TestOutcome::Failed, String::new());
            }
            return;
        }
        let Some(block) = &mut self.block else {
            if let Some(announced) = RUNNING.captures(line).and_then(|found| found[1].parse().ok()) {
                self.counted_targets += usize::from(!std::mem::replace(&mut self.target_counted, true));
                self.block = Some(Block { announced, ..Block::default() });
            } else if self.targets == 0 {
                self.build.line(line);
            }
            return;
        };
        let counts =
            SUMMARY.captures(line).map(|found| found.extract::<4>().1.map(|n| n.parse().unwrap_or(0)));
        match counts {
            Some(counts) if counts.iter().fold(0u64, |sum, n| sum.saturating_add(*n)) == block.announced => {
                if std::mem::take(&mut block.has_nested_harness) {
                    block.doubtful_summary = Some(counts[1]);
                    block.leave_details();
                } else {
                    let block = self.block.take().unwrap_or_default();
                    self.summary(block, counts[1]);
                }
            }
            // Any other summary is that of a test's own child, whose list of failures ends here.
            Some(_) if !shows_output => block.leave_details(),
            _ => block.line(line),
        }
    }

    fn finish(mut self: Box<Self>) -> Option<Inventory> {
        self.cut_off();
        std::mem::take(&mut self.build).record(self.builder());
        let has_own_harness = self.counted_targets < self.targets;
        let inventory = self.builder?.finish();
        let is_silent = inventory.tests.is_empty() && inventory.is_complete();
        (!(is_silent && has_own_harness)).then_some(inventory)
    }
}
