//! Linters and type checkers that are red on the base: which of a change's diagnostics are new.

use std::{collections::HashMap, hash::Hash};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    finding::{Effect, Finding, Layer, Severity},
    pattern,
    rule::Rule,
    shell::{self, Call},
    text::{code_span, count, one_line},
    toolchain::Toolchains,
};
use vouchsafe_formats::diagnostics::{Diagnostic, Diagnostics};
use vouchsafe_host::{error::Result, log};

use super::execution::Job;
use crate::output::pieces;

const MAX_SOURCE_BYTES: u64 = 4 << 20;
const SHOWN: usize = 20;

/// Whether the command ends in one linter, and so its diagnostics are all that it has to say. In `lint && test`, a
/// red linter would keep the tests from running.
pub fn is_linter(toolchains: &Toolchains, command: &str) -> bool {
    let mut calls = shell::calls(command);
    calls.retain(|call| !call.is_substituted && !matches!(call.program(), None | Some("tee" | "cat")));
    let only_prepares = |call: &Call| {
        matches!(call.program(), Some("cd" | "export" | "set" | "source" | "." | "nvm" | "echo"))
    };
    calls
        .split_last()
        .is_some_and(|(last, before)| lints(toolchains, last) && before.iter().all(only_prepares))
}

fn lints(toolchains: &Toolchains, call: &Call) -> bool {
    // It matches `lint`, `lint:js`, `scripts/typecheck.sh` and `stylelint`.
    let is_lint =
        pattern!(r"(?i)lint|type-?check|check[-:_]?types|\b(types|typing|vet|fmt|format|mypy|clippy|tsc)\b");
    let is_more = pattern!(r"(?i)test|spec|build");
    let is_named_so = |words: &[String]| {
        let Some(program) = words.first() else { return false };
        let starts_another = toolchains.is_script_runner(program)
            || toolchains.is_interpreter(program)
            || toolchains.recipe_files(program).is_some()
            || toolchains.runs_tests(words);
        let names = if starts_another { words } else { &words[..1] };
        names.iter().any(|name| is_lint.is_match(name)) && !names.iter().any(|name| is_more.is_match(name))
    };
    toolchains.runs_linter(&call.words) || toolchains.unwrapped(&call.words).into_iter().any(is_named_so)
}

/// Tells the user of a linter that is red before any work, unless its diagnostics will be compared.
pub fn red_on_base(job: &Job, run: &CommandRun) -> Option<Finding> {
    let toolchains = job.context.frozen.toolchains();
    let has_linter = shell::calls(&run.command).iter().any(|call| lints(toolchains, call));
    if run.passed || run.tests.is_some() || job.check.expected_exit != 0 || !has_linter {
        return None;
    }
    let is_comparable = read(job, run).is_some();
    let action = match (is_comparable, job.check.no_new_failures) {
        (true, true) => return None,
        (true, false) => "If that is not the task, accept the old diagnostics with `--no-new-failures`.",
        (false, _) => {
            "`--no-new-failures` helps only where a command runs one linter, which names files and lines."
        }
    };
    let command = code_span(&one_line(&run.command, 80));
    let message =
        format!("{} {command} already fails on the base, so the work has to fix all of it.", job.id);
    let finding = Finding::new(Layer::Deterministic, Effect::Note, Rule::LintRed, job.id, message);
    Some(finding.with_severity(Severity::Warning).with_detail(&run.excerpt).with_action(action))
}

/// The diagnostics of a run, beside those of the base.
pub struct Compared {
    old: usize,
    new: Vec<Diagnostic>,
}

