//! `vouchsafe steer`

use vouchsafe_host::store::{Placed, Request, RunFolder};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    fleet,
    options::words,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
#[command(override_usage = "vouchsafe steer [OPTIONS] [RUN] <TEXT>")]
pub struct Args {
    /// The run [default: the one that is going, else the latest], then what its generator should know. That changes
    /// nothing that the work is judged by
    // One argument, since clap gives all that follows `--` to the last of two.
    #[arg(value_names = ["RUN", "TEXT"], num_args = 1..=2, required = true, value_parser = words, action = clap::ArgAction::Set)]
    run_and_text: Vec<String>,
    /// Interrupt the turn under way. Its edits are kept, and it spends no cycle
    #[arg(long)]
    now: bool,
}

pub fn run(context: &Context, mut args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    let (text, run) = (args.run_and_text.pop().unwrap_or_default(), args.run_and_text.pop());
    if run.is_none() && context.store.run(&vouchsafe_core::id::RunId::new(&text)).exists() {
        return Err(Failure::input("there is no message", format!("vouchsafe steer {text} \"TEXT\"")));
    }
    let folder = recipient(context, run.as_deref())?;
    if folder.is_elsewhere() {
        fleet::of(context, &folder)?.tell_run(&folder, Request::Steer { text, now: args.now })?;
    } else {
        vouchsafe_supervisor::steer(&folder, text, args.now)?;
    }
    let when = match (folder.is_driven(), args.now) {
        (true, true) => "now, or at its next turn if none is under way".to_owned(),
        (true, false) => "at its next turn".to_owned(),
        (false, _) => format!("at its next turn, after `vouchsafe resume {}`", folder.id),
    };
    terminal::say(PLAIN, &format!("Recorded. The generator of run {} reads it {when}.", folder.id));
    Ok(Status::Success)
}

fn recipient(context: &Context, name: Option<&str>) -> Result<RunFolder> {
    let mut going = if name.is_some() { Vec::new() } else { context.runs()? };
    going.retain(RunFolder::is_driven);
    match going.len() {
        0 => context.run(name),
        1 => Ok(going.remove(0)),
        several => Err(Failure::input(
            format!("{several} runs are going"),
            "name one; `vouchsafe status` lists them",
        )),
    }
}
