//! Warm worktrees, which a queue's tasks use one after another.
//!
//! A berth holds one site for each role. A run has it for as long as its work folder is a link to it, so a
//! crash leaves the run its worktrees, and removing the work folder frees the berth.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use vouchsafe_core::{
    frozen::FrozenInputs,
    id::{RunId, short_digest},
};

use super::{HOMES, PRIVATE, cargo, memory::Memory};
use crate::{
    error::{IoContext, Result},
    files::{self, entries},
    git::Worktree,
    store::{Lock, Store},
};

const HOLDER: &str = ".holder";

pub struct Pool {
    store: Store,
    folder: PathBuf,
    /// These hold their berths even before their journals exist.
    borrowers: Mutex<BTreeSet<RunId>>,
    _lock: Lock,
}

impl Pool {
    /// `None` while another process has the queue's pool. Dropping it removes all that no run holds.
    pub fn of_queue(store: &Store, queue: &RunId) -> Result<Option<Self>> {
        let lock = Lock::try_take(&store.lock_file(&format!("pool-{queue}")))?;
        Ok(lock.map(|lock| Self {
            store: store.clone(),
            folder: store.work_folder(queue),
            borrowers: Mutex::default(),
            _lock: lock,
        }))
    }

    /// Removes a run's worktrees, or leaves them to its queue if that is still at work.
    pub fn release(store: &Store, run: &RunId) -> Result<()> {
        let own = store.work_folder(run);
        let berth = fs::read_link(&own).ok();
        files::remove(&own)?;
        match berth.as_deref().and_then(|berth| berth.parent()?.file_name()?.to_str()) {
            Some(queue) => Self::of_queue(store, &RunId::new(queue)).map(drop),
            None => Ok(()),
        }
    }

    /// Gives a new run a berth that was set up in the same way, or else an empty one.
    pub fn lend(&self, run: &RunId, frozen: &FrozenInputs) -> Result<()> {
        let kind = short_digest(format!(
            "{:?}",
            (frozen.setup(), &frozen.settings.project, &frozen.contract.pass_env)
        ));
        let mut borrowers = self.borrowers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut berths = (1..).map(|number| self.folder.join(format!("{kind}-{number}")));
        let berth = berths
            .find(|berth| !is_held(&self.store, berth, &borrowers))
            .expect("there is always another number");
        borrowers.insert(run.clone());
        files::create_private(&berth)?;
        files::write(&berth.join(HOLDER), run.as_str())?;
        let link = self.store.work_folder(run);
        symlink(&berth, &link).doing("create", &link)?;
        drop(borrowers);

        // A checkout removes the rest of what the last task left.
        files::remove(&berth.join(HOMES))?;
        for private in entries(&berth.join(PRIVATE)) {
            Worktree::disown(&private)?;
            Memory::forget_if_used(&private, &berth.join(private.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }

    /// Frees the berth of a run that ended unaccepted. The run keeps the files of the site `kept`, and its
    /// agent's state, in a folder of its own; dependencies and build folders stay behind.
    pub fn take_back(&self, run: &RunId, kept: &str) -> Result<()> {
        let own = self.store.work_folder(run);
        let Ok(berth) = fs::read_link(&own) else { return Ok(()) };
        let (root, private) = (berth.join(kept), Path::new(PRIVATE).join(kept));
        let made = Memory::read(&berth.join(&private))?.made();
        // Nobody may borrow the berth before it is emptied.
        let _borrowers = self.borrowers.lock().unwrap_or_else(PoisonError::into_inner);
        // Until the index arrives, the run counts as having no worktree, and `resume` makes one from its refs.
        files::remove(&own)?;
        if !Worktree::is_filled_at(&berth.join(&private)) {
            return Ok(());
        }
        for folder in [Path::new(kept), &private, Path::new(HOMES)] {
            files::create_private(&own.join(folder))?;
        }
        let is_warm =
            |path: &Path| made.iter().any(|made| made == path) || cargo::is_target(&root.join(path));
        let holds_warm = |path: &Path| made.iter().any(|made| made.starts_with(path));
        let mut pending = entries(&root);
        while let Some(from) = pending.pop() {
            let path = from.strip_prefix(&root).unwrap_or(&from);
            let to = own.join(kept).join(path);
            if is_warm(path) {
                continue;
            }
            if holds_warm(path) && !from.is_symlink() {
                fs::create_dir(&to).doing("create", &to)?;
                pending.extend(entries(&from));
            } else {
                fs::rename(&from, &to).doing("move", &from)?;
            }
        }
        let rest = [Path::new(HOMES).join(kept), private.join("modules"), private.join("index")];
        rest.iter()
            .filter(|path| berth.join(path).exists())
            .try_for_each(|path| fs::rename(berth.join(path), own.join(path)).doing("move", path))
    }

    /// What a queue's pool holds for no run, as after a crash.
    pub fn idle(store: &Store, queue: &RunId) -> Vec<PathBuf> {
        unheld(store, &store.work_folder(queue))
    }
}

fn unheld(store: &Store, pool: &Path) -> Vec<PathBuf> {
    entries(pool).into_iter().filter(|entry| !is_held(store, entry, &BTreeSet::new())).collect()
}

fn is_held(store: &Store, berth: &Path, borrowers: &BTreeSet<RunId>) -> bool {
    fs::read_to_string(berth.join(HOLDER)).map(RunId::new).is_ok_and(|run| {
        (borrowers.contains(&run) || store.run(&run).exists())
            && fs::read_link(store.work_folder(&run)).is_ok_and(|target| target == berth)
    })
}

impl Drop for Pool {
    fn drop(&mut self) {
        for entry in unheld(&self.store, &self.folder) {
            let _ = files::remove(&entry);
        }
        let _ = fs::remove_dir(&self.folder);
    }
}
