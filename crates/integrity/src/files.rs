//! The files of several commits, read and parsed at most once each.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use vouchsafe_core::{
    id::{Oid, digest},
    scope::file_name,
    tree::{Change, Entry, Listing},
};

use crate::ports::{Error, Files, Result, Variant};
pub use crate::syntax::folder;
use crate::syntax::{
    Language, MAX_SOURCE_BYTES, Source,
    units::{Unit, units},
};

type Units = Vec<Rc<Unit>>;

pub struct Library<'a> {
    pub repo: &'a dyn Files,
    /// The texts that were made here, which the repository does not hold.
    made: RefCell<HashMap<Oid, Rc<str>>>,
    texts: RefCell<HashMap<Oid, Option<Rc<str>>>>,
    units: RefCell<HashMap<(String, Oid), Units>>,
    failure: RefCell<Option<Error>>,
}

impl<'a> Library<'a> {
    pub fn new(repo: &'a dyn Files) -> Self {
        Self {
            repo,
            made: RefCell::default(),
            texts: RefCell::default(),
            units: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub fn tree(&'a self, commit: &Oid) -> Result<Tree<'a>> {
        let listing = self.repo.listing(commit)?;
        Ok(Tree { library: self, commit: commit.clone(), listing, changed: BTreeMap::new() })
    }

    /// A file that could not be read looked absent, so nothing concluded since then may stand.
    pub fn confirm_reads(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// `None` for what is binary, huge or not a plain file.
    pub fn text(&self, entry: &Entry) -> Option<Rc<str>> {
        let read = || match self.repo.read(&entry.oid, MAX_SOURCE_BYTES) {
            Ok(blob) => blob.map(|bytes| Rc::from(String::from_utf8_lossy(&bytes))),
            Err(error) => {
                self.failure.replace(Some(error));
                None
            }
        };
        entry
            .is_file()
            .then(|| self.texts.borrow_mut().entry(entry.oid.clone()).or_insert_with(read).clone())?
    }

    pub fn source(&self, entry: &Entry) -> Option<Source> {
        let path = entry.name();
        Language::of(&path).and_then(|_| Source::parse(&path, &self.text(entry)?))
    }

    /// With `whole` unset, only tests that are embedded in product code.
    pub fn units(&self, entry: &Entry, whole: bool) -> Units {
        let split =
            || self.source(entry).iter().flat_map(|source| units(source, whole)).map(Rc::new).collect();
        self.units.borrow_mut().entry((entry.name(), entry.oid.clone())).or_insert_with(split).clone()
    }

    /// `entry` with other contents.
    pub fn rewrite(&self, entry: &Entry, text: &str) -> Result<Entry> {
        if self.text(entry).as_deref() == Some(text) {
            return Ok(entry.clone());
        }
        let (oid, text) = (Oid::new(digest(text)), Rc::<str>::from(text));
        self.texts.borrow_mut().insert(oid.clone(), Some(text.clone()));
        self.made.borrow_mut().insert(oid.clone(), text);
        Ok(Entry { oid, ..entry.clone() })
    }
}

pub struct Tree<'a> {
    pub library: &'a Library<'a>,
    pub commit: Oid,
    listing: Arc<Listing>,
    /// How it differs from `listing`. `None`: the file is gone.
    changed: BTreeMap<String, Option<Entry>>,
}

impl Tree<'_> {
    /// The tree of `commit`, which `changes` lead to.
    pub fn after(&self, changes: &[Change], commit: &Oid) -> Self {
        let mut changed = self.changed.clone();
        changed.extend(changes.iter().flat_map(|change| &change.old).map(|old| (old.name(), None)));
        changed
            .extend(changes.iter().flat_map(|change| &change.new).map(|new| (new.name(), Some(new.clone()))));
        Self { library: self.library, commit: commit.clone(), listing: self.listing.clone(), changed }
    }

    pub fn variant(
        &self,
        purpose: &'static str,
        remove: Vec<std::path::PathBuf>,
        put: Vec<Entry>,
    ) -> Variant {
        let made = self.library.made.borrow();
        let put = put.into_iter().map(|entry| (entry.clone(), made.get(&entry.oid).cloned())).collect();
        Variant { purpose, commit: self.commit.clone(), remove, put }
    }

    pub fn entry(&self, path: &str) -> Option<Entry> {
        self.changed.get(path).cloned().unwrap_or_else(|| self.listing.get(path))
    }

    pub fn has(&self, path: &str) -> bool {
        self.entry(path).is_some()
    }

    pub fn text(&self, path: &str) -> Option<Rc<str>> {
        self.library.text(&self.entry(path)?)
    }

    pub fn source(&self, path: &str) -> Option<Source> {
        self.library.source(&self.entry(path)?)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.under("")
    }

    /// The paths that begin with `prefix`.
    pub fn under<'t>(&'t self, prefix: &'t str) -> impl Iterator<Item = &'t str> {
        let changed =
            self.changed.range(prefix.to_owned()..).take_while(move |(path, _)| path.starts_with(prefix));
        let written = changed.filter(|(_, entry)| entry.is_some()).map(|(path, _)| path.as_str());
        self.listing.under(prefix).filter(|path| !self.changed.contains_key(*path)).chain(written)
    }
}

/// A file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// `relative`, seen from `folder`, as a path from the root.
pub fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    parts.join("/")
}
