//! The limit on open files. We raise our own as far as the jobs need, and commands keep the user's.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::{HostError, Result};

/// A job holds its journal, locks and logs, and the pipes of an agent, a check and a few calls of git.
const PER_JOB: u64 = 24;
const BESIDE_JOBS: u64 = 32;
/// The limit is raised to this many times the estimate where it can be, for projects with many services.
const MARGIN: u64 = 4;

static USERS_LIMIT: OnceLock<u64> = OnceLock::new();

/// Refuses a number of jobs that the hard limit has no room for. One job is never refused.
pub fn check(jobs: usize) -> Result<()> {
    let Some(hard) = getrlimit(Resource::Nofile).maximum else { return Ok(()) };
    let most = (hard.saturating_sub(BESIDE_JOBS) / PER_JOB).max(1);
    if jobs as u64 <= most {
        return Ok(());
    }
    Err(HostError::refused(
        format!("{jobs} jobs need up to {} open files, and the hard limit is {hard}", needed(jobs)),
        format!("run at most {most} at once, or raise the limit that `ulimit -Hn` shows"),
    ))
}

/// Raises this process's soft limit for that many jobs.
pub fn raise_for(jobs: usize) {
    let Rlimit { current: Some(soft), maximum } = getrlimit(Resource::Nofile) else { return };
    // macOS reports no hard limit, but refuses a soft one above a ceiling of its own.
    for wanted in [needed(jobs) * MARGIN, needed(jobs)] {
        let wanted = wanted.min(maximum.unwrap_or(u64::MAX));
        if wanted <= soft {
            return;
        }
        USERS_LIMIT.get_or_init(|| soft);
        if setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok() {
            tracing::debug!("raised the limit on open files from {soft} to {wanted}");
            return;
        }
    }
}

/// The soft limit that we were started with, if we have raised it.
pub(super) fn users_limit() -> Option<u64> {
    USERS_LIMIT.get().copied()
}

pub(super) fn set_soft_limit(soft: u64) {
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(soft), ..getrlimit(Resource::Nofile) });
}

fn needed(jobs: usize) -> u64 {
    BESIDE_JOBS + PER_JOB * jobs as u64
}
