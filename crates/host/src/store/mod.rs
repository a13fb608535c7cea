//! Where runs live, outside every repository.
//!
//! ```text
//! runs/<run>/            journal.jsonl, bar.json, report.md, logs/
//! queues/<queue>/        journal.jsonl, orders/, output.log, digest.html
//! work/<run>/            the worktrees, and our git directories for them; see `Store::at_default`
//! repositories/<key>/    which runs a repository has, and the latest of each contract
//! caches/<key>/<role>/   the package caches of sandboxed sites
//! locks/                 slots, ports, pools and exclusive resources
//! ```

mod chain;
mod inbox;
mod journal;
mod lock;
mod placement;
mod queue_folder;
mod run_folder;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    id::{RunId, short_digest},
    state::RunState,
};

pub use self::{
    inbox::{Inbox, Letter, Request},
    journal::Journal,
    lock::Lock,
    placement::{Placed, Placement},
    queue_folder::{QueueFolder, QueueJournal},
    run_folder::RunFolder,
};
use crate::{
    error::{HostError, IoContext, Result},
    files,
    git::Repo,
};

const WORK: &str = "work";
/// The folder for worktrees in the user's home folder.
const VISIBLE_WORK: &str = "vouchsafe-work";

#[derive(Clone, Debug)]
pub struct Store {
    home: PathBuf,
    /// Where new work folders are made.
    work: PathBuf,
}

impl Store {
    /// Nothing is created until something is stored.
    pub fn at(home: PathBuf) -> Self {
        Self { work: home.join(WORK), home }
    }

    /// A store at the platform's place for state, such as `~/.local/state/vouchsafe`. Express and many glob libraries
    /// skip every file that has a dot folder among its parents, so the worktrees then go to `~/vouchsafe-work`.
    pub fn at_default(home: PathBuf) -> Self {
        let has_dot_folder = home.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        match std::env::home_dir() {
            Some(user) if has_dot_folder => Self { home, work: user.join(VISIBLE_WORK) },
            _ => Self::at(home),
        }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn run(&self, id: &RunId) -> RunFolder {
        RunFolder { id: id.clone(), path: self.home.join("runs").join(id.as_str()) }
    }

    /// The folders that hold work folders: the one for new runs, then the one that 0.1.0 used, if that is another.
    pub fn work_roots(&self) -> Vec<PathBuf> {
        let mut roots = vec![self.work.clone(), self.home.join(WORK)];
        roots.dedup();
        roots
    }

    /// A work folder stays where it was made, because virtual environments and agents' sessions hold its path.
    pub fn work_folder(&self, id: &RunId) -> PathBuf {
        let in_store = self.home.join(WORK).join(id.as_str());
        if in_store.symlink_metadata().is_ok() { in_store } else { self.work.join(id.as_str()) }
    }

    pub fn repository_folder(&self, repo: &Repo) -> PathBuf {
        self.home.join("repositories").join(repo.key())
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.home.join("locks").join(name)
    }

    /// Makes the folder of a new run. It is listed once [`Store::register`] is called.
    pub fn create_run(&self) -> Result<RunFolder> {
        files::create_private(&self.work)?;
        create_dated(&self.home.join("runs"), "").map(|id| self.run(&RunId::new(id)))
    }

    /// Lists a run under its repository and, given a `counter_key`, as the latest of its contract.
    pub fn register(&self, repo: &Repo, id: &RunId, counter_key: Option<&str>) -> Result<()> {
        let folder = self.repository_folder(repo);
        files::create_private(&folder)?;
        let list = folder.join("runs");
        let opened = File::options().create(true).append(true).open(&list);
        // The leading line feed keeps a torn entry from spoiling this one.
        opened.and_then(|mut file| file.write_all(format!("\n{id}\n").as_bytes())).doing("write", &list)?;
        counter_key.map_or(Ok(()), |key| self.count_under(repo, id, key))
    }

    /// Makes a run the one whose counters a contract goes on from.
    pub fn count_under(&self, repo: &Repo, id: &RunId, counter_key: &str) -> Result<()> {
        files::replace(&self.counter_file(repo, counter_key), id.as_str())
    }

    /// As [`Self::count_under`], unless the contract has a later run.
    pub fn count_if_latest(&self, repo: &Repo, state: &RunState) -> Result<()> {
        let (id, key) = (&state.spec.id, &state.spec.counter_key);
        let other = self.latest_of_contract(repo, key)?.and_then(|latest| latest.state().ok());
        if state.spec.is_verify() || other.is_some_and(|other| other.started_at >= state.started_at) {
            return Ok(());
        }
        self.count_under(repo, id, key)
    }

    /// A repository's runs, oldest first. The folders of some may have been removed.
    pub fn runs_of(&self, repo: &Repo) -> Result<Vec<RunId>> {
        let list = files::read_if_present(&self.repository_folder(repo).join("runs"))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&list).split_whitespace().map(RunId::new).collect())
    }

    /// The run whose journal holds a contract's counters.
    pub fn latest_of_contract(&self, repo: &Repo, counter_key: &str) -> Result<Option<RunFolder>> {
        let id = files::read_if_present(&self.counter_file(repo, counter_key))?;
        Ok(id.map(|id| self.run(&RunId::new(String::from_utf8_lossy(&id)))).filter(RunFolder::exists))
    }

    fn counter_file(&self, repo: &Repo, counter_key: &str) -> PathBuf {
        self.repository_folder(repo).join("contracts").join(short_digest(counter_key))
    }

    /// The runs of every repository, oldest first.
    pub fn all_runs(&self) -> Vec<RunId> {
        let entries = fs::read_dir(self.home.join("runs")).into_iter().flatten().flatten();
        let mut ids: Vec<_> = entries.map(|entry| RunId::new(entry.file_name().to_string_lossy())).collect();
        ids.sort();
        ids
    }

    /// The run with this id, or the only one whose id starts or ends so.
    pub fn find(&self, name: &str) -> Result<RunFolder> {
        let exact = self.run(&RunId::new(name));
        if !name.contains('/') && exact.exists() {
            return Ok(exact);
        }
        let fits =
            |id: &RunId| !name.is_empty() && (id.as_str().starts_with(name) || id.as_str().ends_with(name));
        let found: Vec<_> = self
            .all_runs()
            .into_iter()
            .filter(fits)
            .map(|id| self.run(&id))
            .filter(RunFolder::exists)
            .collect();
        let hint = "`vouchsafe status --all` lists the runs";
        match &found[..] {
            [run] => Ok(run.clone()),
            [] => {
                Err(HostError::refused(format!("there is no run `{name}` in {}", self.home.display()), hint))
            }
            several => Err(HostError::refused(format!("`{name}` fits {} runs", several.len()), hint)),
        }
    }
}

/// Makes a folder in `parent` that is named after the time, and returns its name.
fn create_dated(parent: &Path, prefix: &str) -> Result<String> {
    files::create_private(parent)?;
    loop {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let name = format!("{prefix}{time}-{:04x}", fastrand::u16(..));
        match fs::create_dir(parent.join(&name)) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            created => return created.doing("create", &parent.join(&name)).map(|()| name),
        }
    }
}
