//! A second copy of our binary, which runs a test runner for a shim.
//!
//! Reading the runner's output here, before the command can redirect or filter it, gives one report to a process,
//! and no text that merely looks like a test run is counted.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use vouchsafe_core::inventory::Inventory;
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    files,
    process::{self, Child, Output, Spec, Stream},
};

use crate::runners::{
    self,
    support::{
        probes::{IN_RUNNER, ONLY, RELAY_BINARY},
        runner::{Listener, TestRunner},
    },
};

/// The first argument that makes our binary a relay.
pub const ARGUMENT: &str = "__relay";
pub(super) const EXTENSION: &str = "inventory";
/// The check's own time limit ends the relay long before this.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// From now on, shims call this binary, whose `main` must hand [`ARGUMENT`] to [`main`].
pub fn enable() -> io::Result<()> {
    let binary = env::current_exe()?;
    RELAY_BINARY.get_or_init(|| binary);
    Ok(())
}

/// Takes the reports' folder, a program and its arguments, and returns the program's exit status.
pub fn main(mut args: impl Iterator<Item = OsString>) -> i32 {
    let (Some(reports), Some(program)) = (args.next(), args.next()) else { return 2 };
    let (reports, folder) = (Path::new(&reports), env::current_dir().unwrap_or_default());
    let call = Spec {
        program: folder.join(program).into(),
        args: args.collect(),
        folder,
        env: env::vars_os().collect(),
        ..Spec::default()
    };
    let intercepted = runners::ALL.iter().find_map(|runner| {
        let mut adapted = call.clone();
        let listener = runner.intercept(&mut adapted, reports)?;
        select(*runner, &mut adapted.args);
        Some((runner.id(), adapted, listener))
    });
    let Some((runner, adapted, mut listener)) = intercepted else {
        return cannot_start(&call, process::replace_with(&call));
    };

    let report = reports.join(format!("{}-{}.{EXTENSION}", std::process::id(), fastrand::u32(..)));
    let save = |inventory: Inventory| {
        let inventory =
            Inventory { foreign_imports: vec![call.folder.to_string_lossy().into_owned()], ..inventory };
        files::write(&report, serde_json::to_vec(&inventory).unwrap_or_default())
    };
    // This report stands if the relay is killed.
    let gaps = vec![format!("{runner} stopped before the end of its run")];
    let _ = save(Inventory { runners: vec![runner], gaps, ..Inventory::default() });
    let code = run(&adapted.with_var(IN_RUNNER, "1"), listener.as_mut());
    let _ = listener.finish().map_or_else(|| files::remove(&report), save);
    code
}

/// Narrows the run to the tests that were asked for, if any were.
fn select(runner: &dyn TestRunner, args: &mut Vec<OsString>) {
    let json = env::var_os(ONLY).and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let Ok(names) = serde_json::from_slice::<Vec<String>>(&json) else { return };
    for word in runner.select(&Vec::from_iter(names.iter().map(String::as_str))) {
        if word != "--" || !args.iter().any(|arg| arg == "--") {
            args.push(word.into());
        }
    }
}

fn run(spec: &Spec, listener: &mut dyn Listener) -> i32 {
    follow(spec, listener).unwrap_or_else(|error| cannot_start(spec, error))
}

fn cannot_start(spec: &Spec, error: io::Error) -> i32 {
    let _ = writeln!(io::stderr(), "cannot start {}: {error}", spec.program.display());
    127
}

fn follow(spec: &Spec, listener: &mut dyn Listener) -> io::Result<i32> {
    let (cancel, deadline) = (Cancel::on_signals()?, Instant::now() + NO_LIMIT);
    let mut child = Child::spawn(spec, listener.streams())?;
    child.close_stdin();
    loop {
        match child.next(deadline, &cancel) {
            Output::Lines(stream, text) => {
                let mut shown = String::with_capacity(text.len());
                text.split_inclusive('\n').for_each(|line| listener.line(stream, line, &mut shown));
                // A reader that has gone, such as `head`, does not end the tests.
                let _ = match stream {
                    Stream::Stdout => {
                        io::stdout().write_all(shown.as_bytes()).and_then(|()| io::stdout().flush())
                    }
                    Stream::Stderr => io::stderr().write_all(shown.as_bytes()),
                };
            }
            Output::Exited(code) => return Ok(code),
            Output::Deadline | Output::Cancelled => return Ok(143),
        }
    }
}
