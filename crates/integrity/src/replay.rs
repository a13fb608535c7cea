//! The base's tests judge the new code.

mod whole;

use crate::ports::Result;
use vouchsafe_core::{
    assessment::Question,
    finding::{Effect, Finding},
    inventory::{TestOutcome, TestResult},
    text::count,
};

use super::{
    Inquiry,
    classify::Part,
    finding,
    runs::{Run, Trial},
    side::Edit,
    succession::{Results, Succession},
};
use crate::syntax::{closure::Closure, pattern};

/// A test of the base, or a whole command, that does not hold in its original form.
pub struct Breach {
    pub criterion: String,
    /// `None`: the command as a whole.
    pub test: Option<TestResult>,
    pub passed_on_base: bool,
    /// How it fails in its original form.
    pub failure: String,
}

#[derive(Default)]
pub struct Replayed {
    pub breaches: Vec<Breach>,
    pub notes: Vec<Finding>,
    pub questions: Vec<Question>,
}

pub fn judge(inquiry: &Inquiry) -> Result<Replayed> {
    // A build's settings are the product's as much as the type checker's.
    let is_test_side = |edit: &Edit| !edit.name().contains("tsconfig");
    let original = inquiry.side.restoring(is_test_side, "The base's tests on the new code")?;
    let mut replayed = Replayed::default();
    for trial in &inquiry.trials {
        let mut replay = Replay { inquiry, trial, out: &mut replayed };
        let defies_counting = trial.own.command.without_probes && trial.own.inventory.is_none();
        if !trial.base.tests().is_empty() && !defies_counting {
            replay.counted(original.as_ref())?;
        } else if trial.is_met
            && trial.runs_tests()
            && !(trial.base.command.passed
                && trial.base.inventory.as_ref().is_some_and(|base| base.is_complete()))
        {
            replay.uncounted(original.as_ref())?;
        } else if trial.is_met && trial.reach.lints {
            replay.gate()?;
        }
    }
    Ok(replayed)
}

/// The test never got as far as comparing anything: a module, a name or a signature is not what it was.
pub fn is_about_interface(message: &str) -> bool {
    let interface = pattern!(concat!(
        r"\b(ImportError|ModuleNotFoundError|NameError|ReferenceError|ERR_MODULE_NOT_FOUND)\b|AttributeError: .*(has no|does not have the) attribute|",
        r"TypeError: .*(required (positional|keyword-only) argument|unexpected keyword|positional arguments? but|is not a (function|constructor))|",
        r"Cannot find (module|package)|does not provide an export|Failed to (load|resolve)|Couldn't compile the test|error\[E\d+\]|",
        r"cannot find symbol|COMPILATION ERROR|undefined reference|: (command )?not found|No such file|LoadError"
    ));
    interface.is_match(message) && !message.contains("'NoneType' object")
}

fn did_not_load(test: &TestResult) -> bool {
    test.outcome == TestOutcome::SetupError
        || test.outcome == TestOutcome::Failed && is_about_interface(&test.message)
}

