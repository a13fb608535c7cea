//! SARIF 2.1.0, within the part that GitHub's code scanning reads.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vouchsafe_core::{finding::Finding, id::digest, state::RunState, text::clip, verdict::Verdict};

use super::finding::{Level, anchor, explanation};
use crate::{Extras, view::View};

/// Code scanning keeps 5,000 results, and rejects a file with over 25,000 or of over 10 MB when compressed.
const MAX_RESULTS: usize = 5_000;
const MAX_MESSAGE_CHARS: usize = 4_000;

pub fn sarif(state: &RunState, extras: &Extras) -> Value {
    let view = View { state, extras };
    let mut findings = state.findings();
    let total = findings.len();
    if total > MAX_RESULTS {
        findings.sort_by_key(|finding| Level::of(finding));
        findings.truncate(MAX_RESULTS);
    }
    let rules: BTreeMap<_, _> =
        findings.iter().map(|finding| (finding.rule().name(), finding.layer)).collect();
    let rules = rules.into_iter().map(|(rule, layer)| {
        let description = format!("{} (layer {}, {layer})", rule.replace('-', " "), layer.number());
        json!({
            "id": rule,
            "shortDescription": {"text": rule.replace('-', " ")},
            "fullDescription": {"text": description},
            "help": {"text": "The result says what to do next. `vouchsafe report` has the evidence."},
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "vouchsafe",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Vec<_>>(),
            }},
            "invocations": [{"executionSuccessful": view.verdict().is_some_and(|v| v != Verdict::Blocked)}],
            "results": findings.iter().map(|finding| result(view, finding)).collect::<Vec<_>>(),
            "properties": {"run": state.spec.id, "verdict": view.verdict(), "gate": view.gate(), "commit": view.commit(),
                           "findings": total},
        }],
    })
}

fn result(view: View, finding: &Finding) -> Value {
    // Code scanning refuses a result without a place, so the change's first file stands in.
    let first_changed = view.case().and_then(|case| case.checked.changed.first());
    let (path, line) = anchor(view, finding).unwrap_or((first_changed.map_or(".", String::as_str), 1));
    let mut result = json!({
        "ruleId": finding.rule().name(),
        "level": match Level::of(finding) {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
            Level::Passed => "none",
        },
        // Brackets would make a link.
        "message": {"text": clip(&explanation(finding), MAX_MESSAGE_CHARS).replace("](", "] (")},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri(path)}, "region": {"startLine": line}}}],
        "partialFingerprints": {"findingId/v1": digest(finding.id.as_str())},
        "properties": {"id": finding.id, "layer": finding.layer},
    });
    if finding.passed {
        result["kind"] = json!("pass");
    } else {
        result["properties"]["severity"] = json!(finding.severity);
    }
    result
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}
