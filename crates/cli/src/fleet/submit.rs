//! Carries out `vouchsafe run --fleet`, and `resume` of such a queue.

use std::thread;

use jiff::Timestamp;
use vouchsafe_core::{
    queue::{QueueLimits, Standing},
    span::Span,
    text::count,
    verdict::StopReason,
};
use vouchsafe_fleet::{Dispatch, Fleet, PortableRequest, Submission, temporal::Server};
use vouchsafe_host::{
    cancel::Cancel,
    store::{FleetCopy, QueueFolder},
};
use vouchsafe_supervisor::{
    RunRequest,
    queue::{digest, headline},
    request_builder::{BudgetLimits, RequestBuilder},
    start,
};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    output::Output,
    queue::{Lines, flags::QueueFlags},
    terminal::{self, PLAIN},
};

const HEARTBEAT: Span = Span::minutes(1);

#[derive(clap::Args, Clone, Default)]
#[group(id = "fleet-options")]
#[command(next_help_heading = "Fleet")]
pub struct Options {
    /// Hand the tasks to the workers of a fleet, and return at once
    #[arg(long, conflicts_with_all = ["check_jobs", "dry_run", "events"])]
    pub fleet: bool,
    /// Wait for the fleet to finish, and exit as a local queue would
    #[arg(long, requires = "fleet")]
    wait: bool,
    /// The git remote that the workers share, by name or URL [default: origin]
    #[arg(long, value_name = "REMOTE", requires = "fleet")]
    remote: Option<String>,
    /// Temporal's task queue [default: one for each remote]
    #[arg(long, value_name = "NAME", requires = "fleet", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task_queue: Option<String>,
    /// How long a worker may be silent before another takes its run [default: 1m]
    #[arg(long, value_name = "TIME", requires = "fleet", value_parser = heartbeat)]
    heartbeat_timeout: Option<Span>,
}

fn heartbeat(text: &str) -> std::result::Result<Span, String> {
    let span: Span = text.parse().map_err(|error| format!("{error}"))?;
    if (2..=3600).contains(&span.0.as_secs()) { Ok(span) } else { Err("give a time from 2s to 1h".into()) }
}

pub fn start(
    builder: &RequestBuilder,
    requests: Vec<RunRequest>,
    queue_flags: &QueueFlags,
    options: &Options,
    output: &Output,
) -> Result<Status> {
    let (context, flags, cancel) = (builder.context, &builder.options, Cancel::default());
    let server = Server::from_settings()?;
    let remote = super::remote(context, &builder.repo, options.remote.as_deref())?;
    let base = requests.first().map(|request| request.base.clone()).unwrap_or_default();
    let task_list = start::task_list(builder, requests)?;
    let with_ticket = |(task, request)| {
        Ok((task, PortableRequest::of(request, flags.generator.clone(), flags.evaluator.clone())?))
    };
    let tasks: Vec<_> = task_list.tasks.into_iter().map(with_ticket).collect::<Result<_>>()?;
    tasks.iter().take(1).flat_map(|(_, ticket)| &ticket.notices).for_each(|note| terminal::note(note));
    // The workers' slots are the limit, unless --jobs sets a lower one.
    let all = u32::try_from(tasks.len()).unwrap_or(u32::MAX);
    let limits = queue_flags.options(flags.budget).limits(Some(QueueLimits {
        jobs: all,
        check_jobs: all,
        ..QueueLimits::default()
    }));

    let fleet = Fleet::open(&context.store, &builder.repo, &remote, builder.config.settings.clone())?;
    server.reach()?;
    let own_queue = fleet.task_queue(&cancel).map_err(unsent)?;
    fleet.sync(&cancel).map_err(unsent)?;
    Fleet::follow(&context.store, &builder.repo, Some(&remote))?;
    let dispatch = Dispatch {
        task_queue: options.task_queue.clone().unwrap_or(own_queue),
        heartbeat: options.heartbeat_timeout.unwrap_or(HEARTBEAT),
    };
    let folder =
        hand_over(context, &fleet, &server, Submission { base, tasks, limits, dispatch, resumes: None })?;
    if options.wait { wait(context, &fleet, &folder, output) } else { show(&folder, output) }
}

