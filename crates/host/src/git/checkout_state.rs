//! Reads where the user's checkout stands, without writing to it.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt};

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::{CommitId, digest};

use super::{
    command::{fields, path, text},
    repo::Repo,
    staging::Edits,
};
use crate::{error::Result, files};

/// What one `git status` shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckoutState {
    /// A new repository has none.
    pub head: Option<CommitId>,
    pub branch: String,
    /// A digest of the uncommitted files' names, sizes and times, if there are any.
    pub uncommitted: Option<String>,
    /// The files that git has yet to be told are resolved.
    pub conflicts: Vec<String>,
    /// The same digest for each submodule with uncommitted files, which no tree of this repository can hold.
    pub submodules: BTreeMap<String, String>,
}

impl CheckoutState {
    pub fn is_detached(&self) -> bool {
        self.branch == "(detached)"
    }
}

/// What git was doing when it stopped, as at a conflict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unfinished {
    /// It was merging this commit.
    Merge(CommitId),
    /// It was rebasing a branch that had this commit at its tip.
    Rebase(CommitId),
}

impl Repo {
    /// If two states are equal, so are the working trees.
    pub fn checkout_state(&self) -> Result<(CheckoutState, Edits)> {
        let options = ["--branch", "--no-ahead-behind", "--no-renames", "-uall", "--ignore-submodules=dirty"];
        let git = self.git.clone().with("GIT_OPTIONAL_LOCKS", "0");
        let status = git.run(&[&["status", "--porcelain=v2", "-z"], &options[..]].concat())?;
        let (mut state, mut edits, mut stamps) = (CheckoutState::default(), Edits::default(), Vec::new());
        for entry in fields(&status) {
            if let Some(commit) = entry.strip_prefix(b"# branch.oid ") {
                state.head = (commit != b"(initial)").then(|| CommitId::new(text(commit)));
            } else if let Some(branch) = entry.strip_prefix(b"# branch.head ") {
                state.branch = text(branch);
            }
            // The path comes last, after a number of columns that depends on the kind of entry.
            let columns = match entry.first() {
                Some(b'?') => 1,
                Some(b'1') => 8,
                Some(b'u') => 10,
                _ => continue,
            };
            let file = path(entry.splitn(columns + 1, |byte| *byte == b' ').last().unwrap_or_default());
            match entry {
                [b'?', ..] => edits.untracked.push(file.clone()),
                // The second letter compares the file with the index.
                [b'1', b' ', _, b'.', ..] => {}
                _ => edits.tracked.push(file.clone()),
            }
            state.conflicts.extend(entry.starts_with(b"u").then(|| file.to_string_lossy().into_owned()));
            let written = self.root().join(&file).symlink_metadata().ok();
            stamps
                .push((file, written.map(|meta| (meta.len(), meta.ino(), meta.ctime(), meta.ctime_nsec()))));
        }
        state.uncommitted = (!stamps.is_empty()).then(|| digest(format!("{stamps:?}")));
        state.submodules = self.edited_submodules()?;
        Ok((state, edits))
    }

    pub fn edited_submodules(&self) -> Result<BTreeMap<String, String>> {
        let mut edited = BTreeMap::new();
        for (path, repo) in self.checked_out_submodules()? {
            let CheckoutState { uncommitted, submodules, .. } = repo.checkout_state()?.0;
            edited.extend(
                submodules.into_iter().map(|(inner, it)| (format!("{}/{inner}", path.display()), it)),
            );
            edited.extend(uncommitted.map(|digest| (path.display().to_string(), digest)));
        }
        Ok(edited)
    }

    pub fn unfinished(&self) -> Result<Option<Unfinished>> {
        let commit_in = |file: &str| -> Result<_> {
            let listed = files::read_if_present(&self.git_dir.join(file))?;
            Ok(listed.and_then(|listed| text(&listed).lines().next().map(CommitId::new)))
        };
        let rebase = commit_in("rebase-merge/orig-head")?.or(commit_in("rebase-apply/orig-head")?);
        Ok(rebase.map(Unfinished::Rebase).or(commit_in("MERGE_HEAD")?.map(Unfinished::Merge)))
    }

    /// The branch that work is meant for, such as `origin/main`.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let named = self.git.ask(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"])?;
        let configured = self.git.ask(&["config", "init.defaultBranch"])?;
        let usual: Vec<_> = ["main", "master", "trunk"].into_iter().chain(configured.as_deref()).collect();
        let remote = usual.iter().map(|name| format!("origin/{name}"));
        for name in named.into_iter().chain(remote).chain(usual.iter().map(ToString::to_string)) {
            if self.resolve(&name)?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}
