//! `vouchsafe steer`

use vouchsafe_host::store::RunFolder;
use vouchsafe_supervisor::{
    control::{self, Steer},
    remember,
};

use crate::{
    context::Context,
    contracts,
    exit::Status,
    failure::{Failure, Result},
    input,
    options::words,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
#[command(override_usage = "vouchsafe steer [OPTIONS] [RUN] <TEXT>")]
pub struct Args {
    /// The run or its task [default: the one that is going, else the latest], then what its generator should know.
    /// The evaluator checks that it is done. `-` reads it from standard input
    // One argument, since clap gives all that follows `--` to the last of two.
    #[arg(value_names = ["RUN", "TEXT"], num_args = 1..=2, required = true, value_parser = words, action = clap::ArgAction::Set)]
    run_and_text: Vec<String>,
    /// Interrupt the turn under way. Its edits are kept, and it spends no cycle
    #[arg(long)]
    now: bool,
    /// Also add it to .vouchsafe/rules.md, which every later run is given
    #[arg(long)]
    remember: bool,
}

pub fn run(context: &Context, mut args: Args) -> Result<Status> {
    let (mut text, run) = (args.run_and_text.pop().unwrap_or_default(), args.run_and_text.pop());
    // A run's name alone is a forgotten message. A part of an id is too likely to be a real one.
    let is_name = |run: RunFolder| {
        run.state()
            .is_ok_and(|state| run.id.as_str() == text || state.spec.contract.id.as_ref() == Some(&text))
    };
    if run.is_none() && !text.contains(' ') && context.run(Some(&text)).is_ok_and(is_name) {
        return Err(Failure::input("there is no message", format!("vouchsafe steer {text} -")));
    }
    let folder = control::recipient(context, run.as_deref())?;
    input::fill_in(&mut text, "your message")?;
    if args.remember {
        remember(context, &folder, &text)?;
    }
    terminal::say(PLAIN, &steer(context, &folder, Steer { text, now: args.now, from_agent: false })?);
    Ok(Status::Success)
}

pub fn remember(context: &Context, run: &RunFolder, words: &str) -> Result<()> {
    let file = contracts::shown(context, &remember::remember(run, words)?);
    terminal::say(PLAIN, &format!("Remembered in {file}, for every run that starts from now on."));
    Ok(())
}

/// Returns what to tell the user.
pub fn steer(context: &Context, folder: &RunFolder, steer: Steer) -> Result<String> {
    let now = steer.now;
    control::steer(context, folder, steer)?;
    let when = match (folder.is_driven(), now) {
        (true, true) => "now, or at its next turn if none is under way".to_owned(),
        (true, false) => "at its next turn".to_owned(),
        (false, _) => format!("at its next turn, after `vouchsafe resume {}`", folder.id),
    };
    Ok(format!("Recorded. The generator of run {} reads it {when}.", folder.id))
}