/// An ended queue goes on as a new one. One that is going gets its workflow back, should Temporal have lost it.
pub fn resume(
    context: &Context,
    folder: &QueueFolder,
    queue_flags: &QueueFlags,
    budget: BudgetLimits,
    output: &Output,
) -> Result<Status> {
    let (server, fleet, cancel) = (Server::from_settings()?, super::of(context, folder)?, Cancel::default());
    server.reach()?;
    if folder.is_elsewhere() {
        if queue_flags.needs_queue() || budget != BudgetLimits::default() {
            let hint = format!("to change its limits, first end it with `vouchsafe stop {}`", folder.id);
            return Err(Failure::input(format!("queue {} is still with the fleet", folder.id), hint));
        }
        server.start(&fleet.plan_of(&folder.id, &cancel).map_err(unsent)?)?;
        return show(folder, output);
    }
    let earlier = folder.state()?;
    let limits = queue_flags.options(budget).limits(Some(earlier.limits.clone()));
    let submission = fleet.resubmission(earlier, limits, &cancel).map_err(unsent)?;
    show(&hand_over(context, &fleet, &server, submission)?, output)
}

fn hand_over(
    context: &Context,
    fleet: &Fleet,
    server: &Server,
    submission: Submission,
) -> Result<QueueFolder> {
    let cancel = Cancel::default();
    let plan = fleet.submit(submission, &cancel).map_err(unsent)?;
    // Requests that no workflow holds would wait for ever, and be in the way of the next attempt.
    server.start(&plan).inspect_err(|_| _ = fleet.halt(&plan.spec.id, StopReason::User, &cancel))?;
    super::show_warnings(&fleet.sync(&cancel)?);
    Ok(context.store.queue(plan.spec.id.as_str()))
}

fn unsent(error: vouchsafe_host::error::HostError) -> Failure {
    match Failure::from(error) {
        Failure { message, hint: None, .. } => Failure::input(
            message,
            "nothing was started; check that `git push` reaches the remote, and try again",
        ),
        failure => failure,
    }
}

fn show(folder: &QueueFolder, output: &Output) -> Result<Status> {
    let (id, state) = (&folder.id, folder.state()?);
    let standings = state.standings(Timestamp::now());
    let open =
        standings.iter().filter(|(_, it)| !matches!(it, Standing::Ended(_) | Standing::HeldBack(_))).count();
    let text = match state.finished {
        true => format!("queue {id}, {}", headline(&state)),
        false => format!(
            "queue {id}: {} with the fleet. To follow it: vouchsafe status {id} --watch",
            count(open, "task")
        ),
    };
    if output.json {
        terminal::say(PLAIN, &text);
        terminal::json(&serde_json::json!({"schema_version": 1, "queue": id, "tasks": state.tasks.len()}));
    } else {
        terminal::out(&text);
    }
    Ok(Status::Success)
}

/// Ends as a local queue does. Ctrl-C ends only the waiting.
fn wait(context: &Context, fleet: &Fleet, folder: &QueueFolder, output: &Output) -> Result<Status> {
    let mut said = Vec::new();
    while folder.is_driven() {
        let mut news = fleet
            .sync(&Cancel::default())
            .map_or_else(|error| vec![format!("{error}; waiting for it")], |news| news.warnings);
        news.push(format!("queue {}, {}", folder.id, headline(&folder.state()?)));
        if folder.is_driven() {
            news.iter().filter(|line| !said.contains(*line)).for_each(|line| terminal::say(PLAIN, line));
            thread::sleep(super::REFRESH);
        }
        said = news;
    }
    let state = folder.state()?;
    Lines::new(&context.store, output).show_remaining_results(&state);
    let text =
        format!("{}\nqueue {}, {}", digest(&context.store, &state).text(), folder.id, headline(&state));
    if output.json {
        terminal::say(PLAIN, &text)
    } else {
        terminal::out(&text)
    }
    Ok(Status::of_queue(&context.store, &state))
}
