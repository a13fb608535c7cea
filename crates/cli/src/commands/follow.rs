//! `vouchsafe follow`

use serde_json::json;
use vouchsafe_core::{forge::PullRequest, span::Span, state::RunState};
use vouchsafe_host::store::PullRequestFolder;
use vouchsafe_report::PullRequestLink;
use vouchsafe_supervisor::{
    Progress,
    detach::enter_background,
    follow::{self, FollowProgress},
};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    output::Output,
    progress::Live,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
pub struct Args {
    /// The runs or queues whose pull requests to follow [default: all that are open in this repository]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Do what can be done now, and exit, as for cron
    #[arg(long, group = "mode")]
    once: bool,
    /// Go on in the background, so that the terminal can be closed
    #[arg(long, group = "mode")]
    detach: bool,
    /// Stop following, wherever that was started
    #[arg(long, group = "mode")]
    stop: bool,
    /// How long to wait between looks
    #[arg(long, value_name = "TIME", default_value = "1m")]
    interval: Span,
    /// Give each of these pull requests this many more repairs
    #[arg(long, value_name = "N", requires = "runs", value_parser = clap::value_parser!(u32).range(1..=100))]
    add_repairs: Option<u32>,
    /// Let later repairs change this path too, even if it is one of CI's files
    #[arg(long, value_name = "GLOB", requires = "runs")]
    allow: Vec<String>,
    /// The message for the commits of repairs from now on, as when a hook refuses the usual ones
    #[arg(long, short, value_name = "TEXT", requires = "runs", value_parser = crate::options::words)]
    message: Option<String>,
    /// Print one JSON object per pull request on stdout, at the end
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true, group = "mode")]
    in_background: bool,
}

struct Lines;

impl FollowProgress for Lines {
    fn say(&self, record: &PullRequest, text: &str) {
        let (now, PullRequest { repository, number, .. }) = (terminal::clock(jiff::Timestamp::now()), record);
        terminal::say(PLAIN, &format!("{now}  {repository}#{number}: {text}"));
    }

    fn failed(&self, failure: Failure) -> Status {
        terminal::failure(failure)
    }

    fn watch(&self, state: &RunState) -> Box<dyn Progress> {
        Box::new(Live::start(state, &Output::default()))
    }
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    if args.in_background {
        // A pull request can stay open for weeks, so the machine is not kept awake for it.
        drop(enter_background()?);
    }
    let (folders, cancel) = (follow::find(context, &args.runs)?, context.cancel_on_signals()?);
    if folders.is_empty() {
        terminal::say(PLAIN, "No pull request of this repository's runs is open.");
    }
    for folder in &folders {
        follow::grant(folder, args.add_repairs.unwrap_or(0), &args.allow, args.message.as_deref())?;
    }
    let mut status = Status::Success;
    if !args.stop && !args.detach {
        status =
            follow::follow(&context.store, &folders, (!args.once).then_some(args.interval), &cancel, &Lines)?;
    }
    for folder in &folders {
        if args.stop {
            let was_followed = follow::stop(folder, &cancel)?;
            Lines.say(
                &folder.read()?,
                if was_followed { "no longer followed" } else { "it was not followed" },
            );
        }
        let pid = if args.detach { follow::detach(folder, args.interval)? } else { None };
        show(folder, pid, args.json)?;
    }
    Ok(status)
}

fn show(folder: &PullRequestFolder, pid: Option<u32>, json: bool) -> Result<()> {
    let (link, id, log) = (PullRequestLink::from(folder.read()?), folder.id(), folder.log());
    if json {
        terminal::json(&json!({"schema_version": 1, "run": id, "pull_request": link, "pid": pid}));
    } else if pid.is_some() {
        let (url, log) = (link.url, log.display());
        terminal::out(&format!(
            "{url} is followed in the background.\n  Log: {log}\n  vouchsafe follow {id} --stop"
        ));
    } else {
        terminal::out(&link.to_string());
    }
    Ok(())
}
