//! What a queue does next, and why each task that has not started is waiting.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Pause, QueueState, Task, TaskEnd};
use crate::verdict::StopReason;

#[derive(Clone, Debug, PartialEq)]
pub enum QueueStep {
    Start {
        task: String,
    },
    /// A budget is spent.
    Halt(StopReason),
    /// Wait until something is recorded, or until that time.
    Wait {
        until: Option<Timestamp>,
    },
    Finish,
    Done,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing<'a> {
    /// It starts when a job is free.
    Ready,
    /// That dependency has not been accepted yet, but may be.
    After(&'a str),
    /// That task, on which it depends directly or not, ended without being accepted.
    HeldBack(&'a str),
    Paused(&'a Pause),
    Running,
    Ended(&'a TaskEnd),
}

impl QueueState {
    pub fn next_step(&self, now: Timestamp) -> QueueStep {
        if self.finished {
            return QueueStep::Done;
        }
        let running = self.tasks.values().filter(|task| task.running).count();
        if self.halt.is_some() {
            return if running == 0 { QueueStep::Finish } else { QueueStep::Wait { until: None } };
        }
        let standings = self.standings(now);
        // A task that met an outage goes behind the others, in case it is the only one that the provider fails.
        let ready = (standings.iter())
            .filter(|(_, standing)| *standing == Standing::Ready)
            .min_by_key(|(task, _)| self.tasks[&task.name].deferrals);
        let reopens = standings.iter().filter_map(|(_, standing)| match standing {
            Standing::Paused(pause) => pause.until,
            _ => None,
        });
        let reopens = reopens.min();
        if running == 0 && ready.is_none() && reopens.is_none() {
            return QueueStep::Finish;
        }
        if let Some(reason) = self.spent_budget(now) {
            return QueueStep::Halt(reason);
        }
        match ready.filter(|_| running < self.limits.jobs.max(1) as usize) {
            Some((task, _)) => QueueStep::Start { task: task.name.clone() },
            None => QueueStep::Wait { until: reopens.into_iter().chain(self.limits.until).min() },
        }
    }

    fn spent_budget(&self, now: Timestamp) -> Option<StopReason> {
        let is_money_spent = self.usage().reaches(self.limits.max_cost, self.limits.max_tokens);
        let is_late = self.limits.until.is_some_and(|until| now >= until);
        is_money_spent.then_some(StopReason::Cost).or(is_late.then_some(StopReason::Time))
    }

    /// Returns the longest of the pauses that hold for any of these providers.
    pub fn pause_of(&self, providers: &[String], now: Timestamp) -> Option<&Pause> {
        (self.pauses.iter())
            .filter(|pause| pause.until.is_none_or(|until| until > now))
            .filter(|pause| pause.provider.as_ref().is_none_or(|provider| providers.contains(provider)))
            .max_by_key(|pause| pause.until.unwrap_or(Timestamp::MAX))
    }

    /// Returns every task, in the queue's order.
    pub fn standings(&self, now: Timestamp) -> Vec<(&Task, Standing<'_>)> {
        let mut standings: Vec<(&Task, Standing)> = Vec::new();
        let mut places = BTreeMap::<&String, usize>::new();
        for task in &self.spec.tasks {
            let needed = || task.depends_on.iter().filter_map(|name| standings.get(*places.get(name)?));
            let failed = needed().find_map(|(earlier, standing)| match standing {
                Standing::HeldBack(name) => Some(*name),
                Standing::Ended(end) if !end.is_accepted() => Some(earlier.name.as_str()),
                _ => None,
            });
            let awaited = needed().find(|(_, standing)| !matches!(standing, Standing::Ended(_)));
            let own = &self.tasks[&task.name];
            let standing = (own.end.as_ref().map(Standing::Ended))
                .or(own.running.then_some(Standing::Running))
                .or(failed.map(Standing::HeldBack))
                .or(awaited.map(|&(earlier, _)| Standing::After(&earlier.name)))
                .or(self.pause_of(&task.providers, now).map(Standing::Paused))
                .unwrap_or(Standing::Ready);
            places.insert(&task.name, standings.len());
            standings.push((task, standing));
        }
        standings
    }
}
