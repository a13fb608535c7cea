//! A run that moves between machines keeps its frozen inputs, and takes each machine's own agents.

use serde::{Deserialize, Serialize};

use crate::{
    settings::{Sandbox, SandboxMode, Settings},
    turn::AgentInfo,
};

/// Records that a fleet's worker takes over the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// It is `None` when a person resumes the run on their own machine.
    pub worker: Option<String>,
    pub generator: Option<AgentInfo>,
    pub evaluator: Option<AgentInfo>,
    /// This says how that machine confines agents and checks.
    pub sandbox: String,
}

impl Settings {
    /// Adapts these settings, which came with a task, to a machine whose settings are `own`.
    pub fn at_home_in(&self, own: &Self) -> Self {
        let mut project = self.project.clone();
        project.env = own.project.env.clone().into_iter().chain(project.env).collect();
        let mode =
            if self.sandbox.mode == SandboxMode::Required { self.sandbox.mode } else { own.sandbox.mode };
        let either = |sent: &Option<String>, own: &Option<String>| sent.clone().or(own.clone());
        Self {
            generator: either(&self.generator, &own.generator),
            evaluator: either(&self.evaluator, &own.evaluator),
            fallback_generator: either(&self.fallback_generator, &own.fallback_generator),
            stronger_generator: either(&self.stronger_generator, &own.stronger_generator),
            stronger_from_cycle: self.stronger_from_cycle.or(own.stronger_from_cycle),
            project,
            plugins: self.plugins.clone(),
            services: self.services.clone(),
            limits: self.limits.clone(),
            sandbox: Sandbox { mode, ..own.sandbox.clone() },
            ..own.clone()
        }
    }
}
