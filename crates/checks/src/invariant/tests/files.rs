//! The files of several commits, read and parsed at most once each.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use vouchsafe_core::id::Oid;
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blobs, Entry, Repo},
};

pub use crate::syntax::folder;
use crate::syntax::{
    Language, MAX_SOURCE_BYTES, Source,
    units::{Unit, units},
};

type Units = Vec<Rc<Unit>>;

pub struct Library<'a> {
    pub repo: &'a Repo,
    blobs: RefCell<Blobs>,
    texts: RefCell<HashMap<Oid, Option<Rc<str>>>>,
    units: RefCell<HashMap<(String, Oid), Units>>,
    failure: RefCell<Option<HostError>>,
}

impl<'a> Library<'a> {
    pub fn new(repo: &'a Repo) -> Result<Self> {
        let blobs = repo.blobs()?.into();
        Ok(Self {
            repo,
            blobs,
            texts: RefCell::default(),
            units: RefCell::default(),
            failure: RefCell::default(),
        })
    }

    pub fn tree(&'a self, commit: &Oid) -> Result<Tree<'a>> {
        let entries = self.repo.files(commit, &[])?.into_iter().map(|entry| (entry.name(), entry)).collect();
        Ok(Tree { library: self, commit: commit.clone(), entries })
    }

    /// A file that could not be read looked absent, so nothing concluded since then may stand.
    pub fn confirm_reads(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// `None` for what is binary, huge or not a plain file.
    pub fn text(&self, entry: &Entry) -> Option<Rc<str>> {
        let read = || match self.blobs.borrow_mut().read(&entry.oid, MAX_SOURCE_BYTES as u64) {
            Ok(blob) => blob.into_text().map(Rc::from),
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
        Ok(Entry { oid: self.repo.write_blob(text.as_bytes())?, ..entry.clone() })
    }
}

pub struct Tree<'a> {
    pub library: &'a Library<'a>,
    pub commit: Oid,
    pub entries: BTreeMap<String, Entry>,
}

impl Tree<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.entries.contains_key(path)
    }

    pub fn text(&self, path: &str) -> Option<Rc<str>> {
        self.library.text(self.entries.get(path)?)
    }

    pub fn source(&self, path: &str) -> Option<Source> {
        self.library.source(self.entries.get(path)?)
    }

    /// The paths that begin with `prefix`.
    pub fn under<'t>(&'t self, prefix: &'t str) -> impl Iterator<Item = &'t str> {
        let from = self.entries.range(prefix.to_owned()..).map(|(path, _)| path.as_str());
        from.take_while(move |path| path.starts_with(prefix))
    }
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
