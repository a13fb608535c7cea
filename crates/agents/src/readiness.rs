//! Finds out, before any paid work, whether an agent can work and which login would pay.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

use vouchsafe_core::{
    command::Exit,
    settings::{AgentKind, AgentSettings, Settings},
    text::one_line,
    turn::Role,
};
use vouchsafe_host::{
    cancel::Cancel,
    process::{self, Spec},
    sandbox::Enforcement,
    secrets::Secrets,
};

use crate::{
    OpenError,
    catalog::{known_program, look_up, open},
    login::{
        account::{Account, Payer},
        renewal::NotRenewed,
    },
    presets::{KnownProgram, Preset},
};

/// A program that takes longer is given the benefit of the doubt.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// A queue asks once for each task, and a worker must notice when the user has logged in.
const ANSWER_LIFE: Duration = Duration::from_secs(30);

/// What is known of an agent that can work.
#[derive(Default)]
pub struct Readiness {
    /// The login that pays, such as "your Claude subscription (max)". A script has none.
    pub login: Option<String>,
    /// It is set if the agent runs a program that we know.
    pub version: Option<Version>,
}

pub struct Version {
    pub preset: &'static Preset,
    /// The version in what the program printed, or all that it printed if there is none.
    pub number: Result<String, String>,
}

impl Version {
    pub fn is_older_than(&self, other: &str) -> bool {
        self.number.as_deref().is_ok_and(|own| version_numbers(own) < version_numbers(other))
    }
}

/// Fails only on evidence that the agent cannot work. The only request that it may cause renews an expired login.
pub fn check(role: Role, name: &str, settings: &Settings, cancel: &Cancel) -> Result<Readiness, OpenError> {
    open(name, settings)?;
    let agent = look_up(name, settings)?;
    let Some(program) = known_program(name, &agent)? else {
        return Ok(Readiness { login: plain_login(&agent), version: None });
    };
    let secrets = Secrets::from_environment(&settings.key_names());
    let refuse = |(problem, hint): (String, String)| {
        let problem = one_line(&secrets.redact(&problem), 400);
        tracing::debug!(name, problem, "the agent cannot work");
        OpenError::new(format!("the agent `{name}` cannot work: {problem}"), hint)
    };
    let version = version(&program, role, cancel).map_err(refuse)?;
    let has_private_home = matches!(Enforcement::of(&settings.sandbox), Ok(Enforcement::Landlock { .. }));
    let login = login(&program, role, has_private_home, cancel).map_err(refuse)?;
    Ok(Readiness { login: Some(one_line(&secrets.redact(&login), 200)), version: Some(version) })
}

/// Checks the generator and the stronger one. While a fallback can work, it takes the turns that they cannot.
pub fn check_generators(name: &str, settings: &Settings, cancel: &Cancel) -> Result<(), OpenError> {
    let check = |name: &str| check(Role::Generator, name, settings, cancel).map(drop);
    let mut names = [name].into_iter().chain(settings.stronger_generator.as_deref());
    match names.try_for_each(check) {
        Err(_) if settings.fallback_generator.as_deref().is_some_and(|name| check(name).is_ok()) => Ok(()),
        result => result,
    }
}

fn plain_login(agent: &AgentSettings) -> Option<String> {
    match (agent.kind, &agent.api_key_env) {
        (_, Some(variable)) => Some(format!("the API key in {variable}")),
        (AgentKind::Command, None) => None,
        (AgentKind::Openai, None) => Some("none, as its server is sent no key".into()),
        (_, None) => Some(OWN_LOGIN.into()),
    }
}

const OWN_LOGIN: &str = "whichever its program is set up with";

/// What is wrong, and what the user can do about it.
type Problem = (String, String);

fn version(program: &KnownProgram, role: Role, cancel: &Cancel) -> Result<Version, Problem> {
    let preset = program.preset;
    let update = format!("`npm install -g {}` brings the latest", preset.package);
    let (exit, output) = ask(&program.spec, &["--version"], cancel);
    if program.has_usual_name() && matches!(exit, Exit::Code(1..) | Exit::NotStarted(_)) {
        return Err((format!("`{} --version` fails: {output}", preset.name), update));
    }
    let number = output.split_whitespace().find(|word| version_numbers(word).len() >= 2);
    let version = Version { preset, number: number.map(str::to_owned).ok_or_else(|| one_line(&output, 200)) };
    let oldest = if role == Role::Generator { preset.oldest_generator } else { preset.oldest_reviewer };
    match (&version.number, oldest) {
        (Ok(number), Some(oldest)) if version.is_older_than(oldest) => {
            Err((format!("{} {number} is older than {oldest}, which the {role} needs", preset.name), update))
        }
        _ => Ok(version),
    }
}

fn login(
    program: &KnownProgram,
    role: Role,
    has_private_home: bool,
    cancel: &Cancel,
) -> Result<String, Problem> {
    let mut account = program.account(role);
    if is_refused(&account, cancel) {
        let hint = format!("run `{}` and log in again", program.preset.name);
        return Err(("its login has expired, and the provider refuses to renew it".into(), hint));
    }
    match std::mem::take(&mut account.payer) {
        Payer::Known(payer) => Ok(match account.withheld.filter(|key| program.spec.var(key).is_some()) {
            Some(key) => format!("{payer}, not the exported {key}"),
            None => payer,
        }),
        Payer::Unknown => Ok(OWN_LOGIN.into()),
        // A script around the program may supply what is missing.
        _ if !program.has_usual_name() => Ok(OWN_LOGIN.into()),
        Payer::Missing(problem, hint) => Err((problem, hint)),
        Payer::Ask(status) if (status.says_logged_out)(&ask(&program.spec, status.args, cancel).1) => {
            Err(("it is not logged in".into(), status.how_to_log_in.into()))
        }
        Payer::Ask(_) => match account.needs_own_home.filter(|_| has_private_home) {
            Some(hint) => Err(("its login cannot be found from within the sandbox".into(), hint.into())),
            None => Ok(OWN_LOGIN.into()),
        },
    }
}

/// A renewal that fails for another reason may pass, and a turn has the patience for that.
fn is_refused(account: &Account, cancel: &Cancel) -> bool {
    let Some(renewal) = account.renewal() else { return false };
    renewal.store.read().is_some_and(|saved| saved.has_expired(jiff::Timestamp::now()))
        && matches!(renewal.if_due(cancel), Err(NotRenewed::LoggedOut))
}

/// Runs the program in an empty folder, or returns what it answered a moment ago.
fn ask(program: &Spec, args: &[&str], cancel: &Cancel) -> (Exit, String) {
    type Answers = HashMap<String, (Instant, (Exit, String))>;
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    let mut spec = program.clone();
    spec.args.extend(args.iter().map(Into::into));
    let key = format!("{spec:?}");
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, answer)) = answers.get(&key).filter(|(at, _)| at.elapsed() < ANSWER_LIFE) {
        return answer.clone();
    }
    let folder = tempfile::tempdir();
    if let Ok(folder) = &folder {
        spec.folder = folder.path().to_owned();
    }
    let answer = process::gather(&spec, ANSWER_TIMEOUT, cancel);
    if answer.0 != Exit::Cancelled {
        answers.insert(key, (Instant::now(), answer.clone()));
    }
    answer
}

/// Returns the numbers of a version: `v2.1.169-beta` has 2, 1 and 169.
fn version_numbers(word: &str) -> Vec<u32> {
    let release = word.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
    release.split('.').map_while(|part| part.parse().ok()).collect()
}
