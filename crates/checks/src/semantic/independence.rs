//! Enforces a contract's demand for an evaluator of another model family.

use vouchsafe_agents::family_of;
use vouchsafe_core::{
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    rule::Rule,
    turn::AgentInfo,
};

/// Returns the family that the provider's reply shows, or else the one that was asked for.
pub(super) fn family(agent: &AgentInfo, observed_model: Option<&str>) -> Option<String> {
    observed_model.and_then(family_of).map(str::to_owned).or(agent.family.clone())
}

/// Returns why none of `evaluators` is known to be of another family than the generator, if the contract asks for one.
pub(super) fn missing(
    frozen: &FrozenInputs,
    generator: Option<&AgentInfo>,
    evaluators: &[Option<String>],
) -> Option<Finding> {
    if !frozen.contract.review.other_family {
        return None;
    }
    // For existing work, the user names who wrote it.
    let named = || vouchsafe_agents::open(frozen.settings.generator.as_ref()?, &frozen.settings).ok();
    let generator = generator.cloned().or_else(|| Some(named()?.info().clone()));
    let stand_ins =
        [&frozen.settings.stronger_generator, &frozen.settings.fallback_generator].into_iter().flatten();
    let stand_ins: Vec<_> = stand_ins
        .filter_map(|name| vouchsafe_agents::open(name, &frozen.settings).ok()?.info().family.clone())
        .collect();
    let (problem, action) = match generator.as_ref().and_then(|generator| generator.family.as_ref()) {
        Some(own)
            if evaluators.iter().flatten().any(|family| family != own && !stand_ins.contains(family)) =>
        {
            return None;
        }
        Some(own) if evaluators.iter().flatten().any(|family| family != own) => (
            "a stronger or fallback generator is of the evaluator's".to_owned(),
            "name an evaluator of a third family",
        ),
        Some(own) if evaluators.iter().all(Option::is_some) => {
            (format!("both are {own}'s"), "name an evaluator of another family with --evaluator")
        }
        Some(_) => ("the evaluator's cannot be told".to_owned(), "set the evaluator's `model` in its config"),
        None => ("the generator's cannot be told".to_owned(), "name a generator whose config sets `model`"),
    };
    let message = format!(
        "the contract asks for an evaluator of another model family than the generator's, and {problem}"
    );
    Some(
        Finding::new(Layer::Semantic, Effect::Unavailable, Rule::SameFamily, "evaluator", message)
            .with_action(action),
    )
}
