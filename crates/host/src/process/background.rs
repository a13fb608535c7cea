//! Lets a queue outlive the terminal, and keeps the machine awake meanwhile.

use std::{
    env,
    fs::File,
    io,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    time::Duration,
};

use super::{
    child::{Child, Output, Streams},
    spec::{Spec, find_program},
};
use crate::{cancel::Cancel, clock::Instant};

/// Each holds off sleep while the program that it is given runs.
const INHIBITORS: &[(&str, &[&str])] = &[
    ("caffeinate", &["-i", "-s"]),
    ("systemd-inhibit", &["--what=sleep:idle", "--who=vouchsafe", "--why=A queue is running"]),
];

/// Another run of our binary, which goes on when this is dropped.
pub struct Background(process::Child);

impl Background {
    /// It gets our environment, and must call [`leave_terminal`].
    pub fn start(args: &[&str], output: &Path) -> io::Result<Self> {
        output.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let output = File::options().create(true).append(true).open(output)?;
        let mut command = Command::new(env::current_exe()?);
        command.args(args).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn().map(Self)
    }

    /// Lets it go on, and returns its id. A thread collects its exit, in case we live longer.
    pub fn leave(mut self) -> u32 {
        let id = self.0.id();
        std::thread::spawn(move || self.0.wait());
        id
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

/// From now on, neither Ctrl-C nor a closed terminal reaches this process.
pub fn leave_terminal() -> io::Result<()> {
    rustix::process::setsid().map(drop).map_err(Into::into)
}

/// The machine stays awake until this is dropped, or we die.
pub struct Awake {
    pub program: PathBuf,
    _child: Child,
}

impl Awake {
    /// Returns `None` where the platform offers no way, or refuses.
    pub fn keep() -> Option<Self> {
        let path = env::var_os("PATH");
        INHIBITORS.iter().find_map(|(name, options)| {
            let program = find_program(name, path.as_deref())?;
            let surroundings = Spec { folder: "/".into(), env: env::vars_os().collect(), ..Spec::default() };
            // `cat` echoes once the inhibitor holds, and ends when our end of its input closes.
            let spec = surroundings.running(&program, options.iter().chain(&["cat"]));
            let mut child = Child::spawn(&spec, Streams::Merged).ok()?;
            child.send("awake\n");
            let answer = child.next(Instant::now() + Duration::from_secs(10), &Cancel::default());
            matches!(answer, Output::Lines(_, text) if text == "awake\n")
                .then_some(Self { program, _child: child })
        })
    }
}
