//! Ends what a dead supervisor left running.
//!
//! A reaper ends its command when the supervisor dies, but that takes a moment, and reapers can be killed too. We
//! recognise such processes by a mark in their environment, because a reboot gives a stored id to another process.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, getpid, kill_process};
use vouchsafe_core::id::{RunId, short_digest};

use crate::{cancel::POLL, store::Store};

/// This variable is set for every process that runs in a site.
pub(crate) const MARK: &str = "VOUCHSAFE_OWNER";
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn mark_of(store: &Store, run: &RunId) -> String {
    let home = store.home().canonicalize().unwrap_or_else(|_| store.home().to_owned());
    short_digest(home.join(run.as_str()).as_os_str().as_bytes())
}

/// Call it only while holding the run's journal, and before starting anything. It needs `/proc`.
pub fn end(store: &Store, run: &RunId) {
    let mark = format!("{MARK}={}", mark_of(store, run));
    let work = store.work_folder(run).canonicalize().ok();
    let is_marked = |entry: &[u8]| {
        // Our own calls of git have no mark, but name a worktree of the run.
        let worktree =
            entry.strip_prefix(b"GIT_WORK_TREE=").map(|path| Path::new(std::ffi::OsStr::from_bytes(path)));
        entry == mark.as_bytes()
            || worktree.zip(work.as_ref()).is_some_and(|(tree, work)| tree.starts_with(work))
    };
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let orphans = processes_with(is_marked);
        if orphans.is_empty() {
            return;
        }
        tracing::debug!("ending {} processes that an earlier supervisor left", orphans.len());
        // A reaper leaves by itself, once it has ended even those descendants that dropped the mark.
        orphans
            .into_iter()
            .filter(|pid| !is_reaper(*pid))
            .for_each(|pid| _ = kill_process(pid, Signal::KILL));
        thread::sleep(POLL);
    }
}

fn processes_with(is_marked: impl Fn(&[u8]) -> bool) -> Vec<Pid> {
    let marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|pid| *pid != getpid())?;
        let is_ours = fs::read(entry.path().join("environ")).ok()?.split(|byte| *byte == 0).any(&is_marked);
        is_ours.then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
}

fn is_reaper(pid: Pid) -> bool {
    let words = fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero())).unwrap_or_default();
    words.split(|byte| *byte == 0).nth(1) == Some(super::reaper::ARGUMENT.as_bytes())
}
