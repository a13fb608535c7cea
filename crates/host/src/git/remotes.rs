//! The user's remotes: finding one, fetching a branch and pushing.

use std::time::Duration;

use vouchsafe_core::{command::Exit, id::CommitId};

use super::{Repo, text};
use crate::{
    cancel::Cancel,
    error::{GitCause, HostError, Result},
    process::{self, Spec},
};

/// A transfer that takes longer than this is treated as hung.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Runs a fetch or a push. `failure` gets what git said.
pub(super) fn transfer(git: &Spec, cancel: &Cancel, failure: impl FnOnce(&str) -> HostError) -> Result<()> {
    match process::gather(git, TRANSFER_TIMEOUT, cancel) {
        (Exit::Code(0), _) => Ok(()),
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

    /// It replaces no commit but `ours`, an earlier push. The user's hooks run, since a `pre-push` hook guards what
    /// leaves, and uploads LFS files.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
        ours: Option<&CommitId>,
        cancel: &Cancel,
    ) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        match (self.push_with(&["--", remote, &refspec], remote, cancel), ours) {
            (Err(HostError::Git { cause: GitCause::PushRejected, .. }), Some(ours)) => {
                let lease = format!("--force-with-lease=refs/heads/{branch}:{ours}");
                self.push_with(&[&lease, "--", remote, &refspec], remote, cancel)
            }
            (pushed, _) => pushed,
        }
    }

    fn push_with(&self, args: &[&str], remote: &str, cancel: &Cancel) -> Result<()> {
        let spec = self.git.0.running("git", [&["push", "--quiet"], args].concat());
        transfer(&spec, cancel, |said| HostError::git(format!("push {remote}"), said))
    }
}
