//! Runs `setup` when a site needs it, and remembers what it made.

use std::path::Path;

use vouchsafe_core::{
    command::CommandRun,
    id::Oid,
    scope::{MANIFESTS, file_name},
};

use super::{HOMES, Site, SiteRole, memory::stamp, reads};
use crate::{cancel::Cancel, error::Result, git::Change};

/// Files beside those in [`MANIFESTS`] that say what to install.
const OTHER_MANIFESTS: &[&str] = &[
    "setup.py",
    "setup.cfg",
    "pnpm-workspace.yaml",
    ".npmrc",
    ".yarnrc.yml",
    "go.work",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "environment.yml",
    ".python-version",
];
/// A command that says one of these, or makes one of [`BUILD_OUTPUTS`], depends on the source too.
const BUILD_WORDS: &[&str] = &["build", "compile", "generate", "codegen", "tsc", "cmake", "migrate"];
const BUILD_OUTPUTS: &[&str] = &["dist", "build", "out", "lib", "generated", ".next"];

impl Site {
    /// Sets up for `commit`, which must be checked out. Returns the commands that ran; only the last can have failed.
    ///
    /// Everything runs again when a manifest, a lockfile or a script that set-up names has changed. A command runs
    /// again when it builds, or when a file that it read has changed: a stale product would be tested in place of
    /// the change.
    pub fn set_up(&self, commit: &Oid, logs: &Path, cancel: &Cancel) -> Result<Vec<CommandRun>> {
        let commands = &self.shared.project.setup;
        let stale = self.stale_commands(commit)?;
        if stale.is_empty() {
            return Ok(Vec::new());
        }
        let from_nothing = match self.site_role {
            SiteRole::Generator => self.made().is_empty(),
            _ => stale.len() == commands.len(),
        };
        // Installing on top of an earlier set-up keeps what that installed.
        let stays_pristine = self.shared.is_pooled
            && (from_nothing || stale.len() < commands.len() && self.memory().is_pristine(self.root()));
        let home = self.shared.folder.join(HOMES).join(self.private.file_name().unwrap_or_default());
        let home_before = stays_pristine.then(|| stamp(vec![home.clone()]));
        self.remember(|memory| {
            (memory.set_up_for, memory.pristine) = (None, None);
            memory.made.resize(commands.len(), Vec::new());
            memory.read.resize(commands.len(), Vec::new());
        })?;
        let files_before =
            if self.site_role == SiteRole::Generator { self.snapshot()? } else { commit.clone() };
        // A dependency that the commit no longer declares must not stay installed.
        if self.site_role != SiteRole::Generator {
            self.remember(|memory| stale.iter().for_each(|index| memory.made[*index].clear()))?;
            self.check_out(commit)?;
        }
        let mut runs: Vec<CommandRun> = Vec::new();
        let mut before = self.worktree.untracked()?;
        let tracked = self.shared.repo.files(commit, &[])?.iter().map(|entry| entry.name()).collect();
        for index in stale {
            let log = logs.join(format!("setup-{}.log", index + 1));
            let (run, read) = reads::during(self.root(), &tracked, || {
                self.run("setup", &commands[index], commit, &log, cancel)
            });
            let after = self.worktree.untracked()?;
            let made = after.iter().filter(|path| !before.contains(path) && !path.ends_with("__pycache__"));
            self.remember(|memory| {
                memory.made[index].extend(made.map(|path| path.to_string_lossy().into_owned()));
                // A command that finds its work done reads less the second time.
                let known = &mut memory.read[index];
                known.extend(read);
                known.sort();
                known.dedup();
            })?;
            before = after;
            runs.push(run.inspect_err(|_| _ = self.worktree.restore(&files_before))?);
            if runs.last().is_some_and(|run| !run.passed) {
                break;
            }
        }
        // What set-up rewrote, such as a lockfile, is neither the commit nor the agent's work.
        self.worktree.restore(&files_before)?;
        if runs.iter().all(|run| run.passed) {
            self.remember(|memory| {
                memory.set_up_for = Some(commit.clone());
                // The next task gets a new HOME, so it could not use what was installed in this one.
                let is_reusable = home_before.is_some_and(|before| before == stamp(vec![home]));
                memory.pristine = is_reusable.then(|| memory.stamp(self.root()));
            })?;
        }
        Ok(runs)
    }

    fn stale_commands(&self, commit: &Oid) -> Result<Vec<usize>> {
        let commands = &self.shared.project.setup;
        let memory = self.memory();
        let Some(previous) = memory.set_up_for.as_ref().filter(|_| memory.made.len() == commands.len())
        else {
            return Ok((0..commands.len()).collect());
        };
        let changes =
            if previous == commit { Vec::new() } else { self.shared.repo.changes(previous, commit)? };
        let mut changed = changes.iter().flat_map(|change| change.entries()).map(|entry| entry.name());
        let is_lost =
            memory.made.iter().flatten().any(|path| self.root().join(path).symlink_metadata().is_err());
        let everything = is_lost
            || changed
                .any(|path| is_manifest(&path) || commands.iter().any(|command| mentions(command, &path)));
        let builds = |index: usize| {
            commands[index].split(|c: char| !c.is_alphanumeric()).any(|word| BUILD_WORDS.contains(&word))
                || memory.made[index]
                    .iter()
                    .any(|path| BUILD_OUTPUTS.contains(&file_name(path)) || path.ends_with(".so"))
        };
        let first_outdated =
            memory.read.iter().position(|read| changes.iter().any(|change| outdates(change, read)));
        let is_outdated = |index: usize| first_outdated.is_some_and(|first| first <= index);
        Ok((0..commands.len())
            .filter(|index| everything || is_outdated(*index) || (!changes.is_empty() && builds(*index)))
            .collect())
    }

    fn remember(&self, change: impl FnOnce(&mut super::Memory)) -> Result<()> {
        let mut memory = self.memory();
        change(&mut memory);
        memory.write(&self.private)
    }
}

/// `read` is sorted. A new file counts where its kind was read beside it, as by a wildcard.
fn outdates(change: &Change, read: &[String]) -> bool {
    let is_read = |path: &str| read.binary_search_by_key(&path, String::as_str).is_ok();
    let is_like_one_read = || {
        let new = change.name();
        let kind = |path| (Path::new(path).parent(), Path::new(path).extension());
        read.iter().any(|path| kind(path) == kind(&new) && !is_manifest(path))
    };
    is_read(reads::EVERYTHING)
        || change.entries().any(|entry| is_read(&entry.name()))
        || change.old.is_none() && is_like_one_read()
}

fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    MANIFESTS.iter().any(|(manifest, lockfiles)| *manifest == name || lockfiles.contains(&name))
        || OTHER_MANIFESTS.contains(&name)
        || (path.contains("requirements") && name.ends_with(".txt"))
}

fn mentions(command: &str, path: &str) -> bool {
    let mut words = command.split(|c: char| c.is_whitespace() || "'\";&|<>=()".contains(c));
    words.any(|word| word.trim_start_matches("./") == path || (word == "make" && path == "Makefile"))
}
