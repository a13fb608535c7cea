//! Combines runs with a branch, one commit on top of another. No branch moves here.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    id::{CommitId, RunId},
    text::list,
};
use vouchsafe_host::{
    error::Result,
    git::{Combined, Uncommitted},
};

use super::{accepted::Accepted, dependencies, destination::Destination, outcome::Refusal};
use crate::receipt;

/// One run's commit, on top of those before it.
pub(super) struct Step<'a> {
    pub run: &'a Accepted,
    pub parent: CommitId,
    pub commit: CommitId,
    /// The run's place in [`Stack::runs`].
    index: usize,
}

impl<'a> Step<'a> {
    /// Makes a step that is in no stack.
    pub fn alone(run: &'a Accepted, parent: CommitId, commit: CommitId) -> Self {
        Self { run, parent, commit, index: 0 }
    }
}

/// Why a run has no step.
pub(super) enum LeftOut {
    /// The branch has its work as of this commit.
    OnBranch(CommitId),
    /// The steps below it make all of its changes already.
    Covered,
    Refused(Refusal),
}

pub(super) struct Stack<'a> {
    destination: &'a Destination<'a>,
    /// They are in dependency order.
    pub runs: Vec<&'a Accepted>,
    /// Whether the user named them, which lets work land that began on another branch.
    are_named: bool,
    uncommitted: Uncommitted,
    pub steps: Vec<Step<'a>>,
    pub left_out: BTreeMap<usize, LeftOut>,
    /// How many of `runs` have been added or left out.
    considered: usize,
    /// Why checks had a run taken off, and whether it has had its second chance.
    spoilers: BTreeMap<usize, Refusal>,
    retried: BTreeSet<usize>,
}

impl<'a> Stack<'a> {
    pub fn new(
        destination: &'a Destination<'a>,
        runs: Vec<&'a Accepted>,
        are_named: bool,
        uncommitted: Uncommitted,
    ) -> Self {
        let (steps, left_out, considered, spoilers, retried) = Default::default();
        Self { destination, runs, are_named, uncommitted, steps, left_out, considered, spoilers, retried }
    }

    pub fn top(&self) -> &CommitId {
        self.steps.last().map_or(&self.destination.tip, |step| &step.commit)
    }

    pub fn has_considered(&self, index: usize) -> bool {
        index < self.considered
    }

    /// Whether the run at `index` is one of the steps.
    pub fn has_step(&self, index: usize) -> bool {
        self.has_considered(index) && !self.left_out.contains_key(&index)
    }

    /// Adds each of the first `count` runs that is not considered yet, or notes why it is left out.
    pub fn extend_to(&mut self, count: usize) -> Result<()> {
        for index in self.considered..count.min(self.runs.len()) {
            self.destination.cancel.check()?;
            let (run, parent) = (self.runs[index], self.top().clone());
            let placed = match self.spoilers.get(&index) {
                Some(refusal) => Err(LeftOut::Refused(refusal.clone())),
                None => self
                    .place(run)
                    .or_else(|error| Refusal::of_error(error).map(|it| Err(LeftOut::Refused(it))))?,
            };
            match placed {
                Ok(commit) => self.steps.push(Step { run, parent, commit, index }),
                Err(why) => _ = self.left_out.insert(index, why),
            }
            self.considered = index + 1;
        }
        Ok(())
    }

    /// Refuses the step at `position`. Those above it come off too, until the stack is extended again.
    pub fn take_off(&mut self, position: usize, refusal: Refusal) {
        let index = self.steps[position].index;
        tracing::debug!(run = %self.runs[index].id(), reason = refusal.reason, "this run spoils the combination");
        self.steps.truncate(position);
        self.left_out.split_off(&index);
        // A later run may have failed only beside this one. Each gets one more chance, so that the search ends.
        self.spoilers.retain(|later, _| *later < index || !self.retried.insert(*later));
        self.spoilers.insert(index, refusal.clone());
        self.left_out.insert(index, LeftOut::Refused(refusal));
        self.considered = index + 1;
    }

    /// Refuses every step, and every run that rests on them.
    pub fn refuse_all(&mut self, refusal: &Refusal) {
        for why in self.left_out.values_mut().filter(|why| matches!(why, LeftOut::Covered)) {
            *why = LeftOut::Refused(refusal.clone());
        }
        self.left_out
            .extend(self.steps.drain(..).map(|step| (step.index, LeftOut::Refused(refusal.clone()))));
    }

