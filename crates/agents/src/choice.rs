//! Picks the agent for a role that the user has left open.

use vouchsafe_core::{
    frozen::FrozenInputs,
    settings::{AgentKind, Settings},
    turn::{AgentInfo, Role},
};
use vouchsafe_host::cancel::Cancel;

use crate::{
    OpenError,
    catalog::{info, look_up, program},
    readiness::{Readiness, check},
};

/// These are tried in this order.
const AUTOMATIC: [&str; 3] = ["claude", "codex", "openai"];

/// Returns the agents that may take a role, best first. If the user has named one, there is no other.
pub fn candidates(role: Role, settings: &Settings, generator: Option<&AgentInfo>) -> Vec<String> {
    let configured = if role == Role::Evaluator { &settings.evaluator } else { &settings.generator };
    if let Some(name) = configured {
        return vec![name.clone()];
    }
    let mut present: Vec<_> = AUTOMATIC
        .iter()
        .filter_map(|name| Some((name, look_up(name, settings).ok()?)))
        .filter(|(name, agent)| match agent.kind {
            AgentKind::Openai => agent.base_url.is_some() || agent.api_key_env.is_some(),
            _ => program(name, agent).is_ok(),
        })
        .map(|(name, agent)| info(name, &agent))
        .collect();
    if let Some(generator) = generator {
        // A model that writes can also judge, in a fresh context. A script may know only the one role.
        if generator.kind != AgentKind::Command && present.iter().all(|agent| agent.name != generator.name) {
            present.push(generator.clone());
        }
        present.sort_by_key(|agent| generator.family.is_some() && agent.family == generator.family);
    }
    present.into_iter().map(|agent| agent.name).collect()
}

/// Returns a run's evaluator, and then those that take over if it cannot work. None takes over from one that the user
/// named.
pub fn evaluators(first: &str, settings: &Settings, generator: Option<&AgentInfo>) -> Vec<String> {
    let mut names = vec![first.to_owned()];
    if settings.evaluator.is_none() {
        names.extend(
            candidates(Role::Evaluator, settings, generator).into_iter().filter(|name| name != first),
        );
    }
    names
}

/// Returns the first candidate that can work. If none can, it is the first of all, on which the run then blocks.
pub fn choose(role: Role, settings: &Settings, generator: Option<&AgentInfo>) -> Result<String, OpenError> {
    let candidates = candidates(role, settings, generator);
    let can_work =
        |name: &&String| candidates.len() == 1 || check(role, name, settings, &Cancel::default()).is_ok();
    candidates.iter().find(can_work).or(candidates.first()).cloned().ok_or_else(|| no_agent(role, true))
}

/// `is_optional` says whether the command can do without an evaluator.
pub fn no_agent(role: Role, is_optional: bool) -> OpenError {
    let mut hint = format!(
        "install Claude Code or Codex, set OPENAI_API_KEY or OPENAI_BASE_URL, \
         or name an agent from your config with --{role}"
    );
    if role == Role::Evaluator && is_optional {
        hint += "; or go without a review, with --no-review or `rubrics: []`";
    }
    OpenError::new(format!("found no agent to be the {role}"), hint)
}

/// What the user is told of the chosen agents before the first turn.
#[derive(Default)]
pub struct Disclosure {
    /// The login that pays for each agent, as in "claude: your Claude subscription (max)".
    pub logins: Vec<String>,
    /// Why each better candidate was passed over.
    pub notices: Vec<String>,
}

impl Disclosure {
    pub fn of_run(
        generator: Option<&AgentInfo>,
        evaluator: Option<&AgentInfo>,
        frozen: &FrozenInputs,
    ) -> Self {
        let generator = generator.map(|agent| (Role::Generator, agent));
        Self::of(generator, evaluator, &frozen.contract.review.panel, &frozen.settings)
    }

    /// `worker` is the generator or the planner. Its stand-ins and the members of `panel` are named too.
    pub fn of(
        worker: Option<(Role, &AgentInfo)>,
        evaluator: Option<&AgentInfo>,
        panel: &[String],
        settings: &Settings,
    ) -> Self {
        let mut disclosure = Self::default();
        if let Some((role, agent)) = worker {
            disclosure.add_chosen(role, &agent.name, settings, None);
            let stand_ins = [&settings.stronger_generator, &settings.fallback_generator];
            for name in stand_ins.into_iter().flatten().filter(|_| role == Role::Generator) {
                disclosure.add_login(role, name, settings);
            }
        }
        if let Some(agent) = evaluator {
            disclosure.add_chosen(Role::Evaluator, &agent.name, settings, worker.map(|(_, agent)| agent));
            panel.iter().for_each(|name| disclosure.add_login(Role::Evaluator, name, settings));
        }
        disclosure
    }

    fn add_chosen(&mut self, role: Role, name: &str, settings: &Settings, generator: Option<&AgentInfo>) {
        for better in candidates(role, settings, generator).iter().take_while(|candidate| *candidate != name)
        {
            if let Err(error) = check(role, better, settings, &Cancel::default()) {
                self.notices.push(format!("{name} is the {role}, because {error} ({})", error.hint));
            }
        }
        self.add_login(role, name, settings);
    }

    fn add_login(&mut self, role: Role, name: &str, settings: &Settings) {
        let line = match check(role, name, settings, &Cancel::default()) {
            Ok(Readiness { login: Some(login), .. }) => format!("{name}: {login}"),
            Ok(_) => return,
            Err(error) => format!("{name}: none, as {error}"),
        };
        if !self.logins.contains(&line) {
            self.logins.push(line);
        }
    }
}
