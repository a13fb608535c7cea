//! The tags and branches that a worktree's `.git` has. `git describe` and `git diff origin/main...` need them.
//!
//! All of them lie in the history of the commit that is checked out, since later ones could hold the answer.

use std::sync::{Arc, PoisonError};

use vouchsafe_core::id::CommitId;

use super::{Repo, text};
use crate::error::Result;

/// A project's scripts compare with these, whether or not a command names them.
const USUAL_BRANCHES: [&str; 5] = ["HEAD", "main", "master", "develop", "trunk"];

impl Repo {
    /// The same repository, whose worktrees also get the branches that these commands name.
    pub fn for_commands<'a>(mut self, commands: impl IntoIterator<Item = &'a str>) -> Self {
        self.commands = commands.into_iter().collect::<Vec<_>>().join("\n").into();
        (self.latest_refs, self.parents) = Default::default();
        self
    }

    /// The contents of `packed-refs`. A main branch that has moved on stands at its merge base with `commit`.
    pub(super) fn visible_refs(&self, commit: &CommitId) -> Result<Arc<Vec<u8>>> {
        // No ref points at a commit that we have just made, so each cycle's has the refs of the base.
        let parents = self.parents.lock().unwrap_or_else(PoisonError::into_inner);
        let history = std::iter::successors(Some(commit), |commit| parents.get(*commit));
        let commit = &history.last().unwrap_or(commit).clone();
        drop(parents);
        self.latest_refs.get(commit.clone(), || {
            let list = |filter: &str, format: &str, tags: &[&str]| {
                let options = ["for-each-ref", format, filter, commit.as_str(), "refs/heads", "refs/remotes"];
                self.git.run(&[&options, tags].concat())
            };
            let mut refs = list("--merged", "--format=%(objectname) %(refname)", &["refs/tags"])?;
            let ahead = text(&list("--no-merged", "--format=%(objectname) %(refname) %(symref)", &[])?);
            let ahead: Vec<Vec<_>> = ahead.lines().map(|line| line.split(' ').collect()).collect();
            // `origin/HEAD` names the remote's default branch.
            let defaults: Vec<_> =
                ahead.iter().filter_map(|words| words.get(2)).filter(|it| !it.is_empty()).collect();
            let mut latest: Option<(&str, Option<CommitId>)> = None;
            for words in &ahead {
                let [tip, name, ..] = words[..] else { continue };
                if !self.is_compared_with(name) && !defaults.contains(&&name) {
                    continue;
                }
                if latest.as_ref().is_none_or(|(known, _)| *known != tip) {
                    latest = Some((tip, self.merge_base(&CommitId::new(tip), commit)?));
                }
                if let Some((_, Some(merge_base))) = &latest {
                    refs.extend(format!("{merge_base} {name}\n").bytes());
                }
            }
            Ok(Arc::new(refs))
        })
    }

    fn is_compared_with(&self, name: &str) -> bool {
        let remote = name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/'));
        let branch = remote.map_or(name.trim_start_matches("refs/heads/"), |(_, branch)| branch);
        USUAL_BRANCHES.contains(&branch) || self.commands.contains(branch)
    }
}
