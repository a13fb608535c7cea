//! Hands a queue or a run to a supervisor in the background.

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use vouchsafe_core::id::RunId;
use vouchsafe_host::{
    cancel::POLL,
    process::background::{Awake, Background, leave_terminal},
    store::{QueueFolder, RunFolder},
};

use crate::failure::{Failure, Result};

/// We wait this long for the work to begin, so that the user's next command finds the work under way.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Detached {
    /// It is `run` or `queue`.
    pub kind: &'static str,
    pub id: RunId,
    pub pid: u32,
    pub log: PathBuf,
    pub kept_awake_by: Option<PathBuf>,
}

pub fn queue(folder: &QueueFolder) -> Result<Detached> {
    let has_ended = || folder.state().is_ok_and(|state| state.finished);
    let has_run = || {
        folder.state().is_ok_and(|state| state.tasks.values().any(|task| task.running && task.run.is_some()))
    };
    hand_over("queue", &folder.id, &folder.output(), || folder.is_driven() && has_run(), has_ended)
}

pub fn run(folder: &RunFolder) -> Result<Detached> {
    let has_ended = || folder.state().is_ok_and(|state| state.outcome.is_some());
    hand_over("run", &folder.id, &folder.logs().join("supervisor.log"), || folder.is_driven(), has_ended)
}

fn hand_over(
    kind: &'static str,
    id: &RunId,
    log: &Path,
    has_begun: impl Fn() -> bool,
    has_ended: impl Fn() -> bool,
) -> Result<Detached> {
    let fault = |message: String| Failure {
        hint: Some(format!("`vouchsafe resume {id}` runs it here")),
        ..Failure::fault(message)
    };
    let kept_awake_by = Awake::keep().map(|awake| awake.program);
    let mut supervisor = Background::start(&["resume", id.as_str(), "--in-background"], log)
        .map_err(|error| fault(format!("cannot start a supervisor in the background: {error}")))?;
    let began = Instant::now();
    while !has_begun() && !supervisor.has_ended() && began.elapsed() < START_TIMEOUT {
        thread::sleep(POLL);
    }
    if supervisor.has_ended() && !has_ended() {
        return Err(fault(format!("the supervisor in the background ended at once; see {}", log.display())));
    }
    Ok(Detached { kind, id: id.clone(), pid: supervisor.leave(), log: log.to_owned(), kept_awake_by })
}

/// The supervisor in the background calls this first, and holds the result while it works.
pub fn enter_background() -> Result<Option<Awake>> {
    leave_terminal().map_err(|error| Failure::fault(format!("cannot leave the terminal: {error}")))?;
    Ok(Awake::keep())
}
