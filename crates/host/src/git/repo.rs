//! The user's repository. We add objects, `vouchsafe/*` branches and `refs/vouchsafe/*`, and touch nothing else.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use vouchsafe_core::{
    id::{CommitId, TreeId, Treeish, short_digest},
    toolchain::Toolchains,
};

use super::{Change, Edits, Git, Listing, fields, latest::Latest, path, staging, text};
use crate::{
    cancel::Cancel,
    error::{GitCause, HostError, IoContext, Result},
    files,
    process::Limits,
};

/// A call of git may take as long as a check, and this long where checks have less.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Repo {
    pub(super) git: Git,
    root: PathBuf,
    pub(super) git_dir: PathBuf,
    common_dir: PathBuf,
    pub(super) private: Option<Arc<PrivateObjects>>,
    pub(super) object_format: String,
    pub(super) shallow: bool,
    /// The user's filters and line endings. Without them, a worktree's own `.git` would show files as changed.
    pub(super) borrowed_config: Arc<OnceLock<String>>,
    /// See [`Repo::for_commands`].
    pub(super) commands: Arc<str>,
    /// The parent of each commit that was made through this.
    pub(super) parents: Arc<Mutex<HashMap<CommitId, CommitId>>>,
    pub(super) latest_refs: Arc<Latest<CommitId, Arc<Vec<u8>>>>,
    pub(super) latest_listing: Arc<Latest<CommitId, Arc<Listing>>>,
    pub(super) latest_changes: Arc<Latest<[String; 2], Vec<Change>>>,
}

/// See [`Repo::with_objects_in`].
#[derive(Debug)]
pub(super) struct PrivateObjects {
    /// Holds `objects/`, and a file for each private ref.
    pub folder: PathBuf,
    pub users_git: Git,
    pub _temporary: Option<tempfile::TempDir>,
}

