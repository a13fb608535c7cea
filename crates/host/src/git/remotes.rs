//! The user's remotes: finding one, fetching a branch and pushing.

use vouchsafe_core::id::Oid;

use super::{Git, Repo, text};
use crate::{
    error::{HostError, Result},
    process,
};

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
    pub fn fetch_branch(&self, remote: &str, branch: &str, keep: &str) -> Result<Oid> {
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
        self.git.run(&[&options[..], &["--", remote, &refspec]].concat())?;
        self.git.oid(&["rev-parse", "--verify", keep])
    }

    /// Never by force. The user's hooks run, since a `pre-push` hook guards what leaves, and uploads LFS files.
    pub fn push(&self, remote: &str, source: &str, destination: &str) -> Result<()> {
        let Git(spec) = &self.git;
        let spec = spec.running("git", ["push", "--quiet", "--", remote, &format!("{source}:{destination}")]);
        let failure = |stderr| HostError::Git { command: format!("push {remote}"), stderr };
        let pushed = process::capture(&spec, b"").map_err(|error| failure(error.to_string()))?;
        if pushed.code == 0 { Ok(()) } else { Err(failure(pushed.stderr)) }
    }
}
