//! Reads the reports that the probes left.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use vouchsafe_core::inventory::{Inventory, Runner};
use vouchsafe_formats::test_report::{LineReader, events::Events, junit, merge, playwright};
use vouchsafe_host::{process::MAX_LINE_BYTES, secrets::Secrets};

use super::{probes::PYTEST_FALLBACK, relay};

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Only a regular file: a pipe in its place would never end.
pub fn open(path: &Path) -> Option<BufReader<File>> {
    path.is_file().then(|| File::open(path).ok()).flatten().map(BufReader::new)
}

pub fn read_lines(mut input: impl BufRead, mut reader: Box<dyn LineReader>) -> Option<Inventory> {
    let mut line = Vec::new();
    while input
        .by_ref()
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut line)
        .is_ok_and(|length| length > 0)
    {
        reader.line(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']));
        line.clear();
    }
    reader.finish()
}

pub fn reports(folder: &Path, root: &Path) -> Vec<Inventory> {
    let root = root.to_string_lossy();
    let read = |path: &PathBuf| match path.extension()?.to_str()? {
        "events" => read_lines(open(path)?, Box::new(Events::new(&root))),
        "playwright" => Some(playwright::read(open(path)?, &root)),
        relay::EXTENSION => serde_json::from_reader(open(path)?).ok(),
        _ if path.ends_with(PYTEST_FALLBACK) => Some(junit::read(open(path)?, Runner::Pytest, &root)),
        _ => None,
    };
    files_in(folder).iter().filter_map(read).collect()
}

/// The modules that the Python probe could not take from the checkout.
pub fn foreign_imports(folder: &Path) -> Vec<String> {
    let lists =
        files_in(folder).into_iter().filter(|path| path.extension().is_some_and(|end| end == "foreign"));
    lists
        .filter_map(|path| open(&path))
        .flat_map(|list| list.lines().map_while(Result::ok).take(20))
        .collect()
}

pub fn merged(reports: Vec<Inventory>, foreign_imports: Vec<String>, secrets: &Secrets) -> Inventory {
    let mut inventory =
        merge(reports.into_iter().chain([Inventory { foreign_imports, ..Inventory::default() }]));
    let texts = inventory.tests.iter_mut().flat_map(|test| [&mut test.id, &mut test.message]);
    for text in texts.chain(&mut inventory.gaps).filter(|text| !text.is_empty()) {
        if let Cow::Owned(masked) = secrets.redact(text) {
            *text = masked;
        }
    }
    inventory
}