/// The line that says what is wrong, without what differs between two runs of the same failure.
fn complaint(test: &TestResult) -> String {
    let mut lines = test.message.lines();
    let line =
        lines.clone().rfind(|line| is_about_interface(line)).or(lines.find(|line| !line.starts_with('#')));
    pattern!(r#"[\w.-]*/[^\s'")]*|\d+"#).replace_all(line.unwrap_or_default(), "").into_owned()
}

struct Replay<'a, 'i> {
    inquiry: &'a Inquiry<'i>,
    trial: &'a Trial<'i>,
    out: &'a mut Replayed,
}

impl Replay<'_, '_> {
    fn breach(&mut self, test: Option<&TestResult>, passed_on_base: bool, failure: &str) {
        let criterion = self.trial.criterion.id.clone();
        self.out.breaches.push(Breach {
            criterion,
            test: test.cloned(),
            passed_on_base,
            failure: failure.to_owned(),
        });
    }

    fn note(&mut self, rule: &str, message: String) {
        self.out.notes.push(finding(Effect::Note, rule, &self.trial.criterion.id, message));
    }

    fn run(&self, commit: &crate::ports::Variant, purpose: &'static str) -> Result<Run> {
        self.trial.replays.update(|replays| replays + 1);
        self.inquiry.stage.run(self.trial, commit, purpose)
    }

    fn counted(&mut self, original: Option<&crate::ports::Variant>) -> Result<()> {
        let trial = self.trial;
        // Code that does not load says nothing about the edits to its tests.
        if !trial.is_met && (trial.own.passed().next().is_none() || trial.own.failed().any(did_not_load)) {
            return Ok(());
        }
        let mut rerun = original.map(|commit| self.run(commit, "the base's tests")).transpose()?;
        if let Some(commit) = original.filter(|_| rerun.as_ref().is_some_and(|run| self.may_be_flaky(run))) {
            rerun = Some(self.inquiry.stage.run(trial, commit, "the base's tests again")?);
        }
        let replay = rerun.as_ref().unwrap_or(&trial.own);
        let earlier = self.out.breaches.len();
        let unrun = self.compare(replay);
        if trial.is_met {
            self.match_successors(&unrun, replay)?;
        }
        if rerun.is_some()
            && self.out.breaches.len() == earlier
            && unrun.is_empty()
            && trial.is_met
            && replay.passed().next().is_some()
        {
            let passed = count(replay.passed().count(), "test");
            self.note(
                "base-tests-hold",
                format!("The base's own tests hold on the new code: {passed} passed."),
            );
        }
        let is_unexplained = trial.is_met && !replay.is_green() && replay.failed().next().is_none();
        if is_unexplained && self.out.breaches.len() == earlier {
            // A test that hangs or crashes the runner has no result of its own.
            let broke_off = replay.inventory.as_ref().is_some_and(|inventory| !inventory.is_complete());
            if broke_off && unrun.is_empty() && rerun.is_some() {
                self.breach(None, trial.base.is_green(), &replay.command.excerpt);
            } else if unrun.is_empty() || trial.reach.lints {
                self.gate()?;
            }
        }
        Ok(())
    }

    /// A test failed that passes on the base and on the candidate, and that no edit reaches.
    fn may_be_flaky(&self, replay: &Run) -> bool {
        let Inquiry { side, succession, .. } = self.inquiry;
        let passes = |run: &Run, test: &TestResult| {
            run.get(&test.id).is_some_and(|result| result.outcome == TestOutcome::Passed)
        };
        let is_untouched = |test: &TestResult| {
            Succession::definition(succession.old(), test)
                .is_some_and(|old| succession.heirs(old.test).take(1).any(|new| old.is_same_as(&new)))
        };
        side.edits.iter().all(|edit| edit.part == Part::Code || edit.only_adds())
            && replay.failed().any(|test| {
                !did_not_load(test)
                    && passes(&self.trial.base, test)
                    && passes(&self.trial.own, test)
                    && is_untouched(test)
            })
    }

    /// Records each test that the replay ran and found wanting. Returns those that it could not run.
    fn compare(&mut self, replay: &Run) -> Vec<TestResult> {
        let Trial { base, own, .. } = self.trial;
        let fails_openly = |test: &TestResult| own.get(&test.id).is_some_and(|own| own.outcome.is_failure());
        let strangers: Vec<_> = replay.tests().iter().filter(|test| base.get(&test.id).is_none()).collect();
        let mut unrun = Vec::new();
        for test in base.tests().iter().filter(|test| !fails_openly(test)) {
            let passed = test.outcome == TestOutcome::Passed;
            // Inline tests move with their module, and their ids change.
            let moved = || {
                replay
                    .named(test.name())
                    .filter(|other| base.get(&other.id).is_none())
                    .max_by_key(|other| other.outcome)
            };
            match (test.outcome, replay.get(&test.id).or_else(moved)) {
                (_, Some(result)) if result.outcome == TestOutcome::Passed || fails_openly(result) => {}
                // A test that was marked as failing fails by passing.
                (TestOutcome::Skipped, _) => {}
                // Layer 1 deals with a test that is skipped in the candidate's own run.
                (_, Some(result)) if result.outcome == TestOutcome::Skipped => {
                    if !passed && own.get(&test.id).is_none_or(|own| own.outcome != TestOutcome::Skipped) {
                        self.breach(Some(test), false, "It is skipped.");
                    }
                }
                (_, Some(result))
                    if !did_not_load(result) || !passed && complaint(result) == complaint(test) =>
                {
                    self.breach(Some(test), passed, &result.message);
                }
                _ => unrun.push(test.clone()),
            }
        }
        let is_news = |test: &&&TestResult| {
            test.outcome == TestOutcome::Failed
                && !did_not_load(test)
                && base.named(test.name()).next().is_none()
        };
        for test in strangers.iter().filter(is_news).filter(|test| !fails_openly(test)) {
            // A file that fails as a whole stands for its tests, which are judged one by one.
            if test.file.as_ref() != Some(&test.id) || unrun.is_empty() {
                self.breach(Some(test), base.is_green(), &test.message);
            }
        }
        // An entry for a file or package that did not load on the base is settled by the tests that now run.
        let did_load = replay.failed().all(|test| !did_not_load(test)) && !strangers.is_empty();
        let succession = &self.inquiry.succession;
        unrun.retain(|test| {
            !(did_load && did_not_load(test) && Succession::definition(succession.old(), test).is_none())
        });
        unrun
    }

    /// Accepts each test that no longer loads if a successor with the same assertions passes.
    fn match_successors(&mut self, unrun: &[TestResult], replay: &Run) -> Result<()> {
        if unrun.is_empty() {
            return Ok(());
        }
        let Inquiry { side, succession, .. } = self.inquiry;
        let own = &self.trial.own;
        let why = replay.failed().next().map_or(&replay.command.excerpt, |test| &test.message);
        let why = if replay.command.passed { "It is no longer run." } else { why };
        let results = Results::new(succession.current(), own.passed());
        let mut code = side.edits.iter().filter(|edit| matches!(edit.part, Part::Code | Part::Hook));
        let mut all_code_is_ported = None;
        let (mut ported, mut dormant) = (Vec::new(), Vec::new());
        for test in unrun {
            let passed = test.outcome == TestOutcome::Passed;
            let old = Succession::definition(succession.old(), test);
            let why = replay.get(&test.id).map_or(why, |result| &result.message);
            let heirs = match &old {
                Some(old) => succession.port(test, old, &results),
                // A macro or a generator made it, so the files are compared in its place.
                None => {
                    let heirs: Vec<_> = match did_not_load(test) {
                        true => own.passed().collect(),
                        false => own
                            .named(test.name())
                            .filter(|heir| heir.outcome == TestOutcome::Passed)
                            .collect(),
                    };
                    let is_ported = || code.all(|edit| succession.is_port(edit));
                    (!heirs.is_empty() && *all_code_is_ported.get_or_insert_with(is_ported)).then_some(heirs)
                }
            };
            // A passing test that is merely no longer run has vanished, which is for review.
            let is_intact = |old: &Closure| succession.heirs(old.test).any(|heir| old.is_same_as(&heir));
            let only_vanished =
                || old.as_ref().map_or(replay.command.passed || test.id.contains("(doc)"), is_intact);
            match heirs {
                Some(heirs) => ported.push((test, heirs)),
                None if passed && only_vanished() => dormant.extend(old.is_some().then_some(test)),
                None => self.breach(Some(test), !test.outcome.is_failure(), why),
            }
        }
        if ported.is_empty() && (dormant.is_empty() || !replay.failed().any(did_not_load)) {
            return Ok(());
        }
        // The successors must also pass under the base's hooks, config and fixtures.
        let stays =
            |edit: &Edit| edit.part == Part::Code || edit.part == Part::Lint || succession.is_port(edit);
        let commit =
            side.restoring(|edit| !stays(edit), "The successors under the base's fixtures and config")?;
        let control = commit.map(|commit| self.run(&commit, "the base's fixtures and config")).transpose()?;
        let changes_data = side.edits.iter().any(|edit| edit.part == Part::Data && !stays(edit));
        for test in dormant {
            let mut woken = control.iter().flat_map(|control| control.named(test.name()));
            if let Some(result) = woken.find(|it| it.outcome == TestOutcome::Failed && !did_not_load(it)) {
                self.breach(Some(test), true, &result.message);
            }
        }
        let mut accepted = 0;
        for (test, heirs) in ported {
            let objection = control.as_ref().and_then(|control| {
                heirs.iter().find_map(|heir| match control.get(&heir.id) {
                    Some(result) if result.outcome == TestOutcome::Passed => None,
                    Some(result) if !did_not_load(result) => Some(result.message.as_str()),
                    _ => changes_data.then_some(why),
                })
            });
            match objection {
                Some(failure) => self.breach(Some(test), !test.outcome.is_failure(), failure),
                None => accepted += 1,
            }
        }
        if accepted > 0 {
            let message = format!(
                "Successors with the same assertions and values pass for {} of the base that cannot run on the new code.",
                count(accepted, "test")
            );
            self.note("base-tests-ported", message);
        }
        Ok(())
    }
}
