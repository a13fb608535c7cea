//! Runs a worker: it joins the task queue, outlasts the server's outages, and shuts down when told to.

use std::{sync::Arc, time::Duration};

use temporalio_client::{Client, grpc::WorkflowService, tonic::IntoRequest};
use temporalio_common::{
    protos::temporal::api::workflowservice::v1::GetSystemInfoRequest, worker::WorkerDeploymentOptions,
};
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use vouchsafe_core::span::Span;
use vouchsafe_host::{
    cancel::{Cancel, POLL},
    error::{HostError, Result},
};

use super::{
    activities::Activities,
    server::{Server, root_cause},
    workflow::{Queue, report_usage},
};
use crate::{Fleet, WorkerUi};

const RETRY: Duration = Duration::from_secs(2);
const SUSPENSION: Span = Span::minutes(10);
const HEALTH_CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// How long a worker that has handed its runs back waits for the server to hear of it.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
/// These slots are for the queue's own decisions, which take milliseconds.
const QUICK_SLOTS: usize = 8;

/// Returns once `shutdown` is cancelled and the runs under way are handed back.
pub fn serve(
    server: &Server,
    fleet: &Fleet,
    task_queue: Option<&str>,
    slots: usize,
    ui: &Arc<dyn WorkerUi>,
    shutdown: &Cancel,
) -> Result<()> {
    let mut last_error = String::new();
    while !shutdown.is_cancelled() {
        let session = shutdown.child();
        // The remote comes first even for a named task queue: a worker without it could only give tasks back.
        let served = fleet.task_queue(shutdown).and_then(|own| {
            let task_queue = task_queue.unwrap_or(&own);
            server.runtime.block_on(async {
                let client = server.connect().await?;
                let activities = Activities {
                    fleet: fleet.clone(),
                    ui: ui.clone(),
                    shutdown: session.clone(),
                    report_usage,
                };
                let (address, remote) = (server.address(), fleet.remote());
                let greeting =
                    format!("serving the task queue {task_queue} at {address}, with the remote `{remote}`");
                work(server, client, task_queue, slots, activities, &greeting).await
            })
        });
        match served {
            Ok(()) | Err(HostError::Cancelled) => {}
            Err(error) if error.to_string() == last_error => {}
            Err(error) => {
                last_error = error.to_string();
                let hint = if let HostError::Refused { hint, .. } = &error {
                    format!(" ({hint})")
                } else {
                    String::new()
                };
                ui.warn(&format!("{error}; waiting for it{hint}"));
            }
        }
        let is_suspended = session.is_cancelled() && !shutdown.is_cancelled();
        if is_suspended {
            ui.warn(&format!("taking no tasks for {SUSPENSION}, since each would fail here in the same way"));
        }
        session.cancel();
        let _ = shutdown.sleep(if is_suspended { SUSPENSION.0 } else { RETRY });
    }
    Ok(())
}

async fn work(
    server: &Server,
    client: Client,
    task_queue: &str,
    slots: usize,
    activities: Activities,
    greeting: &str,
) -> Result<()> {
    let unusable = |error: &dyn std::error::Error| server.unusable(&root_cause(error));
    let (ui, shutdown) = (activities.ui.clone(), activities.shutdown.clone());
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(QUICK_SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(QUICK_SLOTS))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(task_queue)
        .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
        .client_identity_override(ui.name())
        .tuner(tuner)
        // The activity sets the pace. The SDK's own, four fifths of the timeout, leaves a busy machine no slack.
        .max_heartbeat_throttle_interval(POLL)
        // Otherwise the worker that holds the workflow would take tasks before any other.
        .max_eager_activity_reservations_per_workflow_task(0)
        .register_activities(activities)
        .register_workflow::<Queue>()
        .map_err(|error| unusable(&error))?
        .build();
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| unusable(&error))?;
    let mut worker = Worker::new(&runtime, client.clone(), options).map_err(|error| unusable(&error))?;
    ui.info(greeting);
    let shut_down = worker.shutdown_handle();
    let left = async {
        while !shutdown.is_cancelled() {
            tokio::time::sleep(POLL).await;
        }
        shut_down();
        // Dropping the runtime waits for the runs, which are on threads of their own.
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        ended = worker.run() => ended.map_err(|error| unusable(&error)),
        () = left => Ok(()),
        () = watch(server, client, &*ui) => Ok(()),
    }
}

/// The SDK reconnects by itself, and says nothing.
async fn watch(server: &Server, mut client: Client, ui: &dyn WorkerUi) {
    let mut was_up = true;
    loop {
        tokio::time::sleep(if was_up { HEALTH_CHECK_INTERVAL } else { RETRY }).await;
        let asked = client.get_system_info(GetSystemInfoRequest::default().into_request());
        let is_up = matches!(tokio::time::timeout(HEALTH_CHECK_INTERVAL, asked).await, Ok(Ok(_)));
        match (std::mem::replace(&mut was_up, is_up), is_up) {
            (true, false) => ui.warn(&format!("{}; waiting for it", server.unusable("it does not answer"))),
            (false, true) => ui.info("the Temporal server is back"),
            _ => {}
        }
    }
}
