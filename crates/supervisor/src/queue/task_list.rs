//! The validated tasks of a queue, and how their orders are stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use vouchsafe_agents::Disclosure;
use vouchsafe_core::{
    agent_ref::AgentRef,
    frozen::FrozenInputs,
    id::{CommitId, short_digest},
    queue::{Task, arrange},
    settings::{AgentKind, Settings},
    turn::AgentInfo,
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::Repo,
};

use crate::RunRequest;

/// Each task comes after those that it depends on.
pub struct TaskList {
    pub tasks: Vec<(Task, RunRequest)>,
}

impl TaskList {
    /// The orders share a repository and a base.
    pub fn new(mut orders: Vec<RunRequest>) -> Result<Self> {
        share_secrecy(&mut orders);
        let mut tasks: Vec<_> = orders.iter().map(task_of).collect();
        tell_plans_apart(&mut tasks, &orders);
        let mut orders: BTreeMap<_, _> = tasks.iter().map(|task| task.name.clone()).zip(orders).collect();
        let tasks = arrange(tasks).map_err(|error| HostError::refused(error.to_string(), error.hint()))?;
        let with_order = |task: Task| orders.remove(&task.name).map(|order| (task, order));
        Ok(Self { tasks: tasks.into_iter().filter_map(with_order).collect() })
    }
}

/// Where imported plans share ids, their tasks are named `PLAN/ID`, and each depends on those of its own plan.
fn tell_plans_apart(tasks: &mut [Task], requests: &[RunRequest]) {
    let plans = requests.iter().map(|request| request.frozen.contract.plan.as_deref());
    let names: BTreeSet<_> = tasks.iter().map(|task| task.name.clone()).zip(plans.clone()).collect();
    if names.iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len() == names.len() {
        return;
    }
    for (task, plan) in tasks.iter_mut().zip(plans) {
        let Some(plan) = plan else { continue };
        for name in task.depends_on.iter_mut().chain([&mut task.name]) {
            if names.contains(&(name.clone(), Some(plan))) {
                *name = format!("{plan}/{name}");
            }
        }
    }
}

/// What one task holds out is hidden from the generators of all.
fn share_secrecy(orders: &mut [RunRequest]) {
    let mut hidden = BTreeSet::new();
    for RunRequest { repo, frozen, .. } in orders.iter() {
        hidden.extend(
            frozen.held_out.iter().map(|file| repo.root().join(&file.source).to_string_lossy().into_owned()),
        );
        hidden.extend(frozen.settings.sandbox.hide.iter().cloned());
    }
    orders.iter_mut().for_each(|order| order.frozen.settings.sandbox.hide = hidden.iter().cloned().collect());
}

fn task_of(order: &RunRequest) -> Task {
    let contract = &order.frozen.contract;
    let agents = order.generator.iter().chain(&order.evaluator);
    Task {
        name: contract.id.clone().or(order.contract_path.clone()).unwrap_or_else(|| "task".into()),
        title: contract.title.clone(),
        path: order.contract_path.clone(),
        depends_on: contract.depends_on.clone(),
        providers: agents
            .flat_map(|agent| [provider(agent, &order.frozen.settings), agent_key(agent)])
            .collect(),
        ..Task::default()
    }
}

/// The key is the same only for tasks that name the same agent, model and effort.
pub(super) fn agent_key(agent: &AgentInfo) -> String {
    format!("agent {}", agent.name)
}

/// The key is the same for agents that draw on one account, whatever their names and models.
pub(super) fn provider(agent: &AgentInfo, settings: &Settings) -> String {
    let name = AgentRef::parse(&agent.name, &settings.agents).name;
    let account = settings
        .agents
        .get(name)
        .filter(|it| it.base_url.is_some() || it.api_key_env.is_some() || !it.env.is_empty());
    let account = account.map(|it| short_digest(format!("{:?}", (&it.base_url, &it.api_key_env, &it.env))));
    match agent.kind {
        AgentKind::Command | AgentKind::Acp => name.to_owned(),
        kind => format!("{kind:?}{}", account.map(|account| format!("-{account}")).unwrap_or_default())
            .to_lowercase(),
    }
}

/// An order without its repository and base, which the queue gives it when it starts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredRequest {
    #[serde(rename = "bar")]
    pub frozen: FrozenInputs,
    contract_path: Option<String>,
    generator: Option<AgentInfo>,
    evaluator: Option<AgentInfo>,
    fresh: bool,
    notices: Vec<String>,
}

impl StoredRequest {
    pub fn disclosure(&self) -> Disclosure {
        Disclosure::of_run(self.generator.as_ref(), self.evaluator.as_ref(), &self.frozen)
    }

    pub fn of(order: RunRequest) -> Self {
        let RunRequest {
            repo: _,
            base: _,
            head: _,
            frozen,
            contract_path,
            generator,
            evaluator,
            fresh,
            notices,
        } = order;
        Self { frozen, contract_path, generator, evaluator, fresh, notices }
    }

    pub fn into_request(self, repo: Repo, base: CommitId) -> RunRequest {
        let Self { frozen, contract_path, generator, evaluator, fresh, notices } = self;
        RunRequest { repo, base, head: None, frozen, contract_path, generator, evaluator, fresh, notices }
    }
}
