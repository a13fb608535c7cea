//! The user's remotes: finding one, fetching a branch and pushing.

use std::{collections::BTreeMap, time::Duration};

use vouchsafe_core::{command::Exit, id::CommitId};

use super::{Repo, text};
use crate::{
    cancel::Cancel,
    error::{HostError, Result},
    process::{self, Spec},
};

/// A transfer that takes longer than this is treated as hung.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Runs a fetch or a push. `failure` gets what git said.
pub(super) fn transfer(git: &Spec, cancel: &Cancel, failure: impl FnOnce(&str) -> HostError) -> Result<()> {
    transfer_saying(git, cancel, failure).map(drop)
}

fn transfer_saying(git: &Spec, cancel: &Cancel, failure: impl FnOnce(&str) -> HostError) -> Result<String> {
    match process::gather(git, TRANSFER_TIMEOUT, cancel) {
        (Exit::Code(0), said) => Ok(said),
        (Exit::Cancelled, _) => Err(HostError::Cancelled),
        (Exit::TimedOut, _) => Err(failure(
            "it does not answer, or ssh waits for a passphrase or for a new host to be confirmed",
        )),
        (_, said) => Err(failure(said.trim())),
    }
}

impl Repo {
    pub fn has_remote(&self, name: &str) -> Result<bool> {
        Ok(self.git.ask(&["remote", "get-url", "--", name])?.is_some())
    }

    /// The URL of a remote as git uses it, and then as it is written, before any `insteadOf`.
    pub fn remote_urls(&self, name: &str) -> Result<Vec<String>> {
        let used = self.git.ask(&["remote", "get-url", "--", name])?;
        Ok(used
            .into_iter()
            .chain(self.git.ask(&["config", "--get", &format!("remote.{name}.url")])?)
            .collect())
    }

    /// The remote that has a key such as `remote.NAME.gh-resolved` set to `value`.
    pub fn remote_with(&self, key: &str, value: &str) -> Result<Option<String>> {
        let found =
            self.git.ask(&["config", "--get-regexp", &format!(r"^remote\..*\.{key}$")])?.unwrap_or_default();
        let ending = format!(".{key} {value}");
        Ok(found
            .lines()
            .find_map(|line| line.strip_prefix("remote.")?.strip_suffix(&ending))
            .map(str::to_owned))
    }

    /// Where `git push` would send `branch`.
    pub fn push_remote(&self, branch: &str) -> Result<Option<String>> {
        for key in [
            format!("branch.{branch}.pushRemote"),
            "remote.pushDefault".into(),
            format!("branch.{branch}.remote"),
        ] {
            if let Some(remote) = self.git.ask(&["config", "--get", &key])?.filter(|remote| remote != ".") {
                return Ok(Some(remote));
            }
        }
        let remotes = text(&self.git.run(&["remote"])?);
        Ok(remotes.lines().find(|name| *name == "origin").or(remotes.lines().next()).map(str::to_owned))
    }

    /// Fetches the commit that `branch` is at on `remote` into `keep`, a ref of ours.
    pub fn fetch_branch(&self, remote: &str, branch: &str, keep: &str, cancel: &Cancel) -> Result<CommitId> {
        assert!(keep.starts_with("refs/vouchsafe/"), "{keep} is not ours to write");
        let refspec = format!("+refs/heads/{branch}:{keep}");
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--refmap=",
            "--no-recurse-submodules",
        ];
        let fetch = self.users().git.spec(&[&options[..], &["--", remote, &refspec]].concat());
        transfer(&fetch, cancel, |said| HostError::git(format!("fetch {remote}"), said))?;
        self.git.oid(&["rev-parse", "--verify", keep])
    }

    /// The branches of `remote` whose names start with `prefix`, as it says now.
    pub fn remote_branches(
        &self,
        remote: &str,
        prefix: &str,
        cancel: &Cancel,
    ) -> Result<BTreeMap<String, CommitId>> {
        let list =
            self.users().git.spec(&["ls-remote", "--heads", "--", remote, &format!("refs/heads/{prefix}*")]);
        let said =
            transfer_saying(&list, cancel, |said| HostError::git(format!("ls-remote {remote}"), said))?;
        let lines = said.lines().filter_map(|line| line.split_once("\trefs/heads/"));
        Ok(lines.map(|(commit, name)| (name.to_owned(), CommitId::new(commit))).collect())
    }

    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        Ok(!name.starts_with('-')
            && self.git.ask(&["check-ref-format", &format!("refs/heads/{name}")])?.is_some())
    }

    /// Moves the remote's `branch` from `old` to `commit`, which descends from it, and fails if the branch is anywhere
    /// else. The user's hooks run, since a `pre-push` hook guards what leaves, and uploads LFS files.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        (branch, old): (&str, Option<&CommitId>),
        cancel: &Cancel,
    ) -> Result<()> {
        assert!(old.map_or(Ok(true), |old| self.is_ancestor(old, commit))?, "a push never drops a commit");
        // Without the lease, a push would bring back commits that someone has just taken off the branch.
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", old.map_or("", CommitId::as_str));
        let refspec = format!("{commit}:refs/heads/{branch}");
        let spec = self.git.0.running("git", ["push", "--quiet", &lease, "--", remote, &refspec]);
        transfer(&spec, cancel, |said| HostError::git(format!("push {remote}"), said))
    }
}
