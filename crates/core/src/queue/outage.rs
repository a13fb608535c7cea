//! The one rule for what an agent's fault means for other tasks. The local queue and the fleet both follow it.

use jiff::Timestamp;

use super::event::Pause;
use crate::{
    fault::Cause,
    finding::{Finding, Layer},
    rule::Rule,
    settings::Limits,
    state::RunState,
    turn::Role,
    verdict::StopReason,
};

/// How often a task starts again after an outage. After that, the task itself may be the cause, and it ends.
pub const MAX_RESTARTS: u32 = 3;

/// A fault that would fail every task that uses the same provider.
#[derive(Clone, Debug, PartialEq)]
pub struct Outage {
    pub role: Role,
    pub cause: Cause,
    /// The agent that failed is one that this task's contract adds to its panel.
    pub is_of_the_panel: bool,
    /// What happened, and what the user can do about it.
    pub reason: String,
}

impl Outage {
    /// The outage that ended a run. A fault of that task alone, such as a refusal, is none.
    pub fn of(run: &RunState) -> Option<Self> {
        if run.outcome.as_ref()?.stop_reason != StopReason::Environment {
            return None;
        }
        match &run.halt {
            Some((_, findings)) => Self::among(findings),
            None => {
                let mut outage = Self::among(run.findings())?;
                let review = run.cycles.iter().rev().find_map(|cycle| cycle.review.as_ref());
                outage.is_of_the_panel |=
                    outage.role == Role::Evaluator && review.is_some_and(|review| review.panel_fault);
                Some(outage)
            }
        }
    }

    pub fn among<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Option<Self> {
        findings.into_iter().find_map(|finding| {
            let cause = finding.cause.filter(|cause| cause.affects_every_task())?;
            let role = if finding.layer == Layer::Semantic { Role::Evaluator } else { Role::Generator };
            let reason = match &finding.action {
                Some(action) => format!("{} ({action})", finding.message),
                None => finding.message.clone(),
            };
            Some(Self { role, cause, is_of_the_panel: finding.id.rule() == Rule::ReviewUnavailable, reason })
        })
    }

    /// Whether it holds for the whole account. An unknown model, say, fails only the tasks that name it.
    pub fn is_of_the_account(&self) -> bool {
        self.cause != Cause::Setup
    }

    /// Whether the task may start again, later or on another worker, after that many restarts.
    pub fn allows_restart(&self, restarts: u32) -> bool {
        restarts < MAX_RESTARTS
    }

    /// How long a local queue starts no task for the provider. The task starts again if the pause has an end.
    pub fn pause(
        &self,
        provider: Option<String>,
        restarts: u32,
        limits: &Limits,
        now: Timestamp,
    ) -> Option<Pause> {
        let pause = |until| Some(Pause { provider, until, reason: self.reason.clone() });
        // A turn ends on a usage limit only when it has waited as long as it may.
        if !self.cause.may_pass() || self.cause == Cause::UsageLimit {
            return pause(None);
        }
        // The other tasks have had as many tries by now, and one task must not end the night for them.
        if !self.allows_restart(restarts) {
            return None;
        }
        let delay = limits.retry_delay.0.saturating_mul(1 << limits.retries.min(10)).min(limits.max_wait.0);
        pause(now.checked_add(delay).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_fail_every_task_pauses_a_queue() {
        let reach = |cause, restarts| {
            let outage = Outage::among(&[Finding { cause: Some(cause), ..Finding::default() }]);
            match outage.and_then(|it| it.pause(None, restarts, &Limits::default(), Timestamp::UNIX_EPOCH)) {
                None => "this task",
                Some(Pause { until: Some(_), .. }) => "a while",
                Some(Pause { until: None, .. }) => "until resumed",
            }
        };
        for cause in [Cause::Refused, Cause::TooLarge, Cause::Machine, Cause::Unknown] {
            assert_eq!(reach(cause, 0), "this task", "{cause:?}");
        }
        for cause in [Cause::Unreachable, Cause::Overloaded, Cause::Server, Cause::RateLimit] {
            assert_eq!([reach(cause, 0), reach(cause, MAX_RESTARTS)], ["a while", "this task"], "{cause:?}");
        }
        for cause in [Cause::UsageLimit, Cause::NoCredit, Cause::Login, Cause::Setup] {
            assert_eq!([reach(cause, 0), reach(cause, MAX_RESTARTS)], ["until resumed"; 2], "{cause:?}");
        }
    }
}
