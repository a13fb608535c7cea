//! Says where a queue or a run goes on in the background.

use vouchsafe_supervisor::detach::Detached;

use crate::{
    exit::Status,
    output::Output,
    terminal::{self, PLAIN},
};

pub fn show(Detached { kind, id, pid, log, kept_awake_by }: Detached, output: &Output) -> Status {
    match kept_awake_by {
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
            &serde_json::json!({"schema_version": 1, kind: id, "detached": true, "pid": pid, "log": log.to_string_lossy()}),
        );
    } else {
        terminal::out(&format!(
            "The {kind} {id} goes on in the background.\n  vouchsafe status {id} --watch\n  vouchsafe logs {id} -f\n  vouchsafe stop {id}"
        ));
    }
    Status::Success
}
