//! Tells a denial that made a command fail from one that the command shrugged off.

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    contract::Check,
    inventory::Inventory,
    pattern,
    text::file_name,
};
use vouchsafe_host::{
    error::Result,
    sandbox::{self, Denial},
};

use crate::{deterministic::execution::Job, output::pieces};

/// How many of a command's last lines show how it ended.
const CLOSING_LINES: usize = 5;
const MAX_COMPLAINTS: usize = 50;
/// None of these is what a check checks, so it is safe to ask what would follow if they succeeded.
const WRITING_UTILITIES: [&str; 7] = ["touch", "mkdir", "ln", "cp", "mv", "rm", "tee"];

pub fn fatal(job: &Job, run: &CommandRun, inventory: Option<&Inventory>) -> Result<Option<FailureCause>> {
    if !matches!(run.exit, Exit::Code(code) if code != 0) {
        return Ok(None);
    }
    let confinement = job.site.surroundings().confinement;
    let failures = inventory.into_iter().flat_map(Inventory::failures);
    let messages: Vec<_> = failures.map(|test| &test.message).filter(|message| !message.is_empty()).collect();
    let denied = |denial: Denial, is_proven| FailureCause::Denied { remedy: denial.remedy(), is_proven };
    if !messages.is_empty() {
        return Ok(messages
            .iter()
            .find_map(|message| confinement.denial(message))
            .map(|it| denied(it, false)));
    }
    let Some(denial) = pieces(&run.log).filter_map(|output| confinement.denial(&output)).last() else {
        return Ok(None);
    };
    let mut complaints = complaints(run);
    let has_warnings =
        complaints.extract_if(.., |line| pattern!(r"(?i)\bwarn|Warning\b").is_match(line)).count() > 0;
    if passes_if_forgiven(job, &complaints)? {
        return Ok(Some(denied(denial, true)));
    }
    let is_error = |line: &String| pattern!(r"(?i:\b(error|fatal|panic))|Error\b|Exception\b").is_match(line);
    let carried_on = if complaints.is_empty() {
        has_warnings
    } else {
        !complaints.iter().any(is_error) && reads_the_project(job)?
    };
    Ok((!carried_on).then(|| denied(denial, false)))
}

fn complaints(run: &CommandRun) -> Vec<String> {
    let of = |output: String| {
        Vec::from_iter(output.lines().filter(|it| sandbox::complains(it)).map(str::to_owned))
    };
    pieces(&run.log).flat_map(of).take(MAX_COMPLAINTS).collect()
}

/// Runs the command again, with the utility that was denied always reporting success.
fn passes_if_forgiven(job: &Job, complaints: &[String]) -> Result<bool> {
    let complained = |name: &&str| complaints.iter().any(|line| line.starts_with(&format!("{name}: ")));
    let Some(utility) = WRITING_UTILITIES.into_iter().find(complained) else { return Ok(false) };
    let command = format!(
        r#"mkdir "$TMPDIR/forgiven"; printf '#!/bin/sh\n"%s" "$@" || :\n' "$(command -v {utility})" > "$TMPDIR/forgiven/{utility}"
           chmod +x "$TMPDIR/forgiven/{utility}"; PATH="$TMPDIR/forgiven:$PATH"; {}"#,
        job.check.command
    );
    let check = Check { command, ..job.check.clone() };
    Ok(Job { check: &check, ..*job }.again("forgiven")?.is_spotless())
}

/// `touch /a || true; check` and `touch /a && check` print the same, but only the first goes on to open the
/// project's files.
fn reads_the_project(job: &Job) -> Result<bool> {
    job.site.check_out(job.commit)?;
    let watched = Job { log: &job.log.with_extension("watched.log"), ..*job };
    let (execution, read) = job.site.files_read(job.commit, || watched.execute_once())?;
    execution?;
    let toolchains = job.context.frozen.toolchains();
    let holds_commands = |path: &String| {
        let mut recipes = toolchains.iter().flat_map(|it| it.commands.recipes.values()).flatten();
        path.ends_with(".sh")
            || toolchains.manifest(path).is_some()
            || recipes.any(|name| name == file_name(path))
    };
    Ok(!read.iter().all(holds_commands))
}

/// Whether two runs printed the same after their last denial. If not, the command went on to look at the change.
pub fn ended_alike(one: &CommandRun, other: &CommandRun) -> bool {
    let ending = |run: &CommandRun| -> Vec<String> {
        let lines = run.excerpt.lines().rev().filter(|line| !line.starts_with(sandbox::NOTE));
        let after_denial = lines.take_while(|line| !sandbox::complains(line)).take(CLOSING_LINES);
        after_denial.map(|line| line.replace(|c: char| c.is_ascii_digit(), "")).collect()
    };
    ending(one) == ending(other)
}
