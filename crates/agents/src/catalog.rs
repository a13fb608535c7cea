//! Turns a name into an agent, from the config or from those that are built in.

use std::env;

use vouchsafe_core::{
    agent_ref::AgentRef,
    settings::{AgentKind, AgentSettings, Settings},
    turn::{AgentInfo, Role},
};
use vouchsafe_host::process::{Spec, find_program};

use crate::{
    Agent, OpenError,
    acp::Acp,
    adapter::Adapter,
    claude::Claude,
    codex::Codex,
    command::CommandAgent,
    driver::Driver,
    keys::Keys,
    openai::Openai,
    presets::{self, KnownProgram, PRESETS},
    program::Program,
};

/// Opens `NAME[:MODEL][@EFFORT]`, where `NAME` is in the config or built in. It starts nothing.
pub fn open(name: &str, settings: &Settings) -> Result<Box<dyn Agent>, OpenError> {
    let agent = look_up(name, settings)?;
    let adapter: Box<dyn Adapter> = match agent.kind {
        AgentKind::Command => Box::new(CommandAgent(program(name, &agent)?)),
        AgentKind::Openai => Box::new(Openai::new(name, agent.clone())?),
        AgentKind::Claude => Box::new(Claude { program: program(name, &agent)?, settings: agent.clone() }),
        AgentKind::Codex => Box::new(Codex { program: program(name, &agent)?, settings: agent.clone() }),
        AgentKind::Acp => Box::new(Acp {
            program: program(name, &agent)?,
            settings: agent.clone(),
            preset: presets::of(&agent),
        }),
    };
    Ok(Box::new(Driver {
        info: info(name, &agent),
        adapter,
        keys: Keys::of(&agent, settings),
        limits: settings.limits.clone(),
        program: known_program(name, &agent)?,
        settings: agent,
    }))
}

/// Returns the names of the user's secret variables that an agent does not get. `passed` are those of the contract.
pub fn withheld_from(name: &str, settings: &Settings, passed: &[String]) -> Result<Vec<String>, OpenError> {
    let passed =
        [passed, &settings.sandbox.pass_env, &Vec::from_iter(settings.project.env.keys().cloned())].concat();
    Ok(Keys::of(&look_up(name, settings)?, settings).withheld(&env::vars_os().collect(), &passed))
}

/// Refuses a limit on cost or tokens that this agent gives us no means to hold it to.
pub(crate) fn check_budget(role: Role, name: &str, settings: &Settings) -> Result<(), OpenError> {
    let agent = look_up(name, settings)?;
    let limits = &settings.limits;
    let tells_cost = agent.prices.is_some() || presets::of(&agent).is_some_and(|preset| preset.reports_cost);
    let is_free = agent.prices.is_some_and(|prices| prices.input == 0.0 && prices.output == 0.0);
    if agent.kind == AgentKind::Command
        && ((limits.max_cost.is_some() && !is_free)
            || (limits.max_tokens.is_some() && role == Role::Generator))
    {
        Err(OpenError::new(
            format!(
                "a limit on cost or tokens cannot be enforced: the agent `{name}` is a command, which reports neither"
            ),
            "limit its time with --max-time; if it costs nothing, say so with prices = { input = 0, output = 0 }",
        ))
    } else if limits.max_cost.is_some() && !tells_cost {
        Err(OpenError::new(
            format!("a cost limit cannot be enforced: the agent `{name}` does not report its cost"),
            "add prices = { input = …, output = … } to its config, in US dollars for a million tokens; or use --max-tokens",
        ))
    } else {
        Ok(())
    }
}

/// Returns none for an agent whose program is not one of the presets.
pub(crate) fn known_program(name: &str, agent: &AgentSettings) -> Result<Option<KnownProgram>, OpenError> {
    let Some(preset) = presets::of(agent) else { return Ok(None) };
    let program = program(name, agent)?;
    let args = program.args.iter().filter(|arg| !preset.command[1..].contains(&arg.as_str()));
    let mut spec = Spec { folder: "/".into(), env: env::vars_os().collect(), ..Spec::default() };
    spec.env.extend(agent.env.iter().map(|(name, value)| (name.into(), value.into())));
    // Without its variable, the program falls back on its own login.
    let api_key_env = agent.api_key_env.clone().filter(|name| env::var_os(name).is_some());
    let agent = AgentSettings { api_key_env, ..agent.clone() };
    Ok(Some(KnownProgram { preset, agent, spec: spec.running(&program.path, args) }))
}

