//! Submodules start empty in a new worktree. We fill them from the user's copies, and fetch nothing.

use std::path::{Component, Path, PathBuf};

use vouchsafe_core::id::{CommitId, short_digest};

use super::{
    command::{Git, fields, path, text},
    repo::Repo,
    worktree::Worktree,
};
use crate::error::Result;

pub(super) struct Submodule {
    pub path: PathBuf,
    commit: CommitId,
    /// This is `None` when the user has no copy with that commit.
    pub worktree: Option<Worktree>,
}

impl Worktree {
    pub(super) fn fill_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut empty = Vec::new();
        for Submodule { path, commit, worktree } in self.submodules()? {
            match worktree {
                Some(worktree) => {
                    empty.extend(worktree.check_out(&commit)?.iter().map(|inner| path.join(inner)))
                }
                None => empty.push(path),
            }
        }
        Ok(empty)
    }

    /// Lists the edited files inside submodules. A commit of the outer repository cannot hold them.
    pub fn submodule_edits(&self) -> Result<Vec<PathBuf>> {
        let mut edits = Vec::new();
        for submodule in self.submodules()? {
            let Some(worktree) = submodule.worktree else { continue };
            let modified = worktree.git.paths(&["ls-files", "-z", "--modified"])?;
            edits.extend(modified.into_iter().map(|path| submodule.path.join(path)));
        }
        Ok(edits)
    }

    pub(super) fn submodules(&self) -> Result<Vec<Submodule>> {
        let mut submodules = Vec::new();
        for (name, path) in self.git.declared_submodules()? {
            let staged = text(&self.git.run(&[
                "ls-files".as_ref(),
                "--stage".as_ref(),
                "--".as_ref(),
                path.as_path(),
            ])?);
            let Some(commit) =
                staged.strip_prefix("160000 ").and_then(|rest| rest.split(' ').next()).map(CommitId::new)
            else {
                continue;
            };
            let private = self.private.join("modules").join(short_digest(&name));
            let worktree = match self.users_copy(&name, &path, &commit)? {
                Some(repo) => Some(Worktree::open(&repo, &self.root().join(&path), &private)?),
                None => None,
            };
            submodules.push(Submodule { path, commit, worktree });
        }
        Ok(submodules)
    }

    fn users_copy(&self, name: &str, path: &Path, commit: &CommitId) -> Result<Option<Repo>> {
        let checkout = self.repo.root().join(path);
        let folder = if checkout.is_dir() { checkout.as_path() } else { self.repo.root() };
        for git_dir in [checkout.join(".git"), self.repo.common_dir().join("modules").join(name)] {
            if let Ok(repo) = Repo::locate(
                self.git.moved_to(folder).with("GIT_DIR", git_dir).with("GIT_WORK_TREE", folder),
            )? && repo.resolve(commit.as_str())?.is_some()
            {
                return Ok(Some(repo));
            }
        }
        Ok(None)
    }
}

impl Git {
    /// Reads the names and paths in `.gitmodules`, and drops any that lead outside the worktree.
    pub(super) fn declared_submodules(&self) -> Result<Vec<(String, PathBuf)>> {
        if !self.0.folder.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let args = [
            "config",
            "--file",
            ".gitmodules",
            "--no-includes",
            "-z",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        let listing = self.attempt(&args, b"")?.stdout;
        let stays_inside = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let declared = fields(&listing).filter_map(|entry| {
            let split = entry.iter().position(|byte| *byte == b'\n')?;
            let name = text(&entry[..split]).strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned();
            Some((name, path(&entry[split + 1..])))
        });
        Ok(declared.filter(|(name, path)| stays_inside(name.as_ref()) && stays_inside(path)).collect())
    }
}

impl Repo {
    /// The submodules of the user's checkout. Only a git directory inside their own is used, since git runs what its
    /// config names, and an agent could have made any other.
    pub(super) fn checked_out_submodules(&self) -> Result<Vec<(PathBuf, Self)>> {
        let mut found = Vec::new();
        for (name, path) in self.git.declared_submodules()? {
            let (folder, git_dir) = (self.root().join(&path), self.git_dir.join("modules").join(name));
            if folder.join(".git").exists() && git_dir.is_dir() {
                let git = self.git.moved_to(&folder).with("GIT_DIR", git_dir).with("GIT_WORK_TREE", &folder);
                found.extend(Self::locate(git)?.ok().map(|repo| (path, repo)));
            }
        }
        Ok(found)
    }
}
