//! Reads where the user's checkout stands, without writing to it.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use vouchsafe_core::id::{CommitId, digest};

use super::{
    command::{fields, path, text},
    repo::Repo,
    staging::Edits,
};
use crate::{error::Result, files};

const EXCLUDED: &str = "info/exclude";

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

    /// The latest of `tip` and its first parents that is `known`, or was committed before `time`.
    pub fn latest_before(
        &self,
        tip: &CommitId,
        time: Timestamp,
        known: &CommitId,
    ) -> Result<Option<CommitId>> {
        let listing =
            self.git.run(&["rev-list", "--first-parent", "--timestamp", "-n500", tip.as_str(), "--"])?;
        Ok(text(&listing).lines().find_map(|line| {
            let (second, commit) = line.split_once(' ')?;
            let is_older = second.parse::<i64>().ok()? < time.as_second();
            (is_older || commit == known.as_str()).then(|| CommitId::new(commit))
        }))
    }

    /// The commit from before `time` that the newest of the commits after `since` was rebased or amended from.
    /// Both keep the author's date, and HEAD has been at the original.
    pub fn rewritten_from(
        &self,
        since: &CommitId,
        tip: &CommitId,
        time: Timestamp,
    ) -> Result<Option<CommitId>> {
        let dated = |range: &[&str]| -> Result<Vec<(CommitId, i64, i64)>> {
            let log = ["log", "--no-show-signature", "--format=%H %at %ct", "-n200"];
            let listing = self.git.ask(&[&log[..], range, &["--"]].concat())?.unwrap_or_default();
            let parse = |line: &str| {
                let [commit, authored, committed] = line.split(' ').collect::<Vec<_>>()[..] else {
                    return None;
                };
                Some((CommitId::new(commit), authored.parse().ok()?, committed.parse().ok()?))
            };
            Ok(listing.lines().filter_map(parse).collect())
        };
        let authored = |tip: &CommitId| -> Result<Vec<i64>> {
            Ok(dated(&["--no-merges", &format!("{since}..{tip}")])?.iter().map(|(_, at, _)| *at).collect())
        };
        let new = authored(tip)?;
        let Some(newest) = new.iter().find(|at| **at < time.as_second()) else { return Ok(None) };
        let visited = [dated(&["--no-walk", "ORIG_HEAD"])?, dated(&["--walk-reflogs", "HEAD"])?].concat();
        let original =
            visited.into_iter().find(|(_, at, committed)| at == newest && *committed < time.as_second());
        let Some((original, ..)) = original else { return Ok(None) };
        // A cherry-pick leaves the rest of its branch behind.
        Ok(authored(&original)?.iter().all(|at| new.contains(at)).then_some(original))
    }

    /// The commits that were merged into the first parents of `tip` after `since`, in that order.
    pub fn merged_between(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let range = format!("{}..{}", since.as_str(), tip.as_str());
        let listing =
            self.git.run(&["rev-list", "--first-parent", "--parents", "--reverse", range.as_str(), "--"])?;
        Ok(text(&listing).lines().flat_map(|line| line.split(' ').skip(2)).map(CommitId::new).collect())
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

    /// Keeps a file of the user's own out of their commits, unless git tracks or ignores it already.
    pub fn exclude(&self, file: &str) -> Result<()> {
        if self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard", "--", file])?.is_empty() {
            return Ok(());
        }
        let list = self.common_dir().join(EXCLUDED);
        let old = files::read_if_present(&list)?.unwrap_or_default();
        let separator = if old.is_empty() || old.ends_with(b"\n") { "" } else { "\n" };
        files::write(&list, [old, format!("{separator}/{file}\n").into_bytes()].concat())
    }

    pub fn has_linked_worktrees(&self) -> bool {
        !files::entries(&self.common_dir().join("worktrees")).is_empty()
    }

    /// Takes out the line that [`Self::exclude`] adds.
    pub fn stop_excluding(&self, file: &str) -> Result<()> {
        let (list, line) = (self.common_dir().join(EXCLUDED), format!("/{file}\n"));
        let Some(old) = files::read_if_present(&list)? else { return Ok(()) };
        let kept = old.split_inclusive(|byte| *byte == b'\n').filter(|it| *it != line.as_bytes());
        files::write(&list, kept.collect::<Vec<_>>().concat())
    }
}
