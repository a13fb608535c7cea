//! The bridge from Temporal's tasks to the synchronous supervisor.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::task::spawn_blocking;
use vouchsafe_core::{id::RunId, usage::Usage, verdict::StopReason};
use vouchsafe_host::{cancel::Cancel, error::Result};

use crate::{Assignment, Ending, Fleet, Job, JobResult, WorkerUi};

const TICK: Duration = Duration::from_millis(250);
/// How often within one timeout a run sends a heartbeat, and looks for messages.
const HEARTBEATS_PER_TIMEOUT: u32 = 6;
/// This stays well below the minute for which `stop` waits.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Activities {
    pub(super) fleet: Fleet,
    pub(super) ui: Arc<dyn WorkerUi>,
    /// It is cancelled when the worker shuts down.
    pub(super) shutdown: Cancel,
    /// Tells the workflow what a run has used, and says whether that arrived.
    pub(super) report_usage: fn(&ActivityContext, (String, Usage)) -> BoxFuture<'_, bool>,
}

#[activities]
impl Activities {
    #[activity(name = "vouchsafe-run")]
    pub async fn carry_out(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> std::result::Result<Ending, ActivityError> {
        let (shutdown, used) = (self.shutdown.child(), Arc::new(Mutex::new(Usage::default())));
        let beat = ctx.info().heartbeat_timeout.unwrap_or_default() / HEARTBEATS_PER_TIMEOUT;
        let job = Job {
            fleet: self.fleet.clone(),
            ui: self.ui.clone(),
            assignment: assignment.clone(),
            attempt: ctx.info().attempt,
            poll_interval: beat.min(LONGEST_POLL_INTERVAL),
            shutdown: shutdown.clone(),
            suspend_worker: self.shutdown.clone(),
            used: used.clone(),
        };
        let mut working = spawn_blocking(move || job.work());
        let (mut reported, mut last_beat) = (Usage::default(), Instant::now());
        loop {
            if let Ok(result) = tokio::time::timeout(TICK, &mut working).await {
                return match result {
                    Ok(JobResult::Ended(ending)) => Ok(ending),
                    _ => Err(handed_back()),
                };
            }
            if last_beat.elapsed() >= beat {
                last_beat = Instant::now();
                let _ = ctx.record_heartbeat(()).await;
            }
            if ctx.is_cancelled() {
                shutdown.cancel();
            }
            let usage = *used.lock().unwrap_or_else(PoisonError::into_inner);
            if assignment.is_worth_reporting(reported, usage) {
                let signal = (self.report_usage)(&ctx, (assignment.run.to_string(), usage));
                if tokio::time::timeout(beat, signal).await == Ok(true) {
                    reported = usage;
                }
            }
        }
    }

    #[activity(name = "vouchsafe-halt")]
    pub async fn halt(
        self: Arc<Self>,
        _ctx: ActivityContext,
        request: (RunId, StopReason),
    ) -> std::result::Result<(), ActivityError> {
        local_activity(self, move |fleet, cancel| fleet.halt(&request.0, request.1, cancel)).await
    }

    #[activity(name = "vouchsafe-conclude")]
    pub async fn conclude(
        self: Arc<Self>,
        _ctx: ActivityContext,
        queue: RunId,
    ) -> std::result::Result<(), ActivityError> {
        let ui = self.ui.clone();
        local_activity(self, move |fleet, cancel| {
            fleet
                .conclude(&queue, cancel)
                .map(|failures| failures.iter().for_each(|failure| ui.warn(failure)))
        })
        .await
    }
}

async fn local_activity(
    activities: Arc<Activities>,
    work: impl FnOnce(&Fleet, &Cancel) -> Result<()> + Send + 'static,
) -> std::result::Result<(), ActivityError> {
    let done = spawn_blocking(move || {
        let done = work(&activities.fleet, &Cancel::default());
        done.inspect_err(|error| activities.ui.warn(&format!("{error}; trying again")))
    });
    done.await.ok().and_then(Result::ok).ok_or_else(handed_back)
}

/// The reason may quote a log, so it stays out of the history.
fn handed_back() -> ActivityError {
    ActivityError::application(ApplicationFailure::new("given back; the worker's own output says why"))
}
