//! The one module that starts processes.
#![allow(clippy::disallowed_methods)]

pub mod background;
mod child;
mod direct;
pub mod orphans;
pub mod reaper;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use vouchsafe_core::command::Exit;

pub use self::child::{Child, MAX_LINE_BYTES, Output, Stream, Streams};
pub(crate) use self::direct::{Captured, Dialogue, capture};
use crate::{
    cancel::Cancel,
    log::Log,
    sandbox::{self, Confinement},
};

pub type Env = BTreeMap<OsString, OsString>;

/// A process to start. It inherits nothing: `env` is its whole environment.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub env: Env,
    pub confinement: Confinement,
}

impl Spec {
    /// Another program, in the same folder and surroundings.
    pub fn running<T: AsRef<OsStr>>(
        &self,
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = T>,
    ) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        Self { program: program.as_ref().to_owned(), args, ..self.clone() }
    }

    pub fn shell(&self, command: &str) -> Self {
        self.running("/bin/sh", ["-c", "--", command])
    }

    pub fn with_var(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }
}

/// Looks `name` up in `path`, a value of PATH. Relative entries are passed over: they would mean a worktree.
pub fn find_program(name: impl AsRef<OsStr>, path: Option<&OsStr>) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
    };
    let name = Path::new(name.as_ref());
    if name.is_absolute() {
        return Some(name.to_owned()).filter(is_program);
    }
    std::env::split_paths(path?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(is_program)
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
            Output::Deadline => return Exit::TimedOut,
            Output::Cancelled => return Exit::Cancelled,
        }
    }
}
