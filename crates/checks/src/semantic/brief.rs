//! Writes the evaluator's prompt.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vouchsafe_core::{
    assessment::Lead,
    command::CommandRun,
    contract::HELD_OUT,
    review::Defect,
    text::{clip, list, one_line},
};
use vouchsafe_formats::template;
use vouchsafe_host::error::{HostError, Result};

use super::{artifact::Shown, browser, inputs::ReviewInputs, items::Item};

pub(super) const TEMPLATE: &str = "prompts/evaluator.md";
/// It lies in the evaluator's copy, where every kind of agent can read it.
pub(super) const OVERFLOW_FILE: &str = ".vouchsafe-review.txt";

const DEFAULT_BYTES: usize = 160_000;
/// At three bytes a token, the brief takes half of the window. The rest is for tools and the reply.
const BYTES_PER_WINDOW_TOKEN: f64 = 1.5;
const MIN_BYTES_FOR_WORK: usize = 3000;
const MAX_LEADS: usize = 20;
const MAX_NAMED_FILES: usize = 40;

pub(super) struct Brief {
    pub prompt: String,
    /// This holds the files that did not fit, as the prompt would have shown them.
    pub overflow: String,
    /// The evaluator must read these among them. It need not read a lockfile.
    pub unread: Vec<String>,
}

pub(super) fn write(
    inputs: &ReviewInputs,
    items: &[&Item],
    problems: &[String],
    window: Option<u64>,
) -> Result<Brief> {
    let ReviewInputs { frozen, artifact, checked, .. } = inputs;
    let size = window
        .map_or(DEFAULT_BYTES, |tokens| DEFAULT_BYTES.min((tokens as f64 * BYTES_PER_WINDOW_TOKEN) as usize));
    let mut conventions = artifact.conventions();
    conventions.dedup_by(|(_, one), (_, other)| one == other);
    let conventions =
        conventions.iter().map(|(path, text)| json!({"path": path, "text": clip(text, size / 24)}));
    // What the evaluator reads may come back in a defect, and so reach the generator.
    let told = |run: &CommandRun| match frozen.contract.is_held_out(&run.id) {
        true => CommandRun { command: HELD_OUT.into(), excerpt: String::new(), tests: None, ..run.clone() },
        false => run.clone(),
    };
    let mut values = json!({
        "title": frozen.contract.title,
        "objective": frozen.contract.objective,
        "context": frozen.contract.context,
        "rubrics": frozen.rubrics,
        "guides": frozen.guides,
        "conventions": conventions.collect::<Vec<_>>(),
        "checks": checked.commands.iter().map(|run| check(&told(run))).collect::<Vec<_>>(),
        "leads": leads(&checked.leads),
        "rows": items.iter().map(|item| row(item, &inputs.open)).collect::<Vec<_>>(),
        "problems": problems,
        "application": browser::brief(frozen, checked),
        "files": [],
        "left_out": "",
        "overflow_file": OVERFLOW_FILE,
    });
    let render = |values: &Value| {
        let prompt = template::render(&frozen.assets, TEMPLATE, values)
            .map_err(|error| HostError::refused(error.message, error.hint.unwrap_or_default()))?;
        Ok(inputs.secrets.redact(&prompt).into_owned())
    };

    let mut space = size.saturating_sub(render(&values)?.len()).max(MIN_BYTES_FOR_WORK);
    let is_lockfile = |file: &Shown| frozen.toolchains().manifest_of_lockfile(&file.path).is_some();
    let mut files: Vec<_> = artifact.files().iter().collect();
    files.sort_by_key(|file| is_lockfile(file));
    let (shown, left_out): (Vec<&Shown>, Vec<&Shown>) = files.into_iter().partition(|file| {
        let left = space.checked_sub(file.heading.len() + file.lines.len()).filter(|_| !file.is_too_large);
        space = left.unwrap_or(space);
        left.is_some()
    });
    values["files"] =
        shown.iter().map(|file| json!({"heading": file.heading, "lines": file.lines})).collect();
    values["left_out"] =
        list(&left_out.iter().map(|file| &file.heading).collect::<Vec<_>>(), MAX_NAMED_FILES).into();
    let overflow: String =
        left_out.iter().map(|file| format!("{}\n{}\n", file.heading, file.lines)).collect();
    Ok(Brief {
        prompt: render(&values)?,
        overflow: inputs.secrets.redact(&overflow).into_owned(),
        unread: left_out.iter().filter(|file| !is_lockfile(file)).map(|file| file.path.clone()).collect(),
    })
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

fn check(run: &CommandRun) -> Value {
    let outcome = if run.passed { "passed" } else { "failed" };
    let tests = run.tests.as_ref().map(|tests| {
        format!("; tests: {} passed, {} failed, {} skipped", tests.passed, tests.failed, tests.skipped)
    });
    let result = format!("{outcome} ({}{})", run.exit, tests.unwrap_or_default());
    json!({"id": run.id, "command": run.command, "result": result})
}

fn row(item: &Item, open: &[Defect]) -> Value {
    // The threshold is kept from the evaluator, who would drift towards it.
    let form =
        item.scale.map_or("pass or fail".to_owned(), |scale| format!("score {}-{}", scale.min, scale.max));
    let earlier = open.iter().filter(|defect| defect.row.as_ref() == Some(&item.id)).map(|defect| {
        let run = defect.reproducer.as_ref().zip(defect.reproduced.as_ref());
        let failing = run.map(|(command, output)| format!("$ {command}\n{output}"));
        json!({"id": defect.id, "summary": defect.summary, "failing": failing})
    });
    json!({"id": item.id, "needs": item.needs, "form": form, "text": item.text, "moot_if": item.moot_if, "earlier": earlier.collect::<Vec<_>>()})
}
