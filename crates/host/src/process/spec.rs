//! What to start, and where to find it.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::{
    sandbox::{Confinement, OwnSandbox},
    secrets::is_secret_name,
};

pub type Env = BTreeMap<OsString, OsString>;

/// A process to start. It inherits nothing: `env` is its whole environment.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub folder: PathBuf,
    pub env: Env,
    pub confinement: Confinement,
    /// For an agent, the secret variables in `env` that it may keep beside its provider's keys.
    pub pass_env: Vec<String>,
    /// For an agent that has a sandbox of its own, what that should allow. It is set when nothing else confines it.
    pub own_sandbox: Option<OwnSandbox>,
}

impl Spec {
    /// Another program, in the same folder and surroundings.
    pub fn running<T: AsRef<OsStr>>(
        &self,
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = T>,
    ) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        Self { program: program.as_ref().to_owned(), args, ..self.clone() }
    }

    pub fn with_var(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The command line for the debug log. A long argument may be a prompt, and is left out whole, since a secret
    /// that is cut in two cannot be masked. So is the value of an option such as `--api-key`.
    pub(super) fn summary(&self) -> String {
        const LONGEST: usize = 500;
        let (mut shown, mut follows_secret_flag) = (Vec::new(), false);
        for word in [&self.program].into_iter().chain(&self.args).map(|word| word.to_string_lossy()) {
            let (name, value) = word.split_once('=').unwrap_or((&word, ""));
            let is_secret = !name.contains(' ') && is_secret_name(name);
            shown.push(if follows_secret_flag || word.len() > LONGEST {
                "…".to_owned()
            } else if is_secret && !value.is_empty() {
                format!("{name}=…")
            } else {
                word.to_string()
            });
            follows_secret_flag = is_secret && value.is_empty() && name.starts_with('-');
        }
        shown.join(" ")
    }

    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }
}

/// Looks `name` up in `path`, a value of PATH. Relative entries are passed over: they would mean a worktree.
pub fn find_program(name: impl AsRef<OsStr>, path: Option<&OsStr>) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
    };
    let name = Path::new(name.as_ref());
    if name.is_absolute() {
        return Some(name.to_owned()).filter(is_program);
    }
    std::env::split_paths(path?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(is_program)
}
