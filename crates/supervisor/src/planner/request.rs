//! Defines what the planner is given, and what it gives back.

use std::path::PathBuf;

use vouchsafe_agents::Agent;
use vouchsafe_core::{
    contract::Contract,
    frozen::FrozenInputs,
    id::{CommitId, RunId},
    usage::Usage,
};
use vouchsafe_formats::{contract::Reading, error::ReadError};
use vouchsafe_host::{cancel::Cancel, clock::Instant, git::Repo, site::Workspace, store::Store};

use crate::progress::Progress;

pub struct PlanRequest<'a> {
    pub repo: &'a Repo,
    pub store: &'a Store,
    pub base: CommitId,
    /// These hold the settings and all assets, but no contract yet.
    pub frozen: FrozenInputs,
    /// For a revision, this is the user's advice, if any.
    pub goal: String,
    pub required: Required,
    pub revising: Option<Revising>,
    pub planner: &'a dyn Agent,
    pub critic: Option<&'a dyn Agent>,
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Progress,
}

/// What the user's flags have already settled.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Required {
    pub checks: Vec<String>,
    pub allow: Vec<String>,
    pub deliverable: Option<String>,
    pub no_review: bool,
    /// The goal is an issue, so no command of the plan runs before a person has approved it.
    pub is_untrusted: bool,
}

pub struct Revising {
    pub text: String,
    /// Its `id` and `max_cycles` go into the revision as they are, so that its counters hold.
    pub contract: Contract,
    pub findings: String,
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub text: String,
    pub reading: Reading,
    pub blocking_questions: Vec<ReadError>,
    /// The planner put these in `pass_env`, and they were taken out again.
    pub refused_variables: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// These are in the order to run them. There are none if the planner gave nothing usable.
    pub drafts: Vec<Draft>,
    /// These say how each command did on the base.
    pub trials: Vec<String>,
    /// These say what was still wrong when the rounds ran out, and what could not be checked.
    pub concerns: Vec<String>,
    /// The trial on the base found some of the concerns.
    pub failed_trial: bool,
    /// This says why the planner could not go on: its own `BLOCKED`, a provider's fault or the budget.
    pub blocked: Option<String>,
    pub usage: Usage,
    pub logs: PathBuf,
}

/// What one call of the planner keeps from round to round.
pub(super) struct Session<'a> {
    pub request: &'a PlanRequest<'a>,
    pub id: RunId,
    pub workspace: Workspace,
    pub began: Instant,
    pub logs: PathBuf,
    pub usage: Usage,
}
