//! Stops, steers and wakes a run or a queue from another process.

use std::{
    thread,
    time::{Duration, Instant},
};

use vouchsafe_host::{
    cancel::POLL,
    store::{FleetCopy, PendingRequest, Request, RunFolder},
};

pub use crate::intervention::Steer;
use crate::{
    context::Context,
    failure::{Failure, Result},
    intervention,
    run::Run,
    status::Status,
    target::{Activity, Target},
};

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Stopped {
    Now,
    Already,
}

/// Returns once the target is no longer running.
pub fn stop(context: &Context, target: &Target) -> Result<Stopped> {
    if !target.is_driven() {
        // Opening a run ends whatever its dead supervisor left running.
        for folder in unfinished_runs(context, target)? {
            Run::open(&context.store, folder)?;
        }
        return Ok(Stopped::Already);
    }
    let (pending, began) = (target.post(context, Request::Stop)?, Instant::now());
    while target.is_driven() {
        if began.elapsed() > STOP_TIMEOUT {
            let message = format!("{} has not stopped within a minute", target.name());
            let hint = format!("it stops as soon as it can; `vouchsafe status {}` shows when", target.id());
            return Err(Failure::new(Status::Fault, message, Some(hint)));
        }
        thread::sleep(POLL);
    }
    pending.iter().for_each(PendingRequest::discard);
    Ok(Stopped::Now)
}

/// Has a target that waits for its provider try again now. Returns whether it was waiting.
pub fn wake(context: &Context, target: &Target) -> Result<bool> {
    if target.activity()? != Activity::Waiting {
        return Ok(false);
    }
    target.post(context, Request::Wake)?;
    Ok(true)
}

/// Records a message for the generator.
pub fn steer(context: &Context, folder: &RunFolder, steer: Steer) -> Result<()> {
    if !folder.is_elsewhere() {
        return Ok(intervention::steer(folder, steer)?);
    }
    let Steer { text, now, from_agent } = steer;
    context.fleet.tell_run(context, folder, Request::Steer { text, now, from_agent })
}

/// Returns the run that a message is for. Among several, as in a queue, it is the only one that is running.
pub fn recipient(context: &Context, name: Option<&str>) -> Result<RunFolder> {
    context.refuse_inside_run()?;
    let mut going = match name {
        Some(name) => context.runs_named(&[name.to_owned()])?,
        None => context.runs()?,
    };
    going.retain(RunFolder::is_driven);
    match going.len() {
        0 => context.run(name),
        1 => Ok(going.remove(0)),
        several => Err(Failure::input(
            format!("{several} runs are going"),
            "name one, or its task; `vouchsafe status` lists them",
        )),
    }
}

fn unfinished_runs(context: &Context, target: &Target) -> Result<Vec<RunFolder>> {
    let mut runs = match target {
        Target::Run(run) => vec![run.clone()],
        Target::Queue(queue) => queue.state()?.runs().map(|id| context.store.run(id)).collect(),
    };
    runs.retain(|run| !run.is_driven() && run.state().is_ok_and(|state| state.outcome.is_none()));
    Ok(runs)
}
