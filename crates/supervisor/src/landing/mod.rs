//! Lands accepted work: combines it with a branch as it now is, checks the result, and only then moves the branch.

mod pull_request;
mod send_back;
mod stack;
mod trial;
mod work;

use std::sync::Arc;

use vouchsafe_core::{
    contract::Criterion,
    event::Event,
    finding::Finding,
    id::{Oid, RunId},
    run::Landing,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    git::Repo,
    store::{Journal, Lock, Store},
};

pub(crate) use self::send_back::as_first_ordered;
pub use self::work::Work;
use self::{
    stack::{Stack, Step},
    trial::Trial,
};

pub struct Lander<'a> {
    pub store: &'a Store,
    pub repo: &'a Repo,
    pub branch: &'a str,
    pub cancel: &'a Cancel,
    pub announce: &'a (dyn Fn(&str) + Sync),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    /// The user named these runs: all land, or none.
    Named,
    /// Whatever combines and passes lands.
    Passed,
}

pub enum Fate {
    Landed(Oid),
    AlreadyThere,
    /// The pull request's address.
    Proposed(String),
    Refused(Refusal),
}

#[derive(Clone, Default)]
pub struct Refusal {
    pub reason: String,
    pub hint: Option<String>,
    pub findings: Vec<Finding>,
    /// The work combined with the branch, when a generator could mend it.
    pub mendable: Option<Oid>,
    /// Criteria of other contracts that it broke.
    broken: Vec<Criterion>,
}

impl Refusal {
    fn new(reason: impl Into<String>, hint: Option<String>) -> Self {
        Self { reason: reason.into(), hint, ..Self::default() }
    }
}

impl Lander<'_> {
    /// What became of each work, in the order in which they were tried.
    pub fn land<'w>(&self, works: &'w [Work], selection: Selection) -> Result<Vec<(&'w Work, Fate)>> {
        let _turn = self.take_turn()?;
        let tip = self.tip()?;
        let works = work::in_dependency_order(works);
        let mut trial = Trial::new(self, &tip)?;
        let mut stack = Stack::on(&tip);
        for work in &works {
            self.add(&mut stack, work, Some(selection))?;
        }
        let spoiler = stack.refused().next().map(Work::id);
        if let (Selection::Named, Some(other)) = (selection, spoiler) {
            let hint = "land it alone, or use --passed to land all that can".to_owned();
            stack.refuse_all(&Refusal::new(
                format!("it was named together with run {other}, which cannot land"),
                Some(hint),
            ));
        }
        match trial.check(&stack)? {
            None => {}
            Some(refusal) if selection == Selection::Named || stack.steps.len() == 1 => {
                stack.refuse_all(&refusal)
            }
            Some(_) => stack = self.one_by_one(&works, &mut trial, Stack::on(&tip))?,
        }
        self.cancel.check()?;
        self.advance(&mut stack)?;
        self.note_arrivals(&stack)?;
        stack.fates.sort_by_key(|(work, _)| works.iter().position(|other| other.id() == work.id()));
        Ok(stack.fates)
    }

    /// Finds the works that spoil the combination.
    fn one_by_one<'w>(
        &self,
        works: &[&'w Work],
        trial: &mut Trial,
        mut stack: Stack<'w>,
    ) -> Result<Stack<'w>> {
        for work in works {
            if self.add(&mut stack, work, Some(Selection::Passed))?
                && let Some(refusal) = trial.check(&stack)?
            {
                stack.steps.pop();
                stack.fates.push((work, Fate::Refused(refusal)));
            }
        }
        Ok(stack)
    }

    fn advance(&self, stack: &mut Stack) -> Result<()> {
        if stack.steps.is_empty() {
            return Ok(());
        }
        stack.steps.iter().try_for_each(|step| self.write_receipt(step))?;
        // Holding the journals keeps anyone from reopening a run as it lands.
        let journals = stack.steps.iter().map(|step| Journal::open(&step.work.folder, Arc::default()));
        let moved = (journals.collect::<Result<Vec<_>>>())
            .and_then(|journals| self.repo.advance(self.branch, &stack.tip, stack.top()).map(|()| journals));
        let journals = match moved {
            Ok(journals) => journals,
            Err(error) => {
                stack.refuse_all(&error.into());
                return Ok(());
            }
        };
        for (Step { work, commit, .. }, mut journal) in stack.steps.drain(..).zip(journals) {
            self.record(&mut journal, work, &commit)?;
            stack.fates.push((work, Fate::Landed(commit)));
        }
        Ok(())
    }

    /// Work that came by another way, such as a squashed pull request, no longer waits to land.
    fn note_arrivals(&self, stack: &Stack) -> Result<()> {
        let tip = self.tip()?;
        for (work, fate) in &stack.fates {
            if matches!(fate, Fate::AlreadyThere)
                && work.state.landed_on().is_none()
                && self.holds(&tip, &work.commit)?
                && let Ok(mut journal) = Journal::open(&work.folder, Arc::default())
            {
                self.record(&mut journal, work, &tip)?;
            }
        }
        Ok(())
    }

    fn record(&self, journal: &mut Journal, work: &Work, commit: &Oid) -> Result<()> {
        let landing =
            Landing { branch: self.branch.into(), work: work.commit.clone(), commit: commit.clone() };
        journal.append(Event::Landed(landing))?;
        crate::reporting::write(self.store, &work.folder, &work.folder.state()?)
    }

    fn write_receipt(&self, Step { work, parent, commit }: &Step) -> Result<()> {
        crate::receipt::write(self.store, self.repo, &work.frozen, &work.state, parent, commit)
    }

    fn tip(&self) -> Result<Oid> {
        self.repo.branch_tip(self.branch)?.ok_or_else(|| {
            HostError::refused(
                format!("there is no branch `{}`", self.branch),
                "`git branch` lists those that --onto can name",
            )
        })
    }

    /// One landing at a time in a repository.
    fn take_turn(&self) -> Result<Lock> {
        let path = self.store.lock_file(workspace_id(self.repo).as_str());
        if Lock::is_held(&path) {
            (self.announce)("waiting for another `land` in this repository");
        }
        Lock::take(&path, self.cancel)
    }
}

impl From<HostError> for Refusal {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Refused { message, hint } => Self::new(message, Some(hint)),
            other => Self::new(other.to_string(), None),
        }
    }
}

/// Names the folder of the worktrees in which combinations are checked, and its lock.
pub(crate) fn workspace_id(repo: &Repo) -> RunId {
    RunId::new(format!("landing-{}", repo.key()))
}
