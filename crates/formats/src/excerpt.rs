//! Finds the part of a failure's output that matters: the compiler error or failed assertion, wherever it stands.

use std::collections::{BTreeMap, VecDeque};

use vouchsafe_core::text::{clip, printable};

const LINE_CHARS: usize = 300;
/// Output no longer than this is shown whole.
const SHORT_LINES: usize = 30;
const BEFORE: usize = 4;
const AFTER: usize = 7;
const KEPT_LINES: usize = 48;
const CLOSING_LINES: usize = 3;

/// A line that states the fault itself opens with one of these, or holds one of the parts below.
const STRONG_OPENINGS: &[&str] = &[
    "E  ", "error[", "error:", "--- FAIL", "not ok", "FAIL:", "FAIL ", "ERROR:", "panic:", "● ", "✖ ", "× ",
];
const STRONG_PARTS: &[&str] = &[
    "Error:",
    "Error [",
    "Exception:",
    ": error",
    "panicked at",
    "assertion failed",
    "Assertion failed",
    "AssertionError",
    ": undefined",
    "not found",
];
/// These are looked for, in lower case, when no line states the fault itself.
const WEAK_PARTS: &[&str] = &["fail", "error", "expected", "assert", "cannot", "mismatch"];

/// Takes output line by line, in constant memory.
#[derive(Default)]
pub struct Excerpt {
    seen: usize,
    recent: VecDeque<(usize, String)>,
    strong: Windows,
    weak: Windows,
}

#[derive(Default)]
struct Windows {
    lines: BTreeMap<usize, String>,
    open_until: usize,
}

impl Windows {
    fn has_room(&self) -> bool {
        self.lines.len() < KEPT_LINES
    }

    /// `recent` ends with the line in question.
    fn offer(&mut self, is_signal: bool, recent: &VecDeque<(usize, String)>) {
        let number = recent.back().map_or(0, |(number, _)| *number);
        if is_signal {
            self.open_until = number + AFTER;
        }
        if number <= self.open_until {
            self.lines.extend(recent.iter().rev().take(if is_signal { BEFORE + 1 } else { 1 }).cloned());
        }
    }
}

impl Excerpt {
    pub fn push(&mut self, line: &str) {
        // What a progress bar overwrote was never meant to be read.
        let visible = line.trim_end().rsplit('\r').next().unwrap_or_default();
        let line = clip(&printable(&clip(visible, 4 * LINE_CHARS)), LINE_CHARS);
        if line.trim().is_empty() {
            return;
        }
        let is_strong = self.strong.has_room() && is_strong(line.trim_start());
        let is_weak = self.weak.has_room() && is_weak(&line.to_lowercase());
        self.seen += 1;
        if self.recent.len() == SHORT_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back((self.seen, line));
        for (windows, is_signal) in [(&mut self.strong, is_strong), (&mut self.weak, is_weak)] {
            if windows.has_room() {
                windows.offer(is_signal, &self.recent);
            }
        }
    }

    pub fn finish(self) -> String {
        let mut lines = if self.strong.lines.is_empty() { self.weak.lines } else { self.strong.lines };
        let closing = if lines.is_empty() || self.seen <= SHORT_LINES { SHORT_LINES } else { CLOSING_LINES };
        lines.extend(self.recent.into_iter().rev().take(closing));
        let (mut shown, mut previous) = (Vec::new(), 0);
        for (number, line) in lines {
            if number > previous + 1 {
                shown.push("[…]".to_owned());
            }
            shown.push(line);
            previous = number;
        }
        shown.join("\n")
    }
}

fn is_strong(line: &str) -> bool {
    !reports_success(line)
        && (STRONG_OPENINGS.iter().any(|opening| line.starts_with(opening))
            || STRONG_PARTS.iter().any(|part| line.contains(part)))
}

fn is_weak(lower: &str) -> bool {
    !reports_success(lower.trim_start()) && WEAK_PARTS.iter().any(|part| lower.contains(part))
}

/// A passing test may have "error" in its name.
fn reports_success(line: &str) -> bool {
    ["ok ", "✓", "✔", "--- PASS", "--- pass"].iter().any(|opening| line.starts_with(opening))
        || line.ends_with("... ok")
        || line.contains(" PASSED")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn excerpt(output: &str) -> String {
        let mut excerpt = Excerpt::default();
        output.lines().for_each(|line| excerpt.push(line));
        excerpt.finish()
    }

    #[test]
    fn short_output_is_shown_whole() {
        assert_eq!(excerpt("\x1b[31mone\x1b[0m\n\n10%\r100%\n"), "one\n100%");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_fault_is_found_wherever_it_stands(before in 0..300usize, after in 0..300usize, fault in prop::sample::select(vec![
            "error[E0308]: mismatched types", "E       assert 99 == 100", "src/a.ts(3,1): error TS2322: no", "total mismatch: 99",
        ])) {
            let noise = |lines| "test handles_error ... ok\ndownloading things\n".repeat(lines);
            let shown = excerpt(&format!("{}{fault}\n --> here\n{}", noise(before), noise(after)));
            prop_assert!(shown.contains(fault) && shown.contains("--> here"), "{shown}");
            prop_assert!(shown.lines().count() <= SHORT_LINES + 2);
        }
    }
}
