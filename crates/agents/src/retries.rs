//! Decides whether a turn tries again after a fault, and when.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::Timestamp;
use vouchsafe_core::{
    fault::{Cause, Fault},
    settings::Limits,
};

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(120);
/// This bounds a turn whose every attempt gets a little further before it fails.
const MAX_ATTEMPTS: u32 = 100;
const MAX_DOUBTFUL_RETRIES: u32 = 2;
/// The first and the longest pause for a usage limit with no reset time, as multiples of `retry_delay`.
/// By default they are 2 and 90 minutes, so that eight retries outlast a plan's five-hour window.
const LIMIT_DELAYS: (u32, u32) = (60, 2700);

pub(crate) struct Retries<'a> {
    limits: &'a Limits,
    delays: ExponentialBackoff,
    limit_delays: ExponentialBackoff,
    wait_left: Duration,
    attempts: u32,
    doubtful_faults: u32,
}

impl<'a> Retries<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        let first = limits.retry_delay.0;
        let doubling = ExponentialBuilder::new().with_max_times(limits.retries as usize);
        Self {
            limits,
            delays: doubling
                .with_min_delay(first)
                .with_max_delay(LONGEST_RETRY_DELAY.max(first))
                .with_jitter()
                .build(),
            limit_delays: doubling
                .with_min_delay(first.saturating_mul(LIMIT_DELAYS.0))
                .with_max_delay(first.saturating_mul(LIMIT_DELAYS.1))
                .build(),
            wait_left: limits.max_wait.0,
            attempts: 0,
            doubtful_faults: 0,
        }
    }

    /// Counts a doubtful fault, and says whether it is worth another try.
    pub fn allows_doubtful(&mut self, progressed: bool) -> bool {
        self.doubtful_faults = if progressed { 1 } else { self.doubtful_faults + 1 };
        self.doubtful_faults <= MAX_DOUBTFUL_RETRIES
    }

    /// Returns `None` when there is no point in waiting. `allowed` is what is left of the run's time.
    pub fn delay_after(
        &mut self,
        fault: &Fault,
        progressed: bool,
        allowed: Option<Duration>,
    ) -> Option<Duration> {
        if !fault.cause.may_pass() {
            return None;
        }
        if progressed {
            let Self { delays, limit_delays, .. } = Self::new(self.limits);
            (self.delays, self.limit_delays) = (delays, limit_delays);
        }
        self.attempts += 1;
        let asked =
            fault.retry_at.and_then(|at| Duration::try_from(at.duration_since(Timestamp::now())).ok());
        let delay = match (fault.cause, asked) {
            // The provider's clock may be a little behind ours.
            (Cause::UsageLimit, Some(asked)) => asked + self.limits.retry_delay.0,
            (Cause::UsageLimit, None) if fault.retry_at.is_none() => self.limit_delays.next()?,
            (_, asked) => self.delays.next()?.max(asked.unwrap_or_default()),
        };
        if asked.is_some() || fault.cause == Cause::UsageLimit {
            self.wait_left = self.wait_left.checked_sub(delay)?;
        }
        (self.attempts < MAX_ATTEMPTS && allowed.is_none_or(|left| delay < left)).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(cause: Cause) -> Vec<Duration> {
        let (limits, fault) = (Limits::default(), Fault::new(cause, "", ""));
        let mut retries = Retries::new(&limits);
        std::iter::from_fn(|| retries.delay_after(&fault, false, None)).collect()
    }

    #[test]
    fn each_cause_is_waited_for_as_long_as_it_usually_lasts() {
        let tries = [Cause::Unreachable, Cause::Overloaded, Cause::Refused, Cause::NoCredit];
        assert_eq!(tries.map(|cause| delays(cause).len()), [8, 8, 0, 0]);
        let minutes = delays(Cause::UsageLimit).iter().sum::<Duration>().as_secs() / 60;
        assert!((300..360).contains(&minutes), "{minutes}");
    }
}