impl Repo {
    /// Finds the checkout that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        // Every command begins with these two calls, so neither waits for the other.
        let located = thread::scope(|scope| {
            scope.spawn(super::version);
            Self::locate(Git::at(folder))
        });
        super::version()?;
        located?.map_err(|stderr| {
            if GitCause::of(&stderr) == GitCause::NotARepository {
                let hint =
                    "change to your project's checkout, or make one: git init && git add -A && git commit";
                HostError::refused(format!("{} is not in a git checkout", folder.display()), hint)
            } else {
                HostError::refused(
                    format!("git cannot open {}: {stderr}", folder.display()),
                    "`git status` must work there",
                )
            }
        })
    }

    /// Makes a repository of the files in `folder`, for the demo.
    pub fn create(folder: &Path, message: &str) -> Result<Self> {
        super::version()?;
        let git = Git::at(folder);
        git.run(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        git.run(&["add", "--all", "--force"])?;
        as_us(&git).run(&["commit", "--quiet", "--no-gpg-sign", "--message", message])?;
        Self::discover(folder)
    }

    pub(super) fn locate(mut git: Git) -> Result<Result<Self, String>> {
        let questions = [
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
            "--is-shallow-repository",
        ];
        let answer =
            git.attempt(&[&["rev-parse", "--path-format=absolute"], &questions[..]].concat(), b"")?;
        let lines: Vec<_> = answer.stdout.split(|byte| *byte == b'\n').collect();
        let (0, [root, git_dir, common_dir, format, shallow, _]) = (answer.code, &lines[..]) else {
            return Ok(Err(answer.stderr));
        };
        git.0.folder = path(root);
        Ok(Ok(Self {
            git,
            root: path(root),
            git_dir: path(git_dir),
            common_dir: path(common_dir),
            private: None,
            object_format: text(format),
            shallow: *shallow == b"true",
            borrowed_config: Arc::default(),
            commands: Arc::default(),
            parents: Arc::default(),
            latest_refs: Arc::default(),
            latest_listing: Arc::default(),
            latest_changes: Arc::default(),
        }))
    }

    /// Returns the same repository with other calls of git, such as those for another git directory.
    pub(super) fn through(&self, git: Git) -> Self {
        Self { git, ..self.clone() }
    }

    /// The same repository, whose calls of git end soon after `cancel` does, or at `timeout`.
    pub fn with_limits(&self, cancel: Cancel, timeout: Duration) -> Self {
        let timeout = timeout.max(SHORTEST_TIMEOUT);
        Self { git: Git(self.git.0.clone(), Limits { cancel: Some(cancel), timeout }), ..self.clone() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory that all linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The checkout that the repository lies in. A bare repository and a submodule have none.
    pub fn main_checkout(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"))
    }

    pub fn is_shallow(&self) -> bool {
        self.shallow
    }

    /// Names the repository by its path. All of its linked worktrees have the same key.
    pub fn key(&self) -> String {
        short_digest(self.common_dir.as_os_str().as_encoded_bytes())
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        if let Some(commit) = self.private_ref(revision)? {
            return Ok(Some(commit));
        }
        let found = self.git.ask(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])?;
        Ok(found.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).map(CommitId::new))
    }

    pub fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        let was_made_here = self.parents.lock().unwrap_or_else(PoisonError::into_inner).contains_key(commit);
        Ok(was_made_here || self.resolve(commit.as_str())?.is_some())
    }

    pub(super) fn private_ref(&self, git_ref: &str) -> Result<Option<CommitId>> {
        let Some(file) = self.private_ref_file(git_ref) else { return Ok(None) };
        Ok(files::read_if_present(&file)?.map(|commit| CommitId::new(text(&commit))))
    }

    pub(super) fn private_ref_file(&self, git_ref: &str) -> Option<PathBuf> {
        let private = self.private.as_ref()?;
        git_ref.starts_with("refs/vouchsafe/").then(|| private.folder.join(git_ref))
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.git.oid(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        Ok(self.git.ask(&["merge-base", one.as_str(), other.as_str()])?.map(CommitId::new))
    }

    /// Paths that differ from HEAD or are untracked. A wholly untracked folder is one path.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        let status =
            self.git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"])?;
        Ok(fields(&status).filter_map(|entry| entry.get(3..)).map(path).collect())
    }

    /// The tree of the user's working files, made through a copy of their index. `leave_out` applies to untracked paths.
    /// `edits` spare a second look at every file.
    pub fn working_tree(&self, leave_out: &[PathBuf], edits: Option<&Edits>) -> Result<TreeId> {
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let (theirs, ours) = (self.git_dir.join("index"), scratch.path().join("index"));
        if theirs.exists() {
            files::copy_keeping_time(&theirs, &ours)?;
        }
        let is_left_out = |path: &Path| leave_out.iter().any(|left| path.starts_with(left));
        let git = self.git.clone().with("GIT_INDEX_FILE", ours);
        let staged = staging::stage(&git, Toolchains::bundled(), &is_left_out, staging::Nested::Skip, edits)?;
        match staged.refused.first() {
            None => Ok(staged.tree),
            Some(file) => Err(HostError::refused(
                format!("git cannot add {}: {}", file.path.display(), file.reason),
                "fix, move or ignore that file, so that `git add` takes it",
            )),
        }
    }

    /// Commits under the user's identity, or under ours if they have none.
    pub fn commit_tree(&self, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        let args = [
            "-c",
            "user.useConfigOnly=true",
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            parent.as_str(),
            tree.as_str(),
        ];
        let message = message.replace('\0', "");
        let commit = self
            .git
            .feed(&args, message.as_bytes())
            .or_else(|_| as_us(&self.git).feed(&args, message.as_bytes()))?;
        let commit = CommitId::new(text(&commit));
        self.parents.lock().unwrap_or_else(PoisonError::into_inner).insert(commit.clone(), parent.clone());
        Ok(commit)
    }

    /// Whether the index, or the history of a branch, a tag or one of `commits`, holds something at `path`.
    pub fn has_ever_tracked(&self, path: &Path, commits: &[&CommitId]) -> Result<bool> {
        let holds = |words: &[&str]| -> Result<bool> {
            let args = words.iter().map(Path::new).chain([Path::new("--"), path]);
            Ok(!self.git.run(&args.collect::<Vec<_>>())?.is_empty())
        };
        let mut history = vec!["rev-list", "-1", "--full-history", "--branches", "--tags", "--remotes"];
        history.extend(commits.iter().map(|commit| commit.as_str()));
        Ok(holds(&["ls-files"])? || holds(&history)?)
    }

    /// A patch between two commits or trees, with no driver or converter of the user's.
    pub fn patch(
        &self,
        old: &CommitId,
        new: &dyn Treeish,
        options: &[&str],
        paths: &[&Path],
    ) -> Result<Vec<u8>> {
        let fixed = ["-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv"];
        let format = if options.is_empty() { &["--patch"] } else { options };
        let words = fixed.iter().chain(format).copied().chain([old.as_str(), new.as_str(), "--"]);
        let args: Vec<_> = words.map(OsString::from).chain(paths.iter().map(OsString::from)).collect();
        self.git.run(&args)
    }
}

pub(super) fn as_us(git: &Git) -> Git {
    ["AUTHOR", "COMMITTER"].iter().fold(git.clone(), |git, who| {
        git.with(&format!("GIT_{who}_NAME"), "vouchsafe")
            .with(&format!("GIT_{who}_EMAIL"), "vouchsafe@localhost")
    })
}
