//! Opens the reports that a command left. The command may have put anything in their place.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    inventory::Inventory,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::test_report::{LineReader, decoded};
use vouchsafe_host::{files, process::MAX_LINE_BYTES};

/// Changes whenever a file is written, even with the same contents.
pub type Stamp = (u64, i64, i64);

pub fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()))
}

/// The root of the checkout that a relayed call was made in.
pub fn root_of(folder: &Path) -> String {
    folder
        .ancestors()
        .find(|above| above.join(".git").exists())
        .unwrap_or(folder)
        .to_string_lossy()
        .into_owned()
}

/// A path as seen from `root`, which it need not be under.
pub fn from_root(path: &Path, root: &str) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned()
}

/// The file at `top`, or those under it, apart from git's and the installed packages'.
pub fn files_under(top: &Path, toolchains: &Toolchains) -> Vec<PathBuf> {
    // With the closing slash, a link to a folder is followed. The links under it are not.
    let start = if top.is_dir() { top.join("") } else { top.to_owned() };
    let (mut walk, mut found) = (files::walk(&start), Vec::new());
    while let Some((path, kind)) = walk.next() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !kind.is_dir() {
            found.extend(Some(path).filter(|path| kind.is_file() || path.is_file()));
        } else if path != top && (name == ".git" || toolchains.is(FileKind::Packages, &name)) {
            walk.skip_folder();
        }
    }
    found
}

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

pub fn text_of(path: &Path) -> Option<String> {
    std::io::read_to_string(decoded(open(path)?)).ok()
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
