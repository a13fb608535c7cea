//! Temporal holds only these types: ids of runs and commits, limits, and numbers. It never holds a user's or an
//! agent's text.

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::RunId,
    queue::{QueueLimits, QueueSpec, TaskEnd, Work},
    run::Outcome,
    span::Span,
    usage::Usage,
    verdict::StopReason,
};

/// About how many reports of usage spend a whole budget. Temporal allows one workflow 10,000 signals.
const REPORTS: u32 = 4000;

/// How a queue's tasks reach workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub task_queue: String,
    /// A worker that is silent for this long loses its run.
    pub heartbeat: Span,
}

/// A queue whose tasks are named by their runs, and have no titles or paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub spec: QueueSpec,
    /// Tasks that need no worker.
    pub settled: Vec<(String, TaskEnd)>,
    /// What tasks used before the queue was resumed.
    pub used: Vec<(String, Usage)>,
    pub dispatch: Dispatch,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub queue: RunId,
    pub run: RunId,
    /// The accepted work that it builds on, by run.
    pub foundation: Vec<(String, Work)>,
    /// These are the limits of the whole queue.
    pub limits: QueueLimits,
}

impl Assignment {
    /// Whether `usage` has grown enough since `reported` to be worth a signal to the queue.
    pub fn is_worth_reporting(&self, reported: Usage, usage: Usage) -> bool {
        let tokens = usage.tokens().saturating_sub(reported.tokens());
        self.limits.max_tokens.is_some_and(|limit| tokens > limit / u64::from(REPORTS))
            || self
                .limits
                .max_cost
                .is_some_and(|limit| usage.cost_usd - reported.cost_usd > limit / f64::from(REPORTS))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// It is `None` when the queue halted before the task began.
    pub end: Option<TaskEnd>,
    pub usage: Usage,
    /// Why the whole queue was halted, if it was.
    pub halt: Option<StopReason>,
}

/// Removes reasons and branch names, which stay in git.
pub(crate) fn without_text(end: TaskEnd) -> TaskEnd {
    match end {
        TaskEnd::Accepted { .. } | TaskEnd::Skipped { .. } => end,
        TaskEnd::Unaccepted { outcome } => {
            TaskEnd::Unaccepted { outcome: Outcome { branch: None, ..outcome } }
        }
        TaskEnd::Blocked { .. } => TaskEnd::Blocked { reason: String::new() },
        TaskEnd::Fault { .. } => TaskEnd::Fault { reason: String::new() },
    }
}
