//! Short-lived helpers of our own, such as git, which need no reaper.

use std::{
    io::{self, BufReader, Write},
    os::unix::process::CommandExt,
    process::{self, ChildStdin, ChildStdout, Command, Stdio},
    thread,
};

use super::Spec;

pub(crate) struct Captured {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

fn command(spec: &Spec) -> Command {
    let mut command = Command::new(&spec.program);
    // In its own group, Ctrl-C cannot cut it off in the middle of a write.
    command.args(&spec.args).current_dir(&spec.folder).env_clear().envs(&spec.env).process_group(0);
    command.stdout(Stdio::piped());
    command
}

pub(crate) fn capture(spec: &Spec, input: &[u8]) -> io::Result<Captured> {
    let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
    let mut child = command(spec).stdin(stdin).stderr(Stdio::piped()).spawn()?;
    let output = thread::scope(|scope| {
        if let Some(mut stdin) = child.stdin.take() {
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Ok(Captured { code: super::reaper::shell_code(output.status), stdout: output.stdout, stderr })
}

/// A helper that answers one request after another. Dropping it ends the helper.
pub(crate) struct Dialogue {
    child: process::Child,
    pub requests: ChildStdin,
    pub replies: BufReader<ChildStdout>,
}

impl Dialogue {
    pub fn start(spec: &Spec) -> io::Result<Self> {
        let mut child = command(spec).stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (requests, replies) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, requests, replies: BufReader::new(replies) })
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
