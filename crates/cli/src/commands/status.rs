//! `vouchsafe status`

use std::{io::IsTerminal, path::Path, thread, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use vouchsafe_core::{
    queue::{QueueState, Standing, TaskEnd},
    state::RunState,
    step::{Step, next_step},
    text::one_line,
};
use vouchsafe_host::store::{FleetCopy, QueueFolder, RunFolder};
use vouchsafe_supervisor::{
    extras,
    queue::{current_state, describe, headline},
};

use crate::{
    context::Context,
    exit::Status,
    failure::Result,
    queue,
    target::{Activity, Target},
    terminal,
};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or the id of a run or a queue, or a unique start of it [default: all that is running, and the latest]
    run: Option<String>,
    /// List every queue and run, of every repository
    #[arg(long, conflicts_with_all = ["run", "watch"])]
    all: bool,
    /// Keep showing it until it is no longer running
    #[arg(long, short)]
    watch: bool,
    /// Print one JSON object per run
    #[arg(long)]
    json: bool,
}

/// Holds a run's current state. Whether it is running is asked first, so that one that ends meanwhile is not taken
/// for dead.
struct RunView {
    folder: RunFolder,
    is_driven: bool,
    state: RunState,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    if args.all {
        list_all(context, args.json);
        return Ok(Status::Success);
    }
    let target = Target::find(context, args.run.as_deref())?;
    let mut targets = if args.run.is_some() { Vec::new() } else { Target::running(context)? };
    targets.retain(|other| other.id() != target.id());
    targets.push(target);
    let redraws = args.watch && !args.json && std::io::stdout().is_terminal();
    let mut shown = Vec::new();
    loop {
        let goes_on = args.watch && targets.iter().any(Target::is_driven);
        let mut lines = Vec::new();
        for target in &targets {
            lines.extend((!lines.is_empty() && !args.json).then(String::new));
            lines.extend(match target {
                Target::Run(folder) => RunView::of(folder.clone())?.in_full(context, args.json),
                Target::Queue(folder) => queue_in_full(context, folder, args.json)?,
            });
        }
        if redraws && lines != shown {
            terminal::raw(b"\x1b[H\x1b[2J");
        }
        // In a pipe, only what has changed is printed again.
        let is_due = |line: &&String| if redraws { lines != shown } else { !shown.contains(*line) };
        for line in lines.iter().filter(is_due) {
            if args.json { terminal::raw(format!("{line}\n").as_bytes()) } else { terminal::out(line) }
        }
        if !goes_on {
            return Ok(Status::Success);
        }
        shown = lines;
        thread::sleep(WATCH_INTERVAL);
    }
}

fn list_all(context: &Context, json: bool) {
    for folder in context.store.all_queues().iter().filter(|_| !json) {
        match (folder.is_driven(), current_state(&context.store, folder)) {
            (is_driven, Ok(state)) => {
                let heading = queue_heading(is_driven, &state);
                terminal::out(&in_repository(
                    heading.lines().next().unwrap_or_default(),
                    &state.spec.repository,
                ))
            }
            (_, Err(error)) => terminal::warning(&error.to_string()),
        }
    }
    for folder in context.store.all_runs().iter().map(|id| context.store.run(id)).filter(RunFolder::exists) {
        match RunView::of(folder) {
            Ok(run) if json => terminal::json(&run.object(context)),
            Ok(run) => terminal::out(&in_repository(&run.heading(), &run.state.spec.repository)),
            Err(failure) => terminal::warning(&failure.message),
        }
    }
}

fn in_repository(heading: &str, repository: &Path) -> String {
    format!("{heading}  [{}]", one_line(&repository.to_string_lossy(), 300))
}

impl RunView {
    fn of(folder: RunFolder) -> Result<Self> {
        Ok(Self { is_driven: folder.is_driven(), state: folder.state()?, folder })
    }

    fn activity(&self) -> Activity {
        Activity::of_run(self.is_driven, &self.state)
    }

    fn standing(&self) -> String {
        match (&self.state.outcome, self.activity(), next_step(&self.state)) {
            (Some(outcome), ..) if outcome.overruled => "accepted by a person".into(),
            (Some(outcome), ..) => outcome.verdict.map_or("stopped".into(), |verdict| verdict.to_string()),
            (_, Activity::Running, Step::Generate { cycle, .. }) => format!("running: turn {cycle}"),
            (_, Activity::Running, Step::Snapshot | Step::Baseline | Step::Check) => "running: checks".into(),
            (_, Activity::Running, Step::Review) => "running: review".into(),
            (_, activity, _) => activity.word().into(),
        }
    }

