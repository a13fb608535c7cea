//! What a site's processes can write and read.

mod denial;
pub(crate) mod dotnet;
mod home;
pub(crate) mod java;
#[cfg(target_os = "linux")]
mod kernel;
mod own;
mod places;
mod python;
mod seed;
mod seeding;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::settings::{self, SandboxMode};

pub(crate) use self::seed::seed_caches;
pub use self::{
    denial::{Denial, NOTE, complains},
    home::{Home, UserHome},
    own::OwnSandbox,
};
use crate::{
    error::{HostError, Result},
    process::find_program,
};

/// The paths of a sandbox. All else can be read, and not written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// These can be read too, even within a hidden folder.
    pub writable: Vec<PathBuf>,
    /// Exceptions to `hidden`.
    pub readable: Vec<PathBuf>,
    /// The names of files in these can be listed, but no file can be read.
    pub hidden: Vec<PathBuf>,
    /// Folders to read, all but what is hidden, even where the folder above them cannot be listed.
    #[serde(default)]
    pub needed: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub enum Confinement {
    #[default]
    None,
    Landlock(Box<Policy>, Home),
    /// A program and its arguments, which run the command that follows them.
    Wrapper(Vec<OsString>),
}

impl Confinement {
    pub fn allow_writing(&mut self, path: impl Into<PathBuf>) {
        if let Self::Landlock(policy, _) = self {
            policy.writable.push(path.into());
        }
    }

    /// For a folder that was given as writable.
    pub fn make_read_only(&mut self, folder: &Path) {
        if let Self::Landlock(policy, _) = self {
            policy.writable.retain(|path| path != folder);
            policy.readable.push(folder.to_owned());
        }
    }

    pub(crate) fn policy(&self) -> Option<&Policy> {
        match self {
            Self::Landlock(policy, _) => Some(policy),
            Self::None | Self::Wrapper(_) => None,
        }
    }
}

/// What the settings come to on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Off,
    Unavailable,
    /// Before Linux 6.2, it does not stop a file from being truncated.
    Landlock {
        stops_truncation: bool,
    },
    Wrapper,
}

impl Enforcement {
    /// Fails when a sandbox is required and there is none.
    pub fn of(settings: &settings::Sandbox) -> Result<Self> {
        let enforcement = Self::given(settings, landlock_support())?;
        if enforcement == Self::Wrapper
            && find_program(&settings.wrapper[0], std::env::var_os("PATH").as_deref()).is_none()
        {
            let message =
                format!("the sandbox's wrapper {} is missing or not executable", settings.wrapper[0]);
            return Err(HostError::refused(
                message,
                "install it, or give its full path in `wrapper` under [sandbox]",
            ));
        }
        Ok(enforcement)
    }

    fn given(settings: &settings::Sandbox, landlock: Option<Self>) -> Result<Self> {
        match (settings.mode, landlock) {
            (SandboxMode::Off, _) => Ok(Self::Off),
            _ if !settings.wrapper.is_empty() => Ok(Self::Wrapper),
            (_, Some(landlock)) => Ok(landlock),
            (SandboxMode::Auto, None) => Ok(Self::Unavailable),
            (SandboxMode::Required, None) => Err(HostError::refused(
                "a sandbox is required, and this machine has no Landlock",
                "use Linux 5.19 or later with Landlock enabled, or set `wrapper` under [sandbox]",
            )),
        }
    }

    /// One line for a report.
    pub fn describe(&self, settings: &settings::Sandbox) -> String {
        let mut text = match self {
            Self::Off => return "off: agents and checks can read and write all that you can".into(),
            Self::Unavailable if !crate::namespaces::can_start_sandboxes() => {
                return "none, as this machine has no Landlock and allows no namespaces for an agent's own: agents and \
                        checks can read and write all that you can"
                    .into();
            }
            Self::Unavailable => {
                let has = |program| find_program(program, std::env::var_os("PATH").as_deref()).is_some();
                let confined = if cfg!(target_os = "macos") || (has("bwrap") && has("socat")) {
                    "Claude Code and Codex confine their commands with their own sandboxes"
                } else {
                    "Codex confines its commands with its own sandbox (Claude Code's needs bubblewrap and socat)"
                };
                return format!(
                    "none of ours, as this machine has no Landlock. {confined}, to write only in the worktree and in \
                     temporary and cache folders. Other agents, set-up and checks can read and write all that you can"
                );
            }
            Self::Wrapper => {
                return format!("the wrapper {}, with whatever it enforces", settings.wrapper[0]);
            }
            Self::Landlock { stops_truncation } => format!(
                "Landlock: writes only to own folders{}, credential stores and run records unreadable, network open",
                if !stops_truncation { " (files elsewhere can still be truncated)" } else { "" }
            ),
        };
        for (what, list) in [("also writable", &settings.write), ("also readable", &settings.read)] {
            if !list.is_empty() {
                text += &format!("; {what}: {}", list.join(", "));
            }
        }
        text
    }
}

/// The word `{worktree}` or `{temp}` in a wrapper stands for that folder of the site.
pub(crate) fn wrapper(words: &[String], worktree: &Path, temp: &Path) -> Confinement {
    let fill = |word: &String| {
        word.replace("{worktree}", &worktree.to_string_lossy())
            .replace("{temp}", &temp.to_string_lossy())
            .into()
    };
    Confinement::Wrapper(words.iter().map(fill).collect())
}

#[cfg(target_os = "linux")]
use self::kernel::{landlock_support, restrict_this_thread};

#[cfg(not(target_os = "linux"))]
fn landlock_support() -> Option<Enforcement> {
    None
}

#[cfg(not(target_os = "linux"))]
fn restrict_this_thread(_: &Policy) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Starts a process under `policy`. Landlock binds one thread and what it starts, so the caller stays free.
pub(crate) fn spawn(command: &mut Command, policy: Option<&Policy>) -> io::Result<Child> {
    let Some(policy) = policy else { return command.spawn() };
    std::thread::scope(|scope| {
        let confined = scope.spawn(|| restrict_this_thread(policy).and_then(|()| command.spawn()));
        confined.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// With links resolved as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let real =
        path.ancestors().find_map(|known| Some((known.canonicalize().ok()?, path.strip_prefix(known).ok()?)));
    real.map_or_else(|| path.to_owned(), |(real, rest)| real.join(rest).components().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn required_refuses_a_machine_without_a_sandbox() {
        let mut settings = settings::Sandbox::default();
        assert_eq!(Enforcement::given(&settings, None).unwrap(), Enforcement::Unavailable);
        settings.mode = SandboxMode::Required;
        assert!(Enforcement::given(&settings, None).unwrap_err().to_string().contains("required"));
        settings.wrapper = vec!["bwrap".into()];
        assert_eq!(Enforcement::given(&settings, None).unwrap(), Enforcement::Wrapper);
    }
}
