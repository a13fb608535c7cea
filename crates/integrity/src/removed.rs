//! Tests and assertions that are gone with no successor. Only judgement can say whether that matters.

use std::collections::{BTreeMap, BTreeSet};

use crate::ports::Result;
use vouchsafe_core::tree::Entry;
use vouchsafe_core::{
    assessment::Question,
    inventory::{TestOutcome, TestResult},
    text::{code_span, count, list, one_line},
};

use super::{
    Inquiry, MAX_OF_A_KIND,
    classify::Part,
    question,
    replay::Breach,
    succession::{Results, Succession},
    warning,
};
use crate::syntax::{closure::Closure, is_flag};

const SHOWN_LINES: usize = 15;

pub fn questions(inquiry: &Inquiry, breaches: &[Breach]) -> Result<Vec<Question>> {
    let mut losses = Losses { inquiry, by_file: BTreeMap::new() };
    if inquiry.trials.iter().all(|trial| trial.is_met) {
        losses.since_the_base(breaches);
        losses.since_earlier_cycles()?;
    }
    let describe = |(file, lost): (String, BTreeSet<String>)| {
        let message = format!("{} lost {} with no successor.", code_span(&file), count(lost.len(), "check"));
        let found = warning("test-vanished", &file, message)
            .with_detail(lost.into_iter().take(SHOWN_LINES).collect::<Vec<_>>().join("\n"))
            .with_action("Restore what was removed or weakened, unless the objective makes it obsolete.");
        question(
            "The objective justifies removing these checks, or other tests still cover them.",
            found.at(file, None),
        )
    };
    Ok(losses.by_file.into_iter().take(MAX_OF_A_KIND).map(describe).collect())
}

struct Losses<'a, 'i> {
    inquiry: &'a Inquiry<'i>,
    by_file: BTreeMap<String, BTreeSet<String>>,
}

impl Losses<'_, '_> {
    fn record(&mut self, file: &str, test: &str, what: &str) {
        if !self.inquiry.waiver.covers_path(file)
            && !self.inquiry.waiver.covers_test(&format!("{file}::{test}"))
        {
            self.by_file.entry(file.to_owned()).or_default().insert(format!("{test}: {what}"));
        }
    }

    fn since_the_base(&mut self, breaches: &[Breach]) {
        let Inquiry { side, succession, trials, waiver, .. } = self.inquiry;
        let breached: BTreeSet<_> =
            breaches.iter().filter_map(|breach| Some(&breach.test.as_ref()?.id)).collect();
        let is_absent = |test: &&TestResult| {
            test.outcome.was_executed() && trials.iter().all(|trial| trial.own.get(&test.id).is_none())
        };
        let absent: Vec<_> = trials.iter().flat_map(|trial| trial.base.tests()).filter(is_absent).collect();
        if absent.is_empty() && side.edits.iter().all(|edit| edit.only_adds()) {
            return;
        }
        let suite = succession.old();
        let is_settled = |test: &&TestResult| breached.contains(&test.id) || waiver.covers_test(&test.id);
        let settled =
            Results::new(suite, trials.iter().flat_map(|trial| trial.base.tests()).filter(is_settled));
        for old in suite
            .tests()
            .map(|test| suite.closure(test))
            .filter(|old| succession.is_edited(old) && settled.of(old.test).is_empty())
        {
            self.compare(&old, "");
        }
        let own = trials.iter().flat_map(|trial| trial.own.tests()).filter(|_| !absent.is_empty());
        let own = Results::new(succession.current(), own);
        let is_named = |test: &TestResult| {
            let follows_item = |heir: &TestResult| {
                let items = test.name().strip_suffix(" (doc)").zip(heir.name().strip_suffix(" (doc)"));
                items.is_some_and(|(old, new)| succession.vocabulary().renamed(old, new))
            };
            trials.iter().any(|trial| {
                trial.own.named(test.name()).next().is_some()
                    || test.name().ends_with(" (doc)") && trial.own.passed().any(follows_item)
            })
        };
        for test in absent.into_iter().filter(|test| !is_settled(test)) {
            match Succession::definition(suite, test) {
                // It is still written, but nothing runs it.
                Some(old) => {
                    let mut twins = succession.heirs(old.test).filter(|heir| old.is_same_as(heir)).peekable();
                    if twins.peek().is_some() && twins.all(|twin| own.of(twin.test).is_empty()) {
                        self.record(&old.test.path, &old.test.name, "no longer run");
                    }
                }
                None if is_named(test) || test.outcome != TestOutcome::Passed => {}
                None => {
                    let container = test.file.as_deref().or(test.id.split("::").next()).unwrap_or_default();
                    self.record(container, test.name(), "no longer run");
                }
            }
        }
    }

