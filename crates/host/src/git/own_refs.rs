//! The refs that are ours to write: `vouchsafe/*` branches and `refs/vouchsafe/*`.

use std::{collections::BTreeMap, path::Path};

use vouchsafe_core::id::{CommitId, RunId};

use super::{Repo, text};
use crate::{error::Result, files};

const OWN_REFS: &str = "refs/vouchsafe/";
/// How often `deliver` tries another name when git refuses one.
const MAX_REFUSALS: u32 = 16;

impl Repo {
    /// The refs in a folder such as `refs/vouchsafe/<run>/`, by their names within it. Private ones are included.
    pub fn refs_under(&self, folder: &str) -> Result<BTreeMap<String, CommitId>> {
        let listing = text(&self.git.run(&["for-each-ref", "--format=%(refname) %(objectname)", folder])?);
        let refs = listing.lines().filter_map(|line| line.strip_prefix(folder)?.split_once(' '));
        let mut refs: BTreeMap<_, _> =
            refs.map(|(name, oid)| (name.to_owned(), CommitId::new(oid))).collect();
        for file in self.private_ref_file(folder).iter().flat_map(|folder| files::entries(folder)) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // A draft of `files::replace` has a leading dot.
            if !name.starts_with('.') {
                refs.extend(self.private_ref(&format!("{folder}{name}"))?.map(|commit| (name, commit)));
            }
        }
        Ok(refs)
    }

    /// The runs and queues that started in this repository, wherever it lay at the time.
    pub fn runs_started_here(&self) -> Result<Vec<RunId>> {
        let refs = self.refs_under(OWN_REFS)?;
        Ok(refs.keys().filter_map(|name| name.strip_suffix("/base")).map(RunId::new).collect())
    }

    /// Sets a ref under `refs/vouchsafe/`, so that `commit` is never pruned. With private objects, the ref is private too.
    pub fn keep(&self, git_ref: &str, commit: &CommitId) -> Result<()> {
        assert!(git_ref.starts_with(OWN_REFS), "{git_ref} is not ours to write");
        if let Some(file) = self.private_ref_file(git_ref) {
            return files::replace(&file, commit.as_str());
        }
        // `update-ref` looks only for the commit, and a ref to missing files would break the user's `git gc`.
        let walk = ["rev-list", "--quiet", "--objects", "--missing=allow-promisor", "--ignore-missing"];
        self.git.run(&[&walk[..], &[commit.as_str(), "--not", "HEAD", "--"]].concat())?;
        self.git.run(&["update-ref", git_ref, commit.as_str()]).map(drop)
    }

    /// Sets refs under `refs/vouchsafe/` in the user's repository, to commits that descend from `base`.
    pub fn publish_refs(&self, refs: &[(String, CommitId)], base: &CommitId) -> Result<()> {
        assert!(refs.iter().all(|(name, _)| name.starts_with(OWN_REFS)), "{refs:?} are not ours to write");
        if refs.is_empty() {
            return Ok(());
        }
        let commits: Vec<_> = refs.iter().map(|(_, commit)| commit).collect();
        let updates: String = refs.iter().map(|(name, commit)| format!("update {name} {commit}\n")).collect();
        self.publish(&commits, base, |users| {
            users.git.feed(&["update-ref", "--stdin"], updates.as_bytes()).map(drop)
        })
    }

    /// Makes the branch `vouchsafe/<name>`, or `<name>-2` and so on when that holds other work. No branch is ever
    /// moved. `commit` descends from `base`.
    pub fn deliver(&self, name: &str, commit: &CommitId, base: &CommitId) -> Result<String> {
        // A branch named `vouchsafe` leaves no room for any under `vouchsafe/`.
        let prefix =
            if self.resolve("refs/heads/vouchsafe")?.is_some() { "vouchsafe-" } else { "vouchsafe/" };
        let taken = self.refs_under("refs/heads/")?;
        let mut refusals = 0;
        for number in 1.. {
            let branch =
                if number == 1 { format!("{prefix}{name}") } else { format!("{prefix}{name}-{number}") };
            if taken.get(&branch) == Some(commit) {
                return Ok(branch);
            }
            if taken.keys().any(|other| Path::new(other).starts_with(&branch)) {
                continue;
            }
            // The empty old value refuses a name that a parallel run took a moment ago.
            let git_ref = format!("refs/heads/{branch}");
            let create = ["update-ref", "-m", "vouchsafe: verified", &git_ref, commit.as_str(), ""];
            match self.publish(&[commit], base, |users| users.git.run(&create).map(drop)) {
                Ok(()) => return Ok(branch),
                Err(error)
                    if refusals == MAX_REFUSALS || self.branch_tip(&branch)?.as_ref() == Some(commit) =>
                {
                    return Err(error);
                }
                Err(error) => tracing::debug!(%error, branch, "trying the next name"),
            }
            refusals += 1;
        }
        unreachable!("there is always another number")
    }

    /// Whether `commit` is in the history of a branch that is not one of ours.
    pub fn is_on_users_branch(&self, commit: &CommitId) -> Result<bool> {
        // This lists `commit` unless one of those branches has it, and fails if the commit is gone.
        let walk =
            ["rev-list", "-1", commit.as_str(), "--not", "--exclude=vouchsafe[/-]*", "--branches", "--"];
        Ok(self.git.ask(&walk)?.is_some_and(|listed| listed.is_empty()))
    }

    /// Whether a branch that we delivered is still at `commit`, and nobody has it checked out.
    pub fn is_untouched(&self, branch: &str, commit: &CommitId) -> Result<bool> {
        Ok(self.branch_tip(branch)?.as_ref() == Some(commit)
            && self.checkout_of(branch)?.is_none()
            && !self.is_being_rebased(branch))
    }

    /// Deletes a branch that we delivered, unless it has moved from `commit`.
    pub fn delete_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        assert!(is_ours(branch), "{branch} is not ours to delete");
        let delete = ["update-ref", "-d", &format!("refs/heads/{branch}"), commit.as_str()];
        self.users().git.run(&delete).map(drop)
    }

    /// Deletes the ref `prefix`, or the refs under it. It lies under `refs/vouchsafe/`.
    pub fn forget(&self, prefix: &str) -> Result<()> {
        assert!(prefix.starts_with(OWN_REFS), "{prefix} is not ours to delete");
        self.private_ref_file(prefix).iter().try_for_each(|path| files::remove(path))?;
        let git = self.users().git;
        let deletions = git.run(&["for-each-ref", "--format=delete %(refname)", prefix])?;
        git.feed(&["update-ref", "--stdin"], &deletions).map(drop)
    }
}

fn is_ours(branch: &str) -> bool {
    branch.starts_with("vouchsafe/") || branch.starts_with("vouchsafe-")
}
