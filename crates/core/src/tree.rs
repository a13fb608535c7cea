//! Describes the files of a commit, and how two commits differ.

use std::{borrow::Cow, path::PathBuf, sync::OnceLock};

use crate::{id::BlobId, toolchain::Toolchains};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

/// An entry is one file in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    pub mode: Mode,
    pub oid: BlobId,
}

impl Entry {
    /// Returns the path as text, for matching and for messages.
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }
}

/// At least one side is there. The paths differ in a rename.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.new.iter().chain(&self.old)
    }

    /// Returns the new path, or the old one of a deleted file.
    pub fn name(&self) -> String {
        self.entries().next().map(Entry::name).unwrap_or_default()
    }
}

/// Lists every file of a commit, packed so that a large repository costs little memory.
#[derive(Debug, Default)]
pub struct Listing {
    /// This holds each file's object id, followed by its name.
    text: String,
    /// They are sorted by name.
    files: Vec<Packed>,
    /// These have names that are not UTF-8, and so are not exact in `text`.
    odd: Vec<Entry>,
    /// Each cycle asks for these, and finding them tries every name.
    runner_files: OnceLock<(Toolchains, Vec<String>)>,
}

#[derive(Clone, Copy, Debug)]
struct Packed {
    start: usize,
    name_length: u32,
    oid_length: u8,
    mode: Mode,
}

impl Listing {
    pub fn of(entries: impl Iterator<Item = Entry>) -> Self {
        let (mut listing, mut files) = (Self::default(), Vec::new());
        for entry in entries {
            let (name, oid) = (entry.name(), entry.oid.as_str());
            let (name_length, oid_length) = (name.len() as u32, oid.len() as u8);
            files.push(Packed { start: listing.text.len(), name_length, oid_length, mode: entry.mode });
            listing.text.extend([oid, &name]);
            listing.odd.extend(entry.path.to_str().is_none().then_some(entry));
        }
        files.sort_by_key(|file| listing.name(file));
        Self { files, ..listing }
    }

    fn name(&self, file: &Packed) -> &str {
        &self.text[file.start + usize::from(file.oid_length)..][..file.name_length as usize]
    }

    pub fn get(&self, name: &str) -> Option<Entry> {
        let file = self.files[self.files.binary_search_by_key(&name, |file| self.name(file)).ok()?];
        let oid = BlobId::new(&self.text[file.start..][..file.oid_length.into()]);
        let odd = self.odd.iter().find(|odd| odd.name() == name).cloned();
        Some(odd.unwrap_or(Entry { path: name.into(), mode: file.mode, oid }))
    }

    /// Returns the files that can tell a test runner what to load.
    pub fn runner_files(&self, toolchains: &Toolchains) -> Cow<'_, [String]> {
        let find =
            || self.under("").filter(|path| toolchains.steers_runner(path)).map(str::to_owned).collect();
        let (asked_by, found) = self.runner_files.get_or_init(|| (toolchains.clone(), find()));
        if asked_by == toolchains { found.into() } else { find().into() }
    }

    /// Returns the names that begin with `prefix`, in order.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.files.partition_point(|file| self.name(file) < prefix);
        self.files[from..].iter().map(|file| self.name(file)).take_while(move |name| name.starts_with(prefix))
    }
}
