//! `vouchsafe completions`

use clap::CommandFactory;

use crate::{Cli, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "vouchsafe", &mut script);
    terminal::raw(&script);
    Ok(Status::Success)
}
