//! Runs layers 1 and 2 on a turn's change. It is no run: it has no journal, and leaves nothing in the repository.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use vouchsafe_checks::{
    Candidate, CheckContext, CheckedTrees,
    deterministic::{self, Refreshed},
};
use vouchsafe_core::{
    assessment::{Baseline, Snapshot},
    case::Case,
    finding::Finding,
    frozen::FrozenInputs,
    hook::is_the_agents,
    id::TreeId,
    rule::Rule,
    run::RunSpec,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::HostError,
    files,
    site::{Pool, SiteRole, Workspace},
    store::Store,
    trace,
};

use super::{session::Session, start::Base};
use crate::failure::{Failure, Result};

pub(super) struct Judge<'a> {
    pub store: &'a Store,
    pub session: &'a Session,
    pub frozen: &'a FrozenInputs,
    pub work: &'a TreeId,
    /// The client kills a hook that takes too long, and says little. So we end first, and say that nothing was shown.
    pub deadline: Instant,
    pub stop: &'a Cancel,
}

impl Judge<'_> {
    pub fn findings(&self, bases: &[Base]) -> Result<Vec<Finding>> {
        within(self.deadline.saturating_duration_since(Instant::now()), self.stop, |cancel| {
            let mut findings = Vec::new();
            for base in bases {
                let mut found = self.against(base, cancel)?;
                found.retain(|finding| !findings.contains(finding));
                findings.extend(found);
                if findings.iter().any(is_the_agents) {
                    break;
                }
            }
            Ok(findings)
        })
    }

    fn against(&self, Base { parent, tree: base }: &Base, cancel: &Cancel) -> Result<Vec<Finding>> {
        let Self { store, session, frozen, work, .. } = *self;
        let (repo, id, logs) = (session.objects()?, &session.id, session.folder.join("logs"));
        let base = if repo.tree_of(parent)? == *base {
            parent.clone()
        } else {
            repo.commit_tree(base, parent, "The files when the turn began\n")?
        };
        let head = repo.commit_tree(work, &base, "The files when the agent stopped\n")?;
        let snapshot = Snapshot { commit: head.clone(), tree: work.clone(), ..Snapshot::default() };
        let contract = frozen.contract.clone();
        let spec = &RunSpec { id: id.clone(), base, head: Some(head), contract, ..RunSpec::default() };

        // A call that was killed has left its link.
        files::remove(&store.work_folder(id))?;
        files::remove(&logs)?;
        let lent = Pool::open(store)?.lend(&repo, id, frozen)?;
        let found = Workspace::new(&repo, store, id, frozen).and_then(|workspace| {
            let _log = trace::log_in(&session.folder, workspace.secrets()).entered();
            let (repo, workspace) = (workspace.repo(), &workspace);
            let context = CheckContext { repo, spec, frozen, workspace, logs, cancel, announce: &|_| {} };
            let mut findings = check(&context, &snapshot)?;
            workspace.ensure_room(SiteRole::Checks)?;
            workspace.secrets().mask(&mut findings);
            Ok(findings)
        });
        drop(lent);
        Pool::release(store, id)?;
        Ok(found?)
    }
}

fn check(context: &CheckContext, snapshot: &Snapshot) -> Result<Vec<Finding>, HostError> {
    let changes = &context.repo.changes(&context.spec.base, &snapshot.tree)?;
    let check = |baseline: &Baseline| {
        let candidate = Candidate { cycle: 0, snapshot, changes, baseline, earlier: &[] };
        vouchsafe_checks::check(context, &candidate, None, &CheckedTrees::default())
    };
    let baseline = deterministic::baseline(context)?;
    let mut checked = check(&baseline)?;
    if baseline.is_provisional
        && !checked.is_clean()
        && let Refreshed { baseline, has_changed: true } = deterministic::refresh(context, &baseline)?
    {
        checked = check(&baseline)?;
    }
    let case = Case { contract: &context.frozen.contract, checked: &checked, review: None, gave_up: false };
    // The user may have asked for an edit of our config, which does not change what is run here. Nor do we know
    // which new files they asked for.
    let applies = |finding: &&Finding| !matches!(finding.rule(), Rule::ForbiddenPath | Rule::Leftover);
    Ok(case.findings().into_iter().filter(applies).cloned().collect())
}

fn within<T>(limit: Duration, stop: &Cancel, work: impl FnOnce(&Cancel) -> Result<T>) -> Result<T> {
    let (cancel, (done, waiting)) = (stop.child(), mpsc::channel::<()>());
    let result = thread::scope(|scope| {
        let cancel = &cancel;
        scope.spawn(move || {
            if waiting.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                cancel.cancel();
            }
        });
        let _done = done;
        work(cancel)
    });
    if result.is_err() && cancel.is_cancelled() && !stop.is_cancelled() {
        let hint = "`vouchsafe hook install --timeout` gives them longer";
        return Err(Failure::input("the checks did not end in time", hint));
    }
    result
}
