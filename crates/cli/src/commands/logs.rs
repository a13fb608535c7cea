//! `vouchsafe logs`

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or a unique start or end of it [default: the latest]
    run: Option<String>,
    /// Show only this cycle
    #[arg(long, value_name = "N")]
    cycle: Option<u32>,
    /// Print the logs' paths, not their text
    #[arg(long)]
    list: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let run = context.run(args.run.as_deref())?;
    let folder = args.cycle.map_or(run.logs(), |cycle| run.logs().join(format!("cycle-{cycle}")));
    if let Some(cycle) = args.cycle.filter(|_| !folder.is_dir()) {
        return Err(Failure::input(
            format!("run {} has no logs of cycle {cycle}", run.id),
            "leave --cycle out to see all",
        ));
    }
    let mut logs = logs_under(&folder);
    logs.sort_by_cached_key(|log| (log.metadata().and_then(|meta| meta.modified()).ok(), log.clone()));
    for log in logs {
        if args.list {
            terminal::out(&log.to_string_lossy());
        } else {
            terminal::out(&format!("==> {} <==", log.strip_prefix(run.logs()).unwrap_or(&log).display()));
            terminal::out(&String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()));
        }
    }
    Ok(Status::Success)
}

fn logs_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let logs = paths.flat_map(|path| if path.is_dir() { logs_under(&path) } else { vec![path] });
    logs.filter(|path| path.extension().is_some_and(|ending| ending == "log")).collect()
}
