//! What is left of a limit on time, cost and tokens.

use std::time::Duration;

use vouchsafe_core::{queue::QueueLimits, settings::Limits, usage::Usage};
use vouchsafe_host::clock::Instant;

/// What a turn may still use. None means no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    pub time: Option<Duration>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl Allowance {
    pub fn of(limits: &Limits) -> Self {
        Self {
            time: limits.max_time.map(|limit| limit.0),
            cost_usd: limits.max_cost,
            tokens: limits.max_tokens,
        }
    }

    /// Returns what is left once this much has been used.
    pub fn after(self, used: Usage, took: Duration) -> Self {
        Self {
            time: self.time.map(|time| time.saturating_sub(took)),
            cost_usd: self.cost_usd.map(|cost| (cost - used.cost_usd).max(0.0)),
            tokens: self.tokens.map(|tokens| tokens.saturating_sub(used.tokens())),
        }
    }

    /// Lowers it to what a queue has left.
    pub fn within(self, limits: &QueueLimits, used: Usage) -> Self {
        let queue = Self { time: None, cost_usd: limits.max_cost, tokens: limits.max_tokens };
        let queue = queue.after(used, Duration::ZERO);
        Self {
            cost_usd: self.cost_usd.into_iter().chain(queue.cost_usd).reduce(f64::min),
            tokens: self.tokens.into_iter().chain(queue.tokens).min(),
            ..self
        }
    }
}

/// An allowance that several turns use up, one after another.
pub struct Budget {
    allowance: Allowance,
    began: Instant,
    pub spent: Usage,
}

impl Budget {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, began: Instant::now(), spent: Usage::default() }
    }

    pub fn left(&self) -> Allowance {
        self.allowance.after(self.spent, self.began.elapsed())
    }
}
