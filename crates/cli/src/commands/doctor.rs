//! `vouchsafe doctor`

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::Serialize;
use vouchsafe_agents::{Allowance, TurnRequest};
use vouchsafe_core::{
    settings::{AgentKind, Settings},
    text::{code_span, one_line},
    turn::{Role, TurnEnd},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::IoContext,
    files,
    git::{self, Repo},
    process::{Spec, find_program},
    sandbox::Enforcement,
    secrets::Secrets,
    site::confine_alone,
};

use crate::{
    assets, config,
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// Also make one tiny call to the generator and the evaluator, which costs a little
    #[arg(long)]
    call: bool,
    /// Examine this generator
    #[arg(long, value_name = "NAME")]
    generator: Option<String>,
    /// Examine this evaluator
    #[arg(long, value_name = "NAME")]
    evaluator: Option<String>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    /// No run can work until it is put right.
    Problem,
}

#[derive(Serialize)]
struct Item {
    subject: String,
    status: Health,
    message: String,
    hint: Option<String>,
}

#[derive(Default)]
struct Examination(Vec<Item>);

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let mut found = Examination::default();
    found.add("git", Health::Problem, git::version().map(str::to_owned).map_err(Into::into));
    let repo = context.repo();
    let root = repo.as_ref().ok().map(|repo| repo.root().to_owned());
    found.add("repository", Health::Warning, repo.and_then(|repo| first_commit(&repo)));
    found.add("runs", Health::Problem, store(context));
    match config::load(context, root.as_deref(), args.config.as_deref()) {
        Ok(config) => {
            let mut settings = config.settings;
            settings.generator = args.generator.or(settings.generator);
            settings.evaluator = args.evaluator.or(settings.evaluator);
            found.sandbox(&settings);
            found.project(&settings, root);
            found.agents(context, &settings, args.call)?;
        }
        Err(failure) => found.add("config", Health::Problem, Err(failure)),
    }
    let is_ready = found.0.iter().all(|item| item.status != Health::Problem);
    if args.json {
        terminal::json(&serde_json::json!({"schema_version": 1, "ready": is_ready, "items": found.0}));
    } else {
        found.print();
    }
    Ok(if is_ready { Status::Success } else { Status::Rejected })
}

impl Examination {
    /// `gravity` is what a failure would be.
    fn add(&mut self, subject: &str, gravity: Health, result: Result<String>) {
        let (status, message, hint) = match result {
            Ok(message) => (Health::Ok, message, None),
            Err(failure) => (gravity, failure.message, failure.hint),
        };
        self.0.push(Item { subject: subject.to_owned(), status, message, hint });
    }

    fn sandbox(&mut self, settings: &Settings) {
        let (gravity, result) = match Enforcement::of(&settings.sandbox) {
            Ok(none @ (Enforcement::Off | Enforcement::Unavailable)) => {
                let hint = "on Linux 5.19 or later, leave `mode` at \"auto\"; elsewhere, set `wrapper` under [sandbox]";
                (Health::Warning, Err(Failure::input(none.describe(&settings.sandbox), hint)))
            }
            other => {
                (Health::Problem, other.map(|some| some.describe(&settings.sandbox)).map_err(Into::into))
            }
        };
        self.add("sandbox", gravity, result);
    }

    fn project(&mut self, settings: &Settings, root: Option<PathBuf>) {
        let (Some(root), project) = (root, &settings.project) else { return };
        let checks: Vec<_> = project.checks.iter().map(|command| code_span(command)).collect();
        let none = || {
            Failure::input("none are configured", "run `vouchsafe init`, or give --check with each --task")
        };
        self.add(
            "checks",
            Health::Warning,
            if checks.is_empty() { Err(none()) } else { Ok(checks.join(", ")) },
        );

        // Whatever comes after the first step of set-up may be installed by it.
        let unaided = if project.setup.is_empty() { &project.checks[..] } else { &project.setup[..1] };
        for program in unaided.iter().filter_map(|command| command.split_whitespace().next()) {
            let is_plain = program.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            let is_builtin =
                ["cd", "export", "set", "if", "for", "source", "exec", "command"].contains(&program);
            if is_plain && !is_builtin && find_program(program, std::env::var_os("PATH").as_deref()).is_none()
            {
                let hint = "install it, or add the command that installs it to `setup` under [project]";
                self.add(
                    "checks",
                    Health::Problem,
                    Err(Failure::input(format!("{program} is not on PATH"), hint)),
                );
            }
        }
        for path in project.copy.iter().filter(|path| !root.join(path).exists()) {
            let hint = "create it, or take it out of `copy` under [project]";
            self.add("copy", Health::Warning, Err(Failure::input(format!("{path} is missing"), hint)));
        }
    }

