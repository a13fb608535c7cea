//! Whether anything holds the change: what fails without it, and which mutants the tests notice.

use std::{collections::HashSet, time::Duration};

use vouchsafe_core::{
    proof::{MutantCounts, Strength, TestRequirement},
    span::millis,
    tree::{Change, Entry},
};

use crate::{
    context::Context,
    languages::identifiers,
    mutants::{Fate, Function, Mutant, Trial, Tried, changed_functions},
    new_tests::Evidence,
    ports::Result,
};

pub struct Proof {
    pub strength: Strength,
    pub unproven: Option<Unproven>,
    pub survivors: Vec<Mutant>,
}

#[derive(Debug, PartialEq)]
pub enum Unproven {
    /// These files changed, and nothing goes from failing to passing.
    Untested(Vec<String>),
    /// The tests miss each of these functions that does nothing.
    Hollow(Vec<Mutant>),
}

/// `code` has the changes to the product's code. `is_passing` says that no other check has found a fault.
pub fn judge(context: &Context, code: &[&Change], evidence: &Evidence, is_passing: bool) -> Result<Proof> {
    let mut strength = Strength {
        changes_code: !code.is_empty(),
        new_tests: evidence.changed_tests.len(),
        old_tests: evidence.old_tests.len(),
        commands: evidence.commands,
        is_incomplete: evidence.is_incomplete && evidence.new_tests.total() == 0,
        ..Strength::default()
    };
    let is_untested = context.input.requirement == TestRequirement::ForCode
        && strength.changes_code
        && strength.failing() == 0;
    let mut unproven = is_untested.then(|| Unproven::Untested(code.iter().map(|it| it.name()).collect()));
    let is_rejected = is_untested && !context.input.project.contract.wants_review();
    if !is_passing || is_rejected || code.is_empty() || context.input.mutants == 0 {
        return Ok(Proof { strength, unproven, survivors: Vec::new() });
    }

    let began = context.commands.elapsed();
    let (tried, hollow) = try_mutants(context, code, evidence)?;
    strength.mutants = counts(&tried, context.commands.elapsed() - began);
    strength.is_hollow = !hollow.is_empty();
    if strength.is_hollow && context.input.requirement != TestRequirement::Never {
        unproven = Some(Unproven::Hollow(hollow));
    }
    let survivors = tried.into_iter().filter(|it| it.fate == Fate::Survived).map(|it| it.mutant).collect();
    Ok(Proof { strength, unproven, survivors })
}

/// Returns all that were tried, and the mutants which show that the new tests are hollow, if they are.
fn try_mutants(
    context: &Context,
    code: &[&Change],
    evidence: &Evidence,
) -> Result<(Vec<Tried>, Vec<Mutant>)> {
    let sources = |side: fn(&Change) -> &Option<Entry>| -> Vec<_> {
        code.iter().filter_map(|change| context.side.files.source(side(change).as_ref()?)).collect()
    };
    let mut functions = changed_functions(&sources(|change| &change.old), &sources(|change| &change.new));
    let named = words_of(context, evidence, |_| true);
    let is_named = |function: &Function| named.contains(&function.name);
    functions.sort_by_key(|function| !is_named(function));

    let mut trial = Trial::new(context, &evidence.by_criterion);
    if may_be_hollow(context, evidence, &functions) {
        for mutant in functions.iter().flat_map(|function| &function.emptied) {
            if !trial.has_room() || trial.try_new_tests(mutant)?.fate == Fate::CaughtByNewTests {
                break;
            }
        }
    }
    let emptied = trial.tried.len();
    for mutant in spread(&functions) {
        let is_on_its_line = |it: &Tried| it.mutant.path == mutant.path && it.mutant.line == mutant.line;
        if trial.has_room() && !trial.tried.iter().any(is_on_its_line) {
            trial.try_new_tests(mutant)?;
        }
    }
    trial.try_the_rest()?;

    // Old tests cannot vouch for new ones that are about a changed function. New ones about something else, such
    // as a constant, have no mutant to catch.
    let new_tests_decide = functions.iter().any(is_named);
    let survived = |it: &Tried| if new_tests_decide { it.fools_new_tests } else { it.fate == Fate::Survived };
    let (of_bodies, of_lines) = trial.tried.split_at(emptied);
    let has_run = |function: &Function| {
        of_bodies.iter().any(|it| Some(&it.mutant) == function.emptied.as_ref() && survived(it))
    };
    // Where a function could not be emptied, a caught mutant of one of its lines shows that it is held.
    let is_held = |function: &Function| {
        let mut caught = of_lines.iter().filter(|it| it.fate == Fate::CaughtByNewTests);
        !has_run(function) && caught.any(|it| function.on_lines.contains(&it.mutant))
    };
    let is_hollow =
        of_bodies.iter().all(|it| survived(it) || it.fate == Fate::Unknown) && !functions.iter().any(is_held);
    let hollow =
        of_bodies.iter().filter(|it| is_hollow && survived(it)).map(|it| it.mutant.clone()).collect();
    Ok((trial.tried, hollow))
}

/// Whether all that fails on the base may do so only because a name is missing there. A test that asserts that a
/// new function exists fails in the ordinary way, so naming one is enough.
fn may_be_hollow(context: &Context, evidence: &Evidence, functions: &[Function]) -> bool {
    let names_a_new_function = |id: &String| {
        let words = words_of(context, evidence, |other| other == id);
        functions.iter().any(|function| function.is_new && words.contains(&function.name))
    };
    let mut compared = evidence.changed_tests.difference(&evidence.not_loading);
    evidence.changed_tests.len() + evidence.commands > 0
        && !evidence.shows_behaviour
        && compared.all(names_a_new_function)
}

/// The words in the new and changed tests that have these ids, and in their helpers.
fn words_of(context: &Context, evidence: &Evidence, is_wanted: impl Fn(&String) -> bool) -> HashSet<String> {
    let tests = evidence.by_criterion.iter().flatten().filter(|test| is_wanted(&test.id));
    let mut words = HashSet::new();
    for code in tests.filter_map(|test| context.suites.on_candidate().find(test)) {
        words.extend(identifiers(&code.text()).map(str::to_owned));
    }
    words
}

/// The first mutant of each function, then the second of each, and so on.
fn spread(functions: &[Function]) -> Vec<&Mutant> {
    let mut all: Vec<_> =
        functions.iter().flat_map(|function| function.on_lines.iter().enumerate()).collect();
    all.sort_by_key(|(round, _)| *round);
    all.into_iter().map(|(_, mutant)| mutant).collect()
}

fn counts(tried: &[Tried], time: Duration) -> MutantCounts {
    let count = |fate| tried.iter().filter(|it| it.fate == fate).count();
    MutantCounts {
        caught_by_new_tests: count(Fate::CaughtByNewTests),
        caught_by_others: count(Fate::CaughtByOthers),
        survived: count(Fate::Survived),
        inconclusive: count(Fate::Unknown),
        duration_ms: millis(time),
    }
}
