//! From a goal to draft contracts. A draft is validated, tried on the base and criticised, and its problems go
//! back to the planner a bounded number of times. Nothing here writes in the user's checkout.

mod asking;
mod drafts;
mod trial;

use std::path::PathBuf;

use jiff::Timestamp;
use vouchsafe_agents::Agent;
use vouchsafe_core::{
    contract::Contract,
    frozen::FrozenInputs,
    id::{Oid, RunId},
    usage::Usage,
};
use vouchsafe_formats::{contract::Reading, error::ReadError};
use vouchsafe_host::{cancel::Cancel, error::Result, files, git::Repo, site::Workspace, store::Store};

use self::asking::Said;
use crate::Progress;

/// The first draft included.
const ROUNDS: u32 = 3;

pub struct Commission<'a> {
    pub repo: &'a Repo,
    pub store: &'a Store,
    pub base: Oid,
    /// The settings and all assets, with no contract yet.
    pub frozen: FrozenInputs,
    /// For a revision: the user's advice, if any.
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
    /// In the order to run them. Empty if the planner gave nothing usable.
    pub drafts: Vec<Draft>,
    /// How each command fared on the base.
    pub trials: Vec<String>,
    /// What was still wrong when the rounds ran out, and what could not be checked.
    pub concerns: Vec<String>,
    /// The trial on the base found some of them.
    pub is_flawed: bool,
    /// Why the planner could not go on: its own `BLOCKED`, a provider's fault or the budget.
    pub blocked: Option<String>,
    pub usage: Usage,
    pub logs: PathBuf,
}

struct Session<'a> {
    commission: &'a Commission<'a>,
    id: RunId,
    workspace: Workspace,
    began: std::time::Instant,
    logs: PathBuf,
    usage: Usage,
}

pub fn plan(commission: &Commission) -> Result<Plan> {
    let Commission { repo, store, frozen, .. } = commission;
    let id =
        RunId::new(format!("plan-{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id()));
    let logs = store.repository_folder(repo).join("plans").join(id.as_str());
    files::create_private(&logs)?;
    // Whatever the user's own words hold is a name, and is not masked in the drafts.
    let mut frozen = frozen.clone();
    frozen.contract.objective = format!("{}\n{:?}", commission.goal, commission.required);
    frozen.contract_text = commission.revising.as_ref().map(|it| it.text.clone()).unwrap_or_default();
    let (work, workspace) = (store.work_folder(&id), Workspace::new(repo, store, &id, &frozen)?);
    let mut session = Session {
        commission,
        id,
        workspace,
        began: std::time::Instant::now(),
        logs,
        usage: Usage::default(),
    };
    let plan = session.rounds().map(|plan| Plan { usage: session.usage, logs: session.logs.clone(), ..plan });
    drop(session);
    files::remove(&work).and(plan)
}

impl Session<'_> {
    /// The last valid draft is kept, so a later round can only improve on it.
    fn rounds(&mut self) -> Result<Plan> {
        let mut plan = Plan::default();
        let (mut reply, mut problems) = (String::new(), Vec::new());
        for round in 1..=ROUNDS {
            self.commission.progress.doing(&format!("drafting the plan ({round} of at most {ROUNDS})"));
            let drafts = match self.ask_planner(round, &reply, &problems)? {
                Said::Halted(reason) => return Ok(Plan { blocked: Some(reason), ..plan }),
                Said::Nothing(reason) => Err(vec![format!("The turn gave no plan: {reason}.")]),
                Said::Message(message) => {
                    reply = message;
                    drafts::read(&reply, self.commission)
                }
            };
            problems = match drafts {
                Err(problems) if plan.drafts.is_empty() => {
                    plan.concerns.clone_from(&problems);
                    problems
                }
                Err(problems) => problems,
                // Sending it back would invite the planner to answer the question itself.
                Ok(drafts) if drafts.iter().any(|draft| !draft.blocking_questions.is_empty()) => {
                    return Ok(Plan { drafts, ..Plan::default() });
                }
                Ok(drafts) => {
                    let (trials, problems) = self.try_on_base(round, &drafts)?;
                    plan = Plan {
                        drafts,
                        trials,
                        concerns: problems.clone(),
                        is_flawed: !problems.is_empty(),
                        ..Plan::default()
                    };
                    if problems.is_empty() { self.ask_critic(round, &mut plan)? } else { problems }
                }
            };
            if problems.is_empty() {
                break;
            }
        }
        Ok(plan)
    }
}
