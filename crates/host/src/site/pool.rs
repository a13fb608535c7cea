//! Warm worktrees, which the runs of a repository use one after another.
//!
//! Each entry of the pool holds one site for each role. A run has an entry for as long as its work folder is a link
//! to it, so a crash leaves the run its worktrees, and removing the link frees the entry.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    frozen::FrozenInputs,
    id::{RunId, short_digest},
};

use super::{
    cargo, eviction,
    fingerprint::fingerprint,
    shared::{HOMES, PRIVATE, SESSION},
    state::SiteState,
};
use crate::{
    cancel::Cancel,
    disk,
    error::{IoContext, Result},
    files::{self, entries},
    git::{Repo, Worktree},
    store::{
        Lock, Store,
        in_use::{self, InUse},
    },
};

const HOLDER: &str = ".holder";

/// One session with the pool: a single run, or a whole queue. Its runs take each other's set-ups and baselines as
/// new. The last session to end cuts the pool down to its limits.
pub struct Pool {
    store: Store,
    folder: PathBuf,
    session: String,
    in_use: Option<InUse>,
}

impl Pool {
    pub fn open(store: &Store) -> Result<Self> {
        let folder = Self::folder(store);
        let (in_use, session) = (Some(InUse::mark(&folder)?), format!("{:016x}", fastrand::u64(..)));
        Ok(Self { store: store.clone(), folder, session, in_use })
    }

    /// Several stores can have their work folders side by side.
    pub fn folder(store: &Store) -> PathBuf {
        let name = format!("pool-{}", short_digest(store.home().as_os_str().as_encoded_bytes()));
        store.work_roots()[0].join(name)
    }

    /// Leaves a run's worktrees to later runs, or removes them if they are not the pool's.
    pub fn release(store: &Store, run: &RunId) -> Result<()> {
        let own = store.work_folder(run);
        if !fs::read_link(&own).is_ok_and(|entry| entry.starts_with(Self::folder(store))) {
            return Self::discard(store, run);
        }
        let _pool = Self::open(store)?;
        files::remove(&own)
    }

    /// Removes a run's worktrees.
    pub fn discard(store: &Store, run: &RunId) -> Result<()> {
        let own = store.work_folder(run);
        let Ok(entry) = fs::read_link(&own) else { return files::remove(&own) };
        let _lock = lock(store)?;
        if holder_of(store, &entry).as_ref() == Some(run) {
            remove_entry(&entry)?;
        }
        files::remove(&own)
    }

    /// Gives a new run an entry that was set up in the same way, or else an empty one. A borrower that is no
    /// stored run has it only while it keeps the result.
    pub fn lend(&self, repo: &Repo, run: &RunId, frozen: &FrozenInputs) -> Result<InUse> {
        let kind = format!("{}-{}", repo.key(), short_digest(fingerprint(repo, frozen)));
        let lock = lock(&self.store)?;
        let mut candidates = (1..).map(|number| self.folder.join(format!("{kind}-{number}")));
        let entry = candidates
            .find(|entry| holder_of(&self.store, entry).is_none())
            .expect("there is always another number");
        let in_use = InUse::mark(&entry)?;
        files::write(&entry.join(HOLDER), run.as_str())?;
        files::write(&entry.join(SESSION), &self.session)?;
        let link = self.store.work_folder(run);
        symlink(&entry, &link).doing("create", &link)?;
        drop(lock);

        // Each site undoes what the last task did when it is first used.
        for private in entries(&entry.join(PRIVATE)) {
            Worktree::disown(&private)?;
        }
        Ok(in_use)
    }

    /// Frees the entry of a run that ended unaccepted. The run keeps the files of the site `kept`, and its
    /// agent's state, in a folder of its own; dependencies and build folders stay behind.
    pub fn take_back(&self, repo: &Repo, run: &RunId, kept: &str) -> Result<()> {
        let own = self.store.work_folder(run);
        let Ok(entry) = fs::read_link(&own) else { return Ok(()) };
        let (root, private) = (entry.join(kept), Path::new(PRIVATE).join(kept));
        let made = SiteState::read(&entry.join(&private))?.current.made_paths();
        // Nobody may borrow the entry before it is emptied.
        let _lock = lock(&self.store)?;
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

    /// The entries that no run holds, of one repository or of all.
    pub fn idle(store: &Store, repo: Option<&Repo>) -> Vec<PathBuf> {
        let key = repo.map(Repo::key).unwrap_or_default();
        let mut idle = entries(&Self::folder(store));
        idle.retain(|entry| {
            entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(key.as_bytes()))
                && holder_of(store, entry).is_none()
        });
        idle
    }

    /// Returns whether it removed the entry, which a run may have taken since it was listed.
    pub fn remove_idle(store: &Store, entry: &Path) -> Result<bool> {
        let _lock = lock(store)?;
        if holder_of(store, entry).is_some() {
            return Ok(false);
        }
        remove_entry(entry).map(|()| true)
    }

    /// Whether a run holds an entry of this folder. The first release had such a folder for each queue.
    pub fn has_held_entry(store: &Store, folder: &Path) -> bool {
        entries(folder).iter().any(|entry| holder_of(store, entry).is_some())
    }
}

fn lock(store: &Store) -> Result<Lock> {
    Lock::take(&store.lock_file("pool"), &Cancel::default())
}

/// The pool's folder goes with its last entry.
fn remove_entry(entry: &Path) -> Result<()> {
    eviction::remove(entry)?;
    if let Some(pool) = entry.parent().filter(|pool| !in_use::is_in_use(pool)) {
        let _ = fs::remove_dir(pool);
    }
    Ok(())
}

fn holder_of(store: &Store, entry: &Path) -> Option<RunId> {
    let run = RunId::new(fs::read_to_string(entry.join(HOLDER)).ok()?);
    let is_linked = fs::read_link(store.work_folder(&run)).is_ok_and(|target| target == entry);
    (is_linked && (store.run(&run).path.exists() || in_use::is_in_use(entry))).then_some(run)
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.in_use = None;
        if in_use::is_in_use(&self.folder) {
            return;
        }
        let idle = Self::idle(&self.store, None).into_iter();
        let idle = idle.map(eviction::Idle::measure).collect();
        for entry in eviction::excess(idle, disk::free_bytes(&self.folder)) {
            tracing::debug!("removing the warm worktrees in {}", entry.display());
            let _ = Self::remove_idle(&self.store, &entry);
        }
    }
}
