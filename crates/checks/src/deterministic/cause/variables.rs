//! Finds a variable that a command needs, that the user has, and that checks do not get.
//!
//! The command runs again with a placeholder in the variable, and never with its value.

use std::collections::BTreeSet;

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    contract::Check,
    inventory::{Inventory, TestOutcome},
    pattern,
};
use vouchsafe_host::error::Result;

use crate::{
    deterministic::{
        execution::{Execution, Job},
        linting::is_linter,
    },
    output::{pieces, with_excerpt},
};

const PLACEHOLDER: &str = "placeholder-for-a-withheld-variable";
/// A command that names no variable is tried again only if it failed this soon.
const QUICK_FAILURE_MS: u64 = 30_000;
const CLOSING_LINES: usize = 3;

#[derive(Clone, Copy)]
struct Attempt<'a> {
    run: &'a CommandRun,
    tests: Option<&'a Inventory>,
}

pub fn withheld(job: &Job, run: &CommandRun, tests: Option<&Inventory>) -> Result<Option<FailureCause>> {
    let (withheld, first) = (job.site.withheld(), Attempt { run, tests });
    let names = suspects(job, first, withheld.keys().map(String::as_str).collect())?;
    if names.is_empty() {
        return Ok(None);
    }
    (job.context.announce)(&format!("trying {} with placeholders in {}", job.id, names.join(", ")));
    let exports: String = names.iter().map(|name| format!("export {name}={PLACEHOLDER}; ")).collect();
    let check = Check { command: exports + &job.check.command, ..job.check.clone() };
    let again = |job: &Job, label: &str| -> Result<Execution> {
        let mut execution = job.again(label)?;
        execution.run = with_excerpt(execution.run);
        Ok(execution)
    };
    let helped = again(&Job { check: &check, ..*job }, "placeholders")?;
    let helped = Attempt { run: &helped.run, tests: helped.count.inventory() };
    if !got_further(first, helped, &names) {
        return Ok(None);
    }
    // A flaky command could have got further by chance.
    let control = again(job, "control")?;
    if !got_further(Attempt { run: &control.run, tests: control.count.inventory() }, helped, &names) {
        return Ok(None);
    }
    let file = names.iter().find_map(|name| withheld[name].clone());
    Ok(Some(FailureCause::Withheld { names, file }))
}

/// The variables that the failure names, or else, if it is no linter's and no test passed, those that the project's files do.
fn suspects(job: &Job, failed: Attempt, withheld: Vec<&str>) -> Result<Vec<String>> {
    let run = failed.run;
    if withheld.is_empty() || !matches!(run.exit, Exit::Code(_)) {
        return Ok(Vec::new());
    }
    let said = failed.complaints().join("\n");
    let is_named = |name: &&&str| mentions(&said, name) || mentions(&run.command, name);
    let mut suspects: Vec<_> = withheld.iter().filter(is_named).map(|name| name.to_string()).collect();
    if suspects.is_empty()
        && !is_linter(job.context.frozen.toolchains(), &run.command)
        && run.duration_ms < QUICK_FAILURE_MS
        && run.tests.as_ref().is_none_or(|tests| tests.passed == 0)
    {
        let mut found = job.context.repo.lines_with(job.commit, &withheld)?;
        found.retain(|path, _| !path.ends_with(".md") && !path.starts_with(".github/"));
        let is_used = |name: &&&str| found.values().flatten().any(|line| mentions(line, name));
        suspects = withheld.iter().filter(is_used).map(|name| name.to_string()).collect();
    }
    Ok(suspects)
}

/// Some libraries name `SECRET_KEY` as `secret_key`. A name such as `PORT` would then be an ordinary word.
fn mentions(text: &str, name: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word == name || name.contains('_') && word.eq_ignore_ascii_case(name))
}

fn got_further(before: Attempt, after: Attempt, names: &[String]) -> bool {
    if before.is_green() {
        return false;
    }
    let failed = before.failures();
    let mut passed =
        after.tests.iter().flat_map(|it| &it.tests).filter(|test| test.outcome == TestOutcome::Passed);
    let (earlier, now) =
        (before.run.tests.clone().unwrap_or_default(), after.run.tests.clone().unwrap_or_default());
    if after.is_green()
        || passed.any(|test| failed.contains(&test.id))
        || earlier.passed + earlier.failed + earlier.skipped == 0 && now.passed + now.failed > 0
    {
        return true;
    }
    // A message that merely goes away may have been a remark. One that gives way to another failure was the cause.
    let fails_otherwise = || {
        let plain = |line: &str| line.trim().replace(|c: char| c.is_ascii_digit(), "");
        let mut closing: BTreeSet<_> =
            after.run.excerpt.lines().rev().take(CLOSING_LINES).map(plain).collect();
        let folder = format!("{}/", before.run.folder.display());
        for output in pieces(&before.run.log) {
            output.lines().for_each(|line| _ = closing.remove(&plain(&line.replace(&folder, ""))));
        }
        !failed.is_empty() || before.run.exit != after.run.exit || !closing.is_empty()
    };
    names.iter().any(|name| before.misses(name) && !after.misses(name)) && fails_otherwise()
}

impl<'a> Attempt<'a> {
    fn failures(self) -> BTreeSet<&'a String> {
        self.tests.into_iter().flat_map(Inventory::failures).map(|test| &test.id).collect()
    }

    fn is_green(self) -> bool {
        self.run.exit == Exit::Code(0) && self.failures().is_empty()
    }

    /// What the failing tests said, or else the command.
    fn complaints(self) -> Vec<&'a str> {
        let failures = self.tests.into_iter().flat_map(Inventory::failures);
        let lines: Vec<_> = failures.flat_map(|test| test.message.lines()).collect();
        if lines.is_empty() { self.run.excerpt.lines().collect() } else { lines }
    }

    /// Whether it says that the variable is missing.
    fn misses(self, name: &str) -> bool {
        let is_missing = pattern!(
            r"(?i)KeyError|not (set|found|defined)|un(set|bound|defined)|missing|required|must|empty"
        );
        let is_remark = pattern!(r"(?i)warn|skip|optional");
        let mut lines = self.complaints().into_iter();
        lines.any(|line| mentions(line, name) && is_missing.is_match(line) && !is_remark.is_match(line))
    }
}
