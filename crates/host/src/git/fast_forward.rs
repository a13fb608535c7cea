//! Moves a checked-out branch forward, with its files and its index, wholly or not at all.
//!
//! `git merge` writes one file after another, and stops halfway when it cannot write one. Here git writes the new
//! files and the new index to a staging folder, which is where a full disk or a failing filter shows. A helper
//! process that outlasts our death then swaps them in, and undoes the swap if any step fails. If the machine itself
//! goes down meanwhile, the next landing finds the plan, and finishes or undoes it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::{CommitId, digest};

use super::{
    Repo,
    command::{Git, fields, text},
    file_swap::{FileSwap, NEW_FILES},
};
use crate::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
    process::{self, Limits},
    store::Lock,
};

/// The first argument that makes our binary the helper.
pub const ARGUMENT: &str = "__fast-forward";
pub(super) const REFLOG_MESSAGE: &str = "vouchsafe: land";
const PLAN: &str = "plan.v1.json";
const NEW_INDEX: &str = "index";
/// The helper's exit status when another git is using the index, as an editor's does now and then.
const INDEX_BUSY: i32 = 75;
const ATTEMPTS: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Plan {
    branch: String,
    old: CommitId,
    new: CommitId,
    /// The hash of the index that the new one was made from.
    index_before: String,
    swap: FileSwap,
}

impl Repo {
    /// `branch` is checked out here, and is at `old`.
    pub(super) fn fast_forward(&self, branch: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        for attempt in 0..ATTEMPTS {
            std::thread::sleep(Duration::from_millis(200) * attempt);
            let swapped = self.stage(branch, old, new).and_then(|()| self.run_helper());
            // The helper has done this itself, unless it was killed or never started.
            self.settle_fast_forward()?;
            if self.branch_tip(branch)?.as_ref() == Some(new) || swapped? {
                // Neither is needed, but `git merge` leaves both so.
                let _ = self.git.run(&["update-ref", "ORIG_HEAD", old.as_str()]);
                let _ = self.git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
                return Ok(());
            }
            tracing::debug!(attempt, "another git is using the index");
        }
        Err(HostError::refused(
            format!("another git is using the index of {}", self.root().display()),
            format!(
                "wait for it, or remove {} if none is running; then land again",
                self.index_lock().display()
            ),
        ))
    }

    /// Finishes or undoes a fast-forward that was cut short, and removes its staging folder.
    pub(super) fn settle_fast_forward(&self) -> Result<()> {
        let staging = self.staging_folder();
        if !staging.exists() {
            return Ok(());
        }
        let _helper_is_done = Lock::take(&staging.join("lock"), &Cancel::default())?;
        self.settle(&staging)
    }

    /// A rename cannot cross file systems, and a linked worktree may lie on another than its git directory.
    fn staging_folder(&self) -> PathBuf {
        let device = |folder: &Path| folder.metadata().ok().map(|meta| meta.dev());
        if device(&self.git_dir) == device(self.root()) {
            self.git_dir.join("vouchsafe-landing")
        } else {
            self.root().join(".vouchsafe-landing")
        }
    }

    fn index_lock(&self) -> PathBuf {
        self.git_dir.join("index.lock")
    }

    fn index_digest(&self) -> Result<String> {
        Ok(digest(files::read_if_present(&self.git_dir.join("index"))?.unwrap_or_default()))
    }

    /// Writes the new files, the new index and the plan. Nothing of the user's changes here.
    fn stage(&self, branch: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        let staging = self.staging_folder();
        let (new_files, new_index) = (staging.join(NEW_FILES), staging.join(NEW_INDEX));
        fs::create_dir_all(&new_files).doing("create", &new_files)?;
        files::write(&staging.join(".gitignore"), "*\n")?;
        let (index_before, index) = (self.index_digest()?, self.git_dir.join("index"));
        let old_index = staging.join("old-index");
        if index.exists() {
            files::copy_keeping_time(&index, &old_index)?;
        }
        let in_checkout = self.git.clone().with("GIT_INDEX_FILE", &old_index);
        in_checkout.attempt(&["update-index", "-q", "--ignore-submodules", "--refresh"], b"")?;

        // In an empty folder, this merge writes just the files that change.
        let merge = ["read-tree", "--no-recurse-submodules", "-m", "-u", old.as_str(), new.as_str()];
        if old_index.exists() {
            files::copy_keeping_time(&old_index, &new_index)?;
        }
        let mut in_staging = (self.git.clone().with("GIT_INDEX_FILE", &new_index))
            .with("GIT_DIR", &self.git_dir)
            .with("GIT_WORK_TREE", &new_files);
        in_staging.0.folder = new_files;
        let (in_staging, mut args) = self.with_filters_in_checkout(in_staging)?;
        args.extend(merge.map(str::to_owned));
        in_staging.run(&args).map_err(|error| match error {
            HostError::Git { stderr, .. } => HostError::refused(
                format!("git cannot write the new files: {stderr}"),
                "your files are as they were; look for a full disk or a failing filter, then land again",
            ),
            other => other,
        })?;
        // Git's own test for work that would be lost comes last, since filters may have taken long.
        in_checkout.run(&[&merge[..], &["--dry-run"]].concat())?;

        let swap = FileSwap::plan(&self.changes(old, new)?, self.root(), &staging);
        let plan = Plan { branch: branch.to_owned(), old: old.clone(), new: new.clone(), index_before, swap };
        let path = staging.join(PLAN);
        files::replace(&path, serde_json::to_vec(&plan).map_err(Into::into).doing("write", &path)?)
    }

