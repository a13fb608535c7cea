//! `vouchsafe diff`

use std::io::IsTerminal;

use vouchsafe_host::git::Repo;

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
    /// The attempt to show [default: the last]
    #[arg(long, value_name = "N")]
    cycle: Option<u32>,
    /// Show only which files changed, and how much
    #[arg(long)]
    stat: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let state = context.run(args.run.as_deref())?.state()?;
    let (spec, repo) = (&state.spec, Repo::discover(&state.spec.repository)?);
    let wanted =
        state.cycles.iter().rev().filter(|cycle| args.cycle.is_none_or(|number| number == cycle.number));
    let snapshot =
        wanted.filter_map(|cycle| cycle.snapshot.as_ref()).map(|snapshot| snapshot.commit.clone()).next();
    let unfinished = if state.turn_unfinished && args.cycle.is_none() {
        repo.resolve(&spec.id.git_ref("unfinished"))?
    } else {
        None
    };
    let commit = unfinished.or(snapshot).ok_or_else(|| {
        let which = args.cycle.map_or("yet".into(), |number| format!("of cycle {number}"));
        Failure::input(
            format!("run {} has no snapshot {which}", spec.id),
            format!("`vouchsafe report {}` lists its cycles", spec.id),
        )
    })?;
    // In a pipe it is a patch that `git apply` takes, byte for byte.
    let is_terminal = std::io::stdout().is_terminal();
    let options: &[&str] = match (args.stat, is_terminal) {
        (true, _) => &["--stat"],
        (false, true) => &["--patch"],
        (false, false) => &["--patch", "--binary"],
    };
    let patch = repo.patch(&spec.base, &commit, options, &[])?;
    if is_terminal {
        terminal::out(&String::from_utf8_lossy(&patch))
    } else {
        terminal::raw(&patch)
    }
    Ok(Status::Success)
}
