//! The one module that speaks to git.
//!
//! It calls the `git` program. libgit2 cannot open reftable or SHA-256 repositories, drops the files outside
//! a sparse checkout, and ignores the filters on which LFS rests.

mod blobs;
mod combine;
mod exchange;
mod git_dir;
mod landing;
mod latest;
mod notes;
mod own_refs;
mod remotes;
mod repo;
mod staging;
mod stale_locks;
mod submodules;
mod trees;
mod version;
mod worktree;

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use vouchsafe_core::id::Oid;
pub use vouchsafe_core::tree::{Change, Entry, Listing, Mode};

pub use self::{
    blobs::{Blob, Blobs},
    combine::Combined,
    exchange::{Exchange, Files},
    notes::NOTES_REF,
    repo::Repo,
    staging::is_tool_cache,
    version::version,
    worktree::Worktree,
};
use crate::{
    error::{HostError, Result},
    process::{self, Captured, Spec},
};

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
struct Git(Spec);

impl Git {
    fn at(folder: &Path) -> Self {
        let env = std::env::vars_os()
            .filter(|(name, _)| !LOCATING_VARIABLES.iter().any(|known| name == known))
            .collect();
        Self(Spec { folder: folder.to_owned(), env, ..Spec::default() })
            .with("LC_ALL", "C")
            .with("GIT_OPTIONAL_LOCKS", "0")
            .with("GIT_TERMINAL_PROMPT", "0")
            .with("GIT_NO_REPLACE_OBJECTS", "1")
            .with("GIT_LITERAL_PATHSPECS", "1")
    }

    fn with(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self(self.0.with_var(name, value.as_ref()))
    }

    fn spec(&self, args: &[impl AsRef<OsStr>]) -> Spec {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsStr::new);
        // By its path, git starts without a copy of this process and without a search.
        static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
            process::find_program("git", std::env::var_os("PATH").as_deref()).unwrap_or("git".into())
        });
        self.0.running(&*PROGRAM, settings.chain(args.iter().map(AsRef::as_ref)))
    }

    fn attempt(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Captured> {
        process::capture(&self.spec(args), input).map_err(|error| match self.0.folder.is_dir() {
            true => HostError::refused(format!("cannot start git: {error}"), version::how_to_install()),
            false => HostError::Io { action: "enter", path: self.0.folder.clone(), cause: error },
        })
    }

    fn feed(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let captured = self.attempt(args, input)?;
        if captured.code == 0 {
            return Ok(captured.stdout);
        }
        let words: Vec<_> = args.iter().take(4).map(|arg| arg.as_ref().to_string_lossy()).collect();
        Err(HostError::Git { command: words.join(" "), stderr: captured.stderr })
    }

    fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(args, b"")
    }

    fn oid(&self, args: &[impl AsRef<OsStr>]) -> Result<Oid> {
        self.run(args).map(|output| Oid::new(text(&output)))
    }

    /// For questions that git answers "no" by failing.
    fn ask(&self, args: &[impl AsRef<OsStr>]) -> Result<Option<String>> {
        self.attempt(args, b"").map(|captured| (captured.code == 0).then(|| text(&captured.stdout)))
    }

    fn paths(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.run(args)?).map(path).collect())
    }
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

/// The parts of `-z` output.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn nul_terminated<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}
