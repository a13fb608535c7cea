//! Combines works with a branch, one commit on top of another. No branch moves here.

use vouchsafe_core::{id::Oid, text::list};
use vouchsafe_host::error::Result;

use super::{Fate, Lander, Refusal, Selection, Work};

/// One work's commit, on top of those before it.
pub(super) struct Step<'a> {
    pub work: &'a Work,
    pub parent: Oid,
    pub commit: Oid,
}

/// Works that are combined with the branch, and what became of those that are not.
pub(super) struct Stack<'a> {
    pub tip: Oid,
    pub steps: Vec<Step<'a>>,
    pub fates: Vec<(&'a Work, Fate)>,
}

impl<'a> Stack<'a> {
    pub fn on(tip: &Oid) -> Self {
        Self { tip: tip.clone(), steps: Vec::new(), fates: Vec::new() }
    }

    pub fn top(&self) -> &Oid {
        self.steps.last().map_or(&self.tip, |step| &step.commit)
    }

    pub fn refused(&self) -> impl Iterator<Item = &'a Work> {
        self.fates.iter().filter(|(_, fate)| matches!(fate, Fate::Refused(_))).map(|(work, _)| *work)
    }

    pub fn refuse_all(&mut self, refusal: &Refusal) {
        self.fates.extend(self.steps.drain(..).map(|step| (step.work, Fate::Refused(refusal.clone()))));
    }
}

impl Lander<'_> {
    /// Puts `work` on the stack, or records why not. `selection` is `None` when no branch here will move.
    pub(super) fn add<'w>(
        &self,
        stack: &mut Stack<'w>,
        work: &'w Work,
        selection: Option<Selection>,
    ) -> Result<bool> {
        let parent = stack.top().clone();
        let placed = self.place(stack, work, selection)?.and_then(|commit| {
            match selection.map(|_| self.repo.ensure_movable(self.branch, &stack.tip, &commit)) {
                Some(Err(error)) => Err(Fate::Refused(error.into())),
                _ => Ok(commit),
            }
        });
        let is_placed = placed.is_ok();
        match placed {
            Ok(commit) => stack.steps.push(Step { work, parent, commit }),
            Err(fate) => stack.fates.push((work, fate)),
        }
        Ok(is_placed)
    }

    fn place(&self, stack: &Stack, work: &Work, selection: Option<Selection>) -> Result<Result<Oid, Fate>> {
        let (repo, top, branch) = (self.repo, stack.top(), self.branch);
        let from = work.start(repo, top)?;
        if *from == work.commit || repo.is_ancestor(&work.commit, top)? {
            return Ok(Err(Fate::AlreadyThere));
        }
        if let Some(refusal) = self.lacks_ground(stack, work, selection)? {
            return Ok(Err(Fate::Refused(refusal)));
        }
        if *top == work.state.spec.base {
            return Ok(Ok(work.commit.clone()));
        }
        let combined = repo.combine(from, &work.commit, top)?;
        if !combined.conflicts.is_empty() {
            let reason = format!("it conflicts with {branch} in {}", list(&combined.conflicts, 5));
            return Ok(Err(Fate::Refused(Refusal {
                mendable: Some(combined.tree),
                ..Refusal::new(reason, None)
            })));
        }
        if combined.tree == repo.tree_of(top)? {
            return Ok(Err(Fate::AlreadyThere));
        }
        // The same commit as last time, so that a second push of it is no forced one.
        let kept = work.id().git_ref("landing");
        if let Some(commit) = repo.resolve(&kept)?
            && repo.tree_of(&commit)? == combined.tree
            && repo.resolve(&format!("{commit}^"))?.as_ref() == Some(top)
        {
            return Ok(Ok(commit));
        }
        let commit = repo.commit_tree(&combined.tree, top, &repo.message_of(&work.commit)?)?;
        repo.keep(&kept, &commit).map(|()| Ok(commit))
    }

    /// Whether the branch lacks what the work was built on.
    fn lacks_ground(
        &self,
        stack: &Stack,
        work: &Work,
        selection: Option<Selection>,
    ) -> Result<Option<Refusal>> {
        let needs = &work.state.spec.contract.depends_on;
        let waits = |other: &Work| {
            let hint = format!("land run {} first", other.id());
            Some(Refusal::new(format!("it depends on `{}`, which has not landed", other.name()), Some(hint)))
        };
        if let Some(other) = stack.refused().find(|other| work.depends_on(other)) {
            return Ok(waits(other));
        }
        if self.holds(stack.top(), &work.state.spec.base)? {
            return Ok(None);
        }
        if needs.is_empty() {
            let hint = format!("if it belongs there, name it: `vouchsafe land {}`", work.id());
            let reason = format!("it started from commits that {} does not have", self.branch);
            return Ok((selection == Some(Selection::Passed)).then(|| Refusal::new(reason, Some(hint))));
        }
        let is_stacked = |other: &Work| stack.steps.iter().any(|step| step.work.id() == other.id());
        let unlanded = Work::unlanded(self.store, self.repo)?;
        Ok(unlanded.iter().find(|other| work.depends_on(other) && !is_stacked(other)).and_then(waits))
    }

    /// Whether `tip` has `commit`, or all that it changed, as after a rebase.
    pub(super) fn holds(&self, tip: &Oid, commit: &Oid) -> Result<bool> {
        let Some(fork) = self.repo.merge_base(tip, commit)? else { return Ok(false) };
        Ok(fork == *commit || self.repo.combine(&fork, commit, tip)?.tree == self.repo.tree_of(tip)?)
    }
}
