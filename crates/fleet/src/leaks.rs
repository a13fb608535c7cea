//! An attempt that wrote a key into a file is rejected for that, and must not carry the key to the remote.

use std::collections::BTreeMap;

use vouchsafe_core::id::CommitId;
use vouchsafe_host::{error::Result, git::Repo, secrets::Secrets};
use vouchsafe_supervisor::adds_secret;

pub(crate) struct Leaks {
    pub secrets: Secrets,
    repo: Repo,
    base: CommitId,
    known: BTreeMap<CommitId, bool>,
}

impl Leaks {
    pub fn new(repo: Repo, base: CommitId, secrets: Secrets) -> Self {
        Self { secrets, repo, known: [(base.clone(), false)].into(), base }
    }

    /// Whether it adds a secret to the base.
    pub fn are_in(&mut self, commit: Option<&CommitId>) -> Result<bool> {
        let Some(commit) = commit else { return Ok(false) };
        if let Some(known) = self.known.get(commit) {
            return Ok(*known);
        }
        let leaks = adds_secret(&self.repo, &self.base, commit, &self.secrets)?;
        self.known.insert(commit.clone(), leaks);
        Ok(leaks)
    }
}