    fn heading(&self) -> String {
        let worker = self.worker().map(|worker| format!(" ({worker})")).unwrap_or_default();
        format!(
            "{}  {:<17}  {}{worker}",
            self.folder.id,
            self.standing(),
            one_line(&self.state.spec.contract.title, 72)
        )
    }

    fn worker(&self) -> Option<String> {
        self.state.worker.as_ref().map(|worker| format!("on {}", one_line(worker, 60)))
    }

    fn object(&self, context: &Context) -> Value {
        let mut object =
            vouchsafe_report::json(&self.state, &extras(&context.store, &self.folder, &self.state));
        object["state"] = self.activity().word().into();
        let until = self
            .state
            .waiting
            .as_ref()
            .filter(|_| self.activity() == Activity::Waiting)
            .map(|(until, _)| until);
        object["repository"] = self.state.spec.repository.to_string_lossy().into();
        object["worker"] = serde_json::json!(self.state.worker);
        object["waiting_until"] = serde_json::json!(until);
        object
    }

    fn in_full(&self, context: &Context, json: bool) -> Vec<String> {
        if json {
            return vec![self.object(context).to_string()];
        }
        let summary =
            vouchsafe_report::summary(&self.state, &extras(&context.store, &self.folder, &self.state));
        let hint = (self.activity() == Activity::Waiting)
            .then(|| format!("  To try again now: vouchsafe resume {}", self.folder.id));
        [self.heading(), summary].into_iter().chain(hint).collect()
    }
}

fn queue_heading(is_driven: bool, state: &QueueState) -> String {
    let mut state = state.clone();
    state.tasks.values_mut().for_each(|task| task.running &= is_driven);
    format!("{}  {:<15}  {}", state.spec.id, Activity::of_queue(is_driven, &state).word(), headline(&state))
}

fn queue_in_full(context: &Context, folder: &QueueFolder, json: bool) -> Result<Vec<String>> {
    let (is_driven, state) = (folder.is_driven(), current_state(&context.store, folder)?);
    let width =
        state.tasks.values().flat_map(|task| &task.run).map(|id| id.as_str().len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (task, standing) in state.standings(Timestamp::now()) {
        let run = state.tasks[&task.name].run.as_ref().map(|id| RunView::of(context.store.run(id)));
        let (word, why) = match (&run, &standing) {
            (
                _,
                Standing::Ended(TaskEnd::Skipped { .. } | TaskEnd::Blocked { .. } | TaskEnd::Fault { .. }),
            )
            | (None, _) => describe(&state, &standing),
            (Some(Ok(run)), _) => {
                let pull_request = extras(&context.store, &run.folder, &run.state).pull_request;
                (run.standing(), pull_request.map(|it| it.to_string()).or(run.worker()))
            }
            (Some(Err(failure)), _) => ("unreadable".into(), Some(failure.message.clone())),
        };
        if json {
            lines.extend(run.into_iter().flatten().map(|run| {
                let mut object = queue::in_queue(run.object(context), &state, &task.name);
                object["queue_state"] = Activity::of_queue(is_driven, &state).word().into();
                object.to_string()
            }));
        } else {
            let id = state.tasks[&task.name].run.as_ref().map_or("", |id| id.as_str());
            let why = why.map(|why| format!(" ({})", one_line(&why, 300))).unwrap_or_default();
            lines.push(format!("  {id:<width$}  {word:<17}  {}{why}", one_line(&task.name, 100)));
        }
    }
    if json {
        return Ok(lines);
    }
    let id = &folder.id;
    let next = match Activity::of_queue(is_driven, &state) {
        Activity::Dead => {
            format!("It is not running, and its work is kept. To go on: vouchsafe resume {id}")
        }
        Activity::Waiting => {
            let until = state.pauses.iter().filter_map(|pause| pause.until).max().map(terminal::clock);
            format!(
                "Waiting for a provider until {}. To try again now: vouchsafe resume {id}",
                until.unwrap_or_default()
            )
        }
        Activity::Running if folder.is_elsewhere() => {
            format!("With the fleet, which `vouchsafe worker` joins; spent so far: {}", state.usage())
        }
        Activity::Running => {
            format!("{}; spent so far: {}", queue::flags::describe(&state.limits), state.usage())
        }
        _ => "What needs a decision, and what it cost: vouchsafe digest".into(),
    };
    Ok([queue_heading(is_driven, &state)].into_iter().chain(lines).chain([next]).collect())
}
