//! Lets the tasks of a queue share one run of a command on the base.

use std::path::PathBuf;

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

use super::{Job, execution::inventory_file, inventory_of};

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
        let (frozen, settings) = (job.context.frozen, &job.context.frozen.settings);
        let is_held_out = frozen.contract.is_held_out(job.id);
        let Some(ground) = job.context.workspace.common_ground().filter(|_| !is_held_out) else {
            return Ok(None);
        };
        let check = job.check;
        let command =
            (job.commit, &check.command, check.expected_exit, &check.test_report, check.no_new_failures);
        let surroundings =
            (frozen.setup(), frozen.services(), &frozen.contract.pass_env, &frozen.contract.scenarios);
        let key = format!(
            "{:?}",
            (command, surroundings, &settings.project, &settings.sandbox, &settings.limits.check_timeout)
        );
        let folder = ground.join(digest(key));
        Ok(Some(Self { job, _lock: Lock::take(&folder.join("lock"), job.context.cancel)?, folder }))
    }

    /// An earlier task's result, with its log and inventory copied to this run.
    pub fn take(&self) -> Result<Option<(CommandRun, Count)>> {
        let stored = files::read_if_present(&self.folder.join(RECORD))?;
        let Some(Kept { run, why_uncounted }) = stored.and_then(|json| serde_json::from_slice(&json).ok())
        else {
            return Ok(None);
        };
        let run = CommandRun { id: self.job.id.to_owned(), ..moved(&run, self.job.log.to_owned())? };
        let count = inventory_of(&run)?.map_or(Count::Uncounted(why_uncounted), Count::Counted);
        Ok(Some((run, count)))
    }

    pub fn offer(&self, run: &CommandRun, count: &Count) -> Result<()> {
        // A timeout may only mean that the machine was busy.
        if !matches!(run.exit, Exit::Code(_)) {
            return Ok(());
        }
        let why_uncounted = if let Count::Uncounted(reason) = count { reason.clone() } else { String::new() };
        let kept = Kept { run: moved(run, self.folder.join("check.log"))?, why_uncounted };
        let path = self.folder.join(RECORD);
        files::replace(&path, serde_json::to_vec(&kept).map_err(Into::into).doing("write", &path)?)
    }
}

fn moved(run: &CommandRun, log: PathBuf) -> Result<CommandRun> {
    files::copy(&run.log, &log)?;
    if run.tests.is_some() {
        files::copy(&inventory_file(&run.log), &inventory_file(&log))?;
    }
    Ok(CommandRun { log, ..run.clone() })
}