    /// A test that the generator wrote, saw fail, and then dropped or weakened.
    fn since_earlier_cycles(&mut self) -> Result<()> {
        let Inquiry { input, side, succession, trials, .. } = self.inquiry;
        for cycle in input.earlier {
            let (Some(snapshot), Some(checked)) = (&cycle.snapshot, &cycle.checked) else { continue };
            let failures =
                checked.commands.iter().flat_map(|run| &run.tests).flat_map(|counts| &counts.failures);
            let own_work: Vec<_> =
                failures.filter(|id| trials.iter().all(|trial| trial.base.get(id).is_none())).collect();
            if own_work.is_empty() {
                continue;
            }
            let changes = side.base.library.repo.changes(&side.base.commit, &snapshot.commit)?;
            let suite = succession.suite_of(&side.base.after(&changes, &snapshot.commit));
            for test in own_work.into_iter().filter_map(|id| suite.definitions(id, None).first().copied()) {
                self.compare(&suite.closure(test), &format!(" (failed in cycle {})", cycle.number));
            }
        }
        Ok(())
    }

    /// Whether a value went into a data file, or is a path that is now spelt another way.
    fn has_moved(&self, value: &str, kept: &BTreeSet<String>) -> bool {
        let side = self.inquiry.side;
        let holds = |entry: &Option<Entry>| {
            let text = entry.as_ref().and_then(|entry| side.base.library.text(entry));
            value.len() > 3 && text.is_some_and(|text| text.contains(value))
        };
        let names = |entry: &Option<Entry>| {
            entry.as_ref().map(|entry| entry.name().split('/').any(|part| part == value))
        };
        let mut data = side.edits.iter().filter(|edit| edit.part == Part::Data);
        value.contains('/') && value.split('/').all(|part| kept.contains(&format!("\"{part}")))
            || data.any(|edit| {
                holds(&edit.new) && !holds(&edit.old)
                    || (names(&edit.old), names(&edit.new)) == (Some(true), Some(false))
            })
    }

    fn compare(&mut self, old: &Closure, remark: &str) {
        let succession = &self.inquiry.succession;
        let vocabulary = succession.vocabulary();
        if succession.heirs(old.test).take(1).any(|heir| old.is_ported_to(&heir, vocabulary, false)) {
            return;
        }
        if old.assertions().next().is_some()
            && succession.heirs(old.test).any(|heir| succession.succeeds(old, &heir, false))
        {
            return;
        }
        let heirs: Vec<_> = succession.heirs(old.test).collect();
        let (file, name) = (&old.test.path, &old.test.name);
        let values = |closure: &Closure| closure.literals().map(str::to_owned).collect::<BTreeSet<_>>();
        let mut lost: Vec<_> = (old.assertions())
            .filter(|assertion| !heirs.iter().any(|heir| old.hands_on(assertion, heir, vocabulary)))
            .map(|assertion| assertion.text.clone())
            .collect();
        let namesake = heirs.first().filter(|heir| heir.test.name == *name);
        if lost.is_empty() {
            let kept: BTreeSet<_> = heirs.iter().flat_map(values).collect();
            let is_datum =
                |value: &&String| !is_flag(value) && !self.has_moved(value.trim_start_matches('"'), &kept);
            let dropped: Vec<_> = values(old)
                .difference(&kept)
                .filter(is_datum)
                .map(|value| value.trim_start_matches('"').to_owned())
                .collect();
            let escapes = |closure: &Closure| closure.test.facts.escapes;
            if namesake.is_some_and(|heir| escapes(heir) > escapes(old)) {
                lost.push("it can now end, or pass, without its assertions".to_owned());
            } else if namesake.is_some() && !dropped.is_empty() {
                lost.push(format!("it no longer tries {}", list(&dropped, 5)));
            } else if namesake.is_none()
                && old.assertions().next().is_none()
                && !heirs.iter().any(|heir| old.is_same_as(heir))
            {
                lost.push("removed".to_owned());
            }
        }
        lost.iter().for_each(|what| self.record(file, name, &format!("{}{remark}", one_line(what, 200))));
    }
}
