//! Warns of commands that cannot do what their author expects of them.

use vouchsafe_core::{contract::Contract, shell, text::code_span, toolchain::Toolchains};

use crate::error::ReadError;

pub fn command_warnings(contract: &Contract) -> Vec<ReadError> {
    let toolchains = Toolchains::bundled();
    let is_check = |words: &[String]| {
        toolchains.runs_tests(words)
            || toolchains.runs_linter(words)
            || toolchains.runs_build(words)
            || toolchains.is_script_runner(&words[0])
            || toolchains.recipe_files(&words[0]).is_some()
    };
    let mut warnings = Vec::new();
    for (criterion, check) in contract.all_checks() {
        let (id, line) = (&criterion.id, criterion.line);
        warnings.extend(blind_check(id, &check.command).map(|warning| ReadError { line, ..warning }));
        let mut cut = shell::cut_by_head(&check.command).into_iter();
        if let Some(call) = cut.find(|call| !call.words.is_empty() && is_check(&call.words)) {
            let message = format!("in {id}, `head` hides a failure of {}", code_span(&call.words.join(" ")));
            let hint = "leave the pipe out, or pipe into `tail` or `tee`, which keep the exit status";
            warnings.push(ReadError { line, ..ReadError::new(message).with_hint(hint) });
        }
    }
    warnings
}

/// The warning for a command that looks only at uncommitted work.
pub fn blind_check(id: &str, command: &str) -> Option<ReadError> {
    let call = code_span(&shell::blind_call(command)?);
    let message =
        format!("{id} cannot see the change: {call} looks at uncommitted work, and checks run on a commit");
    let hint = "compare with the base, as in `git diff --check main...HEAD`, or check all files";
    Some(ReadError::new(message).with_hint(hint))
}
