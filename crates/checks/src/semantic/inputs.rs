//! Holds all that an evaluator is given.

use std::{path::PathBuf, sync::Arc};

use vouchsafe_agents::Agent;
use vouchsafe_core::{agent_ref::AgentRef, assessment::Checked, frozen::FrozenInputs, review::Defect};
use vouchsafe_host::{cancel::Cancel, secrets::Secrets};

use super::{artifact::Artifact, items::Item};

/// Nothing here can hold a word of the generator's.
pub(super) struct ReviewInputs<'a> {
    pub frozen: &'a FrozenInputs,
    pub artifact: &'a dyn Artifact,
    pub checked: &'a Checked,
    pub items: Vec<Item>,
    /// These are the defects of earlier cycles. `reproduced` is set on those whose reproducer still fails.
    pub open: Vec<Defect>,
    pub cycle: u32,
    pub logs: PathBuf,
    pub secrets: Arc<Secrets>,
    pub cancel: &'a Cancel,
}

impl ReviewInputs<'_> {
    pub fn context_window(&self, evaluator: &dyn Agent) -> Option<u64> {
        let agents = &self.frozen.settings.agents;
        AgentRef::parse(&evaluator.info().name, agents).table(agents)?.context_window
    }
}
