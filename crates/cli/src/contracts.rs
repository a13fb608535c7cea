//! Shows contracts and their paths.

use std::path::Path;

use vouchsafe_core::{
    contract::{Check, Contract, Criterion, Scenario},
    text::{code_span, count, one_line},
};
use vouchsafe_formats::error::ReadError;
pub use vouchsafe_supervisor::contract_files::{FOLDER, create, files};

use crate::{context::Context, failure::located, terminal};

/// Returns `path` as the user would type it here.
pub fn shown(context: &Context, path: &Path) -> String {
    let here = context.folder.canonicalize().unwrap_or_else(|_| context.folder.clone());
    let relative = |base: &Path| {
        let (steps, common) =
            base.ancestors().enumerate().take(4).find(|(_, folder)| path.starts_with(folder))?;
        Some(Path::new(&"../".repeat(steps)).join(path.strip_prefix(common).ok()?))
            .filter(|_| common.parent().is_some())
    };
    relative(&here).unwrap_or_else(|| path.to_owned()).display().to_string()
}

/// Returns `path` in a form that can be pasted into a shell.
pub fn argument(context: &Context, path: &Path) -> String {
    let shown = shown(context, path);
    shlex::try_quote(&shown).map_or(shown.clone(), Into::into)
}

pub fn warn(file: &str, text: &str, warning: &ReadError) {
    terminal::warning(&located(file, text, warning));
    warning.hint.iter().for_each(|hint| terminal::hint(hint));
}

/// Returns a text such as "3 criteria (1 command), 2 scenarios".
pub fn counts(contract: &Contract) -> String {
    let criteria = match contract.criteria.len() {
        1 => "1 criterion".to_owned(),
        number => format!("{number} criteria"),
    };
    let scenarios = match contract.scenarios.len() {
        0 => String::new(),
        number => format!(", {}", count(number, "scenario")),
    };
    format!("{criteria} ({}){scenarios}", count(contract.all_checks().count(), "command"))
}

/// Returns one line for each criterion and scenario, saying how it will be decided.
pub fn rows(contract: &Contract) -> Vec<String> {
    let rows: Vec<_> =
        contract.criteria.iter().map(criterion).chain(contract.scenarios.iter().map(scenario)).collect();
    let width = rows.iter().map(|(id, ..)| id.chars().count()).max().unwrap_or(0);
    let line = |(id, line, how, text): (&str, Option<u32>, &str, String)| {
        format!("  {id:width$}  line {:<3}  {how:8}  {text}", line.unwrap_or(0))
    };
    rows.into_iter().map(line).collect()
}

fn criterion(criterion: &Criterion) -> (&str, Option<u32>, &str, String) {
    let (how, text) = match (&criterion.check, criterion.evidence) {
        (Some(check), _) => ("command", command(check)),
        (None, Some(proof)) => ("judged", format!("{} (evidence: {proof})", one_line(&criterion.text, 200))),
        (None, None) => ("judged", one_line(&criterion.text, 200)),
    };
    (&criterion.id, criterion.line, how, text)
}

pub fn command(check: &Check) -> String {
    let (own, default) = (serde_json::json!(check), serde_json::json!(Check::default()));
    let set = own.as_object().into_iter().flatten().filter(|(name, value)| **value != default[name]);
    let options = set.filter(|(name, _)| !["command", "expected_exit"].contains(&name.as_str()));
    let options: String = options.map(|(name, value)| format!(", {name}: {value}")).collect();
    format!("{} must exit {}{options}", code_span(&check.command), check.expected_exit)
}

fn scenario(scenario: &Scenario) -> (&str, Option<u32>, &str, String) {
    let title = one_line(&scenario.title, 160);
    let (how, text) = match &scenario.not_applicable {
        Some(reason) => ("N/A", format!("{title} ({})", one_line(reason, 160))),
        None if scenario.persistent => ("scenario", format!("{title} (persistent)")),
        None => ("scenario", title),
    };
    (&scenario.id, scenario.line, how, text)
}
