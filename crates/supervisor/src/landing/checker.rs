//! Runs a contract's layer 1 on a combination, with the branch's tip as the baseline.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use vouchsafe_checks::{Candidate, CheckContext, deterministic, layer_one};
use vouchsafe_core::{
    assessment::{Baseline, Checked, Snapshot},
    command::CommandRun,
    finding::{Effect, Finding},
    frozen::FrozenInputs,
    id::{CommitId, RunId},
    row::{Row, Status},
    run::RunSpec,
};
use vouchsafe_host::{disk, error::Result, files, site::Workspace};

use super::{
    accepted::{Accepted, environment_key},
    destination::{Destination, landing_id},
    outcome::Refusal,
    stack::Step,
};

/// Each keeps worktrees on the disk and locks open, so the oldest is closed when another is needed.
const MAX_WORKSPACES: usize = 4;

/// A contract whose checks a combination has to pass.
#[derive(Clone, Copy)]
pub(super) struct Gate<'a> {
    pub run: &'a Accepted,
    /// Its work is on the branch already, so only the checks that the branch still meets count.
    pub has_landed: bool,
}

/// It runs the same checks on the same commit only once.
pub(super) struct Checker<'a> {
    destination: &'a Destination<'a>,
    /// Tests are counted against this commit. A pull request that is behind the branch has an earlier one.
    pub against: CommitId,
    workspaces: VecDeque<(RunId, Workspace)>,
    keys: BTreeMap<RunId, String>,
    baselines: BTreeMap<(String, CommitId), Baseline>,
    results: BTreeMap<(String, bool, CommitId), Option<Refusal>>,
}

impl<'a> Checker<'a> {
    pub fn new(destination: &'a Destination<'a>) -> Self {
        let (workspaces, keys, baselines, results) = Default::default();
        Self { destination, against: destination.tip.clone(), workspaces, keys, baselines, results }
    }

