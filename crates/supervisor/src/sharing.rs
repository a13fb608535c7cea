//! Prepares a run's state for what others can read: receipts and pull requests.

use vouchsafe_core::{
    contract::HELD_OUT,
    event::{Event, Resumption},
    free_text::FreeText,
    state::RunState,
    text::code_span,
};
use vouchsafe_host::{
    error::{HostError, Result},
    store::RunFolder,
};

/// Returns the state of `run` with no held-out command in it, and nothing that one printed. A later generator can
/// read the repository's notes, and a merge can copy a pull request's text into a commit.
pub(crate) fn without_held_out(run: &RunFolder, state: &RunState) -> Result<RunState> {
    let mut records = run.records()?;
    // What any revision of the contract held out stays hidden.
    let mut held_out = Vec::new();
    for record in &mut records {
        let contract = match &mut record.event {
            Event::Started(spec) => &mut spec.contract,
            Event::Resumed(Resumption { revision: Some(revision), .. }) => &mut revision.contract,
            _ => continue,
        };
        let checks = contract.all_checks().filter(|(criterion, _)| criterion.is_held_out());
        held_out.extend(checks.map(|(criterion, check)| (criterion.id.clone(), check.command.clone())));
        *contract = contract.without_held_out_commands();
    }
    if held_out.is_empty() {
        return Ok(state.clone());
    }
    let is_held_out = |id: &str| held_out.iter().any(|(own, _)| own == id);
    for record in &mut records {
        let (runs, findings) = match &mut record.event {
            Event::Baselined(baseline) => (&mut baseline.commands, &mut baseline.findings),
            Event::Checked(checked) => (&mut checked.commands, &mut checked.findings),
            Event::Reviewed(review) => (&mut review.commands, &mut review.findings),
            _ => continue,
        };
        for run in runs.iter_mut().filter(|run| is_held_out(&run.id)) {
            (run.command, run.excerpt) = (HELD_OUT.to_owned(), String::new());
        }
        for finding in findings.iter_mut().filter(|finding| is_held_out(&finding.subject)) {
            finding.detail = None;
        }
        for text in record.event.free_text() {
            for (_, command) in &held_out {
                *text = text.replace(&code_span(command), HELD_OUT);
                // A command of one word, such as `make`, is also an ordinary word.
                if command.contains([' ', '/']) {
                    *text = text.replace(command.as_str(), HELD_OUT);
                }
            }
        }
    }
    let mut shared = RunState::fold(&records).ok_or_else(|| HostError::Damaged {
        path: run.journal(),
        detail: "it has lost its first line".into(),
    })?;
    // The receipt is written just before the journal records the outcome.
    shared.outcome.clone_from(&state.outcome);
    Ok(shared)
}
