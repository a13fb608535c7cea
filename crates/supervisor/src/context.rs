//! A context says where a command was started, and where its runs are kept.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::handover::Handover;
use vouchsafe_formats::text;
use vouchsafe_host::{
    cancel::Cancel,
    error::HostError,
    git::Repo,
    store::{QueueFolder, Request, RunFolder, Store},
};

use crate::failure::{Failure, Result};

#[derive(Clone)]
pub struct Context {
    pub folder: PathBuf,
    pub store: Store,
    pub user_config: Option<PathBuf>,
    /// Receives what the user should know, but that does not stop the command.
    pub warnings: Arc<dyn Fn(Warning) + Send + Sync>,
    pub fleet: &'static dyn FleetLink,
}

pub struct Warning {
    pub message: String,
    pub hint: Option<String>,
}

/// Reaches the runs that a fleet holds. The fleet is built on this crate, so the binary connects the two.
pub trait FleetLink: Sync {
    /// Fetches the latest state of the fleet that this checkout follows, if there is one.
    fn catch_up(&self, context: &Context);

    /// Looks for a fleet that this checkout does not follow yet, and returns whether it found one.
    fn discover(&self, context: &Context) -> bool;

    fn tell_run(&self, context: &Context, run: &RunFolder, request: Request) -> Result<()>;

    fn tell_queue(&self, context: &Context, queue: &QueueFolder, request: &Request) -> Result<()>;

    /// Takes over a run that a fleet has ended, so that it can go on here. Returns `None` for any other run.
    fn take_over(
        &self,
        context: &Context,
        run: &RunFolder,
        generator: Option<&str>,
        config: Option<&Path>,
    ) -> Result<Option<Handover>>;
}

impl Context {
    pub fn warn(&self, message: impl Into<String>, hint: Option<String>) {
        (self.warnings)(Warning { message: message.into(), hint });
    }

    /// An id that this machine does not know may be a fleet's.
    pub(crate) fn find_here_or_in_fleet<T>(&self, find: impl Fn() -> Result<T, HostError>) -> Result<T> {
        match find() {
            Err(_) if self.fleet.discover(self) => Ok(find()?),
            found => Ok(found?),
        }
    }

    pub fn repo(&self) -> Result<Repo> {
        let repo = Repo::discover(&self.folder)?;
        // Commands that only read must still work when the store cannot be written.
        if let Err(error) = self.store.follow_moves(&repo) {
            tracing::debug!(%error, "cannot look for runs from before a move");
        }
        Ok(repo)
    }

    /// Returns the repository's root, or outside one the current folder.
    pub fn project_root(&self) -> PathBuf {
        self.repo().map_or_else(|_| self.folder.clone(), |repo| repo.root().to_owned())
    }

    /// Returns this repository's runs, or outside one all runs, oldest first. Some may have been removed.
    pub fn runs(&self) -> Result<Vec<RunFolder>> {
        let ids = match self.repo() {
            Ok(repo) => self.store.runs_of(&repo)?,
            Err(_) => self.store.all_runs(),
        };
        Ok(ids.iter().map(|id| self.store.run(id)).collect())
    }

    /// An agent that could start runs would escape the budget of its own. This keeps an honest one from trying;
    /// it is no defence against one that hides where it is.
    pub fn refuse_inside_run(&self) -> Result<()> {
        // MCP clients start servers with few variables, so the folder counts too.
        let is_work_folder = |folder: &Path| folder.join(".private/generator").is_dir();
        if std::env::var_os("VOUCHSAFE_ROLE").is_none()
            && !self.folder.ancestors().skip(1).any(is_work_folder)
        {
            return Ok(());
        }
        let message = "a run cannot be started from inside a run, as it would escape that run's budget";
        Err(Failure::input(message, "do the work in this turn, or give up with `BLOCKED: reason`"))
    }

    /// From now on, Ctrl-C asks the work to end instead of killing us.
    pub fn cancel_on_signals(&self) -> Result<Cancel> {
        Cancel::on_signals().map_err(|error| Failure::fault(format!("cannot handle signals: {error}")))
    }

    /// Returns `path` from the root of `repo` if it lies inside, or else as an absolute path.
    pub fn name_in(&self, repo: &Repo, path: &Path) -> String {
        let path = self.folder.join(path);
        let real_folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let real = real_folder.zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name));
        real.strip_prefix(repo.root()).unwrap_or(&real).to_string_lossy().into_owned()
    }
}

/// Reads a user's text file, however it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(text::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        Failure::input(
            format!("cannot read {}: {error}", path.display()),
            "check the path and its permissions",
        )
    })?;
    text::decode(&bytes).map_err(|error| Failure::in_file(path, "", error))
}
