//! `vouchsafe stop`

use std::{
    thread,
    time::{Duration, Instant},
};

use vouchsafe_host::{
    cancel::POLL,
    store::{Letter, Request, RunFolder},
};
use vouchsafe_supervisor::Run;

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    target::Target,
    terminal,
};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The id of a run or a queue, or a unique start of it [default: the latest]
    run: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let target = Target::find(context, args.run.as_deref())?;
    if !target.is_driven() {
        // Opening a run ends whatever its dead supervisor left running.
        for folder in unfinished_runs(context, &target)? {
            Run::open(&context.store, folder)?;
        }
        terminal::out(&format!("{} is not running.", target.name()));
        return Ok(Status::Success);
    }
    let (letter, began) = (target.post(context, Request::Stop)?, Instant::now());
    while target.is_driven() {
        if began.elapsed() > PATIENCE {
            let hint =
                Some(format!("it stops as soon as it can; `vouchsafe status {}` shows when", target.id()));
            return Err(Failure {
                hint,
                ..Failure::fault(format!("{} has not stopped within a minute", target.name()))
            });
        }
        thread::sleep(POLL);
    }
    letter.iter().for_each(Letter::discard);
    terminal::out(&format!(
        "{} has stopped, and its work is kept. To go on: vouchsafe resume {}",
        target.name(),
        target.id()
    ));
    Ok(Status::Success)
}

fn unfinished_runs(context: &Context, target: &Target) -> Result<Vec<RunFolder>> {
    let mut runs = match target {
        Target::Run(run) => vec![run.clone()],
        Target::Queue(queue) => {
            queue.state()?.tasks.values().flat_map(|task| &task.run).map(|id| context.store.run(id)).collect()
        }
    };
    runs.retain(|run| !run.is_driven() && run.state().is_ok_and(|state| state.outcome.is_none()));
    Ok(runs)
}
