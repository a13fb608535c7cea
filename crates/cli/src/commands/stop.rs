//! `vouchsafe stop`

use vouchsafe_supervisor::control::{self, Stopped};

use crate::{context::Context, exit::Status, failure::Result, target::Target, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or the id of a run or a queue, or a unique start of it [default: the latest]
    run: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    terminal::out(&stop(context, args.run.as_deref())?);
    Ok(Status::Success)
}

/// Returns what to tell the user.
pub fn stop(context: &Context, name: Option<&str>) -> Result<String> {
    let target = Target::find(context, name)?;
    let (name, id) = (target.name(), target.id());
    Ok(match control::stop(context, &target)? {
        Stopped::Now => format!("{name} has stopped, and its work is kept. To go on: vouchsafe resume {id}"),
        Stopped::Already => format!("{name} is not running."),
    })
}
