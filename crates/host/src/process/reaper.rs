//! A re-exec of our binary that stands between the supervisor and a command.
//!
//! It adopts every orphan of the command, even those that left its process group, and ends them all when the
//! command exits, when it is asked to, or when the supervisor dies.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, getppid, kill_process, kill_process_group, wait},
};

use super::open_files;
use crate::{
    cancel::{Cancel, POLL},
    sandbox::{self, Policy},
};

/// The first argument that makes our binary a reaper.
pub const ARGUMENT: &str = "__reap";
/// The time between TERM and KILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);

static BINARY: OnceLock<PathBuf> = OnceLock::new();

/// From now on, children start under this binary, whose `main` must hand [`ARGUMENT`] to [`main`].
pub fn enable() -> io::Result<()> {
    // This path still works after an upgrade replaces the binary in the middle of a night's run.
    let running = Path::new("/proc/self/exe");
    let binary = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
    BINARY.get_or_init(|| binary);
    Ok(())
}

pub(super) fn around(program: &Path, policy: Option<&Policy>) -> io::Result<Option<Command>> {
    let Some(binary) = BINARY.get() else { return Ok(None) };
    let mut command = Command::new(binary);
    command.arg0("vouchsafe").arg(ARGUMENT).arg(std::process::id().to_string());
    command.arg(serde_json::to_string(&(policy, open_files::users_limit()))?).arg(program);
    Ok(Some(command))
}

pub(super) fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Takes the supervisor's pid, the sandbox policy and the limit on open files as JSON, and a program with its
/// arguments. Returns the program's exit status.
pub fn main(mut args: impl Iterator<Item = OsString>) -> i32 {
    let supervisor = args.next().and_then(|pid| Pid::from_raw(pid.to_str()?.parse().ok()?));
    let limits = args
        .next()
        .and_then(|json| serde_json::from_str::<(Option<Policy>, Option<u64>)>(json.to_str()?).ok());
    let (Some((policy, max_open_files)), Some(program)) = (limits, args.next()) else { return 2 };
    // Nobody is left to want what the program would do.
    if getppid() != supervisor {
        return 1;
    }
    if let Some(limit) = max_open_files {
        open_files::set_soft_limit(limit);
    }
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let started = Cancel::on_signals().and_then(|stop| {
        Ok((stop, sandbox::spawn(Command::new(&program).args(args).process_group(0), policy.as_ref())?))
    });
    let (stop, leader) = match started {
        Ok((stop, child)) => (stop, Pid::from_child(&child)),
        Err(error) => {
            let _ = writeln!(io::stderr(), "cannot start {}: {error}", program.display());
            return if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        }
    };
    thread::spawn(move || {
        while !stop.is_cancelled() && getppid() == supervisor {
            thread::sleep(POLL);
        }
        signal_all(leader, Signal::TERM);
        thread::sleep(GRACE);
        signal_all(leader, Signal::KILL);
    });
    let code = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                break shell_code(ExitStatus::from_raw(status.as_raw()));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break 1,
        }
    };
    end_leftovers(leader);
    code
}

fn end_leftovers(leader: Pid) {
    let start = Instant::now();
    let mut asked = false;
    while has_leftovers(leader) && start.elapsed() < GRACE * 2 {
        if !asked || start.elapsed() > GRACE {
            signal_all(leader, if asked { Signal::KILL } else { Signal::TERM });
            asked = true;
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn has_leftovers(leader: Pid) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            // Without a subreaper, orphans are not our children, and the group is all that we can see.
            Err(_) => return rustix::process::test_kill_process_group(leader).is_ok(),
        }
    }
}

fn signal_all(leader: Pid, signal: Signal) {
    let descendants = descendants();
    let _ = kill_process_group(leader, signal);
    for pid in descendants {
        let _ = kill_process(pid, signal);
    }
}

/// The list is empty where there is no `/proc`.
fn descendants() -> Vec<Pid> {
    let parent_of = |entry: std::fs::DirEntry| -> Option<(i32, i32)> {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The line is like "42 (any name) S 41 …". The name may hold anything, so fields are counted from its end.
        let parent =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    };
    let processes: Vec<_> =
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent_of).collect();
    let mut family = vec![rustix::process::getpid().as_raw_nonzero().get()];
    let mut next = 0;
    while let Some(&ancestor) = family.get(next) {
        let children = processes.iter().filter(|(pid, parent)| *parent == ancestor && !family.contains(pid));
        family.extend(children.map(|(pid, _)| *pid).collect::<Vec<_>>());
        next += 1;
    }
    family.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}
