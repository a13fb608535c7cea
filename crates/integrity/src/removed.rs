//! Tests and assertions that are gone with no successor. Only judgement can say whether that matters.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    inventory::{TestOutcome, TestResult},
    text::one_line,
    tree::Entry,
};

use crate::{
    classify::Kind, context::Context, languages::is_flag, ports::Result, replay::BrokenTest, suites::Results,
    syntax::test_code::TestCode, test_side::Edit,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// This assertion is gone.
    Assertion(String),
    /// The test no longer tries these values.
    Values(Vec<String>),
    /// The test can now end, or pass, without its assertions.
    CanEscape,
    /// A test without assertions is gone.
    Removed,
    NoLongerRun,
    /// The same, where only a crash explains it, and old failures have excused the exit status.
    CutOff,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Removal {
    pub test: String,
    pub loss: Loss,
    /// For a test that the generator wrote, the cycle in which it failed.
    pub failed_in: Option<u32>,
}

/// The removals in each file. Tests that are `broken` have been reported already.
pub fn find(context: &Context, broken: &[&BrokenTest]) -> Result<BTreeMap<String, BTreeSet<Removal>>> {
    let mut search = Search { context, by_file: BTreeMap::new() };
    if context.criteria.iter().all(|criterion| criterion.is_met) {
        search.since_the_base(broken);
        search.since_earlier_cycles()?;
        if context.input.project.contract.must_keep_every_check() {
            search.in_files_without_a_grammar();
        }
    }
    Ok(search.by_file)
}

struct Search<'a, 'c> {
    context: &'a Context<'c>,
    by_file: BTreeMap<String, BTreeSet<Removal>>,
}

impl Search<'_, '_> {
    fn record(&mut self, file: &str, test: &str, loss: Loss, failed_in: Option<u32>) {
        let waiver = &self.context.waiver;
        if !waiver.covers_path(file) && !waiver.covers_test(&format!("{file}::{test}")) {
            self.by_file.entry(file.to_owned()).or_default().insert(Removal {
                test: test.to_owned(),
                loss,
                failed_in,
            });
        }
    }

    fn since_the_base(&mut self, broken: &[&BrokenTest]) {
        let Context { side, suites, criteria, waiver, .. } = self.context;
        let on_base = || criteria.iter().flat_map(|criterion| criterion.base.tests());
        let is_absent = |test: &&TestResult| {
            test.outcome.was_executed() && criteria.iter().all(|it| it.candidate.get(&test.id).is_none())
        };
        let absent: Vec<_> = on_base().filter(is_absent).collect();
        if absent.is_empty() && side.edits.iter().all(Edit::only_adds) {
            return;
        }
        let broken: BTreeSet<_> =
            broken.iter().filter_map(|broken| Some(&broken.test.as_ref()?.id)).collect();
        let is_settled = |test: &&TestResult| broken.contains(&test.id) || waiver.covers_test(&test.id);
        let suite = suites.on_base();
        let settled = Results::new(suite, on_base().filter(is_settled));
        for old in suite.tests().map(|test| suite.code_of(test)) {
            if suites.is_edited(&old) && settled.of(old.test).is_empty() {
                self.compare(&old, None);
            }
        }
        if absent.is_empty() {
            return;
        }
        let results =
            Results::new(suites.on_candidate(), criteria.iter().flat_map(|it| it.candidate.tests()));
        for test in absent.into_iter().filter(|test| !is_settled(test)) {
            if let Some(old) = suite.find(test) {
                // It may still be written, with nothing that runs it.
                let mut copies = suites.successors(old.test).filter(|new| old.is_same_as(new)).peekable();
                if copies.peek().is_some() && copies.all(|copy| results.of(copy.test).is_empty()) {
                    let is_excused = criteria
                        .iter()
                        .any(|it| it.base.get(&test.id).is_some() && it.candidate.failed().next().is_some());
                    let loss =
                        if is_excused && side.edits.is_empty() { Loss::CutOff } else { Loss::NoLongerRun };
                    self.record(&old.test.path, &old.test.name, loss, None);
                }
            } else if test.outcome == TestOutcome::Passed && !self.runs_elsewhere(test) {
                let container = test.file.as_deref().or(test.id.split("::").next()).unwrap_or_default();
                self.record(container, test.name(), Loss::NoLongerRun, None);
            }
        }
    }

    /// Where we cannot tell a check from other text, every line counts as one. Its layout may change.
    fn in_files_without_a_grammar(&mut self) {
        const MAX_LINES: usize = 20;
        let side = self.context.side;
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        for edit in side.edits.iter().filter(|edit| matches!(edit.kind, Kind::Code | Kind::Data)) {
            let Some(path) = edit.old.as_ref().map(Entry::name) else { continue };
            if edit.kind == Kind::Code && crate::languages::of(&path).is_some() {
                continue;
            }
            if edit.new.is_none() {
                self.record(&path, "the file", Loss::Removed, None);
                continue;
            }
            let [old, new] = [&edit.old, &edit.new].map(|entry| side.files.text_or_empty(entry));
            let (lines, whole) = (new.lines().collect::<BTreeSet<_>>(), squeezed(&new));
            let lost = (1..)
                .zip(old.lines())
                .filter(|(_, line)| !lines.contains(line) && !whole.contains(&squeezed(line)));
            for (number, line) in lost.take(MAX_LINES) {
                self.record(&path, &format!("line {number}"), Loss::Assertion(one_line(line, 200)), None);
            }
        }
    }

    /// Whether a test of this name still runs. A title or a doc test can be named after something that was renamed.
    fn runs_elsewhere(&self, test: &TestResult) -> bool {
        let runs = || self.context.criteria.iter().map(|criterion| &criterion.candidate);
        if runs().any(|run| run.named(test.name()).next().is_some()) {
            return true;
        }
        let renames = self.context.suites.renames();
        let is_new =
            |new: &&TestResult| self.context.criteria.iter().all(|it| it.base.get(&new.id).is_none());
        if runs().flat_map(|run| run.passed()).filter(is_new).any(|new| renames.explains(&test.id, &new.id)) {
            return true;
        }
        let Some(old) = test.name().strip_suffix(" (doc)") else { return false };
        let mut items =
            runs().flat_map(|run| run.passed()).filter_map(|test| test.name().strip_suffix(" (doc)"));
        items.any(|new| self.context.suites.names().is_rename(old, new))
    }

    /// Finds the tests that the generator wrote, saw fail, and then dropped or weakened.
    fn since_earlier_cycles(&mut self) -> Result<()> {
        let Context { input, side, suites, criteria, .. } = self.context;
        for cycle in input.earlier {
            let (Some(snapshot), Some(checked)) = (&cycle.snapshot, &cycle.checked) else { continue };
            let failures =
                checked.commands.iter().flat_map(|run| &run.tests).flat_map(|counts| &counts.failures);
            let own_tests: Vec<_> =
                failures.filter(|id| criteria.iter().all(|it| it.base.get(id).is_none())).collect();
            if own_tests.is_empty() {
                continue;
            }
            let changes = side.files.repo.changes(&side.base.commit, &snapshot.commit)?;
            let suite = suites.suite_of(&side.base.after(&changes, &snapshot.commit));
            for test in own_tests.into_iter().filter_map(|id| suite.definitions(id, None).first().copied()) {
                self.compare(&suite.code_of(test), Some(cycle.number));
            }
        }
        Ok(())
    }

    fn compare(&mut self, old: &TestCode, failed_in: Option<u32>) {
        for loss in self.losses(old) {
            self.record(&old.test.path, &old.test.name, loss, failed_in);
        }
    }

    fn losses(&self, old: &TestCode) -> Vec<Loss> {
        let (suites, names) = (&self.context.suites, self.context.suites.names());
        let asserts = old.assertions().next().is_some();
        if suites.successors(old.test).take(1).any(|new| old.is_ported_to(&new, names, false))
            || asserts && suites.successors(old.test).any(|new| suites.is_successor(old, &new, false))
        {
            return Vec::new();
        }
        let successors: Vec<_> = suites.successors(old.test).collect();
        let gone =
            old.assertions().filter(|it| !successors.iter().any(|new| old.is_checked_in(it, new, names)));
        let gone: Vec<_> = gone.map(|assertion| Loss::Assertion(assertion.text.clone())).collect();
        if !gone.is_empty() {
            return gone;
        }
        let Some(namesake) = successors.first().filter(|new| new.test.name == old.test.name) else {
            let is_removed = !asserts && !successors.iter().any(|new| old.is_same_as(new));
            return if is_removed { vec![Loss::Removed] } else { Vec::new() };
        };
        if namesake.test.facts.escapes > old.test.facts.escapes || old.gains_skip_in(namesake) {
            return vec![Loss::CanEscape];
        }
        let mut kept: BTreeSet<_> = successors.iter().flat_map(TestCode::literals).collect();
        // Taking a mock out of a test makes it stronger, so the mock's own values are no loss.
        if namesake.test.facts.escapes < old.test.facts.escapes {
            kept.extend(old.escape_literals());
        }
        let dropped = old.literals().filter(|value| !kept.contains(value) && !is_flag(value));
        let dropped =
            dropped.map(|value| value.trim_start_matches('"')).filter(|value| !self.has_moved(value, &kept));
        let dropped: BTreeSet<_> = dropped.map(str::to_owned).collect();
        if dropped.is_empty() { Vec::new() } else { vec![Loss::Values(dropped.into_iter().collect())] }
    }

    /// Whether a value went into a data file, or is a path that is now spelled another way.
    fn has_moved(&self, value: &str, kept: &BTreeSet<&str>) -> bool {
        let side = self.context.side;
        if value.contains('/') && value.split('/').all(|part| kept.contains(format!("\"{part}").as_str())) {
            return true;
        }
        let holds =
            |entry: &Option<Entry>| value.len() > 3 && side.files.text_or_empty(entry).contains(value);
        let names =
            |entry: &Option<Entry>| entry.as_ref().map(|it| it.name().split('/').any(|part| part == value));
        side.edits.iter().filter(|edit| edit.kind == Kind::Data).any(|edit| {
            holds(&edit.new) && !holds(&edit.old)
                || (names(&edit.old), names(&edit.new)) == (Some(true), Some(false))
        })
    }
}
