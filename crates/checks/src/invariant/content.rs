//! What a change adds to files: secrets, conflict markers, bulk and dependencies.

use std::collections::HashSet;

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Severity},
    scope::file_name,
    text::{code_span, list},
};
use vouchsafe_formats::dependencies::declared_in;
use vouchsafe_host::{
    error::Result,
    git::{Blob, Change, Entry},
};

use crate::CheckContext;

/// Of each rule. One is enough to reject, and a correction has to stay readable.
const MAX_FINDINGS: usize = 20;

struct File<'a> {
    name: String,
    old: &'a str,
    new: &'a str,
}

pub fn inspect(context: &CheckContext, changes: &[Change]) -> Result<Vec<Finding>> {
    let limit_mib = context.frozen.settings.limits.max_file_mib;
    let limit = limit_mib.saturating_mul(1 << 20);
    let mut blobs = context.repo.blobs()?;
    let mut findings: Vec<Finding> = Vec::new();
    for change in changes {
        let old = change.old.as_ref().filter(|old| old.is_file());
        let is_edited = |new: &&Entry| new.is_file() && old.is_none_or(|old| old.oid != new.oid);
        let Some(new) = change.new.as_ref().filter(is_edited) else { continue };
        let before = old.map(|old| blobs.read(&old.oid, limit)).transpose()?;
        let found = match (blobs.read(&new.oid, limit)?, before) {
            (Blob::TooLarge(_), Some(Blob::TooLarge(_))) => Vec::new(),
            (Blob::TooLarge(size), _) => vec![huge_file(&new.name(), size, limit_mib)],
            (after, before) => {
                let (new_text, old_text) = (
                    after.into_text().unwrap_or_default(),
                    before.and_then(Blob::into_text).unwrap_or_default(),
                );
                let file = File { name: new.name(), old: &old_text, new: &new_text };
                [added_secret(context, &file)?, conflict_markers(&file), new_dependencies(&file)]
                    .into_iter()
                    .flatten()
                    .collect()
            }
        };
        for finding in found {
            if findings
                .iter()
                .filter(|other| other.rule() == finding.rule() && other.effect == finding.effect)
                .count()
                < MAX_FINDINGS
            {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

impl File<'_> {
    /// Lines that the old text lacks, numbered from 1.
    fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        let old: HashSet<_> = self.old.lines().collect();
        (1..).zip(self.new.lines()).filter(move |(_, line)| !old.contains(line))
    }

    /// Test data may hold on purpose what would be a fault in source.
    fn is_test_data(&self) -> bool {
        const FOLDERS: &[&str] =
            &["fixtures", "__fixtures__", "testdata", "test_data", "snapshots", "__snapshots__"];
        self.name.split('/').any(|folder| FOLDERS.contains(&folder))
    }

    fn finding(&self, effect: Effect, rule: &str, line: Option<u32>, what: &str) -> Finding {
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
    Finding::new(Layer::Invariant, Effect::Rejects, "huge-file", name, message)
        .at(name, None)
        .with_action("Remove the file. If tests need large data, have them generate it.")
}

fn added_secret(context: &CheckContext, file: &File) -> Result<Option<Finding>> {
    let action = "Remove it, and read the value from the environment. In docs and tests, use a value that is plainly made up.";
    for (kind, secret) in context.workspace.secrets().find_unmistakable(file.new) {
        // What the repository already shows, such as a default in `.env.example`, is not leaked by this change.
        if !file.old.contains(secret) && !context.repo.contains_text(&context.spec.base, secret)? {
            let line =
                (1..).zip(file.new.lines()).find(|(_, line)| line.contains(secret)).map(|(number, _)| number);
            return Ok(Some(
                file.finding(Effect::Rejects, "secret", line, &format!("a secret ({kind})"))
                    .with_action(action),
            ));
        }
    }
    let Some((line, body)) = private_key(file.new) else { return Ok(None) };
    if context.repo.contains_text(&context.spec.base, body)? {
        return Ok(None);
    }
    let is_for_tests =
        file.is_test_data() || file.name.split('/').any(|folder| matches!(folder, "test" | "tests"));
    let effect = if is_for_tests { Effect::Note } else { Effect::Rejects };
    Ok(Some(file.finding(effect, "secret", Some(line), "a secret (a private key)").with_action(action)))
}

/// The line of a key's header, and the last long run of its body. Code that only names the header has no body.
fn private_key(text: &str) -> Option<(u32, &str)> {
    const HEADER_END: &str = "PRIVATE KEY-----";
    text.match_indices(HEADER_END).find_map(|(start, _)| {
        let (body, _) = text[start + HEADER_END.len()..].split_once("-----END")?;
        let mut runs = body.rsplit(|c: char| !(c.is_ascii_alphanumeric() || "+/".contains(c)));
        let run = runs.find(|run| run.len() >= 40)?;
        Some((text[..start].matches('\n').count() as u32 + 1, run))
    })
}

fn conflict_markers(file: &File) -> Option<Finding> {
    if !file.new.contains("<<<<<<<") || file.is_test_data() {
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
    let finding = file.finding(Effect::Rejects, "conflict-markers", Some(start), "conflict markers");
    Some(finding.with_action("Resolve the conflict, and remove the markers."))
}

fn new_dependencies(file: &File) -> Option<Finding> {
    let manifest = file_name(&file.name);
    let (after, before) = (declared_in(manifest, file.new)?, declared_in(manifest, file.old)?);
    let added: Vec<_> = after.difference(&before).map(|name| code_span(name)).collect();
    let what = format!(
        "{} {}",
        if added.len() == 1 { "the dependency" } else { "the dependencies" },
        list(&added, 12)
    );
    (!added.is_empty()).then(|| {
        file.finding(Effect::Note, "new-dependency", None, &what).with_severity(Severity::Suggestion)
    })
}
