//! Moves a user's branch, unless that would disturb their work.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    id::{CommitId, RunId},
    text::list,
    tree::Change,
};

use super::{Repo, fast_forward::REFLOG_MESSAGE, fields, path, text};
use crate::{
    error::{HostError, Result},
    files,
};

/// Files in a git directory that mean an operation is half done.
const UNFINISHED: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"];

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    /// The run that its `Vouchsafe-Run` trailer names.
    pub run: Option<RunId>,
}

/// The work that is not committed in the checkout of a branch.
#[derive(Default)]
pub struct Uncommitted {
    /// `None` when the branch is not checked out.
    root: Option<PathBuf>,
    paths: BTreeSet<PathBuf>,
}

impl Uncommitted {
    /// Refuses if `changes` would overwrite any of it. `is_tracked` tells whether the branch has a path now.
    pub fn allows(&self, changes: &[Change], is_tracked: impl Fn(&Path) -> bool) -> Result<()> {
        let Some(root) = &self.root else { return Ok(()) };
        let overlaps = |path: &Path| {
            path.ancestors().any(|folder| self.paths.contains(folder))
                || self.paths.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path))
        };
        // An ignored file shows in no status.
        let is_ignored = |path: &Path| {
            root.join(path).symlink_metadata().is_ok_and(|meta| !meta.is_dir()) && !is_tracked(path)
        };
        let is_in_the_way = |change: &&Change| {
            let is_new = |path: &Path| change.old.as_ref().is_none_or(|old| old.path != path);
            change
                .entries()
                .any(|entry| overlaps(&entry.path) || (is_new(&entry.path) && is_ignored(&entry.path)))
        };
        let in_the_way: Vec<_> = changes.iter().filter(is_in_the_way).map(Change::name).collect();
        if in_the_way.is_empty() {
            return Ok(());
        }
        let message = format!("landing would overwrite uncommitted work in {}", list(&in_the_way, 5));
        Err(HostError::refused(message, "commit, stash or move that work, then land again"))
    }
}

impl Repo {
    /// `None` when HEAD is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        Ok(self
            .git
            .ask(&["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")])?
            .map(CommitId::new))
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        Ok(self.git.ask(&["merge-base", "--is-ancestor", ancestor.as_str(), of.as_str()])?.is_some())
    }

    /// The commits in the history of `tip` that `base` lacks, newest first.
    pub fn commits_since(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        let format = "--format=%H %(trailers:key=Vouchsafe-Run,valueonly,unfold,separator=%x20)";
        let range = format!("{base}..{tip}");
        let listing =
            self.git.run(&["rev-list", "--topo-order", "--no-commit-header", format, &range, "--"])?;
        let commit = |line: &str| {
            let mut words = line.split_whitespace();
            Some(Commit { id: CommitId::new(words.next()?), run: words.next().map(RunId::new) })
        };
        Ok(text(&listing).lines().filter_map(commit).collect())
    }

    pub fn message_of(&self, commit: &CommitId) -> Result<String> {
        let object = text(&self.git.run(&["cat-file", "commit", commit.as_str()])?);
        Ok(format!("{}\n", object.split_once("\n\n").map_or("", |(_, message)| message)))
    }

    /// Refuses while a merge, a rebase or the like is half done on `branch`.
    pub fn uncommitted_on(&self, branch: &str) -> Result<Uncommitted> {
        if self.is_being_rebased(branch) {
            return Err(HostError::refused(
                format!("{branch} is being rebased"),
                "finish or abort the rebase, then land again",
            ));
        }
        let Some(checkout) = self.checkout_of(branch)? else { return Ok(Uncommitted::default()) };
        if UNFINISHED.iter().any(|name| checkout.git_dir.join(name).exists()) {
            let message = format!("a merge or the like is half done in {}", checkout.root().display());
            return Err(HostError::refused(
                message,
                "finish or abort it (see `git status`), then land again",
            ));
        }
        let status =
            checkout.git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
        let paths = fields(&status).filter_map(|entry| entry.get(3..)).map(path).collect();
        Ok(Uncommitted { root: Some(checkout.root().to_owned()), paths })
    }

    /// Moves `branch` forward, with its checkout if it has one, unless it is no longer at `old`.
    /// After an error, both are as they were. A ref of the user's repository must hold `new`.
    pub fn advance(&self, branch: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        if self.branch_tip(branch)?.as_ref() != Some(old) {
            return Err(HostError::refused(format!("{branch} moved while the checks ran"), "land again"));
        }
        self.uncommitted_on(branch)?.allows(&self.changes(old, new)?, |path| self.has_file(old, path))?;
        if let Some(checkout) = self.checkout_of(branch)? {
            return checkout.fast_forward(branch, old, new);
        }
        let git_ref = format!("refs/heads/{branch}");
        let update = ["update-ref", "-m", REFLOG_MESSAGE, &git_ref, new.as_str(), old.as_str()];
        self.users().git.uninterrupted().run(&update).map(drop)
    }

    pub fn has_file(&self, commit: &CommitId, path: &Path) -> bool {
        self.files(commit, &[path]).is_ok_and(|files| files.iter().any(|file| file.path == path))
    }

    /// Finishes or undoes an [`Self::advance`] that a crash cut short, here or in the checkout of `branch`.
    pub fn recover_from_landing(&self, branch: &str) -> Result<()> {
        self.users().settle_fast_forward()?;
        self.checkout_of(branch)?.map_or(Ok(()), |checkout| checkout.settle_fast_forward())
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
