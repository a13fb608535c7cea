//! `vouchsafe diff`

use std::io::IsTerminal;

use vouchsafe_supervisor::diff::{self, DiffFormat};

use crate::{context::Context, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or a run's id, or a unique start or end of it [default: the latest]
    run: Option<String>,
    /// The attempt to show [default: the last]
    #[arg(long, value_name = "N")]
    cycle: Option<u32>,
    /// Show only which files changed, and how much
    #[arg(long)]
    stat: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let folder = context.run(args.run.as_deref())?;
    // In a pipe it is a patch that `git apply` takes, byte for byte.
    let is_terminal = std::io::stdout().is_terminal();
    let format = match (args.stat, is_terminal) {
        (true, _) => DiffFormat::Stat,
        (false, true) => DiffFormat::Readable,
        (false, false) => DiffFormat::Applicable,
    };
    let patch = diff::of_run(&folder, args.cycle, format)?;
    if is_terminal {
        terminal::out(&String::from_utf8_lossy(&patch))
    } else {
        terminal::raw(&patch)
    }
    Ok(Status::Success)
}