    /// The work that landed after some of `steps` began. With it, landing two runs in turn is as safe as landing both.
    pub fn landed_meanwhile(&self, steps: &[Step]) -> Result<Vec<Gate<'a>>> {
        let mut gained = BTreeSet::new();
        for base in steps.iter().map(|step| &step.run.state.spec.base).collect::<BTreeSet<_>>() {
            gained.extend(self.destination.gained_since(base)?.iter().map(|commit| commit.id.clone()));
        }
        let builds_on = |run: &Accepted, other: &Accepted| {
            run.may_depend_on(other) || run.state.spec.task_key() == other.state.spec.task_key()
        };
        let landed = self.destination.accepted.iter().filter(|other| {
            other.landed_as().is_some_and(|commit| gained.contains(commit))
                && !steps.iter().all(|step| builds_on(step.run, other))
                && other.frozen().is_ok()
        });
        Ok(landed.map(|run| Gate { run, has_landed: true }).collect())
    }

    /// Why the top of `steps` does not pass the checks of all that is in it, if it does not.
    pub fn check_all(&mut self, steps: &[Step<'a>]) -> Result<Option<Refusal>> {
        let stacked = steps.iter().rev().map(|step| Gate { run: step.run, has_landed: false });
        for gate in stacked.chain(self.landed_meanwhile(steps)?) {
            if let Some(refusal) = self.check(gate, steps)? {
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    /// The runs of commands on the commits that it has checked against.
    pub fn baseline_commands(&self) -> impl Iterator<Item = &CommandRun> {
        self.baselines.values().flat_map(|baseline| &baseline.commands)
    }

    pub fn have_same_checks(&mut self, one: &Accepted, other: &Accepted) -> Result<bool> {
        Ok(self.key(one)? == self.key(other)?)
    }

    /// Why the top of `steps` does not pass `gate`, if it does not. The refusal is worded for the topmost run.
    pub fn check(&mut self, gate: Gate, steps: &[Step]) -> Result<Option<Refusal>> {
        let Some(top) = steps.last() else { return Ok(None) };
        let question = (self.key(gate.run)?, gate.has_landed, top.commit.clone());
        if !self.results.contains_key(&question) {
            let result =
                self.run_checks(gate, steps, &top.commit).or_else(|it| Refusal::of_error(it).map(Some))?;
            self.destination.cancel.check()?;
            if result.is_some() {
                // What commands did on a full disk says nothing about the commit.
                disk::ensure_room(self.destination.store, &self.destination.repo)?;
            }
            tracing::debug!(of = %gate.run.id(), on = %top.commit, passed = result.is_none(), "ran layer 1");
            self.results.insert(question.clone(), result);
        }
        let Some(mut refusal) = self.results[&question].clone() else { return Ok(None) };
        let is_own = self.have_same_checks(gate.run, top.run)?;
        if is_own {
            refusal.broken.clear();
        }
        let name = if is_own { top.run.name() } else { gate.run.name() };
        refusal.reason =
            format!("combined with {}, the checks of `{name}` {}", self.destination.branch, refusal.reason);
        Ok(Some(refusal))
    }

    fn key(&mut self, run: &Accepted) -> Result<String> {
        if !self.keys.contains_key(run.id()) {
            self.keys.insert(run.id().clone(), run.checks_key()?);
        }
        Ok(self.keys[run.id()].clone())
    }

    /// The reason of the refusal is only the end of a sentence about the checks.
    fn run_checks(&mut self, gate: Gate, steps: &[Step], commit: &CommitId) -> Result<Option<Refusal>> {
        let Destination { repo, cancel, announce, branch, .. } = self.destination;
        let tip = &self.against.clone();
        let (run, key, mut frozen) = (gate.run, (self.key(gate.run)?, tip.clone()), gate.run.frozen()?);
        // One contract's permission to change a test must not count as a loss against another's.
        let may_change: BTreeSet<_> =
            steps.iter().flat_map(|step| &step.run.state.spec.contract.may_change_tests).collect();
        frozen.contract.may_change_tests = may_change.into_iter().cloned().collect();
        let position = self.open_workspace(&frozen)?;
        let workspace = &self.workspaces[position].1;
        let spec = RunSpec { base: tip.clone(), head: Some(commit.clone()), ..run.state.spec.clone() };
        let logs = run.folder.logs().join("landing");
        let context = CheckContext { repo, spec: &spec, frozen: &frozen, workspace, logs, cancel, announce };
        if !self.baselines.contains_key(&key) {
            announce(&format!("running the checks of `{}` on {branch} as it is", run.name()));
            files::remove(&context.logs)?;
            self.baselines.insert(key.clone(), deterministic::baseline(&context)?);
        }
        let baseline = &self.baselines[&key];
        let frozen = if gate.has_landed { still_met(&frozen, baseline) } else { frozen.clone() };
        let context = CheckContext { frozen: &frozen, ..context };

        let mut faults = faults_on(&context, run, baseline, commit)?;
        if gate.has_landed && !faults.is_empty() {
            // The baseline has only commands, and the branch may have left a scenario or a plug-in behind as well.
            let before = faults_on(&context, run, baseline, tip)?;
            faults.findings.retain(|finding| before.findings.iter().all(|old| old.id != finding.id));
            faults.rows.retain(|row| before.rows.iter().all(|old| old.id != row.id));
        }
        if faults.is_empty() {
            return Ok(None);
        }
        workspace.secrets().mask(&mut faults.findings);
        let is_fixable = faults.findings.iter().any(|finding| finding.effect.is_defect());
        let criteria = frozen.contract.checks().map(|(criterion, _)| criterion);
        Ok(Some(Refusal {
            reason: if is_fixable { "fail" } else { "cannot be completed" }.into(),
            hint: Some(format!("the logs are in {}", context.logs.join(commit.short()).display())),
            is_fixable,
            broken: criteria.filter(|it| faults.rows.iter().any(|row| row.id == it.id)).cloned().collect(),
            findings: faults.findings,
        }))
    }

    /// Returns its position in `workspaces`.
    fn open_workspace(&mut self, frozen: &FrozenInputs) -> Result<usize> {
        let Destination { store, repo, .. } = self.destination;
        let id = RunId::new(format!("{}-{}", landing_id(repo), environment_key(frozen)));
        if let Some(position) = self.workspaces.iter().position(|(open, _)| *open == id) {
            return Ok(position);
        }
        if self.workspaces.len() == MAX_WORKSPACES {
            self.close_oldest_workspace();
        }
        files::remove(&store.work_folder(&id))?;
        let workspace = Workspace::new(repo, store, &id, frozen)?;
        self.workspaces.push_back((id, workspace));
        Ok(self.workspaces.len() - 1)
    }

    fn close_oldest_workspace(&mut self) {
        if let Some((id, workspace)) = self.workspaces.pop_front() {
            drop(workspace);
            let _ = files::remove(&self.destination.store.work_folder(&id));
        }
    }
}

impl Drop for Checker<'_> {
    fn drop(&mut self) {
        while !self.workspaces.is_empty() {
            self.close_oldest_workspace();
        }
    }
}

/// What layer 1 found, without what a person has excused.
struct Faults {
    findings: Vec<Finding>,
    /// The rows that are not met.
    rows: Vec<Row>,
}

impl Faults {
    fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.rows.is_empty()
    }
}

fn faults_on(
    context: &CheckContext,
    run: &Accepted,
    baseline: &Baseline,
    commit: &CommitId,
) -> Result<Faults> {
    let context = CheckContext { logs: context.logs.join(commit.short()), ..context.clone() };
    let snapshot =
        Snapshot { commit: commit.clone(), tree: context.repo.tree_of(commit)?, ..Snapshot::default() };
    let changes = context.repo.changes(&context.spec.base, commit)?;
    let candidate = Candidate { cycle: 0, snapshot: &snapshot, changes: &changes, baseline, earlier: &[] };
    let Checked { mut findings, mut rows, .. } = layer_one(&context, &candidate)?;
    findings.retain(|finding| finding.effect != Effect::Note && !run.excuses(finding));
    rows.retain(|row| {
        matches!(row.settled_status(), Status::Fail | Status::Unknown) && !run.excuses_row(&row.id)
    });
    Ok(Faults { findings, rows })
}

/// Leaves out the commands that fail in `baseline`, and then the scenarios too, which may rest on them.
fn still_met(frozen: &FrozenInputs, baseline: &Baseline) -> FrozenInputs {
    let mut frozen = frozen.clone();
    if !baseline.commands.iter().all(|run| run.passed) {
        let passes = |id: &str| baseline.commands.iter().any(|run| run.id == id && run.passed);
        frozen.contract.criteria.retain(|criterion| passes(&criterion.id));
        frozen.contract.scenarios.clear();
    }
    frozen
}
