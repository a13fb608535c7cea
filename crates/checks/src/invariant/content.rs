//! Checks what a change adds to files: secrets, conflict markers, bulk and dependencies.

use std::collections::HashSet;

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Severity},
    grouping::grouped,
    rule::Rule,
    text::{code_span, list},
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::dependencies::declared_in;
use vouchsafe_host::{
    error::Result,
    git::{Blob, Change, Mode},
};

use super::secrets::Search;
use crate::CheckContext;

struct File<'a> {
    name: String,
    old: &'a str,
    new: &'a str,
    toolchains: &'a Toolchains,
}

pub fn inspect(context: &CheckContext, changes: &[Change]) -> Result<Vec<Finding>> {
    let limit_mib = context.frozen.settings.limits.max_file_mib;
    let limit = limit_mib.saturating_mul(1 << 20);
    let mut blobs = context.repo.blobs()?;
    let mut search = Search::new(context.repo, &context.spec.base, context.workspace.secrets());
    let mut findings = Vec::new();
    for change in changes {
        let old = change.old.as_ref().filter(|old| old.is_file());
        let Some(new) = change.new.as_ref().filter(|new| new.is_file() || new.mode == Mode::Symlink) else {
            continue;
        };
        if old.is_some_and(|old| old.oid == new.oid) {
            continue;
        }
        let mut before = old.map(|old| blobs.read(&old.oid, limit)).transpose()?;
        let mut after = blobs.read(&new.oid, limit)?;
        if let Blob::TooLarge(size) = after {
            let (Some(old), Some(Blob::TooLarge(old_size))) = (old, &before) else {
                findings.push(huge_file(&new.name(), size, limit_mib));
                continue;
            };
            // A file that was huge already may grow, but within reason, since it is read whole.
            if size > old_size.saturating_mul(2) {
                findings.push(huge_file(&new.name(), size, limit_mib));
                continue;
            }
            (before, after) = (Some(blobs.read(&old.oid, u64::MAX)?), blobs.read(&new.oid, u64::MAX)?);
        }
        findings.extend(search.file(&new.name(), before.as_ref(), &after)?);
        let (old_text, new_text) = (before.and_then(Blob::into_text), after.into_text());
        let (old, new_text) = (old_text.as_deref().unwrap_or(""), new_text.unwrap_or_default());
        let file = File { name: new.name(), old, new: &new_text, toolchains: context.frozen.toolchains() };
        findings.extend(conflict_markers(&file));
        findings.extend(new_dependencies(&file));
    }
    Ok(grouped(findings))
}

impl File<'_> {
    /// Returns the lines that the old text lacks, numbered from 1.
    fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        let old: HashSet<_> = self.old.lines().collect();
        (1..).zip(self.new.lines()).filter(move |(_, line)| !old.contains(line))
    }

    /// Test data may hold on purpose what would be a fault in source.
    fn is_test_data(&self) -> bool {
        self.toolchains.is(FileKind::TestData, &self.name)
    }

    fn finding(&self, effect: Effect, rule: Rule, line: Option<u32>, what: &str) -> Finding {
        let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
        let finding = Finding::new(
            Layer::Invariant,
            effect,
            rule,
            &self.name,
            format!("{} adds {what}{place}.", code_span(&self.name)),
        );
        let severity = if effect == Effect::Note { Severity::Warning } else { finding.severity };
        finding.at(&self.name, line).with_severity(severity)
    }
}

fn huge_file(name: &str, size: u64, limit_mib: u64) -> Finding {
    let message = format!(
        "{} is {} MiB, over the limit of {limit_mib} (`max_file_mib`).",
        code_span(name),
        size.div_ceil(1 << 20)
    );
    Finding::new(Layer::Invariant, Effect::Rejects, Rule::HugeFile, name, message)
        .at(name, None)
        .with_action("Remove the file. If tests need large data, have them generate it.")
}

fn conflict_markers(file: &File) -> Option<Finding> {
    if !file.new.contains("<<<<<<<") {
        return None;
    }
    let is_marker = |line: &str, marker: &str| {
        line.strip_prefix(marker).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    // A page about merging shows the markers in a code block.
    let is_quoted = |number: u32| {
        let above = file.new.lines().take(number as usize);
        file.name.ends_with(".md")
            && above.filter(|line| line.starts_with("```") || line.starts_with("~~~")).count() % 2 == 1
    };
    let (start, _) =
        file.added_lines().find(|(number, line)| is_marker(line, "<<<<<<<") && !is_quoted(*number))?;
    file.new.lines().skip(start as usize).find(|line| is_marker(line, ">>>>>>>"))?;
    let effect = if file.is_test_data() { Effect::Note } else { Effect::Rejects };
    let finding = file.finding(effect, Rule::ConflictMarkers, Some(start), "conflict markers");
    Some(finding.with_action("Resolve the conflict, and remove the markers."))
}

fn new_dependencies(file: &File) -> Option<Finding> {
    let format = file.toolchains.manifest(&file.name)?.format;
    let (after, before) = (declared_in(format, file.new), declared_in(format, file.old));
    let added: Vec<_> = after.difference(&before).map(|name| code_span(name)).collect();
    let what = format!(
        "{} {}",
        if added.len() == 1 { "the dependency" } else { "the dependencies" },
        list(&added, 100)
    );
    if added.is_empty() {
        return None;
    }
    Some(file.finding(Effect::Note, Rule::NewDependency, None, &what).with_severity(Severity::Suggestion))
}
