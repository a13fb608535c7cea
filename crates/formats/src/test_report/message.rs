//! The part of a failing test's output that is worth keeping.

use std::collections::VecDeque;

use vouchsafe_core::text::{clip, printable};

const HEAD_LINES: usize = 14;
const TAIL_LINES: usize = 12;
const LINE_CHARS: usize = 240;
/// What marks a stack frame as a tool's, in JavaScript, on the JVM and in .NET.
const TOOL_FRAMES: [&str; 10] = [
    "node_modules",
    "node:",
    "<anonymous>)",
    "at java.base/",
    "at jdk.",
    "at org.junit.",
    "at org.apache.maven.",
    "org.gradle.",
    "at org.codehaus.plexus.",
    "at System.Reflection.",
];

/// The first and last lines, without blank ones and without stack frames inside tools.
#[derive(Default)]
pub(super) struct Message {
    head: Vec<String>,
    tail: VecDeque<String>,
    cut: bool,
    panicked: bool,
    in_backtrace: bool,
}

impl Message {
    pub fn of(text: &str) -> String {
        let mut message = Self::default();
        text.lines().for_each(|line| message.push(line));
        message.text()
    }

    pub fn push(&mut self, line: &str) {
        let bare = line.trim();
        if bare.starts_with("thread '") && bare.contains(" panicked at ") {
            // What a Rust test printed before it panicked matters less than the panic.
            if !self.panicked {
                *self = Self { panicked: true, ..Self::default() };
            }
            self.in_backtrace = false;
        }
        self.in_backtrace |= bare == "stack backtrace:" || (bare.starts_with("goroutine ") && self.cut);
        let is_tool_frame = (bare.starts_with("at ") || bare.starts_with("❯ "))
            && TOOL_FRAMES.iter().any(|mark| bare.contains(mark));
        if bare.is_empty() || self.in_backtrace || is_tool_frame || bare.starts_with("note: run with `RUST_")
        {
            return;
        }
        let line = printable(&clip(line.trim_end(), LINE_CHARS));
        if self.head.len() < HEAD_LINES {
            return self.head.push(line);
        }
        if self.tail.len() == TAIL_LINES {
            self.tail.pop_front();
            self.cut = true;
        }
        self.tail.push_back(line);
    }

    pub fn text(self) -> String {
        let mut lines = self.head;
        lines.extend(self.cut.then(|| "…".to_owned()));
        lines.extend(self.tail);
        lines.join("\n")
    }
}
