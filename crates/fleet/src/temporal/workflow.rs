//! The queue's workflow asks core for the next step, as the local queue does, and has activities carry it out.
//!
//! Temporal replays this code from its history, so it must not read a clock, a file or a random number.

use std::time::Duration;

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture, select_all},
};
use jiff::Timestamp;
use temporalio_client::WorkflowSignalOptions;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, LocalActivityOptions, SyncWorkflowContext, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult, activities::ActivityContext,
};
use vouchsafe_core::{
    id::RunId,
    queue::{QueueEvent, QueueState, QueueStep, TaskEnd},
    usage::Usage,
    verdict::StopReason,
};

use super::activities::Activities;
use crate::{Assignment, Ending, Plan};

/// Temporal requires a timeout. A run's own limits end it long before.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Something that will happen, and what is then to be recorded.
type Awaited<'a> = LocalBoxFuture<'a, Vec<QueueEvent>>;

#[workflow]
#[derive(Default)]
pub struct Queue {
    heard: Vec<QueueEvent>,
}

#[workflow_methods]
impl Queue {
    #[run(name = "vouchsafe-queue")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, plan: Plan) -> WorkflowResult<()> {
        drive(ctx, plan).await
    }

    /// All that a task's run has used so far.
    #[signal]
    pub fn used(&mut self, _ctx: &mut SyncWorkflowContext<Self>, report: (String, Usage)) {
        self.heard.push(QueueEvent::Used { task: report.0, usage: report.1 });
    }
}

/// Sends the `used` signal from an activity. Returns whether it arrived.
pub(super) fn report_usage(ctx: &ActivityContext, report: (String, Usage)) -> BoxFuture<'_, bool> {
    async move {
        let Some(queue) = ctx.workflow_handle::<Queue>() else { return false };
        queue.signal(Queue::used, report, WorkflowSignalOptions::default()).await.is_ok()
    }
    .boxed()
}

async fn drive(ctx: &WorkflowContext<Queue>, plan: Plan) -> WorkflowResult<()> {
    let now = || ctx.workflow_time().and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_default();
    let mut state = QueueState::new(plan.spec.clone(), now());
    for (task, end) in plan.settled.iter().cloned() {
        state.apply(now(), &QueueEvent::TaskEnded { task, end });
    }
    for (task, usage) in plan.used.iter().cloned() {
        state.apply(now(), &QueueEvent::Used { task, usage });
    }
    let mut awaited = vec![cancellation(ctx)];
    awaited.extend(state.limits.until.map(|until| alarm(ctx, now().duration_until(until))));
    let mut has_told_halt = false;
    loop {
        if let Some(reason) = state.halt.filter(|_| !has_told_halt) {
            ctx.execute_local_activity(Activities::halt, (plan.spec.id.clone(), reason), local_activity())
                .await?;
            has_told_halt = true;
        }
        let events = match state.next_step(now()) {
            QueueStep::Start { task } => {
                awaited.push(assign(ctx, &plan, &state, &task));
                vec![QueueEvent::TaskStarted { task }]
            }
            QueueStep::Halt(reason) => vec![QueueEvent::Halted { reason }],
            QueueStep::Wait { .. } => {
                awaited.push(signals(ctx));
                let last = awaited.len() - 1;
                let (events, index, _) = select_all(awaited.iter_mut()).await;
                awaited.truncate(last);
                if index < last {
                    drop(awaited.remove(index));
                }
                events
            }
            QueueStep::Finish | QueueStep::Done => {
                return Ok(ctx
                    .execute_local_activity(Activities::conclude, plan.spec.id, local_activity())
                    .await?);
            }
        };
        for event in events {
            // What a turn used before its worker died may be in no published journal, and stays counted here.
            let is_less = matches!(&event, QueueEvent::Used { task, usage }
                if state.tasks.get(task).is_some_and(|known| usage.tokens() < known.usage.tokens()));
            if !is_less {
                state.apply(now(), &event);
            }
        }
    }
}

fn assign<'a>(ctx: &'a WorkflowContext<Queue>, plan: &Plan, state: &QueueState, task: &str) -> Awaited<'a> {
    let assignment = Assignment {
        queue: plan.spec.id.clone(),
        run: RunId::new(task),
        foundation: state.dependency_work(task),
        limits: state.limits.clone(),
    };
    let options = ActivityOptions::with_start_to_close_timeout(LONGEST_RUN)
        .activity_id(task.to_owned())
        .heartbeat_timeout(plan.dispatch.heartbeat.0)
        .retry_policy(for_ever())
        .cancellation_token(WorkflowCancellationToken::new())
        .build();
    let task = task.to_owned();
    // The activity is scheduled now, so that the order of commands does not depend on when the future is first
    // polled.
    let ended = ctx.execute_activity(Activities::carry_out, assignment, options);
    async move {
        let lost = |_| Ending { end: Some(TaskEnd::Fault { reason: String::new() }), ..Ending::default() };
        let Ending { end, usage, halt } = ended.await.unwrap_or_else(lost);
        let end = end.unwrap_or(TaskEnd::Blocked { reason: String::new() });
        let mut events =
            vec![QueueEvent::Used { task: task.clone(), usage }, QueueEvent::TaskEnded { task, end }];
        events.extend(halt.map(|reason| QueueEvent::Halted { reason }));
        events
    }
    .boxed_local()
}

/// Cancelling the workflow with Temporal's own tools stops the queue as `vouchsafe stop` does.
fn cancellation(ctx: &WorkflowContext<Queue>) -> Awaited<'_> {
    async move {
        ctx.cancelled().await;
        vec![QueueEvent::Halted { reason: StopReason::User }]
    }
    .boxed_local()
}

fn alarm(ctx: &WorkflowContext<Queue>, after: jiff::SignedDuration) -> Awaited<'_> {
    let after = Duration::try_from(after).unwrap_or_default() + Duration::from_millis(1);
    ctx.timer(after).map(|_| Vec::new()).boxed_local()
}

fn signals(ctx: &WorkflowContext<Queue>) -> Awaited<'_> {
    async move {
        let options =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
        let _ = ctx.wait_condition_with_options(|queue| !queue.heard.is_empty(), options).await;
        ctx.state_mut(|queue| std::mem::take(&mut queue.heard))
    }
    .boxed_local()
}

/// A local activity needs no free slot, and all slots may be taken by the very runs that are to be halted.
fn local_activity() -> LocalActivityOptions {
    LocalActivityOptions::builder()
        .retry_policy(for_ever())
        .schedule_to_close_timeout(LONGEST_RUN)
        .start_to_close_timeout(LONGEST_PAUSE)
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}

fn for_ever() -> RetryPolicy {
    RetryPolicy::builder().maximum_interval(LONGEST_PAUSE).build()
}
