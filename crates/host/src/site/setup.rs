//! Gives each command the worktree that a fresh clone and set-up would, while set-up runs as seldom as it can.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    command::CommandRun,
    id::{CommitId, Treeish},
};

use super::{
    cargo,
    checkout::CheckedOut,
    checkpoint::Checkpoints,
    handle::{Phase, Site},
    reads,
    shared::{HOMES, SiteRole},
    state::SetUpRecord,
};
use crate::{
    cancel::Cancel,
    disk,
    error::{HostError, Result},
};

/// At most this much of one command's output is copied. If a check changes any of the rest, set-up runs again.
const MAX_COPIED_BYTES: u64 = 256 << 20;

impl Site {
    /// Makes the worktree hold `commit` and the copied files. Once [`Self::set_up`] has succeeded for that commit,
    /// it also puts set-up's output and the site's HOME back as set-up left them.
    pub fn check_out(&self, commit: &CommitId) -> Result<CheckedOut> {
        let phase = self.enter(Phase::InUse);
        self.forget_output()?;
        let mut checked_out = self.reset_files(commit)?;
        let (logs, cancel) = match &phase {
            Phase::SetUp { commit: ready, logs, cancel } if ready == commit => (logs, cancel),
            _ => {
                self.enter(Phase::CheckedOut(commit.clone()));
                return Ok(checked_out);
            }
        };
        let record = self.state().checkpointed.clone();
        if let Some(removed) = self.restore(&record, record.made.len()) {
            checked_out.removed.extend(removed);
        } else {
            self.state().invalidate();
            if let Some(run) = self.set_up_clean(commit, logs, cancel)?.pop().filter(|run| !run.passed) {
                return Err(HostError::refused(
                    format!("a check spoiled what set-up made, and then `{}` {}", run.command, run.exit),
                    format!("see {}, then run `vouchsafe resume`", run.log.display()),
                ));
            }
            self.empty_temp()?;
        }
        self.enter(phase);
        Ok(checked_out)
    }

    /// Sets up for `commit`, which must be checked out. Returns the commands that ran; only the last can have failed.
    pub fn set_up(&self, commit: &CommitId, logs: &Path, cancel: &Cancel) -> Result<Vec<CommandRun>> {
        let is_generator = self.site_role == SiteRole::Generator;
        let runs = match self.enter(Phase::InUse) {
            _ if is_generator && self.shared.project.setup.is_empty() => Vec::new(),
            Phase::CheckedOut(held) if held == *commit => self.set_up_clean(commit, logs, cancel)?,
            Phase::SetUp { commit: ready, .. } if ready == *commit => Vec::new(),
            _ if is_generator => self.set_up_among_work(commit, logs, cancel)?,
            _ => self.reset_files(commit).and_then(|_| self.set_up_clean(commit, logs, cancel))?,
        };
        if !is_generator && runs.iter().all(|run| run.passed) {
            if !runs.is_empty() {
                // Later commands get an empty TMPDIR, and so must the first.
                self.empty_temp()?;
            }
            self.enter(Phase::SetUp {
                commit: commit.clone(),
                logs: logs.to_owned(),
                cancel: cancel.clone(),
            });
        }
        Ok(runs)
    }

    /// Goes back to the checkpoint before the first command that is stale, and runs the commands from there.
    fn set_up_clean(&self, commit: &CommitId, logs: &Path, cancel: &Cancel) -> Result<Vec<CommandRun>> {
        let (count, mut record) = (self.shared.project.setup.len(), self.state().checkpointed.clone());
        let first =
            self.first_stale(&record, commit, true)?.filter(|first| self.restore(&record, *first).is_some());
        tracing::debug!("{}: {} of {count} set-up commands are up to date", self.name, first.unwrap_or(0));
        if first != Some(count) {
            record.set_up_for = None;
            record.made.truncate(first.unwrap_or(0));
        }
        let has_leftovers = self.made() != record.made_paths();
        if first != Some(count) || has_leftovers {
            self.update_state(|state| {
                (state.current, state.checkpointed, state.generators_files) = (record.clone(), record, None);
            })?;
        }
        if has_leftovers {
            // A dependency that the commit no longer declares must not stay installed.
            self.reset_files(commit)?;
        }
        if first.is_none() {
            // A generator's HOME is new, or holds the session that it is to resume.
            if let Some(home) = self.home().filter(|_| self.site_role != SiteRole::Generator) {
                home.reset()?;
            }
            self.save(0)?;
        }
        let mut runs = Vec::new();
        if first != Some(count) {
            runs =
                self.run_commands(first.unwrap_or(0), commit, commit, logs, cancel, &|done| self.save(done))?;
            if runs.iter().all(|run| run.passed) {
                if self.shared.session.is_some() && count > 0 {
                    self.record_source(commit)?;
                }
                self.update_state(|state| {
                    state.current.set_up_for = Some(commit.clone());
                    state.checkpointed = state.current.clone();
                })?;
            }
        }
        if self.site_role == SiteRole::Generator {
            self.record_output(&BTreeSet::new())?;
        }
        Ok(runs)
    }

