//! Short-lived helpers of our own, such as git. They start without a reaper, which would double their cost.

use std::{
    io::{self, BufReader, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{self, ChildStdin, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{reaper, spec::Spec};
use crate::{
    cancel::{Cancel, POLL},
    clock::Instant,
};

/// A stop spares calls that are younger than this, so that a stopped run can still save its work.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// A call that takes this long gets a [`Watchdog`].
const SLOW: Duration = Duration::from_millis(300);

/// When a helper is ended before it has answered.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// Without a token, the helper outlasts a stop, and our own death too.
    pub cancel: Option<Cancel>,
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cancel: Some(Cancel::signalled()), timeout: Duration::from_secs(20 * 60) }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("{0}")]
    Failed(#[from] io::Error),
    #[error("stopped")]
    Cancelled,
    #[error("timed out")]
    TimedOut,
}

/// One wait for a helper's answer.
struct Wait<'a> {
    limits: &'a Limits,
    group: Pid,
    began: Instant,
    watchdog: Option<Watchdog>,
}

impl<'a> Wait<'a> {
    fn begin(limits: &'a Limits, group: Pid) -> Self {
        Self { limits, group, began: Instant::now(), watchdog: None }
    }

    fn check(&mut self) -> Result<(), Unanswered> {
        let waited = self.began.elapsed();
        if waited >= self.limits.timeout {
            return Err(Unanswered::TimedOut);
        }
        let Some(cancel) = &self.limits.cancel else { return Ok(()) };
        if waited >= STOP_GRACE && cancel.is_cancelled() {
            return Err(Unanswered::Cancelled);
        }
        if waited >= SLOW && self.watchdog.is_none() {
            self.watchdog = Watchdog::start(self.group).ok();
        }
        Ok(())
    }
}

/// A shell that ends a process group if we die, which it learns when its input closes.
struct Watchdog(process::Child);

impl Watchdog {
    fn start(group: Pid) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("read line; kill -s TERM -- -{}", group.as_raw_nonzero()));
        shell.env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Captured {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

fn command(spec: &Spec) -> Command {
    let mut command = Command::new(&spec.program);
    // In its own group, Ctrl-C cannot cut it off in the middle of a write.
    command.args(&spec.args).current_dir(&spec.folder).env_clear().envs(&spec.env).process_group(0);
    command
}

pub(crate) fn capture(spec: &Spec, input: &[u8], limits: &Limits) -> Result<Captured, Unanswered> {
    let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
    let mut child = command(spec).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let group = Pid::from_child(&child);
    // Nothing joins these threads, since a process that left the group could hold their pipes for ever.
    if let Some(mut stdin) = child.stdin.take() {
        let input = input.to_vec();
        thread::spawn(move || stdin.write_all(&input));
    }
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output()));

    let mut wait = Wait::begin(limits, group);
    let output = loop {
        match answer.recv_timeout(POLL) {
            Ok(output) => break output?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(reason) = wait.check() {
            // TERM comes first, so that git removes its lock files.
            let _ = kill_process_group(group, Signal::TERM);
            let _ = answer.recv_timeout(Duration::from_secs(1));
            let _ = kill_process_group(group, Signal::KILL);
            return Err(reason);
        }
    };
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Ok(Captured { code: reaper::shell_code(output.status), stdout: output.stdout, stderr })
}

/// A helper that answers one request after another. Dropping it ends the helper.
pub(crate) struct Dialogue {
    child: process::Child,
    pub requests: ChildStdin,
    pub replies: BufReader<Replies>,
}

/// A read that breaks the limits fails with an error that holds an [`Unanswered`].
pub(crate) struct Replies {
    stream: UnixStream,
    limits: Limits,
    group: Pid,
}

impl Dialogue {
    pub fn start(spec: &Spec, limits: &Limits) -> io::Result<Self> {
        // Unlike a pipe, a socket can be read with a timeout.
        let (stream, theirs) = UnixStream::pair()?;
        stream.set_read_timeout(Some(POLL))?;
        let mut child = command(spec)
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        let requests = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let replies = Replies { stream, limits: limits.clone(), group: Pid::from_child(&child) };
        Ok(Self { child, requests, replies: BufReader::new(replies) })
    }
}

impl Read for Replies {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut wait = Wait::begin(&self.limits, self.group);
        loop {
            match self.stream.read(buffer) {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) =>
                {
                    wait.check().map_err(io::Error::other)?;
                }
                read => return read,
            }
        }
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
