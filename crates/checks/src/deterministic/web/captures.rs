//! Screenshots, traces and console errors, moved out of the worktree before its next checkout removes them.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    contract::Contract,
    inventory::Inventory,
    text::slug,
    web::{Capture, CaptureKind, Contact},
};
use vouchsafe_formats::trace::{self, Trace};
use vouchsafe_host::{error::Result, files, secrets::Secrets, site::Site};

use super::naming::scenarios_of;

/// How many tests that are not named after a scenario keep their files. Failures come first.
const MAX_OTHER_TESTS: usize = 20;
const MAX_FILES_OF_A_TEST: usize = 8;
const MAX_FILE_BYTES: u64 = 200 << 20;

/// Where the attachments of the check with this log are kept.
pub fn folder(check_log: &Path) -> PathBuf {
    check_log.with_extension("files")
}

/// Copies the tests' attachments into `folder`, and points the inventory at the copies.
pub fn keep(inventory: &mut Inventory, contract: &Contract, site: &Site, folder: &Path) -> Result<()> {
    files::remove(folder)?;
    // A report can name any path, and what is kept here ends up in reports and prompts.
    let homes: Vec<_> =
        [site.root(), site.temp()].iter().filter_map(|home| home.canonicalize().ok()).collect();
    let is_its_own = |path: &PathBuf| {
        homes.iter().any(|home| path.starts_with(home))
            && path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_FILE_BYTES)
    };
    let mut tests: Vec<_> = inventory.tests.iter_mut().filter(|test| !test.attachments.is_empty()).collect();
    tests.sort_by_key(|test| !test.outcome.is_failure());
    let mut others = 0;
    for (number, test) in (1..).zip(tests) {
        let mut originals = std::mem::take(&mut test.attachments);
        if scenarios_of(test, contract).is_empty() {
            others += 1;
            if others > MAX_OTHER_TESTS {
                continue;
            }
        }
        originals.sort_by_key(|path| !is_trace(path));
        let own = originals.iter().filter_map(|path| path.canonicalize().ok()).filter(is_its_own);
        for (index, original) in (1..).zip(own.take(MAX_FILES_OF_A_TEST)) {
            let copy = folder.join(format!("{number}-{}-{index}", slug(test.name())));
            let copy = copy.with_extension(original.extension().unwrap_or_default());
            files::copy(&original, &copy)?;
            test.attachments.push(copy);
        }
    }
    Ok(())
}

fn is_trace(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zip")
}

/// Reads the trace among `attachments`. With no screenshot among them, its last frame is written as one.
pub fn of(
    attachments: &[PathBuf],
    subject: &str,
    secrets: &Secrets,
) -> Result<(Option<Trace>, Vec<Capture>)> {
    let archive = attachments.iter().find(|path| is_trace(path));
    let trace = archive.and_then(|path| trace::read(BufReader::new(File::open(path).ok()?)).ok());
    let mut found: Vec<_> = attachments
        .iter()
        .filter(|path| !is_trace(path))
        .map(|path| (CaptureKind::Screenshot, path.clone()))
        .collect();
    if let Some((archive, trace)) = archive.zip(trace.as_ref()) {
        if let Some((picture, ending)) = trace.last_frame.as_ref().filter(|_| found.is_empty()) {
            files::write(&archive.with_extension(ending), picture)?;
            found.push((CaptureKind::Screenshot, archive.with_extension(ending)));
        }
        found.push((CaptureKind::Trace, archive.clone()));
        if !trace.errors.is_empty() {
            let path = archive.with_extension("console.txt");
            files::write(&path, secrets.redact(&trace.errors.join("\n")).as_bytes())?;
            found.push((CaptureKind::ConsoleErrors, path));
        }
    }
    let (contact, measured) =
        trace.as_ref().map_or((Contact::Rendered, false), |trace| (trace.contact(), trace.measured));
    let capture = |(kind, path)| Capture {
        kind,
        path,
        subject: subject.to_owned(),
        contact,
        measured,
        check: String::new(),
    };
    Ok((trace, found.into_iter().map(capture).collect()))
}
