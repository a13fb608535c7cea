//! Holds what a finished command printed. Its assertions show all of that when they fail.

use std::{
    fmt,
    process::{Command, Output},
    time::{Duration, Instant},
};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Ran {
    /// It is -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} in\n{self}");
        self
    }

    /// Asserts that the `--json` object has a finding whose id starts with `id`.
    #[track_caller]
    pub fn finds(self, id: &str) -> Self {
        assert!(
            self.finding_ids().iter().any(|found| found.starts_with(id)),
            "expected the finding {id} in\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn stops_for(self, reason: &str) -> Self {
        assert_eq!(self.json()["stop_reason"], reason, "{self}");
        self
    }

    /// Parses the last line of stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap_or_default())
            .unwrap_or_else(|error| panic!("{error} in\n{self}"))
    }

    /// Returns a string field of the `--json` object.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.json()[name].as_str().unwrap_or_else(|| panic!("no {name} in\n{self}")).to_owned()
    }

    #[track_caller]
    pub fn finding_ids(&self) -> Vec<String> {
        let json = self.json();
        json["findings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|finding| Some(finding["id"].as_str()?.to_owned()))
            .collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit status {}\n--- stdout\n{}\n--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

/// Waits for something that a running process will bring about. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Kills a process of the test's own, whose id a script noted.
pub fn kill(pid: &str) {
    let pid =
        rustix::process::Pid::from_raw(pid.trim().parse().expect("a process id")).expect("a process id");
    let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
}

/// Whether the process whose id a script noted is still running.
pub fn is_alive(pid: &str) -> bool {
    let pid =
        rustix::process::Pid::from_raw(pid.trim().parse().expect("a process id")).expect("a process id");
    let is_zombie = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()))
        .is_ok_and(|stat| stat.contains(") Z "));
    rustix::process::test_kill_process(pid).is_ok() && !is_zombie
}
