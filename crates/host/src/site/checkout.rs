//! Resets a worktree to a commit, whatever the last command did to it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::id::CommitId;

use super::{cargo, handle::Site};
use crate::{
    error::{IoContext, Result},
    files,
    outline::Folder,
};

pub struct CheckedOut {
    /// Untracked paths that earlier commands had left.
    pub removed: Vec<PathBuf>,
    /// Submodules whose commit the user's repository does not have.
    pub empty_submodules: Vec<PathBuf>,
}

impl Site {
    /// Leaves `commit`, the copied files, the paths that set-up made as they are, and cargo's cache.
    pub(super) fn reset_files(&self, commit: &CommitId) -> Result<CheckedOut> {
        let kept = self.made();
        self.remove_what_git_overlooks(&kept)?;
        let empty_submodules = self.worktree.check_out(commit)?;
        let mut removed = self.untracked()?;
        removed.retain(|path| !kept.iter().any(|kept| path.starts_with(kept)));
        for path in &removed {
            cargo::remove_all_but_cache(&self.root().join(path))?;
        }
        removed.retain(|path| !self.root().join(path).exists());
        self.empty_temp()?;
        self.copy_files()?;
        Ok(CheckedOut { removed, empty_submodules })
    }

    /// A wholly untracked folder is one path, unless it is on the way to a copied file.
    pub(super) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let copied: Vec<_> = self.shared.copied().collect();
        let (mut pending, mut untracked) = (self.worktree.untracked()?, Vec::new());
        while let Some(path) = pending.pop() {
            let full = self.root().join(&path);
            if copied.iter().any(|copy| copy.starts_with(&path) && *copy != path)
                && full.symlink_metadata().is_ok_and(|meta| meta.is_dir())
            {
                pending.extend(files::entries(&full).iter().map(|entry| self.relative(entry).to_owned()));
            } else {
                untracked.push(path);
            }
        }
        untracked.sort();
        Ok(untracked)
    }

    pub(super) fn relative<'a>(&self, full: &'a Path) -> &'a Path {
        full.strip_prefix(self.root()).unwrap_or(full)
    }

    /// Git restores no folder's mode, and does not see pipes, sockets or anything that is named `.git`.
    fn remove_what_git_overlooks(&self, kept: &[PathBuf]) -> Result<()> {
        if !self.root().symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            files::remove(self.root())?;
            std::fs::create_dir(self.root()).doing("create", self.root())?;
        }
        let is_kept = |path: &Path| kept.iter().any(|kept| self.relative(path) == kept);
        for folder in self.unlock_folders(|folder| is_kept(folder) || cargo::is_cache(folder)) {
            let mut odd = folder.odd.iter().map(|(path, _)| path).filter(|path| !is_kept(path));
            odd.try_for_each(|path| files::remove(path))?;
        }
        Ok(())
    }

    /// Yields the worktree's folders, each of which we may then list and change.
    pub(super) fn unlock_folders(
        &self,
        is_skipped: impl Fn(&Path) -> bool,
    ) -> impl Iterator<Item = Arc<Folder>> {
        self.outline.walk(self.root(), move |folder| {
            let enters = !is_skipped(folder);
            if enters {
                files::unlock_folder(folder);
            }
            enters
        })
    }

    fn copy_files(&self) -> Result<()> {
        for path in self.shared.copied() {
            // A commit could have made a folder on the way a link to somewhere else.
            let diverted = path.ancestors().skip(1).any(|folder| self.root().join(folder).is_symlink());
            let source = self.shared.repo.root().join(&path);
            if source.exists() && !diverted {
                files::copy(&source, &self.root().join(&path))?;
            }
        }
        Ok(())
    }
}
