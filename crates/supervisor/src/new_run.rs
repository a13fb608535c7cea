//! Turns a request into a run: finds its counters, freezes its inputs and starts its journal.

use vouchsafe_core::{
    contract::Contract,
    event::Event,
    frozen::FrozenInputs,
    id::{CommitId, digest},
    run::{Counters, EarlierWork, RunSpec},
    turn::AgentInfo,
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::Repo,
    sandbox::Enforcement,
    site::{Pool, Workspace},
    store::{ContractIdentity, Journal, RunFolder, Store},
};

use crate::Run;

/// Holds a validated request for a run.
#[derive(Clone, Debug)]
pub struct RunRequest {
    pub repo: Repo,
    pub base: CommitId,
    /// `verify` judges this commit.
    pub head: Option<CommitId>,
    pub frozen: FrozenInputs,
    /// The path is from the repository root if the file lies inside it, and absolute otherwise.
    pub contract_path: Option<String>,
    pub generator: Option<AgentInfo>,
    pub evaluator: Option<AgentInfo>,
    /// Resets the contract's counters.
    pub fresh: bool,
    pub notices: Vec<String>,
}

pub enum NewRun {
    Started(Box<Run>),
    /// That earlier run used the contract's last cycle.
    Spent(RunFolder),
}

impl RunRequest {
    /// Returns the latest run of this contract, however the contract has been edited since.
    pub(crate) fn latest_run(&self, store: &Store) -> Result<Option<RunFolder>> {
        store.latest_of_contract(&self.repo, self.identity(&contract_hash(&self.frozen)))
    }

    fn identity<'a>(&'a self, hash: &'a str) -> ContractIdentity<'a> {
        ContractIdentity { contract: &self.frozen.contract, path: self.contract_path.as_deref(), hash }
    }
}

pub fn create_run(store: &Store, request: RunRequest) -> Result<NewRun> {
    let carried = match carried_counters(store, &request)? {
        Ok(carried) => carried,
        Err(earlier) => return Ok(NewRun::Spent(earlier)),
    };
    let folder = store.create_run()?;
    Pool::open(store)?.lend(&request.repo, &folder.id, &request.frozen)?;
    create_run_in(store, folder, request, carried).map(|run| NewRun::Started(Box::new(run)))
}

/// Creates a run whose id and counters were settled elsewhere, as in a fleet.
pub fn create_run_in(
    store: &Store,
    folder: RunFolder,
    request: RunRequest,
    carried: Counters,
) -> Result<Run> {
    create_run_from(store, folder, request, carried, None)
}

/// The earlier work is part of the journal's first record, so that no crash can leave a run without it.
pub(crate) fn create_run_from(
    store: &Store,
    folder: RunFolder,
    request: RunRequest,
    carried: Counters,
    earlier_work: Option<EarlierWork>,
) -> Result<Run> {
    let contract_hash = contract_hash(&request.frozen);
    let counter_key = store.counter_key(&request.repo, request.identity(&contract_hash))?;
    let RunRequest { repo, base, head, frozen, contract_path, generator, evaluator, notices, .. } = request;
    let sandbox = Enforcement::of(&frozen.settings.sandbox)?.describe(&frozen.settings.sandbox);
    let (requested_in, repo) = (repo.clone(), folder.objects_over(&repo)?);
    let workspace = Workspace::new(&repo, store, &folder.id, &frozen)?;
    repo.users().keep(&folder.id.git_ref("base"), &base)?;
    match &head {
        // A commit of uncommitted changes is in the request's own objects, and may hold a secret.
        Some(head) if repo.resolve(head.as_str())?.is_none() => {
            requested_in.copy_commits(&[head], &base, &repo)?
        }
        Some(head) => repo.users().keep(&folder.id.git_ref("cycle-0"), head)?,
        None => {}
    }
    let spec = RunSpec {
        id: folder.id.clone(),
        repository: repo.root().to_owned(),
        base,
        head,
        contract: frozen.contract.clone(),
        contract_path,
        contract_hash,
        counter_key,
        frozen_hash: folder.freeze(&frozen)?,
        limits: frozen.settings.limits.clone(),
        generator,
        evaluator,
        sandbox,
        carried,
        notices,
        earlier_work,
    };
    let mut journal = Journal::open(&folder, workspace.secrets().clone())?;
    journal.append(Event::Started(Box::new(spec.clone())))?;
    store.register(&repo, &folder.id)?;
    store.count(&repo, &spec)?;
    Run::assemble(store, folder, frozen, workspace, journal)
}

/// Returns the counters that the request goes on from, or the earlier run that used the contract's last cycle.
pub fn carried_counters(store: &Store, request: &RunRequest) -> Result<Result<Counters, RunFolder>> {
    let is_new = request.fresh || request.head.is_some();
    let earlier = if is_new { None } else { request.latest_run(store)? };
    let carried = earlier.as_ref().map(counters_of).transpose()?.unwrap_or_default();
    let allowed = request.frozen.settings.limits.max_cycles.saturating_add(carried.cycles_added);
    Ok(earlier.filter(|_| carried.cycles_spent >= allowed).map_or(Ok(carried), Err))
}

fn counters_of(earlier: &RunFolder) -> Result<Counters> {
    earlier.state().map(|state| state.counters()).map_err(|error| {
        HostError::refused(
            format!("cannot tell how many cycles this contract has spent: {error}"),
            "`--fresh` starts its counters anew",
        )
    })
}

pub(crate) fn contract_hash(frozen: &FrozenInputs) -> String {
    match frozen.contract_text.as_str() {
        "" => {
            // A task keeps its counters whether or not it is allowed to go untested.
            let contract = Contract { require_failing_test: Some(false), ..frozen.contract.clone() };
            digest(serde_json::to_vec(&contract).unwrap_or_default())
        }
        text => digest(text),
    }
}
