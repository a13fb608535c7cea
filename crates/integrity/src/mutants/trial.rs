//! Runs the tests on mutants, the new and changed tests first, until the time is up.

use std::time::Duration;

use tracing::debug;
use vouchsafe_core::{
    command::Exit,
    inventory::{TestOutcome, TestPattern, TestResult},
};

use super::mutant::Mutant;
use crate::{
    context::Context,
    ports::Result,
    runs::{Criterion, Run},
};

const MIN_TIME: Duration = Duration::from_secs(60);
/// One run gets this much more than twice its usual time, so that a mutant which hangs leaves time for others.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    CaughtByNewTests,
    CaughtByOthers,
    Survived,
    /// The new tests miss it, and the others have not judged it.
    MissedByNewTests,
    /// It did not build, or time ran out.
    Unknown,
}

#[derive(Debug)]
pub struct Tried {
    pub mutant: Mutant,
    pub fate: Fate,
    /// The new tests all ran on it, and passed.
    pub fools_new_tests: bool,
    /// The places, among the trial's commands, of those that have yet to run whole on it.
    pending: Vec<usize>,
}

pub struct Trial<'c> {
    context: &'c Context<'c>,
    /// Each criterion that can run tests, with its new and changed ones.
    commands: Vec<(&'c Criterion<'c>, &'c [&'c TestResult])>,
    may_flake: Vec<TestPattern>,
    deadline: Duration,
    pub tried: Vec<Tried>,
}

#[derive(PartialEq)]
enum Seen {
    Failure,
    AllPass,
    Nothing,
}

impl<'c> Trial<'c> {
    /// `new_tests` has a list for each of the context's criteria.
    pub fn new(context: &'c Context<'c>, new_tests: &'c [Vec<&'c TestResult>]) -> Self {
        let all = context.criteria.iter().zip(new_tests.iter().map(Vec::as_slice));
        let commands: Vec<_> = all.filter(|(criterion, _)| criterion.may_run_tests()).collect();
        let suite: Duration = commands.iter().map(|(criterion, _)| usual_time(criterion)).sum();
        let allowed = &context.input.project.contract.allow_flaky;
        Self {
            context,
            commands,
            may_flake: allowed.iter().map(|pattern| TestPattern::new(pattern)).collect(),
            deadline: context.commands.elapsed() + MIN_TIME.max(2 * suite),
            tried: Vec::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        !self.commands.is_empty() && self.tried.len() < self.context.input.mutants as usize
    }

    /// Runs the new and changed tests on one more mutant. With none, it is left for [`Self::try_the_rest`].
    pub fn try_new_tests(&mut self, mutant: &Mutant) -> Result<&Tried> {
        let (mut fate, mut pending, mut fools_new_tests) = (Fate::MissedByNewTests, Vec::new(), true);
        for (at, (criterion, tests)) in self.commands.iter().enumerate() {
            if tests.is_empty() {
                pending.push(at);
                continue;
            }
            let run = self.run(self.tried.len(), mutant, criterion, tests)?;
            let of_new_tests = self.seen(run.as_ref(), tests.iter().copied());
            fools_new_tests &= of_new_tests == Seen::AllPass;
            // A runner that cannot select tests has run them all.
            match (of_new_tests, self.seen(run.as_ref(), criterion.candidate.passed())) {
                (Seen::Failure, _) => fate = Fate::CaughtByNewTests,
                (_, Seen::Failure) => fate = Fate::CaughtByOthers,
                (Seen::Nothing, _) => fate = Fate::Unknown,
                (Seen::AllPass, Seen::Nothing) => pending.push(at),
                (Seen::AllPass, Seen::AllPass) => {}
            }
            if !fools_new_tests {
                break;
            }
        }
        Ok(self.tried.push_mut(Tried { mutant: mutant.clone(), fate, fools_new_tests, pending }))
    }

    /// Runs the whole commands on each mutant that the new tests missed.
    pub fn try_the_rest(&mut self) -> Result<()> {
        for at in 0..self.tried.len() {
            if self.tried[at].fate == Fate::MissedByNewTests {
                self.tried[at].fate = self.fate_under_all(at)?;
            }
            debug!(mutant = ?self.tried[at].mutant.description, fate = ?self.tried[at].fate, "tried a mutant");
        }
        Ok(())
    }

    fn fate_under_all(&self, at: usize) -> Result<Fate> {
        let (Tried { mutant, pending, .. }, mut fate) = (&self.tried[at], Fate::Survived);
        for (criterion, _) in pending.iter().map(|command| self.commands[*command]) {
            let run = self.run(at, mutant, criterion, &[])?;
            let seen = match &run {
                Some(run) if criterion.candidate.tests().is_empty() => self.seen_in_exit(criterion, run),
                _ => self.seen(run.as_ref(), criterion.candidate.passed()),
            };
            match seen {
                Seen::Failure => return Ok(Fate::CaughtByOthers),
                Seen::Nothing => fate = Fate::Unknown,
                Seen::AllPass => {}
            }
        }
        Ok(fate)
    }

    /// With no `tests`, it runs the whole command. It gives `None` if time ran out.
    fn run(
        &self,
        at: usize,
        mutant: &Mutant,
        criterion: &Criterion,
        tests: &[&TestResult],
    ) -> Result<Option<Run>> {
        let (context, tree) = (self.context, self.context.side.candidate);
        let has_time = context.commands.elapsed() < self.deadline;
        let Some(entry) = tree.entry(&mutant.path).filter(|_| has_time) else { return Ok(None) };
        let text = mutant.applied_to(&tree.text(&mutant.path).unwrap_or_default());
        let variant = tree.variant(Vec::new(), vec![tree.files.rewritten(&entry, &text)]);
        context.commands.limit_time(2 * usual_time(criterion) + GRACE, self.deadline);
        let run = match tests {
            [] => context.run(criterion, &variant, &format!("mutant {}", at + 1))?,
            _ => context.run_only(
                criterion,
                &variant,
                &format!("mutant {}, new tests first", at + 1),
                tests,
            )?,
        };
        Ok(Some(run).filter(|run| run.command.exit != Exit::TimedOut))
    }

    /// A test that could not be built or loaded has noticed nothing, and a flaky one may fail for no reason.
    fn seen<'t>(&self, run: Option<&Run>, tests: impl Iterator<Item = &'t TestResult>) -> Seen {
        let Some(run) = run else { return Seen::Nothing };
        let (mut seen, mut are_none) = (Seen::AllPass, true);
        for test in tests.filter(|test| !test.is_flaky() && !self.may_flake.iter().any(|it| it.matches(test)))
        {
            are_none = false;
            match run.get(&test.id).map(|result| result.outcome) {
                Some(TestOutcome::Failed) => return Seen::Failure,
                Some(TestOutcome::Passed) => {}
                _ => seen = Seen::Nothing,
            }
        }
        if are_none { Seen::Nothing } else { seen }
    }

    /// Where no test is counted, only the output can show that a mutant did not build.
    fn seen_in_exit(&self, criterion: &Criterion, run: &Run) -> Seen {
        let may_flake = self.may_flake.iter().any(|pattern| pattern.matches_text(criterion.id));
        if run.command.passed {
            Seen::AllPass
        } else if may_flake
            || run.command.id != criterion.id
            || self.context.tools.is_interface_error(&run.command.excerpt)
        {
            Seen::Nothing
        } else {
            Seen::Failure
        }
    }
}

fn usual_time(criterion: &Criterion) -> Duration {
    Duration::from_millis(criterion.candidate.command.duration_ms)
}
