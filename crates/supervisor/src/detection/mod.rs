//! Finds a project's own set-up and checks, and tries them.

mod trial;

use std::{collections::BTreeSet, path::Path};

use vouchsafe_core::{
    id::CommitId,
    text::code_span,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::{
    detect::{self, Kind, Proposal, Step},
    text,
};
use vouchsafe_host::{
    cancel::Cancel,
    git::{Blob, Repo},
};

pub use self::trial::Trial;
use crate::{config, context::read_text, failure::Result, request_builder::RequestBuilder};

/// Files that lie deeper say nothing about a project's commands.
const MAX_DEPTH: usize = 5;

/// The proposals for the files in a folder, best first.
pub fn in_folder(root: &Path, toolchains: &Toolchains) -> Vec<Proposal> {
    let known = toolchains.clone();
    let is_the_projects = move |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_marked =
            || known.patterns(FileKind::CacheMarkers).any(|marker| entry.path().join(marker).exists());
        name != ".git" && !known.is(FileKind::Packages, &name) && !is_marked()
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).max_depth(Some(MAX_DEPTH)).filter_entry(is_the_projects);
    let files = walk.build().flatten().filter(|entry| entry.path().is_file());
    let mut paths: Vec<_> =
        files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect();
    paths.sort();
    detect::proposals(toolchains, &paths, &|path| read_text(&root.join(path)).ok())
}

/// The proposals for the files of a commit, best first.
pub fn in_commit(repo: &Repo, commit: &CommitId, toolchains: &Toolchains) -> Result<Vec<Proposal>> {
    let listing = repo.listing(commit)?;
    let is_wanted = |path: &&str| {
        path.matches('/').count() < MAX_DEPTH && !toolchains.is_within(FileKind::Packages, path)
    };
    let paths: Vec<_> = listing.under("").filter(is_wanted).map(str::to_owned).collect();
    let blobs = std::cell::RefCell::new(repo.blobs()?);
    let read = |path: &str| match blobs.borrow_mut().read(&listing.get(path)?.oid, text::MAX_BYTES as u64) {
        Ok(Blob::Bytes(bytes)) => text::decode(&bytes).ok(),
        Ok(Blob::TooLarge(_)) | Err(_) => None,
    };
    Ok(detect::proposals(toolchains, &paths, &read))
}

impl RequestBuilder<'_> {
    /// Where neither a config nor a flag names a command, takes those that `init` would write for `base`.
    ///
    /// They come from the base, so that a change cannot choose its own checks.
    pub fn detect_commands(
        &mut self,
        base: &CommitId,
        cancel: &Cancel,
        announce: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        let (options, settings) = (&self.options, &self.config.settings);
        let named = [&options.check, &settings.project.setup, &settings.project.checks];
        let has_commands = named.iter().any(|commands| !commands.is_empty()) || options.deliverable.is_some();
        if has_commands || self.files.join(config::PROJECT_FILE).exists() {
            return Ok(());
        }
        let (context, repo, toolchains) = (self.context, &self.repo, &self.toolchains);
        let mut proposals = in_commit(repo, base, toolchains)?;
        // A fleet's commands run on its workers, which may have tools that this machine lacks.
        let proposal = if self.is_for_fleet {
            proposals.swap_remove(0)
        } else {
            let store = &context.store;
            Trial { store, repo, commit: base, settings, toolchains, cancel, announce }.choose(proposals)?
        };
        for step in &proposal.steps {
            let command = code_span(&step.command);
            match &step.left_out {
                Some(why) => context.warn(format!("{command} is left out: {why}"), None),
                None => announce(&format!("{command}, from {}, is a check", step.source)),
            }
        }
        proposal.notes.iter().for_each(|note| context.warn(note, None));
        // Linters alone would let work pass that no test has seen.
        if proposal.has_tests() {
            announce("`vouchsafe init` saves these commands, so that they are not tried again");
            let project = &mut self.config.settings.project;
            (project.setup, project.checks) = (proposal.setup(), proposal.checks());
        }
        Ok(())
    }

    /// Where flags name the checks and no config names a set-up, takes the first one of `init`'s with which they start.
    pub fn detect_set_up(
        &mut self,
        base: &CommitId,
        cancel: &Cancel,
        announce: &(dyn Fn(&str) + Sync),
    ) -> Result<()> {
        let (checks, settings) = (&self.options.check, &self.config.settings);
        if checks.is_empty()
            || !settings.project.setup.is_empty()
            || self.files.join(config::PROJECT_FILE).exists()
        {
            return Ok(());
        }
        let (store, repo, toolchains) = (&self.context.store, &self.repo, &self.toolchains);
        let mut setups: Vec<_> = in_commit(repo, base, toolchains)?.iter().map(Proposal::setup).collect();
        if setups.iter().all(Vec::is_empty) {
            return Ok(());
        }
        setups.push(Vec::new());
        let with = |setup: &Vec<String>| {
            let step = |command: &String| Step {
                kind: Kind::Test,
                command: command.clone(),
                source: "--check".to_owned(),
                setup: setup.clone(),
                left_out: None,
                starts_runner: false,
                linters: BTreeSet::new(),
            };
            Proposal { steps: checks.iter().map(step).collect(), ..Proposal::default() }
        };
        let trial = Trial { store, repo, commit: base, settings, toolchains, cancel, announce };
        self.config.settings.project.setup = trial.choose(setups.iter().map(with).collect())?.setup();
        Ok(())
    }
}
