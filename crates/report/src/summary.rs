//! Writes the last lines of a run, for the terminal.

use vouchsafe_core::{state::RunState, text::one_line};

use crate::{
    Extras,
    document::flat,
    view::{View, is_expectation},
};

const MAX_STEPS: usize = 3;
const MAX_EXPECTATIONS: usize = 3;

/// Returns plain lines, of which the first opens with the verdict.
pub fn summary(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    let advice = view.advice();
    let mut lines = vec![format!("{}: {}", view.label(), view.title()), format!("  {}", flat(&advice.why))];
    let mut field =
        |name: &str, value: &str| lines.push(format!("  {name:<8}{}", value.replace('\n', "\n          ")));
    if let Some(strength) = view.strength() {
        field("Proof", &strength);
    }
    let chief = view.chief_finding();
    let expectations = view.findings(|finding| is_expectation(finding) && Some(finding) != chief);
    for finding in expectations.iter().take(MAX_EXPECTATIONS) {
        field("Note", &one_line(&finding.message, 200));
    }
    for caution in view.cautions() {
        field("Note", &caution);
    }
    for message in view.unread_messages() {
        field("Unread", &message);
    }
    if let Some(output) = view.error_output() {
        field("Error", &output);
    }
    if let Some(action) = chief.filter(|finding| !finding.effect.is_defect()).and_then(|f| f.action.as_ref())
    {
        field("Fix", &flat(action));
    }
    if let Some(decision) = &advice.decision {
        field("Decide", decision);
    }
    if let Some(branch) = view.branch() {
        field("Branch", &flat(branch));
    }
    if let Some(pull_request) = &extras.pull_request {
        field("PR", &pull_request.to_string());
    }
    field("Spent", &view.budget());
    for (index, next_step) in advice.next_steps.iter().take(MAX_STEPS).enumerate() {
        field(if index == 0 { "Next" } else { "" }, &format!("{}: {}", next_step.purpose, next_step.command));
    }
    if !extras.report_path.as_os_str().is_empty() {
        field("Report", &flat(&extras.report_path.to_string_lossy()));
    }
    lines.join("\n") + "\n"
}
