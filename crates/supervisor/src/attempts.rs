//! Decides which of a run's attempts the user's repository gets. All of them stay in the run's own folder.

use std::collections::BTreeMap;

use vouchsafe_checks::{CheckContext, invariant::inspect_content};
use vouchsafe_core::{finding::Finding, id::CommitId, state::RunState};
use vouchsafe_host::{error::Result, git::Repo};

/// Sets `refs/vouchsafe/RUN/cycle-N` and `unfinished` for each attempt that adds no secret and no huge file.
/// The run goes on if that fails, since it needs none of those refs itself.
pub(crate) fn publish(context: &CheckContext, state: &RunState) {
    let is_fit = |commit: &CommitId| {
        let findings = inspect_content(context, &context.repo.changes(&state.spec.base, commit)?)?;
        Ok(!findings.iter().any(Finding::forbids_sharing))
    };
    if let Err(error) = publish_with(context.repo, state, is_fit) {
        tracing::debug!(%error, "the attempts got no refs in the repository");
    }
}

/// Does what `publish` does, for the copy of a run that went on elsewhere. An attempt that was never checked gets
/// no ref.
pub fn publish_checked_attempts(repo: &Repo, state: &RunState) -> Result<()> {
    publish_with(repo, state, |_| Ok(false))
}

/// `is_fit` judges the attempts that the checks have not seen.
fn publish_with(repo: &Repo, state: &RunState, is_fit: impl Fn(&CommitId) -> Result<bool>) -> Result<()> {
    let run = &state.spec.id;
    let mut attempts = Vec::new();
    for cycle in &state.cycles {
        let Some(snapshot) = &cycle.snapshot else { continue };
        let findings = cycle.checked.as_ref().map(|checked| &checked.findings);
        attempts.push((format!("cycle-{}", cycle.number), snapshot.commit.clone(), findings));
    }
    if state.turn_unfinished {
        attempts.extend(repo.resolve(&run.git_ref("unfinished"))?.map(|it| ("unfinished".into(), it, None)));
    }
    if attempts.is_empty() {
        return Ok(());
    }
    let published = repo.users().refs_under(&run.git_ref(""))?;
    let mut refs = BTreeMap::new();
    for (name, commit, findings) in attempts {
        let is_fit = match findings {
            Some(findings) => !findings.iter().any(Finding::forbids_sharing),
            None => published.get(&name) == Some(&commit) || is_fit(&commit)?,
        };
        // A fleet does not send an attempt in which it sees a secret.
        if is_fit && (published.get(&name) == Some(&commit) || repo.has_commit(&commit)?) {
            refs.insert(name, commit);
        } else {
            tracing::debug!(name, "this attempt stays out of the repository");
        }
    }
    refs.retain(|name, commit| published.get(name) != Some(commit));
    let refs: Vec<_> = refs.into_iter().map(|(name, commit)| (run.git_ref(&name), commit)).collect();
    repo.publish_refs(&refs, &state.spec.base)
}