    /// Git starts filters in the folder that it writes to, but one such as `./tools/decrypt` works only in the checkout.
    /// Returns `git`, and the options for it that make each filter go there first.
    fn with_filters_in_checkout(&self, git: Git) -> Result<(Git, Vec<String>)> {
        let listing = self
            .git
            .attempt(&["config", "-z", "--get-regexp", r"^filter\..*\.(smudge|process)$"], b"")?
            .stdout;
        let entries: Vec<_> = fields(&listing).map(text).collect();
        // The last value of a key counts, and an empty one turns the filter off.
        let filters: BTreeMap<_, _> =
            entries.iter().map(|entry| entry.split_once('\n').unwrap_or((entry, ""))).collect();
        let (mut git, mut options) = (git.with("VOUCHSAFE_CHECKOUT", self.root()), Vec::new());
        for (key, command) in filters.into_iter().filter(|(_, command)| !command.is_empty()) {
            let variable = format!("VOUCHSAFE_FILTER_{}", options.len());
            git = git.with(&variable, format!("cd \"$VOUCHSAFE_CHECKOUT\" || exit\n{command}"));
            options.push(format!("--config-env={key}={variable}"));
        }
        Ok((git, options))
    }

    /// Returns false if the index was busy, in which case nothing has changed.
    fn run_helper(&self) -> Result<bool> {
        let binary = std::env::current_exe().doing("find", Path::new("our own binary"))?;
        let mut helper = self.git.0.running(&binary, [ARGUMENT.as_ref(), self.root()]);
        helper.folder = std::env::current_dir().unwrap_or(helper.folder);
        let ended = process::capture(&helper, b"", &Limits { cancel: None, ..Limits::default() });
        let ended = ended.map_err(io::Error::other).doing("start", &binary)?;
        match ended.code {
            0 => Ok(true),
            INDEX_BUSY => Ok(false),
            code => {
                let why =
                    if ended.stderr.is_empty() { format!("it ended with {code}") } else { ended.stderr };
                Err(HostError::refused(
                    format!("the checkout cannot be updated: {why}"),
                    "your files are as they were; fix that, then land again",
                ))
            }
        }
    }

    /// The helper's work. Returns false if the index is busy.
    fn swap_in(&self, staging: &Path) -> Result<bool> {
        let Some(plan) = read_plan(staging)? else { return Ok(false) };
        let lock = self.index_lock();
        let mut locked = match File::create_new(&lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            created => created.doing("create", &lock)?,
        };
        let mut fill = || {
            io::copy(&mut File::open(staging.join(NEW_INDEX))?, &mut locked)?;
            locked.sync_data()?;
            // Git compares the index's own time with its entries' to notice quick edits.
            match self.git_dir.join("index").metadata() {
                Ok(index) => locked.set_modified(index.modified()?),
                Err(_) => Ok(()),
            }
        };
        fill().inspect_err(|_| _ = fs::remove_file(&lock)).doing("write", &lock)?;
        if self.index_digest()? != plan.index_before || self.current_branch()?.as_ref() != Some(&plan.branch)
        {
            return Ok(false);
        }
        plan.swap.apply(self.root(), staging)?;
        let git_ref = format!("refs/heads/{}", plan.branch);
        self.git.run(&[
            "update-ref",
            "-m",
            REFLOG_MESSAGE,
            &git_ref,
            plan.new.as_str(),
            plan.old.as_str(),
        ])?;
        Ok(true)
    }

    /// The branch decides: if it has moved, the index follows it, and if not, the files go back.
    fn settle(&self, staging: &Path) -> Result<()> {
        if let Some(plan) = read_plan(staging)? {
            let has_moved = match self.branch_tip(&plan.branch)? {
                Some(tip) => self.is_ancestor(&plan.new, &tip)?,
                None => false,
            };
            tracing::debug!(has_moved, branch = plan.branch, "settling a fast-forward");
            if has_moved {
                plan.swap.remove_emptied_folders(self.root());
            } else if self.current_branch()?.as_ref() == Some(&plan.branch) {
                plan.swap.undo(self.root(), staging)?;
            }
            let lock = self.index_lock();
            let held = files::read_if_present(&lock)?;
            if held.is_some() && held == files::read_if_present(&staging.join(NEW_INDEX))? {
                let released = if has_moved {
                    fs::rename(&lock, self.git_dir.join("index"))
                } else {
                    fs::remove_file(&lock)
                };
                released.doing("release", &lock)?;
            }
            files::remove(&staging.join(PLAN))?;
        }
        files::remove(staging)
    }
}

fn read_plan(staging: &Path) -> Result<Option<Plan>> {
    let path = staging.join(PLAN);
    let Some(json) = files::read_if_present(&path)? else { return Ok(None) };
    serde_json::from_slice(&json).map_err(|error| HostError::Damaged { path, detail: error.to_string() })
}

/// The helper's entry point. It takes the root of the checkout, and returns its exit status.
pub fn main(mut args: impl Iterator<Item = OsString>) -> i32 {
    // The handlers keep a signal from ending the swap halfway.
    let _signals = Cancel::on_signals();
    let mut swap = || {
        let mut checkout = Repo::discover(args.next().unwrap_or_default().as_ref())?;
        checkout.git = checkout.git.uninterrupted();
        let staging = checkout.staging_folder();
        let _at_work = Lock::take(&staging.join("lock"), &Cancel::default())?;
        let swapped = checkout.swap_in(&staging);
        checkout.settle(&staging).and(swapped)
    };
    match swap() {
        Ok(true) => 0,
        Ok(false) => INDEX_BUSY,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error}");
            1
        }
    }
}
