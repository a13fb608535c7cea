//! Finds and writes contract files.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use vouchsafe_core::{id::short_digest, text::slug};
use vouchsafe_formats::contract;
use vouchsafe_host::files;

use crate::{
    context::Context,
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

/// Gives a contract that has no file one, beside the runs. The same `id` or title gets the same file, and so keeps
/// its counters.
pub fn keep(context: &Context, source: &Path, text: &str) -> Result<PathBuf> {
    let contract = contract::read(text).map_err(|error| Failure::in_file(source, text, error))?.contract;
    let name = contract.id.unwrap_or(contract.title);
    let folder = context.store.repository_folder(&context.repo()?).join("piped").join(short_digest(&name));
    let file =
        folder.join(format!("{}.md", Some(slug(&name)).filter(|it| !it.is_empty()).unwrap_or("task".into())));
    files::replace(&file, text)?;
    Ok(file)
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
