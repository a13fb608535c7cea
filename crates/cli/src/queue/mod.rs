//! Starts, resumes and concludes a queue on this machine.

pub mod detach;
pub mod flags;
mod lines;

use vouchsafe_agents::Disclosure;
use vouchsafe_core::{
    queue::QueueLimits,
    text::{count, list, one_line},
};
use vouchsafe_host::{cancel::Cancel, store::QueueFolder};
use vouchsafe_supervisor::{
    RunRequest,
    queue::{Added, Forecast, Queue, TaskList, add_to_live_queue, forecast_tasks, warn_of_overlaps},
    request_builder::{BudgetLimits, RequestBuilder},
    resume, start,
};

use self::flags::QueueFlags;
pub use self::lines::{Lines, in_queue};
use crate::{
    context::Context,
    disclosure,
    exit::Status,
    failure::Result,
    output::Output,
    terminal::{self, BAD, PLAIN, QUIET, WARNING},
};

pub fn start(
    builder: &RequestBuilder,
    requests: Vec<RunRequest>,
    queue_flags: &QueueFlags,
    dry_run: bool,
    output: &Output,
) -> Result<Status> {
    let (context, task_list) = (builder.context, start::task_list(builder, requests)?);
    let limits = queue_flags.options(builder.options.budget).limits(None);
    disclose(builder, &task_list, &limits)?;
    let cancel = context.cancel_on_signals()?;
    if dry_run || queue_flags.detach {
        let forecasts = forecast_tasks(&context.store, &task_list, &cancel, &|what| {
            terminal::say(QUIET, &one_line(what, 160))
        })?;
        let tasks = task_list.tasks.iter().map(|(task, request)| (task.clone(), &request.frozen.contract));
        warn_of_overlaps(context, tasks.collect())?;
        show_forecasts(&task_list, &forecasts, dry_run && output.json);
        if dry_run || start::nothing_can_start(&forecasts) {
            let would_block = forecasts.iter().any(|forecast| matches!(forecast, Forecast::Blocked(_)));
            terminal::say(PLAIN, "Nothing was started.");
            return Ok(if would_block { Status::Blocked } else { Status::Success });
        }
    }
    go(context, Queue::create(&context.store, task_list, limits)?, queue_flags.detach, &cancel, output)
}

/// Hands the requests to the queue that is running their folder. Returns false if there is none.
pub fn join(
    builder: &RequestBuilder,
    requests: &[RunRequest],
    queue_flags: &QueueFlags,
    output: &Output,
) -> Result<bool> {
    let task_list = start::task_list(builder, requests.to_vec())?;
    let Some(Added { queue, tasks, left_alone, has_older_base }) =
        add_to_live_queue(builder.context, &task_list)?
    else {
        return Ok(false);
    };
    if !left_alone.is_empty() {
        terminal::warning(&format!(
            "edited, but running or accepted, and so left alone: {}",
            list(&left_alone, 20)
        ));
        terminal::hint("once one has ended, `resume` with its name and --reload goes by its edited file");
    }
    if queue_flags.needs_queue() || builder.options.budget != BudgetLimits::default() {
        terminal::note("the queue keeps its own limits; to change them, stop it and resume it");
    }
    if has_older_base && !tasks.is_empty() {
        terminal::note("they start from the commit that the queue began with, and not from your later ones");
    }
    if output.json {
        terminal::json(
            &serde_json::json!({"schema_version": 1, "queue": queue, "added": tasks, "left_alone": left_alone}),
        );
    } else {
        let added =
            if tasks.is_empty() { "Nothing was added".into() } else { format!("Added {}", list(&tasks, 20)) };
        terminal::out(&format!(
            "Queue {queue} is running that folder. {added}.\n  vouchsafe status {queue} --watch"
        ));
    }
    Ok(true)
}

pub fn resume(
    context: &Context,
    folder: QueueFolder,
    queue_flags: &QueueFlags,
    budget: BudgetLimits,
    output: &Output,
) -> Result<Status> {
    let limits = resume::queue_limits(&folder, queue_flags.options(budget))?;
    go_on(context, folder, limits, queue_flags.detach, output)
}

