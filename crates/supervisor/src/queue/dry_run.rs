//! Finds what would block a queue's tasks, while the user is still there. It starts no run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use vouchsafe_agents::Ping;
use vouchsafe_checks::{CheckContext, deterministic, environment};
use vouchsafe_core::{
    finding::{Effect, Finding},
    id::RunId,
    queue::Task,
    run::RunSpec,
    settings::AgentKind,
    text::one_line,
    turn::{Role, TurnEnd},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    files,
    site::{SiteRole, Workspace},
    store::Store,
};

use super::{previous_run::PreviousRun, task_list::TaskList};
use crate::{RunRequest, new_run};

/// Ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Forecast {
    Skipped,
    Ready,
    /// Something is wrong that may pass, or that its dependencies' work may fix.
    Doubtful(String),
    Blocked(String),
}

struct DryRun<'a> {
    store: &'a Store,
    cancel: &'a Cancel,
    announce: &'a (dyn Fn(&str) + Sync),
    /// By set-up and services.
    stages: BTreeMap<String, (RunId, Workspace)>,
    /// Each distinct thing is tried once.
    tried: BTreeMap<String, Forecast>,
}

/// One prospect for each task, in the agenda's order.
pub fn forecast_tasks(
    store: &Store,
    task_list: &TaskList,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Vec<Forecast>> {
    let mut dry_run = DryRun { store, cancel, announce, stages: BTreeMap::new(), tried: BTreeMap::new() };
    let mut known: BTreeMap<&String, (Forecast, Option<Timestamp>)> = BTreeMap::new();
    for (task, order) in &task_list.tasks {
        let needed = || task.depends_on.iter().map(|name| (name, &known[name]));
        let changed = needed().filter_map(|(_, (_, changed))| *changed).max();
        let skipped = match PreviousRun::of(store, order)? {
            Some(previous) => previous.skip(order, changed)?.map(|_| previous.state.updated_at),
            None => None,
        };
        let entry = if order.frozen.contract.done || skipped.is_some() {
            (Forecast::Skipped, skipped)
        } else if let Some((name, _)) =
            needed().find(|(_, (forecast, _))| matches!(forecast, Forecast::Blocked(_)))
        {
            (Forecast::Blocked(format!("it depends on {name}")), Some(Timestamp::MAX))
        } else {
            (dry_run.forecast(task, order)?, Some(Timestamp::MAX))
        };
        known.insert(&task.name, entry);
    }
    Ok(task_list.tasks.iter().map(|(task, _)| known[&task.name].0.clone()).collect())
}

impl DryRun<'_> {
    fn forecast(&mut self, task: &Task, order: &RunRequest) -> Result<Forecast> {
        if let Err(earlier) = new_run::carried_counters(self.store, order)? {
            let ways =
                format!("`vouchsafe resume {} --add-cycles 2` goes on; `--fresh` starts it over", earlier.id);
            return Ok(Forecast::Blocked(format!("it has spent its cycles. {ways}")));
        }
        let frozen = &order.frozen;
        let stage = format!("{:?}", (frozen.setup(), frozen.services(), &frozen.contract.pass_env));
        let checks: Vec<_> = frozen.contract.checks().map(|(_, check)| check).collect();
        let mut worst = self.once(order, &stage, format!("set-up {stage}"), set_up)?;
        if worst == Forecast::Ready {
            worst = self.once(order, &stage, format!("checks {stage} {checks:?}"), baseline)?;
        }
        if let (Forecast::Blocked(why), false) = (&worst, task.depends_on.is_empty()) {
            worst = Forecast::Doubtful(format!("without its dependencies' work, {why}"));
        }
        if let Some(generator) = &order.generator {
            worst = worst.max(self.agent(order, &stage, Role::Generator, &generator.name)?);
        }
        if let Some(evaluator) = &order.evaluator {
            worst = worst.max(self.evaluator(order, &stage, &evaluator.name)?);
        }
        Ok(worst)
    }

    /// An evaluator that would give way to another does not block the task.
    fn evaluator(&mut self, request: &RunRequest, stage: &str, first: &str) -> Result<Forecast> {
        let forecast = self.agent(request, stage, Role::Evaluator, first)?;
        let Forecast::Blocked(why) = &forecast else { return Ok(forecast) };
        let all = vouchsafe_agents::evaluators(first, &request.frozen.settings, request.generator.as_ref());
        for name in &all[1..] {
            if self.agent(request, stage, Role::Evaluator, name)? == Forecast::Ready {
                return Ok(Forecast::Doubtful(format!("{name} will review it, because of {why}")));
            }
        }
        Ok(forecast)
    }

    fn agent(&mut self, request: &RunRequest, stage: &str, role: Role, name: &str) -> Result<Forecast> {
        let settings = &request.frozen.settings;
        let checked = vouchsafe_agents::check(role, name, settings, self.cancel);
        match checked.and_then(|_| vouchsafe_agents::open(name, settings)) {
            Err(error) => Ok(Forecast::Blocked(format!("{} ({})", error.message, error.hint))),
            // A script has no login, and could take any prompt for a task.
            Ok(agent) if agent.info().kind == AgentKind::Command => Ok(Forecast::Ready),
            Ok(_) => self.once(request, stage, format!("agent {name}"), |context| login(context, name)),
        }
    }

    fn once(
        &mut self,
        order: &RunRequest,
        stage: &str,
        key: String,
        attempt: impl FnOnce(&CheckContext) -> Result<Forecast>,
    ) -> Result<Forecast> {
        if let Some(forecast) = self.tried.get(&key) {
            return Ok(forecast.clone());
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
        let forecast = attempt(&CheckContext {
            repo,
            spec: &spec,
            frozen,
            workspace,
            logs,
            cancel: self.cancel,
            announce: self.announce,
        })?;
        self.cancel.check()?;
        self.tried.insert(key, forecast.clone());
        Ok(forecast)
    }
}

impl Drop for DryRun<'_> {
    fn drop(&mut self) {
        for (id, workspace) in std::mem::take(&mut self.stages).into_values() {
            drop(workspace);
            let _ = files::remove(&self.store.work_folder(&id));
        }
    }
}

