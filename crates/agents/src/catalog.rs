//! From a name to an agent: those in the config, the built-in ones, and the choice when none is named.

use std::env;

use vouchsafe_core::{
    settings::{AgentKind, AgentSettings, Settings},
    turn::{AgentInfo, Role},
};
use vouchsafe_host::{cancel::Cancel, process::find_program};

use crate::{
    Agent,
    acp::Acp,
    adapter::Adapter,
    claude::Claude,
    codex::Codex,
    command::CommandAgent,
    driver::Driver,
    openai::Openai,
    presets::{self, PRESETS, Preset},
    program::Program,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OpenError {
    pub message: String,
    pub hint: String,
}

impl OpenError {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

/// In order of preference.
const AUTOMATIC: [&str; 3] = ["claude", "codex", "openai"];

/// Any other word after an `@` belongs to the model, as a version does on Vertex.
const EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];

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
        prices: agent.prices,
        limits: settings.limits.clone(),
        belongings: presets::of(&agent).map(|preset| &preset.belongings),
        state: agent.state,
    }))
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

/// The name of the agent for a role: the configured one, or else the first that this machine has.
pub fn choose(role: Role, settings: &Settings, generator: Option<&AgentInfo>) -> Result<String, OpenError> {
    let configured = if role == Role::Evaluator { &settings.evaluator } else { &settings.generator };
    if let Some(name) = configured {
        return Ok(name.clone());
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
    // A model that writes can also judge, in a fresh context. A script may know only the one role.
    present.extend(generator.filter(|generator| generator.kind != AgentKind::Command).cloned());
    let avoided =
        generator.filter(|_| role == Role::Evaluator).and_then(|generator| generator.family.as_ref());
    let unrelated = present.iter().find(|agent| avoided.is_none() || agent.family.as_ref() != avoided);
    unrelated.or(present.first()).map(|agent| agent.name.clone()).ok_or_else(|| {
        let otherwise = if role == Role::Evaluator {
            "; or go without a review, with --no-review or `rubrics: []`"
        } else {
            ""
        };
        OpenError::new(
            format!("found no agent to be the {role}"),
            format!(
                "install Claude Code or Codex, set OPENAI_API_KEY or OPENAI_BASE_URL, \
                 or name an agent from your config with --{role}{otherwise}"
            ),
        )
    })
}

/// What the agent's program answers to `--version`, if it is one that we know.
pub fn version(
    name: &str,
    settings: &Settings,
    cancel: &Cancel,
) -> Result<Option<(&'static Preset, String)>, OpenError> {
    let agent = look_up(name, settings)?;
    let Some(preset) = presets::of(&agent) else { return Ok(None) };
    Ok(Some((preset, program(name, &agent)?.version(preset, cancel))))
}

fn look_up(name: &str, settings: &Settings) -> Result<AgentSettings, OpenError> {
    if let Some((rest, effort)) = name.rsplit_once('@')
        && EFFORTS.contains(&effort)
        && !settings.agents.contains_key(name)
    {
        return Ok(AgentSettings { effort: Some(effort.to_owned()), ..look_up(rest, settings)? });
    }
    let (base, model) = match name.split_once(':') {
        Some((base, model)) if !settings.agents.contains_key(name) => (base, Some(model.trim())),
        _ => (name, None),
    };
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

fn program(name: &str, agent: &AgentSettings) -> Result<Program, OpenError> {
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
            None => format!("install it, make it executable, or mend `command` under [agents.{name}]"),
        };
        OpenError::new(format!("the agent `{name}` cannot start: {first} {problem}"), hint)
    })?;
    Ok(Program { path, args: args.to_vec(), env: agent.env.clone(), key_variable: agent.api_key_env.clone() })
}

fn info(name: &str, agent: &AgentSettings) -> AgentInfo {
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

/// The maker of a model, where its name tells.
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
