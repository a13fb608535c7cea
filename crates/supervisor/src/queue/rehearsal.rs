//! Finds what would block a queue's tasks, while the user is still there. It starts no run.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use vouchsafe_agents::{Allowance, TurnRequest};
use vouchsafe_checks::{CheckContext, deterministic, environment};
use vouchsafe_core::{
    finding::{Effect, Finding},
    id::RunId,
    queue::Task,
    run::RunSpec,
    settings::{AgentKind, Limits, Settings},
    span::Span,
    turn::{AgentInfo, Role, TurnEnd},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    files,
    site::{SiteRole, Workspace},
    store::Store,
};

use super::{Agenda, precedent::Precedent};
use crate::{RunRequest, admission};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(120);

/// Ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    Skipped,
    Ready,
    /// Something is amiss that may pass, or that its dependencies' work may mend.
    Doubtful(String),
    Blocked(String),
}

struct Rehearsal<'a> {
    store: &'a Store,
    cancel: &'a Cancel,
    announce: &'a (dyn Fn(&str) + Sync),
    /// By set-up and services.
    stages: BTreeMap<String, (RunId, Workspace)>,
    /// Each distinct thing is tried once.
    tried: BTreeMap<String, Prospect>,
}

/// One prospect for each task, in the agenda's order.
pub fn rehearse(
    store: &Store,
    agenda: &Agenda,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Vec<Prospect>> {
    let mut rehearsal =
        Rehearsal { store, cancel, announce, stages: BTreeMap::new(), tried: BTreeMap::new() };
    let mut known: BTreeMap<&String, (Prospect, Option<Timestamp>)> = BTreeMap::new();
    for (task, order) in &agenda.tasks {
        let needed = || task.depends_on.iter().map(|name| (name, &known[name]));
        let changed = needed().filter_map(|(_, (_, changed))| *changed).max();
        let skipped = match Precedent::of(store, order)? {
            Some(precedent) => precedent.skip(order, changed)?.map(|_| precedent.state.updated_at),
            None => None,
        };
        let entry = if order.frozen.contract.done || skipped.is_some() {
            (Prospect::Skipped, skipped)
        } else if let Some((name, _)) =
            needed().find(|(_, (prospect, _))| matches!(prospect, Prospect::Blocked(_)))
        {
            (Prospect::Blocked(format!("it depends on {name}")), Some(Timestamp::MAX))
        } else {
            (rehearsal.prospect(task, order)?, Some(Timestamp::MAX))
        };
        known.insert(&task.name, entry);
    }
    Ok(agenda.tasks.iter().map(|(task, _)| known[&task.name].0.clone()).collect())
}

impl Rehearsal<'_> {
    fn prospect(&mut self, task: &Task, order: &RunRequest) -> Result<Prospect> {
        if let Err(earlier) = admission::carried_counters(self.store, order)? {
            let ways =
                format!("`vouchsafe resume {} --add-cycles N` goes on; `--fresh` starts it over", earlier.id);
            return Ok(Prospect::Blocked(format!("it has spent its cycles. {ways}")));
        }
        let frozen = &order.frozen;
        let stage = format!("{:?}", (frozen.setup(), frozen.services(), &frozen.contract.pass_env));
        let checks: Vec<_> = frozen.contract.checks().map(|(_, check)| check).collect();
        let mut worst = self.once(order, &stage, format!("set-up {stage}"), set_up)?;
        if worst == Prospect::Ready {
            worst = self.once(order, &stage, format!("checks {stage} {checks:?}"), baseline)?;
        }
        if let (Prospect::Blocked(why), false) = (&worst, task.depends_on.is_empty()) {
            worst = Prospect::Doubtful(format!("without its dependencies' work, {why}"));
        }
        // A script has no login, and could take any prompt for a task.
        for agent in
            order.generator.iter().chain(&order.evaluator).filter(|agent| agent.kind != AgentKind::Command)
        {
            worst = worst.max(
                self.once(order, &stage, format!("agent {}", agent.name), |context| login(context, agent))?,
            );
        }
        Ok(worst)
    }

    fn once(
        &mut self,
        order: &RunRequest,
        stage: &str,
        key: String,
        attempt: impl FnOnce(&CheckContext) -> Result<Prospect>,
    ) -> Result<Prospect> {
        if let Some(prospect) = self.tried.get(&key) {
            return Ok(prospect.clone());
        }
        if !self.stages.contains_key(stage) {
            let id = RunId::new(format!("trial-{}-{}", std::process::id(), self.stages.len()));
            let workspace = Workspace::new(&order.repo, self.store, &id, &order.frozen)?;
            self.stages.insert(stage.to_owned(), (id, workspace));
        }
        let (id, workspace) = &self.stages[stage];
        let (repo, frozen, logs) = (&order.repo, &order.frozen, self.store.work_folder(id).join(".logs"));
        let spec = RunSpec {
            id: id.clone(),
            repository: repo.root().to_owned(),
            base: order.base.clone(),
            contract: frozen.contract.clone(),
            ..RunSpec::default()
        };
        let prospect = attempt(&CheckContext {
            repo,
            spec: &spec,
            frozen,
            workspace,
            logs,
            cancel: self.cancel,
            announce: self.announce,
        })?;
        self.cancel.check()?;
        self.tried.insert(key, prospect.clone());
        Ok(prospect)
    }
}

