//! Which earlier run was of the same contract, however the contract has been edited since.
//!
//! A contract is known by several names: its file, its `id`, and without an `id` its text. The store remembers
//! the latest run under each, so an edit that changes one name still finds the run by another.

use std::path::PathBuf;

use vouchsafe_core::{
    contract::Contract,
    id::{RunId, digest, short_digest},
    run::RunSpec,
    state::RunState,
};

use super::{layout::Store, run_folder::RunFolder};
use crate::{error::Result, files, git::Repo};

/// All that tells one contract from another.
#[derive(Clone, Copy)]
pub struct ContractIdentity<'a> {
    pub contract: &'a Contract,
    /// From the repository root when the file lies inside it, else absolute. `None` for `--task`.
    pub path: Option<&'a str>,
    pub hash: &'a str,
}

impl ContractIdentity<'_> {
    /// The name that reports show: the `id`, else the file, else the hash of the task.
    pub fn key(&self) -> String {
        match (&self.contract.id, &self.contract.plan, self.path) {
            (Some(id), Some(plan), _) => format!("id:{plan}/{id}"),
            (Some(id), None, _) => format!("id:{id}"),
            (None, _, Some(path)) => format!("path:{path}"),
            (None, _, None) => format!("task:{}", digest(&self.contract.objective)),
        }
    }

    fn keys(&self) -> Vec<String> {
        match (&self.contract.id, self.path) {
            (_, None) => vec![self.key()],
            (Some(_), Some(path)) => vec![format!("path:{path}"), self.key()],
            (None, Some(_)) => vec![self.key(), format!("text:{}", self.hash)],
        }
    }

    /// Whether a run that shares a name with this contract was of this contract.
    fn was_run_as(&self, earlier: &RunSpec, repo: &Repo) -> bool {
        let plans = self.contract.plan.as_ref().zip(earlier.contract.plan.as_ref());
        if plans.is_some_and(|(own, other)| own != other) {
            return false;
        }
        let Some(other_path) = earlier.contract_path.as_deref().filter(|other| Some(*other) != self.path)
        else {
            return true;
        };
        // While the other file is there, this is no rename. Only an exact copy then counts, and only by its `id`.
        !repo.root().join(other_path).exists()
            || (self.contract.id.is_some() && self.hash == earlier.contract_hash)
    }
}

/// The journal's copy of a task may be masked, so its key is taken as it was stored.
fn keys_of(spec: &RunSpec) -> Vec<String> {
    match spec.contract_path.as_deref() {
        _ if spec.is_verify() => Vec::new(),
        None => vec![spec.counter_key.clone()],
        path => ContractIdentity { contract: &spec.contract, path, hash: &spec.contract_hash }.keys(),
    }
}

impl Store {
    /// The latest run of a contract, whose journal holds its counters. One that cannot be read is given the benefit
    /// of the doubt, so that damage resets no counter.
    pub fn latest_of_contract(&self, repo: &Repo, contract: ContractIdentity) -> Result<Option<RunFolder>> {
        let mut found: Vec<(jiff::Timestamp, RunFolder)> = Vec::new();
        for key in contract.keys() {
            let Some(run) = self.latest_under(repo, &key)? else { continue };
            if found.iter().any(|(_, known)| known.id == run.id) {
                continue;
            }
            match run.state() {
                Ok(state) if contract.was_run_as(&state.spec, repo) => found.push((state.started_at, run)),
                Ok(_) => tracing::debug!(key, run = %run.id, "that run was of another contract"),
                Err(_) => found.push((run.last_activity().unwrap_or_default(), run)),
            }
        }
        Ok(found.into_iter().max_by_key(|(started_at, _)| *started_at).map(|(_, run)| run))
    }

    /// The key that all runs of this contract share, and that no other contract of the repository has.
    pub fn counter_key(&self, repo: &Repo, contract: ContractIdentity) -> Result<String> {
        let key = contract.key();
        let Some(path) = contract.path else { return Ok(key) };
        if let Some(Ok(earlier)) = self.latest_of_contract(repo, contract)?.map(|run| run.state()) {
            return Ok(earlier.spec.counter_key);
        }
        Ok(if self.latest_under(repo, &key)?.is_some() { format!("{key}@{path}") } else { key })
    }

    /// Makes a run the latest of its contract.
    pub fn count(&self, repo: &Repo, spec: &RunSpec) -> Result<()> {
        keys_of(spec).iter().try_for_each(|key| self.count_under(repo, &spec.id, key))
    }

    /// Makes a run the latest under one name of a contract.
    pub fn count_under(&self, repo: &Repo, id: &RunId, key: &str) -> Result<()> {
        files::replace(&self.contract_file(repo, key), id.as_str())
    }

    /// As [`Self::count`], unless the contract has a later run.
    pub fn count_if_latest(&self, repo: &Repo, state: &RunState) -> Result<()> {
        for key in keys_of(&state.spec) {
            let is_up_to_date = self.latest_under(repo, &key)?.is_some_and(|latest| {
                latest.id == state.spec.id
                    || latest.state().is_ok_and(|latest| latest.started_at >= state.started_at)
            });
            if !is_up_to_date {
                self.count_under(repo, &state.spec.id, &key)?;
            }
        }
        Ok(())
    }

    /// Lists a run under the names that have none yet. Version 0.1.0 listed each under one name only.
    pub(super) fn index_if_unknown(&self, repo: &Repo, state: &RunState) -> Result<()> {
        let mut unknown =
            keys_of(&state.spec).into_iter().filter(|key| !self.contract_file(repo, key).exists());
        unknown.try_for_each(|key| self.count_under(repo, &state.spec.id, &key))
    }

    fn latest_under(&self, repo: &Repo, key: &str) -> Result<Option<RunFolder>> {
        let id = files::read_if_present(&self.contract_file(repo, key))?;
        Ok(id.map(|id| self.run(&RunId::new(String::from_utf8_lossy(&id)))).filter(RunFolder::exists))
    }

    fn contract_file(&self, repo: &Repo, key: &str) -> PathBuf {
        self.repository_folder(repo).join("contracts").join(short_digest(key))
    }
}
