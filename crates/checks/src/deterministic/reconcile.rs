//! Holds a command's exit status, its tests and the base's tests against each other. No I/O.

use std::collections::{HashMap, HashSet};

use vouchsafe_core::{
    command::Exit,
    contract::{Check, Contract},
    inventory::{Inventory, Runner, TestOutcome, TestPattern, TestResult, without_number},
};

/// A gap that the base cannot excuse, since nothing shows whether it stands for the same failure there.
pub const FAILS_ANYWAY: &str = "it fails even when its failing tests are ignored";

/// One execution.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub exit: &'a Exit,
    pub inventory: Option<&'a Inventory>,
}

impl Side<'_> {
    /// Mocha's exit status is the number of its failures.
    fn exits_with_count(&self) -> bool {
        let failures = self.inventory.map(|inventory| inventory.failures().count().min(255));
        failures.is_some_and(|count| *self.exit == Exit::Code(count as i32))
    }
}

/// Why a criterion does not pass.
#[derive(Debug, PartialEq)]
pub enum Fault<'a> {
    /// The tests ran against code from these places, so nothing else about them means anything.
    WrongTree(&'a [String]),
    /// The exit status is wrong, these tests failed, or both.
    Failed(Vec<&'a TestResult>),
    Incomplete(&'a [String]),
    NoTests,
    /// The base had reports of these runners.
    LostReport(Vec<Runner>),
    NowSkipped(Vec<&'a TestResult>),
    /// Patterns of `required_tests` that no passing test answers.
    Required(Vec<&'a str>),
    /// The contract requires tests, and none can be seen.
    Uncountable,
    Flaky(Vec<&'a TestResult>),
}

#[derive(Debug, Default)]
pub struct Reconciled<'a> {
    pub faults: Vec<Fault<'a>>,
    /// Failures that `no_new_failures` lets stand.
    pub old_failures: Vec<&'a TestResult>,
    pub allowed_flakes: Vec<&'a TestResult>,
    pub allowed_skips: Vec<&'a TestResult>,
    /// How many tests the contract requires.
    pub required: u64,
}

pub fn reconcile<'a>(
    contract: &Contract,
    check: &'a Check,
    now: Side<'a>,
    base: Option<Side>,
) -> Reconciled<'a> {
    let mut result = Reconciled::default();
    let exit_is_right = *now.exit == Exit::Code(check.expected_exit);
    let on_base = base.and_then(|base| base.inventory);
    if let Some(inventory) = now.inventory.filter(|inventory| !inventory.foreign_imports.is_empty()) {
        result.faults.push(Fault::WrongTree(&inventory.foreign_imports));
        return result;
    }
    // A command that is meant to fail is judged by how it fails.
    let Some(inventory) = now.inventory.filter(|_| check.expected_exit == 0) else {
        let had_tests = on_base.filter(|base| check.expected_exit == 0 && !base.tests.is_empty());
        result.faults.extend(match had_tests {
            _ if !exit_is_right => Some(Fault::Failed(Vec::new())),
            Some(base) => Some(Fault::LostReport(base.runners.clone())),
            None => (!check.required_tests.is_empty()).then_some(Fault::Uncountable),
        });
        return result;
    };

    let empty = Inventory::default();
    let before = Before::new(on_base.unwrap_or(&empty), inventory);
    let is_old = |test: &&TestResult| {
        check.no_new_failures && before.of(test).is_some_and(|old| old.outcome.is_failure())
    };
    let (old, failing): (Vec<_>, Vec<_>) = inventory.failures().partition(is_old);
    let old_failures_explain_exit = !old.is_empty()
        && matches!(now.exit, Exit::Code(_))
        && base
            .is_some_and(|base| base.exit == now.exit || base.exits_with_count() && now.exits_with_count());
    let is_old_gap =
        |gap: &String| !old.is_empty() && gap != FAILS_ANYWAY && before.inventory.gaps.contains(gap);
    let is_complete = inventory.gaps.iter().all(is_old_gap);
    result.old_failures = old;

    if !failing.is_empty() || !(exit_is_right || old_failures_explain_exit) {
        result.faults.push(Fault::Failed(failing));
    } else if !is_complete {
        result.faults.push(Fault::Incomplete(&inventory.gaps));
    }
    // In a run that broke, tests are skipped or missing for that reason.
    let is_sound = result.faults.is_empty();
    let (required, unmet) = required(check, inventory, &before);
    result.required = required;
    if is_sound {
        let may_change = Patterns::new(&contract.may_change_tests);
        let (allowed, skipped): (Vec<_>, Vec<_>) =
            now_skipped(inventory, &before).into_iter().partition(|test| may_change.cover(test));
        result.allowed_skips = allowed;
        let lost = lost_runners(inventory, before.inventory, &may_change);
        if !skipped.is_empty() {
            result.faults.push(Fault::NowSkipped(skipped));
        } else if !inventory.tests.iter().any(|test| test.outcome.was_executed()) {
            result.faults.push(Fault::NoTests);
        } else if !lost.is_empty() {
            result.faults.push(Fault::LostReport(lost));
        }
        result.faults.extend((!unmet.is_empty()).then_some(Fault::Required(unmet)));
    }
    let may_flake = Patterns::new(&contract.allow_flaky);
    let flakes = inventory.tests.iter().filter(|test| test.is_flaky());
    let (allowed, flaky): (Vec<_>, Vec<_>) = flakes.partition(|test| may_flake.cover(test));
    result.allowed_flakes = allowed;
    result.faults.extend((!flaky.is_empty()).then_some(Fault::Flaky(flaky)));
    result
}

pub struct Patterns(Vec<TestPattern>);

impl Patterns {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| TestPattern::new(pattern)).collect())
    }

    pub fn cover(&self, test: &TestResult) -> bool {
        self.0.iter().any(|pattern| pattern.matches(test))
    }

    pub fn cover_text(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches_text(text))
    }
}

