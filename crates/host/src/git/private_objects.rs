//! Keeps the objects that we make out of the user's repository until they are known to belong there.
//!
//! An attempt may hold a secret or a huge file, and the user's `git gc` may prune whatever no ref holds yet. So
//! new objects go to a folder of ours, which borrows the user's objects. Only [`Repo::publish`] copies them over.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::id::CommitId;

use super::{
    command::text,
    repo::{PrivateObjects, Repo},
};
use crate::{
    error::{IoContext, Result},
    files,
};

impl Repo {
    /// This repository, with new objects and `refs/vouchsafe/*` going to `folder`. It still reads the user's.
    pub fn with_objects_in(&self, folder: &Path) -> Result<Self> {
        self.with_private_objects(folder.to_owned(), None)
    }

    /// As [`Self::with_objects_in`], with a temporary folder that goes with the last clone of the result.
    pub fn with_temporary_objects(&self) -> Result<Self> {
        let temporary = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        self.with_private_objects(temporary.path().to_owned(), Some(temporary))
    }

    fn with_private_objects(&self, folder: PathBuf, temporary: Option<tempfile::TempDir>) -> Result<Self> {
        let (users, objects) = (self.users(), folder.join("objects"));
        let alternates = objects.join("info/alternates");
        let borrowed = [users.objects().as_os_str().as_bytes(), b"\n"].concat();
        // The path differs after the repository has moved.
        if files::read_if_present(&alternates)?.as_ref() != Some(&borrowed) {
            files::create_private(&objects.join("pack"))?;
            files::replace(&alternates, borrowed)?;
        }
        let mut repo = users.through(users.git.clone().with("GIT_OBJECT_DIRECTORY", objects));
        repo.private = Some(Arc::new(PrivateObjects { folder, users_git: users.git, _temporary: temporary }));
        Ok(repo)
    }

    /// The repository as the user's own git sees it. Every ref of theirs is written through this.
    pub fn users(&self) -> Self {
        let mut repo = self.clone();
        if let Some(private) = repo.private.take() {
            repo.git = private.users_git.clone();
        }
        repo
    }

    pub fn has_private_objects(&self) -> bool {
        self.private.is_some()
    }

    /// The folder that new objects go to.
    pub fn objects(&self) -> PathBuf {
        self.private.as_ref().map_or(self.common_dir(), |private| &private.folder).join("objects")
    }

    /// Copies what `commits` add to `base` into the user's repository, and calls `set_refs` to point refs at it.
    /// The user's repository must have `base`. It fails before any ref is set if an object is missing.
    pub fn publish(
        &self,
        commits: &[&CommitId],
        base: &CommitId,
        set_refs: impl Fn(&Self) -> Result<()>,
    ) -> Result<()> {
        let (pack, users) = (self.pack(commits, base)?, self.users());
        let unpack = || users.git.feed(&["unpack-objects", "-q"], &pack).map(drop);
        // A `git gc --prune=now` may remove the objects at any moment until the refs are there. If it took a
        // commit, git refuses the ref and we try again. If it took anything else, the last copy brings that back.
        unpack()?;
        if let Err(error) = set_refs(&users) {
            tracing::debug!(%error, "copying the objects again, in case they were pruned");
            unpack()?;
            set_refs(&users)?;
        }
        unpack()
    }

    /// Stores what `commits` add to `base` in the private folder of `other`, whether or not the user has it too.
    pub fn copy_commits(&self, commits: &[&CommitId], base: &CommitId, other: &Self) -> Result<()> {
        assert!(other.has_private_objects(), "only `publish` adds objects to the user's repository");
        other.git.feed(&["index-pack", "--stdin"], &self.pack(commits, base)?).map(drop)
    }

    /// Removes every private object that `commits` do not need, and makes them depend on `base` alone.
    pub fn retain_commits(&self, commits: &[&CommitId], base: &CommitId) -> Result<()> {
        assert!(self.has_private_objects(), "the user's objects are not ours to remove");
        let objects = self.objects();
        let answer = self.git.feed(&["index-pack", "--stdin"], &self.pack(commits, base)?)?;
        // Git answers "pack\t<hash>", and names the files "pack-<hash>.pack" and so on.
        let kept = text(&answer).replace('\t', "-");
        let packs = files::entries(&objects.join("pack")).into_iter();
        let other_packs = packs.filter(|file| file.file_stem().is_none_or(|stem| *stem != *kept));
        let loose = files::entries(&objects).into_iter();
        let loose = loose.filter(|folder| !folder.ends_with("pack") && !folder.ends_with("info"));
        other_packs.chain(loose).try_for_each(|path| files::remove(&path))
    }

    fn pack(&self, commits: &[&CommitId], base: &CommitId) -> Result<Vec<u8>> {
        let wanted: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        // The sparse walk may take files of the base for new ones, which a partial clone would have to fetch.
        let args = ["pack-objects", "--quiet", "--stdout", "--revs", "--no-sparse", "--window=0"];
        self.git.feed(&args, format!("{wanted}^{base}\n").as_bytes())
    }
}
