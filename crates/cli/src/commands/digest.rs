//! `vouchsafe digest`

use std::path::PathBuf;

use jiff::Timestamp;
use vouchsafe_core::span::Span;
use vouchsafe_host::{
    files,
    store::{QueueFolder, RunFolder},
};
use vouchsafe_report::Unstarted;
use vouchsafe_supervisor::queue;

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

/// A night is counted back from the latest activity, so that Monday morning still shows Friday night.
const NIGHT: Span = Span::minutes(18 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The runs, tasks or queues to show [default: this repository's, from the 18 hours up to its latest]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Show the runs that were active in this time up to now, such as 3d
    #[arg(long, value_name = "TIME", conflicts_with = "runs")]
    since: Option<Span>,
    /// Where to write the page [default: beside the runs]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let store = &context.store;
    let (folders, queues) = match &args.runs[..] {
        [] => recent(context, args.since)?,
        names => {
            let queues = names.iter().filter_map(|name| context.queue_named(name).transpose());
            (context.runs_named(names)?, queues.collect::<Result<_, _>>()?)
        }
    };
    let mut digest = vouchsafe_supervisor::digest(store, &folders);
    for queue in &queues {
        match queue::current_state(store, queue) {
            Ok(state) => queue::add_to_digest(&mut digest, &state, queue.is_driven()),
            Err(error) => digest.unstarted.push(Unstarted::unreadable(&queue.id, error.to_string())),
        }
    }
    let home = context.repo().map_or(store.home().to_owned(), |repo| store.repository_folder(&repo));
    let page = args.html.map_or(home.join("digest.html"), |path| context.folder.join(path));
    files::write(&page, digest.html())
        .map_err(|error| Failure::input(error.to_string(), "name another file with --html"))?;
    if args.json {
        let mut object = digest.json();
        object["html"] = page.to_string_lossy().into();
        terminal::json(&object);
    } else {
        terminal::out(&format!("{}\nThe evidence for each run: {}", digest.text(), page.display()));
    }
    Ok(Status::Success)
}

/// Returns the runs of that time, and the latest queue if it was running then.
fn recent(context: &Context, since: Option<Span>) -> Result<(Vec<RunFolder>, Vec<QueueFolder>)> {
    let runs: Vec<_> =
        context.runs()?.into_iter().filter_map(|run| Some((run.last_activity()?, run))).collect();
    let queue = match context.repo() {
        Ok(repo) => context.store.latest_queue(&repo)?,
        Err(_) => None,
    };
    let queue =
        queue.map(|queue| (queue.state().map_or_else(|_| Timestamp::now(), |state| state.updated_at), queue));
    let latest = runs.iter().map(|(at, _)| *at).max().filter(|_| since.is_none());
    let from = latest.unwrap_or_else(Timestamp::now) - since.unwrap_or(NIGHT).0;
    Ok((after(runs, from), after(queue, from)))
}

fn after<T>(dated: impl IntoIterator<Item = (Timestamp, T)>, from: Timestamp) -> Vec<T> {
    dated.into_iter().filter(|(at, _)| *at >= from).map(|(_, it)| it).collect()
}
