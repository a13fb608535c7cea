//! Opens the reports that a command left. The command may have put anything in their place.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use vouchsafe_core::inventory::Inventory;
use vouchsafe_formats::test_report::LineReader;
use vouchsafe_host::{files, process::MAX_LINE_BYTES};

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = files::entries(folder);
    files.sort();
    files
}

/// It opens only a regular file, since a pipe would never end.
pub fn open(path: &Path) -> Option<BufReader<File>> {
    if !path.is_file() {
        return None;
    }
    File::open(path).ok().map(BufReader::new)
}

pub fn read_lines(mut input: impl BufRead, mut reader: Box<dyn LineReader>) -> Option<Inventory> {
    let mut line = Vec::new();
    while input
        .by_ref()
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut line)
        .is_ok_and(|length| length > 0)
    {
        reader.line(without_ending(&String::from_utf8_lossy(&line)));
        line.clear();
    }
    reader.finish()
}

pub fn without_ending(line: &str) -> &str {
    line.trim_end_matches(['\n', '\r'])
}
