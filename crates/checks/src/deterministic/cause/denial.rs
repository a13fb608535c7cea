//! Tells a denial that made a command fail from one that the command shrugged off.

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    inventory::Inventory,
    pattern,
    text::file_name,
};
use vouchsafe_host::{error::Result, sandbox};

use crate::{deterministic::execution::Job, output::pieces};

/// How many of a command's last lines show how it ended.
const CLOSING_LINES: usize = 5;

pub fn fatal(job: &Job, run: &CommandRun, inventory: Option<&Inventory>) -> Result<Option<FailureCause>> {
    if !matches!(run.exit, Exit::Code(code) if code != 0) {
        return Ok(None);
    }
    let confinement = job.site.surroundings().confinement;
    let failures = inventory.into_iter().flat_map(Inventory::failures);
    let messages: Vec<_> = failures.map(|test| &test.message).filter(|message| !message.is_empty()).collect();
    let denial = if messages.is_empty() {
        match pieces(&run.log).filter_map(|output| confinement.denial(&output)).last() {
            Some(denial) if !carried_on(job, run)? => Some(denial),
            _ => None,
        }
    } else {
        messages.iter().find_map(|message| confinement.denial(message))
    };
    Ok(denial.map(|denial| FailureCause::Denied { remedy: denial.remedy() }))
}

fn carried_on(job: &Job, run: &CommandRun) -> Result<bool> {
    let (mut has_warning, mut has_remark) = (false, false);
    for output in pieces(&run.log) {
        for line in output.lines().filter(|line| sandbox::complains(line)) {
            if pattern!(r"(?i)\bwarn|Warning\b").is_match(line) {
                has_warning = true;
            } else if pattern!(r"(?i:\b(error|fatal|panic))|Error\b|Exception\b").is_match(line) {
                return Ok(false);
            } else {
                has_remark = true;
            }
        }
    }
    if has_remark { reads_the_project(job) } else { Ok(has_warning) }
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
