//! The files of one run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    event::{JOURNAL_VERSION, Record},
    frozen::FrozenInputs,
    id::{RunId, digest, short_digest},
    state::RunState,
};

use super::{chain, inbox::Inbox, location, lock::Lock, placement::FleetCopy};
use crate::{
    error::{HostError, IoContext, Result},
    files,
    git::Repo,
};

const FROZEN_VERSION: u32 = 1;
const FIRST_INPUTS: &str = "bar.json";

#[derive(Serialize, Deserialize)]
struct StoredInputs<T> {
    version: u32,
    #[serde(rename = "bar")]
    frozen: T,
}

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: RunId,
    pub path: PathBuf,
}

impl FleetCopy for RunFolder {
    fn folder(&self) -> &Path {
        &self.path
    }
}

impl RunFolder {
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.md")
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// Holds the generator's files that stayed out of its latest commit.
    pub fn left_out(&self) -> PathBuf {
        self.path.join("left-out")
    }

    /// Holds the git objects that the run makes.
    pub fn attempts(&self) -> PathBuf {
        self.path.join("attempts")
    }

    /// Returns `repo` with the run's own objects and refs. Whatever is written through the result goes there.
    pub fn objects_over(&self, repo: &Repo) -> Result<Repo> {
        repo.with_objects_in(&self.attempts())
    }

    /// Opens the run's repository for reading its attempts. Version 0.1.0 kept those among the user's objects.
    pub fn repo(&self, state: &RunState) -> Result<Repo> {
        let repo =
            Repo::discover(&state.spec.repository).map_err(|error| match state.spec.repository.exists() {
                true => error,
                false => HostError::refused(
                    format!(
                        "run {} was started in {}, which is gone",
                        self.id,
                        state.spec.repository.display()
                    ),
                    "run this again from the place that the repository was moved to",
                ),
            })?;
        if self.attempts().exists() { self.objects_over(&repo) } else { Ok(repo) }
    }

    pub fn inbox(&self) -> Inbox {
        Inbox(self.path.join("inbox"))
    }

    pub(super) fn lock(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub fn exists(&self) -> bool {
        self.journal().is_file()
    }

    /// When the journal last grew, without reading it.
    pub fn last_activity(&self) -> Option<jiff::Timestamp> {
        self.journal().metadata().and_then(|meta| meta.modified()).ok()?.try_into().ok()
    }

    /// Whether it is running now, here or in a fleet.
    pub fn is_driven(&self) -> bool {
        Lock::is_held(&self.lock()) || self.is_elsewhere()
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        let (records, _) = chain::read(&self.journal(), JOURNAL_VERSION)?;
        Ok(match self.placement()? {
            Some(placement) => {
                records.into_iter().map(|record| placement.localize(&self.id, &self.logs(), record)).collect()
            }
            None => records,
        })
    }

    pub fn state(&self) -> Result<RunState> {
        let mut state = RunState::fold(&self.records()?).ok_or_else(|| HostError::Damaged {
            path: self.journal(),
            detail: "it does not begin with the start of a run".into(),
        })?;
        location::update(&self.path, &mut state.spec.repository);
        Ok(state)
    }

    /// Stores the frozen inputs, and returns the hash that the journal keeps.
    pub fn freeze(&self, frozen: &FrozenInputs) -> Result<String> {
        let first = self.path.join(FIRST_INPUTS);
        let json = serde_json::to_vec(&StoredInputs { version: FROZEN_VERSION, frozen })
            .map_err(Into::into)
            .doing("write", &first)?;
        let hash = digest(&json);
        // The journal goes by the earlier inputs until it has recorded the revision, so those are not replaced.
        files::replace(&if self.exists() { self.revised_inputs(&hash) } else { first }, &json)?;
        Ok(hash)
    }

    fn revised_inputs(&self, hash: &str) -> PathBuf {
        self.path.join(format!("bar-{}.json", short_digest(hash)))
    }

    pub fn frozen(&self, hash: &str) -> Result<FrozenInputs> {
        let revised = self.revised_inputs(hash);
        let path = if revised.exists() { revised } else { self.path.join(FIRST_INPUTS) };
        let json = std::fs::read(&path).doing("read", &path)?;
        let damaged = |detail: String| HostError::Damaged { path: path.clone(), detail };
        if digest(&json) != hash {
            return Err(damaged("it changed after the run started".into()));
        }
        let StoredInputs::<FrozenInputs> { mut frozen, .. } =
            serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
        if let Some(placement) = self.placement()? {
            frozen.settings = frozen.settings.at_home_in(&placement.settings);
        }
        Ok(frozen)
    }
}
