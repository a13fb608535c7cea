//! A site is a worktree with the project's environment: set-up, copied files, variables, a slot and a port.

mod cargo;
mod confinement;
mod environment;
mod memory;
mod pool;
mod reads;
mod services;
mod setup;
mod workspace;

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    id::{Oid, short_digest},
    span::millis,
};

pub use self::{
    confinement::confine_alone,
    environment::expand,
    pool::Pool,
    services::{NO_SUCH_ROUTE, NotReady, Running},
    workspace::Workspace,
};
use self::{memory::Memory, workspace::Shared};
pub use crate::project_secrets::secrets_of;
use crate::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
    git::{Worktree, is_tool_cache},
    log::Log,
    process::{self, Spec},
    sandbox::Confinement,
    store::Lock,
};

/// Beside the sites of a run: our git directory and memory of each, and the HOME of each.
const PRIVATE: &str = ".private";
const HOMES: &str = ".homes";

/// Who works in a site. No two share a build folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteRole {
    Generator,
    Checks,
    /// An evaluator or a planner, in a throw-away copy.
    Reader,
}

pub struct Site {
    shared: Arc<Shared>,
    site_role: SiteRole,
    worktree: Worktree,
    temp: PathBuf,
    confinement: Confinement,
    slot: u32,
    port: u16,
    ports: services::Ports,
    private: PathBuf,
    memory: Mutex<Memory>,
    _slot_lock: Lock,
}

impl Site {
    fn open(shared: Arc<Shared>, name: &str, site_role: SiteRole) -> Result<Self> {
        let private = shared.folder.join(PRIVATE).join(name);
        let worktree = Worktree::open(&shared.repo, &shared.folder.join(name), &private)?;
        let mut memory = Memory::read(&private)?;
        let (slot, slot_lock) = shared.take_slot(memory.slot)?;
        if slot != memory.slot {
            // Set-up may have prepared a database that is named after the slot.
            (memory.slot, memory.set_up_for) = (slot, None);
        }
        let port = TcpListener::bind(("127.0.0.1", 0)).and_then(|listener| listener.local_addr());
        let port = port.doing("find a free port for", worktree.root())?.port();
        // Not under the work folder: the path of a Unix socket must be short.
        let temp = confinement::temp_folders()?.join(short_digest(private.as_os_str().as_encoded_bytes()));
        let site = Self {
            confinement: confinement::of(&shared, name, site_role, worktree.root(), &temp)?,
            ports: services::Ports::take(&shared)?,
            shared,
            site_role,
            worktree,
            temp,
            slot,
            port,
            private,
            memory: memory.into(),
            _slot_lock: slot_lock,
        };
        site.empty_temp()?;
        Ok(site)
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// The site's own TMPDIR. Its processes can write there, and it is emptied at each checkout.
    pub fn temp(&self) -> &Path {
        &self.temp
    }

    /// Makes the folder hold exactly `commit`, the copied files, what set-up made, and cargo's build folders,
    /// which validate themselves.
    pub fn check_out(&self, commit: &Oid) -> Result<CheckedOut> {
        let empty_submodules = self.worktree.check_out(commit)?;
        let kept = self.made();
        let mut removed = self.worktree.untracked()?;
        removed.retain(|path| !kept.iter().any(|kept| path.starts_with(kept)));
        for target in removed.extract_if(.., |path| cargo::is_target(&self.root().join(path))) {
            cargo::products(&self.root().join(target), 2).iter().try_for_each(|file| files::remove(file))?;
        }
        let caches_among_dependencies =
            kept.iter().filter(|kept| kept.ends_with("node_modules") && !self.root().join(kept).is_symlink());
        let stale =
            caches_among_dependencies.flat_map(|folder| [folder.join(".cache"), folder.join(".vite")]);
        removed.iter().cloned().chain(stale).try_for_each(|path| files::remove(&self.root().join(path)))?;
        self.empty_temp()?;
        self.copy_files()?;
        Ok(CheckedOut { removed, empty_submodules })
    }

    /// The tree of the files as they are now, without the copied files and what set-up made.
    pub fn snapshot(&self) -> Result<Oid> {
        let provided = self.provided();
        Ok(self.worktree.snapshot(&|path| provided.iter().any(|given| path.starts_with(given)))?.tree)
    }

    /// After a snapshot: files that look like work, but that a commit does not hold.
    pub fn left_out(&self) -> Result<Vec<String>> {
        let provided = self.provided();
        let mut paths = self.worktree.untracked()?;
        paths.retain(|path| {
            !is_tool_cache(self.root(), path)
                && !provided.iter().any(|given| path.starts_with(given) || given.starts_with(path))
        });
        paths.extend(self.worktree.submodule_edits()?);
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// Runs a shell command at the root, within the check timeout. `passed` means that it exited 0.
    pub fn run(
        &self,
        id: &str,
        command: &str,
        target: &Oid,
        log: &Path,
        cancel: &Cancel,
    ) -> Result<CommandRun> {
        let _resources = self.shared.take_exclusive(cancel)?;
        let began = Instant::now();
        files::remove(log)?;
        let mut writer = Log::append_to(log, self.shared.secrets.clone())?;
        let exit = process::run(
            &self.surroundings().shell(command),
            self.shared.check_timeout,
            cancel,
            &mut writer,
            |_| {},
        );
        writer.close()?;
        if exit == Exit::Cancelled {
            return Err(HostError::Cancelled);
        }
        Ok(CommandRun {
            id: id.to_owned(),
            command: command.to_owned(),
            folder: self.root().to_owned(),
            target: target.clone(),
            duration_ms: millis(began.elapsed()),
            passed: exit.is_success(),
            exit,
            log: log.to_owned(),
            ..CommandRun::default()
        })
    }

    /// For the project's commands: `CI=1`, and no secrets.
    pub fn surroundings(&self) -> Spec {
        self.spec(environment::Audience::Command)
    }

    /// For an agent, which needs its keys.
    pub fn agent_surroundings(&self) -> Spec {
        self.spec(environment::Audience::Agent)
    }

    fn spec(&self, audience: environment::Audience) -> Spec {
        let (folder, confinement) = (self.root().to_owned(), self.confinement.clone());
        Spec { folder, env: environment::of(self, audience), confinement, ..Spec::default() }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn made(&self) -> Vec<PathBuf> {
        self.memory().made()
    }

    fn provided(&self) -> Vec<PathBuf> {
        self.made().into_iter().chain(self.shared.copied()).collect()
    }

    fn empty_temp(&self) -> Result<()> {
        files::remove(&self.temp)?;
        files::create_private(&self.temp)
    }

    fn copy_files(&self) -> Result<()> {
        for path in self.shared.copied() {
            // A commit could have made a folder on the way a link to somewhere else.
            let diverted = path.ancestors().skip(1).any(|folder| self.root().join(folder).is_symlink());
            let source = self.shared.repo.root().join(&path);
            if source.exists() && !diverted {
                files::copy(&source, &self.root().join(&path))?;
            }
        }
        Ok(())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = files::remove(&self.temp);
    }
}

pub struct CheckedOut {
    /// Untracked paths that earlier commands had left.
    pub removed: Vec<PathBuf>,
    /// Submodules whose commit the user's repository does not have.
    pub empty_submodules: Vec<PathBuf>,
}
