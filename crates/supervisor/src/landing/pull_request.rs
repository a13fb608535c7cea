//! Proposes work as its task's one pull request. No branch of the user's moves, and nothing pushed is ever replaced.

use jiff::Timestamp;
use vouchsafe_core::{
    forge::{PULL_REQUEST_VERSION, PullRequest, PullState},
    id::CommitId,
    queue::Work,
    settings::LandingSettings,
    text::{list, one_line},
};
use vouchsafe_host::git::Uncommitted;

use super::{
    accepted::Accepted,
    checker::{Checker, Gate},
    description,
    destination::{Destination, FETCHED_HEAD},
    outcome::{LandOutcome, Refusal},
    stack::{LeftOut, Stack, Step},
};
use crate::{
    failure::{Failure, Result},
    forge::{NewPull, Project},
    status::Status,
};

const DEFAULT_REPAIRS: u32 = 5;

pub(super) struct Proposer<'a> {
    destination: &'a Destination<'a>,
    project: &'a Project,
    checker: Checker<'a>,
}

/// The result of preparing a push. Without a step, the branch has the work already.
type Prepared<'a> = Result<Option<Step<'a>>, LandOutcome>;

impl<'a> Proposer<'a> {
    pub fn new(destination: &'a Destination<'a>, project: &'a Project) -> Self {
        Self { destination, project, checker: Checker::new(destination) }
    }

    pub fn propose(&mut self, run: &'a Accepted) -> Result<LandOutcome> {
        match self.attempt(run) {
            Err(failure) if failure.status != Status::Stopped => {
                self.destination.cancel.check()?;
                Ok(LandOutcome::Refused(Refusal::new(failure.message, failure.hint)))
            }
            outcome => outcome,
        }
    }

    fn attempt(&mut self, run: &'a Accepted) -> Result<LandOutcome> {
        let Some(record) = self.record_of(run)? else { return self.open(run, true) };
        let (pull, url) = (self.project.forge.pull(record.number)?, &record.url);
        match pull.state {
            PullState::Open if pull.base != self.destination.branch => Err(Failure::input(
                format!("its pull request {url} is for {}", pull.base),
                format!("add --onto {}", pull.base),
            )),
            PullState::Open => self.update(run, &record),
            _ if record.work.commit != run.commit => self.open(run, false),
            PullState::Merged => Ok(LandOutcome::AlreadyThere),
            PullState::Closed => Err(Failure::input(
                format!("its pull request {url} was closed"),
                "reopen that, or change the work with `resume --feedback`",
            )),
        }
    }

    /// Returns the latest pull request of the run's task.
    fn record_of(&self, run: &Accepted) -> Result<Option<PullRequest>> {
        let is_of_task = |other: &&Accepted| other.state.spec.task_key() == run.state.spec.task_key();
        for other in self.destination.accepted.iter().rev().filter(is_of_task) {
            if let Some(folder) = self.destination.store.pull_request_of(&other.folder)? {
                return Ok(
                    Some(folder.read()?).filter(|record| record.repository.is(&self.project.repository))
                );
            }
        }
        Ok(None)
    }

    /// With `may_go_on`, it goes on from a push of this run that no record tells of, as after a crash.
    fn open(&mut self, run: &'a Accepted, may_go_on: bool) -> Result<LandOutcome> {
        let (destination, project) = (self.destination, self.project);
        let settings = destination.options.settings.or(&run.frozen()?.settings.landing);
        let (branch, head) = self.choose_branch(run, &settings, may_go_on)?;
        let prepared = match &head {
            Some(head) => self.on_top_of(run, &branch, head, None)?,
            None => self.on_the_base(run)?,
        };
        let commit = match prepared {
            Ok(Some(step)) => {
                self.push(&step, &project.head_remote, &branch, head.as_ref()).map(|()| step.commit)?
            }
            Ok(None) => head.unwrap_or_default(),
            Err(outcome) => return Ok(outcome),
        };
        let new = NewPull {
            base: destination.branch,
            head_repository: &project.head_repository,
            branch: &branch,
            title: &one_line(destination.repo.message_of(&commit)?.lines().next().unwrap_or_default(), 250),
            body: &description::of(destination.store, &destination.repo, run, &commit)?,
            is_draft: destination.options.is_draft,
        };
        let pull = project.forge.open_pull(&new).map_err(|failure| Failure {
            message: format!("{branch} is pushed, but has no pull request: {}", failure.message),
            ..failure
        })?;
        let folder = destination.store.pull_request(run.id());
        folder.write(&PullRequest {
            version: PULL_REQUEST_VERSION,
            id: run.id().clone(),
            repository: project.repository.clone(),
            base_remote: project.base_remote.clone(),
            head_remote: project.head_remote.clone(),
            branch,
            number: pull.number,
            url: pull.url.clone(),
            run: run.id().clone(),
            work: work_of(run),
            sign_off: settings.sign_off == Some(true),
            seen_at: Timestamp::now(),
            repairs_allowed: settings.max_repairs.unwrap_or(DEFAULT_REPAIRS),
            ..PullRequest::default()
        })?;
        folder.adopt(&run.folder)?;
        Ok(LandOutcome::Proposed(pull.url))
    }

