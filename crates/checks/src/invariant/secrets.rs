//! Finds the secrets that a change adds. Every file is searched, whatever its name, size or encoding.

use std::collections::HashMap;

use vouchsafe_core::{
    encoding::decode,
    finding::{Effect, Finding, Layer, Severity},
    id::CommitId,
    rule::Rule,
    text::{code_span, list},
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_host::{
    error::Result,
    git::{Blob, Mode, Repo},
    secrets::{Secrets, private_keys},
};

const ACTION: &str = "Remove it, and read the value from the environment. In docs and tests, use a value that is plainly made up.";

/// Searches the files of one change.
pub(super) struct Search<'a> {
    repo: &'a Repo,
    base: &'a CommitId,
    secrets: &'a Secrets,
    /// Whether the base holds a text, which takes a search of all its files.
    in_base: HashMap<String, bool>,
}

/// Whether `commit` holds a secret that would reject it, and so must not leave this machine.
pub fn adds_secret(repo: &Repo, base: &CommitId, commit: &CommitId, secrets: &Secrets) -> Result<bool> {
    let (mut search, mut blobs) = (Search::new(repo, base, secrets), repo.blobs()?);
    for change in repo.changes(base, commit)? {
        let Some(new) = change.new.as_ref().filter(|new| new.is_file() || new.mode == Mode::Symlink) else {
            continue;
        };
        let old = change.old.as_ref().filter(|old| old.is_file());
        let before = old.map(|old| blobs.read(&old.oid, u64::MAX)).transpose()?;
        let finding = search.file(&new.name(), before.as_ref(), &blobs.read(&new.oid, u64::MAX)?)?;
        if finding.is_some_and(|finding| finding.effect == Effect::Rejects) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl<'a> Search<'a> {
    pub fn new(repo: &'a Repo, base: &'a CommitId, secrets: &'a Secrets) -> Self {
        Self { repo, base, secrets, in_base: HashMap::new() }
    }

    /// Returns one finding for all the secrets that the file gains.
    pub fn file(&mut self, name: &str, before: Option<&Blob>, after: &Blob) -> Result<Option<Finding>> {
        // A push sends an LFS file along with its pointer.
        let repo = self.repo;
        let with_lfs_file = |blob: &Blob| {
            let mut texts = readings(blob);
            texts.extend(repo.lfs_file(blob).iter().flat_map(readings));
            texts
        };
        let old = before.map(with_lfs_file).unwrap_or_default();
        for text in with_lfs_file(after) {
            let found = self.secrets.find_unmistakable(&text).into_iter();
            let found = found.map(|found| (found.description, found.place, Effect::Rejects));
            // Tests need private keys of their own, so a key among them is reported and rejects nothing.
            let is_for_tests = Toolchains::bundled().is(FileKind::TestData, name)
                || name.split('/').any(|folder| matches!(folder, "test" | "tests"));
            let effect = if is_for_tests { Effect::Note } else { Effect::Rejects };
            let keys = private_keys(&text).into_iter().filter_map(|mut key| key.runs.pop());
            let keys = keys.map(|place| ("a private key".to_owned(), place, effect));
            let (mut added, mut counted, mut line) = (Vec::new(), 0, 1);
            for (description, place, effect) in found.chain(keys) {
                let secret = &text[place.clone()];
                // What the repository already shows, such as a default in `.env.example`, is no new leak.
                if old.iter().any(|old| old.contains(secret)) || self.is_in_base(secret)? {
                    continue;
                }
                if place.start < counted {
                    (counted, line) = (0, 1);
                }
                line += text[counted..place.start].matches('\n').count() as u32;
                counted = place.start;
                added.push((description, line, effect));
            }
            if !added.is_empty() {
                return Ok(Some(finding(name, &added)));
            }
        }
        Ok(None)
    }

    fn is_in_base(&mut self, secret: &str) -> Result<bool> {
        if let Some(known) = self.in_base.get(secret) {
            return Ok(*known);
        }
        let is_there = self.repo.contains_text(self.base, secret)?;
        self.in_base.insert(secret.to_owned(), is_there);
        Ok(is_there)
    }
}

/// The file as text. If it has NULs or a mark of UTF-16, its ASCII bytes alone are a second reading, in which a
/// key shows whatever the encoding really is.
fn readings(blob: &Blob) -> Vec<String> {
    let Blob::Bytes(bytes) = blob else { return Vec::new() };
    let text = decode(bytes).text.into_owned();
    if text.as_bytes() == bytes && !bytes.contains(&0) {
        return vec![text];
    }
    let bare = bytes
        .iter()
        .filter(|byte| **byte != 0)
        .map(|byte| if byte.is_ascii() { char::from(*byte) } else { ' ' });
    vec![text, bare.collect()]
}

fn finding(name: &str, added: &[(String, u32, Effect)]) -> Finding {
    let (description, line, effect) = &added[0];
    let message = format!("{} adds a secret ({description}) at line {line}.", code_span(name));
    let mut others: Vec<_> = added.iter().map(|(what, line, _)| format!("{what} at line {line}")).collect();
    others.dedup();
    let mut finding = Finding::new(Layer::Invariant, *effect, Rule::Secret, name, message);
    if others.len() > 1 {
        finding = finding.with_detail(format!("It also adds {}.", list(&others[1..], 100)));
    }
    if *effect == Effect::Note {
        finding = finding.with_severity(Severity::Warning);
    }
    finding.at(name, Some(*line)).with_action(ACTION)
}
