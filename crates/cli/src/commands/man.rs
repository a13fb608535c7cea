//! `vouchsafe man`

use std::path::PathBuf;

use clap::CommandFactory;
use vouchsafe_host::error::IoContext;

use crate::{Cli, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Gets a page for each command [default: print the main page]
    folder: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Status> {
    if let Some(folder) = args.folder {
        let written =
            std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
        written.doing("write to", &folder)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page).doing("render", "vouchsafe.1".as_ref())?;
        terminal::raw(&page);
    }
    Ok(Status::Success)
}