/// Returns the settings of `NAME[:MODEL][@EFFORT]`, with the defaults of a built-in agent filled in.
pub(crate) fn look_up(name: &str, settings: &Settings) -> Result<AgentSettings, OpenError> {
    let AgentRef { name: base, model, effort } = AgentRef::parse(name, &settings.agents);
    let mut agent = settings.agents.get(base).cloned().or_else(|| built_in(base)).ok_or_else(|| {
        let built_in = PRESETS
            .iter()
            .map(|preset| preset.name)
            .chain(["openai"])
            .filter(|name| !settings.agents.contains_key(*name));
        let known: Vec<_> = settings.agents.keys().map(String::as_str).chain(built_in).collect();
        OpenError::new(
            format!("there is no agent named `{base}`"),
            format!("use one of {}, or define [agents.{base}] in your own config file", known.join(", ")),
        )
    })?;
    if model == Some("") {
        return Err(OpenError::new(
            format!("`{name}` names no model"),
            format!("write {base} or {base}:MODEL"),
        ));
    }
    agent.model = model.map(str::to_owned).or(agent.model);
    agent.effort = effort.map(str::to_owned).or(agent.effort);
    if agent.command.is_empty() {
        let preset = PRESETS.iter().find(|preset| {
            preset.kind == agent.kind && (preset.kind != AgentKind::Acp || preset.name == base)
        });
        agent.command =
            preset.iter().flat_map(|preset| preset.command).map(|word| word.to_string()).collect();
    }
    Ok(agent)
}

fn built_in(name: &str) -> Option<AgentSettings> {
    let kind = if name == "openai" {
        AgentKind::Openai
    } else {
        PRESETS.iter().find(|preset| preset.name == name)?.kind
    };
    let mut agent = AgentSettings { kind, ..AgentSettings::default() };
    if kind == AgentKind::Openai {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        agent.base_url = variable("OPENAI_BASE_URL");
        agent.model = variable("OPENAI_MODEL");
        agent.api_key_env = variable("OPENAI_API_KEY").map(|_| "OPENAI_API_KEY".to_owned());
    }
    Some(agent)
}

pub(crate) fn program(name: &str, agent: &AgentSettings) -> Result<Program, OpenError> {
    let Some((first, args)) = agent.command.split_first() else {
        return Err(OpenError::new(
            format!("the agent `{name}` has no command"),
            format!("add command = [\"PROGRAM\", …] under [agents.{name}]"),
        ));
    };
    let path = find_program(first, env::var_os("PATH").as_deref()).ok_or_else(|| {
        let problem = if first.contains('/') { "is missing or not executable" } else { "is not on PATH" };
        let hint = match PRESETS.iter().find(|preset| preset.command.first() == Some(&first.as_str())) {
            Some(preset) => format!("install it with `npm install -g {}`", preset.package),
            None => format!("install it, make it executable, or fix `command` under [agents.{name}]"),
        };
        OpenError::new(format!("the agent `{name}` cannot start: {first} {problem}"), hint)
    })?;
    Ok(Program { path, args: args.to_vec(), env: agent.env.clone(), key_variable: agent.api_key_env.clone() })
}

pub(crate) fn info(name: &str, agent: &AgentSettings) -> AgentInfo {
    let by_kind = match agent.kind {
        AgentKind::Claude => Some("anthropic"),
        AgentKind::Codex => Some("openai"),
        AgentKind::Openai if agent.base_url.is_none() => Some("openai"),
        _ => agent.command.first().and_then(|program| family_of(program.rsplit('/').next()?)),
    };
    AgentInfo {
        name: name.to_owned(),
        kind: agent.kind,
        model: agent.model.clone(),
        effort: agent.effort.clone(),
        family: agent.model.as_deref().and_then(family_of).or(by_kind).map(str::to_owned),
    }
}

/// Returns the maker of a model, where its name tells.
pub fn family_of(model: &str) -> Option<&'static str> {
    const FAMILIES: &[(&str, &[&str])] = &[
        ("anthropic", &["claude", "opus", "sonnet", "haiku"]),
        ("openai", &["gpt", "codex", "o1", "o3", "o4"]),
        ("google", &["gemini", "gemma"]),
        ("deepseek", &["deepseek"]),
        ("alibaba", &["qwen"]),
        ("meta", &["llama", "codellama"]),
        ("mistral", &["mistral", "mixtral", "codestral", "devstral"]),
        ("moonshot", &["kimi"]),
        ("xai", &["grok"]),
        ("zhipu", &["glm"]),
    ];
    let model = model.to_lowercase();
    let is_named =
        |stem: &&str| model.split(|c: char| !c.is_alphanumeric()).any(|word| word.starts_with(stem));
    FAMILIES.iter().find(|(_, stems)| stems.iter().any(is_named)).map(|(family, _)| *family)
}
