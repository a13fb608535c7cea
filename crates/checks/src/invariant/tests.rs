//! Connects the rules of test integrity to the repository and to the replays.

use std::{cell::RefCell, fs, sync::Arc};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::{CommandRun, Trend},
    finding::Finding,
    frozen::FrozenInputs,
    id::{BlobId, CommitId},
    row::Status,
    tree::{Change, Listing},
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blob, Blobs, Repo},
};
use vouchsafe_integrity::{
    self as integrity, Input, Observed, Project, TestFiles,
    ports::{self, Files},
};

use super::replays::{self, Early, Replays, latest_run, outcome};
use crate::{Candidate, CheckContext};

/// `layer_one` is what the contract's commands gave on the candidate. Mutants are tried only if `is_passing`, which
/// says that the other checks found no fault.
pub(crate) fn check(
    context: &CheckContext,
    candidate: &Candidate,
    layer_one: &Checked,
    early: Early,
    is_passing: bool,
) -> Result<Checked> {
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
    let is_fixed = |run: &&CommandRun| {
        candidate.baseline.of(&run.id).is_some_and(|base| Trend::between(base, run) == Trend::Fixed)
    };
    let held_out = layer_one.commands.iter().filter(|run| contract.is_held_out(&run.id));
    let input =
        Input { fixed_held_out: held_out.filter(is_fixed).count(), is_passing, ..input(context, candidate) };
    let commands = Replays::new(context, candidate, layer_one, early);
    integrity::check(&input, observed, &RepoFiles::new(context.repo), &commands).map_err(host_error)
}

/// Lists the base's files and finds its runners' configs, which are kept for [`check`].
pub(crate) fn prepare(context: &CheckContext) -> Result<()> {
    context.repo.listing(&context.spec.base)?.runner_files(context.frozen.toolchains());
    Ok(())
}

/// Replays these criteria before the candidate's own results are known. Only what passes cleanly is kept.
/// `None` if there was nothing to replay.
pub(super) fn replay_early(
    context: &CheckContext,
    candidate: &Candidate,
    criteria: &[&str],
) -> Result<Option<Early>> {
    let on_base =
        context.frozen.contract.checks().filter_map(|(criterion, _)| candidate.baseline.of(&criterion.id));
    let on_base = on_base.map(|run| outcome(run.clone())).collect::<Result<Vec<_>>>()?;
    let variant = integrity::base_tests(&input(context, candidate), &on_base, &RepoFiles::new(context.repo));
    match variant.map_err(host_error)? {
        Some(variant) => replays::early(context, candidate, criteria, &variant).map(Some),
        None => Ok(None),
    }
}

fn input<'a>(context: &CheckContext<'a>, candidate: &Candidate<'a>) -> Input<'a> {
    Input {
        project: project(context.frozen, &context.spec.base),
        candidate: &candidate.snapshot.commit,
        changes: candidate.changes,
        earlier: candidate.earlier,
        requirement: context.frozen.test_requirement(candidate.baseline),
        mutants: context.frozen.proof.mutants,
        fixed_held_out: 0,
        is_passing: false,
    }
}

/// Commands that pass before the work cannot show that it was done.
pub fn already_green(context: &CheckContext, baseline: &Baseline) -> Option<Finding> {
    if context.spec.is_verify() || context.frozen.needs_failing_test(baseline) {
        return None;
    }
    integrity::already_green(baseline)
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
