//! A run whose work was accepted, as `land` needs it.

use std::path::Path;

use serde_json::json;
use vouchsafe_core::{
    finding::Finding,
    frozen::FrozenInputs,
    id::{CommitId, RunId, short_digest},
    queue::is_filed_as,
    row::Status,
    state::RunState,
};
use vouchsafe_host::{error::Result, git::Repo, store::RunFolder};

use crate::run_files::inputs_in_force;

pub(super) struct Accepted {
    pub folder: RunFolder,
    pub state: RunState,
    pub commit: CommitId,
}

impl Accepted {
    /// Gives the state back if the run was not accepted.
    pub fn of(folder: RunFolder, state: RunState) -> Result<Self, Box<RunState>> {
        match state.accepted().cloned() {
            Some(commit) => Ok(Self { folder, state, commit }),
            None => Err(Box::new(state)),
        }
    }

    pub fn id(&self) -> &RunId {
        &self.folder.id
    }

    /// They are read anew each time, since those of a thousand runs would fill much memory.
    pub fn frozen(&self) -> Result<FrozenInputs> {
        inputs_in_force(&self.folder, &self.state)
    }

    /// The commit that holds this work on a branch of the user's.
    pub fn landed_as(&self) -> Option<&CommitId> {
        self.state.landed_on().and(self.state.landing.as_ref()).map(|landing| &landing.commit)
    }

    /// Where the part that `tip` lacks begins. Of a run that was reopened after it landed, only what is new remains.
    pub fn start(&self, repo: &Repo, tip: &CommitId) -> Result<&CommitId> {
        Ok(match &self.state.landing {
            Some(landing) if repo.is_ancestor(&landing.commit, tip)? => &landing.work,
            _ => &self.state.spec.base,
        })
    }

    /// Whether the person who accepted this work knew of that very fault.
    pub fn excuses(&self, finding: &Finding) -> bool {
        let known = if self.state.is_overruled() { self.state.findings() } else { Vec::new() };
        match finding.tests.is_empty() {
            true => known.iter().any(|known| known.id == finding.id),
            false => finding.tests.iter().all(|test| known.iter().any(|known| known.tests.contains(test))),
        }
    }

    /// Whether it was accepted although that criterion was not met.
    pub fn excuses_row(&self, id: &str) -> bool {
        let mut rows = self.state.cases().next_back().into_iter().flat_map(|(_, case)| &case.checked.rows);
        self.state.is_overruled() && rows.any(|row| row.id == id && row.settled_status() != Status::Pass)
    }

    /// The branch on which it was delivered.
    pub fn branch(&self) -> &str {
        self.state.outcome.as_ref().and_then(|outcome| outcome.branch.as_deref()).unwrap_or_default()
    }

    /// What `depends_on` calls it.
    pub fn name(&self) -> &str {
        let spec = &self.state.spec;
        let stem = spec.contract_path.as_ref().and_then(|path| Path::new(path).file_stem()?.to_str());
        spec.contract.id.as_deref().or(stem).unwrap_or(&spec.contract.title)
    }

    /// Whether `name`, in the `depends_on` of `dependant`, could mean this run.
    pub fn answers_to(&self, name: &str, dependant: &Self) -> bool {
        let (own, other) = (&self.state.spec, &dependant.state.spec);
        let plans = own.contract.plan.as_ref().zip(other.contract.plan.as_ref());
        let has_name = name == self.name() && plans.is_none_or(|(own, other)| own == other);
        own.task_key() != other.task_key() && (has_name || is_filed_as(own.contract_path.as_deref(), name))
    }

    pub fn may_depend_on(&self, other: &Self) -> bool {
        self.state.spec.contract.depends_on.iter().any(|name| other.answers_to(name, self))
    }

    /// If this is a queue's combination of the work of `run`, returns the runs that it combined that work with.
    pub fn combines(&self, run: &Self) -> Option<&[RunId]> {
        let earlier = self.state.spec.earlier_work.as_ref().filter(|earlier| earlier.commit == run.commit)?;
        earlier.combined_with.as_deref()
    }

    /// The same for runs whose layer 1 is the same, as when a queue's tasks all run the project's suite.
    pub fn checks_key(&self) -> Result<String> {
        let frozen = self.frozen()?;
        let contract = &frozen.contract;
        // What a person excused in one run is not excused in another.
        let excused = self.state.is_overruled().then(|| self.id());
        let checks: Vec<_> = contract.all_checks().map(|(_, check)| check).collect();
        let rest =
            json!([contract.scenarios, contract.allow_flaky, frozen.held_out, frozen.plugins, excused]);
        Ok(short_digest(json!([environment_key(&frozen), checks, rest]).to_string()))
    }
}

/// The same for contracts that can share worktrees, and so set up once.
pub(super) fn environment_key(frozen: &FrozenInputs) -> String {
    let settings = &frozen.settings;
    let parts = json!([
        frozen.setup(),
        frozen.services(),
        frozen.contract.pass_env,
        settings.project,
        settings.sandbox,
        settings.limits.check_timeout
    ]);
    short_digest(parts.to_string())
}
