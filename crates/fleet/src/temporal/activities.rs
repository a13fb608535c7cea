//! The bridge from Temporal's tasks to the synchronous supervisor.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use temporalio_client::WorkflowSignalOptions;
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::task::spawn_blocking;
use vouchsafe_core::{id::RunId, usage::Usage, verdict::StopReason};
use vouchsafe_host::{cancel::Cancel, error::Result};

use super::workflow::Queue;
use crate::{Assignment, Crew, Ending, Fleet, Parting, Shift};

const TICK: Duration = Duration::from_millis(250);
/// How often within one timeout a run sends a heartbeat, and looks for messages.
const BEATS: u32 = 6;
/// `stop` waits for a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Activities {
    pub(super) fleet: Fleet,
    pub(super) crew: Arc<dyn Crew>,
    /// The worker is leaving.
    pub(super) leave: Cancel,
}

#[activities]
impl Activities {
    #[activity(name = "vouchsafe-run")]
    pub async fn carry_out(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> std::result::Result<Ending, ActivityError> {
        let (leave, used) = (self.leave.child(), Arc::new(Mutex::new(Usage::default())));
        let beat = ctx.info().heartbeat_timeout.unwrap_or_default() / BEATS;
        let shift = Shift {
            fleet: self.fleet.clone(),
            crew: self.crew.clone(),
            assignment: assignment.clone(),
            attempt: ctx.info().attempt,
            look_every: beat.min(LONGEST_SILENCE),
            leave: leave.clone(),
            dismiss: self.leave.clone(),
            used: used.clone(),
        };
        let mut working = spawn_blocking(move || shift.work());
        let (mut reported, mut last_beat) = (Usage::default(), Instant::now());
        loop {
            if let Ok(parting) = tokio::time::timeout(TICK, &mut working).await {
                return match parting {
                    Ok(Parting::Ended(ending)) => Ok(ending),
                    _ => Err(given_back()),
                };
            }
            if last_beat.elapsed() >= beat {
                last_beat = Instant::now();
                let _ = ctx.record_heartbeat(()).await;
            }
            if ctx.is_cancelled() {
                leave.cancel();
            }
            let usage = *used.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(queue) =
                ctx.workflow_handle::<Queue>().filter(|_| assignment.is_worth_reporting(reported, usage))
            {
                let signal = queue.signal(
                    Queue::used,
                    (assignment.run.to_string(), usage),
                    WorkflowSignalOptions::default(),
                );
                if matches!(tokio::time::timeout(beat, signal).await, Ok(Ok(()))) {
                    reported = usage;
                }
            }
        }
    }

    #[activity(name = "vouchsafe-halt")]
    pub async fn halt(
        self: Arc<Self>,
        _ctx: ActivityContext,
        order: (RunId, StopReason),
    ) -> std::result::Result<(), ActivityError> {
        errand(self, move |fleet, cancel| fleet.halt(&order.0, order.1, cancel)).await
    }

    #[activity(name = "vouchsafe-conclude")]
    pub async fn conclude(
        self: Arc<Self>,
        _ctx: ActivityContext,
        queue: RunId,
    ) -> std::result::Result<(), ActivityError> {
        let crew = self.crew.clone();
        errand(self, move |fleet, cancel| {
            fleet
                .conclude(&queue, cancel)
                .map(|failures| failures.iter().for_each(|failure| crew.warn(failure)))
        })
        .await
    }
}

async fn errand(
    activities: Arc<Activities>,
    work: impl FnOnce(&Fleet, &Cancel) -> Result<()> + Send + 'static,
) -> std::result::Result<(), ActivityError> {
    let done = spawn_blocking(move || {
        let done = work(&activities.fleet, &Cancel::default());
        done.inspect_err(|error| activities.crew.warn(&format!("{error}; trying again")))
    });
    done.await.ok().and_then(Result::ok).ok_or_else(given_back)
}

/// The reason may quote a log, so it stays out of the history.
fn given_back() -> ActivityError {
    ActivityError::application(ApplicationFailure::new("given back; the worker's own output says why"))
}
