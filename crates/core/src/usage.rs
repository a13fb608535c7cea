//! Counts tokens and money.

use std::{fmt, iter::Sum, ops::Add};

use serde::{Deserialize, Serialize};

use crate::settings::Prices;

/// Holds what some turns used. What an agent did not report is unknown, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// This count includes the cached tokens.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// This is the part of the cost that is known, in US dollars.
    pub cost_usd: f64,
    pub tokens_unknown: bool,
    pub cost_unknown: bool,
}

impl Usage {
    pub fn unknown() -> Self {
        Self { tokens_unknown: true, cost_unknown: true, ..Self::default() }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Sets the cost that `prices` give for these tokens, when the tokens are known.
    pub fn priced(self, prices: Prices) -> Self {
        if prices.input == 0.0 && prices.output == 0.0 {
            return Self { cost_usd: 0.0, cost_unknown: false, ..self };
        }
        if self.tokens_unknown && self.tokens() == 0 {
            return self;
        }
        let per_million = self.input_tokens.saturating_sub(self.cached_tokens) as f64 * prices.input
            + self.cached_tokens as f64 * prices.cached_input.unwrap_or(prices.input)
            + self.output_tokens as f64 * prices.output;
        Self { cost_usd: per_million / 1e6, cost_unknown: self.tokens_unknown, ..self }
    }

    /// Returns whether either limit is used up.
    pub fn reaches(&self, max_cost: Option<f64>, max_tokens: Option<u64>) -> bool {
        max_cost.is_some_and(|limit| self.cost_usd >= limit)
            || max_tokens.is_some_and(|limit| self.tokens() >= limit)
    }

    pub fn cost(&self) -> Option<f64> {
        (!self.cost_unknown).then_some(self.cost_usd)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd + other.cost_usd,
            tokens_unknown: self.tokens_unknown || other.tokens_unknown,
            cost_unknown: self.cost_unknown || other.cost_unknown,
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if self.cost_usd > 0.0 && self.cost_usd < 0.01 { 4 } else { 2 };
        match (self.cost_unknown, self.cost_usd > 0.0) {
            (true, false) => f.write_str("cost unknown")?,
            (true, true) => write!(f, "at least ${:.digits$}", self.cost_usd)?,
            (false, _) => write!(f, "${:.digits$}", self.cost_usd)?,
        }
        match (self.tokens_unknown, self.tokens()) {
            (_, 0) => Ok(()),
            (true, tokens) => write!(f, ", at least {tokens} tokens"),
            (false, tokens) => write!(f, ", {tokens} tokens"),
        }
    }
}
