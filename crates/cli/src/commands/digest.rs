//! `vouchsafe digest`

use std::path::PathBuf;

use vouchsafe_core::span::Span;
use vouchsafe_host::{files, store::RunFolder};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

/// Counted back from the latest activity, so that Monday morning still shows Friday night.
const NIGHT: Span = Span::minutes(18 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The runs to show [default: this repository's, from the 18 hours up to its latest]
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
    let mut folders = args.runs.iter().map(|name| store.find(name)).collect::<Result<Vec<_>, _>>()?;
    if folders.is_empty() {
        folders = recent(context, args.since)?;
    }
    let digest = vouchsafe_supervisor::digest(store, &folders);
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

fn recent(context: &Context, since: Option<Span>) -> Result<Vec<RunFolder>> {
    let runs = context.runs()?.into_iter().filter_map(|run| Some((run.last_activity()?, run)));
    let runs: Vec<_> = runs.collect();
    let latest = runs.iter().map(|(at, _)| *at).max().filter(|_| since.is_none());
    let from = latest.unwrap_or_else(jiff::Timestamp::now) - since.unwrap_or(NIGHT).0;
    Ok(runs.into_iter().filter(|(at, _)| *at >= from).map(|(_, run)| run).collect())
}
