//! Every file of a commit, packed so that a large repository costs little memory.

use std::sync::Arc;

use vouchsafe_core::id::Oid;

use super::{Entry, Mode, Repo, fields};
use crate::error::Result;

#[derive(Debug, Default)]
pub struct Listing {
    /// Each file's object id, then its name.
    text: String,
    /// In the order of their names.
    files: Vec<Packed>,
    /// Those whose names are not UTF-8, and so are not exact in `text`.
    odd: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
struct Packed {
    start: usize,
    name_length: u32,
    oid_length: u8,
    mode: Mode,
}

impl Repo {
    pub fn listing(&self, commit: &Oid) -> Result<Arc<Listing>> {
        self.latest_listing.get(commit.clone(), || {
            let output = self.git.run(&["ls-tree", "-r", "-z", "--full-tree", commit.as_str()])?;
            Ok(Arc::new(Listing::of(fields(&output).filter_map(Entry::listed))))
        })
    }
}

impl Listing {
    fn of(entries: impl Iterator<Item = Entry>) -> Self {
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
        let oid = Oid::new(&self.text[file.start..][..file.oid_length.into()]);
        let odd = self.odd.iter().find(|odd| odd.name() == name).cloned();
        Some(odd.unwrap_or(Entry { path: name.into(), mode: file.mode, oid }))
    }

    /// The names that begin with `prefix`, in order.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.files.partition_point(|file| self.name(file) < prefix);
        self.files[from..].iter().map(|file| self.name(file)).take_while(move |name| name.starts_with(prefix))
    }
}
