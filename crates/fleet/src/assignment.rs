//! All that Temporal ever holds: ids of runs and commits, limits, and numbers. No text of a user's or an agent's.

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::RunId,
    queue::{QueueLimits, QueueSpec, TaskEnd, Work},
    run::Outcome,
    usage::Usage,
    verdict::StopReason,
};

use crate::Dispatch;

/// About how many reports of usage spend a whole budget. Temporal allows one workflow 10,000 signals.
const REPORTS: u32 = 4000;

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
    /// Those of the whole queue.
    pub limits: QueueLimits,
}

impl Assignment {
    /// Whether the queue should hear of `usage`, having heard of `reported`.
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
    /// `None`: the queue halted before the task began.
    pub end: Option<TaskEnd>,
    pub usage: Usage,
    /// Why the whole queue was halted, if it was.
    pub halt: Option<StopReason>,
}

/// Without reasons and branch names, which stay in git.
pub(crate) fn wordless(end: TaskEnd) -> TaskEnd {
    match end {
        TaskEnd::Accepted { .. } | TaskEnd::Skipped { .. } => end,
        TaskEnd::Unaccepted { outcome } => {
            TaskEnd::Unaccepted { outcome: Outcome { branch: None, ..outcome } }
        }
        TaskEnd::Blocked { .. } => TaskEnd::Blocked { reason: String::new() },
        TaskEnd::Fault { .. } => TaskEnd::Fault { reason: String::new() },
    }
}
