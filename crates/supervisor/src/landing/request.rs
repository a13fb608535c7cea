//! Works out which runs the user means, and lands or proposes them.

use std::collections::BTreeSet;

use vouchsafe_core::{
    forge::Proposal,
    id::{CommitId, RunId},
    state::RunState,
};
use vouchsafe_host::{cancel::Cancel, error::HostError, git::Repo, store::Store};

use super::{
    accepted::Accepted,
    dependencies,
    destination::{Destination, FETCHED_BASE, LandOptions, holds, tip_of, wait_for_other_landings},
    merge,
    outcome::{LandOutcome, NotTried, Refusal, RunName},
    pull_request::Proposer,
};
use crate::{
    config,
    context::Context,
    failure::{Failure, Result},
    forge::Project,
    new_run::RunRequest,
    status::Status,
};

#[derive(Default)]
pub struct LandRequest {
    /// The names of runs, or of one queue. Without any, and without `passed`, it means the latest run.
    pub runs: Vec<String>,
    /// Lands all accepted work that combines and passes.
    pub passed: bool,
    /// The default is the branch that is checked out.
    pub onto: Option<String>,
    pub as_pull_request: bool,
    pub is_draft: bool,
    /// It replaces the subject and the body of the one run's commit.
    pub message: Option<String>,
}

pub struct LandReport {
    pub branch: String,
    /// They are in the order in which they were tried.
    pub outcomes: Vec<(RunName, LandOutcome)>,
    pub not_tried: Vec<(RunName, NotTried)>,
}

enum Wanted {
    Named(Vec<RunId>),
    /// Those of these runs whose work waits to land.
    Waiting(BTreeSet<RunId>),
}

/// Every run of a repository that has not been removed, oldest first.
#[derive(Default)]
struct Runs {
    accepted: Vec<Accepted>,
    /// The latest run of each contract, where that was not accepted.
    unaccepted: Vec<(String, RunName)>,
    unreadable: Vec<(RunId, HostError)>,
}

