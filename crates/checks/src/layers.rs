//! Layers 1 to 3 on one commit. All three run even when one fails, so that a correction carries all that is known.

use vouchsafe_core::{assessment::Checked, finding::Effect, plugin::PluginKind, row::Status, turn::Turn};
use vouchsafe_host::{
    error::{GitCause, HostError, Result},
    git::Change,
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

fn first_two_layers(context: &CheckContext, candidate: &Candidate) -> Result<Checked> {
    let age = if context.frozen.contract.is_repair() { Scenarios::Accepted } else { Scenarios::New };
    let (first, early) = invariant::overlap::with_replay(context, candidate, |make_quiet| {
        first_layer(context, candidate, age, make_quiet)
    });
    let (mut checked, has_run) = match first {
        Err(error @ HostError::Git { cause: GitCause::Other, .. }) => {
            (checkout::failure(context, candidate)?.ok_or(error)?, false)
        }
        checked => (checked?, true),
    };
    checked.absorb(invariant::check(context, candidate)?);
    if has_run {
        checked.absorb(invariant::tests::check(context, candidate, &checked, early)?);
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
    let mut checked = trees.once(Stage::Commands, candidate, || first_two_layers(context, candidate))?;
    // These are about the turn. They lead their layer, since what the commit lacks may explain the rest.
    let snapshot = candidate.snapshot;
    checked.findings.splice(..0, snapshot.left_out.iter().chain(&snapshot.reverted).cloned());
    if let Some(turn) = turn {
        // The base of a merge has one side of each conflict, and that side may be the right one.
        let is_merge = context.frozen.contract.source() == Some(&vouchsafe_core::forge::Source::Merge);
        let changed_anything = !candidate.changes.is_empty() || is_merge;
        // A claim cannot be held against a check that the generator never saw, or that left the matter open.
        let is_open = |id: &str| checked.rows.iter().any(|row| row.id == id && row.status == Status::Unknown);
        let mut commands = checked.commands.clone();
        commands.retain(|run| !context.frozen.contract.is_held_out(&run.id) && !is_open(&run.id));
        checked.findings.extend(trajectory::check(
            turn,
            changed_anything,
            &commands,
            &context.frozen.settings.limits,
            context.frozen.toolchains(),
        ));
    }
    // Model-backed plug-ins belong to the review. Without one they still gate, after the cheap layers.
    if !context.frozen.contract.wants_review()
        && checked.findings.iter().all(|finding| finding.effect == Effect::Note)
    {
        let ask = || plugins::check(context, PluginKind::Model, candidate.cycle, &snapshot.commit);
        checked.absorb(trees.once(Stage::ModelPlugins, candidate, ask)?);
    }
    checked.files_changed = candidate.changes.len();
    checked.changed = candidate.changes.iter().take(LISTED_PATHS).map(Change::name).collect();
    Ok(checked)
}