/// The supervisor that `--detach` starts calls this. A deadline holds even if it passed meanwhile.
pub fn take_over(context: &Context, folder: QueueFolder, output: &Output) -> Result<Status> {
    let limits = folder.state()?.limits;
    go_on(context, folder, limits, false, output)
}

fn go_on(
    context: &Context,
    folder: QueueFolder,
    limits: QueueLimits,
    is_detached: bool,
    output: &Output,
) -> Result<Status> {
    let cancel = context.cancel_on_signals()?;
    let queue = Queue::resume(&context.store, folder, limits.clone())?;
    queue.logins()?.iter().for_each(|login| terminal::labelled("login", QUIET, login));
    terminal::labelled("queue", QUIET, &flags::describe(&limits));
    go(context, queue, is_detached, &cancel, output)
}

fn go(
    context: &Context,
    queue: Queue,
    is_detached: bool,
    cancel: &Cancel,
    output: &Output,
) -> Result<Status> {
    let folder = queue.folder().clone();
    if is_detached {
        drop(queue);
        return Ok(detach::show(vouchsafe_supervisor::detach::queue(&folder)?, output));
    }
    terminal::say(
        PLAIN.bold(),
        &format!("queue {}: {}", folder.id, count(queue.state().tasks.len(), "task")),
    );
    let lines = Lines::new(&context.store, output);
    let state = queue.drive(cancel, &lines);
    lines.show_remaining_results(&state);
    let digest = queue.conclude(&lines);
    terminal::say(PLAIN, "");
    if output.json || output.events {
        terminal::say(PLAIN, &digest)
    } else {
        terminal::out(&digest)
    }
    Ok(Status::of_queue(&context.store, &state))
}

fn disclose(builder: &RequestBuilder, task_list: &TaskList, limits: &QueueLimits) -> Result<()> {
    let requests = || task_list.tasks.iter().map(|(_, request)| request);
    if let Some(request) = requests().find(|request| request.evaluator.is_some()).or(requests().next()) {
        disclosure::show_choices(builder, request);
        // A contract can name generators and a panel of its own.
        let logins = |it: &RunRequest| {
            Disclosure::of_run(it.generator.as_ref(), it.evaluator.as_ref(), &it.frozen).logins
        };
        let mut shown = logins(request);
        for login in requests().flat_map(logins) {
            if !shown.contains(&login) {
                terminal::labelled("login", QUIET, &login);
                shown.push(login);
            }
        }
    }
    disclosure::show_reach(builder, &Vec::from_iter(requests()))?;
    terminal::labelled("queue", QUIET, &flags::describe(limits));
    let of_runs: Option<f64> = requests().map(|request| request.frozen.settings.limits.max_cost).sum();
    let cap = limits.max_cost.into_iter().chain(of_runs).reduce(f64::min);
    let cap = cap.map_or("none; --max-cost USD sets one".into(), |cap| format!("${cap:.2}"));
    terminal::labelled("spending cap", QUIET, &cap);
    Ok(())
}

fn show_forecasts(task_list: &TaskList, forecasts: &[Forecast], json: bool) {
    for ((task, _), forecast) in task_list.tasks.iter().zip(forecasts) {
        let after = (!task.depends_on.is_empty()).then(|| format!("after {}", task.depends_on.join(", ")));
        let (style, word, why) = match forecast {
            Forecast::Skipped => (QUIET, "skip", Some("done already".to_owned())),
            Forecast::Ready => (PLAIN, "ready", after),
            Forecast::Doubtful(why) => (WARNING, "may block", Some(why.clone())),
            Forecast::Blocked(why) => (BAD, "would block", Some(why.clone())),
        };
        let reason = why.as_ref().map(|why| format!(": {}", one_line(why, 600))).unwrap_or_default();
        terminal::say(style, &format!("  {word:<11}  {}{reason}", one_line(&task.name, 200)));
        if json {
            let forecast = word.replace(' ', "_");
            terminal::json(
                &serde_json::json!({"schema_version": 1, "task": task.name, "prospect": forecast, "reason": why}),
            );
        }
    }
}
