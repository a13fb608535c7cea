//! Runs our own binary.

use std::{
    env, io,
    sync::{Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::Value;
use vouchsafe_host::{
    cancel::Cancel,
    process::{Child, Output, Spec, Stream, Streams, background::run_unreaped},
};

/// An answer goes into a model's context.
const MAX_ANSWER_BYTES: usize = 200_000;

/// What a command printed, or why it failed.
pub type Answer = Result<String, String>;

pub struct Ourselves {
    spec: Spec,
    cancel: Cancel,
    runs: Mutex<Vec<JoinHandle<()>>>,
}

impl Ourselves {
    pub fn new(cancel: Cancel) -> io::Result<Self> {
        let (program, folder) = (env::current_exe()?.into(), env::current_dir()?);
        let spec = Spec { program, folder, env: env::vars_os().collect(), ..Spec::default() };
        Ok(Self { spec: spec.with_var("NO_COLOR", "1"), cancel, runs: Mutex::default() })
    }

    /// Runs a command to its end.
    pub fn ask(&self, args: &[String]) -> Answer {
        let mut stdout = String::new();
        let (succeeded, stderr) = follow(self.start(args)?, &self.cancel, |lines| keep(&mut stdout, lines));
        if succeeded { Ok(stdout + &stderr) } else { Err(stdout + &stderr) }
    }

    /// Runs a command whose work is to outlive it, and us.
    pub fn detach(&self, args: &[String]) -> Answer {
        run_unreaped(&self.spec.running(&self.spec.program, args))
    }

    /// Starts a command that prints `--events`, and leaves it going once it has named its run.
    pub fn delegate(&self, args: &[String]) -> Answer {
        let (child, cancel) = (self.start(args)?, self.cancel.clone());
        let (sender, receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (_, stderr) = follow(child, &cancel, |lines| {
                let event = lines.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
                if let Some(run) = event.as_ref().and_then(|event| event["run"].as_str()) {
                    let _ = sender.send(Ok(run.to_owned()));
                }
            });
            let _ = sender.send(Err(stderr));
        });
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).push(thread);
        receiver.recv().map_err(|error| error.to_string())?
    }

    pub fn stop_all(&self) {
        self.cancel.cancel();
        for thread in self.runs.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let _ = thread.join();
        }
    }

    fn start(&self, args: &[String]) -> Result<Child, String> {
        let spec = self.spec.running(&self.spec.program, args);
        let mut child =
            Child::spawn(&spec, Streams::Separate).map_err(|error| format!("cannot start: {error}"))?;
        child.close_stdin();
        Ok(child)
    }
}

/// Returns whether the child succeeded, and its stderr.
fn follow(mut child: Child, cancel: &Cancel, mut on_stdout: impl FnMut(&str)) -> (bool, String) {
    let mut stderr = String::new();
    loop {
        match child.next(Instant::now() + Duration::from_secs(3600), cancel) {
            Output::Lines(Stream::Stdout, lines) => on_stdout(&lines),
            Output::Lines(Stream::Stderr, lines) => keep(&mut stderr, &lines),
            Output::Exited(code) => return (code == 0, stderr),
            Output::Cancelled => return (false, stderr),
            Output::Deadline => {}
        }
    }
}

fn keep(kept: &mut String, lines: &str) {
    let Some(room) = MAX_ANSWER_BYTES.checked_sub(kept.len()) else { return };
    kept.push_str(&lines[..lines.floor_char_boundary(room)]);
    if lines.len() > room {
        kept.push_str("\n[The rest is left out.]\n");
    }
}
