//! A status says how a command ended. Each value is its exit status.

use jiff::Timestamp;
use vouchsafe_core::{
    queue::{QueueState, Standing, TaskEnd},
    run::Outcome,
    state::RunState,
    verdict::{StopReason, Verdict},
};
use vouchsafe_host::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Rejected = 1,
    BadInput = 2,
    Blocked = 3,
    Fault = 4,
    Stopped = 130,
}

impl Status {
    pub fn of(state: &RunState) -> Self {
        state.outcome.as_ref().map_or(Self::Fault, Self::of_outcome)
    }

    pub fn of_outcome(outcome: &Outcome) -> Self {
        match (outcome.stop_reason, outcome.verdict) {
            (StopReason::User, _) => Self::Stopped,
            (StopReason::NeedsDecision, _) | (_, None | Some(Verdict::Blocked)) => Self::Blocked,
            (_, Some(Verdict::NeedsAttention | Verdict::NeedsRemediation)) => Self::Rejected,
            (_, Some(Verdict::Pass)) => Self::Success,
        }
    }

    pub fn of_queue(store: &Store, state: &QueueState) -> Self {
        let statuses = state.standings(Timestamp::now()).into_iter().map(|(task, standing)| match standing {
            Standing::Ended(TaskEnd::Fault { .. }) => Self::Fault,
            Standing::Ended(TaskEnd::Unaccepted { outcome }) if outcome.stop_reason == StopReason::Cycles => {
                Self::Rejected
            }
            Standing::Ended(TaskEnd::Unaccepted { outcome }) => Self::of_outcome(outcome),
            // Work that a person accepted keeps its verdict, which only its run knows.
            Standing::Ended(end) if end.is_accepted() => {
                state.tasks[&task.name].run.as_ref().map_or(Self::Success, |run| {
                    store.run(run).state().map_or(Self::Fault, |run| Self::of(&run))
                })
            }
            _ if state.halt == Some(StopReason::User) => Self::Stopped,
            _ => Self::Blocked,
        });
        Self::of_several(&statuses.collect::<Vec<_>>())
    }

    pub fn of_several(statuses: &[Self]) -> Self {
        let by_urgency = [Self::Stopped, Self::Fault, Self::Rejected, Self::Blocked, Self::BadInput];
        by_urgency.into_iter().find(|status| statuses.contains(status)).unwrap_or(Self::Success)
    }
}
