//! The interface between the supervisor and any agent.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::Serialize;
use vouchsafe_core::{
    frozen::Assets,
    turn::{AgentEvent, AgentInfo, Fault, Role, Turn},
};
use vouchsafe_formats::template;
use vouchsafe_host::{cancel::Cancel, process::Spec, secrets::Secrets};

use crate::{budget::Allowance, fault};

pub type Observer<'a> = &'a mut dyn FnMut(&AgentEvent);

pub trait Agent: Send + Sync {
    fn info(&self) -> &AgentInfo;

    /// Runs one turn to its end, and leaves no process behind. Every way of failing is a [`Turn::end`].
    fn take_turn(&self, request: &TurnRequest, observer: Observer) -> Turn;
}

#[derive(Clone)]
pub struct TurnRequest<'a> {
    pub role: Role,
    pub cycle: u32,
    /// This is all that an agent with no memory needs: the brief, and any correction.
    pub prompt: &'a str,
    /// A session to go on with, and the shorter message that is enough there.
    pub resume: Option<(&'a str, &'a str)>,
    /// The worktree and environment. Everything that the agent starts is derived from this.
    pub surroundings: &'a Spec,
    /// A folder outside the worktree, which the agent's processes can read and write.
    pub scratch: PathBuf,
    /// A folder that lasts as long as the run, and holds what is needed to resume a session. It is made on demand.
    pub sessions: PathBuf,
    /// Where the turn is written down for `logs`.
    pub log: PathBuf,
    pub secrets: Arc<Secrets>,
    pub assets: &'a Assets,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    pub allowance: Allowance,
    pub cancel: &'a Cancel,
    /// Pictures in the worktree that the prompt names. An agent that cannot take them with it opens them itself.
    pub images: &'a [PathBuf],
    /// The rows that an evaluator must answer.
    pub rows: &'a [RowSpec],
    /// The JSON Schema of the closing message, for agents that can be held to one.
    pub reply_schema: Option<&'a serde_json::Value>,
}

impl TurnRequest<'_> {
    /// Renders `prompts/agent/NAME.md`.
    pub(crate) fn render(&self, name: &str, values: &serde_json::Value) -> Result<String, Fault> {
        template::render(self.assets, &format!("prompts/agent/{name}.md"), values)
            .map_err(|error| fault::lasting(error.to_string(), "fix or remove that file under .vouchsafe/"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RowSpec {
    pub id: String,
    pub max_score: Option<u32>,
}
