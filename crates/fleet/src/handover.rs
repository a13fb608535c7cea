//! Chooses the agents with which this machine goes on with a run.

use vouchsafe_agents::OpenError;
use vouchsafe_core::{
    contract::Contract,
    handover::Handover,
    settings::Settings,
    turn::{AgentInfo, Role},
};
use vouchsafe_host::{cancel::Cancel, sandbox::Enforcement};

/// Fails if this machine lacks something that the run needs.
pub fn handover(
    worker: Option<String>,
    settings: &Settings,
    contract: &Contract,
) -> Result<Handover, OpenError> {
    let enforcement = Enforcement::of(&settings.sandbox).map_err(|error| OpenError {
        message: error.to_string(),
        hint: "it needs a machine with a sandbox".into(),
    })?;
    let agent = |role, generator: Option<&AgentInfo>| -> Result<AgentInfo, OpenError> {
        let name = vouchsafe_agents::choose(role, settings, generator)?;
        vouchsafe_agents::check(role, &name, settings, &Cancel::default())?;
        Ok(vouchsafe_agents::open_as(role, &name, settings)?.info().clone())
    };
    let generator = agent(Role::Generator, None)?;
    let evaluator = contract.wants_review().then(|| agent(Role::Evaluator, Some(&generator))).transpose()?;
    for name in contract.review.panel.iter().filter(|_| evaluator.is_some()) {
        vouchsafe_agents::check(Role::Evaluator, name, settings, &Cancel::default())?;
    }
    Ok(Handover {
        worker,
        generator: Some(generator),
        evaluator,
        sandbox: enforcement.describe(&settings.sandbox),
    })
}
