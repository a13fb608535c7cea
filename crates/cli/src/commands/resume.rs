//! `vouchsafe resume`

use vouchsafe_core::event::{Event, Resumption};
use vouchsafe_supervisor::Run;

use crate::{context::Context, driving, exit::Status, failure::Result, output::Output};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or a unique start or end of it [default: the latest]
    run: Option<String>,
    /// Allow this many more cycles (1 to 10)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10))]
    add_cycles: Option<u32>,
    /// Allow changed expectations in these test files or tests, and check the same commit again
    #[arg(long, value_name = "GLOB")]
    may_change_tests: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let folder = context.run(args.run.as_deref())?;
    let state = folder.state()?;
    if Status::of(&state) == Status::Success {
        driving::show_result(context, &folder, &state, &args.output)?;
        return Ok(Status::Success);
    }
    if state.waiting.is_some() && folder.is_driven() {
        vouchsafe_agents::retry_now(&folder.path)?;
        crate::terminal::say(
            crate::terminal::PLAIN,
            &format!("Run {} was waiting for its provider, and tries again now.", folder.id),
        );
        return Ok(Status::Success);
    }
    let cancel = context.cancel_on_signals()?;
    let run = Run::resume(
        &context.store,
        folder,
        Resumption { add_cycles: args.add_cycles.unwrap_or(0), may_change_tests: args.may_change_tests },
    )?;
    driving::announce(&run.state());
    args.output.event(&run.state(), &Event::Resumed(Resumption::default()));
    driving::finish(context, run, &cancel, &args.output)
}
