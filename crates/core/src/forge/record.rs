//! All that is stored about a task's pull request. Add fields with defaults, and rename nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    facts::{CheckState, CiCheck, Observed},
    repository::Repository,
};
use crate::{
    id::{CommitId, RunId},
    queue::Work,
};

pub const PULL_REQUEST_VERSION: u32 = 1;

/// It holds no comment and no log, which are read from the forge when they are needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    pub version: u32,
    /// The run that was proposed first names the record.
    pub id: RunId,
    pub repository: Repository,
    pub base_remote: String,
    /// In a fork, this is another remote.
    pub head_remote: String,
    pub branch: String,
    pub number: u64,
    pub url: String,
    /// Repairs go by the frozen inputs of this run, which was proposed last.
    pub run: RunId,
    /// This is the latest accepted work that was pushed.
    pub work: Work,
    pub sign_off: bool,
    pub standing: Standing,
    pub seen_at: Timestamp,
    /// The forge's rate limit lasts until then.
    pub not_before: Option<Timestamp>,
    /// A person allowed repairs these paths.
    pub allow: Vec<String>,
    /// A person gave this message for the commits of repairs.
    pub message: Option<String>,
    pub repairs_allowed: u32,
    pub repairs: Vec<Repair>,
    pub reruns: Vec<Rerun>,
    /// This counts, for each attempt of a check, how often its log was not there.
    pub missing_logs: BTreeMap<u64, u32>,
    /// These are the keys of the notices that were given, and of the replies that were posted.
    pub said: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repair {
    pub run: RunId,
    /// It starts from this commit, and is pushed only on top of it.
    pub head: CommitId,
    pub task: RepairTask,
    /// This is stored before it is pushed.
    pub commit: Option<CommitId>,
    pub end: Option<RepairEnd>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RepairTask {
    /// This commit of the base is to be merged in.
    pub merge: Option<CommitId>,
    /// These are the names of failed checks.
    pub checks: BTreeSet<String>,
    /// These are the keys of comments.
    pub comments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairEnd {
    Pushed,
    Failed,
    /// The branch moved meanwhile, so its task is open again.
    Overtaken,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rerun {
    pub commit: CommitId,
    pub group: u64,
    /// This maps each check to its attempt that failed.
    pub attempts: BTreeMap<String, u64>,
    pub state: RerunState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RerunState {
    /// The forge may or may not have got the request.
    #[default]
    Intended,
    Started(Timestamp),
    Refused,
}

/// Says where a pull request stood when it was last seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Open,
    Checking,
    Repairing,
    NeedsPerson,
    Green,
    Merged,
    Closed,
}

impl Standing {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Merged | Self::Closed)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Open => "open",
            Self::Checking => "waiting for CI",
            Self::Repairing => "being repaired",
            Self::NeedsPerson => "waiting for you",
            Self::Green => "green",
            Self::Merged => "merged",
            Self::Closed => "closed",
        })
    }
}

impl PullRequest {
    /// Whether a repair has taken the comment, or the user was shown it.
    pub fn knows_comment(&self, key: &str) -> bool {
        let has_it = |repair: &Repair| repair.task.comments.iter().any(|own| own == key);
        self.said.contains(key)
            || self.repairs.iter().any(|repair| repair.end != Some(RepairEnd::Overtaken) && has_it(repair))
    }

    pub fn rerun_of(&self, commit: &CommitId, check: &CiCheck) -> Option<&Rerun> {
        self.reruns.iter().rfind(|rerun| {
            rerun.commit == *commit
                && Some(rerun.group) == check.group
                && rerun.attempts.contains_key(&check.name)
        })
    }

    /// Notes how far the rerun of a group's failed checks has come.
    pub fn note_rerun(&mut self, seen: &Observed, group: u64, state: RerunState) {
        let failed =
            seen.checks.iter().filter(|it| it.group == Some(group) && it.state == CheckState::Failed);
        let attempts = failed.map(|check| (check.name.clone(), check.id)).collect();
        let rerun = Rerun { commit: seen.head.clone(), group, attempts, state };
        self.reruns.retain(|old| (&old.commit, &old.attempts) != (&rerun.commit, &rerun.attempts));
        self.reruns.push(rerun);
    }

    pub fn begin_repair(&mut self, run: RunId, head: CommitId, task: RepairTask) {
        self.repairs.push(Repair { run, head, task, commit: None, end: None });
        self.standing = Standing::Repairing;
    }

    pub fn amend_repair(&mut self, change: impl FnOnce(&mut Repair)) {
        if let Some(repair) = self.repairs.last_mut() {
            change(repair);
        }
    }
}