/// Returns `None` unless `no_new_failures` is set and both runs are of a linter that failed in the same way.
pub fn compare(job: &Job, base: Option<&CommandRun>, now: &CommandRun) -> Result<Option<Compared>> {
    let check = job.check;
    let Some(base) = base.filter(|_| check.no_new_failures && check.required_tests.is_empty()) else {
        return Ok(None);
    };
    // A crash has a status of its own. Pylint's has one bit for each kind of message.
    if !matches!((&base.exit, &now.exit), (Exit::Code(old), Exit::Code(new)) if new & !old == 0) {
        return Ok(None);
    }
    let Some((mut old, mut new)) = read(job, base).zip(read(job, now)) else { return Ok(None) };
    // Beside errors, warnings fail a linter only if it is told so, as by `--max-warnings`.
    if !new.iter().all(Diagnostic::is_warning) && !check.command.contains("warnings") {
        old.retain(|it| !it.is_warning());
        new.retain(|it| !it.is_warning());
    }
    let total = new.len();
    let new = unmatched(with_source(job, base, old)?, with_source(job, now, new)?);
    Ok(Some(Compared { old: total - new.len(), new }))
}

/// All the diagnostics of a linter that failed. It is `None` if there are none, or if some may be missing.
fn read(job: &Job, run: &CommandRun) -> Option<Vec<Diagnostic>> {
    let toolchains = job.context.frozen.toolchains();
    if job.check.expected_exit != 0
        || run.exit.is_success()
        || run.tests.is_some()
        || !is_linter(toolchains, &run.command)
        || !log::is_whole(&run.log)
    {
        return None;
    }
    let (mut diagnostics, folder) = (Diagnostics::default(), format!("{}/", run.folder.display()));
    for output in pieces(&run.log) {
        for line in output.replace(&folder, "./").lines() {
            // Script runners print the script, which may be `eslint . && tsc`.
            let script = line.strip_prefix("> ").or(line.strip_prefix("$ ")).filter(|it| it.contains(" && "));
            if script.is_some_and(|script| !is_linter(toolchains, script)) {
                return None;
            }
            diagnostics.push(line);
        }
    }
    Some(diagnostics.finish()).filter(|found| found.iter().any(|it| !it.file.is_empty()))
}

/// A diagnostic, and the text that it is about.
type Sourced = (Diagnostic, Option<String>);

fn with_source(job: &Job, run: &CommandRun, diagnostics: Vec<Diagnostic>) -> Result<Vec<Sourced>> {
    let repo = job.context.repo;
    let (listing, mut blobs) = (repo.listing(&run.target)?, repo.blobs()?);
    let (mut sourced, mut file, mut entry, mut lines) = (Vec::new(), None, None, Vec::new());
    for mut diagnostic in diagnostics {
        if file.as_ref() != Some(&diagnostic.file) {
            // A linter that runs in a subfolder gives paths from there.
            let ending = format!("/{}", diagnostic.file);
            let below = || listing.get(listing.under("").find(|name| name.ends_with(&ending))?);
            // The base's result may come from another worktree, whose folder is then part of the path.
            let mut tails = diagnostic.file.match_indices('/').map(|(at, _)| &diagnostic.file[at + 1..]);
            entry = if diagnostic.file.starts_with('/') {
                tails.find_map(|name| listing.get(name))
            } else {
                listing.get(&diagnostic.file).or_else(below)
            };
            entry = entry.filter(|entry| entry.is_file());
            let blob = entry.as_ref().map(|entry| blobs.read(&entry.oid, MAX_SOURCE_BYTES)).transpose()?;
            let text = blob.and_then(|blob| blob.into_text()).unwrap_or_default();
            lines = text.lines().map(|line| line.trim().to_owned()).collect();
            file = Some(diagnostic.file.clone());
        }
        let source = match diagnostic.line {
            Some(line) => lines.get((line as usize).saturating_sub(1)).cloned(),
            None => entry.as_ref().map(|entry| entry.oid.to_string()),
        };
        diagnostic.file = entry.as_ref().map_or(diagnostic.file, |entry| entry.name());
        sourced.push((diagnostic, source));
    }
    Ok(sourced)
}

/// Each old diagnostic excuses one new one of its kind. Line numbers play no part.
fn unmatched(mut old: Vec<Sourced>, mut new: Vec<Sourced>) -> Vec<Diagnostic> {
    // The line is as it was, or it has moved to another file, or it was edited in its own.
    pair_off(&mut old, &mut new, |(it, source)| Some((it.kind(), it.file.clone(), source.clone()?)));
    pair_off(&mut old, &mut new, |(it, source)| Some((it.kind(), source.clone()?)));
    pair_off(&mut old, &mut new, |(it, _)| Some((it.kind(), it.file.clone())));
    new.into_iter().map(|(diagnostic, _)| diagnostic).collect()
}