pub fn land(
    context: &Context,
    request: &LandRequest,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<LandReport> {
    let (store, repo) = (&context.store, context.repo()?);
    let branch = request.onto.clone().or(repo.current_branch()?).ok_or_else(|| {
        Failure::input("no branch is checked out", "switch to the branch to land on, or name it with --onto")
    })?;
    let pool = match &request.runs[..] {
        [] if request.passed => Some(context.runs()?),
        [name] if context.queue_named(name)?.is_some() => Some(context.runs_named(&request.runs)?),
        _ => None,
    };
    let pool: Option<BTreeSet<_>> = pool.map(|runs| runs.into_iter().map(|run| run.id).collect());
    let named = if pool.is_none() { named_runs(context, &repo, &request.runs)? } else { Vec::new() };

    if request.message.is_some() && named.len() != 1 {
        return Err(Failure::input("--message is for one commit", "name one run"));
    }
    let options = LandOptions {
        message: request.message.clone(),
        settings: config::load(context, Some(repo.root()), None)?.settings.landing,
        is_proposal: request.as_pull_request,
        is_draft: request.is_draft,
    };
    let wanted = pool.map_or(Wanted::Named(named), Wanted::Waiting);
    carry_out(store, &repo, (branch, options), &wanted, cancel, announce)
}

/// Does for a run that has just passed what `run --pr` asked for.
pub(crate) fn propose_passed(
    store: &Store,
    state: &RunState,
    proposal: &Proposal,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Option<LandOutcome>> {
    let (repo, wanted) =
        (Repo::discover(&state.spec.repository)?, Wanted::Named(vec![state.spec.id.clone()]));
    let options = LandOptions { is_proposal: true, is_draft: proposal.draft, ..LandOptions::default() };
    let mut report = carry_out(store, &repo, (proposal.onto.clone(), options), &wanted, cancel, announce)?;
    Ok(report.outcomes.pop().map(|(_, outcome)| outcome))
}

/// Finds out before a run starts whether it could be proposed, and for which branch.
pub fn proposal(repo: &Repo, onto: Option<String>, draft: bool, cancel: &Cancel) -> Result<Proposal> {
    let onto = onto.or(repo.current_branch()?);
    let project = Project::find(repo, onto.as_deref(), cancel)?;
    let onto = onto.unwrap_or(project.default_branch);
    if !repo.remote_branches(&project.base_remote, &onto, cancel)?.contains_key(&onto) {
        return Err(Failure::input(
            format!("{} has no branch `{onto}`", project.base_remote),
            push_first(&onto),
        ));
    }
    Ok(Proposal { onto, draft })
}

/// Returns the latest run of the request's task, if its accepted work is on no branch and in no pull request.
pub fn awaits_proposal(store: &Store, request: &RunRequest) -> Result<Option<RunId>> {
    let Some(folder) = request.latest_run(store)? else { return Ok(None) };
    let state = folder.state()?;
    let proposed = store.pull_request_of(&folder)?.map(|it| it.read()).transpose()?.map(|it| it.work.commit);
    let is_waiting = state.accepted().is_some_and(|commit| Some(commit) != proposed.as_ref());
    Ok((is_waiting && state.landed_on().is_none()).then_some(folder.id))
}

fn push_first(branch: &str) -> String {
    format!("push {branch} first, or name another branch with --onto")
}

fn carry_out(
    store: &Store,
    repo: &Repo,
    (branch, options): (String, LandOptions),
    wanted: &Wanted,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<LandReport> {
    let _one_at_a_time = wait_for_other_landings(store, repo, cancel, announce)?;
    repo.recover_from_landing(&branch)?;
    let runs = Runs::read(store, repo)?;
    let mut report = LandReport { branch: branch.clone(), outcomes: Vec::new(), not_tried: Vec::new() };
    let chosen = match wanted {
        Wanted::Waiting(pool) => runs.waiting(repo, pool, &mut report)?,
        Wanted::Named(named) => named.iter().map(|id| runs.accepted_as(id)).collect::<Result<_>>()?,
    };
    if chosen.is_empty() {
        return Ok(report);
    }
    let chosen = dependencies::in_order(chosen, &runs.accepted);
    let project = if options.is_proposal { Some(Project::find(repo, Some(&branch), cancel)?) } else { None };
    let tip = match &project {
        Some(Project { base_remote, .. }) => {
            announce(&format!("fetching {branch} from {base_remote}"));
            let tip = repo.fetch_branch(base_remote, &branch, FETCHED_BASE, cancel);
            cancel.check()?;
            tip.map_err(|error| Failure::input(error.to_string(), push_first(&branch)))?
        }
        None => tip_of(repo, &branch)?,
    };
    let mut destination = Destination::new(store, repo, (&branch, tip), &runs.accepted, cancel, announce)?;
    destination.options = options;
    let outcomes = match &project {
        Some(project) => {
            let mut proposer = Proposer::new(&destination, project);
            chosen.iter().map(|run| proposer.propose(run)).collect::<Result<_>>()?
        }
        None => merge::land(&destination, &chosen, matches!(wanted, Wanted::Named(_)))?,
    };
    report.outcomes.splice(..0, chosen.iter().map(|run| RunName::of(&run.state)).zip(outcomes));
    Ok(report)
}

/// Refuses any run that has nothing to land here. One that is named twice counts once.
fn named_runs(context: &Context, repo: &Repo, names: &[String]) -> Result<Vec<RunId>> {
    let names: Vec<_> =
        if names.is_empty() { vec![None] } else { names.iter().map(|name| Some(name.as_str())).collect() };
    let mut ids = Vec::new();
    for name in names {
        let folder = context.run(name)?;
        let state = folder.state()?;
        if !context.store.runs_of(repo)?.contains(&folder.id) {
            let hint = format!("land it from {}", state.spec.repository.display());
            return Err(Failure::input(format!("run {} belongs to another repository", folder.id), hint));
        }
        if state.spec.contract.is_repair() {
            let hint =
                format!("`vouchsafe follow {}` pushes it; to land the task, name the task's run", folder.id);
            return Err(Failure::input(format!("run {} repairs a pull request", folder.id), hint));
        }
        if state.spec.is_combination() {
            let message =
                format!("run {} only combined the work of other runs, and lands with them", folder.id);
            return Err(Failure::input(message, "vouchsafe land --passed"));
        }
        if state.accepted().is_none() {
            return Err(not_accepted(&state));
        }
        if !ids.contains(&folder.id) {
            ids.push(folder.id);
        }
    }
    Ok(ids)
}

fn not_accepted(state: &RunState) -> Failure {
    let id = &state.spec.id;
    if state.spec.is_verify() {
        let message = format!("run {id} only judged work that exists");
        return Failure::new(Status::Rejected, message, Some("merge that work with git".into()));
    }
    let mut hint = format!("`vouchsafe report {id}` says what it needs");
    if let Some(branch) = &state.earlier_branch {
        hint += &format!("; what passed before it was reopened is on {branch}");
    }
    Failure::new(Status::Rejected, format!("run {id} has not passed, so it has nothing to land"), Some(hint))
}

/// Whether `tip` has lost the work that landed as `commit`. A rebase or a squash does not lose it.
fn was_undone(repo: &Repo, run: &Accepted, commit: &CommitId, tip: &CommitId) -> Result<bool> {
    if repo.is_ancestor(commit, tip)? {
        return Ok(false);
    }
    let gained = repo.commits_since(&run.state.spec.base, tip)?;
    let is_rebased = gained.iter().any(|commit| commit.run.as_ref() == Some(run.id()));
    Ok(!is_rebased && !holds(&repo.with_temporary_objects()?, tip, &run.commit)?)
}

impl Runs {
    fn read(store: &Store, repo: &Repo) -> Result<Self> {
        let mut runs = Self::default();
        for folder in store.runs_of(repo)?.iter().map(|id| store.run(id)).filter(|run| run.path.exists()) {
            match folder.state() {
                Err(error) => runs.unreadable.push((folder.id, error)),
                Ok(state) if state.spec.is_verify() || state.spec.contract.is_repair() => {}
                Ok(state) => {
                    runs.unaccepted.retain(|(key, _)| *key != state.spec.counter_key);
                    match Accepted::of(folder, state) {
                        Ok(run) => runs.accepted.push(run),
                        Err(state) if state.spec.is_combination() => {}
                        Err(state) => {
                            runs.unaccepted.push((state.spec.counter_key.clone(), RunName::of(&state)))
                        }
                    }
                }
            }
        }
        Ok(runs)
    }

    fn accepted_as(&self, id: &RunId) -> Result<&Accepted> {
        self.accepted.iter().find(|run| run.id() == id).ok_or_else(|| {
            Failure::new(
                Status::Rejected,
                format!("run {id} was reopened just now"),
                Some("land again".into()),
            )
        })
    }

    /// Returns the runs of `pool` to try. Every other that has not landed is accounted for in `report`.
    fn waiting(
        &self,
        repo: &Repo,
        pool: &BTreeSet<RunId>,
        report: &mut LandReport,
    ) -> Result<Vec<&Accepted>> {
        let branches = repo.refs_under("refs/heads/")?;
        let (mut waiting, mut later_tasks) = (Vec::new(), BTreeSet::new());
        for run in self.accepted.iter().rev() {
            let is_latest = later_tasks.insert(run.state.spec.task_key());
            let mut earlier_runs = run.state.spec.earlier_work.iter().flat_map(|work| &work.runs);
            let is_meant = pool.contains(run.id()) || earlier_runs.any(|id| pool.contains(id));
            if !is_meant || run.state.spec.is_combination() {
                continue;
            }
            if let Some((branch, commit)) = run.state.landed_on().zip(run.landed_as()) {
                // `clean` takes a run's own branch only while its work is on one of the user's.
                let tip = branches.get(branch).filter(|_| is_latest && branches.contains_key(run.branch()));
                if tip.map_or(Ok(false), |tip| was_undone(repo, run, commit, tip))? {
                    report.not_tried.push((RunName::of(&run.state), NotTried::Undone));
                }
            } else if is_latest && branches.contains_key(run.branch()) {
                waiting.push(run);
            } else if !repo.is_on_users_branch(&run.commit)? {
                let why = if is_latest { NotTried::BranchDeleted } else { NotTried::Replaced };
                report.not_tried.push((RunName::of(&run.state), why));
            }
        }
        waiting.reverse();
        let unaccepted = self.unaccepted.iter().rev().filter(|(_, name)| pool.contains(&name.id));
        report.not_tried.extend(unaccepted.map(|(_, name)| (name.clone(), NotTried::NotAccepted)));
        // Nothing says that such a run was not accepted.
        for (id, error) in self.unreadable.iter().filter(|(id, _)| pool.contains(id)) {
            let hint = format!(
                "if it passed, its work is on a `vouchsafe/*` branch, which you can merge with git; \
                 `vouchsafe clean {id} --unlanded --yes` removes the run"
            );
            let name = RunName { id: id.clone(), title: None, is_overruled: false };
            report.outcomes.push((name, LandOutcome::Refused(Refusal::new(error.to_string(), Some(hint)))));
        }
        Ok(waiting)
    }
}
