//! Exit statuses.

use vouchsafe_core::{
    run::Outcome,
    state::RunState,
    verdict::{StopReason, Verdict},
};

pub const HELP: &str = "Exit status: 0 PASS; 1 NEEDS-ATTENTION or NEEDS-REMEDIATION; 2 bad input, nothing started; \
    3 BLOCKED; 4 a fault of ours; 130 stopped by the user.\n\nNew here? Try `vouchsafe demo`.";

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

    pub fn of_several(statuses: &[Self]) -> Self {
        let by_urgency = [Self::Stopped, Self::Fault, Self::Rejected, Self::Blocked, Self::BadInput];
        by_urgency.into_iter().find(|status| statuses.contains(status)).unwrap_or(Self::Success)
    }
}
