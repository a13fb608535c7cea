//! A short command that must reach its end even if we are stopped or killed, such as the renewal of a login.

use std::{
    fs::File,
    io,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver, TryRecvError},
    thread,
    time::Duration,
};

use super::spec::Spec;

const KEPT_BYTES: u64 = 16 << 10;

/// The shell holds the lock as its stdin, which it passes on to nothing. It ends its whole process group when the
/// command has exited or the time is up.
const SCRIPT: &str = r#"(sleep "$1" && kill -s KILL 0) </dev/null & shift; "$@" </dev/null; kill -s KILL 0"#;

pub struct Detached {
    ended: Receiver<()>,
    /// A pipe would break, and end the command, when we die.
    output: File,
}

impl Detached {
    /// Starts `spec` with no sandbox. `lock` is a locked file, which stays locked for as long as the command runs.
    pub fn start(spec: &Spec, lock: File, time_limit: Duration) -> io::Result<Self> {
        let output = tempfile::tempfile()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "sh", &time_limit.as_secs().to_string()]).arg(&spec.program);
        command.args(&spec.args).current_dir(&spec.folder).env_clear().envs(&spec.env).process_group(0);
        command.stdin(Stdio::from(lock)).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let mut child = command.spawn()?;
        let (running, ended) = mpsc::channel();
        thread::spawn(move || {
            let _ = child.wait();
            drop(running);
        });
        Ok(Self { ended, output })
    }

    pub fn has_ended(&self) -> bool {
        self.ended.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Returns the end of what it has printed.
    pub fn output(&self) -> String {
        let length = self.output.metadata().map_or(0, |meta| meta.len());
        let mut bytes = vec![0; length.min(KEPT_BYTES) as usize];
        match self.output.read_exact_at(&mut bytes, length.saturating_sub(KEPT_BYTES)) {
            Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(_) => String::new(),
        }
    }
}
