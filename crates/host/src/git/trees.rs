//! Listing, comparing and editing trees without a checkout.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::{
    id::{BlobId, CommitId, TreeId, Treeish},
    tree::{Change, Entry, Listing, Mode},
};

use super::{Repo, fields, path, text};
use crate::error::{IoContext, Result};

const MODES: [(Mode, &str); 4] = [
    (Mode::File, "100644"),
    (Mode::Executable, "100755"),
    (Mode::Symlink, "120000"),
    (Mode::Submodule, "160000"),
];

/// Reads a line of `ls-tree`, such as "100644 blob <oid>\t<path>".
fn listed_entry(line: &[u8]) -> Option<Entry> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    let header = text(&line[..tab]);
    let [mode, _, oid] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
    entry(mode, oid, &line[tab + 1..])
}

fn entry(mode: &str, oid: &str, name: &[u8]) -> Option<Entry> {
    let (mode, _) = MODES.into_iter().find(|(_, octal)| *octal == mode)?;
    Some(Entry { path: path(name), mode, oid: BlobId::new(oid) })
}

impl Repo {
    /// What differs between two commits or trees, with renames found.
    pub fn changes(&self, old: &dyn Treeish, new: &dyn Treeish) -> Result<Vec<Change>> {
        self.latest_changes.get([old.to_string(), new.to_string()], || self.compare(old, new))
    }

    fn compare(&self, old: &dyn Treeish, new: &dyn Treeish) -> Result<Vec<Change>> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "-M",
            "-l1000",
            "--ignore-submodules=none",
            old.as_str(),
            new.as_str(),
        ];
        let output = self.git.run(&args)?;
        let mut fields = fields(&output);
        let mut next = || {
            let header = text(fields.next()?);
            let [old_mode, new_mode, old_oid, new_oid, status] =
                header.get(1..)?.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let old_name = fields.next()?;
            let new_name = if status.starts_with('R') { fields.next()? } else { old_name };
            Some(Change { old: entry(old_mode, old_oid, old_name), new: entry(new_mode, new_oid, new_name) })
        };
        Ok(std::iter::from_fn(&mut next).collect())
    }

    pub fn listing(&self, commit: &CommitId) -> Result<Arc<Listing>> {
        self.latest_listing.get(commit.clone(), || {
            let output = self.git.run(&["ls-tree", "-r", "-z", "--full-tree", commit.as_str()])?;
            Ok(Arc::new(Listing::of(fields(&output).filter_map(listed_entry))))
        })
    }

    /// Every file of a commit or tree, or those at and under `paths`.
    pub fn files(&self, tree: &dyn Treeish, paths: &[&Path]) -> Result<Vec<Entry>> {
        let words = ["ls-tree", "-r", "-z", "--full-tree", tree.as_str(), "--"].map(OsStr::new);
        let output = self
            .git
            .run(&words.into_iter().chain(paths.iter().map(|path| path.as_os_str())).collect::<Vec<_>>())?;
        Ok(fields(&output).filter_map(listed_entry).collect())
    }

    pub fn write_blob(&self, contents: &[u8]) -> Result<BlobId> {
        self.git
            .feed(&["hash-object", "-w", "--no-filters", "--stdin"], contents)
            .map(|id| BlobId::new(text(&id)))
    }

    /// A tree like `tree`, with `remove` taken out and then `put` laid over it.
    pub fn edit_tree(&self, tree: &dyn Treeish, remove: &[PathBuf], put: &[Entry]) -> Result<TreeId> {
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let git = self.git.clone().with("GIT_INDEX_FILE", scratch.path().join("index"));
        let whole = |args: &[&'static str]| {
            [&["-c", "core.sparseCheckout=false", "-c", "index.sparse=false"], args].concat()
        };
        git.run(&[&whole(&["read-tree"])[..], &[tree.as_str()]].concat())?;
        let nothing = "0".repeat(tree.as_str().len());
        let octal = |mode| MODES.iter().find(|(known, _)| *known == mode).map_or("0", |(_, octal)| octal);
        let removals = remove.iter().map(|path| (format!("0 {nothing}\t"), path));
        let additions =
            put.iter().map(|entry| (format!("{} {}\t", octal(entry.mode), entry.oid), &entry.path));
        let lines = removals
            .chain(additions)
            .flat_map(|(head, path)| [head.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
        git.feed(&whole(&["update-index", "--replace", "-z", "--index-info"]), &lines.collect::<Vec<_>>())?;
        git.oid(&whole(&["write-tree", "--missing-ok"]))
    }

    /// Returns `tree` with each of `changes` undone.
    pub fn undo(&self, tree: &dyn Treeish, changes: &[Change]) -> Result<TreeId> {
        let remove: Vec<_> =
            changes.iter().filter_map(|change| Some(change.new.as_ref()?.path.clone())).collect();
        let put: Vec<_> = changes.iter().filter_map(|change| change.old.clone()).collect();
        self.edit_tree(tree, &remove, &put)
    }
}
