//! A running child, whose output arrives in bounded pieces.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender},
    thread,
    time::Duration,
};

use rustix::{
    fs::{OFlags, fcntl_setfl},
    process::{Pid, Signal, kill_process, kill_process_group},
};

use super::{
    reaper,
    spec::{Spec, find_program},
};
use crate::{
    cancel::{Cancel, POLL},
    clock::Instant,
    sandbox::{self, Confinement},
};

/// A longer line arrives in pieces.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// How long to wait for pipes that something still holds open after the child has gone.
const DRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streams {
    /// Both arrive as [`Stream::Stdout`], in the order in which they were written.
    Merged,
    Separate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    /// Whole lines with their ends. Only the last of a stream, or a piece of an over-long line, has none.
    Lines(Stream, String),
    /// The process and all its descendants have ended, and its output was delivered.
    Exited(i32),
    Deadline,
    Cancelled,
}

enum Message {
    Lines(Stream, String),
    Exited(i32),
}

/// Dropping it ends the process and all its descendants, and waits for that.
pub struct Child {
    pid: Pid,
    stdin: Option<Sender<Vec<u8>>>,
    messages: Receiver<Message>,
    exit: Option<i32>,
    drain_left: Duration,
}

impl Child {
    pub fn spawn(spec: &Spec, streams: Streams) -> io::Result<Self> {
        Self::spawn_with_input(spec, streams, &[])
    }

    /// As much of `input` as a pipe holds is written before the child starts. If we were killed just after its start,
    /// it would otherwise read an empty input, and act on that until its reaper ends it.
    pub fn spawn_with_input(spec: &Spec, streams: Streams, input: &[u8]) -> io::Result<Self> {
        let find = |name: &OsStr| {
            find_program(name, spec.var("PATH")).map(PathBuf::into_os_string).ok_or_else(|| {
                io::Error::new(
                    io::ErrorKind::NotFound,
                    format!("{} is missing or not executable", name.display()),
                )
            })
        };
        let mut words = match &spec.confinement {
            Confinement::Wrapper(words) => words.clone(),
            _ => Vec::new(),
        };
        words.push(find(&spec.program)?);
        let program = PathBuf::from(find(&words.remove(0))?);
        // The reaper stays outside the sandbox, where the command cannot end it.
        let (mut command, policy) = match reaper::around(&program, spec.confinement.policy())? {
            Some(reaper) => (reaper, None),
            None => (Command::new(&program), spec.confinement.policy()),
        };
        command.args(words);
        // In a group of its own, the child does not get the terminal's Ctrl-C, so we decide how it ends.
        command.args(&spec.args).current_dir(&spec.folder).env_clear().envs(&spec.env).process_group(0);

        let (sender, messages) = mpsc::sync_channel(2);
        let (stdout, stdout_end) = io::pipe()?;
        let stderr_end = match streams {
            Streams::Merged => stdout_end.try_clone()?,
            Streams::Separate => {
                let (stderr, end) = io::pipe()?;
                forward(stderr, Stream::Stderr, sender.clone());
                end
            }
        };
        forward(stdout, Stream::Stdout, sender.clone());
        let (stdin_end, mut stdin) = io::pipe()?;
        let written = write_what_fits(&mut stdin, input)?;
        let mut process =
            sandbox::spawn(command.stdin(stdin_end).stdout(stdout_end).stderr(stderr_end), policy)?;
        let pid = Pid::from_child(&process);
        let (id, began) = (process.id(), Instant::now());
        tracing::debug!("process {id} started in {}: {}", spec.folder.display(), spec.summary());
        let stdin = feed(stdin);
        let _ = stdin.send(input[written..].to_vec());
        let span = tracing::Span::current();
        thread::spawn(move || {
            let code = process.wait().map_or(1, reaper::shell_code);
            span.in_scope(|| tracing::debug!("process {id} exited {code} after {:.0?}", began.elapsed()));
            let _ = kill_process_group(pid, Signal::KILL);
            let _ = sender.send(Message::Exited(code));
        });
        Ok(Self { pid, stdin: Some(stdin), messages, exit: None, drain_left: DRAIN })
    }

    /// Queues bytes for the child's stdin. It never blocks, and a child that does not read is no error.
    pub fn send(&self, bytes: impl Into<Vec<u8>>) {
        if let Some(stdin) = &self.stdin {
            let _ = stdin.send(bytes.into());
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn next(&mut self, deadline: Instant, cancel: &Cancel) -> Output {
        loop {
            if cancel.is_cancelled() {
                return Output::Cancelled;
            }
            let began = Instant::now();
            let wait = match self.exit {
                Some(code) if self.drain_left.is_zero() => return Output::Exited(code),
                Some(_) => POLL,
                None if began >= deadline => return Output::Deadline,
                None => POLL.min(deadline - began),
            };
            let message = self.messages.recv_timeout(wait);
            if self.exit.is_some() {
                self.drain_left =
                    self.drain_left.saturating_sub(began.elapsed().max(Duration::from_millis(1)));
            }
            match message {
                Ok(Message::Lines(stream, text)) => return Output::Lines(stream, text),
                Ok(Message::Exited(code)) => self.exit = Some(code),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Output::Exited(*self.exit.get_or_insert(1)),
            }
        }
    }

    fn exits_within(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while self.exit.is_none() && Instant::now() < deadline {
            match self.messages.recv_timeout(POLL) {
                Ok(Message::Exited(code)) => self.exit = Some(code),
                Err(RecvTimeoutError::Disconnected) => self.exit = Some(1),
                Ok(Message::Lines(..)) | Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.exit.is_some()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.exit.is_none() {
            tracing::debug!("ending process {}", self.pid.as_raw_nonzero());
            let _ = kill_process(self.pid, Signal::TERM);
            if !self.exits_within(reaper::GRACE * 3) {
                let _ = kill_process_group(self.pid, Signal::KILL);
                self.exits_within(reaper::GRACE);
            }
        }
    }
}

fn write_what_fits(pipe: &mut io::PipeWriter, bytes: &[u8]) -> io::Result<usize> {
    fcntl_setfl(&*pipe, OFlags::NONBLOCK)?;
    let written = pipe.write(bytes).unwrap_or(0);
    fcntl_setfl(&*pipe, OFlags::empty())?;
    Ok(written)
}

fn feed(mut stdin: impl Write + Send + 'static) -> Sender<Vec<u8>> {
    let (sender, queue) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || queue.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
    sender
}

fn forward(mut pipe: impl Read + Send + 'static, stream: Stream, sender: SyncSender<Message>) {
    thread::spawn(move || {
        let send = |bytes: Vec<u8>| {
            let text = String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            sender.send(Message::Lines(stream, text)).is_ok()
        };
        let (mut buffer, mut pending) = (vec![0; 64 << 10], Vec::new());
        loop {
            let fresh = match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => break,
                Ok(length) => &buffer[..length],
            };
            let whole = fresh.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            pending.extend_from_slice(&fresh[..whole]);
            if (whole > 0 || pending.len() + fresh.len() > MAX_LINE_BYTES)
                && !send(std::mem::take(&mut pending))
            {
                return;
            }
            pending.extend_from_slice(&fresh[whole..]);
        }
        if !pending.is_empty() {
            send(pending);
        }
    });
}
