//! One call of git: its environment, its limits, and its output.

use std::{
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use vouchsafe_core::span::Span;

use crate::{
    clock::Instant,
    error::{GitCause, HostError, Result},
    process::{self, Captured, Dialogue, Limits, Spec, Unanswered},
};

/// The git of Ubuntu 22.04. CI runs tests with it.
pub(super) const OLDEST: (u32, u32) = (2, 34);

/// Variables that would point git at another repository, as they do when we are started from a hook.
pub(crate) const LOCATING_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
];

/// Calls of git in one folder and environment.
#[derive(Clone, Debug)]
pub(super) struct Git(pub Spec, pub Limits);

impl Git {
    pub fn at(folder: &Path) -> Self {
        let env = std::env::vars_os()
            .filter(|(name, _)| !LOCATING_VARIABLES.iter().any(|known| name == known))
            .collect();
        Self(Spec { folder: folder.to_owned(), env, ..Spec::default() }, Limits::default())
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_NO_REPLACE_OBJECTS", "1")
            .with("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Calls in another folder, under the same limits.
    pub fn moved_to(&self, folder: &Path) -> Self {
        Self(Self::at(folder).0, self.1.clone())
    }

    /// For a step that must not be left half done. Only the time limit ends it.
    pub fn uninterrupted(&self) -> Self {
        Self(self.0.clone(), Limits { cancel: None, ..self.1.clone() })
    }

    pub fn with(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self(self.0.with_var(name, value.as_ref()), self.1)
    }

    pub fn spec(&self, args: &[impl AsRef<OsStr>]) -> Spec {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsStr::new);
        // By its path, git starts without a copy of this process and without a search.
        static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
            process::find_program("git", std::env::var_os("PATH").as_deref()).unwrap_or("git".into())
        });
        self.0.running(&*PROGRAM, settings.chain(args.iter().map(AsRef::as_ref)))
    }

    pub fn attempt(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Captured> {
        let began = Instant::now();
        let answer = process::capture(&self.spec(args), input, &self.1);
        tracing::debug!(
            "git {} in {}: {} after {:.0?}",
            summary(args, 12),
            self.0.folder.display(),
            match &answer {
                Ok(Captured { code: 0, .. }) => "exit 0".to_owned(),
                Ok(Captured { code, stderr, .. }) => format!("exit {code} ({stderr})"),
                Err(reason) => reason.to_string(),
            },
            began.elapsed()
        );
        answer.map_err(|reason| match reason {
            Unanswered::Failed(cause) if !self.0.folder.is_dir() => {
                HostError::Io { action: "enter", path: self.0.folder.clone(), cause }
            }
            Unanswered::Failed(cause) if cause.kind() == io::ErrorKind::NotFound => {
                HostError::refused(format!("cannot start git: {cause}"), how_to_install())
            }
            reason => self.unanswered(&summary(args, 4), reason),
        })
    }

    /// Starts a git that answers one request after another.
    pub fn start(&self, args: &[&str]) -> io::Result<Dialogue> {
        tracing::debug!("git {} in {}: started", args.join(" "), self.0.folder.display());
        Dialogue::start(&self.spec(args), &self.1)
    }

    pub fn unanswered(&self, command: &str, reason: Unanswered) -> HostError {
        match reason {
            Unanswered::Failed(cause) => HostError::git(command, cause.to_string()),
            Unanswered::Cancelled => HostError::Cancelled,
            Unanswered::TimedOut => HostError::Git {
                command: command.to_owned(),
                stderr: format!("it did not finish within {}", Span(self.1.timeout)),
                cause: GitCause::TimedOut,
            },
        }
    }

    pub fn feed(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let captured = self.attempt(args, input)?;
        if captured.code == 0 {
            return Ok(captured.stdout);
        }
        Err(HostError::git(summary(args, 4), captured.stderr))
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(args, b"")
    }

    pub fn oid<Id: From<String>>(&self, args: &[impl AsRef<OsStr>]) -> Result<Id> {
        self.run(args).map(|output| Id::from(text(&output)))
    }

    /// For questions that git answers "no" by failing.
    pub fn ask(&self, args: &[impl AsRef<OsStr>]) -> Result<Option<String>> {
        self.attempt(args, b"").map(|captured| (captured.code == 0).then(|| text(&captured.stdout)))
    }

    pub fn paths(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.run(args)?).map(path).collect())
    }
}

pub(super) fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

/// The parts of `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub(super) fn nul_terminated<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

pub(super) fn how_to_install() -> String {
    format!("install git {}.{} or newer and put it on PATH", OLDEST.0, OLDEST.1)
}

/// The first words of a command, which are enough to tell what it was for.
fn summary(args: &[impl AsRef<OsStr>], words: usize) -> String {
    args.iter().take(words).map(|arg| arg.as_ref().to_string_lossy()).collect::<Vec<_>>().join(" ")
}
