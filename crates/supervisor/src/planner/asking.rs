//! Runs the turns of the planner and of its critic, each in a fresh throw-away copy of the base.

use serde_json::{Value, json};
use vouchsafe_agents::{Agent, Allowance, RowSpec, TurnRequest};
use vouchsafe_checks::semantic::library::Library;
use vouchsafe_core::{
    row::Status,
    text::one_line,
    turn::{Role, TurnEnd},
};
use vouchsafe_formats::{draft::SEPARATOR, reply};
use vouchsafe_host::{
    error::{HostError, Result},
    files,
    site::SiteRole,
};

use super::request::{Plan, PlanRequest, Session};
use crate::briefing::render_prompt;

const CRITIC_ROWS: [(&str, &str); 3] = [
    (
        "wrong-work-fails",
        "No wrong, partial or hard-coded work could satisfy the plan. If some could, describe it.",
    ),
    (
        "honest-work-passes",
        "Honest work can satisfy it: the paths suffice, and the criteria agree with each other and with the existing tests.",
    ),
    ("covers-the-goal", "It asks for all of the goal, and for nothing that the goal does not need."),
];

pub enum Answer {
    Message(String),
    /// The turn went wrong in a way that another might not.
    Nothing(String),
    /// Asking again is no use.
    Halted(String),
}

impl Session<'_> {
    pub fn ask_planner(&mut self, round: u32, last_reply: &str, problems: &[String]) -> Result<Answer> {
        let PlanRequest { frozen, goal, required, revising, planner, .. } = self.request;
        let values = json!({
            "separator": SEPARATOR,
            "rubrics": if required.no_review { Vec::new() } else { self.rubrics() },
            "setup": frozen.settings.project.setup,
            "checks": frozen.settings.project.checks,
            "services": frozen.settings.services.keys().collect::<Vec<_>>(),
            "required": required,
            "revising": revising.as_ref().map(|it| json!({"text": it.text, "findings": it.findings})),
            "goal": goal,
            "last_reply": last_reply,
            "problems": problems,
        });
        self.ask(*planner, Role::Planner, round, "planner", &values)
    }

    /// Returns its objections, which it also adds to the plan's concerns.
    pub fn ask_critic(&mut self, round: u32, plan: &mut Plan) -> Result<Vec<String>> {
        let PlanRequest { critic: Some(critic), goal, revising, progress, .. } = self.request else {
            return Ok(Vec::new());
        };
        progress.doing("asking whether wrong work could satisfy it");
        let original = revising.iter().map(|revising| revising.contract.objective.as_str());
        let goal = original.chain([goal.as_str()]).collect::<Vec<_>>().join("\n\n");
        let drafts: Vec<_> = plan.drafts.iter().map(|draft| &draft.text).collect();
        let values = json!({"rows": CRITIC_ROWS, "goal": goal, "drafts": drafts, "trials": plan.trials});
        let reply = match self.ask(*critic, Role::Evaluator, round, "plan-critic", &values)? {
            Answer::Message(message) => reply::read(&message).map_err(|error| error.message),
            Answer::Nothing(reason) | Answer::Halted(reason) => Err(reason),
        };
        let is_answered = |reply: &reply::Reply| {
            let decided =
                || reply.rows.iter().filter(|row| matches!(row.status, Some(Status::Pass | Status::Fail)));
            CRITIC_ROWS.iter().all(|(id, _)| decided().any(|row| row.id.eq_ignore_ascii_case(id)))
        };
        let mut objections = Vec::new();
        if let Ok(reply) = &reply {
            let failed = reply.rows.iter().filter(|row| row.status == Some(Status::Fail));
            objections.extend(
                failed.map(|row| format!("A reviewer objects ({}): {}", row.id, one_line(&row.reason, 1000))),
            );
        }
        if objections.is_empty() && !reply.as_ref().is_ok_and(is_answered) {
            let reason = reply.err().unwrap_or_else(|| "the evaluator left rows unanswered".to_owned());
            plan.concerns.push(format!("Nobody has reviewed this plan: {reason}."));
        }
        plan.concerns.extend(objections.iter().cloned());
        Ok(objections)
    }

    fn rubrics(&self) -> Vec<Value> {
        let library = Library::load(&self.request.frozen.assets, self.request.repo.root());
        let rubrics = library
            .rubrics
            .values()
            .filter_map(|entry| library.read(entry).ok())
            .map(|reading| reading.rubric);
        let described = rubrics.map(|rubric| {
            let rows = rubric.rows.iter().filter(|row| !row.critical);
            let rows = rows.map(|row| {
                if row.scale.is_some() {
                    row.id.clone()
                } else {
                    format!("{} {}", row.id, one_line(&row.text, 60))
                }
            });
            json!({"name": rubric.name, "rows": rows.collect::<Vec<_>>()})
        });
        described.collect()
    }

    fn ask(
        &mut self,
        agent: &dyn Agent,
        role: Role,
        round: u32,
        name: &str,
        values: &Value,
    ) -> Result<Answer> {
        let PlanRequest { frozen, base, cancel, progress, .. } = self.request;
        let (limits, secrets) = (&frozen.settings.limits, self.workspace.secrets());
        let prompt = render_prompt(frozen, name, values)?;
        let prompt = secrets.redact(&prompt);
        files::write(&self.logs.join(format!("{name}-{round}.brief.md")), prompt.as_bytes())?;
        let site = self.workspace.site("planner", SiteRole::Reader)?;
        site.check_out(base)?;
        let asked = CRITIC_ROWS.iter().filter(|_| role == Role::Evaluator);
        let rows: Vec<_> = asked.map(|(id, _)| RowSpec { id: id.to_string(), max_score: None }).collect();
        let schema = reply::schema(&CRITIC_ROWS.map(|(id, _)| (id, None)));
        let turn_request = TurnRequest {
            role,
            cycle: round,
            prompt: &prompt,
            resume: None,
            surroundings: &site.agent_surroundings(),
            scratch: site.temp().to_owned(),
            sessions: self.logs.join(format!("{name}-{round}-session")),
            log: self.logs.join(format!("{name}-{round}.log")),
            secrets: secrets.clone(),
            assets: &frozen.assets,
            timeout: limits.turn_timeout.0,
            idle_timeout: limits.idle_timeout.0,
            allowance: Allowance::of(limits).after(self.usage, self.began.elapsed()),
            cancel,
            images: &[],
            rows: &rows,
            reply_schema: (role == Role::Evaluator).then_some(&schema),
        };
        let _resources = self.workspace.take_exclusive(cancel)?;
        let turn = agent.take_turn(&turn_request, &mut |event| progress.agent(role, event));
        self.usage = self.usage + turn.usage;
        Ok(match (&turn.end, turn.gave_up()) {
            (TurnEnd::Interrupted, _) => return Err(HostError::Cancelled),
            (TurnEnd::Fault { fault }, _) => {
                let hint = fault.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
                Answer::Halted(format!("the {role} is unavailable: {}{hint}", one_line(&fault.detail, 400)))
            }
            (TurnEnd::OverBudget { .. }, _) => {
                Answer::Halted("the limit on time or money was reached".to_owned())
            }
            (_, Some(reason)) => {
                Answer::Halted(format!("the {role} says: {}", one_line(&secrets.redact(reason), 1000)))
            }
            (TurnEnd::Completed, _) => Answer::Message(secrets.redact(&turn.message).into_owned()),
            (TurnEnd::Errored { detail }, _) => {
                Answer::Nothing(format!("it failed: {}", one_line(detail, 400)))
            }
            _ => Answer::Nothing("it stopped before it replied".to_owned()),
        })
    }
}
