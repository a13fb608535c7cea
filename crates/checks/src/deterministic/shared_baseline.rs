//! Lets the tasks of a queue share one run of a command on the base.

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    command::{CommandRun, Exit},
    id::digest,
    inventory::Count,
};
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    store::Lock,
};

use super::{
    execution::Job,
    inventories::{self, inventory_of},
};

const RECORD: &str = "kept-v1.json";

/// While one task holds this, others that need the same result wait for it.
pub struct SharedBaseline<'a> {
    job: &'a Job<'a>,
    folder: PathBuf,
    _lock: Lock,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    run: CommandRun,
    why_uncounted: String,
}

impl<'a> SharedBaseline<'a> {
    /// `None` outside a queue, and for a held-out check, whose files are the contract's own.
    pub fn of(job: &'a Job<'a>) -> Result<Option<Self>> {
        let Some(shared) = job.context.workspace.common_ground() else { return Ok(None) };
        if job.context.frozen.contract.is_held_out(job.id) {
            return Ok(None);
        }
        let folder = shared.join(key(job));
        Ok(Some(Self { job, _lock: Lock::take(&folder.join("lock"), job.context.cancel)?, folder }))
    }

    /// An earlier task's result, with its log and inventory copied to this run.
    pub fn take(&self) -> Result<Option<(CommandRun, Count)>> {
        let stored = files::read_if_present(&self.folder.join(RECORD))?;
        let Some(Kept { run, why_uncounted }) = stored.and_then(|json| serde_json::from_slice(&json).ok())
        else {
            return Ok(None);
        };
        // The store may have been moved since.
        let run = CommandRun { id: self.job.id.to_owned(), log: self.log(), ..run };
        let count = inventory_of(&run)?.map_or(Count::Uncounted(why_uncounted), Count::Counted);
        tracing::debug!(check = self.job.id, from = %self.folder.display(), "reusing a baseline");
        Ok(Some((copied(&run, &count, self.job.log.to_owned())?, count)))
    }

    pub fn offer(&self, run: &CommandRun, count: &Count) -> Result<()> {
        // A timeout may only mean that the machine was busy.
        if !matches!(run.exit, Exit::Code(_)) {
            return Ok(());
        }
        let why_uncounted = if let Count::Uncounted(reason) = count { reason.clone() } else { String::new() };
        let kept = Kept { run: copied(run, count, self.log())?, why_uncounted };
        let path = self.folder.join(RECORD);
        files::replace(&path, serde_json::to_vec(&kept).map_err(Into::into).doing("write", &path)?)
    }

    fn log(&self) -> PathBuf {
        self.folder.join("check.log")
    }
}

/// A digest of all that the command's result can depend on.
fn key(job: &Job) -> String {
    let (frozen, settings, check) = (job.context.frozen, &job.context.frozen.settings, job.check);
    let command =
        (job.commit, &check.command, check.expected_exit, &check.test_report, check.no_new_failures);
    let contract = (frozen.setup(), frozen.services(), &frozen.contract.pass_env, &frozen.contract.scenarios);
    let config = (&settings.project, &settings.sandbox, &settings.limits.check_timeout);
    let ours = (env!("CARGO_PKG_VERSION"), serde_json::to_string(frozen.toolchains()).ok());
    // A queue may be resumed from another shell. The sites' own values, such as their ports, differ harmlessly.
    let given = job.site.surroundings().env;
    let is_used = |name: &std::ffi::OsStr| {
        let is_named = |value: &String| value.contains(&*name.to_string_lossy());
        given.contains_key(name) || settings.project.env.values().any(is_named)
    };
    let mut inherited: Vec<_> = std::env::vars_os().filter(|(name, _)| is_used(name)).collect();
    inherited.sort();
    // The user may edit a copied file, such as `.env`, while the queue runs.
    let copied =
        settings.project.copy.iter().flat_map(|path| files::walk(&job.context.repo.root().join(path)));
    let stamp = |(path, _): (PathBuf, _)| {
        let written = path.metadata().ok().map(|meta| (meta.len(), meta.ctime(), meta.ctime_nsec()));
        (path, written)
    };
    digest(format!(
        "{:?}",
        (command, contract, config, ours, inherited, copied.map(stamp).collect::<Vec<_>>())
    ))
}

fn copied(run: &CommandRun, count: &Count, log: PathBuf) -> Result<CommandRun> {
    files::copy(&run.log, &log)?;
    inventories::save(&log, count.inventory())?;
    Ok(CommandRun { log, ..run.clone() })
}
