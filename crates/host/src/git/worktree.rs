//! A checkout outside the user's, which we fill and read through a git directory and index of our own.
//!
//! Nothing that an agent does to the `.git` it can see, such as `assume-unchanged` or `info/exclude`, hides an edit.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    id::{CommitId, Treeish},
    toolchain::Toolchains,
};

use super::{
    command::{Git, nul_terminated},
    git_dir, line_endings,
    repo::Repo,
    staging::{self, Nested, Staged},
};
use crate::{
    error::{IoContext, Result},
    files,
};

const DISOWNED: &str = "disowned";

#[derive(Clone, Debug)]
pub struct Worktree {
    pub(super) repo: Repo,
    pub(super) git: Git,
    pub(super) private: PathBuf,
}

impl Worktree {
    /// Opens the worktree at `root`, creating it empty if need be. `private` is for our git directory.
    pub fn open(repo: &Repo, root: &Path, private: &Path) -> Result<Self> {
        std::fs::create_dir_all(root).doing("create", root)?;
        git_dir::write_private(repo, private)?;
        git_dir::refresh_visible(repo, root)?;
        // Only one supervisor drives a run, so a lock here is from one that died.
        ["index.lock", "HEAD.lock"].iter().try_for_each(|lock| files::remove(&private.join(lock)))?;
        let git = repo
            .git
            .moved_to(root)
            .with("GIT_DIR", private)
            .with("GIT_WORK_TREE", root)
            .with("GIT_OBJECT_DIRECTORY", repo.objects());
        Ok(Self { repo: repo.clone(), git, private: private.to_owned() })
    }

    pub fn root(&self) -> &Path {
        &self.git.0.folder
    }

    /// Whether its present user has checked anything out here.
    pub fn is_filled(&self) -> bool {
        Self::is_filled_at(&self.private)
    }

    pub(crate) fn is_filled_at(private: &Path) -> bool {
        private.join("index").exists() && !private.join(DISOWNED).exists()
    }

    pub(crate) fn is_disowned(&self) -> bool {
        self.private.join(DISOWNED).exists()
    }

    /// Its files are nobody's work from now on. They stay, so that the next checkout has little to write.
    pub(crate) fn disown(private: &Path) -> Result<()> {
        files::write(&private.join(DISOWNED), "")
    }

    /// Makes the tracked files and the visible `.git` those of `commit`. Returns the submodules that could not be filled.
    pub fn check_out(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        // Twice as fast as `restore` on a large tree.
        self.git.run(&["checkout", "--quiet", "--force", "--detach", commit.as_str(), "--"])?;
        files::remove(&self.private.join(DISOWNED))?;
        let visible = self.root().join(".git");
        git_dir::write_visible(&self.repo, &visible, commit, &self.private.join("index"))?;
        line_endings::keep_clean(&self.git, &visible)?;
        self.fill_submodules()
    }

    /// Makes the tracked files those of a commit or tree. Git writes them, so build tools see that they changed.
    pub fn restore(&self, tree: &dyn Treeish) -> Result<()> {
        self.git.run(&["read-tree", "--reset", "-u", tree.as_str()]).map(drop)
    }

    /// The tree of the files as they are now, whether or not anyone committed. Only untracked paths can be left out.
    pub fn snapshot(&self, toolchains: &Toolchains, is_left_out: &dyn Fn(&Path) -> bool) -> Result<Staged> {
        let submodules: Vec<_> = self.git.declared_submodules()?.into_iter().map(|(_, path)| path).collect();
        // Git would run `git status` in each, under config that the agent can write. Adding them anew does not.
        let filled: Vec<_> =
            submodules.iter().filter(|path| self.root().join(path).join(".git").exists()).cloned().collect();
        if !filled.is_empty() {
            self.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &nul_terminated(&filled))?;
        }
        super::file_system::drop_old_spellings(&self.git, &self.private)?;
        staging::stage(&self.git, toolchains, is_left_out, Nested::Flatten { submodules: &submodules }, None)
    }

    /// The files of the last checkout or snapshot.
    pub fn tracked(&self) -> Result<Vec<PathBuf>> {
        self.git.paths(&["ls-files", "-z"])
    }

    /// Everything that is not tracked, in submodules too. A wholly untracked folder is one path.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listed = self.git.paths(&["ls-files", "-z", "--others", "--directory"])?;
        let mut untracked: Vec<PathBuf> = listed.iter().map(|path| path.components().collect()).collect();
        for submodule in self.submodules()? {
            let inner = match submodule.worktree {
                Some(worktree) => worktree.untracked()?,
                // Git does not look into the folder of a submodule, even one that we could not fill.
                None => files::entries(&self.root().join(&submodule.path))
                    .iter()
                    .filter_map(|entry| Some(entry.file_name()?.into()))
                    .collect(),
            };
            untracked.extend(inner.into_iter().map(|path| submodule.path.join(path)));
        }
        Ok(untracked)
    }
}
