//! The Test Anything Protocol, versions 12 to 14, with subtests and with several streams in a row.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{LineReader, builder::InventoryBuilder, message::Message};
use crate::pattern;

/// It matches `not ok 2 - keeps the rest # TODO later`.
static POINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(not )?ok(?:$|\s+([0-9]+\b)?\s*(?:- )?(.*?)(?:(?:^|\s*)#\s*((?i:skip|todo).*))?$)")
});
static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^1\.\.([0-9]+)\s*(?:#.*)?$"));
const MAX_DEPTH: usize = 32;

pub struct Tap {
    builder: InventoryBuilder,
    /// The latest test point, which diagnostics may still follow.
    open: Option<(String, TestOutcome, Message)>,
    /// The file that the tests are in, where the runner says.
    file: Option<String>,
    /// The names that `# Subtest:` gave, by depth.
    parents: Vec<String>,
    /// The indentation of the YAML block that is being read.
    yaml: Option<usize>,
    planned: Option<u64>,
    points: u64,
    is_tap: bool,
}

impl Default for Tap {
    fn default() -> Self {
        Self::of(Runner::TAP)
    }
}

impl Tap {
    pub(super) fn of(runner: Runner) -> Self {
        let (builder, parents) = (InventoryBuilder::new(runner), Vec::new());
        Self { builder, open: None, file: None, parents, yaml: None, planned: None, points: 0, is_tap: false }
    }

    pub(super) fn enter_file(&mut self, file: &str) {
        self.close_point();
        self.file = Some(file.to_owned());
    }

    fn close_point(&mut self) {
        if let Some((id, outcome, message)) = self.open.take() {
            let test = TestResult::new(self.builder.runner, id, outcome);
            self.builder.add(TestResult { file: self.file.clone(), message: message.text(), ..test });
        }
    }

    fn close_stream(&mut self) {
        match (self.planned.take(), std::mem::take(&mut self.points)) {
            (None, 0) => {}
            (None, _) => self.builder.gap("report has no plan, so it may be cut off"),
            (Some(planned), points) if planned != points => {
                self.builder.gap(format!("report plans {planned} tests and holds {points}"));
            }
            _ => {}
        }
    }

    fn point(&mut self, found: &regex::Captures, depth: usize) {
        self.close_point();
        if depth == 0 {
            if self.planned == Some(self.points) && found.get(2).is_none_or(|number| number.as_str() == "1") {
                self.close_stream();
            }
            self.points += 1;
        }
        let part = |index| found.get(index).map_or("", |part| part.as_str().trim());
        let name = if part(3).is_empty() { format!("test {}", part(2)) } else { part(3).replace("\\#", "#") };
        self.parents.truncate(depth);
        let parents = self.file.iter().chain(&self.parents).filter(|parent| !parent.is_empty());
        let id = parents.chain([&name]).map(|part| part.trim()).collect::<Vec<_>>().join("::");
        let outcome = match (found.get(1), part(4)) {
            (None, "") => TestOutcome::Passed,
            (Some(_), "") => TestOutcome::Failed,
            _ => TestOutcome::Skipped,
        };
        let mut message = Message::default();
        message.push(part(4));
        self.open = Some((id, outcome, message));
    }

    fn diagnose(&mut self, line: &str) {
        if let Some((_, TestOutcome::Failed, message)) = &mut self.open {
            message.push(line);
        }
    }
}

impl LineReader for Tap {
    fn line(&mut self, line: &str) {
        let line = vouchsafe_core::encoding::decode(line.as_bytes()).text;
        let line = line.trim_end();
        let bare = line.trim_start();
        let indent = line.len() - bare.len();
        if let Some(block) = self.yaml {
            if indent >= block || bare.is_empty() {
                self.yaml = self.yaml.filter(|_| !(bare == "..." && indent == block));
                return self.diagnose(if self.yaml.is_some() { line } else { "" });
            }
            self.yaml = None;
        }
        let depth = indent.div_ceil(4).min(MAX_DEPTH);
        if bare == "---" && indent > 0 && self.open.is_some() {
            self.yaml = Some(indent);
        } else if let Some(name) = bare.strip_prefix("# Subtest: ") {
            self.close_point();
            self.parents.resize(depth, String::new());
            self.parents.push(name.to_owned());
        } else if let Some(found) = bare.starts_with(['o', 'n']).then(|| POINT.captures(bare)).flatten() {
            // Other programs say "ok" too, so a point without a number counts only inside a stream.
            if self.is_tap || found.get(2).is_some() {
                self.is_tap = true;
                self.point(&found, depth);
            }
        } else if let Some(planned) = PLAN.captures(line).and_then(|found| found[1].parse().ok()) {
            if self.planned.is_some() {
                self.close_stream();
            }
            (self.planned, self.is_tap) = (Some(planned), true);
        } else if line.starts_with("TAP version ") {
            self.close_stream();
            self.is_tap = true;
        } else if bare.starts_with("Bail out!") {
            self.builder.gap(format!("report says \"{bare}\""));
        } else if let Some(comment) = bare.strip_prefix('#') {
            self.diagnose(comment);
        }
    }

    fn finish(mut self: Box<Self>) -> Option<Inventory> {
        self.close_point();
        self.close_stream();
        self.is_tap.then(|| self.builder.finish())
    }
}
