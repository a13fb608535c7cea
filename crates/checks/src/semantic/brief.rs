//! Writes the evaluator's prompt.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vouchsafe_agents::Agent;
use vouchsafe_core::{
    assessment::Lead,
    command::{CommandRun, TestCounts},
    contract::HELD_OUT,
    finding::Finding,
    review::Defect,
    settings::AgentKind,
    text::{clip, code_span, list, one_line},
};
use vouchsafe_formats::template;
use vouchsafe_host::error::{HostError, Result};

use super::{browser, inputs::ReviewInputs, items::Item, standards};
use crate::output;

pub(super) const TEMPLATE: &str = "prompts/evaluator.md";
/// It lies in the evaluator's copy, where every kind of agent can read it.
pub(super) const OVERFLOW_FILE: &str = ".vouchsafe-review.txt";

const DEFAULT_BYTES: usize = 160_000;
/// At three bytes a token, the brief takes half of the window. The rest is for tools and the reply.
const BYTES_PER_WINDOW_TOKEN: f64 = 1.5;
const MIN_BYTES_FOR_WORK: usize = 3000;
const MAX_LEADS: usize = 20;
const MAX_NAMED_FILES: usize = 40;
const MAX_NAMED_TESTS: usize = 10;
const MAX_DETAIL_CHARS: usize = 3000;
const OUTPUT_LINES: usize = 15;

pub(super) struct Brief {
    pub prompt: String,
    /// This holds the files that did not fit or are generated, as the prompt would have shown them.
    pub overflow: String,
    /// The evaluator must read these among them. It need not read a generated file.
    pub unread: Vec<String>,
}

pub(super) fn write(
    inputs: &ReviewInputs,
    items: &[&Item],
    problems: &[String],
    evaluator: Option<&dyn Agent>,
) -> Result<Brief> {
    let ReviewInputs { frozen, artifact, checked, .. } = inputs;
    let size = (evaluator.and_then(|evaluator| inputs.context_window(evaluator)))
        .map_or(DEFAULT_BYTES, |tokens| DEFAULT_BYTES.min((tokens as f64 * BYTES_PER_WINDOW_TOKEN) as usize));
    let mut conventions = artifact.conventions();
    conventions.iter_mut().for_each(|file| file.text = clip(&file.text, size / 24));
    let output_chars = (size / 16 / checked.commands.len().max(1)).min(MAX_DETAIL_CHARS);
    let (generated, written): (Vec<_>, Vec<_>) = artifact.files().iter().partition(|file| file.is_generated);
    let mut values = json!({
        "title": frozen.contract.title,
        "objective": frozen.contract.objective,
        "context": frozen.contract.context,
        "rubrics": frozen.rubrics,
        "guides": frozen.guides,
        "rules": frozen.rules,
        "conventions": conventions,
        // What a `command` agent runs is not seen, so it could never be confirmed.
        "can_cite_commands": evaluator.is_some_and(|evaluator| evaluator.info().kind != AgentKind::Command),
        "has_removed_text": artifact.files().iter().any(|file| !file.removed.is_empty()),
        "checks": checked.commands.iter().map(|run| check(inputs, run, output_chars)).collect::<Vec<_>>(),
        "strength": checked.strength.map(|strength| strength.to_string()),
        "observations": observations(&inputs.observations(), size / 8),
        "leads": leads(&checked.leads),
        "rows": items.iter().map(|item| row(item, &inputs.open)).collect::<Vec<_>>(),
        "problems": problems,
        "application": browser::brief(frozen, checked),
        "files": [],
        "has_generated": !generated.is_empty(),
        "left_out": "",
        "overflow_file": OVERFLOW_FILE,
    });
    let render = |values: &Value| {
        let prompt = template::render(&frozen.assets, TEMPLATE, values)
            .map_err(|error| HostError::refused(error.message, error.hint.unwrap_or_default()))?;
        Ok(inputs.secrets.redact(&standards::with_rules(prompt, frozen)).into_owned())
    };

    let mut space = size.saturating_sub(render(&values)?.len()).max(MIN_BYTES_FOR_WORK);
    let (mut shown, mut left_out) = (Vec::new(), Vec::new());
    for &file in written.iter().chain(&generated) {
        let (heading, lines) = if file.is_generated {
            (file.summary(), "")
        } else {
            (file.heading.clone(), file.lines.as_str())
        };
        match space.checked_sub(heading.len() + lines.len()) {
            Some(left) if !file.is_too_large => {
                space = left;
                shown.push(json!({"heading": heading, "lines": lines}));
            }
            _ => left_out.push(file),
        }
    }
    values["files"] = shown.into();
    values["left_out"] =
        list(&left_out.iter().map(|file| &file.heading).collect::<Vec<_>>(), MAX_NAMED_FILES).into();
    left_out.retain(|file| !file.is_generated);
    let overflow: String =
        left_out.iter().chain(&generated).map(|file| format!("{}\n{}\n", file.heading, file.lines)).collect();
    Ok(Brief {
        prompt: render(&values)?,
        overflow: inputs.secrets.redact(&overflow).into_owned(),
        unread: left_out.iter().map(|file| file.path.clone()).collect(),
    })
}

