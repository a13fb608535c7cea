//! How much longer one turn puts up with faults.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::Timestamp;
use vouchsafe_core::{
    settings::Limits,
    turn::{Fault, FaultKind},
};

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(120);
/// Bounds a turn whose every attempt gets a little further before it fails.
const MAX_ATTEMPTS: u32 = 100;
const MAX_DOUBTFUL_RETRIES: u32 = 2;

pub(crate) struct Patience<'a> {
    limits: &'a Limits,
    delays: ExponentialBackoff,
    wait_left: Duration,
    attempts: u32,
    doubts: u32,
}

impl<'a> Patience<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, delays: Self::delays(limits), wait_left: limits.max_wait.0, attempts: 0, doubts: 0 }
    }

    fn delays(limits: &Limits) -> ExponentialBackoff {
        ExponentialBuilder::new()
            .with_min_delay(limits.retry_delay.0)
            .with_max_delay(LONGEST_RETRY_DELAY.max(limits.retry_delay.0))
            .with_max_times(limits.retries as usize)
            .with_jitter()
            .build()
    }

    pub fn doubts_again(&mut self, progressed: bool) -> bool {
        self.doubts = if progressed { 1 } else { self.doubts + 1 };
        self.doubts <= MAX_DOUBTFUL_RETRIES
    }

    /// `None` when there is no point in waiting.
    pub fn delay_after(
        &mut self,
        fault: &Fault,
        progressed: bool,
        allowed: Option<Duration>,
    ) -> Option<Duration> {
        self.attempts += 1;
        if progressed {
            self.delays = Self::delays(self.limits);
        }
        let asked =
            fault.retry_at.and_then(|at| Duration::try_from(at.duration_since(Timestamp::now())).ok());
        let delay = match (fault.kind, asked) {
            (FaultKind::Lasting, _) => return None,
            // The provider's clock may be a little behind ours.
            (FaultKind::UsageLimit, Some(asked)) => asked + self.limits.retry_delay.0,
            (_, asked) => self.delays.next()?.max(asked.unwrap_or_default()),
        };
        if asked.is_some() {
            self.wait_left = self.wait_left.checked_sub(delay)?;
        }
        (self.attempts < MAX_ATTEMPTS && allowed.is_none_or(|left| delay < left)).then_some(delay)
    }
}
