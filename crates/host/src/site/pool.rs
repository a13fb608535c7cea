//! Warm worktrees, which a queue's tasks use one after another.
//!
//! Each entry of the pool holds one site for each role. A run has an entry for as long as its work folder is a link
//! to it, so a crash leaves the run its worktrees, and removing the work folder frees the entry.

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

use super::{
    cargo,
    shared::{HOMES, PRIVATE},
    state::SiteState,
};
use crate::{
    error::{IoContext, Result},
    files::{self, entries},
    git::{Repo, Worktree},
    store::{Lock, Store},
};

const HOLDER: &str = ".holder";

pub struct Pool {
    store: Store,
    folder: PathBuf,
    /// These runs hold their entries even before their journals exist.
    borrowers: Mutex<BTreeSet<RunId>>,
    _lock: Lock,
}

impl Pool {
    /// Returns `None` while another process has the queue's pool. Dropping the pool removes the entries that no run
    /// holds.
    pub fn of_queue(store: &Store, queue: &RunId) -> Result<Option<Self>> {
        let lock = Lock::try_take(&store.lock_file(&format!("pool-{queue}")))?;
        Ok(lock.map(|lock| Self {
            store: store.clone(),
            folder: store.work_folder(queue),
            borrowers: Mutex::default(),
            _lock: lock,
        }))
    }

    /// Removes a run's worktrees, or leaves them to its queue if that is still running.
    pub fn release(store: &Store, run: &RunId) -> Result<()> {
        let own = store.work_folder(run);
        let entry = fs::read_link(&own).ok();
        files::remove(&own)?;
        match entry.as_deref().and_then(|entry| entry.parent()?.file_name()?.to_str()) {
            Some(queue) => Self::of_queue(store, &RunId::new(queue)).map(drop),
            None => Ok(()),
        }
    }

    /// Gives a new run an entry that was set up in the same way, or else an empty one.
    pub fn lend(&self, run: &RunId, frozen: &FrozenInputs) -> Result<()> {
        let kind = short_digest(format!(
            "{:?}",
            (frozen.setup(), &frozen.settings.project, &frozen.contract.pass_env)
        ));
        let mut borrowers = self.borrowers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut candidates = (1..).map(|number| self.folder.join(format!("{kind}-{number}")));
        let entry = candidates
            .find(|entry| !is_held(&self.store, entry, &borrowers))
            .expect("there is always another number");
        borrowers.insert(run.clone());
        files::create_private(&entry)?;
        files::write(&entry.join(HOLDER), run.as_str())?;
        let link = self.store.work_folder(run);
        symlink(&entry, &link).doing("create", &link)?;
        drop(borrowers);

        // A checkout and its checkpoints undo the rest of what the last task did.
        files::remove(&entry.join(HOMES))?;
        for private in entries(&entry.join(PRIVATE)) {
            Worktree::disown(&private)?;
        }
        Ok(())
    }

    /// Frees the entry of a run that ended unaccepted. The run keeps the files of the site `kept`, and its
    /// agent's state, in a folder of its own; dependencies and build folders stay behind.
    pub fn take_back(&self, repo: &Repo, run: &RunId, kept: &str) -> Result<()> {
        let own = self.store.work_folder(run);
        let Ok(entry) = fs::read_link(&own) else { return Ok(()) };
        let (root, private) = (entry.join(kept), Path::new(PRIVATE).join(kept));
        let made = SiteState::read(&entry.join(&private))?.current.made_paths();
        // Nobody may borrow the entry before it is emptied.
        let _borrowers = self.borrowers.lock().unwrap_or_else(PoisonError::into_inner);
        // Until the index arrives, the run counts as having no worktree, and `resume` makes one from its refs.
        files::remove(&own)?;
        if !Worktree::is_filled_at(&entry.join(&private)) {
            return Ok(());
        }
        for folder in [Path::new(kept), &private, Path::new(HOMES)] {
            files::create_private(&own.join(folder))?;
        }
        // The run's own files in a folder that set-up made go with it, and the rest of that folder stays.
        let mut tracked = Worktree::open(repo, &root, &entry.join(&private))?.tracked()?;
        tracked.retain(|file| made.iter().any(|made| file.starts_with(made)));
        let is_warm = |path: &Path| {
            (made.iter().any(|made| path.starts_with(made)) || cargo::is_target(&root.join(path)))
                && !tracked.iter().any(|file| file.starts_with(path))
        };
        let holds_warm =
            |path: &Path| made.iter().any(|made| made.starts_with(path) || path.starts_with(made));
        let mut pending = entries(&root);
        while let Some(from) = pending.pop() {
            let path = from.strip_prefix(&root).unwrap_or(&from);
            let to = own.join(kept).join(path);
            if is_warm(path) {
                continue;
            }
            if holds_warm(path) && from.is_dir() && !from.is_symlink() {
                fs::create_dir(&to).doing("create", &to)?;
                pending.extend(entries(&from));
            } else {
                fs::rename(&from, &to).doing("move", &from)?;
            }
        }
        let rest = [Path::new(HOMES).join(kept), private.join("modules"), private.join("index")];
        rest.iter()
            .filter(|path| entry.join(path).exists())
            .try_for_each(|path| fs::rename(entry.join(path), own.join(path)).doing("move", path))
    }

    /// Returns the entries of a queue's pool that no run holds, as after a crash.
    pub fn idle(store: &Store, queue: &RunId) -> Vec<PathBuf> {
        unheld(store, &store.work_folder(queue))
    }
}

fn unheld(store: &Store, pool: &Path) -> Vec<PathBuf> {
    entries(pool).into_iter().filter(|entry| !is_held(store, entry, &BTreeSet::new())).collect()
}

fn is_held(store: &Store, entry: &Path, borrowers: &BTreeSet<RunId>) -> bool {
    fs::read_to_string(entry.join(HOLDER)).map(RunId::new).is_ok_and(|run| {
        (borrowers.contains(&run) || store.run(&run).exists())
            && fs::read_link(store.work_folder(&run)).is_ok_and(|target| target == entry)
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
