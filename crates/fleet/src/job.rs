//! A job is one worker's part in one run.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use vouchsafe_core::{id::RunId, usage::Usage, verdict::StopReason};
use vouchsafe_host::{cancel::Cancel, error::Result};
use vouchsafe_supervisor::Progress;

use crate::{Assignment, Fleet};

/// The worker's front end.
pub trait WorkerUi: Send + Sync {
    /// The name tells this worker from all others.
    fn name(&self) -> String;

    fn info(&self, report: &str);

    fn warn(&self, problem: &str);

    fn progress(&self, run: &RunId) -> Box<dyn Progress + '_>;
}

pub struct Job {
    pub fleet: Fleet,
    pub ui: Arc<dyn WorkerUi>,
    pub assignment: Assignment,
    pub attempt: u32,
    /// How often the remote is asked for messages.
    pub poll_interval: Duration,
    /// Cancel it to have the run handed back.
    pub shutdown: Cancel,
    /// The job cancels it when this worker would fail every task.
    pub suspend_worker: Cancel,
    pub used: Arc<Mutex<Usage>>,
}

impl Job {
    pub(crate) fn warn(&self, problem: &str) {
        self.ui.warn(&format!("run {}: {problem}", self.assignment.run));
    }

    /// Returns why the queue is halted, as of the last fetch. The deadline needs no signal from the workflow.
    pub(crate) fn halt(&self) -> Result<Option<StopReason>> {
        let is_late = self.assignment.limits.until.is_some_and(|until| Timestamp::now() >= until);
        Ok(self.fleet.fetched_halt(&self.assignment.queue)?.or(is_late.then_some(StopReason::Time)))
    }
}