/// Finds a test of the candidate among those of the base, also after a move.
pub struct Before<'a> {
    inventory: &'a Inventory,
    by_id: HashMap<&'a str, &'a TestResult>,
    /// Tests whose id is gone, by name. It is `None` where several had that name.
    moved: HashMap<&'a str, Option<&'a TestResult>>,
}

impl<'a> Before<'a> {
    pub fn new(inventory: &'a Inventory, now: &Inventory) -> Self {
        let (present, mut moved) = (now.by_id(), HashMap::new());
        for test in inventory.tests.iter().filter(|test| !present.contains_key(test.id.as_str())) {
            moved.entry(test.name()).and_modify(|known| *known = None).or_insert(Some(test));
        }
        Self { inventory, by_id: inventory.by_id(), moved }
    }

    pub fn of(&self, test: &TestResult) -> Option<&'a TestResult> {
        self.by_id.get(test.id.as_str()).copied().or_else(|| *self.moved.get(test.name())?)
    }

    pub fn passed(&self, test: &TestResult) -> bool {
        self.of(test).is_some_and(|old| old.outcome == TestOutcome::Passed)
    }
}

fn now_skipped<'a>(now: &'a Inventory, before: &Before) -> Vec<&'a TestResult> {
    let ran = |test: &&TestResult| test.outcome != TestOutcome::Skipped;
    // How many fewer tests run than on the base: of one name, and in each file or group.
    let mut fewer: HashMap<&str, i64> = HashMap::new();
    for (inventory, step) in [(before.inventory, 1), (now, -1)] {
        for test in inventory.tests.iter().filter(ran) {
            let groups = test.id.match_indices("::").map(|(at, _)| &test.id[..at]);
            groups
                .chain([without_number(&test.id)])
                .for_each(|group| *fewer.entry(group).or_default() += step);
        }
    }
    let lost_some = |id: &str| fewer.get(without_number(id)).is_some_and(|fewer| *fewer > 0);
    // An entry may also stand for a whole file or group, whose tests are then absent.
    let was_run = |test: &&TestResult| {
        lost_some(&test.id) || before.of(test).filter(ran).is_some_and(|old| lost_some(&old.id))
    };
    now.tests.iter().filter(|test| !ran(test)).filter(was_run).collect()
}

/// A project may change its runner, as long as the tests come along.
fn lost_runners(now: &Inventory, base: &Inventory, may_change: &Patterns) -> Vec<Runner> {
    let gone = base.runners.iter().copied().filter(|runner| !now.runners.contains(runner));
    let is_replaced = now.runners.iter().any(|runner| !base.runners.contains(runner));
    let names: HashSet<_> = now.tests.iter().map(TestResult::name).collect();
    gone.filter(|runner| {
        let tests = || base.tests.iter().filter(|test| test.runner == *runner);
        !is_replaced
            && tests().any(|test| !may_change.cover(test))
            && !tests().any(|test| names.contains(test.name()))
    })
    .collect()
}

/// How many tests are required, and the patterns that are not met.
fn required<'a>(check: &'a Check, now: &Inventory, before: &Before) -> (u64, Vec<&'a str>) {
    let (mut named, mut absent, mut unmet) = (HashSet::new(), 0, Vec::new());
    for text in &check.required_tests {
        let pattern = TestPattern::new(text);
        let matches: Vec<_> = now.tests.iter().filter(|test| pattern.matches(test)).collect();
        let passed = |test: &&TestResult| test.outcome == TestOutcome::Passed;
        let always_skipped = |test: &&TestResult| {
            [Some(*test), before.of(test)]
                .iter()
                .all(|side| side.is_some_and(|test| test.outcome == TestOutcome::Skipped))
        };
        if !matches.iter().any(passed) || !matches.iter().all(|test| passed(test) || always_skipped(test)) {
            unmet.push(text.as_str());
        }
        absent += usize::from(matches.is_empty());
        named.extend(matches.iter().map(|test| &test.id));
    }
    ((named.len() + absent) as u64, unmet)
}

/// The second of two runs of one commit, in which a test that failed in only one has passed at a retry.
pub fn after_rerun(first: &Inventory, mut second: Inventory) -> Inventory {
    let mut earlier = first.by_id();
    for test in &mut second.tests {
        let Some(before) = earlier.remove(test.id.as_str()) else { continue };
        match (before.outcome, test.outcome) {
            (TestOutcome::Passed, outcome) if outcome.is_failure() => test.outcome = TestOutcome::Passed,
            (outcome, TestOutcome::Passed) if outcome.is_failure() => {
                test.message.clone_from(&before.message)
            }
            (outcome, TestOutcome::Skipped) if outcome.is_failure() => *test = before.clone(),
            (outcome, _) if outcome.is_failure() => {}
            _ => continue,
        }
        test.retries += 1;
    }
    // An entry for a file that did not load has no counterpart once the file loads.
    let unrepeated = first
        .failures()
        .filter(|test| test.outcome == TestOutcome::Failed && earlier.contains_key(test.id.as_str()));
    second.tests.extend(unrepeated.cloned());
    second
}

#[cfg(test)]
mod tests;