impl Drop for Rehearsal<'_> {
    fn drop(&mut self) {
        for (id, workspace) in std::mem::take(&mut self.stages).into_values() {
            drop(workspace);
            let _ = files::remove(&self.store.work_folder(&id));
        }
    }
}

fn set_up(context: &CheckContext) -> Result<Prospect> {
    (context.announce)(&format!("trying the set-up of \"{}\"", context.frozen.contract.title));
    let site = context.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?;
    site.check_out(&context.spec.base)?;
    let failed = environment::set_up(context, &site, &context.spec.base, &context.logs)?;
    Ok(first_obstacle(failed.iter().map(environment::failed_setup)))
}

fn baseline(context: &CheckContext) -> Result<Prospect> {
    (context.announce)(&format!("trying the checks of \"{}\" on the base", context.frozen.contract.title));
    let site = context.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?;
    match first_obstacle(environment::preflight(context, &site)?) {
        Prospect::Ready => Ok(first_obstacle(deterministic::baseline(context)?.findings)),
        blocked => Ok(blocked),
    }
}

fn first_obstacle(findings: impl IntoIterator<Item = Finding>) -> Prospect {
    findings.into_iter().find(|finding| finding.effect == Effect::Unavailable).map_or(
        Prospect::Ready,
        |finding| {
            let last_words = finding.detail.as_ref().and_then(|detail| detail.lines().last());
            Prospect::Blocked(
                last_words
                    .iter()
                    .fold(finding.message.clone(), |message, words| format!("{message} ({words})")),
            )
        },
    )
}

/// One tiny call, from a worktree and so inside the sandbox.
fn login(context: &CheckContext, info: &AgentInfo) -> Result<Prospect> {
    (context.announce)(&format!("trying the login of {}", info.name));
    let settings = &context.frozen.settings;
    let limits = Limits { retries: 1, max_wait: Span(Duration::from_secs(5)), ..settings.limits.clone() };
    let agent = match vouchsafe_agents::open(&info.name, &Settings { limits, ..settings.clone() }) {
        Ok(agent) => agent,
        Err(error) => return Ok(Prospect::Blocked(format!("{} ({})", error.message, error.hint))),
    };
    let site = context.workspace.site("login", SiteRole::Reader)?;
    let request = TurnRequest {
        role: Role::Planner,
        cycle: 1,
        prompt: context.frozen.assets.get("prompts/agent/ping.md").unwrap_or_default(),
        resume: None,
        surroundings: &site.agent_surroundings(),
        scratch: site.temp().to_owned(),
        sessions: context.logs.join("sessions"),
        log: context.logs.join("login.log"),
        secrets: context.workspace.secrets().clone(),
        assets: &context.frozen.assets,
        timeout: LOGIN_TIMEOUT,
        idle_timeout: LOGIN_TIMEOUT,
        allowance: Allowance::default(),
        cancel: context.cancel,
        images: &[],
        rows: &[],
        reply_schema: None,
    };
    let named =
        |what: &str| context.workspace.secrets().redact(&format!("{}: {what}", info.name)).into_owned();
    Ok(match agent.take_turn(&request, &mut |_| {}).end {
        TurnEnd::Fault { fault } if !fault.cause.may_pass() => {
            Prospect::Blocked(named(&format!("{} ({})", fault.detail, fault.hint.unwrap_or_default())))
        }
        TurnEnd::Fault { fault } => Prospect::Doubtful(named(&fault.detail)),
        TurnEnd::Errored { detail } => Prospect::Doubtful(named(&detail)),
        TurnEnd::TimedOut | TurnEnd::WentSilent => Prospect::Doubtful(named("it did not answer")),
        _ => Prospect::Ready,
    })
}
