//! A panel holds the evaluators of one review: the run's own, and those that the contract adds.

use vouchsafe_agents::Agent;
use vouchsafe_core::frozen::FrozenInputs;
use vouchsafe_host::error::{HostError, Result};

/// Opens the agents that the contract names under `panel`.
pub(super) fn open(frozen: &FrozenInputs) -> Result<Vec<Box<dyn Agent>>> {
    let open = |name: &String| {
        vouchsafe_agents::open(name, &frozen.settings)
            .map_err(|error| HostError::refused(format!("the panel is incomplete: {error}"), error.hint))
    };
    frozen.contract.review.panel.iter().map(open).collect()
}

/// `evaluator` comes first, and is asked only once even if the contract names it too.
pub(super) fn with<'a>(evaluator: &'a dyn Agent, others: &'a [Box<dyn Agent>]) -> Vec<&'a dyn Agent> {
    let others = others.iter().map(AsRef::as_ref).filter(|other| other.info().name != evaluator.info().name);
    [evaluator].into_iter().chain(others).collect()
}