    /// The commit of `run` on top of the stack.
    fn place(&self, run: &Accepted) -> Result<Result<CommitId, LeftOut>> {
        let (Destination { repo, branch, tip, .. }, top) = (self.destination, self.top());
        let from = run.start(repo, tip)?;
        if *from == run.commit || repo.is_ancestor(&run.commit, tip)? {
            return Ok(Err(LeftOut::OnBranch(tip.clone())));
        }
        if let Some(commit) = self.landed_unrecorded(run)? {
            return Ok(Err(LeftOut::OnBranch(commit)));
        }
        if let Some(refusal) = self.obstacle(run)? {
            return Ok(Err(LeftOut::Refused(refusal)));
        }
        let tree = if *top == run.state.spec.base {
            repo.tree_of(&run.commit)?
        } else {
            let combined = self.combine(run, from)?;
            if !combined.conflicts.is_empty() {
                let reason = format!("it conflicts with {branch} in {}", list(&combined.conflicts, 5));
                return Ok(Err(LeftOut::Refused(Refusal { is_fixable: true, ..Refusal::new(reason, None) })));
            }
            if combined.tree == repo.tree_of(top)? {
                let is_on_branch = self.steps.is_empty() || self.destination.holds(&run.commit)?;
                return Ok(Err(if is_on_branch { LeftOut::OnBranch(tip.clone()) } else { LeftOut::Covered }));
            }
            combined.tree
        };
        self.uncommitted.allows(&repo.changes(top, &tree)?, |path| repo.has_file(tip, path))?;
        self.destination.commit(run, &tree, &[top]).map(Ok)
    }

    /// A conflict that a queue has had resolved is resolved in the same way here.
    fn combine(&self, run: &Accepted, from: &CommitId) -> Result<Combined> {
        let (repo, top) = (&self.destination.repo, self.top());
        let combined = repo.combine(from, &run.commit, top)?;
        if combined.conflicts.is_empty() {
            return Ok(combined);
        }
        for combination in self.destination.accepted.iter().rev().filter(|it| it.combines(run).is_some()) {
            if repo.resolve(combination.commit.as_str())?.is_some() {
                let resolved = repo.combine(&combination.state.spec.base, &combination.commit, top)?;
                if resolved.conflicts.is_empty() {
                    return Ok(resolved);
                }
            }
        }
        Ok(combined)
    }

    /// The commit with this work, if a landing moved the branch and died before it could tell the run's journal.
    fn landed_unrecorded(&self, run: &Accepted) -> Result<Option<CommitId>> {
        let gained = self.destination.gained_since(&run.state.spec.base)?;
        let mut named = gained.iter().filter(|commit| commit.run.as_ref() == Some(run.id()));
        let has_this_work = |commit: &CommitId| {
            receipt::read(&self.destination.repo, commit)
                .is_ok_and(|it| it.moved_from.as_ref() == Some(&run.commit))
        };
        Ok(named.find(|commit| has_this_work(&commit.id)).map(|commit| commit.id.clone()))
    }

    fn obstacle(&self, run: &Accepted) -> Result<Option<Refusal>> {
        // `run --pr` proposes a run while it still holds it.
        if run.folder.is_driven() && !self.destination.options.is_proposal {
            let hint = format!("follow it with `vouchsafe status {}`", run.id());
            return Ok(Some(Refusal::new("it is running again", Some(hint))));
        }
        // Without its frozen inputs, nothing says how the work is to be checked.
        run.frozen()?;
        let lands_first = |id: &RunId| {
            let is_covered = |(index, why): (&usize, &LeftOut)| {
                self.runs[*index].id() == id && !matches!(why, LeftOut::Refused(_))
            };
            self.steps.iter().any(|step| step.run.id() == id) || self.left_out.iter().any(is_covered)
        };
        if let Some(refusal) = dependencies::missing(self.destination, run, lands_first)? {
            return Ok(Some(refusal));
        }
        if !self.are_named && dependencies::began_elsewhere(self.destination, run)? {
            let hint = format!("if it belongs there, name it: `vouchsafe land {}`", run.id());
            let reason = format!("it started from commits that {} does not have", self.destination.branch);
            return Ok(Some(Refusal::new(reason, Some(hint))));
        }
        Ok(None)
    }
}