fn set_up(context: &CheckContext) -> Result<Forecast> {
    (context.announce)(&format!("trying the set-up of \"{}\"", context.frozen.contract.title));
    let site = context.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?;
    site.check_out(&context.spec.base)?;
    let failed = environment::set_up(context, &site, &context.spec.base, &context.logs)?;
    Ok(first_obstacle(failed.iter().map(environment::failed_setup)))
}

fn baseline(context: &CheckContext) -> Result<Forecast> {
    (context.announce)(&format!("trying the checks of \"{}\" on the base", context.frozen.contract.title));
    let site = context.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?;
    match first_obstacle(environment::preflight(context, &site)?) {
        Forecast::Ready => Ok(first_obstacle(deterministic::baseline(context)?.findings)),
        blocked => Ok(blocked),
    }
}

/// The first obstacle, or else the first warning, with the last words of its command and the way out.
fn first_obstacle(findings: impl IntoIterator<Item = Finding>) -> Forecast {
    let Some(finding) = findings.into_iter().min_by_key(|finding| finding.effect != Effect::Unavailable)
    else {
        return Forecast::Ready;
    };
    let last_words = finding.detail.as_ref().and_then(|detail| detail.lines().last());
    let last_words = last_words.map(|words| format!("({})", one_line(words, 200)));
    let why = [Some(finding.message), last_words, finding.action]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    if finding.effect == Effect::Unavailable { Forecast::Blocked(why) } else { Forecast::Doubtful(why) }
}

/// One tiny call, from a worktree and so inside the sandbox.
fn login(context: &CheckContext, name: &str) -> Result<Forecast> {
    (context.announce)(&format!("trying the login of {name}"));
    let site = context.workspace.site("login", SiteRole::Reader)?;
    let ping = Ping {
        settings: &context.frozen.settings,
        assets: &context.frozen.assets,
        secrets: context.workspace.secrets().clone(),
        surroundings: &site.agent_surroundings(),
        scratch: site.temp(),
        logs: &context.logs,
        cancel: context.cancel,
    };
    let turn = match ping.send(name) {
        Ok(turn) => turn,
        Err(error) => return Ok(Forecast::Blocked(format!("{} ({})", error.message, error.hint))),
    };
    let named = |what: &str| ping.secrets.redact(&format!("{name}: {what}")).into_owned();
    Ok(match turn.end {
        TurnEnd::Fault { fault } if !fault.cause.may_pass() => {
            Forecast::Blocked(named(&format!("{} ({})", fault.detail, fault.hint.unwrap_or_default())))
        }
        TurnEnd::Fault { fault } => Forecast::Doubtful(named(&fault.detail)),
        TurnEnd::Errored { detail } => Forecast::Doubtful(named(&detail)),
        TurnEnd::TimedOut | TurnEnd::WentSilent => Forecast::Doubtful(named("it did not answer")),
        _ => Forecast::Ready,
    })
}
