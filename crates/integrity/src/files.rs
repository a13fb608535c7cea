//! The files of several commits, each read and split into tests at most once.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    rc::Rc,
    sync::Arc,
};

use vouchsafe_core::{
    encoding::decode,
    id::{BlobId, CommitId, digest},
    tree::{Change, Entry, Listing},
};

use crate::{
    languages::{self, MAX_SOURCE_BYTES, Source},
    ports::{Error, Files, Result, Variant},
    syntax::units::{Unit, units},
};

pub type Units = Vec<Rc<Unit>>;

pub struct FileCache<'a> {
    pub repo: &'a dyn Files,
    texts: RefCell<HashMap<BlobId, Option<Rc<str>>>>,
    /// The texts that were made here, which the repository does not hold.
    made: RefCell<HashMap<BlobId, Rc<str>>>,
    units: RefCell<HashMap<(String, BlobId, bool), Units>>,
    failure: RefCell<Option<Error>>,
}

impl<'a> FileCache<'a> {
    pub fn new(repo: &'a dyn Files) -> Self {
        Self {
            repo,
            texts: RefCell::default(),
            made: RefCell::default(),
            units: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub fn tree(&'a self, commit: &CommitId) -> Result<Tree<'a>> {
        let listing = self.repo.listing(commit)?;
        Ok(Tree { files: self, commit: commit.clone(), listing, changed: BTreeMap::new() })
    }

    /// A file that could not be read looked absent, so nothing concluded since then may stand.
    pub fn confirm_reads(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// It gives `None` for a file that is too large, and for a link or a submodule.
    pub fn text(&self, entry: &Entry) -> Option<Rc<str>> {
        if !entry.is_file() {
            return None;
        }
        let read = || match self.repo.read(&entry.oid, MAX_SOURCE_BYTES) {
            Ok(bytes) => bytes.map(|bytes| Rc::from(decode(&bytes).text)),
            Err(error) => {
                self.failure.replace(Some(error));
                None
            }
        };
        self.texts.borrow_mut().entry(entry.oid.clone()).or_insert_with(read).clone()
    }

    /// The text of one side of a change. It is empty where there is none.
    pub fn text_or_empty(&self, entry: &Option<Entry>) -> Rc<str> {
        entry.as_ref().and_then(|entry| self.text(entry)).unwrap_or_default()
    }

    pub fn source(&self, entry: &Entry) -> Option<Source> {
        let path = entry.name();
        languages::of(&path)?;
        languages::parse(&path, &self.text(entry)?)
    }

    /// Unless `is_test_file`, only the tests that are embedded in product code count.
    pub fn units(&self, entry: &Entry, is_test_file: bool) -> Units {
        let split = || {
            self.source(entry).iter().flat_map(|source| units(source, is_test_file)).map(Rc::new).collect()
        };
        let key = (entry.name(), entry.oid.clone(), is_test_file);
        self.units.borrow_mut().entry(key).or_insert_with(split).clone()
    }

    /// `entry` with other contents.
    pub fn rewritten(&self, entry: &Entry, text: &str) -> Entry {
        if self.text(entry).as_deref() == Some(text) {
            return entry.clone();
        }
        let (oid, text) = (BlobId::new(digest(text)), Rc::<str>::from(text));
        self.texts.borrow_mut().insert(oid.clone(), Some(text.clone()));
        self.made.borrow_mut().insert(oid.clone(), text);
        Entry { oid, ..entry.clone() }
    }
}

pub struct Tree<'a> {
    pub files: &'a FileCache<'a>,
    pub commit: CommitId,
    pub listing: Arc<Listing>,
    /// How it differs from `listing`. A file that is gone has `None`.
    changed: BTreeMap<String, Option<Entry>>,
}

impl Tree<'_> {
    /// The tree of `commit`, which `changes` lead to.
    pub fn after(&self, changes: &[Change], commit: &CommitId) -> Self {
        let mut changed = self.changed.clone();
        changed.extend(changes.iter().flat_map(|change| &change.old).map(|old| (old.name(), None)));
        changed
            .extend(changes.iter().flat_map(|change| &change.new).map(|new| (new.name(), Some(new.clone()))));
        Self { files: self.files, commit: commit.clone(), listing: self.listing.clone(), changed }
    }

    pub fn variant(&self, remove: Vec<PathBuf>, put: Vec<Entry>) -> Variant {
        let made = self.files.made.borrow();
        let put = put.into_iter().map(|entry| (entry.clone(), made.get(&entry.oid).cloned())).collect();
        Variant { commit: self.commit.clone(), remove, put }
    }

    pub fn entry(&self, path: &str) -> Option<Entry> {
        self.changed.get(path).cloned().unwrap_or_else(|| self.listing.get(path))
    }

    pub fn has(&self, path: &str) -> bool {
        self.entry(path).is_some()
    }

    pub fn text(&self, path: &str) -> Option<Rc<str>> {
        self.files.text(&self.entry(path)?)
    }

    pub fn source(&self, path: &str) -> Option<Source> {
        self.files.source(&self.entry(path)?)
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

    /// The source file that a dotted module name such as `tests.plugin` stands for.
    pub fn module(&self, name: &str) -> Option<String> {
        let start = format!("{}.", name.replace('.', "/"));
        self.under(&start).find(|path| languages::of(path).is_some()).map(str::to_owned)
    }
}
