//! A fleet's run has the same journal and frozen inputs on every machine. What differs between machines is kept beside them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use vouchsafe_core::{
    event::{Event, Record},
    id::{CommitId, RunId},
    settings::Settings,
};

use super::location;
use crate::{
    error::{HostError, IoContext, Result},
    files,
};

const FILE: &str = "placement.v1.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub remote: String,
    pub queue: RunId,
    /// The record on the remote that this folder is a copy of.
    pub record: Option<CommitId>,
    /// The fleet is not done with it, so nobody may drive this copy.
    pub elsewhere: bool,
    /// This machine's checkout, and its branch for the accepted work.
    pub repository: PathBuf,
    pub branch: Option<String>,
    /// These are this machine's own settings, with its agents.
    pub settings: Settings,
}

/// A folder that may be the copy of a fleet's run or queue.
pub trait FleetCopy {
    fn folder(&self) -> &Path;

    /// Returns `None` unless the folder is a copy of a fleet's.
    fn placement(&self) -> Result<Option<Placement>> {
        let path = self.folder().join(FILE);
        let Some(json) = files::read_if_present(&path)? else { return Ok(None) };
        let mut placement: Placement = serde_json::from_slice(&json)
            .map_err(|error| HostError::Damaged { path, detail: error.to_string() })?;
        location::update(self.folder(), &mut placement.repository);
        Ok(Some(placement))
    }

    fn place(&self, placement: &Placement) -> Result<()> {
        let path = self.folder().join(FILE);
        files::replace(&path, serde_json::to_vec(placement).map_err(Into::into).doing("write", &path)?)
    }

    fn is_elsewhere(&self) -> bool {
        self.placement().is_ok_and(|placement| placement.is_some_and(|placement| placement.elsewhere))
    }
}

impl Placement {
    pub(super) fn localize(&self, run: &RunId, logs: &Path, record: Record) -> Record {
        let mut value = serde_json::to_value(&record).unwrap_or_default();
        reroot(&mut value, &format!("/runs/{run}/logs/"), logs);
        let mut record: Record = serde_json::from_value(value).unwrap_or(record);
        match &mut record.event {
            Event::Started(spec) => spec.repository.clone_from(&self.repository),
            Event::Finished(outcome) if outcome.branch.is_some() && self.branch.is_some() => {
                outcome.branch.clone_from(&self.branch);
            }
            _ => {}
        }
        record
    }
}

/// Paths of logs and screenshots name the machine that wrote them.
fn reroot(value: &mut Value, theirs: &str, ours: &Path) {
    match value {
        Value::String(text) if text.starts_with('/') && !text.contains('\n') => {
            if let Some((_, within)) = text.split_once(theirs) {
                *text = ours.join(within).to_string_lossy().into_owned();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| reroot(item, theirs, ours)),
        Value::Object(fields) => fields.values_mut().for_each(|field| reroot(field, theirs, ours)),
        _ => {}
    }
}
