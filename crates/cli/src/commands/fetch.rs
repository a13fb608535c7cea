//! `vouchsafe fetch`

use vouchsafe_core::text::count;
use vouchsafe_fleet::Fleet;

use crate::{context::Context, exit::Status, failure::Result, fleet, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The fleet's git remote, by name or URL [default: the one that is followed, else origin]
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
    /// Fetch nothing, and have other commands no longer ask the remote
    #[arg(long, conflicts_with = "remote")]
    unfollow: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let repo = context.repo()?;
    if args.unfollow {
        Fleet::follow(&context.store, &repo, None)?;
        terminal::out("This checkout follows no fleet now. The runs that it has fetched are kept.");
        return Ok(Status::Success);
    }
    let remote = fleet::remote(context, &repo, args.remote.as_deref())?;
    let fleet = fleet::open(context, &repo, &remote)?;
    let news = fleet.sync(&context.cancel_on_signals()?)?;
    Fleet::follow(&context.store, &repo, Some(&remote))?;
    fleet::show_warnings(&news);
    terminal::out(&format!(
        "`{}` has {}; {} brought up to date. From now on, commands that read runs fetch them first.",
        fleet.remote(),
        count(news.queues, "queue"),
        count(news.runs, "run"),
    ));
    Ok(Status::Success)
}
