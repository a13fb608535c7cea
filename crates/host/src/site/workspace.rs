//! The sites of one run.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::TcpListener,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use vouchsafe_core::{
    frozen::FrozenInputs,
    id::{RunId, short_digest},
    settings::Project,
};

use super::{
    confinement,
    handle::Site,
    ports::Ports,
    shared::{HOMES, PRIVATE, SESSION, SPARE_TEMP, Shared, SiteRole},
    state::SiteState,
};
use crate::{
    cancel::Cancel,
    disk,
    error::{IoContext, Result},
    files,
    git::{Repo, Worktree},
    outline::Outline,
    project_secrets,
    sandbox::Enforcement,
    secrets::Secrets,
    store::{Lock, Store, in_use::InUse},
};

/// A check that fills its own TMPDIR does so every time, so in the end its result stands.
const MAX_RESULTS_DOUBTED: u32 = 2;

pub struct Workspace {
    shared: Arc<Shared>,
    sites: Mutex<BTreeMap<String, Arc<Site>>>,
    /// These keep `clean` away from the worktrees and the package caches.
    _in_use: [InUse; 2],
    git_stop: Cancel,
    /// Whether a checking site's TMPDIR has been seen full since the last result was taken.
    was_temp_full: AtomicBool,
    results_doubted: AtomicU32,
}

impl Workspace {
    pub fn new(repo: &Repo, store: &Store, run: &RunId, frozen: &FrozenInputs) -> Result<Self> {
        let folder = store.work_folder(run);
        let in_use = [InUse::mark(&folder)?, InUse::mark(&store.caches().join(repo.key()))?];
        let project = Project { setup: frozen.setup().to_vec(), ..frozen.settings.project.clone() };
        let mut sandbox = frozen.settings.sandbox.clone();
        sandbox.pass_env.extend(frozen.contract.pass_env.iter().cloned());
        let mut private_paths: Vec<_> =
            frozen.held_out.iter().map(|file| repo.root().join(&file.source)).collect();
        private_paths.dedup();
        // `hide` names each contract with held-out checks, also those of a queue's other tasks.
        if !sandbox.hide.is_empty() {
            private_paths.extend(own_output_files());
        }
        let (git_stop, check_timeout) = (Cancel::signalled(), frozen.settings.limits.check_timeout.0);
        let dotenv_files = project_secrets::ignored_dotenv_files(repo)?;
        let secrets = project_secrets::for_run(repo, &store.run(run), frozen, &dotenv_files)?;
        // A file that `copy` names is in every worktree anyway.
        let is_copied =
            |file: &PathBuf| project.copy.iter().any(|path| file.starts_with(repo.root().join(path)));
        private_paths.extend(dotenv_files.into_iter().filter(|file| !is_copied(file)));
        let shared = Shared {
            enforcement: Enforcement::of(&sandbox)?,
            sandbox,
            private_paths,
            repo: repo
                .with_limits(git_stop.clone(), check_timeout)
                .for_commands(frozen.contract.all_checks().map(|(_, check)| check.command.as_str())),
            store: store.clone(),
            run: run.clone(),
            folder: folder.canonicalize().doing("find", &folder)?,
            session: std::fs::read_to_string(folder.join(SESSION)).ok(),
            secrets: Arc::new(secrets),
            project,
            toolchains: frozen.toolchains().clone(),
            services: frozen.services(),
            key_names: frozen.settings.key_names(),
            check_timeout,
        };
        Ok(Self {
            shared: Arc::new(shared),
            sites: Mutex::default(),
            _in_use: in_use,
            git_stop,
            was_temp_full: AtomicBool::new(false),
            results_doubted: AtomicU32::new(0),
        })
    }

