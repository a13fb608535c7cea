//! Where the result of each test is kept.
//!
//! Every counted execution leaves its inventory beside its log, for people to read. Later cycles need those that
//! decided a criterion, so these are also kept in the run's `inventories/`, which outlives its logs.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    command::CommandRun,
    inventory::{INVENTORY_VERSION, Inventory},
};
use vouchsafe_host::{
    error::{HostError, IoContext, Result},
    files,
    store::RunFolder,
};

/// The results per test of a command that ran earlier. `None` if it was not counted.
pub fn inventory_of(run: &CommandRun) -> Result<Option<Inventory>> {
    if run.tests.is_none() {
        return Ok(None);
    }
    let path = stored_at(&run.log);
    let damaged = |detail: String| HostError::Damaged { path: path.clone(), detail };
    let json = std::fs::read(&path).doing("read", &path)?;
    let inventory: Inventory = serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
    if inventory.version > INVENTORY_VERSION {
        return Err(damaged("a newer vouchsafe wrote it".to_owned()));
    }
    Ok(Some(inventory))
}

/// Whether the command was counted, and its inventory has been removed since.
pub fn is_lost(run: &CommandRun) -> bool {
    run.tests.is_some() && !stored_at(&run.log).exists()
}

/// Replaces whatever an earlier execution with this log left.
pub fn save(log: &Path, inventory: Option<&Inventory>) -> Result<()> {
    if let Some(lasting) = lasting_file(log) {
        files::remove(&lasting)?;
    }
    let path = beside(log);
    let Some(inventory) = inventory else { return files::remove(&path) };
    files::replace(&path, serde_json::to_vec(inventory).map_err(Into::into).doing("write", &path)?)
}

/// Keeps an inventory that was saved, for as long as the run is kept.
pub fn preserve(run: &CommandRun) -> Result<()> {
    let (Some(lasting), Some(_)) = (lasting_file(&run.log), &run.tests) else { return Ok(()) };
    let path = beside(&run.log);
    files::replace(&lasting, std::fs::read(&path).doing("read", &path)?)
}

/// The first release kept inventories only beside their logs, and a fleet hands them on that way.
fn stored_at(log: &Path) -> PathBuf {
    lasting_file(log).filter(|path| path.exists()).unwrap_or_else(|| beside(log))
}

fn beside(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

/// `None` for a log that is no run's, such as that of a plan.
fn lasting_file(log: &Path) -> Option<PathBuf> {
    log.ancestors().find_map(|folder| {
        let run = RunFolder { id: Default::default(), path: folder.to_owned() };
        let within = log.strip_prefix(run.logs()).ok()?;
        run.exists().then(|| beside(&run.path.join("inventories").join(within)))
    })
}
