//! JUnit XML in its many dialects. Test cases are counted, since the totals in headers are unreliable.

use std::io::BufRead;

use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{
    builder::InventoryBuilder,
    message::Message,
    relative,
    xml::{self, Attributes, Piece},
};

/// What a report says about a test's place. What it leaves out is empty.
pub struct Place<'a> {
    /// The names of the suites around it, outermost first.
    pub suites: &'a [String],
    pub class: &'a str,
    pub name: &'a str,
    pub file: &'a str,
}

/// A test's file from the repository's root, if that is known, and its id.
pub type Named = (Option<String>, String);

struct Case {
    result: TestResult,
    summary: String,
    text: String,
    in_reason: bool,
}

/// `runner` is [`Runner::JUNIT`] unless the report's writer is known.
pub fn read(input: impl BufRead, runner: Runner, root: &str) -> Inventory {
    read_named(input, runner, root, |place| by_class(place, runner))
}

/// For a runner that has its own way to name tests.
pub fn read_named(
    input: impl BufRead,
    runner: Runner,
    root: &str,
    naming: impl Fn(&Place) -> Named,
) -> Inventory {
    let mut builder = InventoryBuilder::new(runner);
    let (mut suites, mut case, mut has_suite) = (Vec::<String>::new(), None::<Case>, false);
    let walked = xml::walk(input, |piece| match (piece, &mut case) {
        (Piece::Start(name, attributes), Some(case)) => case.child(name, attributes),
        (Piece::Start("testcase", attributes), None) => {
            let [class, name, file] =
                ["classname", "name", "file"].map(|key| attributes.get(key).unwrap_or_default());
            let (file, id) =
                naming(&Place { suites: &suites, class: &class, name: &name, file: relative(&file, root) });
            case = Some(Case::new(attributes, runner, file, id.replace(&format!("{root}/"), "")));
        }
        (Piece::Start("testsuites", _), None) => has_suite = true,
        (Piece::Start("testsuite", attributes), None) => {
            has_suite = true;
            suites.push(attributes.get("name").unwrap_or_default());
        }
        (Piece::Start("error" | "failure", attributes), None) => {
            let message = Message::of(&attributes.get("message").unwrap_or_default());
            builder.record(suites.last().map_or("(suite)", String::as_str), TestOutcome::SetupError, message);
        }
        (Piece::End("testcase"), _) => {
            case.take().into_iter().for_each(|case| case.close(&mut builder, root))
        }
        (Piece::End(_), Some(case)) => case.in_reason = false,
        (Piece::End("testsuite"), None) => _ = suites.pop(),
        (Piece::Text(text), Some(case)) if case.in_reason => xml::gather(&mut case.text, text),
        _ => {}
    });
    match walked {
        Err(what) => builder.gap(what),
        Ok(()) if !has_suite => builder.gap("report holds no test suite"),
        Ok(()) => {}
    }
    builder.finish()
}

fn by_class(place: &Place, runner: Runner) -> Named {
    let Place { suites, class, name, file } = *place;
    let class = if class.is_empty() { suites.last().map_or("", String::as_str) } else { class };
    // This rebuilds pytest's own id from `tests/test_a.py` and `tests.test_a.TestB`.
    let module = file.trim_end_matches(".py").replace('/', ".");
    let id = match class.strip_prefix(&module) {
        _ if name.is_empty() || class.is_empty() => name.to_owned(),
        Some(rest) if runner == Runner::PYTEST && !file.is_empty() => {
            format!("{file}{}::{name}", rest.replace('.', "::"))
        }
        _ => format!("{class}::{name}"),
    };
    (Some(file.to_owned()).filter(|file| !file.is_empty()), id)
}

impl Case {
    fn new(attributes: Attributes, runner: Runner, file: Option<String>, id: String) -> Self {
        let outcome = match attributes.get("status").unwrap_or_default().to_lowercase().as_str() {
            "notrun" | "disabled" | "skipped" => TestOutcome::Skipped,
            "fail" | "failed" => TestOutcome::Failed,
            _ => TestOutcome::Passed,
        };
        let line = attributes.get("line").and_then(|line| line.parse().ok());
        let result = TestResult { file, line, ..TestResult::new(runner, id, outcome) };
        Self { result, summary: String::new(), text: String::new(), in_reason: false }
    }

    fn child(&mut self, name: &str, attributes: Attributes) {
        let outcome = match name {
            // PHPUnit 9 writes its warning about a test that asserts nothing as an error.
            "error" if attributes.get("type").is_some_and(|kind| is_risky(&kind)) => return,
            "failure" | "error" => TestOutcome::Failed,
            "skipped" => TestOutcome::Skipped,
            "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" => {
                self.result.retries = self.result.retries.saturating_add(1);
                TestOutcome::Passed
            }
            _ => return,
        };
        self.result.outcome = self.result.outcome.max(outcome);
        self.in_reason = self.summary.is_empty() && self.text.is_empty();
        if self.in_reason {
            self.summary = attributes.get("message").unwrap_or_default();
        }
    }

    fn close(self, builder: &mut InventoryBuilder, root: &str) {
        let Self { result, summary, text, .. } = self;
        if result.id.is_empty() {
            return builder.gap("report holds a test without a name, as after an interrupted run");
        }
        let text = if text.contains(&summary) { text } else { format!("{summary}\n{text}") };
        builder.add(TestResult { message: Message::of(&text.replace(&format!("{root}/"), "")), ..result });
    }
}

fn is_risky(kind: &str) -> bool {
    const KINDS: [&str; 5] = [
        "RiskyTestError",
        "OutputError",
        "UnintentionallyCoveredCodeError",
        "CoveredCodeNotExecutedException",
        "MissingCoversAnnotationException",
    ];
    kind.strip_prefix(r"PHPUnit\Framework\").is_some_and(|kind| KINDS.contains(&kind))
}
