//! `vouchsafe steer`

use vouchsafe_supervisor::control;

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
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
    let (text, run) = (args.run_and_text.pop().unwrap_or_default(), args.run_and_text.pop());
    if run.is_none() && context.store.run(&vouchsafe_core::id::RunId::new(&text)).exists() {
        return Err(Failure::input("there is no message", format!("vouchsafe steer {text} \"TEXT\"")));
    }
    terminal::say(PLAIN, &steer(context, run.as_deref(), text, args.now)?);
    Ok(Status::Success)
}

/// Returns what to tell the user.
pub fn steer(context: &Context, run: Option<&str>, text: String, now: bool) -> Result<String> {
    let folder = control::steer(context, run, text, now)?;
    let when = match (folder.is_driven(), now) {
        (true, true) => "now, or at its next turn if none is under way".to_owned(),
        (true, false) => "at its next turn".to_owned(),
        (false, _) => format!("at its next turn, after `vouchsafe resume {}`", folder.id),
    };
    Ok(format!("Recorded. The generator of run {} reads it {when}.", folder.id))
}