    fn agents(&mut self, context: &Context, settings: &Settings, call: bool) -> Result<()> {
        let cancel = context.cancel_on_signals()?;
        let (mut generator, mut examined) = (None, Vec::new());
        for role in [Role::Generator, Role::Evaluator] {
            let chosen = vouchsafe_agents::choose(role, settings, generator.as_ref());
            let agent = match chosen.and_then(|name| vouchsafe_agents::open_as(role, &name, settings)) {
                Ok(agent) => agent.info().clone(),
                Err(error) => {
                    let is_optional = role == Role::Evaluator && settings.evaluator.is_none();
                    let gravity = if is_optional { Health::Warning } else { Health::Problem };
                    self.add(&role.to_string(), gravity, Err(error.into()));
                    continue;
                }
            };
            let is_new = !examined.contains(&agent.name);
            self.add(&role.to_string(), Health::Warning, version(&agent.name, settings, &cancel));
            // A script may do its work whatever it is asked.
            if call && is_new && agent.kind != AgentKind::Command {
                self.add("call", Health::Problem, tiny_call(context, &agent.name, settings, &cancel));
            }
            examined.push(agent.name.clone());
            generator = Some(agent);
        }
        Ok(cancel.check()?)
    }

    fn print(&self) {
        for item in &self.0 {
            let mark = match item.status {
                Health::Ok => "ok",
                Health::Warning => "warning",
                Health::Problem => "PROBLEM",
            };
            terminal::out(&format!("{mark:8} {:11} {}", item.subject, item.message));
            item.hint.iter().for_each(|hint| terminal::out(&format!("{:21}{hint}", "")));
        }
    }
}

/// The first dotted number in a program's `--version`.
fn version_in(text: &str) -> Option<(&str, (u32, u32))> {
    text.split_whitespace().find_map(|word| {
        let mut parts = word.trim_start_matches('v').split('.').map(str::parse);
        Some((word, (parts.next()?.ok()?, parts.next()?.ok()?)))
    })
}

fn first_commit(repo: &Repo) -> Result<String> {
    let root = repo.root().display().to_string();
    match repo.resolve("HEAD")? {
        Some(_) => Ok(root),
        None => {
            Err(Failure::input(format!("{root} has no commit"), "a run starts from one: commit your files"))
        }
    }
}

fn store(context: &Context) -> Result<String> {
    let home = context.store.home();
    let existing = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    match tempfile::tempfile_in(existing) {
        Ok(_) => Ok(format!("kept in {}", home.display())),
        Err(error) => Err(Failure::input(
            format!("cannot write in {}: {error}", existing.display()),
            "set VOUCHSAFE_HOME to a folder of your own",
        )),
    }
}

fn version(name: &str, settings: &Settings, cancel: &Cancel) -> Result<String> {
    let Some((preset, said)) = vouchsafe_agents::version(name, settings, cancel)? else {
        return Ok(name.to_owned());
    };
    let update = format!("`npm install -g {}` brings the latest", preset.package);
    match (version_in(&said), version_in(preset.tested)) {
        (Some((word, own)), Some((_, tested))) if own < tested => Err(Failure::input(
            format!("{name} {word} is older than {}, with which vouchsafe is tested", preset.tested),
            update,
        )),
        (Some((word, _)), _) => Ok(format!("{name} {word} (tested with {})", preset.tested)),
        (None, _) => {
            Err(Failure::input(format!("{name} tells no version: {}", one_line(&said, 200)), update))
        }
    }
}

/// In an empty folder and in the sandbox, as the role that can change nothing.
fn tiny_call(context: &Context, name: &str, settings: &Settings, cancel: &Cancel) -> Result<String> {
    let mut settings = settings.clone();
    settings.limits.retries = 0;
    settings.limits.max_wait.0 = Duration::ZERO;
    let folder = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
    let (work, scratch) = (folder.path().join("work"), folder.path().join("scratch"));
    files::create_private(&work)?;
    let bare = Spec { folder: work.clone(), env: std::env::vars_os().collect(), ..Spec::default() }
        .with_var("PWD", &work);
    let (assets, secrets) = (assets::load(None)?, Arc::new(Secrets::from_environment(&settings.key_names())));
    let request = TurnRequest {
        role: Role::Planner,
        cycle: 1,
        prompt: assets.get("prompts/agent/ping.md").unwrap_or_default(),
        resume: None,
        surroundings: &confine_alone(bare, &settings.sandbox, &context.store, &work, &scratch)?,
        scratch: scratch.join("tmp"),
        sessions: folder.path().join("sessions"),
        log: folder.path().join("log"),
        secrets: secrets.clone(),
        assets: &assets,
        timeout: CALL_TIMEOUT,
        idle_timeout: CALL_TIMEOUT,
        allowance: Allowance::default(),
        cancel,
        images: &[],
        rows: &[],
        reply_schema: None,
    };
    let turn = vouchsafe_agents::open(name, &settings)?.take_turn(&request, &mut |_| {});
    let model = turn.observed_model.map_or_else(String::new, |model| format!(" as {model}"));
    let (why, cure) = match turn.end {
        TurnEnd::Completed => return Ok(format!("{name} answered{model} ({})", turn.usage)),
        TurnEnd::Fault { fault } => (fault.detail, fault.hint),
        TurnEnd::Errored { detail } => (detail, None),
        _ => ("it did not finish its answer".to_owned(), None),
    };
    let hint = cure.unwrap_or_else(|| "run the agent by hand to see that it works".to_owned());
    Err(Failure::input(format!("{name}: {}", secrets.redact(&why)), hint))
}
