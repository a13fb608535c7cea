//! Tells a generator's work from what set-up made, and accounts for the files that stay out of a commit.

use std::{
    collections::BTreeSet,
    fs::{self, FileType},
    path::{Path, PathBuf},
};

use vouchsafe_core::{id::TreeId, toolchain::FileKind};

use super::{
    handle::Site,
    index::{Area, Compared, Index, Record, Visit},
};
use crate::{
    error::{IoContext, Result},
    files,
    git::{Refused, Staged},
    outline::is_special,
};

/// The index of the files that set-up made in a generator's worktree. Without it, every file in its folders counts.
const OUTPUT_INDEX: &str = "set-up-output-v1.index";

/// Work that a commit does not hold.
#[derive(Default)]
pub struct LeftOut {
    /// For a reader: a folder stands for its files where all of them are left out.
    pub names: Vec<String>,
    pub files: Vec<PathBuf>,
}

/// The files in set-up's paths that are not as it left them.
#[derive(Default)]
pub(super) struct Edits {
    pub new: BTreeSet<PathBuf>,
    changed: BTreeSet<PathBuf>,
}

impl Site {
    /// The tree of the files as they are now, without the copied files and the files that set-up made.
    pub fn snapshot(&self) -> Result<TreeId> {
        self.stage().map(|staged| staged.tree)
    }

    /// Like [`Self::snapshot`], with the files that git refused.
    pub fn stage(&self) -> Result<Staged> {
        let blockers = self.make_readable_for_git()?;
        let (made, copied): (_, Vec<_>) = (self.made(), self.shared.copied().collect());
        let new = self.edits_to_output()?.new;
        // A nested repository is one path, which may hold a new file.
        let holds_new =
            |path: &Path| new.range(path.to_owned()..).next().is_some_and(|file| file.starts_with(path));
        let is_left_out =
            |path: &Path| is_within(path, &copied) || (is_within(path, &made) && !holds_new(path));
        let mut staged = self.worktree.snapshot(&self.shared.toolchains, &is_left_out)?;
        staged.refused.extend(blockers);
        Ok(staged)
    }

    /// Call it after a snapshot. Tool caches, copied files and set-up's own files are not work.
    pub fn left_out(&self) -> Result<LeftOut> {
        let (made, copied): (_, Vec<_>) = (self.made(), self.shared.copied().collect());
        let Edits { new, changed } = self.edits_to_output()?;
        let edited = &new | &changed;
        let (mut names, mut all_files) = (Vec::new(), Vec::new());
        let is_copy = |path: &Path| {
            is_within(path, &copied) && self.shared.repo.root().join(path).symlink_metadata().is_ok()
        };
        for path in self.untracked()? {
            let inside = edited.range(path.clone()..).take_while(|file| file.starts_with(&path));
            let mut found: Vec<_> = inside.cloned().collect();
            let mut walk = files::walk(&self.root().join(&path));
            while let Some((full, kind)) = walk.next() {
                let inner = self.relative(&full);
                if is_within(inner, &made) || self.skip_caches(&full, kind) == Visit::Skip {
                    walk.skip_folder();
                } else if (kind.is_file() || kind.is_symlink()) && !is_copy(inner) {
                    found.push(inner.to_owned());
                }
            }
            if made.iter().chain(&copied).any(|given| given.starts_with(&path) || path.starts_with(given)) {
                names.extend(found.iter().cloned());
            } else if !found.is_empty() {
                names.push(path);
            }
            all_files.extend(found);
        }
        for path in self.worktree.submodule_edits()? {
            names.push(path.clone());
            all_files.push(path);
        }
        let names = names.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(LeftOut { names, files: all_files })
    }

    /// Makes `folder` hold these files of the worktree, and no others. They are hard links where that is possible.
    pub fn keep_files<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>, folder: &Path) -> Result<()> {
        files::remove(folder)?;
        for path in paths {
            let (from, to) = (self.root().join(path), folder.join(path));
            let Ok(meta) = from.symlink_metadata() else { continue };
            if !(meta.is_file() || meta.is_symlink()) || to.symlink_metadata().is_ok() {
                continue;
            }
            let keep = || match fs::read_link(&from) {
                Ok(target) => std::os::unix::fs::symlink(target, &to),
                Err(_) => fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)),
            };
            match files::create_parent(&to).and_then(|()| keep().doing("keep", &from)) {
                Err(error) if error.is_lack_of_room() => return Err(error),
                Err(error) => tracing::debug!("{error}"),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Records that all files in set-up's paths are its own, except `others`.
    pub(super) fn record_output(&self, others: &BTreeSet<PathBuf>) -> Result<()> {
        let mut index = Index::default();
        self.compare_output(&Index::default(), |compared| {
            if let Compared::New(path, stat) = compared
                && !others.contains(path)
            {
                index.push(Record { path, stat, stored: None });
            }
        })?;
        index.write(&self.private.join(OUTPUT_INDEX))
    }

    pub(super) fn is_output_recorded(&self) -> bool {
        self.private.join(OUTPUT_INDEX).exists()
    }

    pub(super) fn forget_output(&self) -> Result<()> {
        files::remove(&self.private.join(OUTPUT_INDEX))
    }

    pub(super) fn edits_to_output(&self) -> Result<Edits> {
        let mut edits = Edits::default();
        if !self.is_output_recorded() {
            return Ok(edits);
        }
        self.compare_output(&Index::read(&self.private.join(OUTPUT_INDEX))?, |compared| match compared {
            Compared::New(path, _) => _ = edits.new.insert(path.to_owned()),
            Compared::Both(record, now) if !record.stat.is_unchanged(now) => {
                edits.changed.insert(record.path.to_owned());
            }
            Compared::Both(..) | Compared::Missing(_) => {}
        })?;
        Ok(edits)
    }

    fn compare_output(&self, index: &Index, mut visit: impl FnMut(Compared)) -> Result<()> {
        let filter = |full: &Path, kind: FileType| self.skip_caches(full, kind);
        index.compare(&Area { base: self.root(), roots: self.made(), filter: &filter }, |compared| {
            visit(compared);
            Ok(true)
        })
    }

    /// Passes only the files that could be work.
    fn skip_caches(&self, full: &Path, kind: FileType) -> Visit {
        let toolchains = &self.shared.toolchains;
        let name = full.file_name().unwrap_or_default().to_string_lossy();
        if !kind.is_dir() {
            let is_work = !is_special(kind) && name != ".git" && !toolchains.is(FileKind::Caches, &name);
            return if is_work { Visit::Compare } else { Visit::Skip };
        }
        if name == ".git"
            || toolchains.is(FileKind::Scratch, &name)
            || self.is_tool_cache(self.relative(full))
        {
            Visit::Skip
        } else {
            Visit::Enter
        }
    }

    /// Git passes over a locked folder, and waits for ever at a `.gitignore` that is a pipe. Such pipes are removed
    /// and returned.
    fn make_readable_for_git(&self) -> Result<Vec<Refused>> {
        let (made, mut removed) = (self.made(), Vec::new());
        let is_cache = |path: &Path| is_within(path, &made) && self.is_tool_cache(path);
        for folder in self.unlock_folders(|full| is_cache(self.relative(full))) {
            for (full, _) in folder.odd.iter().filter(|(_, kind)| is_special(*kind)) {
                if full.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".git") {
                    files::remove(full)?;
                    let reason = "it was not a regular file, and has been removed".to_owned();
                    removed.push(Refused { path: self.relative(full).to_owned(), reason });
                }
            }
        }
        Ok(removed)
    }
}

fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}
