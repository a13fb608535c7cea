//! The folders of the store, and the list of each repository's runs.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use vouchsafe_core::id::RunId;

use super::run_folder::RunFolder;
use crate::{
    error::{HostError, IoContext, Result},
    files,
    git::Repo,
};

pub(super) const RUN_LIST: &str = "runs";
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

    /// The folders of all the repositories that have been used, whether or not they still exist.
    pub fn repository_folders(&self) -> Vec<PathBuf> {
        files::entries(&self.home.join("repositories"))
    }

    /// Holds a folder of package caches for each repository, with the name of its [`Self::repository_folder`].
    pub fn caches(&self) -> PathBuf {
        self.home.join("caches")
    }

    pub fn caches_beside(&self, repository_folder: &Path) -> PathBuf {
        self.caches().join(repository_folder.file_name().unwrap_or_default())
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.home.join("locks").join(name)
    }

    /// Makes the folder of a new run. It is listed once [`Store::register`] is called.
    pub fn create_run(&self) -> Result<RunFolder> {
        files::create_private(&self.work)?;
        create_dated(&self.home.join("runs"), "").map(|id| self.run(&RunId::new(id)))
    }

    /// Lists a run under its repository.
    pub fn register(&self, repo: &Repo, id: &RunId) -> Result<()> {
        let folder = self.repository_folder(repo);
        files::create_private(&folder)?;
        self.note_checkout(repo, &self.run(id).path)?;
        let list = folder.join(RUN_LIST);
        let opened = File::options().create(true).append(true).open(&list);
        // The leading line feed keeps a torn entry from spoiling this one.
        opened.and_then(|mut file| file.write_all(format!("\n{id}\n").as_bytes())).doing("write", &list)
    }

    /// A repository's runs, oldest first. The folders of some may have been removed.
    pub fn runs_of(&self, repo: &Repo) -> Result<Vec<RunId>> {
        read_run_list(&self.repository_folder(repo))
    }

    /// The runs of every repository, oldest first.
    pub fn all_runs(&self) -> Vec<RunId> {
        let entries = fs::read_dir(self.home.join("runs")).into_iter().flatten().flatten();
        let mut ids: Vec<_> = entries.map(|entry| RunId::new(entry.file_name().to_string_lossy())).collect();
        ids.sort();
        ids
    }

    /// Finds the run with this id, or the only one whose id starts or ends with `name`.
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

/// The runs that a [`Store::repository_folder`] lists, oldest first.
pub fn read_run_list(repository_folder: &Path) -> Result<Vec<RunId>> {
    let list = files::read_if_present(&repository_folder.join(RUN_LIST))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&list).split_whitespace().map(RunId::new).collect())
}

/// Makes a folder in `parent` that is named after the time, and returns its name.
pub(super) fn create_dated(parent: &Path, prefix: &str) -> Result<String> {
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
