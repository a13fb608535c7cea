//! What a site remembers across a restart, and from one run to the next. If it is lost, set-up runs again.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::CommitId;

use crate::{
    error::{IoContext, Result},
    files,
};

const FILE: &str = "site-v1.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SiteState {
    pub slot: u32,
    /// The pool's session in which set-up last ran from its first command.
    pub session: Option<String>,
    /// What failed on a base in that session, and on each base since. No stale set-up is to blame for these.
    pub failed_when_fresh: BTreeSet<String>,
    /// The set-up whose output is in the worktree.
    #[serde(flatten)]
    pub current: SetUpRecord,
    /// The set-up that the checkpoints hold. It differs only where set-up ran again among a generator's work.
    pub checkpointed: SetUpRecord,
    /// Every path that set-up has ever made here.
    pub once_made: Vec<String>,
    /// While set-up runs among a generator's work: the generator's own files in set-up's folders.
    pub generators_files: Option<Vec<String>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SetUpRecord {
    /// The commit for which set-up succeeded.
    pub set_up_for: Option<CommitId>,
    /// The untracked paths that each command made.
    pub made: Vec<Vec<String>>,
    /// The tracked files that each command read, sorted.
    pub read: Vec<Vec<String>>,
}

impl SetUpRecord {
    pub fn made_paths(&self) -> Vec<PathBuf> {
        self.made.iter().flatten().map(PathBuf::from).collect()
    }
}

impl SiteState {
    pub fn read(private: &Path) -> Result<Self> {
        let stored = files::read_if_present(&private.join(FILE))?;
        Ok(stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    pub fn write(&self, private: &Path) -> Result<()> {
        let path = private.join(FILE);
        files::replace(&path, serde_json::to_vec(self).map_err(Into::into).doing("write", &path)?)
    }

    /// Makes all of set-up run again.
    pub fn invalidate(&mut self) {
        (self.current.set_up_for, self.checkpointed.set_up_for) = (None, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_of_the_first_release_opens() {
        let private = tempfile::tempdir().unwrap();
        let stored =
            r#"{"slot":2,"set_up_for":"abc","made":[["deps"]],"read":[["package.json"]],"pristine":7}"#;
        files::write(&private.path().join(FILE), stored).unwrap();
        let state = SiteState::read(private.path()).unwrap();
        assert_eq!((state.slot, state.current.made_paths()), (2, vec!["deps".into()]));
        assert_eq!(
            (state.current.set_up_for, state.checkpointed.set_up_for),
            (Some(CommitId::new("abc")), None)
        );
    }
}