/// Removes pairs that have the same key.
fn pair_off<K: Hash + Eq>(
    old: &mut Vec<Sourced>,
    new: &mut Vec<Sourced>,
    key: impl Fn(&Sourced) -> Option<K>,
) {
    let tally = |list: &[Sourced]| {
        let mut counts = HashMap::<K, usize>::new();
        list.iter().filter_map(&key).for_each(|key| *counts.entry(key).or_default() += 1);
        counts
    };
    let (in_old, in_new) = (tally(old), tally(new));
    for (list, mut partners) in [(old, in_new), (new, in_old)] {
        list.retain(|item| match key(item).and_then(|key| partners.get_mut(&key)) {
            Some(left) if *left > 0 => {
                *left -= 1;
                false
            }
            _ => true,
        });
    }
}

impl Compared {
    pub fn adds_nothing(&self) -> bool {
        self.new.is_empty()
    }

    /// The defect if there are new diagnostics, and otherwise the note on the old ones.
    pub fn finding(&self, run: &CommandRun) -> Finding {
        let (command, old) = (code_span(&run.command), count(self.old, "diagnostic"));
        let Some(first) = self.new.first() else {
            let message = format!("{command} reports {old}, as on the base, which `no_new_failures` allows.");
            return Finding::new(Layer::Deterministic, Effect::Note, Rule::OldFailures, &run.id, message)
                .with_severity(Severity::Warning);
        };
        let message =
            format!("{command} reports {} that the base lacks.", count(self.new.len(), "diagnostic"));
        let shown = |it: &Diagnostic| {
            let place = it.line.map_or(it.file.clone(), |line| format!("{}:{line}", it.file));
            format!("{place} {}", one_line(&it.message, 300)).trim().to_owned()
        };
        let key = |it: &Diagnostic| format!("{} {} {}", run.id, it.file, one_line(&it.kind(), 100));
        let listed = || self.new.iter().take(SHOWN);
        let finding =
            Finding::new(Layer::Deterministic, Effect::Rejects, Rule::CheckFailed, &run.id, message)
                .with_detail(listed().map(shown).collect::<Vec<_>>().join("\n"))
                .with_action(format!("Fix these. The {old} that the base has too may stay."));
        let finding = Finding { tests: listed().map(key).collect(), ..finding };
        if first.file.is_empty() { finding } else { finding.at(&first.file, first.line) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn sourced(file: &str, line: u32, message: &str, source: &str) -> Sourced {
        (Diagnostic { file: file.into(), line: Some(line), message: message.into() }, Some(source.into()))
    }

    #[test]
    fn a_fix_in_one_file_excuses_nothing_in_another() {
        let old = vec![sourced("a", 1, "E1 too long (90)", "x = 1")];
        assert_eq!(unmatched(old.clone(), vec![sourced("a", 7, "E1 too long (95)", "x = 22")]), []);
        assert_eq!(unmatched(old.clone(), vec![sourced("b", 7, "E1 too long (90)", "x = 1")]), []);
        assert_eq!(unmatched(old.clone(), vec![sourced("b", 1, "E1 too long (90)", "y = 1")]).len(), 1);
        assert_eq!(unmatched(old, vec![sourced("a", 1, "E2 too long (90)", "x = 1")]).len(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn moved_lines_are_old_and_each_added_one_is_new(
            old in prop::collection::vec(("[ab]", 1..9u32, "[xy]", "[pq]"), 0..8),
            added in prop::collection::vec(("[ab]", 1..9u32, "[xy]", "[pq]"), 0..3),
        ) {
            let list = |items: &[(String, u32, String, String)], shift| -> Vec<Sourced> {
                items.iter().map(|(file, line, message, source)| sourced(file, line + shift, message, source)).collect()
            };
            prop_assert_eq!(unmatched(list(&old, 0), [list(&added, 0), list(&old, 5)].concat()).len(), added.len());
        }
    }
}
