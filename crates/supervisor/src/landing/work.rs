//! Accepted work, as `land` needs it.

use std::{collections::BTreeSet, path::Path};

use vouchsafe_core::{
    finding::Finding,
    frozen::FrozenInputs,
    id::{Oid, RunId},
    queue::is_filed_as,
    row::Status,
    state::RunState,
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::Repo,
    store::{RunFolder, Store},
};

use crate::intervention::inputs_in_force;

pub struct Work {
    pub(super) folder: RunFolder,
    pub state: RunState,
    pub(super) frozen: FrozenInputs,
    pub(super) commit: Oid,
}

impl Work {
    /// Refuses a run that was not accepted.
    pub fn of(folder: RunFolder) -> Result<Self> {
        let state = folder.state()?;
        let Some(commit) = state.accepted().cloned() else {
            let id = &folder.id;
            let earlier = state
                .earlier_branch
                .as_ref()
                .map(|branch| format!("; what passed before it was reopened is on {branch}"));
            return Err(match state.spec.is_verify() {
                true => HostError::refused(
                    format!("run {id} only judged work that exists"),
                    "merge that work with git",
                ),
                false => HostError::refused(
                    format!("run {id} has not passed, so it has nothing to land"),
                    format!("`vouchsafe report {id}` says what it needs{}", earlier.unwrap_or_default()),
                ),
            });
        };
        Ok(Self { frozen: inputs_in_force(&folder, &state.spec)?, folder, state, commit })
    }

    /// Each contract's latest accepted run, oldest first, unless it has landed or the user deleted its branch.
    pub fn unlanded(store: &Store, repo: &Repo) -> Result<Vec<Self>> {
        let (mut works, mut seen) = (Vec::new(), BTreeSet::new());
        for id in store.runs_of(repo)?.iter().rev() {
            let Ok(work) = Self::of(store.run(id)) else { continue };
            if seen.insert(work.state.spec.counter_key.clone())
                && work.state.landed_on().is_none()
                && repo.branch_tip(work.branch())?.is_some()
            {
                works.push(work);
            }
        }
        works.reverse();
        Ok(works)
    }

    /// The work that reached a branch in one of `commits`.
    pub(super) fn landed_in(store: &Store, repo: &Repo, commits: &BTreeSet<Oid>) -> Result<Vec<Self>> {
        let ids = if commits.is_empty() { Vec::new() } else { store.runs_of(repo)? };
        let works = ids.iter().filter_map(|id| Self::of(store.run(id)).ok());
        Ok(works
            .filter(|work| work.landing_commit().is_some_and(|commit| commits.contains(commit)))
            .collect())
    }

    pub(super) fn landing_commit(&self) -> Option<&Oid> {
        self.state.landed_on().and(self.state.landing.as_ref()).map(|landing| &landing.commit)
    }

    /// Where the part that `tip` lacks begins. Of a run that was reopened after it landed, only what is new remains.
    pub(super) fn start(&self, repo: &Repo, tip: &Oid) -> Result<&Oid> {
        Ok(match &self.state.landing {
            Some(landing) if repo.is_ancestor(&landing.commit, tip)? => &landing.work,
            _ => &self.state.spec.base,
        })
    }

    /// Whether the person who accepted this work knew of that very fault.
    pub(super) fn excuses(&self, finding: &Finding) -> bool {
        let known = if self.state.is_overruled() { self.state.findings() } else { Vec::new() };
        match finding.tests.is_empty() {
            true => known.iter().any(|known| known.id == finding.id),
            false => finding.tests.iter().all(|test| known.iter().any(|known| known.tests.contains(test))),
        }
    }

    /// Whether it was accepted although that criterion was not met.
    pub(super) fn excuses_row(&self, id: &str) -> bool {
        let mut rows = self.state.cases().next_back().into_iter().flat_map(|(_, case)| &case.checked.rows);
        self.state.is_overruled() && rows.any(|row| row.id == id && row.settled_status() != Status::Pass)
    }

    pub fn id(&self) -> &RunId {
        &self.folder.id
    }

    /// The branch on which it was delivered.
    pub(super) fn branch(&self) -> &str {
        self.state.outcome.as_ref().and_then(|outcome| outcome.branch.as_deref()).unwrap_or_default()
    }

    /// What `depends_on` calls it.
    pub(super) fn name(&self) -> &str {
        let spec = &self.state.spec;
        let stem = spec.contract_path.as_ref().and_then(|path| Path::new(path).file_stem()?.to_str());
        spec.contract.id.as_deref().or(stem).unwrap_or(&spec.contract.title)
    }

    pub(super) fn depends_on(&self, other: &Self) -> bool {
        let is_other = |name: &String| {
            name == other.name() || is_filed_as(other.state.spec.contract_path.as_deref(), name)
        };
        self.id() != other.id() && self.state.spec.contract.depends_on.iter().any(is_other)
    }
}

/// Each after what it depends on, and otherwise as given. A run that is named twice counts once.
pub(super) fn in_dependency_order(works: &[Work]) -> Vec<&Work> {
    let mut seen = BTreeSet::new();
    let mut waiting: Vec<_> = works.iter().filter(|work| seen.insert(work.id())).collect();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |work: &&Work| !waiting.iter().any(|other| work.depends_on(other));
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
    }
    ordered
}
