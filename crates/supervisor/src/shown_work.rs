//! Shows a run's commits to a person. A rejected commit may hold the very secret that it was rejected for.

use vouchsafe_checks::invariant::secrets::adds_secret;
use vouchsafe_core::{finding::Effect, id::CommitId, rule::Rule, state::RunState};
use vouchsafe_host::{
    error::Result,
    git::Repo,
    project_secrets::{recorded_secrets, secrets_of},
    secrets::Secrets,
    store::RunFolder,
};

const LEFT_OUT: &str = "This file is left out, because it was found to hold a secret.";

pub(crate) struct ShownWork<'a> {
    state: &'a RunState,
    secrets: Secrets,
    /// A run without fingerprints cannot tell its secrets from other text, so these files are not shown at all.
    left_out: Vec<String>,
}

impl<'a> ShownWork<'a> {
    pub fn of(folder: &RunFolder, state: &'a RunState) -> Self {
        if let Some(secrets) = recorded_secrets(folder, &state.spec) {
            return Self { state, secrets, left_out: Vec::new() };
        }
        tracing::debug!(run = %folder.id, "the run has no fingerprints, so files with secrets are left out");
        let frozen = folder.frozen(&state.spec.frozen_hash).unwrap_or_default();
        let findings = state.cases().flat_map(|(_, case)| &case.checked.findings);
        let rejected =
            findings.filter(|finding| finding.rule() == Rule::Secret && finding.effect == Effect::Rejects);
        let left_out = rejected.filter_map(|finding| finding.path.clone()).collect();
        Self { state, secrets: secrets_of(&state.spec.repository, &frozen), left_out }
    }

    /// Returns whether the commit can be shown byte for byte.
    pub fn is_clean(&self, repo: &Repo, commit: &CommitId) -> Result<bool> {
        let accepted = self.state.outcome.as_ref().filter(|outcome| outcome.is_accepted());
        if accepted.is_some_and(|outcome| outcome.commit.as_ref() == Some(commit)) {
            return Ok(true);
        }
        Ok(self.left_out.is_empty() && !adds_secret(repo, &self.state.spec.base, commit, &self.secrets)?)
    }

    pub fn file(&self, path: &str, text: &str) -> String {
        if self.left_out.iter().any(|left_out| left_out == path) {
            return LEFT_OUT.to_owned();
        }
        self.secrets.redact(text).into_owned()
    }

    /// Returns the change from the base to `commit`, with its secrets masked.
    pub fn patch(&self, repo: &Repo, commit: &CommitId) -> Result<String> {
        let base = &self.state.spec.base;
        let (mut shown, mut notes) = (repo.tree_of(commit)?, String::new());
        if !self.left_out.is_empty() {
            let mut changes = repo.changes(base, commit)?;
            changes.retain(|change| self.left_out.contains(&change.name()));
            notes = changes.iter().map(|change| format!("@@ {:?}: {LEFT_OUT}\n", change.name())).collect();
            shown = repo.undo(&shown, &changes)?;
        }
        // Git shows a file with a late NUL, or one that `.gitattributes` calls text, as it is.
        let patch = String::from_utf8_lossy(&repo.patch(base, &shown, &[], &[])?).replace('\0', "");
        Ok(notes + &self.secrets.redact(&patch))
    }
}
