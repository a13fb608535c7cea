//! Runs layer 1 of every contract on a combination, with the branch's tip as the baseline.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use serde_json::json;
use vouchsafe_checks::{Candidate, CheckContext, deterministic};
use vouchsafe_core::{
    assessment::{Baseline, Checked, Snapshot},
    contract::Criterion,
    finding::{Effect, Finding},
    frozen::FrozenInputs,
    id::{Oid, RunId, short_digest},
    row::Status,
    run::RunSpec,
};
use vouchsafe_host::{error::Result, files, site::Workspace};

use super::{Lander, Refusal, Stack, Work, workspace_id};

pub(super) struct Trial<'a> {
    lander: &'a Lander<'a>,
    tip: Oid,
    /// Contracts with the same environment share worktrees, and so set up once.
    workspaces: BTreeMap<String, Workspace>,
    baselines: BTreeMap<RunId, Baseline>,
}

impl<'a> Trial<'a> {
    pub fn new(lander: &'a Lander<'a>, tip: &Oid) -> Result<Self> {
        files::remove(&lander.store.work_folder(&workspace_id(lander.repo)))?;
        Ok(Self { lander, tip: tip.clone(), workspaces: BTreeMap::new(), baselines: BTreeMap::new() })
    }

    /// `None` when the top of the stack passes the checks of all that is in it.
    pub fn check(&mut self, stack: &Stack) -> Result<Option<Refusal>> {
        let Some(last) = stack.steps.last() else { return Ok(None) };
        // One contract's permission to change a test must not count as a loss against another's.
        let may_change: Vec<_> =
            stack.steps.iter().flat_map(|step| step.work.frozen.contract.may_change_tests.clone()).collect();
        let (mut done, unseen) = (BTreeSet::new(), self.unseen(stack)?);
        let stacked = stack.steps.iter().rev().map(|step| (step.work, false));
        for (work, has_landed) in stacked.chain(unseen.iter().map(|work| (work, true))) {
            if !done.insert(checks_key(work)) {
                continue;
            }
            let mut frozen = work.frozen.clone();
            frozen.contract.may_change_tests.clone_from(&may_change);
            let Some(checked) = self.layer_one(work, &frozen, stack.top(), has_landed)? else { continue };
            if let Some(mut refusal) = self.refusal(work, checked, stack.top()) {
                refusal.broken.retain(|_| work.id() != last.work.id());
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    /// Work that landed after some of the stack began. With it, landing two runs in turn is as safe as landing both.
    fn unseen(&self, stack: &Stack) -> Result<Vec<Work>> {
        let Lander { store, repo, .. } = *self.lander;
        let bases: BTreeSet<_> = stack.steps.iter().map(|step| &step.work.state.spec.base).collect();
        let mut commits = BTreeSet::new();
        for base in bases {
            commits.extend(repo.commits_since(base, &self.tip)?);
        }
        let mut landed = Work::landed_in(store, repo, &commits)?;
        let builds_on = |work: &Work, other: &Work| {
            work.depends_on(other) || work.state.spec.counter_key == other.state.spec.counter_key
        };
        landed.retain(|other| !stack.steps.iter().all(|step| builds_on(step.work, other)));
        Ok(landed)
    }

    /// `None` for work that has landed, and all of whose checks the branch has since left behind.
    fn layer_one(
        &mut self,
        work: &Work,
        frozen: &FrozenInputs,
        commit: &Oid,
        has_landed: bool,
    ) -> Result<Option<Checked>> {
        let Lander { store, repo, cancel, announce, branch } = *self.lander;
        let key = environment_key(frozen);
        let workspace = match self.workspaces.entry(key.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Workspace::new(
                repo,
                store,
                &RunId::new(format!("{}/{key}", workspace_id(repo))),
                frozen,
            )?),
        };
        let spec = RunSpec { base: self.tip.clone(), head: Some(commit.clone()), ..work.state.spec.clone() };
        let logs = work.folder.logs().join("landing");
        let context = CheckContext { repo, spec: &spec, frozen, workspace, logs, cancel, announce };
        let baseline = match self.baselines.entry(work.id().clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                announce(&format!("running the checks of `{}` on {branch} as it is", work.name()));
                files::remove(&context.logs)?;
                new.insert(deterministic::baseline(&context)?)
            }
        };
        let narrowed = (has_landed && !baseline.commands.iter().all(|run| run.passed))
            .then(|| still_met(frozen, baseline));
        if narrowed.as_ref().is_some_and(|frozen| frozen.contract.criteria.is_empty()) {
            return Ok(None);
        }
        let context = CheckContext { frozen: narrowed.as_ref().unwrap_or(frozen), ..context };
        let snapshot =
            Snapshot { commit: commit.clone(), tree: repo.tree_of(commit)?, ..Snapshot::default() };
        let changes = repo.changes(&self.tip, commit)?;
        let candidate =
            Candidate { cycle: 0, snapshot: &snapshot, changes: &changes, baseline, earlier: &[] };
        let mut checked = deterministic::check(&context, &candidate)?;
        for text in checked
            .findings
            .iter_mut()
            .flat_map(|finding| finding.detail.iter_mut().chain([&mut finding.message]))
        {
            *text = workspace.secrets().redact(text).into_owned();
        }
        Ok(Some(checked))
    }

    fn refusal(&self, work: &Work, checked: Checked, commit: &Oid) -> Option<Refusal> {
        let findings: Vec<Finding> =
            checked.findings.into_iter().filter(|f| f.effect != Effect::Note && !work.excuses(f)).collect();
        let is_unmet = |id: &str| {
            let mut rows = checked.rows.iter().filter(|row| row.id == id);
            !work.excuses_row(id)
                && rows.any(|row| matches!(row.settled_status(), Status::Fail | Status::Unknown))
        };
        if findings.is_empty() && !checked.rows.iter().any(|row| is_unmet(&row.id)) {
            return None;
        }
        let is_defect = findings.iter().any(|finding| finding.effect.is_defect());
        let what = if is_defect { "fail" } else { "cannot be completed" };
        let reason = format!("combined with {}, the checks of `{}` {what}", self.lander.branch, work.name());
        let criteria = work.frozen.contract.checks().map(|(criterion, _)| criterion);
        let broken: Vec<Criterion> = criteria.filter(|criterion| is_unmet(&criterion.id)).cloned().collect();
        let hint = format!("the logs are in {}", work.folder.logs().join("landing").display());
        Some(Refusal {
            reason,
            hint: Some(hint),
            findings,
            mendable: is_defect.then(|| commit.clone()),
            broken,
        })
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.workspaces.clear();
        let _ = files::remove(&self.lander.store.work_folder(&workspace_id(self.lander.repo)));
    }
}

/// Only the commands that pass in `baseline`.
fn still_met(frozen: &FrozenInputs, baseline: &Baseline) -> FrozenInputs {
    let mut frozen = frozen.clone();
    let passes = |id: &str| baseline.commands.iter().any(|run| run.id == id && run.passed);
    frozen.contract.criteria.retain(|criterion| passes(&criterion.id));
    frozen.contract.scenarios.clear();
    frozen
}

fn environment_key(frozen: &FrozenInputs) -> String {
    let settings = &frozen.settings;
    let parts = json!([
        frozen.setup(),
        frozen.services(),
        frozen.contract.pass_env,
        settings.project,
        settings.sandbox,
        settings.limits.check_timeout
    ]);
    short_digest(parts.to_string())
}

/// The same for contracts whose layer 1 is the same, as when a queue's tasks all run the project's suite.
fn checks_key(work: &Work) -> String {
    let (frozen, contract) = (&work.frozen, &work.frozen.contract);
    // What a person excused in one run is not excused in another.
    let excused = work.state.is_overruled().then(|| work.id());
    let checks: Vec<_> = contract.all_checks().map(|(_, check)| check).collect();
    short_digest(
        json!([
            environment_key(frozen),
            checks,
            contract.scenarios,
            contract.allow_flaky,
            frozen.held_out,
            excused
        ])
        .to_string(),
    )
}
