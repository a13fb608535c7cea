//! Test integrity: shows that nothing but the fix turned the tests green.

mod canary;
mod expectations;
mod files;
mod manifests;
mod new_tests;
mod parts;
mod reach;
mod recipes;
mod replay;
mod rewritten;
mod runs;
mod side;
mod source;
mod succession;
mod vanished;
mod waiver;

use vouchsafe_core::{
    assessment::{Baseline, Checked, Question},
    finding::{Effect, Finding, Layer, Owner, Severity},
};
use vouchsafe_host::error::Result;

use self::{
    files::Library,
    reach::Reach,
    runs::{Stage, Trial},
    side::Side,
    succession::Succession,
    waiver::Waiver,
};
use crate::{Candidate, CheckContext};

/// More findings of one kind would bury the rest, and cost an evaluator a row each.
const MAX_OF_A_KIND: usize = 12;

/// All that the parts of this check share.
struct Inquiry<'a> {
    context: &'a CheckContext<'a>,
    candidate: &'a Candidate<'a>,
    side: &'a Side<'a>,
    succession: Succession<'a>,
    trials: Vec<Trial<'a>>,
    stage: Stage<'a>,
    waiver: Waiver,
}

/// `layer_one` is what the contract's commands gave on the candidate.
pub fn check(context: &CheckContext, candidate: &Candidate, layer_one: &Checked) -> Result<Checked> {
    let library = Library::new(context.repo);
    let base = library.tree(&context.spec.base)?;
    let tree = base.after(candidate.changes, &candidate.snapshot.commit);
    let checks = || context.frozen.contract.checks();
    let reaches: Vec<_> =
        checks().map(|(_, check)| Reach::of(&check.command, check.expected_exit != 0, &base)).collect();
    let trials = checks().zip(&reaches).filter_map(|((criterion, check), reach)| {
        Trial::of(criterion, check, reach, candidate.baseline, layer_one).transpose()
    });
    let trials: Vec<_> = trials.collect::<Result<_>>()?;
    let side = Side::find(&base, &tree, candidate.changes, &reaches, &trials)?;
    let inquiry = Inquiry {
        context,
        candidate,
        side: &side,
        succession: Succession::new(&side),
        trials,
        stage: Stage::new(context, candidate.cycle),
        waiver: Waiver::new(&context.frozen.contract.may_change_tests),
    };

    let replayed = replay::judge(&inquiry)?;
    let mut checked = expectations::report(&inquiry, &replayed.breaches);
    checked.findings.extend(replayed.notes);
    checked.questions.extend(replayed.questions);
    checked.questions.extend(vanished::questions(&inquiry, &replayed.breaches)?);
    checked.findings.extend(rewritten::find(&inquiry));
    checked.findings.extend(canary::plant(&inquiry)?);
    checked.absorb(new_tests::try_on_base(&inquiry)?);
    checked.absorb(source::inspect(&inquiry));
    library.confirm_reads()?;
    Ok(checked)
}

/// Commands that pass before the work cannot show that it was done.
pub fn already_green(context: &CheckContext, baseline: &Baseline) -> Option<Finding> {
    let contract = &context.frozen.contract;
    let is_green = !baseline.commands.is_empty() && baseline.commands.iter().all(|run| run.passed);
    (is_green && !context.spec.is_verify() && !contract.require_failing_test).then(|| {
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
