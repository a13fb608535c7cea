//! An agent that is another program: starting it, and reading what it writes.

use std::{
    collections::{BTreeMap, VecDeque},
    env,
    path::PathBuf,
    time::Duration,
};

use serde_json::Value;
use vouchsafe_core::{
    text::one_line,
    turn::{Fault, TurnEnd},
};
use vouchsafe_host::{
    clock::Instant,
    process::{Child, Output, Spec, Stream, Streams},
};

use crate::{
    TurnRequest,
    adapter::{Call, Stop},
    fault,
    login::account::REDIRECTED_VARIABLES,
    watch::Watch,
};

/// How often a quiet program's clocks are looked at.
const TICK: Duration = Duration::from_millis(50);
const EXIT_GRACE: Duration = Duration::from_secs(3);
const KEPT_STDERR_LINES: usize = 6;
const MAX_EVENT_BYTES: usize = 32 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The path is absolute.
    pub path: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub key_variable: Option<String>,
}

impl Program {
    pub fn spec(&self, request: &TurnRequest) -> Spec {
        let mut spec = request
            .surroundings
            .running(&self.path, &self.args)
            .with_var("VOUCHSAFE_ROLE", request.role.to_string())
            .with_var("VOUCHSAFE_CYCLE", request.cycle.to_string());
        spec.env.extend(self.key_variable.iter().filter_map(|name| Some((name.into(), env::var_os(name)?))));
        // The surroundings hold these already, unless they point at a copy of the login.
        let own = self.env.iter().filter(|(name, _)| !REDIRECTED_VARIABLES.contains(&name.as_str()));
        spec.env.extend(own.map(|(name, value)| (name.into(), value.into())));
        spec
    }
}

pub(crate) enum Received {
    /// A line of stdout with its end, or a piece of a very long one.
    Line(String),
    Exited(i32),
}

/// Dropping it ends the program and all that it started.
pub(crate) struct Running {
    pub child: Child,
    lines: VecDeque<String>,
    stderr: VecDeque<String>,
    has_sent_event: bool,
}

impl Running {
    pub fn start(spec: &Spec) -> Result<Self, Fault> {
        Self::spawn(spec, "")
    }

    fn spawn(spec: &Spec, input: &str) -> Result<Self, Fault> {
        tracing::debug!(program = ?spec.program, "starting an agent");
        match Child::spawn_with_input(spec, Streams::Separate, input.as_bytes()) {
            Ok(child) => {
                Ok(Self { child, lines: VecDeque::new(), stderr: VecDeque::new(), has_sent_event: false })
            }
            Err(error) => Err(cannot_start(spec, &error.to_string())),
        }
    }

    /// Starts a program with `input` as all of its stdin.
    pub fn with_input(spec: &Spec, input: &str) -> Result<Self, Fault> {
        let mut running = Self::spawn(spec, input)?;
        running.child.close_stdin();
        Ok(running)
    }

    /// Waits for the next line, and fails when the turn must end first. Stderr goes to the log.
    pub fn next(&mut self, watch: &mut Watch) -> Result<Received, TurnEnd> {
        loop {
            // What has arrived is read first: it may be the end of a turn that is paid for.
            if let Some(line) = self.lines.pop_front() {
                return Ok(Received::Line(line));
            }
            watch.check()?;
            match self.child.next(Instant::now() + TICK, watch.request.cancel) {
                Output::Lines(stream, text) => {
                    watch.heard();
                    match stream {
                        Stream::Stdout => self.lines.extend(text.split_inclusive('\n').map(str::to_owned)),
                        Stream::Stderr => self.keep_stderr(&text, watch),
                    }
                }
                Output::Exited(code) => return Ok(Received::Exited(code)),
                Output::Deadline | Output::Cancelled => {}
            }
        }
    }

    /// The lines that have already arrived, for a reader who does not need them one by one.
    pub fn take_waiting_lines(&mut self) -> String {
        self.lines.drain(..).collect()
    }

    /// The next line that is a JSON object, from a program whose stream has a closing event.
    pub fn next_event(&mut self, call: Call, watch: &mut Watch) -> Result<Value, Stop> {
        let mut line = String::new();
        loop {
            match self.next(watch).map_err(|end| watch.blame_silence(end))? {
                Received::Line(piece) if line.len() < MAX_EVENT_BYTES => line.push_str(&piece),
                Received::Line(piece) => line = piece,
                Received::Exited(code) => return Err(self.ended_early(code, call, watch)),
            }
            match serde_json::from_str(&line) {
                Ok(event @ Value::Object(_)) => {
                    self.has_sent_event = true;
                    return Ok(event);
                }
                _ if line.ends_with('\n') => watch.note(&std::mem::take(&mut line)),
                _ => {}
            }
        }
    }

    fn ended_early(&self, code: i32, call: Call, watch: &Watch) -> Stop {
        tracing::debug!(code, "the agent exited before its closing event");
        const BY_SIGNAL: [i32; 4] = [129, 130, 137, 143];
        if BY_SIGNAL.contains(&code) {
            TurnEnd::Cancelled.into()
        } else if !self.has_sent_event || watch.session().is_none() {
            self.failed_to_begin(call, &self.exit_detail(code))
        } else {
            Stop::errored(format!("its events broke off, and it {}", self.exit_detail(code)))
        }
    }

    /// The program ended before it had a session: it does not know the one that we named, or it cannot run.
    pub fn failed_to_begin(&self, call: Call, why: &str) -> Stop {
        match call.session {
            Some(_) => Stop::SessionUnusable(one_line(why, 300)),
            None => fault::lasting(
                format!("the agent ended before it began a session: {why}"),
                "run it by hand to see that it works and is logged in; `vouchsafe doctor` shows the tested version",
            )
            .into(),
        }
    }

    /// Gives a program that has sent its closing event a moment to save its session.
    pub fn let_finish(&mut self, watch: &Watch) {
        self.child.close_stdin();
        let deadline = Instant::now() + EXIT_GRACE;
        while let Output::Lines(..) = self.child.next(deadline, watch.request.cancel) {}
    }

    fn keep_stderr(&mut self, text: &str, watch: &mut Watch) {
        watch.note(text);
        watch.explain_denial(text);
        let lines: Vec<_> =
            text.lines().rev().filter(|line| !line.trim().is_empty()).take(KEPT_STDERR_LINES).collect();
        self.stderr.extend(lines.iter().rev().map(|line| one_line(&watch.request.secrets.redact(line), 300)));
        self.stderr.drain(..self.stderr.len().saturating_sub(KEPT_STDERR_LINES));
    }

    /// The last lines of stderr, on one line.
    pub fn last_errors(&self) -> String {
        Vec::from_iter(self.stderr.iter().map(String::as_str)).join(" | ")
    }

    /// "exited 3: the last lines of stderr".
    pub fn exit_detail(&self, code: i32) -> String {
        match self.last_errors() {
            last_errors if last_errors.is_empty() => format!("exited {code}"),
            last_errors => format!("exited {code}: {last_errors}"),
        }
    }

    /// Whether the exit is the reaper's report that the program never ran.
    pub fn never_started(&self, code: i32) -> bool {
        matches!(code, 126 | 127) && self.stderr.len() == 1 && {
            let line = &self.stderr[0];
            line.starts_with("cannot start ")
                || line.starts_with("/usr/bin/env: ")
                || line.starts_with("env: ")
        }
    }
}

pub(crate) fn cannot_start(spec: &Spec, why: &str) -> Fault {
    fault::lasting(
        format!("the agent {} did not start: {why}", spec.program.display()),
        "check that the program, and the interpreter on its first line, are installed and executable",
    )
}