    /// Opens the site of that name as it was left. A new one is empty until something is checked out.
    pub fn site(&self, name: &str, site_role: SiteRole) -> Result<Arc<Site>> {
        let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(site) = sites.get(name) {
            return Ok(site.clone());
        }
        let site = Arc::new(open_site(self.shared.clone(), name, site_role)?);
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

    /// Call it often while checks may be running. Another task can fill the temporary folder for just a moment.
    pub fn watch_temp(&self) {
        let Ok(sites) = self.sites.try_lock() else { return };
        let mut checking = sites.values().filter(|site| site.site_role == SiteRole::Checks);
        if checking.any(|site| disk::ensure_room_in(site.temp()).is_err()) {
            self.was_temp_full.store(true, Ordering::SeqCst);
        }
    }

    /// Fails if a disk that the sites of this role use is full. If so, their own temporary files go first, so call it
    /// only between their commands. For the checks, it also fails if [`Self::watch_temp`] saw no room meanwhile.
    pub fn ensure_room(&self, site_role: SiteRole) -> Result<()> {
        let sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = || sites.values().filter(|site| site.site_role == site_role);
        let check = || {
            disk::ensure_room(&self.shared.store, &self.shared.repo)?;
            sites().try_for_each(|site| disk::ensure_room_in(site.temp()))
        };
        if let Err(full) = check() {
            tracing::debug!("{full}; emptying the temporary folders of {site_role:?} sites");
            sites().try_for_each(|site| site.empty_temp())?;
            check()?;
        }
        if site_role == SiteRole::Checks
            && self.was_temp_full.swap(false, Ordering::SeqCst)
            && self.results_doubted.fetch_add(1, Ordering::SeqCst) < MAX_RESULTS_DOUBTED
        {
            let full = io::Error::new(io::ErrorKind::StorageFull, "the disk was full during the checks");
            return Err(full).doing("write to", &std::env::temp_dir());
        }
        Ok(())
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// Names the queue or single run that borrowed these worktrees, if they are the pool's.
    pub fn session(&self) -> Option<&str> {
        self.shared.session.as_deref()
    }

    fn checking_sites(&self) -> Vec<Arc<Site>> {
        let sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        sites.values().filter(|site| site.site_role == SiteRole::Checks).cloned().collect()
    }

    /// Whether a checking site that is open relies on an earlier session's set-up, which may explain one of these failures.
    pub fn may_be_stale(&self, failures: &BTreeSet<String>) -> bool {
        self.checking_sites().iter().any(|site| site.may_be_stale(failures))
    }

    /// Remembers what failed on the base, so that the same failures cause no new set-up in a later session.
    pub fn note_failures(&self, failures: &BTreeSet<String>) -> Result<()> {
        self.checking_sites().iter().try_for_each(|site| site.note_failures(failures))
    }

    /// Makes every site that an earlier session set up run its set-up again.
    pub fn forget_inherited_set_up(&self) -> Result<()> {
        let sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
        for private in files::entries(&self.shared.folder.join(PRIVATE)) {
            if let Some(site) = sites.values().find(|site| site.private == private) {
                site.forget_inherited_set_up()?;
                continue;
            }
            let mut state = SiteState::read(&private)?;
            if state.session != self.shared.session {
                state.invalidate();
                state.write(&private)?;
            }
        }
        Ok(())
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

/// The files that our output is sent to, such as `nohup.out`. Progress shows held-out commands and their results.
fn own_output_files() -> impl Iterator<Item = PathBuf> {
    let streams = ["/proc/self/fd/1", "/proc/self/fd/2"].into_iter();
    streams
        .filter_map(|stream| std::fs::read_link(stream).ok())
        .filter(|file| file.is_absolute() && file.is_file())
}

/// The temporary folders of the sites in a work folder, which stay behind when their process is killed.
pub fn temp_folders_of(work_folder: &Path) -> Vec<PathBuf> {
    let sites = work_folder.canonicalize().map(|real| files::entries(&real.join(PRIVATE)));
    sites.iter().flatten().flat_map(|private| temp_folder(private)).filter(|temp| temp.exists()).collect()
}

fn temp_folder(private: &Path) -> Result<PathBuf> {
    Ok(confinement::temp_folders()?.join(short_digest(private.as_os_str().as_encoded_bytes())))
}

fn open_site(shared: Arc<Shared>, name: &str, site_role: SiteRole) -> Result<Site> {
    let private = shared.folder.join(PRIVATE).join(name);
    let worktree = Worktree::open(&shared.repo, &shared.folder.join(name), &private)?;
    // Checkpoints put a checking site's HOME back. An agent's holds the last task's session.
    if site_role != SiteRole::Checks && worktree.is_disowned() {
        files::remove(&shared.folder.join(HOMES).join(name))?;
    }
    let mut state = SiteState::read(&private)?;
    // A warm site that loses its slot has to be set up again, so a new one leaves the others theirs.
    let others = files::entries(&shared.folder.join(PRIVATE)).into_iter().filter(|other| *other != private);
    let reserved: Vec<_> = others.flat_map(|other| SiteState::read(&other)).map(|other| other.slot).collect();
    let (slot, slot_lock) = shared.take_slot(state.slot, &reserved)?;
    if slot != state.slot {
        // Set-up may have prepared a database that is named after the slot.
        state.slot = slot;
        state.invalidate();
    }
    let port = TcpListener::bind(("127.0.0.1", 0)).and_then(|listener| listener.local_addr());
    let port = port.doing("find a free port for", worktree.root())?.port();
    // The system's temporary folder is preferred, because the path of a Unix socket must be short.
    let temp = if disk::ensure_room_in(&std::env::temp_dir()).is_ok() {
        temp_folder(&private)?
    } else {
        tracing::debug!("{name}: the temporary folder is full, so TMPDIR is beside the worktree");
        shared.folder.join(SPARE_TEMP).join(name)
    };
    let site = Site {
        confinement: confinement::of(&shared, name, site_role, worktree.root(), &temp)?,
        ports: Ports::take(&shared)?,
        shared,
        name: name.to_owned(),
        site_role,
        worktree,
        outline: Outline::default(),
        temp,
        slot,
        port,
        private,
        state: state.into(),
        phase: Mutex::default(),
        _slot_lock: slot_lock,
    };
    site.empty_temp()?;
    Ok(site)
}
