//! `vouchsafe report`

use std::slice;

use vouchsafe_host::store::RunFolder;
use vouchsafe_supervisor::{extras, page_extras};

use crate::{context::Context, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or the id of a run or a queue, or a unique start or end of it [default: the latest]
    run: Option<String>,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Text,
    Json,
    /// One self-contained page, with the corrections, the diff and screenshots
    Html,
    Sarif,
    Junit,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let format = if args.json { Format::Json } else { args.format };
    let folders = match (&args.run, format) {
        // The reports of a queue's runs can follow one another in these formats.
        (Some(name), Format::Markdown | Format::Text | Format::Json) => {
            context.runs_named(slice::from_ref(name))?
        }
        (name, _) => vec![context.run(name.as_deref())?],
    };
    folders.iter().try_for_each(|folder| show(context, folder, format))?;
    Ok(Status::Success)
}

fn show(context: &Context, folder: &RunFolder, format: Format) -> Result<()> {
    let state = folder.state()?;
    let extras = extras(&context.store, folder, &state);
    match format {
        Format::Markdown => terminal::out(&vouchsafe_report::markdown(&state, &extras)),
        Format::Text => terminal::out(&vouchsafe_report::text(&state, &extras)),
        Format::Html => {
            terminal::out(&vouchsafe_report::html(&state, &page_extras(&context.store, folder, &state, 1)))
        }
        Format::Sarif => terminal::json(&vouchsafe_report::sarif(&state, &extras)),
        Format::Junit => terminal::out(&vouchsafe_report::junit(&state, &extras)),
        Format::Json => terminal::json(&vouchsafe_report::json(&state, &extras)),
    }
    Ok(())
}
