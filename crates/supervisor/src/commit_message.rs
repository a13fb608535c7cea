//! Writes the messages of commits. They leave out the held-out commands, since a later generator can read them.

use vouchsafe_core::{
    contract::Contract,
    forge::{Source, is_inert},
    pattern,
    run::RunSpec,
    subject::whole_phrase,
    text::{clip, one_line, printable},
};

/// Linters of commit messages refuse long lines.
const LINE_CHARS: usize = 72;

/// This is for the commits that are checked. It comes from the contract, never from the generator.
pub(crate) fn of(spec: &RunSpec) -> String {
    let subject = subject_of(&spec.contract).unwrap_or_else(|| "Carry out a task".into());
    with_trailers(&with_body(&subject, &spec.contract), spec, None)
}

/// Returns `None` if the task opens with no phrase that is short enough.
pub(crate) fn subject_of(contract: &Contract) -> Option<String> {
    let subject = whole_phrase(&contract.title).or_else(|| whole_phrase(&contract.objective))?;
    (contract.origin.is_none() || is_inert(&subject)).then_some(subject)
}

pub(crate) fn with_body(subject: &str, contract: &Contract) -> String {
    let mut paragraphs = vec![subject.to_owned()];
    // In a commit, the words of an issue or a comment could close other issues, or skip CI.
    if let Some(source) = contract.source() {
        paragraphs.extend(Source::issue_line(source));
        return paragraphs.join("\n\n");
    }
    let contract = contract.as_told();
    let objective = clip(printable(&contract.objective).trim(), 2000);
    if !subject.to_lowercase().contains(objective.to_lowercase().trim_end_matches('.')) {
        paragraphs.push(wrapped(&objective, ""));
    }
    let criteria =
        contract.criteria.iter().map(|it| wrapped(&format!("- {} {}", it.id, one_line(&it.text, 200)), "  "));
    let criteria: Vec<_> = criteria.collect();
    if !criteria.is_empty() {
        paragraphs.push(format!("Acceptance criteria:\n{}", criteria.join("\n")));
    }
    paragraphs.join("\n\n")
}

pub(crate) fn with_trailers(message: &str, spec: &RunSpec, signer: Option<&str>) -> String {
    let message = message.trim();
    // Git reads only the last paragraph as trailers, so ours join those that the user gave.
    let gap = if pattern!(r"\n(\n[\w-]+: .+)+$").is_match(message) { "\n" } else { "\n\n" };
    let sign_off = signer.map(|signer| format!("Signed-off-by: {signer}\n")).unwrap_or_default();
    format!(
        "{message}{gap}Vouchsafe-Run: {}\nVouchsafe-Contract: sha256:{}\n{sign_off}",
        spec.id, spec.contract_hash
    )
}

/// Breaks long lines at spaces, and starts each new line with `indent`.
fn wrapped(text: &str, indent: &str) -> String {
    let mut lines = Vec::new();
    for mut line in text.lines().map(str::to_owned) {
        while let Some((limit, _)) = line.char_indices().nth(LINE_CHARS)
            && let Some(space) = line[..limit].rfind(' ').filter(|at| !line[..*at].trim().is_empty())
        {
            let rest = line.split_off(space);
            lines.push(line);
            line = format!("{indent}{}", rest.trim_start());
        }
        lines.push(line);
    }
    lines.join("\n")
}
