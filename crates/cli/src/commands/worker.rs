//! `vouchsafe worker`

use std::{path::PathBuf, sync::Arc};

use anstyle::Style;
use vouchsafe_core::{
    event::Event,
    id::RunId,
    state::RunState,
    text::count,
    turn::{AgentEvent, Role},
};
use vouchsafe_fleet::{
    Fleet, WorkerUi,
    temporal::{Server, serve},
};
use vouchsafe_host::sandbox::Enforcement;
use vouchsafe_supervisor::{
    Progress,
    request_builder::{check_home, choose_agent},
};

use crate::{
    config,
    context::Context,
    exit::Status,
    failure::Result,
    fleet,
    terminal::{self, PLAIN, WARNING},
};

#[derive(clap::Args)]
pub struct Args {
    /// How many runs at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    slots: u16,
    /// The git remote that the fleet shares, by name or URL [default: origin]
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
    /// Temporal's task queue [default: one for each remote]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task_queue: Option<String>,
    /// What journals and Temporal call this worker [default: PID@HOST]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The agent for tasks that name none
    #[arg(long, value_name = "NAME")]
    generator: Option<String>,
    /// The agent that reviews tasks that name none
    #[arg(long, value_name = "NAME")]
    evaluator: Option<String>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let server = Server::from_settings()?;
    context.refuse_inside_run()?;
    let repo = context.repo()?;
    check_home(context, &repo)?;
    let mut settings = config::load(context, Some(repo.root()), args.config.as_deref())?.settings;
    settings.generator = args.generator.or(settings.generator);
    settings.evaluator = args.evaluator.or(settings.evaluator);
    Enforcement::of(&settings.sandbox)?;
    let generator = choose_agent(Role::Generator, &settings, None)?;
    let evaluator = match choose_agent(Role::Evaluator, &settings, Some(&generator)) {
        Err(_) if settings.evaluator.is_none() => None,
        evaluator => Some(evaluator?),
    };
    crate::judging::announce_logins(Some((Role::Generator, &generator)), evaluator.as_ref(), &settings)?;
    let evaluator = match evaluator {
        Some(evaluator) => format!("evaluator {}", evaluator.name),
        None => "no evaluator, so tasks that need a review are left to others".into(),
    };
    let remote = fleet::remote(context, &repo, args.remote.as_deref())?;
    let fleet = Fleet::open(&context.store, &repo, &remote, settings)?;

    let name = args.name.unwrap_or_else(|| server.own_name());
    let slots = usize::from(args.slots);
    vouchsafe_host::process::open_files::check(slots)?;
    vouchsafe_host::process::open_files::raise_for(slots);
    stamped(
        PLAIN.bold(),
        &format!("worker {name}: {}, generator {}, {evaluator}", count(slots, "slot"), generator.name),
    );
    let ui: Arc<dyn WorkerUi> = Arc::new(Console { name });
    serve(&server, &fleet, args.task_queue.as_deref(), slots, &ui, &context.cancel_on_signals()?)?;
    ui.info("this worker has left the fleet");
    Ok(Status::Success)
}

fn stamped(style: Style, text: &str) {
    terminal::say(style, &format!("{}  {text}", jiff::ZonedDateTime::now().strftime("%m-%d %H:%M:%S")));
}

struct Console {
    name: String,
}

impl WorkerUi for Console {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn info(&self, news: &str) {
        stamped(PLAIN, news);
    }

    fn warn(&self, problem: &str) {
        stamped(WARNING, &format!("warning: {problem}"));
    }

    fn progress(&self, run: &RunId) -> Box<dyn Progress + '_> {
        Box::new(Lines(run.clone()))
    }
}

/// Several runs share the output, so each gets only its milestones.
struct Lines(RunId);

impl Progress for Lines {
    fn recorded(&self, _: &RunState, event: &Event) {
        let news = match event {
            Event::TurnStarted { cycle } => format!("cycle {cycle}"),
            Event::Waiting { until, reason } => format!("waiting until {until:.0}: {reason}"),
            _ => return,
        };
        stamped(PLAIN, &format!("run {}: {news}", self.0));
    }

    fn doing(&self, _: &str) {}

    fn agent(&self, _: Role, event: &AgentEvent) {
        if let AgentEvent::Notice { text } = event {
            stamped(WARNING, &format!("run {}: {text}", self.0));
        }
    }
}
