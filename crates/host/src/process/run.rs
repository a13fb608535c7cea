//! Runs a process to its end.

use std::{io, os::unix::process::CommandExt, process::Command, time::Duration};

use vouchsafe_core::command::Exit;

use super::{
    child::{Child, Output, Streams},
    spec::Spec,
};
use crate::{cancel::Cancel, clock::Instant, log::Log, sandbox};

/// Turns this process into the program, which keeps its input, its output and its confinement.
pub fn replace_with(spec: &Spec) -> io::Error {
    Command::new(&spec.program).args(&spec.args).current_dir(&spec.folder).env_clear().envs(&spec.env).exec()
}

/// Runs a process to its end, with stdout and stderr in one log. `on_line` sees every line, however the log is capped.
pub fn run(
    spec: &Spec,
    timeout: Duration,
    cancel: &Cancel,
    log: &mut Log,
    mut on_line: impl FnMut(&str),
) -> Exit {
    let mut denial = None;
    let exit = follow(spec, timeout, cancel, |text| {
        log.write(text);
        log.flush();
        text.lines().for_each(&mut on_line);
        denial = spec.confinement.explain(text).or(denial.take());
    });
    if let Some(denial) = denial.filter(|_| matches!(exit, Exit::Code(code) if code != 0)) {
        log.line(&format!("\n{}{denial}", sandbox::NOTE));
    }
    exit
}

/// Runs a tool that talks to a server, and returns all that it said.
pub fn gather(spec: &Spec, timeout: Duration, cancel: &Cancel) -> (Exit, String) {
    let mut said = String::new();
    let exit = follow(spec, timeout, cancel, |text| said += text);
    if let Exit::NotStarted(why) = &exit {
        said.clone_from(why);
    }
    (exit, said)
}

fn follow(spec: &Spec, timeout: Duration, cancel: &Cancel, mut on_output: impl FnMut(&str)) -> Exit {
    let deadline = Instant::now() + timeout;
    let mut child = match Child::spawn(spec, Streams::Merged) {
        Ok(child) => child,
        Err(error) => return Exit::NotStarted(error.to_string()),
    };
    child.close_stdin();
    loop {
        match child.next(deadline, cancel) {
            Output::Lines(_, text) => on_output(&text),
            Output::Exited(code) => return Exit::Code(code),
            Output::Deadline => {
                tracing::debug!("{} ran out of its {timeout:?}", spec.program.display());
                return Exit::TimedOut;
            }
            Output::Cancelled => return Exit::Cancelled,
        }
    }
}
