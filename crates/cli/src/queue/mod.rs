//! Starts, resumes and concludes a queue on this machine.

pub mod detach;
mod lines;
pub mod terms;

use jiff::Timestamp;
use vouchsafe_core::{
    queue::{QueueLimits, QueueState, Standing, TaskEnd},
    text::{count, one_line},
    verdict::StopReason,
};
use vouchsafe_host::{cancel::Cancel, store::QueueFolder};
use vouchsafe_supervisor::{
    RunRequest,
    queue::{Agenda, Prospect, Queue, rehearse},
};

pub use self::lines::{Lines, in_queue};
use self::terms::{Budget, Terms};
use crate::{
    context::Context,
    disclosure,
    exit::Status,
    failure::{Failure, Result},
    order::Desk,
    output::Output,
    terminal::{self, BAD, PLAIN, QUIET, WARNING},
};

/// The flags hold for the queue as a whole, and the config's limits for each of its runs.
pub fn agenda(desk: &Desk, mut orders: Vec<RunRequest>) -> Result<(Agenda, Budget)> {
    let (options, configured) = (desk.options, &desk.config.settings.limits);
    for own in orders.iter_mut().map(|order| &mut order.frozen.settings.limits) {
        (own.max_time, own.max_cost, own.max_tokens) =
            (configured.max_time, configured.max_cost, configured.max_tokens);
    }
    Ok((
        Agenda::new(orders)?,
        Budget { time: options.max_time, cost: options.max_cost, tokens: options.max_tokens },
    ))
}

pub fn start(desk: &Desk, orders: Vec<RunRequest>, terms: &Terms, dry_run: bool) -> Result<Status> {
    let (context, options) = (desk.context, desk.options);
    let (agenda, budget) = agenda(desk, orders)?;
    let limits = terms.limits(budget, None);
    disclose(desk, &agenda, &limits)?;
    let cancel = context.cancel_on_signals()?;
    if dry_run || terms.detach {
        let prospects =
            rehearse(&context.store, &agenda, &cancel, &|what| terminal::say(QUIET, &one_line(what, 160)))?;
        show_prospects(&agenda, &prospects, dry_run && options.output.json);
        let would_block = prospects.iter().any(|prospect| matches!(prospect, Prospect::Blocked(_)));
        let would_start =
            prospects.iter().any(|prospect| matches!(prospect, Prospect::Ready | Prospect::Doubtful(_)));
        if dry_run || (would_block && !would_start) {
            terminal::say(PLAIN, "Nothing was started.");
            return Ok(if would_block { Status::Blocked } else { Status::Success });
        }
    }
    go(context, Queue::create(&context.store, agenda, limits)?, terms.detach, &cancel, &options.output)
}

pub fn resume(
    context: &Context,
    folder: QueueFolder,
    terms: &Terms,
    budget: Budget,
    output: &Output,
) -> Result<Status> {
    let state = folder.state()?;
    let (limits, used) = (terms.limits(budget, Some(state.limits.clone())), state.usage());
    let is_spent = used.reaches(limits.max_cost, limits.max_tokens);
    if is_spent && state.finished && state.halt == Some(StopReason::Cost) {
        let failure = Failure::input(
            format!("queue {} has spent its budget: {used}", folder.id),
            "give it a higher --max-cost or --max-tokens",
        );
        return Err(Failure { status: Status::Blocked, ..failure });
    }
    go_on(context, folder, limits, terms.detach, output)
}

/// For the supervisor that `--detach` starts. A deadline holds even if it passed meanwhile.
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
    terminal::labelled("queue", QUIET, &terms::describe(&limits));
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
        return detach::queue(&folder, output);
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
    Ok(status_of(context, &state))
}

pub fn status_of(context: &Context, state: &QueueState) -> Status {
    let statuses = state.standings(Timestamp::now()).into_iter().map(|(task, standing)| match standing {
        Standing::Ended(TaskEnd::Fault { .. }) => Status::Fault,
        Standing::Ended(TaskEnd::Unaccepted { outcome }) if outcome.stop_reason == StopReason::Cycles => {
            Status::Rejected
        }
        Standing::Ended(TaskEnd::Unaccepted { outcome }) => Status::of_outcome(outcome),
        // Work that a person accepted keeps its verdict, which only its run knows.
        Standing::Ended(end) if end.is_accepted() => {
            state.tasks[&task.name].run.as_ref().map_or(Status::Success, |run| {
                context.store.run(run).state().map_or(Status::Fault, |run| Status::of(&run))
            })
        }
        _ if state.halt == Some(StopReason::User) => Status::Stopped,
        _ => Status::Blocked,
    });
    Status::of_several(&statuses.collect::<Vec<_>>())
}

fn disclose(desk: &Desk, agenda: &Agenda, limits: &QueueLimits) -> Result<()> {
    let orders = || agenda.tasks.iter().map(|(_, order)| order);
    if let Some(order) = orders().find(|order| order.evaluator.is_some()).or(orders().next()) {
        disclosure::show_choices(desk, order);
    }
    disclosure::show_reach(desk, &Vec::from_iter(orders()))?;
    terminal::labelled("queue", QUIET, &terms::describe(limits));
    let of_runs: Option<f64> = orders().map(|order| order.frozen.settings.limits.max_cost).sum();
    let cap = limits.max_cost.into_iter().chain(of_runs).reduce(f64::min);
    let cap = cap.map_or("none; --max-cost USD sets one".into(), |cap| format!("${cap:.2}"));
    terminal::labelled("spending cap", QUIET, &cap);
    Ok(())
}

fn show_prospects(agenda: &Agenda, prospects: &[Prospect], json: bool) {
    for ((task, _), prospect) in agenda.tasks.iter().zip(prospects) {
        let after = (!task.depends_on.is_empty()).then(|| format!("after {}", task.depends_on.join(", ")));
        let (style, word, why) = match prospect {
            Prospect::Skipped => (QUIET, "skip", Some("done already".to_owned())),
            Prospect::Ready => (PLAIN, "ready", after),
            Prospect::Doubtful(why) => (WARNING, "may block", Some(why.clone())),
            Prospect::Blocked(why) => (BAD, "would block", Some(why.clone())),
        };
        let reason = why.as_ref().map(|why| format!(": {}", one_line(why, 600))).unwrap_or_default();
        terminal::say(style, &format!("  {word:<11}  {}{reason}", one_line(&task.name, 200)));
        if json {
            let prospect = word.replace(' ', "_");
            terminal::json(
                &serde_json::json!({"schema_version": 1, "task": task.name, "prospect": prospect, "reason": why}),
            );
        }
    }
}