/// Every finding is told. Their details share `space`.
fn observations(findings: &[&Finding], space: usize) -> Vec<Value> {
    let each = (space / findings.len().max(1)).min(MAX_DETAIL_CHARS);
    let observation = |finding: &&Finding| {
        let detail = finding.detail.as_deref().map(|detail| clip(detail, each));
        json!({"id": finding.id.as_str(), "message": one_line(&finding.message, 600), "detail": detail})
    };
    findings.iter().map(observation).collect()
}

/// The first leads are given whole. The rest are grouped by file, so that the evaluator can still follow them.
fn leads(leads: &[Lead]) -> Vec<String> {
    let (first, rest) = leads.split_at(leads.len().min(MAX_LEADS));
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for lead in rest {
        lines.entry(&lead.path).or_default().push(lead.line.to_string());
    }
    let first = first.iter().map(|lead| format!("{}:{}: {}", lead.path, lead.line, lead.text));
    let rest = lines.iter().map(|(path, lines)| format!("{path}: more leads, at lines {}", list(lines, 30)));
    first.chain(rest).map(|lead| one_line(&lead, 300)).collect()
}

/// What the evaluator reads may come back in a defect, and so reach the generator. So it learns nothing of a held-out
/// check but that it passed, without which there would be no review.
fn check(inputs: &ReviewInputs, run: &CommandRun, output_chars: usize) -> Value {
    if inputs.frozen.contract.is_held_out(&run.id) {
        return json!({"id": run.id, "command": HELD_OUT, "result": "passed", "on_base": null, "output": ""});
    }
    let on_base = inputs.baseline.and_then(|baseline| baseline.of(&run.id)).map(result);
    let output = output::tail(run, OUTPUT_LINES, output_chars);
    json!({"id": run.id, "command": run.command, "result": result(run), "on_base": on_base, "output": output})
}

fn result(run: &CommandRun) -> String {
    let mut facts = run.exit.to_string();
    if let Some(TestCounts { passed, failed, skipped, failures, .. }) = &run.tests {
        facts += &format!("; tests: {passed} passed, {failed} failed, {skipped} skipped");
        if !failures.is_empty() {
            let names: Vec<_> = failures.iter().map(|test| code_span(&one_line(test, 200))).collect();
            facts += &format!("; failing: {}", list(&names, MAX_NAMED_TESTS));
        }
    }
    format!("{} ({facts})", if run.passed { "passed" } else { "failed" })
}

fn row(item: &Item, open: &[Defect]) -> Value {
    let earlier = open.iter().filter(|defect| defect.row.as_ref() == Some(&item.id)).map(|defect| {
        let run = defect.reproducer.as_ref().zip(defect.reproduced.as_ref());
        let failing = run.map(|(command, output)| format!("$ {command}\n{output}"));
        json!({"id": defect.id, "summary": defect.summary, "failing": failing})
    });
    json!({"id": item.id, "needs": item.needs, "form": item.form(), "text": item.text, "moot_if": item.moot_if, "earlier": earlier.collect::<Vec<_>>()})
}
