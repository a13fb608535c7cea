//! Runs layer 1 of every contract on a combination, with the branch's tip as the baseline.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use serde_json::json;
use vouchsafe_checks::{Bench, Candidate, deterministic};
use vouchsafe_core::{
    assessment::{Baseline, Checked, Snapshot},
    bar::Bar,
    contract::Criterion,
    finding::{Effect, Finding},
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
            stack.steps.iter().flat_map(|step| step.work.bar.contract.may_change_tests.clone()).collect();
        let mut done = BTreeSet::new();
        for work in stack.steps.iter().rev().map(|step| step.work) {
            if !done.insert(checks_key(&work.bar)) {
                continue;
            }
            let mut bar = work.bar.clone();
            bar.contract.may_change_tests.clone_from(&may_change);
            let checked = self.layer_one(work, &bar, stack.top())?;
            if let Some(mut refusal) = self.refusal(work, checked, stack.top()) {
                refusal.broken.retain(|_| work.id() != last.work.id());
                return Ok(Some(refusal));
            }
        }
        Ok(None)
    }

    fn layer_one(&mut self, work: &Work, bar: &Bar, commit: &Oid) -> Result<Checked> {
        let Lander { store, repo, cancel, announce, branch } = *self.lander;
        let key = environment_key(bar);
        let workspace = match self.workspaces.entry(key.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Workspace::new(
                repo,
                store,
                &RunId::new(format!("{}/{key}", workspace_id(repo))),
                bar,
            )?),
        };
        let spec = RunSpec { base: self.tip.clone(), head: Some(commit.clone()), ..work.state.spec.clone() };
        let logs = work.folder.logs().join("landing");
        let bench = Bench { repo, spec: &spec, bar, workspace, logs, cancel, announce };
        let baseline = match self.baselines.entry(work.id().clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                announce(&format!("running the checks of `{}` on {branch} as it is", work.name()));
                files::remove(&bench.logs)?;
                new.insert(deterministic::baseline(&bench)?)
            }
        };
        let snapshot =
            Snapshot { commit: commit.clone(), tree: repo.tree_of(commit)?, ..Snapshot::default() };
        let changes = repo.changes(&self.tip, commit)?;
        let candidate =
            Candidate { cycle: 0, snapshot: &snapshot, changes: &changes, baseline, earlier: &[] };
        let mut checked = deterministic::check(&bench, &candidate)?;
        for text in checked
            .findings
            .iter_mut()
            .flat_map(|finding| finding.detail.iter_mut().chain([&mut finding.message]))
        {
            *text = workspace.secrets().redact(text).into_owned();
        }
        Ok(checked)
    }

    fn refusal(&self, work: &Work, checked: Checked, commit: &Oid) -> Option<Refusal> {
        let findings: Vec<Finding> =
            checked.findings.into_iter().filter(|f| f.effect != Effect::Note).collect();
        let is_unmet = |id: &str| {
            let mut rows = checked.rows.iter().filter(|row| row.id == id);
            rows.any(|row| matches!(row.settled_status(), Status::Fail | Status::Unknown))
        };
        if findings.is_empty() && !checked.rows.iter().any(|row| is_unmet(&row.id)) {
            return None;
        }
        let is_defect = findings.iter().any(|finding| finding.effect.is_defect());
        let what = if is_defect { "fail" } else { "cannot be completed" };
        let reason = format!("combined with {}, the checks of `{}` {what}", self.lander.branch, work.name());
        let criteria = work.state.spec.contract.checks().map(|(criterion, _)| criterion);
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

fn environment_key(bar: &Bar) -> String {
    let settings = &bar.settings;
    let parts = json!([
        bar.setup(),
        bar.services(),
        settings.project,
        settings.sandbox,
        settings.limits.check_timeout
    ]);
    short_digest(parts.to_string())
}

/// The same for contracts whose layer 1 is the same, as when a queue's tasks all run the project's suite.
fn checks_key(bar: &Bar) -> String {
    let contract = &bar.contract;
    let checks: Vec<_> = contract.all_checks().map(|(_, check)| check).collect();
    short_digest(
        json!([environment_key(bar), checks, contract.scenarios, contract.allow_flaky, bar.held_out])
            .to_string(),
    )
}
