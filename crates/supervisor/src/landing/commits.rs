//! Makes the commit that carries accepted work onto a branch, as the repository wants its commits.

use vouchsafe_core::{
    forge::Source,
    id::{CommitId, TreeId},
    subject,
    tree::Change,
};
use vouchsafe_host::error::{HostError, Result};

use super::{accepted::Accepted, destination::Destination};
use crate::commit_message;

const FOLLOW_UP: &str = "Address feedback";

impl Destination<'_> {
    /// It is the very commit that passed, unless the parent, the message or a signature has to differ.
    pub fn commit(&self, run: &Accepted, tree: &TreeId, parents: &[&CommitId]) -> Result<CommitId> {
        let (repo, spec) = (&self.repo, &run.state.spec);
        let text = match &self.options.message {
            Some(message) => message.clone(),
            None => commit_message::with_body(&self.subject(run, tree, parents[0])?, &spec.contract),
        };
        let mut signer = None;
        if self.options.settings.or(&run.frozen()?.settings.landing).sign_off == Some(true) {
            signer = Some(repo.committer()?.ok_or_else(|| {
                HostError::refused(
                    "`sign_off` needs your name",
                    "set `user.name` and `user.email` in git's config",
                )
            })?);
        }
        let message =
            repo.through_message_hook(&commit_message::with_trailers(&text, spec, signer.as_deref()))?;
        let is_same = parents == [&spec.base] && *tree == repo.tree_of(&run.commit)?;
        if is_same && message == repo.message_of(&run.commit)? && !repo.signs_commits()? {
            return Ok(run.commit.clone());
        }
        repo.commit_as_user(tree, parents, &message)
    }

    fn subject(&self, run: &Accepted, tree: &TreeId, parent: &CommitId) -> Result<String> {
        let (repo, contract) = (&self.repo, &run.state.spec.contract);
        if contract.source() == Some(&Source::Merge) {
            return Ok(contract.title.clone());
        }
        let mut turns = run.state.cycles.iter().rev().filter_map(|cycle| cycle.turn.as_ref());
        let proposed = turns.find_map(|turn| subject::proposed_in(&turn.message));
        let phrase = match proposed.or_else(|| commit_message::subject_of(contract)) {
            Some(phrase) => phrase,
            None => {
                subject::of_paths(&repo.changes(parent, tree)?.iter().map(Change::name).collect::<Vec<_>>())
            }
        };
        let history = repo.recent_subjects(&self.tip)?;
        let styled = subject::in_style_of(&history, &phrase);
        // A later pass would often repeat the subject of the first.
        let is_repeated = self.options.is_proposal
            && *parent != self.tip
            && repo.recent_subjects(parent)?.contains(&styled);
        Ok(if is_repeated && !contract.is_repair() {
            subject::in_style_of(&history, FOLLOW_UP)
        } else {
            styled
        })
    }
}
