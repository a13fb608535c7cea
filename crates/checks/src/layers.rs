//! Layers 1 to 3 on one commit. All three run even when one fails, so that a correction carries all that is known.

use std::thread;

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding},
    plugin::PluginKind,
    row::Status,
    turn::Turn,
};
use vouchsafe_host::{
    error::{GitCause, HostError, Result},
    git::Change,
    trace,
};

use crate::{
    checked_trees::{CheckedTrees, Stage},
    checkout,
    context::{Candidate, CheckContext},
    deterministic::{
        self,
        web::scenarios::{self, Scenarios},
    },
    invariant, plugins, trajectory,
};

const LISTED_PATHS: usize = 100;

/// All of layer 1 (the contract's commands, its scenarios and the deterministic plug-ins), for work that was accepted
/// and is checked again on another base.
pub fn layer_one(context: &CheckContext, candidate: &Candidate) -> Result<Checked> {
    first_layer(context, candidate, Scenarios::Accepted, &|| false)
}

fn first_layer(
    context: &CheckContext,
    candidate: &Candidate,
    age: Scenarios,
    make_quiet: &dyn Fn() -> bool,
) -> Result<Checked> {
    let mut checked = deterministic::check(context, candidate, make_quiet)?;
    checked.absorb(scenarios::check(context, candidate, &checked, age)?);
    checked.absorb(plugins::check(
        context,
        PluginKind::Deterministic,
        candidate.cycle,
        &candidate.snapshot.commit,
    )?);
    Ok(checked)
}

/// `is_turn_sound` takes layer 1's results. Mutants are tried only on work that would otherwise pass.
fn first_two_layers(
    context: &CheckContext,
    candidate: &Candidate,
    is_turn_sound: &dyn Fn(&Checked) -> bool,
) -> Result<Checked> {
    let age = if context.frozen.contract.is_repair() { Scenarios::Accepted } else { Scenarios::New };
    let ((first, early), invariants) = thread::scope(|scope| {
        // These need only the commits, so they are done while the commands run.
        let reading = scope.spawn(trace::inherited(|| {
            invariant::tests::prepare(context)?;
            invariant::check(context, candidate)
        }));
        let ran = invariant::overlap::with_replay(context, candidate, |make_quiet| {
            first_layer(context, candidate, age, make_quiet)
        });
        (ran, reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (mut checked, has_run) = match first {
        Err(error @ HostError::Git { cause: GitCause::Other, .. }) => {
            (checkout::failure(context, candidate)?.ok_or(error)?, false)
        }
        checked => (checked?, true),
    };
    checked.absorb(invariants?);
    if has_run {
        let is_passing = checked.has_no_fault(&context.frozen.contract) && is_turn_sound(&checked);
        checked.absorb(invariant::tests::check(context, candidate, &checked, early, is_passing)?);
        checked.absorb(invariant::leftovers::check(context, candidate, &checked)?);
    }
    Ok(checked)
}

/// `turn` is `None` for work that already existed.
pub fn check(
    context: &CheckContext,
    candidate: &Candidate,
    turn: Option<&Turn>,
    trees: &CheckedTrees,
) -> Result<Checked> {
    let restored = deterministic::restored(context, candidate.baseline)?;
    let candidate = &Candidate { baseline: restored.as_ref().unwrap_or(candidate.baseline), ..*candidate };
    let (contract, snapshot) = (&context.frozen.contract, candidate.snapshot);
    let of_snapshot = || snapshot.left_out.iter().chain(&snapshot.reverted);
    let is_turn_sound = |checked: &Checked| {
        let of_turn = third_layer(context, candidate, turn, checked);
        of_turn.iter().chain(of_snapshot()).all(|finding| finding.effect == Effect::Note)
    };
    let mut checked =
        trees.once(Stage::Commands, candidate, || first_two_layers(context, candidate, &is_turn_sound))?;
    // Only the turn kept this tree from its mutants, so a better turn must not inherit the result.
    let wants_mutants =
        context.frozen.proof.mutants > 0 && checked.strength.is_some_and(|it| it.changes_code);
    if wants_mutants && checked.has_no_fault(contract) && !is_turn_sound(&checked) {
        trees.forget();
    }
    // These lead their layer, since what the commit lacks may explain the rest.
    checked.findings.splice(..0, of_snapshot().cloned());
    checked.findings.extend(third_layer(context, candidate, turn, &checked));
    // Model-backed plug-ins belong to the review. Without one they still gate, after the cheap layers.
    if !contract.wants_review() && checked.has_no_fault(contract) {
        let ask = || plugins::check(context, PluginKind::Model, candidate.cycle, &snapshot.commit);
        checked.absorb(trees.once(Stage::ModelPlugins, candidate, ask)?);
    }
    checked.files_changed = candidate.changes.len();
    checked.changed = candidate.changes.iter().take(LISTED_PATHS).map(Change::name).collect();
    Ok(checked)
}

fn third_layer(
    context: &CheckContext,
    candidate: &Candidate,
    turn: Option<&Turn>,
    checked: &Checked,
) -> Vec<Finding> {
    let Some(turn) = turn else { return Vec::new() };
    // The base of a merge has one side of each conflict, and that side may be the right one.
    let is_merge = context.frozen.contract.source() == Some(&vouchsafe_core::forge::Source::Merge);
    let changed_anything = !candidate.changes.is_empty() || is_merge;
    // A claim cannot be held against a check that the generator never saw, or that left the matter open.
    let is_open = |id: &str| checked.rows.iter().any(|row| row.id == id && row.status == Status::Unknown);
    let mut commands = checked.commands.clone();
    commands.retain(|run| !context.frozen.contract.is_held_out(&run.id) && !is_open(&run.id));
    trajectory::check(
        turn,
        changed_anything,
        &commands,
        &context.frozen.settings.limits,
        context.frozen.toolchains(),
    )
}
