//! Combining work with a user's branch, and moving that branch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::{id::Oid, text::list};

use super::{Repo, fields, path, text};
use crate::{
    error::{HostError, Result},
    files,
};

/// Files in a git directory that mean an operation is half done.
const UNFINISHED: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"];

impl Repo {
    /// `None` when HEAD is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        Ok(self.git.ask(&["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")])?.map(Oid::new))
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> Result<bool> {
        Ok(self.git.ask(&["merge-base", "--is-ancestor", ancestor.as_str(), of.as_str()])?.is_some())
    }

    /// The commits in the history of `tip` that `base` lacks.
    pub fn commits_since(&self, base: &Oid, tip: &Oid) -> Result<Vec<Oid>> {
        let listing = self.git.run(&["rev-list", &format!("{base}..{tip}"), "--"])?;
        Ok(text(&listing).lines().map(Oid::new).collect())
    }

    pub fn message_of(&self, commit: &Oid) -> Result<String> {
        let object = text(&self.git.run(&["cat-file", "commit", commit.as_str()])?);
        Ok(format!("{}\n", object.split_once("\n\n").map_or("", |(_, message)| message)))
    }

    /// Refuses if moving `branch` from `old` to `new` would disturb work that is not committed.
    pub fn ensure_movable(&self, branch: &str, old: &Oid, new: &Oid) -> Result<()> {
        if self.is_being_rebased(branch) {
            return Err(HostError::refused(
                format!("{branch} is being rebased"),
                "finish or abort the rebase, then land again",
            ));
        }
        let Some(checkout) = self.checkout_of(branch)? else { return Ok(()) };
        let git_dir = PathBuf::from(text(&checkout.git.run(&["rev-parse", "--absolute-git-dir"])?));
        if UNFINISHED.iter().any(|name| git_dir.join(name).exists()) {
            let message = format!("a merge or the like is half done in {}", checkout.root().display());
            return Err(HostError::refused(
                message,
                "finish or abort it (see `git status`), then land again",
            ));
        }
        let status =
            checkout.git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
        let dirty: Vec<PathBuf> = fields(&status).filter_map(|entry| entry.get(3..)).map(path).collect();
        let mut in_the_way = Vec::new();
        for change in self.changes(old, new)? {
            let overlaps =
                |path: &Path| dirty.iter().any(|dirty| dirty.starts_with(path) || path.starts_with(dirty));
            // An ignored file shows in no status, and git would overwrite it.
            let is_taken =
                |path: &Path| checkout.root().join(path).symlink_metadata().is_ok_and(|meta| !meta.is_dir());
            let added = change.new.as_ref().filter(|_| change.old.is_none());
            if change.entries().any(|entry| overlaps(&entry.path))
                || added.is_some_and(|new| is_taken(&new.path))
            {
                in_the_way.push(change.name());
            }
        }
        if in_the_way.is_empty() {
            return Ok(());
        }
        let message = format!("landing would overwrite uncommitted work in {}", list(&in_the_way, 5));
        Err(HostError::refused(message, "commit, stash or move that work, then land again"))
    }

    /// Moves `branch` forward, with its checkout if it has one, unless it is no longer at `old`.
    pub fn advance(&self, branch: &str, old: &Oid, new: &Oid) -> Result<()> {
        if self.branch_tip(branch)?.as_ref() != Some(old) {
            return Err(HostError::refused(format!("{branch} moved while the checks ran"), "land again"));
        }
        self.ensure_movable(branch, old, new)?;
        let reason = "vouchsafe: land";
        match self.checkout_of(branch)? {
            Some(checkout) => checkout.git.with("GIT_REFLOG_ACTION", reason).run(&[
                "-c",
                &format!("branch.{branch}.mergeOptions="),
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                new.as_str(),
            ]),
            None => self.git.run(&[
                "update-ref",
                "-m",
                reason,
                &format!("refs/heads/{branch}"),
                new.as_str(),
                old.as_str(),
            ]),
        }
        .map(drop)
    }

    /// The worktree of the user's in which `branch` is checked out.
    pub(super) fn checkout_of(&self, branch: &str) -> Result<Option<Self>> {
        if self.current_branch()?.as_deref() == Some(branch) {
            // Git would name a submodule's own worktree by its git directory.
            return Self::discover(self.root()).map(Some);
        }
        let name = format!("refs/heads/{branch}");
        let listing = self.git.run(&["for-each-ref", "--format=%(refname)%00%(worktreepath)%00", &name])?;
        match fields(&listing).take(3).collect::<Vec<_>>()[..] {
            [found, folder, _] if found == name.as_bytes() && path(folder).is_dir() => {
                Self::discover(&path(folder)).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn is_being_rebased(&self, branch: &str) -> bool {
        let linked = files::entries(&self.common_dir().join("worktrees"));
        linked.into_iter().chain([self.common_dir().to_owned()]).any(|git_dir| {
            let mut names = ["rebase-merge", "rebase-apply"].into_iter();
            names.any(|name| {
                fs::read_to_string(git_dir.join(name).join("head-name"))
                    .is_ok_and(|head| head.trim_end() == format!("refs/heads/{branch}"))
            })
        })
    }
}
