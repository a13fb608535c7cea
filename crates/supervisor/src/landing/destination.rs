//! The branch that work lands on, as it was when the landing began.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc};

use vouchsafe_core::{
    id::{CommitId, RunId},
    settings::LandingSettings,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    files,
    git::{Commit, Repo},
    store::{Lock, Store, in_use::InUse},
};

use super::accepted::Accepted;

/// Holds the new commits from when they enter the repository until the branch does.
pub(super) const PENDING: &str = "refs/vouchsafe/pending-landing";
/// Holds the remote's branch while `--pr` checks work against it.
pub(super) const FETCHED_BASE: &str = "refs/vouchsafe/pull-request-base";
/// Holds a pull request's branch while `--pr` adds to it.
pub(super) const FETCHED_HEAD: &str = "refs/vouchsafe/pull-request-head";

/// Holds what the user has said about the commits and pull requests of one landing.
#[derive(Clone, Default)]
pub(super) struct LandOptions {
    pub message: Option<String>,
    /// These go before each run's frozen ones.
    pub settings: LandingSettings,
    pub is_proposal: bool,
    pub is_draft: bool,
}

pub(super) struct Destination<'a> {
    pub store: &'a Store,
    /// The commits that are made while trying combinations go to a folder of this landing's own.
    pub repo: Repo,
    pub branch: &'a str,
    pub tip: CommitId,
    /// Every accepted run of the repository, oldest first, whether or not it has landed.
    pub accepted: &'a [Accepted],
    pub cancel: &'a Cancel,
    pub announce: &'a (dyn Fn(&str) + Sync),
    pub options: LandOptions,
    ranges: RefCell<BTreeMap<[CommitId; 2], Rc<[Commit]>>>,
    held: RefCell<BTreeMap<CommitId, bool>>,
    scratch: PathBuf,
    _in_use: InUse,
}

impl<'a> Destination<'a> {
    /// The caller holds the lock from [`wait_for_other_landings`].
    pub fn new(
        store: &'a Store,
        repo: &Repo,
        (branch, tip): (&'a str, CommitId),
        accepted: &'a [Accepted],
        cancel: &'a Cancel,
        announce: &'a (dyn Fn(&str) + Sync),
    ) -> Result<Self> {
        let scratch = store.work_folder(&landing_id(repo));
        files::remove(&scratch)?;
        let (_in_use, repo) = (InUse::mark(&scratch)?, repo.with_objects_in(&scratch)?);
        let (options, ranges, held) = Default::default();
        Ok(Self {
            store,
            repo,
            branch,
            tip,
            accepted,
            cancel,
            announce,
            options,
            ranges,
            held,
            scratch,
            _in_use,
        })
    }

    /// The commits that the branch has gained since `base`, newest first.
    pub fn gained_since(&self, base: &CommitId) -> Result<Rc<[Commit]>> {
        self.range(base, &self.tip)
    }

    /// The commits in the history of `base` that the branch lacks, newest first.
    pub fn lacking_of(&self, base: &CommitId) -> Result<Rc<[Commit]>> {
        self.range(&self.tip, base)
    }

    fn range(&self, from: &CommitId, to: &CommitId) -> Result<Rc<[Commit]>> {
        /// The runs of a queue share a base, but a long chain of dependencies has as many as it has tasks.
        const MAX_KEPT: usize = 16;
        let (key, mut ranges) = ([from.clone(), to.clone()], self.ranges.borrow_mut());
        if let Some(commits) = ranges.get(&key) {
            return Ok(commits.clone());
        }
        if ranges.len() == MAX_KEPT {
            ranges.clear();
        }
        let commits: Rc<[Commit]> = self.repo.commits_since(from, to)?.into();
        ranges.insert(key, commits.clone());
        Ok(commits)
    }

    /// Whether the branch has `commit`, or all that it changed, as after a rebase.
    pub fn holds(&self, commit: &CommitId) -> Result<bool> {
        if let Some(known) = self.held.borrow().get(commit) {
            return Ok(*known);
        }
        let is_held = holds(&self.repo, &self.tip, commit)?;
        self.held.borrow_mut().insert(commit.clone(), is_held);
        Ok(is_held)
    }

    pub fn write_receipt(&self, run: &Accepted, parent: &CommitId, commit: &CommitId) -> Result<()> {
        crate::receipt::write(self.store, &self.repo, &run.frozen()?, &run.state, parent, commit)
    }

    /// Puts `commit` into the user's repository, with its receipt.
    pub fn keep_for_pushing(&self, run: &Accepted, parent: &CommitId, commit: &CommitId) -> Result<()> {
        self.repo.publish_refs(&[(run.id().git_ref("landing"), commit.clone())], parent)?;
        self.write_receipt(run, parent, commit)
    }
}

impl Drop for Destination<'_> {
    fn drop(&mut self) {
        let _ = files::remove(&self.scratch);
    }
}

/// Whether `tip` has `commit`, or all that it changed.
pub(super) fn holds(repo: &Repo, tip: &CommitId, commit: &CommitId) -> Result<bool> {
    let Some(fork) = repo.merge_base(tip, commit)? else { return Ok(false) };
    Ok(fork == *commit || has_change(repo, tip, &fork, commit)?)
}

/// Whether applying the change from `old` to `new` would leave `tip` as it is.
pub(super) fn has_change(repo: &Repo, tip: &CommitId, old: &CommitId, new: &CommitId) -> Result<bool> {
    let combined = repo.combine(old, new, tip)?;
    Ok(combined.conflicts.is_empty() && combined.tree == repo.tree_of(tip)?)
}

pub(super) fn tip_of(repo: &Repo, branch: &str) -> Result<CommitId> {
    repo.branch_tip(branch)?.ok_or_else(|| {
        HostError::refused(
            format!("there is no branch `{branch}`"),
            "`git branch` lists those that --onto can name",
        )
    })
}

/// A repository has one landing at a time.
pub(super) fn wait_for_other_landings(
    store: &Store,
    repo: &Repo,
    cancel: &Cancel,
    announce: &dyn Fn(&str),
) -> Result<Lock> {
    let path = store.lock_file(landing_id(repo).as_str());
    if Lock::is_held(&path) {
        announce("waiting for another `land` in this repository");
    }
    Lock::take(&path, cancel)
}

/// Removes what earlier landings left in the repository, and settles one that a crash cut short.
pub(crate) fn clean_up_unless_running(store: &Store, repo: &Repo) -> Result<()> {
    let path = store.lock_file(landing_id(repo).as_str());
    if !path.exists() {
        return Ok(());
    }
    let Some(_one_at_a_time) = Lock::try_take(&path)? else { return Ok(()) };
    repo.current_branch()?.iter().try_for_each(|branch| repo.recover_from_landing(branch))?;
    [PENDING, FETCHED_BASE, FETCHED_HEAD].into_iter().try_for_each(|git_ref| repo.forget(git_ref))
}

/// Names a landing's lock and its work folders.
pub(super) fn landing_id(repo: &Repo) -> RunId {
    RunId::new(format!("landing-{}", repo.key()))
}
