//! Connects the rules of test integrity to the repository and to a worktree.

use std::{cell::RefCell, fs, sync::Arc};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::CommandRun,
    finding::Finding,
    frozen::FrozenInputs,
    id::{BlobId, CommitId},
    row::Status,
    text::slug,
    tree::{Change, Entry, Listing},
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blob, Blobs, Repo},
    site::SiteRole,
};
use vouchsafe_integrity::{
    self as integrity, Input, Observed, Project, TestFiles,
    ports::{self, Commands, Files, Outcome, Variant},
};

use crate::{
    Candidate, CheckContext,
    deterministic::{Job, inventory_of},
    environment,
    output::with_excerpt,
};

/// The worktree for synthetic commits. It shares no build folder with the candidate's.
const REPLAY_SITE: &str = "replay";

/// `layer_one` is what the contract's commands gave on the candidate.
pub fn check(context: &CheckContext, candidate: &Candidate, layer_one: &Checked) -> Result<Checked> {
    let contract = &context.frozen.contract;
    let mut observed = Vec::new();
    for (criterion, _) in contract.checks() {
        let id = &criterion.id;
        let Some((base, own)) = candidate.baseline.of(id).zip(latest_run(layer_one, id)) else { continue };
        observed.push(Observed {
            criterion: id.clone(),
            on_base: outcome(base.clone())?,
            on_candidate: outcome(own.clone())?,
            is_met: layer_one.rows.iter().any(|row| row.id == *id && row.status == Status::Pass),
        });
    }
    let input = Input {
        project: project(context.frozen, &context.spec.base),
        candidate: &candidate.snapshot.commit,
        changes: candidate.changes,
        earlier: candidate.earlier,
    };
    let commands = Replays { context, cycle: candidate.cycle, layer_one };
    integrity::check(&input, observed, &RepoFiles::new(context.repo), &commands).map_err(host_error)
}

/// Commands that pass before the work cannot show that it was done.
pub fn already_green(context: &CheckContext, baseline: &Baseline) -> Option<Finding> {
    if context.spec.is_verify() {
        return None;
    }
    integrity::already_green(&context.frozen.contract, baseline)
}

/// Which files of a commit count as tests for a contract, and why.
pub fn test_files(repo: &Repo, frozen: &FrozenInputs, commit: &CommitId) -> Result<Vec<TestFiles>> {
    integrity::test_files(project(frozen, commit), &RepoFiles::new(repo)).map_err(host_error)
}

fn project<'a>(frozen: &'a FrozenInputs, base: &'a CommitId) -> Project<'a> {
    Project {
        contract: &frozen.contract,
        toolchains: frozen.toolchains(),
        tests: &frozen.settings.project.tests,
        base,
    }
}

fn latest_run<'a>(layer_one: &'a Checked, criterion: &str) -> Option<&'a CommandRun> {
    layer_one.commands.iter().rfind(|run| run.id == criterion)
}

fn outcome(command: CommandRun) -> Result<Outcome> {
    Ok(Outcome { inventory: inventory_of(&command)?, command })
}

fn host_error(error: ports::Error) -> HostError {
    *error.downcast().expect("the traits that are implemented here fail only with a HostError")
}

struct RepoFiles<'a> {
    repo: &'a Repo,
    /// One git process serves every read. It starts at the first.
    blobs: RefCell<Option<Blobs>>,
}

impl<'a> RepoFiles<'a> {
    fn new(repo: &'a Repo) -> Self {
        Self { repo, blobs: RefCell::default() }
    }
}

impl Files for RepoFiles<'_> {
    fn listing(&self, commit: &CommitId) -> ports::Result<Arc<Listing>> {
        Ok(self.repo.listing(commit)?)
    }

    fn changes(&self, old: &CommitId, new: &CommitId) -> ports::Result<Vec<Change>> {
        Ok(self.repo.changes(old, new)?)
    }

    fn read(&self, blob: &BlobId, max_bytes: usize) -> ports::Result<Option<Vec<u8>>> {
        let mut slot = self.blobs.borrow_mut();
        let blobs = slot.take().map_or_else(|| self.repo.blobs(), Ok)?;
        Ok(match slot.insert(blobs).read(blob, max_bytes as u64)? {
            Blob::Bytes(bytes) => Some(bytes),
            Blob::TooLarge(_) => None,
        })
    }

    fn read_after(&self, run: &CommandRun, path: &str, max_bytes: usize) -> Option<Vec<u8>> {
        let path = run.folder.join(path);
        let metadata = fs::symlink_metadata(&path).ok()?;
        if !metadata.is_file() || metadata.len() > max_bytes as u64 {
            return None;
        }
        fs::read(path).ok()
    }
}

struct Replays<'a> {
    context: &'a CheckContext<'a>,
    cycle: u32,
    layer_one: &'a Checked,
}

impl Replays<'_> {
    fn commit(&self, variant: &Variant, purpose: &str) -> Result<CommitId> {
        let repo = self.context.repo;
        let mut put = Vec::new();
        for (entry, text) in &variant.put {
            put.push(match text {
                Some(text) => Entry { oid: repo.write_blob(text.as_bytes())?, ..entry.clone() },
                None => entry.clone(),
            });
        }
        let tree = repo.edit_tree(&variant.commit, &variant.remove, &put)?;
        repo.commit_tree(&tree, &variant.commit, &format!("Check with {purpose}"))
    }
}

impl Commands for Replays<'_> {
    fn run(&self, id: &str, variant: &Variant, purpose: &str) -> ports::Result<Outcome> {
        let context = self.context;
        let mut checks = context.frozen.contract.checks();
        let (_, check) =
            checks.find(|(criterion, _)| criterion.id == id).expect("a criterion of the contract");
        (context.announce)(&format!("checking {id} with {purpose}"));
        let commit = &self.commit(variant, purpose)?;
        let logs = context.cycle_logs(self.cycle).join(slug(purpose));
        let site = context.workspace.site(REPLAY_SITE, SiteRole::Checks)?;
        site.check_out(commit)?;
        if let Some(failed) = environment::set_up(context, &site, commit, &logs)? {
            return Ok(outcome(failed)?);
        }
        let log = logs.join(format!("check-{}.log", slug(id)));
        let job = Job { context, site: &site, commit, id, check, log: &log };
        let is_broken_by_probes = latest_run(self.layer_one, id).is_some_and(|run| run.without_probes);
        let execution = if is_broken_by_probes { job.execute()? } else { job.execute_once()? };
        Ok(outcome(with_excerpt(execution.run))?)
    }
}
