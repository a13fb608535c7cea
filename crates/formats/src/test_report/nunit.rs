//! NUnit's XML, in versions 2 and 3.

use std::io::BufRead;

use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{
    builder::InventoryBuilder,
    message::Message,
    xml::{self, Attributes, Piece},
};

const RUNNER: Runner = Runner::new("NUnit XML");

pub fn read(input: impl BufRead, root: &str) -> Inventory {
    let mut builder = InventoryBuilder::new(RUNNER);
    let (mut case, mut in_reason, mut is_nunit) = (None::<TestResult>, false, false);
    let walked = xml::walk(input, |piece| match (piece, &mut case) {
        (Piece::Start("test-run" | "test-results", _), _) => is_nunit = true,
        (Piece::Start("test-suite", attributes), _) => {
            if let Some(test) = broken_suite(attributes) {
                builder.add(test);
            }
        }
        (Piece::Start("test-case", attributes), _) => {
            case = Some(TestResult::new(RUNNER, id(attributes), outcome(attributes)));
        }
        (Piece::Start("failure" | "reason", _), _) => in_reason = true,
        (Piece::End("failure" | "reason"), _) => in_reason = false,
        (Piece::Text(text), Some(case)) if in_reason => xml::gather(&mut case.message, text),
        (Piece::End("message"), Some(case)) if in_reason => case.message.push('\n'),
        (Piece::End("test-case"), _) => match case.take() {
            Some(test) if !test.id.is_empty() => {
                let message = Message::of(&test.message.replace(&format!("{root}/"), ""));
                builder.add(TestResult { message, ..test });
            }
            _ => builder.gap("report holds a test without a name"),
        },
        _ => {}
    });
    match walked {
        Err(what) => builder.gap(what),
        Ok(()) if !is_nunit => builder.gap("report holds no test run"),
        Ok(()) => {}
    }
    builder.finish()
}

/// Version 2 gives only a name, such as `Shop.BillTests.Splits(1.5)`.
fn id(attributes: Attributes) -> String {
    let name = attributes.get("name").unwrap_or_default();
    if let Some(class) = attributes.get("classname") {
        return format!("{class}::{name}");
    }
    let name = attributes.get("fullname").unwrap_or(name);
    match name[..name.find('(').unwrap_or(name.len())].rfind('.') {
        Some(at) => format!("{}::{}", &name[..at], &name[at + 1..]),
        None => name,
    }
}

fn outcome(attributes: Attributes) -> TestOutcome {
    let get = |key| attributes.get(key).unwrap_or_default();
    // Before version 2.5 there was no `result`.
    match (get("result").as_str(), get("executed").as_str(), get("success").as_str()) {
        ("Passed" | "Success" | "Warning", ..) | ("", _, "True") => TestOutcome::Passed,
        ("Skipped" | "Ignored" | "Inconclusive", ..) | ("", "False", _) => TestOutcome::Skipped,
        _ => TestOutcome::Failed,
    }
}

/// An assembly that did not load, or a fixture whose tear-down failed, has no failed test to show for it.
fn broken_suite(attributes: Attributes) -> Option<TestResult> {
    let is = |key, value: &str| attributes.get(key).is_some_and(|found| found == value);
    if !is("result", "Failed") || !(is("label", "Invalid") || is("site", "TearDown")) {
        return None;
    }
    Some(TestResult::new(RUNNER, attributes.get("name")?, TestOutcome::SetupError))
}
