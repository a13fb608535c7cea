//! JUnit XML in its many dialects. Test cases are counted, since the totals in headers are unreliable.

use std::io::BufRead;

use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};
use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{builder::InventoryBuilder, message::Message, relative, text::clipped_xml};

const MAX_DEPTH: usize = 200;
const MAX_TEXT_BYTES: usize = 64 << 10;

struct Case {
    result: TestResult,
    summary: String,
    /// It is still escaped, since entities arrive apart from the text around them.
    text: String,
    in_reason: bool,
}

/// `runner` is [`Runner::JUNIT`] unless the report's writer is known.
pub fn read(input: impl BufRead, runner: Runner, root: &str) -> Inventory {
    let mut builder = InventoryBuilder::new(runner);
    if let Err(what) = read_into(&mut builder, input, root) {
        builder.gap(format!("report {what}"));
    }
    builder.finish()
}

fn read_into(builder: &mut InventoryBuilder, input: impl BufRead, root: &str) -> Result<(), String> {
    let mut reader = Reader::from_reader(clipped_xml(input));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut suites, mut case) = (Vec::new(), Vec::<String>::new(), None::<Case>);
    let (mut depth, mut has_suite) = (0, false);
    loop {
        buffer.clear();
        match reader
            .read_event_into(&mut buffer)
            .map_err(|error| format!("is cut off or damaged: {error}"))?
        {
            Event::Start(_) if depth == MAX_DEPTH => return Err(format!("nests deeper than {MAX_DEPTH}")),
            Event::Start(element) => {
                depth += 1;
                match (element.local_name().as_ref(), &mut case) {
                    (_, Some(case)) => case.child(&element),
                    ("testcase", _) => case = Some(Case::new(&element, &suites, builder.runner, root)),
                    ("testsuite", _) => suites.push(attribute(&element, "name").unwrap_or_default()),
                    ("error" | "failure", _) => {
                        let message = Message::of(&attribute(&element, "message").unwrap_or_default());
                        builder.record(
                            suites.last().map_or("(suite)", String::as_str),
                            TestOutcome::SetupError,
                            message,
                        );
                    }
                    _ => {}
                }
                has_suite |= element.local_name().as_ref().starts_with("testsuite");
            }
            Event::End(element) => {
                depth -= 1;
                match (element.local_name().as_ref(), &mut case) {
                    ("testcase", _) => case.take().into_iter().for_each(|case| case.close(builder, root)),
                    (_, Some(case)) => case.in_reason = false,
                    ("testsuite", _) => _ = suites.pop(),
                    _ => {}
                }
            }
            Event::Text(text) => case.iter_mut().for_each(|case| case.hear(&text)),
            Event::GeneralRef(name) => case.iter_mut().for_each(|case| case.hear(&format!("&{};", &*name))),
            Event::CData(text) => case.iter_mut().for_each(|case| case.hear(&text.replace('&', "&amp;"))),
            Event::Eof if depth > 0 => return Err("is cut off".to_owned()),
            Event::Eof if !has_suite => return Err("holds no test suite".to_owned()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.try_get_attribute(name).ok()??;
    Some(unescaped(&found.value)).filter(|value| !value.is_empty())
}

impl Case {
    fn new(element: &BytesStart, suites: &[String], runner: Runner, root: &str) -> Self {
        let file = attribute(element, "file").map(|file| relative(&file, root).to_owned());
        let class = attribute(element, "classname").or_else(|| suites.last().cloned());
        let container = match (&file, class) {
            // This rebuilds pytest's own id from `tests/test_a.py` and `tests.test_a.TestB`.
            (Some(file), Some(class)) if runner == Runner::PYTEST => {
                let module = file.trim_end_matches(".py").replace('/', ".");
                Some(
                    class
                        .strip_prefix(&module)
                        .map_or(class.clone(), |rest| format!("{file}{}", rest.replace('.', "::"))),
                )
            }
            (_, class) => class.filter(|class| !class.is_empty()),
        };
        let id = match (container, attribute(element, "name")) {
            (Some(container), Some(name)) => format!("{container}::{name}"),
            (None, Some(name)) => name,
            (_, None) => String::new(),
        };
        let outcome = match attribute(element, "status").unwrap_or_default().to_lowercase().as_str() {
            "notrun" | "disabled" | "skipped" => TestOutcome::Skipped,
            "fail" | "failed" => TestOutcome::Failed,
            _ => TestOutcome::Passed,
        };
        let line = attribute(element, "line").and_then(|line| line.parse().ok());
        let result = TestResult {
            file,
            line,
            ..TestResult::new(runner, id.replace(&format!("{root}/"), ""), outcome)
        };
        Self { result, summary: String::new(), text: String::new(), in_reason: false }
    }

    fn child(&mut self, element: &BytesStart) {
        let outcome = match element.local_name().as_ref() {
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
            self.summary = attribute(element, "message").unwrap_or_default();
        }
    }

    fn hear(&mut self, text: &str) {
        if self.in_reason && self.text.len() < MAX_TEXT_BYTES {
            self.text.push_str(text);
        }
    }

    fn close(self, builder: &mut InventoryBuilder, root: &str) {
        if self.result.id.is_empty() {
            return builder.gap("report holds a test without a name, as after an interrupted run");
        }
        let text = unescaped(&self.text);
        let text = if text.contains(&self.summary) { text } else { format!("{}\n{text}", self.summary) };
        builder
            .add(TestResult { message: Message::of(&text.replace(&format!("{root}/"), "")), ..self.result });
    }
}
