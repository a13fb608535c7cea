//! `vouchsafe doctor`

use std::{path::PathBuf, sync::Arc};

use serde::Serialize;
use vouchsafe_agents::{Ping, Readiness};
use vouchsafe_core::{
    settings::{AgentKind, Settings},
    text::code_span,
    turn::{AgentInfo, Role, TurnEnd},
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
    /// No run can work until it is fixed.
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
    /// `severity` is the status that a failure gets.
    fn add(&mut self, subject: &str, severity: Health, result: Result<String>) {
        let (status, message, hint) = match result {
            Ok(message) => (Health::Ok, message, None),
            Err(failure) => (severity, failure.message, failure.hint),
        };
        self.0.push(Item { subject: subject.to_owned(), status, message, hint });
    }

    fn sandbox(&mut self, settings: &Settings) {
        let (severity, result) = match Enforcement::of(&settings.sandbox) {
            Ok(none @ (Enforcement::Off | Enforcement::Unavailable)) => {
                let hint = "on Linux 5.19 or later, leave `mode` at \"auto\"; elsewhere, set `wrapper` under [sandbox]";
                (Health::Warning, Err(Failure::input(none.describe(&settings.sandbox), hint)))
            }
            other => {
                (Health::Problem, other.map(|some| some.describe(&settings.sandbox)).map_err(Into::into))
            }
        };
        self.add("sandbox", severity, result);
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
        let generator = self.chosen_agent(Role::Generator, settings, None, &cancel);
        let evaluator = self.chosen_agent(Role::Evaluator, settings, generator.as_ref(), &cancel);
        let stand_ins =
            [("stronger", &settings.stronger_generator), ("fallback", &settings.fallback_generator)];
        for (subject, name) in stand_ins {
            if let Some(name) = name {
                self.agent(subject, Health::Warning, Role::Generator, name, settings, &cancel);
            }
        }
        // A script may do its work whatever it is asked.
        let mut called: Vec<_> = generator.into_iter().chain(evaluator).collect();
        called.retain(|agent| call && agent.kind != AgentKind::Command);
        called.dedup();
        for agent in called {
            self.add("call", Health::Problem, tiny_call(context, &agent.name, settings, &cancel));
        }
        Ok(cancel.check()?)
    }

    /// Examines the candidates for a role in turn, and returns the first that can work.
    fn chosen_agent(
        &mut self,
        role: Role,
        settings: &Settings,
        generator: Option<&AgentInfo>,
        cancel: &Cancel,
    ) -> Option<AgentInfo> {
        let (subject, candidates) =
            (role.to_string(), vouchsafe_agents::candidates(role, settings, generator));
        let is_optional = role == Role::Evaluator && settings.evaluator.is_none();
        let severity = |is_last| if is_last && !is_optional { Health::Problem } else { Health::Warning };
        if candidates.is_empty() {
            self.add(&subject, severity(true), Err(vouchsafe_agents::no_agent(role, true).into()));
        }
        candidates.iter().find_map(|name| {
            self.agent(&subject, severity(candidates.last() == Some(name)), role, name, settings, cancel)
        })
    }

    fn agent(
        &mut self,
        subject: &str,
        severity: Health,
        role: Role,
        name: &str,
        settings: &Settings,
        cancel: &Cancel,
    ) -> Option<AgentInfo> {
        let examined = vouchsafe_agents::open_as(role, name, settings)
            .and_then(|agent| Ok((agent, vouchsafe_agents::check(role, name, settings, cancel)?)));
        let (agent, readiness) = match examined {
            Ok(examined) => examined,
            Err(error) => {
                self.add(subject, severity, Err(error.into()));
                return None;
            }
        };
        self.add(subject, Health::Warning, version(name, &readiness));
        let login = readiness.login.map(|login| format!("{name}: {login}"));
        if let Some(login) = login.filter(|login| self.0.iter().all(|item| item.message != *login)) {
            self.add("login", Health::Warning, Ok(login));
        }
        Some(agent.info().clone())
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

fn version(name: &str, readiness: &Readiness) -> Result<String> {
    let Some(version) = &readiness.version else { return Ok(name.to_owned()) };
    let (tested, package) = (version.preset.tested, version.preset.package);
    let problem = match &version.number {
        Ok(number) if version.is_older_than(tested) => {
            format!("{name} {number} is older than {tested}, with which vouchsafe is tested")
        }
        Ok(number) => return Ok(format!("{name} {number} (tested with {tested})")),
        Err(output) => format!("{name} tells no version: {output}"),
    };
    Err(Failure::input(problem, format!("`npm install -g {package}` brings the latest")))
}

/// The call is made in an empty folder, within the sandbox.
fn tiny_call(context: &Context, name: &str, settings: &Settings, cancel: &Cancel) -> Result<String> {
    let folder = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
    let (work, scratch) = (folder.path().join("work"), folder.path().join("scratch"));
    files::create_private(&work)?;
    let bare = Spec { folder: work.clone(), env: std::env::vars_os().collect(), ..Spec::default() }
        .with_var("PWD", &work);
    let (assets, secrets) = (assets::load(None)?, Arc::new(Secrets::from_environment(&settings.key_names())));
    let ping = Ping {
        settings,
        assets: &assets,
        secrets: secrets.clone(),
        surroundings: &confine_alone(bare, &settings.sandbox, &context.store, &work, &scratch)?,
        scratch: &scratch.join("tmp"),
        logs: folder.path(),
        cancel,
    };
    let turn = ping.send(name)?;
    let model = turn.observed_model.map_or_else(String::new, |model| format!(" as {model}"));
    let (why, hint) = match turn.end {
        TurnEnd::Completed => return Ok(format!("{name} answered{model} ({})", turn.usage)),
        TurnEnd::Fault { fault } => (fault.detail, fault.hint),
        TurnEnd::Errored { detail } => (detail, None),
        _ => ("it did not finish its answer".to_owned(), None),
    };
    let hint = hint.unwrap_or_else(|| "run the agent by hand to see that it works".to_owned());
    Err(Failure::input(format!("{name}: {}", secrets.redact(&why)), hint))
}