    fn update(&mut self, run: &'a Accepted, record: &PullRequest) -> Result<LandOutcome> {
        let Destination { store, repo, cancel, .. } = self.destination;
        let (remote, branch) = (&record.head_remote, &record.branch);
        let head = repo.fetch_branch(remote, branch, FETCHED_HEAD, cancel)?;
        match self.on_top_of(run, branch, &head, Some(&record.work))? {
            Ok(Some(step)) => self.push(&step, remote, branch, Some(&head))?,
            Ok(None) => {}
            Err(outcome) => return Ok(outcome),
        }
        let folder = store.pull_request(&record.id);
        folder.adopt(&run.folder)?;
        folder.update(|record| (record.run, record.work) = (run.id().clone(), work_of(run)))?;
        Ok(LandOutcome::Proposed(record.url.clone()))
    }

    /// Returns a name that is free on the remote, or the branch with its head if this run's work is on it.
    fn choose_branch(
        &self,
        run: &Accepted,
        settings: &LandingSettings,
        may_go_on: bool,
    ) -> Result<(String, Option<CommitId>)> {
        let (Destination { repo, tip, cancel, .. }, remote) = (self.destination, &self.project.head_remote);
        let wanted = match &settings.branch {
            Some(pattern) => pattern.replace("{name}", &run.state.spec.branch_name()),
            None => run.branch().to_owned(),
        };
        if wanted.contains('{') || !repo.is_branch_name(&wanted)? {
            let hint = "write `branch` under `[landing]` like \"fix/{name}\"";
            return Err(Failure::input(format!("`{wanted}` cannot name a branch"), hint));
        }
        let taken = repo.remote_branches(remote, &wanted, cancel)?;
        let mut name = wanted.clone();
        for number in 2.. {
            if !taken.contains_key(&name) {
                break;
            }
            let head = repo.fetch_branch(remote, &name, FETCHED_HEAD, cancel)?;
            if may_go_on && repo.commits_since(tip, &head)?.iter().any(|it| it.run.as_ref() == Some(run.id()))
            {
                return Ok((name, Some(head)));
            }
            name = format!("{wanted}-{number}");
        }
        Ok((name, None))
    }

    /// Checks the work in combination with the remote's branch as it now is.
    fn on_the_base(&mut self, run: &'a Accepted) -> Result<Prepared<'a>> {
        let mut stack = Stack::new(self.destination, vec![run], true, Uncommitted::default());
        stack.extend_to(1)?;
        self.checker.against = self.destination.tip.clone();
        if let Some(refusal) = self.checker.check_all(&stack.steps)? {
            stack.refuse_all(&refusal);
        }
        Ok(match stack.left_out.remove(&0) {
            Some(LeftOut::Refused(refusal)) => Err(LandOutcome::Refused(refusal)),
            Some(LeftOut::OnBranch(_) | LeftOut::Covered) => Err(LandOutcome::AlreadyThere),
            None => Ok(stack.steps.pop()),
        })
    }

    /// Adds to `head` what the run has changed since the `earlier` work, and checks the result.
    fn on_top_of(
        &mut self,
        run: &'a Accepted,
        branch: &str,
        head: &CommitId,
        earlier: Option<&Work>,
    ) -> Result<Prepared<'a>> {
        let (Destination { repo, tip, .. }, base) = (self.destination, &run.state.spec.base);
        let combined = repo.combine(earlier.map_or(base, |work| &work.commit), &run.commit, head)?;
        if !combined.conflicts.is_empty() {
            return Err(Failure::input(
                format!("it conflicts with what {branch} has gained in {}", list(&combined.conflicts, 5)),
                "ask for the change in a comment on the pull request, which `vouchsafe follow` takes up from there",
            ));
        }
        if combined.tree == repo.tree_of(head)? {
            return Ok(Ok(None));
        }
        let mut parents = vec![head];
        let mut fork = repo.merge_base(head, tip)?.unwrap_or_else(|| tip.clone());
        // Another run of the task may have begun on a newer base, which then comes in with it.
        if earlier.is_some_and(|work| work.base != *base) && !repo.is_ancestor(base, head)? {
            if !repo.is_ancestor(base, tip)? {
                let onto = self.destination.branch;
                let message = format!("it started from commits that the remote's {onto} does not have");
                return Err(Failure::input(message, format!("push {onto} first")));
            }
            parents.push(base);
            fork = base.clone();
        }
        let step = Step::alone(run, head.clone(), self.destination.commit(run, &combined.tree, &parents)?);
        self.checker.against = fork;
        Ok(match self.checker.check(Gate { run, has_landed: false }, std::slice::from_ref(&step))? {
            Some(refusal) => Err(LandOutcome::Refused(Refusal { is_fixable: false, ..refusal })),
            None => Ok(Some(step)),
        })
    }

    fn push(&self, step: &Step, remote: &str, branch: &str, head: Option<&CommitId>) -> Result<()> {
        let Destination { repo, cancel, announce, .. } = self.destination;
        cancel.check()?;
        self.destination.keep_for_pushing(step.run, &step.parent, &step.commit)?;
        announce(&format!("pushing {branch} to {remote}"));
        Ok(repo.users().push(remote, &step.commit, (branch, head), cancel)?)
    }
}

fn work_of(run: &Accepted) -> Work {
    Work { base: run.state.spec.base.clone(), commit: run.commit.clone() }
}
