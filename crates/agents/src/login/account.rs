//! What we know of the account that pays for an agent.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use vouchsafe_host::process::Spec;

use super::{renewal::Renewal, saved::LoginStore};

/// The prompt of the tiny call that makes a program renew its login.
pub(super) const RENEWAL_PROMPT: &str = "Use no tool, and reply with the one word OK.";

#[derive(Default)]
pub(crate) struct Account {
    pub payer: Payer,
    /// The saved login, of which the agent gets a copy.
    pub store: Option<LoginStore>,
    /// The command that renews the saved login. There is none when something else pays.
    pub renewal: Option<Spec>,
    /// There is none when the saved login has nothing that could be renewed.
    pub redirect: Option<Redirect>,
    /// An exported key that the program would prefer when unattended, although it does not when the user runs it.
    pub withheld: Option<&'static str>,
    pub cloud: Option<Cloud>,
    /// More files that its settings refer to, from the home folder.
    pub linked: Vec<PathBuf>,
    /// A file in the private home folder that must differ from the user's, and its contents.
    pub rewritten: Option<(&'static str, String)>,
    /// What the user can do, if the login is one that the program cannot find from a private home folder.
    pub needs_own_home: Option<&'static str>,
    /// The user's settings that decide which model answers when the agent names none.
    pub default_model: Value,
}

impl Account {
    pub fn renewal(&self) -> Option<Renewal<'_>> {
        Some(Renewal { store: self.store.as_ref()?, command: self.renewal.as_ref()? })
    }
}

#[derive(Default)]
pub(crate) enum Payer {
    /// It completes the sentence "The agent is paid for by …".
    Known(String),
    /// The program has ways to log in that we cannot see.
    #[default]
    Unknown,
    /// We found no login. The program has the last word.
    Ask(StatusCommand),
    /// The problem, and what the user can do about it.
    Missing(String, String),
}

impl Payer {
    pub fn key_in(variable: &str) -> Self {
        Self::Known(format!("the API key in {variable}"))
    }
}

pub(crate) struct StatusCommand {
    pub args: &'static [&'static str],
    pub says_logged_out: fn(&str) -> bool,
    pub how_to_log_in: &'static str,
}

/// A [`Redirect`] must have the last word on these, even where an agent's `env` sets them.
pub(crate) const REDIRECTED_VARIABLES: [&str; 2] = ["CODEX_HOME", "XDG_DATA_HOME"];

/// The variable that makes a program read our copy of its login where there is no private home folder.
#[derive(Clone, Copy)]
pub(crate) struct Redirect {
    pub variable: &'static str,
    /// The folder that it stands for, from the home folder.
    pub folder: &'static str,
    pub moves: Moves,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moves {
    LoginOnly,
    /// The program's settings and sessions move with it.
    WholeProgram,
    /// The variable is a standard one, which other programs read too.
    OtherProgramsToo,
}

/// A cloud whose credentials the sandbox hides from all but the agent that it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
}

impl Cloud {
    pub fn readable(self) -> &'static [&'static str] {
        match self {
            Self::Aws => &[".aws"],
            Self::Google => &[".config/gcloud/application_default_credentials.json"],
            Self::Azure => &[],
        }
    }

    /// The cloud's own library renews its tokens here. If it could not save them, the user would lose them.
    pub fn writable(self) -> &'static [&'static str] {
        match self {
            Self::Aws => &[".aws/sso/cache", ".aws/cli/cache", ".aws/login/cache"],
            Self::Google | Self::Azure => &[],
        }
    }

    pub fn payer(self) -> Payer {
        Payer::Known(String::from(match self {
            Self::Aws => "your AWS account, through Bedrock",
            Self::Google => "your Google Cloud project, through Vertex AI",
            Self::Azure => "your Azure account, through Foundry",
        }))
    }
}

/// Returns the value of a variable, unless it is empty.
pub(super) fn variable<'a>(program: &'a Spec, name: &str) -> Option<&'a str> {
    program.var(name)?.to_str().filter(|value| !value.is_empty())
}

/// Returns the folder that the variable `moved_by` names, or else the usual one in the user's home folder.
pub(super) fn folder(program: &Spec, moved_by: &str, usual: &str) -> PathBuf {
    match variable(program, moved_by) {
        Some(moved) => moved.into(),
        None => variable(program, "HOME")
            .map(PathBuf::from)
            .or_else(env::home_dir)
            .unwrap_or_default()
            .join(usual),
    }
}

/// Returns null for a file that is missing or is no JSON.
pub(super) fn read_json(path: &Path) -> Value {
    let text = vouchsafe_core::encoding::decode(&fs::read(path).unwrap_or_default()).text.to_string();
    serde_json::from_str(&text).unwrap_or_default()
}

/// Returns the program with more arguments.
pub(super) fn with_args<'a>(program: &Spec, args: impl IntoIterator<Item = &'a str>) -> Spec {
    let mut spec = program.clone();
    spec.args.extend(args.into_iter().map(Into::into));
    spec
}
