//! Prints a result for a person, or as annotations for GitHub Actions. Findings below the minimum severity are
//! hidden, and still counted.

use std::fmt::Write;

use vouchsafe_core::text::{code_span, count, one_line};

use super::model::{EvaluatorResult, Finding, Severity};

const LINE_CHARS: usize = 2000;

fn line(text: &str) -> String {
    one_line(text, LINE_CHARS)
}

fn shown(result: &EvaluatorResult, floor: Severity) -> Vec<&Finding> {
    let mut findings: Vec<_> = result.findings.iter().filter(|finding| finding.severity <= floor).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn label(finding: &Finding) -> String {
    format!("[{}]", finding.severity.to_string().to_uppercase())
}

fn facts(finding: &Finding) -> Vec<(&'static str, String)> {
    let evidence = finding.evidence_refs.iter().map(|evidence| {
        let kind = serde_json::json!(evidence.kind);
        let about = evidence.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        ("Evidence", Some(format!("{} ({}){about}", evidence.reference, kind.as_str().unwrap_or_default())))
    });
    let first = [
        ("Subject", Some(finding.subject.clone())),
        ("Description", finding.description.clone()),
        ("Rationale", finding.rationale.clone()),
    ];
    let last = [
        ("Uncertainty", finding.uncertainty.map(|uncertainty| uncertainty.to_string())),
        ("Action", finding.recommended_action.map(|action| action.to_string())),
    ];
    first
        .into_iter()
        .chain(evidence)
        .chain(last)
        .filter_map(|(name, text)| Some((name, line(&text?))))
        .collect()
}

/// Returns the lines that follow the findings.
fn remarks(result: &EvaluatorResult, floor: Severity) -> Vec<String> {
    let conflicts =
        result.metadata.get("contradictory_findings").and_then(|all| all.as_array()).into_iter().flatten();
    let conflicts = conflicts.map(|conflict| {
        line(&format!("Contradiction on {}: {}", conflict["subject"], conflict["finding_ids"]))
    });
    let hidden = result.findings.len() - shown(result, floor).len();
    let hidden = (hidden > 0).then(|| format!("{} below {floor} not shown", count(hidden, "finding")));
    let outvoted =
        result.metadata.contains_key("block_overridden").then(|| "A block was outvoted".to_owned());
    conflicts
        .chain(hidden)
        .chain(outvoted)
        .chain([format!("Next action: {}", line(&result.advice()))])
        .collect()
}

pub fn heading(result: &EvaluatorResult) -> String {
    let EvaluatorResult { evaluator, phase, outcome, .. } = result;
    format!(
        "Evaluator: {} {}\nPhase: {phase}\nOutcome: {outcome}\nFindings: {}\n",
        line(&evaluator.id),
        line(&evaluator.version),
        result.counts()
    )
}

pub fn terminal(result: &EvaluatorResult, floor: Severity) -> String {
    let mut text = heading(result);
    for finding in shown(result, floor) {
        let _ = writeln!(text, "\n{} {} — {}", label(finding), line(&finding.id), finding.kind);
        for (name, fact) in facts(finding) {
            let _ = writeln!(text, "  {name}: {fact}");
        }
    }
    format!("{text}\n{}\n", remarks(result, floor).join("\n"))
}

pub fn markdown(result: &EvaluatorResult, floor: Severity) -> String {
    let inert = |text: &str| {
        text.chars()
            .flat_map(|c| "\\`*[]<>&!|~".contains(c).then_some('\\').into_iter().chain([c]))
            .collect::<String>()
    };
    let mut text = format!(
        "# Evaluator report: {}\n\nOutcome: **{}**\n\nFindings: {}\n",
        result.phase,
        result.outcome,
        result.counts()
    );
    for finding in shown(result, floor) {
        let _ =
            writeln!(text, "\n## {} {} — {}\n", label(finding), code_span(&line(&finding.id)), finding.kind);
        for (name, fact) in facts(finding) {
            let _ = writeln!(text, "- {name}: {}", inert(&fact));
        }
    }
    format!("{text}\n{}\n", inert(&remarks(result, floor).join("\n\n")))
}

pub fn annotations(result: &EvaluatorResult, floor: Severity) -> String {
    let data = |text: &str| line(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let annotation = |finding: &&Finding| {
        let level = if finding.severity <= Severity::High { "error" } else { "warning" };
        let place = finding
            .place()
            .map(|(path, number)| format!("file={},line={},", property(path), number.unwrap_or(1)));
        let text = data(finding.description.as_ref().unwrap_or(&finding.subject));
        format!(
            "::{level} {}title={}::[{}] {text}\n",
            place.unwrap_or_default(),
            property(&finding.id),
            finding.kind
        )
    };
    shown(result, floor).iter().map(annotation).collect()
}
