//! The events of a queue's journal. They are stored, so add fields with defaults and rename nothing.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::{
    id::{CommitId, RunId},
    run::Outcome,
    state::RunState,
    usage::Usage,
    verdict::StopReason,
};

pub const QUEUE_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueRecord {
    pub version: u32,
    pub at: Timestamp,
    pub event: QueueEvent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueEvent {
    Started(Box<QueueSpec>),
    /// Each is new, or takes the place of a task of its name that is neither running nor accepted.
    TasksAdded {
        tasks: Vec<Task>,
    },
    /// The task holds one of the queue's job slots from now on.
    TaskStarted {
        task: String,
    },
    RunOpened {
        task: String,
        run: RunId,
    },
    /// All that the task's run has used so far.
    Used {
        task: String,
        usage: Usage,
    },
    /// The task waits for this run to combine the work of its dependencies, which has used that much so far.
    Combining {
        task: String,
        run: RunId,
        usage: Usage,
    },
    TaskEnded {
        task: String,
        end: TaskEnd,
    },
    /// An outage or a full disk ended the task's run. The task frees its job slot, and starts again later.
    TaskDeferred {
        task: String,
    },
    /// What blocked the task has been settled, so it starts again.
    TaskReopened {
        task: String,
    },
    Paused(Pause),
    /// The user cut the waits short.
    Woken {},
    /// Tasks under way are ended for this reason, and no more start.
    Halted {
        reason: StopReason,
    },
    Finished {},
    /// Tasks that were not accepted are looked at again, under these limits.
    Resumed(QueueLimits),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueSpec {
    pub id: RunId,
    pub repository: PathBuf,
    /// What a task without dependencies starts from.
    pub base: CommitId,
    /// The tasks are in the order in which [`arrange`](super::arrange) returns them.
    pub tasks: Vec<Task>,
    pub limits: QueueLimits,
}

/// These hold for all tasks together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueLimits {
    pub jobs: u32,
    /// How many tasks run their checks at once.
    pub check_jobs: u32,
    pub until: Option<Timestamp>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
}

impl Default for QueueLimits {
    fn default() -> Self {
        Self { jobs: 1, check_jobs: 1, until: None, max_cost: None, max_tokens: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Without a provider, the pause holds for every task.
    pub provider: Option<String>,
    /// Without a time, the pause holds until a person resumes the queue.
    pub until: Option<Timestamp>,
    pub reason: String,
}

/// Accepted work is the change from `base` to `commit`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub base: CommitId,
    pub commit: CommitId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskEnd {
    Accepted {
        work: Work,
    },
    /// The task was accepted before, and has not changed since. Without `work`, the queue's base holds it already.
    Skipped {
        run: Option<RunId>,
        work: Option<Work>,
    },
    Unaccepted {
        outcome: Outcome,
    },
    /// No run could start, as when its dependencies' work could not be combined.
    Blocked {
        reason: String,
    },
    /// Vouchsafe or the machine failed.
    Fault {
        reason: String,
    },
}

impl TaskEnd {
    /// Returns `None` while the run has no outcome.
    pub fn of(run: &RunState) -> Option<Self> {
        let outcome = run.outcome.clone()?;
        Some(match outcome.commit.clone().filter(|_| outcome.is_accepted()) {
            Some(commit) => Self::Accepted { work: Work { base: run.spec.base.clone(), commit } },
            None => Self::Unaccepted { outcome },
        })
    }

    /// Whether its dependants may start.
    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Accepted { .. } | Self::Skipped { .. })
    }

    pub fn work(&self) -> Option<&Work> {
        match self {
            Self::Accepted { work } => Some(work),
            Self::Skipped { work, .. } => work.as_ref(),
            _ => None,
        }
    }
}
