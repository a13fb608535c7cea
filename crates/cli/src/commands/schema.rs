//! `vouchsafe schema`

use vouchsafe_formats::schema;

use crate::{exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    of: Subject,
}

#[derive(Clone, clap::ValueEnum)]
enum Subject {
    /// A config.toml
    Config,
    /// A contract's front matter
    Contract,
    /// The object that --json prints for a run
    Result,
}

pub fn run(args: Args) -> Result<Status> {
    let schema = match args.of {
        Subject::Config => schema::config(),
        Subject::Contract => schema::front_matter(),
        Subject::Result => vouchsafe_report::json_schema(),
    };
    terminal::raw(format!("{schema:#}\n").as_bytes());
    Ok(Status::Success)
}
