//! Finds and writes contract files, and detects the commands that a new contract starts with.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use vouchsafe_core::toolchain::{FileKind, Toolchains};
use vouchsafe_formats::detect;

use crate::{
    context::{Context, read_text},
    failure::{Failure, Result},
};

/// Contracts are written here unless the user says otherwise. No generator may change it.
pub const FOLDER: &str = ".vouchsafe/contracts";

/// Returns the contracts in a folder, by name. Any other path stands for itself.
pub fn files(context: &Context, path: &Path) -> Result<Vec<PathBuf>> {
    let Ok(entries) = std::fs::read_dir(context.folder.join(path)) else { return Ok(vec![path.to_owned()]) };
    let is_contract = |name: &std::ffi::OsString| {
        let name = name.to_string_lossy().to_lowercase();
        (name.ends_with(".md") || name.ends_with(".markdown"))
            && !name.starts_with('.')
            && name != "readme.md"
    };
    let mut files: Vec<_> = entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(is_contract)
        .map(|name| path.join(name))
        .collect();
    files.sort();
    if files.is_empty() {
        return Err(Failure::input(
            format!("{} holds no contracts", path.display()),
            "a contract is a .md file; `vouchsafe init` writes one",
        ));
    }
    Ok(files)
}

pub fn detect(root: &Path, toolchains: &Toolchains) -> detect::Commands {
    const MAX_DEPTH: usize = 4;
    let known = toolchains.clone();
    let is_the_projects = move |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_marked =
            || known.patterns(FileKind::CacheMarkers).any(|marker| entry.path().join(marker).exists());
        name != ".git" && !known.is(FileKind::Packages, &name) && !is_marked()
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).max_depth(Some(MAX_DEPTH)).filter_entry(is_the_projects);
    let files = walk.sort_by_file_name(Ord::cmp).build().flatten().filter(|entry| entry.path().is_file());
    let paths: Vec<_> =
        files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect();
    detect::commands(toolchains, &paths, &|path| read_text(&root.join(path)).ok())
}

/// Returns false, and leaves the file alone, if it exists.
pub fn create(path: &Path, text: &str) -> Result<bool> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let cannot = |error: io::Error| {
        Failure::input(
            format!("cannot write {}: {error}", path.display()),
            "check the path and its permissions",
        )
    };
    folder.map_err(cannot)?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(cannot),
    }
}
