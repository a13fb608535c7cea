//! JUnit XML: a case for the verdict, for each layer and for each row. It is green only for PASS.

use serde::Serialize;
use serde_json::json;
use vouchsafe_core::{
    finding::{Effect, Layer},
    row::{Row, Status},
    state::RunState,
    verdict::Verdict,
};

use super::finding::explanation;
use crate::{Extras, html::render, view::View, wording::layer_words};

#[derive(Serialize)]
struct TestCase {
    class: &'static str,
    name: String,
    /// `failure`, `error` or `skipped`.
    element: Option<&'static str>,
    message: String,
    body: String,
    seconds: f64,
}

pub fn junit(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    let element = match view.verdict() {
        Some(Verdict::Pass) => None,
        Some(Verdict::NeedsAttention | Verdict::NeedsRemediation) => Some("failure"),
        Some(Verdict::Blocked) | None => Some("error"),
    };
    let (name, body) = ("verdict".into(), view.advice().why);
    let mut cases =
        vec![TestCase { class: "vouchsafe", name, element, message: view.label(), body, seconds: 0.0 }];
    cases.extend(Layer::ALL.map(|layer| layer_case(view, layer)));
    cases.extend(view.rows().iter().map(|row| row_case(view, row)));
    let number = |element| cases.iter().filter(|case| case.element == Some(element)).count();
    let values = json!({
        "title": view.title(),
        "failures": number("failure"),
        "errors": number("error"),
        "skipped": number("skipped"),
        "seconds": state.active_ms as f64 / 1000.0,
        "cases": cases,
    });
    // XML has no way to write these two.
    render("junit.xml", &values).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn layer_case(view: View, layer: Layer) -> TestCase {
    let status = view.latest_layer(layer);
    let element = match status {
        Some(Status::Pass) => None,
        Some(Status::Fail) => Some("failure"),
        Some(Status::Unknown) => Some("error"),
        Some(Status::NotApplicable) | None => Some("skipped"),
    };
    let findings = view.findings(|finding| finding.layer == layer && finding.effect != Effect::Note);
    TestCase {
        class: "vouchsafe.layers",
        name: layer.to_string(),
        element,
        message: layer_words(status),
        body: findings.into_iter().map(explanation).collect::<Vec<_>>().join("\n\n"),
        seconds: 0.0,
    }
}

fn row_case(view: View, row: &Row) -> TestCase {
    let was_tried = view.case().is_some_and(|case| case.rows().any(|tried| tried.id == row.id));
    let element = match row.settled_status() {
        // A rubric's own rule may allow a weak row.
        Status::Fail if !view.passed() => Some("failure"),
        Status::Pass | Status::Fail => None,
        Status::Unknown if was_tried => Some("error"),
        Status::Unknown | Status::NotApplicable => Some("skipped"),
    };
    let run = view.commands().iter().find(|run| run.id == row.id);
    TestCase {
        class: if row.rubric.is_some() { "vouchsafe.rubrics" } else { "vouchsafe.criteria" },
        name: format!("{} {}", row.id, row.text),
        element,
        message: row.reason.clone(),
        body: run.map(|run| run.excerpt.clone()).unwrap_or_default(),
        seconds: run.map_or(0.0, |run| run.duration_ms as f64 / 1000.0),
    }
}
