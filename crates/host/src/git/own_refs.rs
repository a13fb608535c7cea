//! The refs that are ours to write: `vouchsafe/*` branches and `refs/vouchsafe/*`.

use std::{collections::BTreeMap, path::Path};

use vouchsafe_core::id::Oid;

use super::{Repo, text};
use crate::error::Result;

impl Repo {
    /// The refs in a folder such as `refs/vouchsafe/<run>/`, by their names within it.
    pub fn refs_under(&self, folder: &str) -> Result<BTreeMap<String, Oid>> {
        let listing = text(&self.git.run(&["for-each-ref", "--format=%(refname) %(objectname)", folder])?);
        let refs = listing.lines().filter_map(|line| line.strip_prefix(folder)?.split_once(' '));
        Ok(refs.map(|(name, oid)| (name.to_owned(), Oid::new(oid))).collect())
    }

    /// Sets a ref under `refs/vouchsafe/`, so that git never prunes `commit`.
    pub fn keep(&self, git_ref: &str, commit: &Oid) -> Result<()> {
        assert!(git_ref.starts_with("refs/vouchsafe/"), "{git_ref} is not ours to write");
        self.git.run(&["update-ref", git_ref, commit.as_str()]).map(drop)
    }

    /// Makes `vouchsafe/<name>`, or `<name>-2` and so on when that holds other work. No branch is ever moved.
    pub fn deliver(&self, name: &str, commit: &Oid) -> Result<String> {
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
            match self.git.run(&[
                "update-ref",
                "-m",
                "vouchsafe: verified",
                &format!("refs/heads/{branch}"),
                commit.as_str(),
                "",
            ]) {
                Ok(_) => return Ok(branch),
                Err(error) if refusals == 16 => return Err(error),
                Err(_) => refusals += 1,
            }
        }
        unreachable!("there is always another number")
    }

    /// Whether `commit` is in the history of a branch that is not one of ours.
    pub fn is_on_users_branch(&self, commit: &Oid) -> Result<bool> {
        let args =
            ["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit.as_str(), "refs/heads/"];
        Ok(self.git.ask(&args)?.is_some_and(|branches| branches.lines().any(|branch| !is_ours(branch))))
    }

    /// Whether a branch that we delivered is still at `commit`, and nobody has it checked out.
    pub fn is_untouched(&self, branch: &str, commit: &Oid) -> Result<bool> {
        Ok(self.branch_tip(branch)?.as_ref() == Some(commit)
            && self.checkout_of(branch)?.is_none()
            && !self.is_being_rebased(branch))
    }

    /// Deletes a branch that we delivered, unless it has moved from `commit`.
    pub fn withdraw(&self, branch: &str, commit: &Oid) -> Result<()> {
        assert!(is_ours(branch), "{branch} is not ours to delete");
        self.git.run(&["update-ref", "-d", &format!("refs/heads/{branch}"), commit.as_str()]).map(drop)
    }

    /// Deletes the refs under `prefix`, which is under `refs/vouchsafe/`.
    pub fn forget(&self, prefix: &str) -> Result<()> {
        assert!(prefix.starts_with("refs/vouchsafe/"), "{prefix} is not ours to delete");
        let deletions = self.git.run(&["for-each-ref", "--format=delete %(refname)", prefix])?;
        self.git.feed(&["update-ref", "--stdin"], &deletions).map(drop)
    }
}

fn is_ours(branch: &str) -> bool {
    branch.starts_with("vouchsafe/") || branch.starts_with("vouchsafe-")
}