    /// Runs the stale commands on top of what is there, since the generator's files must stay as it left them.
    fn set_up_among_work(&self, commit: &CommitId, logs: &Path, cancel: &Cancel) -> Result<Vec<CommandRun>> {
        if !self.is_output_recorded() {
            self.record_output(&BTreeSet::new())?;
        }
        let record = self.state().current.clone();
        let is_lost =
            record.made_paths().iter().any(|path| self.root().join(path).symlink_metadata().is_err());
        let first = self.first_stale(&record, commit, false)?.filter(|_| !is_lost).unwrap_or(0);
        if first == self.shared.project.setup.len() {
            return Ok(Vec::new());
        }
        let interrupted = self.state().generators_files.clone();
        let generators_files = match interrupted {
            // What a set-up wrote before a crash is not the generator's.
            Some(listed) => {
                let paths = listed.iter().map(PathBuf::from).collect();
                self.record_output(&paths)?;
                paths
            }
            None => self.edits_to_output()?.new,
        };
        let files_before = self.snapshot()?;
        self.update_state(|state| {
            state.current.set_up_for = None;
            state.generators_files =
                Some(generators_files.iter().map(|path| path.to_string_lossy().into()).collect());
        })?;
        let runs = self.run_commands(first, commit, &files_before, logs, cancel, &|_| Ok(()));
        self.record_output(&generators_files)?;
        self.update_state(|state| {
            state.generators_files = None;
            if runs.as_ref().is_ok_and(|runs| runs.iter().all(|run| run.passed)) {
                state.current.set_up_for = Some(commit.clone());
            }
        })?;
        runs
    }

    /// Runs the commands from `first` until one fails, and notes what each made and read. `after_each` gets the
    /// number of commands that are done. In the end, the tracked files are those of `tree` again.
    fn run_commands(
        &self,
        first: usize,
        commit: &CommitId,
        tree: &dyn Treeish,
        logs: &Path,
        cancel: &Cancel,
        after_each: &dyn Fn(usize) -> Result<()>,
    ) -> Result<Vec<CommandRun>> {
        let commands = &self.shared.project.setup;
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        if first == 0 {
            self.state().session.clone_from(&self.shared.session);
            self.state().failed_when_fresh.clear();
        }
        let tracked = self.shared.repo.files(commit, &[])?.iter().map(|entry| entry.name()).collect();
        let mut known: BTreeSet<_> = self.untracked()?.into_iter().collect();
        // Cargo's folder outlasts a checkout, but the programs that set-up links there are set-up's output.
        known.retain(|path| !cargo::is_target(&self.root().join(path)));
        known.extend(self.made());
        let mut run_all = || {
            let mut runs: Vec<CommandRun> = Vec::new();
            for (index, command) in commands.iter().enumerate().skip(first) {
                let log = logs.join(format!("setup-{}.log", index + 1));
                let (run, read) =
                    reads::during(self.root(), &tracked, || self.run("setup", command, commit, &log, cancel));
                let mut made = self.untracked()?;
                made.retain(|path| !path.ends_with("__pycache__") && known.insert(path.clone()));
                self.note_command(index, &made, read)?;
                runs.push(run?);
                if runs.iter().any(|run| !run.passed) {
                    break;
                }
                after_each(index + 1)?;
            }
            Ok(runs)
        };
        let runs = run_all();
        // What set-up rewrote, such as a lockfile, is neither the commit nor the agent's work.
        self.worktree.restore(tree)?;
        runs
    }

    fn note_command(&self, index: usize, made: &[PathBuf], read: Vec<String>) -> Result<()> {
        let made = made.iter().map(|path| path.to_string_lossy().into_owned());
        let merge = |known: &mut Vec<String>, more: Vec<String>| {
            known.extend(more);
            known.sort();
            known.dedup();
        };
        self.update_state(|state| {
            let (record, count) = (&mut state.current, self.shared.project.setup.len());
            record.made.resize(count, Vec::new());
            record.read.resize(count, Vec::new());
            merge(&mut record.made[index], made.clone().collect());
            // A command that finds its work done reads less the second time.
            merge(&mut record.read[index], read);
            merge(&mut state.once_made, made.collect());
        })
    }

    fn save(&self, done: usize) -> Result<()> {
        // Only a later run would restore a generator's worktree.
        let budget = if self.site_role == SiteRole::Generator && self.shared.session.is_none() {
            0
        } else {
            MAX_COPIED_BYTES.min(disk::free_bytes(&self.private) / 20)
        };
        let roots = self.roots(&self.state().current, done);
        self.checkpoints().save(done, roots, budget)
    }

    /// Returns the paths that it removed from the worktree, or `None` if set-up has to start from nothing.
    fn restore(&self, record: &SetUpRecord, done: usize) -> Option<Vec<PathBuf>> {
        let restored = self.checkpoints().restore(done, self.roots(record, done)).and_then(|removed| {
            self.home().map_or(Ok(()), |home| home.link_shared())?;
            Ok(removed
                .iter()
                .filter_map(|path| Some(path.strip_prefix(&self.name).ok()?.to_owned()))
                .collect())
        });
        restored.inspect_err(|error| tracing::debug!("{}: set-up starts again: {error}", self.name)).ok()
    }

    /// What the first `done` commands could have written, from the work folder.
    fn roots(&self, record: &SetUpRecord, done: usize) -> Vec<PathBuf> {
        let made = record.made.iter().take(done).flatten().map(|path| Path::new(&self.name).join(path));
        made.chain([Path::new(HOMES).join(&self.name)]).collect()
    }

    fn checkpoints(&self) -> Checkpoints<'_> {
        Checkpoints { folder: self.private.join("checkpoints-v1"), base: &self.shared.folder }
    }
}
