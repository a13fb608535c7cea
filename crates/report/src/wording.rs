//! Puts statuses, places and counts in the words that every format uses.

use vouchsafe_core::{
    command::TestCounts,
    row::{Evidence, Row, Status},
    text::one_line,
};

use crate::document::code;

pub fn layer_words(status: Option<Status>) -> String {
    status.map_or("not run".into(), |status| status.to_string())
}

/// Returns `path:line`, as far as it is known.
pub fn place(path: Option<&str>, line: Option<u32>) -> Option<String> {
    path.map(|path| line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}")))
}

pub fn citation(evidence: &Evidence) -> String {
    let source = place(evidence.path.as_deref(), evidence.line).map(code);
    let check = evidence.check.as_ref().map(|check| format!("check {}", code(check)));
    let quote = evidence.quote.as_ref().map(|quote| code(one_line(quote, 160)));
    let absent = evidence.absent.as_deref().map(|text| match text {
        "" => "is missing".to_owned(),
        text => format!("lacks {}", code(one_line(text, 160))),
    });
    let kind = format!("({})", wire_name(evidence.kind));
    [source, check, quote, absent, Some(kind)].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Returns a row's status, with its score if it has one.
pub fn result(row: &Row) -> String {
    match row.score {
        Some(score) => format!("{} {}/{}", row.settled_status(), score.value, score.max),
        None => row.settled_status().to_string(),
    }
}

pub fn tally(tests: Option<&TestCounts>) -> String {
    let Some(tests) = tests else { return "exit status only".into() };
    let others = [
        (tests.failed, "failed"),
        (tests.skipped, "skipped"),
        (tests.retries, "retried"),
        (tests.setup_errors, "failed in set-up"),
    ];
    let others =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}"));
    format!("{} passed{}", tests.passed, others.collect::<String>())
}

/// Returns a variant's name as JSON has it.
pub fn wire_name(variant: impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}
