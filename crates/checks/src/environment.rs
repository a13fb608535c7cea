//! Sets a site up, and finds the programs that it lacks before any command runs.

use std::path::Path;

use vouchsafe_core::{
    command::CommandRun,
    finding::{Effect, Finding, Layer},
    id::CommitId,
    rule::Rule,
    shell::{self, Then},
    text::code_span,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_host::{error::Result, process::find_program, site::Site};

use crate::{context::CheckContext, output::with_excerpt};

/// After one of these, a line may look its programs up elsewhere.
const CHANGES_THE_SHELL: [&str; 7] = [".", "source", "export", "eval", "cd", "pushd", "nvm"];
/// A command with one of these words may install the programs that follow it.
const INSTALLS: [&str; 4] = ["install", "ci", "sync", "venv"];

/// Sets a site up for the commit that it holds, and returns the command that failed, if one did.
pub fn set_up(
    context: &CheckContext,
    site: &Site,
    commit: &CommitId,
    logs: &Path,
) -> Result<Option<CommandRun>> {
    Ok(site.set_up(commit, logs, context.cancel)?.pop().filter(|run| !run.passed).map(with_excerpt))
}

pub fn failed_setup(run: &CommandRun) -> Finding {
    let message =
        format!("Set-up failed before any change was made: {} {}.", code_span(&run.command), run.exit);
    Finding::new(Layer::Deterministic, Effect::Unavailable, Rule::SetupFailed, "setup", message).with_detail(&run.excerpt).with_action(
        "Make `setup` work in a fresh clone. Ignored files that it needs go in `[project] copy`, and tokens in `[project] env`. What lies beside your checkout needs its absolute path.",
    )
}

pub(crate) fn missing(criterion: &str, program: &str) -> Finding {
    let message =
        format!("{criterion} needs {}, which is not installed in a fresh checkout.", code_span(program));
    let action = "Install it, or add the command that installs it to `setup`, which `vouchsafe init` detects. \
        Your virtual environment, ignored files, aliases and shell functions are not inherited.";
    Finding::new(Layer::Deterministic, Effect::Unavailable, Rule::MissingProgram, criterion, message)
        .with_action(action)
}

pub(crate) fn bad_syntax(criterion: &str, error: &str) -> Finding {
    let message = format!("The shell refuses the command of {criterion}.");
    Finding::new(Layer::Deterministic, Effect::Unavailable, Rule::ShellSyntax, criterion, message)
        .with_detail(error)
        .with_action("Correct the command, then start the run again. It runs by `bash -c`, or by `sh -c` where there is no bash.")
}

/// The contract's commands that the shell cannot parse, and the programs that they name and a site that is set up
/// lacks. It runs none of the commands.
pub fn preflight(context: &CheckContext, site: &Site) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (criterion, check) in
        context.frozen.contract.all_checks().filter(|(_, check)| check.expected_exit != 127)
    {
        if let Some(error) = site.syntax_error(&check.command, context.cancel) {
            findings.push(bad_syntax(&criterion.id, &error));
            continue;
        }
        for words in certain_calls(&check.command) {
            if let Some(program) =
                lacking(context, site, &words)?.filter(|program| !is_promised(context, program))
            {
                findings.push(missing(&criterion.id, program));
                break;
            }
        }
    }
    Ok(findings)
}

/// The task may be to add this very program, which set-up then installs.
pub(crate) fn is_promised(context: &CheckContext, program: &str) -> bool {
    let mut words =
        context.frozen.contract.objective.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c)));
    !context.frozen.setup().is_empty() && words.any(|word| word == program)
}

/// Whether a machine or set-up provides this program. Any other relative path is a file of the project's own, which
/// the task may be to write.
pub(crate) fn is_installed_kind(toolchains: &Toolchains, program: &str) -> bool {
    !program.contains('/')
        || Path::new(program).is_absolute()
        || [FileKind::Packages, FileKind::Caches].into_iter().any(|kind| toolchains.is_within(kind, program))
}

fn lacking<'a>(context: &CheckContext, site: &Site, words: &'a [String]) -> Result<Option<&'a str>> {
    let (program, toolchains) = (&words[0], context.frozen.toolchains());
    let succeeds = |probe: &[&str]| -> Result<bool> {
        let Ok(command) = shlex::try_join(probe.iter().copied()) else { return Ok(true) };
        Ok(site
            .run("probe", &command, &context.spec.base, &site.temp().join("probe.log"), context.cancel)?
            .passed)
    };
    if !is_installed_kind(toolchains, program) {
        return Ok(None);
    }
    if find_program(program, site.surroundings().var("PATH")).is_none()
        && !succeeds(&["command", "-v", program])?
    {
        return Ok(Some(program));
    }
    match words {
        [_, flag, module, ..]
            if program.starts_with("python") && flag == "-m" && toolchains.is_known_program(module) =>
        {
            let look = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
            Ok((!succeeds(&[program, "-c", look, module])?).then_some(module))
        }
        _ => Ok(None),
    }
}

/// The simple commands of a shell line that are sure to need their program, each as its words.
/// It stops where the line could install a program, change where they are looked up, or do without one.
pub(crate) fn certain_calls(command: &str) -> Vec<Vec<String>> {
    let calls = shell::calls(command);
    let mut certain = Vec::new();
    if calls.iter().any(|call| call.then == Then::Or) {
        return certain;
    }
    let is_plain = |program: &str| {
        !program.is_empty()
            && program.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
            && !CHANGES_THE_SHELL.contains(&program)
    };
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| !call.is_substituted) {
        let may_fail = at + 1 < calls.len() && !matches!(call.then, Then::And | Then::Pipe);
        let sets_path = call.assignments.iter().any(|assignment| assignment.starts_with("PATH="));
        if may_fail || sets_path || !call.keywords.is_empty() || !call.program().is_some_and(is_plain) {
            break;
        }
        certain.push(call.words.clone());
        if call.words.iter().any(|word| INSTALLS.contains(&word.as_str())) {
            break;
        }
    }
    certain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_programs_that_are_surely_needed_are_probed() {
        for (command, programs) in [
            ("CI=1 cargo build && cargo test | tee out", vec!["cargo", "cargo", "tee"]),
            ("pip install x && x", vec!["pip"]),
            (". env/bin/activate && pytest", vec![]),
            ("PATH=bin:$PATH tool", vec![]),
            ("nextest run || cargo test", vec![]),
            ("optional --flag; tool", vec![]),
            ("a>out&&b \"$(c)\"", vec!["a", "b"]),
            ("f() { true; }; f", vec![]),
            ("! grep -q x file", vec![]),
        ] {
            assert_eq!(
                certain_calls(command).iter().map(|words| &words[0]).collect::<Vec<_>>(),
                programs,
                "{command}"
            );
        }
    }
}
