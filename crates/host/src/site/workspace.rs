//! The sites of one run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use vouchsafe_core::{
    frozen::FrozenInputs,
    id::{RunId, short_digest},
    settings::{Project, Sandbox},
};

use super::{Site, SiteRole};
use crate::{
    cancel::Cancel,
    error::{IoContext, Result},
    files,
    git::Repo,
    project_secrets,
    sandbox::Enforcement,
    secrets::Secrets,
    store::{Lock, Store},
};

/// A call of git may take as long as a check, and this long where checks have less.
const SHORTEST_GIT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Workspace {
    shared: Arc<Shared>,
    sites: Mutex<BTreeMap<String, Arc<Site>>>,
    git_stop: Cancel,
}

pub(super) struct Shared {
    pub repo: Repo,
    pub store: Store,
    pub run: RunId,
    pub folder: PathBuf,
    /// The folder is a berth, which a later task may get.
    pub is_pooled: bool,
    /// With the contract's own `setup` in place of the config's.
    pub project: Project,
    pub services: vouchsafe_core::web::Services,
    /// Variables that hold agents' keys, whatever they are called.
    pub key_names: Vec<String>,
    /// With the contract's `pass_env` added.
    pub sandbox: Sandbox,
    pub enforcement: Enforcement,
    /// The sources of the held-out checks, and the checkout's `.env` files. No site can read them.
    pub private_paths: Vec<PathBuf>,
    pub check_timeout: Duration,
    pub secrets: Arc<Secrets>,
}

impl Workspace {
    pub fn new(repo: &Repo, store: &Store, run: &RunId, frozen: &FrozenInputs) -> Result<Self> {
        let folder = store.work_folder(run);
        files::create_private(&folder)?;
        let project = Project { setup: frozen.setup().to_vec(), ..frozen.settings.project.clone() };
        let mut sandbox = frozen.settings.sandbox.clone();
        sandbox.pass_env.extend(frozen.contract.pass_env.iter().cloned());
        let mut private_paths: Vec<_> =
            frozen.held_out.iter().map(|file| repo.root().join(&file.source)).collect();
        private_paths.dedup();
        let (git_stop, check_timeout) = (Cancel::signalled(), frozen.settings.limits.check_timeout.0);
        let dotenv_files = project_secrets::ignored_dotenv_files(repo)?;
        let secrets = project_secrets::for_run(repo, &store.run(run), frozen, &dotenv_files)?;
        // One that `copy` names is in every worktree anyway.
        let is_copied =
            |file: &PathBuf| project.copy.iter().any(|path| file.starts_with(repo.root().join(path)));
        private_paths.extend(dotenv_files.into_iter().filter(|file| !is_copied(file)));
        let shared = Shared {
            enforcement: Enforcement::of(&sandbox)?,
            sandbox,
            private_paths,
            repo: repo.with_limits(git_stop.clone(), check_timeout.max(SHORTEST_GIT_TIMEOUT)),
            store: store.clone(),
            run: run.clone(),
            folder: folder.canonicalize().doing("find", &folder)?,
            is_pooled: folder.is_symlink(),
            secrets: Arc::new(secrets),
            project,
            services: frozen.services(),
            key_names: frozen.settings.key_names(),
            check_timeout,
        };
        Ok(Self { shared: Arc::new(shared), sites: Mutex::default(), git_stop })
    }

    /// The site of that name, as it was left. A new one is empty until something is checked out.
    pub fn site(&self, name: &str, site_role: SiteRole) -> Result<Arc<Site>> {
        let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(site) = sites.get(name) {
            return Ok(site.clone());
        }
        let site = Arc::new(Site::open(self.shared.clone(), name, site_role)?);
        sites.insert(name.to_owned(), site.clone());
        Ok(site)
    }

    /// The repository, with the run's limits on each call of git.
    pub fn repo(&self) -> &Repo {
        &self.shared.repo
    }

    /// From now on, a call of git gets only a few seconds, which is enough to save the work.
    pub fn stop_git(&self) {
        self.git_stop.cancel();
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// Where the tasks of a queue leave results for each other. No agent or command can read or write there.
    pub fn common_ground(&self) -> Option<PathBuf> {
        self.shared.is_pooled.then(|| self.shared.folder.with_file_name(".common"))
    }

    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.shared.secrets
    }

    /// Waits for the project's `exclusive` resources. Hold the result while an agent or a command runs;
    /// [`Site::run`] takes them itself.
    pub fn take_exclusive(&self, cancel: &Cancel) -> Result<Vec<Lock>> {
        self.shared.take_exclusive(cancel)
    }
}

impl Shared {
    pub fn copied(&self) -> impl Iterator<Item = PathBuf> {
        self.project.copy.iter().map(|path| Path::new(path.trim_start_matches("./")).components().collect())
    }

    pub fn take_exclusive(&self, cancel: &Cancel) -> Result<Vec<Lock>> {
        // One order for everyone, so that nobody deadlocks.
        let mut names: Vec<_> = self.project.exclusive.iter().collect();
        names.sort();
        names.dedup();
        names
            .iter()
            .map(|name| {
                Lock::take(&self.store.lock_file(&format!("exclusive-{}", short_digest(name))), cancel)
            })
            .collect()
    }

    /// The lowest number from 1 that no other worktree has, or `preferred` if that is free.
    pub fn take_slot(&self, preferred: u32) -> Result<(u32, Lock)> {
        let mut slot = preferred.max(1);
        for next in 1.. {
            if let Some(lock) = Lock::try_take(&self.store.lock_file(&format!("slot-{slot}")))? {
                return Ok((slot, lock));
            }
            slot = next;
        }
        unreachable!("there is always another number")
    }
}
