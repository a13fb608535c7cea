//! Turns a goal into draft contracts. A draft is validated, tried on the base and criticised, and its problems go
//! back to the planner a bounded number of times. Nothing here writes in the user's checkout.

mod asking;
mod drafts;
mod request;
mod trial;

use jiff::Timestamp;
use vouchsafe_core::{id::RunId, usage::Usage};
use vouchsafe_host::{clock::Instant, error::Result, files, site::Workspace};

pub use self::request::{Draft, Plan, PlanRequest, Required, Revising};
use self::{asking::Answer, request::Session};

/// The first draft counts as a round.
const ROUNDS: u32 = 3;

pub fn plan(request: &PlanRequest) -> Result<Plan> {
    let PlanRequest { repo, store, frozen, .. } = request;
    let id =
        RunId::new(format!("plan-{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id()));
    let logs = store.repository_folder(repo).join("plans").join(id.as_str());
    files::create_private(&logs)?;
    // Whatever the user's own words hold is a name, and is not masked in the drafts.
    let mut frozen = frozen.clone();
    frozen.contract.objective = format!("{}\n{:?}", request.goal, request.required);
    frozen.contract_text = request.revising.as_ref().map(|it| it.text.clone()).unwrap_or_default();
    let (work, workspace) = (store.work_folder(&id), Workspace::new(repo, store, &id, &frozen)?);
    let mut session =
        Session { request, id, workspace, began: Instant::now(), logs, usage: Usage::default() };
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
            self.request.progress.doing(&format!("drafting the plan ({round} of at most {ROUNDS})"));
            let drafts = match self.ask_planner(round, &reply, &problems)? {
                Answer::Halted(reason) => return Ok(Plan { blocked: Some(reason), ..plan }),
                Answer::Nothing(reason) => Err(vec![format!("The turn gave no plan: {reason}.")]),
                Answer::Message(message) => {
                    reply = message;
                    drafts::read(&reply, self.request)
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
                    let (trials, problems) = match self.request.required.is_untrusted {
                        true => Default::default(),
                        false => self.try_on_base(round, &drafts)?,
                    };
                    plan = Plan {
                        drafts,
                        trials,
                        concerns: problems.clone(),
                        failed_trial: !problems.is_empty(),
                        ..Plan::default()
                    };
                    if problems.is_empty() { self.ask_critic(round, &mut plan)? } else { problems }
                }
            };
            tracing::debug!(round, ?problems, "the planner's round ended");
            if problems.is_empty() {
                break;
            }
        }
        Ok(plan)
    }
}
