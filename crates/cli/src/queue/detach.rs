//! Hands a queue or a run to a supervisor in the background.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use vouchsafe_core::id::RunId;
use vouchsafe_host::{
    cancel::POLL,
    process::background::{Awake, Background, leave_terminal},
    store::{QueueFolder, RunFolder},
};

use crate::{
    exit::Status,
    failure::{Failure, Result},
    output::Output,
    terminal::{self, PLAIN},
};

/// How long to stay, so that the user's next command finds the work under way.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn queue(folder: &QueueFolder, output: &Output) -> Result<Status> {
    let has_ended = || folder.state().is_ok_and(|state| state.finished);
    let has_run = || {
        folder.state().is_ok_and(|state| state.tasks.values().any(|task| task.running && task.run.is_some()))
    };
    hand_over("queue", &folder.id, &folder.output(), || folder.is_driven() && has_run(), has_ended, output)
}

pub fn run(folder: &RunFolder, output: &Output) -> Result<Status> {
    let has_ended = || folder.state().is_ok_and(|state| state.outcome.is_some());
    hand_over(
        "run",
        &folder.id,
        &folder.logs().join("supervisor.log"),
        || folder.is_driven(),
        has_ended,
        output,
    )
}

fn hand_over(
    kind: &str,
    id: &RunId,
    log: &Path,
    has_begun: impl Fn() -> bool,
    has_ended: impl Fn() -> bool,
    output: &Output,
) -> Result<Status> {
    let fault = |message: String| Failure {
        hint: Some(format!("`vouchsafe resume {id}` runs it here")),
        ..Failure::fault(message)
    };
    let awake = Awake::keep().map(|awake| awake.program);
    let mut supervisor = Background::start(&["resume", id.as_str(), "--in-background"], log)
        .map_err(|error| fault(format!("cannot start a supervisor in the background: {error}")))?;
    let began = Instant::now();
    while !has_begun() && !supervisor.has_ended() && began.elapsed() < PATIENCE {
        thread::sleep(POLL);
    }
    if supervisor.has_ended() && !has_ended() {
        return Err(fault(format!("the supervisor in the background ended at once; see {}", log.display())));
    }
    match &awake {
        Some(program) => terminal::say(
            PLAIN,
            &format!(
                "{} keeps the machine awake. Closing a lid may still put it to sleep.",
                program.display()
            ),
        ),
        None => terminal::warning("nothing here can keep the machine awake; if it sleeps, the work waits"),
    }
    if output.json {
        terminal::json(
            &serde_json::json!({"schema_version": 1, kind: id, "detached": true, "pid": supervisor.id(), "log": log.to_string_lossy()}),
        );
    } else {
        terminal::out(&format!(
            "The {kind} {id} goes on in the background.\n  vouchsafe status {id} --watch\n  vouchsafe logs {id} -f\n  vouchsafe stop {id}"
        ));
    }
    Ok(Status::Success)
}

/// The first thing that the supervisor in the background does. It holds the result while it works.
pub fn settle_in() -> Result<Option<Awake>> {
    leave_terminal().map_err(|error| Failure::fault(format!("cannot leave the terminal: {error}")))?;
    Ok(Awake::keep())
}
