//! Test integrity: shows that nothing but the fix turned the tests green.

mod canary;
mod classify;
mod expectations;
mod files;
mod manifests;
mod new_tests;
pub mod ports;
mod reach;
mod recipes;
mod removed;
mod replay;
mod rewritten;
mod runs;
mod side;
mod succession;
mod suspicions;
mod syntax;
mod waiver;

use crate::ports::Result;
use vouchsafe_core::{
    assessment::{Baseline, Checked, Question},
    contract::Contract,
    finding::{Effect, Finding, Layer, Owner, Severity},
    id::Oid,
    state::Cycle,
    tree::Change,
};

use self::{
    files::Library,
    reach::Reach,
    runs::{Stage, Trial},
    side::Side,
    succession::Succession,
    waiver::Waiver,
};
use self::{
    ports::{Commands, Files, Outcome},
    runs::Run,
};

/// More findings of one kind would bury the rest, and cost an evaluator a row each.
const MAX_OF_A_KIND: usize = 12;

/// All that the parts of this check share.
struct Inquiry<'a> {
    input: &'a Input<'a>,
    side: &'a Side<'a>,
    succession: Succession<'a>,
    trials: Vec<Trial<'a>>,
    stage: Stage<'a>,
    waiver: Waiver,
}

/// The change to judge.
pub struct Input<'a> {
    pub contract: &'a Contract,
    pub base: &'a Oid,
    pub candidate: &'a Oid,
    /// From the base to the candidate.
    pub changes: &'a [Change],
    /// This run's earlier cycles, oldest first.
    pub earlier: &'a [Cycle],
}

/// What layer 1 saw of one criterion.
pub struct Observed {
    pub criterion: String,
    pub on_base: Outcome,
    pub on_candidate: Outcome,
    /// Layer 1 accepted it.
    pub is_met: bool,
}

pub fn check(
    input: &Input,
    mut observed: Vec<Observed>,
    files: &dyn Files,
    commands: &dyn Commands,
) -> Result<Checked> {
    let library = Library::new(files);
    let base = library.tree(input.base)?;
    let tree = base.after(input.changes, input.candidate);
    let checks = || input.contract.checks();
    let reaches: Vec<_> =
        checks().map(|(_, check)| Reach::of(&check.command, check.expected_exit != 0, &base)).collect();
    let trials = checks().zip(&reaches).filter_map(|((criterion, check), reach)| {
        let seen = observed.swap_remove(observed.iter().position(|seen| seen.criterion == criterion.id)?);
        let (base, own) = (Run::new(seen.on_base), Run::new(seen.on_candidate));
        Some(Trial { criterion, check, reach, base, own, is_met: seen.is_met, replays: 0.into() })
    });
    let trials: Vec<_> = trials.collect();
    let side = Side::find(&base, &tree, input.changes, &reaches, &trials)?;
    let inquiry = Inquiry {
        input,
        side: &side,
        succession: Succession::new(&side),
        trials,
        stage: Stage(commands),
        waiver: Waiver::new(&input.contract.may_change_tests),
    };

    let replayed = replay::judge(&inquiry)?;
    let mut checked = expectations::report(&inquiry, &replayed.breaches);
    checked.findings.extend(replayed.notes);
    checked.questions.extend(replayed.questions);
    checked.questions.extend(removed::questions(&inquiry, &replayed.breaches)?);
    checked.findings.extend(rewritten::find(&inquiry));
    checked.findings.extend(canary::plant(&inquiry)?);
    checked.absorb(new_tests::try_on_base(&inquiry)?);
    checked.absorb(suspicions::inspect(&inquiry));
    library.confirm_reads()?;
    Ok(checked)
}

/// Commands that pass before the work cannot show that it was done.
pub fn already_green(contract: &Contract, baseline: &Baseline) -> Option<Finding> {
    let is_green = !baseline.commands.is_empty() && baseline.commands.iter().all(|run| run.passed);
    (is_green && !contract.require_failing_test).then(|| {
        warning(
            "already-green",
            "base",
            "The commands already pass on the base, so they cannot show that the task was done.",
        )
        .with_action("For a bug fix, add a test that fails now, or set `require_failing_test: true`.")
    })
}

fn finding(effect: Effect, rule: &str, subject: &str, message: impl Into<String>) -> Finding {
    Finding { owner: Owner::Test, ..Finding::new(Layer::Invariant, effect, rule, subject, message) }
}

/// It fails nothing.
fn warning(rule: &str, subject: &str, message: impl Into<String>) -> Finding {
    finding(Effect::Note, rule, subject, message).with_severity(Severity::Warning)
}

/// A row for the evaluator, which shows it all that the finding knows.
fn question(statement: &str, unreviewed: Finding) -> Question {
    let detail = unreviewed.detail.as_deref().map(vouchsafe_core::text::fenced).unwrap_or_default();
    let text = format!("{statement} What the supervisor saw: {}\n{detail}", unreviewed.message);
    Question { id: unreviewed.id.clone(), text: text.trim_end().to_owned(), unreviewed }
}
