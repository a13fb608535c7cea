//! Holds all that an evaluator is given.

use std::{path::PathBuf, sync::Arc};

use vouchsafe_agents::Agent;
use vouchsafe_core::{
    agent_ref::AgentRef,
    assessment::{Baseline, Checked},
    finding::{Finding, Layer},
    frozen::FrozenInputs,
    review::Defect,
    rule::Rule,
};
use vouchsafe_host::{cancel::Cancel, secrets::Secrets};

use super::{artifact::Artifact, items::Item};

/// The generator's words are only in the findings of layer 3, which [`Self::observations`] leaves out.
pub(super) struct ReviewInputs<'a> {
    pub frozen: &'a FrozenInputs,
    pub artifact: &'a dyn Artifact,
    pub checked: &'a Checked,
    pub baseline: Option<&'a Baseline>,
    pub items: Vec<Item>,
    /// These are the defects of earlier cycles. `reproduced` is set on those whose reproducer still fails.
    pub open: Vec<Defect>,
    pub cycle: u32,
    pub logs: PathBuf,
    pub secrets: Arc<Secrets>,
    pub cancel: &'a Cancel,
}

impl ReviewInputs<'_> {
    /// Returns what layers 1 and 2 found out about the commit. Layer 3 quotes the generator, and what the evaluator
    /// reads of a held-out check could come back in a defect, and so reach the generator.
    pub fn observations(&self) -> Vec<&Finding> {
        let is_told = |finding: &&Finding| {
            matches!(finding.layer, Layer::Deterministic | Layer::Invariant)
                && !self.frozen.contract.is_held_out(&finding.subject)
                // These are about the run, or have a row of their own.
                && !matches!(finding.rule(), Rule::LeftOut | Rule::AlreadyChecked | Rule::Leftover)
        };
        self.checked.findings.iter().filter(is_told).collect()
    }

    pub fn context_window(&self, evaluator: &dyn Agent) -> Option<u64> {
        let agents = &self.frozen.settings.agents;
        AgentRef::parse(&evaluator.info().name, agents).table(agents)?.context_window
    }
}
