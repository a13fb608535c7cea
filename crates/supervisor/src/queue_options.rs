//! Works out the limits of a whole queue, from what the user gives when starting or resuming it.

use std::num::NonZero;

use jiff::Timestamp;
use vouchsafe_core::queue::QueueLimits;

use crate::request_builder::BudgetLimits;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct QueueOptions {
    pub jobs: Option<u32>,
    pub check_jobs: Option<u32>,
    pub until: Option<Timestamp>,
    pub budget: BudgetLimits,
}

impl QueueOptions {
    /// What is not given stays as in `earlier`, except a deadline that has passed.
    pub fn limits(&self, earlier: Option<QueueLimits>) -> QueueLimits {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
        let earlier =
            earlier.unwrap_or(QueueLimits { check_jobs: (cores / 2).max(1), ..QueueLimits::default() });
        let now = Timestamp::now();
        let until = self.until.into_iter().chain(self.budget.time.map(|span| now + span.0)).min();
        QueueLimits {
            jobs: self.jobs.unwrap_or(earlier.jobs),
            check_jobs: self.check_jobs.unwrap_or(earlier.check_jobs),
            until: until.or(earlier.until.filter(|until| *until > now)),
            max_cost: self.budget.cost.or(earlier.max_cost),
            max_tokens: self.budget.tokens.or(earlier.max_tokens),
        }
    }
}
